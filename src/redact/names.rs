//! Names that stay readable, though a secret happens to spell them too.

use std::collections::HashMap;
use std::ops::Range;

use super::Texts;
use super::matcher::Match;
use crate::object::ObjectId;

#[derive(Debug, Clone, Copy)]
pub struct Name<'a> {
    kind: &'a str,
    pub text: &'a str,
}

impl<'a> Name<'a> {
    /// `kind` is an object's kind, or a noun such as `image`.
    pub fn new(kind: &'a str, text: &'a str) -> Self {
        Self { kind, text }
    }

    pub fn of_object(id: &'a ObjectId) -> [Self; 4] {
        [
            Self::new("group", &id.group),
            Self::new("kind", &id.kind),
            Self::namespace(id.namespace.as_deref().unwrap_or_default()),
            Self::new(&id.kind, &id.name),
        ]
    }

    pub fn namespace(text: &'a str) -> Self {
        Self::new("Namespace", text)
    }

    pub fn release(text: &'a str) -> Self {
        Self::new("release", text)
    }

    pub fn chart(text: &'a str) -> Self {
        Self::new("chart", text)
    }
}

/// The secrets that a name is known not to come from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Allowed {
    All,
    Only(Texts),
}

impl Allowed {
    fn covers(&self, found: &Match) -> bool {
        match self {
            Self::All => true,
            Self::Only(texts) => texts.contains(&found.secret),
        }
    }
}

/// For each name, the kinds that bear it, in lower case.
#[derive(Default)]
pub(super) struct Names(HashMap<String, Vec<(String, Allowed)>>);

impl Names {
    pub fn add(&mut self, name: Name<'_>, allowed: Allowed) {
        let uses = self.0.entry(name.text.to_owned()).or_default();
        let added = (name.kind.to_ascii_lowercase(), allowed);
        if !name.text.is_empty() && !uses.contains(&added) {
            uses.push(added);
        }
    }

    pub fn allows(&self, name: Name<'_>, found: &Match) -> bool {
        let mut uses = self.0.get(name.text).into_iter().flatten();
        uses.any(|(kind, allowed)| kind.eq_ignore_ascii_case(name.kind) && allowed.covers(found))
    }

    /// What is left to hide of the secrets and pieces in a message, once its names are set aside.
    pub fn outside(
        &self,
        message: &str,
        mut found: Vec<Match>,
        mut pieces: Vec<Range<usize>>,
    ) -> Vec<Range<usize>> {
        // What is a secret as it stands is judged as one.
        pieces.retain(|piece| !found.iter().any(|it| holds(&it.range, piece)));
        for (name, uses) in &self.0 {
            if found.is_empty() && pieces.is_empty() {
                break;
            }
            for (at, _) in message.match_indices(name) {
                let place = at..at + name.len();
                for (kind, allowed) in uses {
                    // A name that is just the secret could as well be a quoted value.
                    let is_name = |it: &Match| it.range != place || follows(&message[..at], kind);
                    found.retain(|it| {
                        !(holds(&place, &it.range) && allowed.covers(it) && is_name(it))
                    });
                    pieces.retain(|piece| !holds(&place, &without_ends(message, piece)));
                }
            }
        }
        found.into_iter().map(|it| it.range).chain(pieces).collect()
    }
}

fn holds(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// A URL and a message may both have a `/` or a `:` beside a name.
fn without_ends(message: &str, piece: &Range<usize>) -> Range<usize> {
    let is_end = |at: usize| usize::from(matches!(message.as_bytes()[at], b'/' | b':'));
    piece.start + is_end(piece.start)..piece.end - is_end(piece.end - 1)
}

/// Whether `before` ends as in `Service/`, `services "` or `Deployment.apps "`.
fn follows(before: &str, kind: &str) -> bool {
    let mut marks = ["/", " \"", " `"].into_iter();
    let word = marks.find_map(|mark| before.strip_suffix(mark)?.rsplit([' ', '(', '\n']).next());
    word.is_some_and(|word| word.to_ascii_lowercase().starts_with(kind))
}
