//! YAML that is held in a string of another YAML file.

use std::ops::Range;

use super::{Duplicates, Node, load_text};
use crate::error::{Diagnostic, Span};

/// Reads the YAML in a string such as `values: |`. Its spans point into the outer file.
pub fn load_embedded(node: &Node, duplicates: Duplicates) -> Result<Vec<Node>, Diagnostic> {
    let Some(text) = node.text() else {
        let message = format!("expected YAML text, found {}", node.describe());
        return Err(Diagnostic::new(message).at(&node.span));
    };
    let placement = Placement::new(text, &node.span);
    load_text(text, duplicates, &|range| placement.span(range))
}

/// Where the lines of a string stand in the file that it was read from.
#[derive(Debug)]
pub struct Placement {
    whole: Span,
    lines: Vec<Line>,
    /// Escapes and folding change the text, and all from the first such line has no exact place.
    lost_from: usize,
}

#[derive(Debug)]
struct Line {
    inner: usize,
    outer: usize,
}

impl Placement {
    /// Finds the lines of `text` in the scalar at `whole`.
    pub fn new(text: &str, whole: &Span) -> Self {
        let mut lines = Vec::new();
        let (mut inner, mut cursor) = (0, 0);
        for line in text.split_inclusive('\n') {
            let content = line.trim();
            if !content.is_empty() {
                let Some(found) = whole.text()[cursor..].find(content) else {
                    break;
                };
                lines.push(Line {
                    inner: inner + line.len() - line.trim_start().len(),
                    outer: whole.range().start + cursor + found,
                });
                cursor += found + content.len();
            }
            inner += line.len();
        }
        Self {
            whole: whole.clone(),
            lines,
            lost_from: inner,
        }
    }

    /// The place of a range of the string, or failing that, of the whole string.
    pub fn span(&self, range: Range<usize>) -> Span {
        match (self.outer(range.start), self.outer(range.end)) {
            (Some(start), Some(end)) if range.start < self.lost_from => {
                Span::new(self.whole.source(), start..end.max(start))
                    .with_secrecy(self.whole.is_secret())
            }
            _ => self.whole.clone(),
        }
    }

    fn outer(&self, inner: usize) -> Option<usize> {
        let next = self.lines.partition_point(|line| line.inner <= inner);
        let line = self.lines.get(next.saturating_sub(1))?;
        Some(line.outer + inner.saturating_sub(line.inner))
    }
}
