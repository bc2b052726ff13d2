//! What is wrong, where, and the way out.

use std::collections::HashSet;
use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::Span;

/// A fault, with the place that causes it and hints for fixing it.
#[derive(Debug, Clone)]
pub struct Diagnostic(Box<Parts>);

#[derive(Debug, Clone)]
struct Parts {
    message: String,
    span: Option<Span>,
    label: Option<String>,
    hints: Vec<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Parts {
            message: message.into(),
            span: None,
            label: None,
            hints: Vec::new(),
        }))
    }

    /// Any error, with its causes. A diagnostic among them keeps its place and hints.
    pub fn from_error(error: anyhow::Error) -> Self {
        match <[Self; 1]>::try_from(Diagnostics::of(&error).0) {
            Ok([only]) => only,
            Err(several) => Self::new(Diagnostics(several).to_string()),
        }
    }

    #[must_use]
    pub fn map_message(mut self, rewrite: impl FnOnce(&str) -> String) -> Self {
        self.0.message = rewrite(&self.0.message);
        self
    }

    #[must_use]
    pub fn at(mut self, span: &Span) -> Self {
        self.0.span = Some(span.clone());
        self
    }

    /// Sets the place, unless a more exact one is known.
    #[must_use]
    pub fn or_at(self, span: &Span) -> Self {
        if self.0.span.is_some() {
            self
        } else {
            self.at(span)
        }
    }

    /// Sets the few words that stand under the excerpt.
    #[must_use]
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.0.label = Some(label.into());
        self
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hints.push(hint.into());
        self
    }

    /// Asks "did you mean", if `word` is a likely typo of one of the candidates.
    #[must_use]
    pub fn suggest<'a>(self, word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(word, candidates) {
            Some(near) => self.label(format!("did you mean `{near}`?")),
            None => self,
        }
    }

    /// What is wrong, without the place or the hints.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The message and the exact place, which two reports of one fault share.
    pub fn identity(&self) -> String {
        let place = self.span().map(|span| (span, span.range()));
        format!("{place:?} {}", self.message())
    }

    pub fn span(&self) -> Option<&Span> {
        self.0.span.as_ref()
    }

    /// The message, and the place with an excerpt.
    pub fn cause(&self) -> String {
        let Parts { message, label, .. } = &*self.0;
        match (self.span(), self.quotable_span()) {
            (_, Some(span)) => format!("{message}\n{}", excerpt(span, label.as_deref())),
            (Some(span), None) => format!("{message}\n --> {span}"),
            (None, None) => message.clone(),
        }
    }

    /// The ways out. A label that has no excerpt to stand under is the first.
    pub fn hints(&self) -> impl Iterator<Item = &str> {
        let has_excerpt = self.quotable_span().is_some();
        let label = self.0.label.iter().filter(move |_| !has_excerpt);
        label.chain(&self.0.hints).map(String::as_str)
    }

    /// For where there is no excerpt.
    pub fn label_and_hints(&self) -> impl Iterator<Item = &String> {
        self.0.label.iter().chain(&self.0.hints)
    }

    fn quotable_span(&self) -> Option<&Span> {
        self.span()
            .filter(|it| !it.source().is_secret() && !it.source().text().is_empty())
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause())?;
        self.hints()
            .try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Diagnostic {}

fn excerpt(span: &Span, label: Option<&str>) -> String {
    let (line, marked) = span.first_line();
    let snippet = Snippet::source(line)
        .path(span.source().name())
        .line_start(span.line())
        .annotation(AnnotationKind::Primary.span(marked).label(label));
    Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)])
}

#[derive(Debug, Clone, Default)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// The faults of any error. The context that was added on the way up goes before the first message.
    pub fn of(error: &anyhow::Error) -> Self {
        let mut context = Vec::new();
        for cause in error.chain() {
            let several = cause.downcast_ref::<Self>();
            let mut faults = match (several, cause.downcast_ref::<Diagnostic>()) {
                (Some(several), _) => several.0.clone(),
                (_, Some(one)) => vec![one.clone()],
                (None, None) => {
                    context.push(cause.to_string());
                    continue;
                }
            };
            if let Some(Diagnostic(first)) = faults.first_mut() {
                context.push(std::mem::take(&mut first.message));
                first.message = context.join(": ");
            }
            return Self(faults);
        }
        Diagnostic::new(context.join(": ")).into()
    }

    /// For a note that only names the trouble.
    pub fn first_line(&self) -> String {
        self.to_string().lines().next().unwrap_or_default().into()
    }

    /// Fails unless there are none.
    pub fn check(faults: Vec<Diagnostic>) -> Result<(), Self> {
        if faults.is_empty() {
            Ok(())
        } else {
            Err(Self(faults))
        }
    }

    /// The faults without repeats, as when many addons share one faulty line.
    pub fn distinct(mut faults: Vec<Diagnostic>) -> Self {
        let mut seen = HashSet::new();
        faults.retain(|fault| seen.insert(fault.identity()));
        Self(faults)
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, diagnostic) in self.0.iter().enumerate() {
            let separator = if index == 0 { "" } else { "\n\nerror: " };
            write!(f, "{separator}{diagnostic}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostics {}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

/// The candidate that `word` is most likely a typo of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const MAX_EDITS: usize = 3;
    let word = word.to_lowercase();
    let allowed = (word.len() / 3).clamp(1, MAX_EDITS);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= allowed)
        .take_while(|_| word.len() <= 256)
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
