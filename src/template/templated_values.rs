//! `templatedValues`: one template over a whole YAML text.
//!
//! Each expression is written as an opaque token. The text is parsed, and only then are the
//! results put in, so that nothing in a result can change the structure.

use std::ops::Range;

use super::nodes::map_scalars;
use super::output::{Chunk, join, offset_in};
use super::run::{self, Yielded};
use crate::error::{Diagnostic, Span};
use crate::yaml::{self, Duplicates, Node, Placement};

/// Unicode sets these noncharacters aside for a program's own use.
const TOKEN_START: char = '\u{fdd0}';
const TOKEN_END: char = '\u{fdd1}';

/// Reads as YAML what came of running `template`, which is written at `span`.
pub(super) fn parse(
    template: &str,
    span: &Span,
    chunks: Vec<Chunk<'_>>,
) -> Result<Vec<Node>, Diagnostic> {
    let output = Output::of(template, chunks);
    let placement = Placement::new(template, span);
    let locate = |range: Range<usize>| {
        let start = output.in_template(range.start);
        placement.span(start..output.in_template(range.end).max(start))
    };
    let documents = yaml::load_text(&output.text, Duplicates::LastWins, &locate)?;
    let fill = |document| map_scalars(document, &|scalar| output.fill(scalar));
    documents.iter().map(fill).collect()
}

#[derive(Default)]
struct Output {
    text: String,
    results: Vec<Yielded>,
    /// For each run of the template's own text: where it is in `text`, and starts in the template.
    runs: Vec<(Range<usize>, usize)>,
}

impl Output {
    fn of(template: &str, chunks: Vec<Chunk<'_>>) -> Self {
        let mut output = Self::default();
        for chunk in chunks {
            match chunk {
                Chunk::Text(text) => {
                    let at = output.text.len();
                    let from = offset_in(template, text.as_ptr()).unwrap_or(0);
                    output.runs.push((at..at + text.len(), from));
                    output.text.push_str(text);
                }
                Chunk::Value(result) => {
                    output.text += &format!("{TOKEN_START}{}{TOKEN_END}", output.results.len());
                    output.results.push(result);
                }
            }
        }
        output
    }

    fn in_template(&self, offset: usize) -> usize {
        let next = self.runs.partition_point(|(run, _)| run.start <= offset);
        let run = next.checked_sub(1).map(|index| &self.runs[index]);
        run.map_or(0, |(run, from)| from + offset.min(run.end) - run.start)
    }

    fn fill(&self, scalar: &Node) -> Result<Node, Diagnostic> {
        let Some(text) = scalar.as_str().filter(|text| text.contains(TOKEN_START)) else {
            return Ok(scalar.clone());
        };
        let mut parts = text.split(TOKEN_START);
        let mut chunks = Vec::from_iter(parts.next().map(Chunk::Text));
        for part in parts {
            let token = part.split_once(TOKEN_END).and_then(|(index, rest)| {
                Some((self.results.get(index.parse::<usize>().ok()?)?, rest))
            });
            let (result, rest) = token.ok_or_else(|| {
                Diagnostic::new("`templatedValues` cannot hold the character U+FDD0")
                    .at(&scalar.span)
            })?;
            // An alias repeats a token, and with it the result. A tree takes far more than its text.
            let weight = if result.node.text().is_some() { 1 } else { 16 };
            run::spend(result.text.len() * weight).map_err(|fault| fault.at(&scalar.span))?;
            chunks.extend([Chunk::Value(result.clone()), Chunk::Text(rest)]);
        }
        chunks.retain(|chunk| !matches!(chunk, Chunk::Text("")));
        join(scalar, &chunks, true)
    }
}
