//! `templatedValues`: one template over a whole YAML text.
//!
//! Each expression is written as an opaque token. The text is parsed, and only then are the
//! results put in, so that nothing in a result can change the structure.

use std::ops::Range;

use super::engine::{self, Piece, Yielded};
use super::{faults, join, map_scalars, run};
use crate::values::Scope;
use crate::yaml::{self, Diagnostic, Duplicates, Node, Placement};

/// Unicode sets these noncharacters aside for a program's own use.
const TOKEN_START: char = '\u{fdd0}';
const TOKEN_END: char = '\u{fdd1}';

pub(in crate::values) fn render_documents(
    scope: &Scope,
    node: &Node,
) -> Result<Vec<Node>, Diagnostic> {
    if node.is_null() {
        return Ok(Vec::new());
    }
    let template = node.as_str().ok_or_else(|| {
        node.mismatch("a text that starts with `|`")
            .hint("`values` takes a map, and expressions work there too")
    })?;
    faults::check_dollars(template, &node.span)?;
    run::publishing_secrets(|| {
        let output = Output::of(template, engine::evaluate(scope, template, &node.span)?);
        let placement = Placement::new(template, &node.span);
        let locate = |range: Range<usize>| {
            let start = output.in_template(range.start);
            placement.span(start..output.in_template(range.end).max(start))
        };
        let documents = yaml::load_text(&output.text, Duplicates::LastWins, &locate)?;
        let fill = |document| map_scalars(document, &|scalar| output.fill(scalar));
        documents.iter().map(fill).collect()
    })
}

/// YAML text with tokens in it.
#[derive(Default)]
struct Output {
    text: String,
    results: Vec<Yielded>,
    /// For each run of the template's own text: where it is in `text`, and starts in the template.
    runs: Vec<(Range<usize>, usize)>,
}

impl Output {
    fn of(template: &str, pieces: Vec<Piece<'_>>) -> Self {
        let mut output = Self::default();
        for piece in pieces {
            match piece {
                Piece::Text(text) => {
                    let at = output.text.len();
                    let from = engine::offset_in(template, text.as_ptr()).unwrap_or(0);
                    output.runs.push((at..at + text.len(), from));
                    output.text.push_str(text);
                }
                Piece::Value(result) => {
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
        let mut pieces = Vec::from_iter(parts.next().map(Piece::Text));
        for part in parts {
            let token = part.split_once(TOKEN_END).and_then(|(index, rest)| {
                Some((self.results.get(index.parse::<usize>().ok()?)?, rest))
            });
            let (result, rest) = token.ok_or_else(|| {
                Diagnostic::new("`templatedValues` cannot hold the character U+FDD0")
                    .at(&scalar.span)
            })?;
            // An alias repeats a token, and with it the result.
            run::spend(result.size()).map_err(|fault| fault.at(&scalar.span))?;
            pieces.extend([Piece::Value(result.clone()), Piece::Text(rest)]);
        }
        pieces.retain(|piece| !matches!(piece, Piece::Text("")));
        join(scalar, &pieces, true)
    }
}
