//! A template's output, and the scalar that it becomes.

use super::nodes::{has_secret, map_scalars};
use super::run::{self, Yielded};
use crate::error::Diagnostic;
use crate::redact::MIN_SECRET_BYTES;
use crate::yaml::{Node, Style};

pub(super) enum Chunk<'a> {
    /// A slice of the template itself.
    Text(&'a str),
    Value(Yielded),
}

impl Chunk<'_> {
    fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Value(yielded) => &yielded.text,
        }
    }

    fn is_secret(&self) -> bool {
        matches!(self, Self::Value(yielded) if has_secret(&yielded.node))
    }
}

/// Where a slice of `text` starts in it.
pub(super) fn offset_in(text: &str, slice: *const u8) -> Option<usize> {
    let offset = slice.addr().checked_sub(text.as_ptr().addr())?;
    (offset <= text.len()).then_some(offset)
}

/// What a scalar becomes: the value itself if it is one bare expression, and otherwise a string.
pub(super) fn join(
    scalar: &Node,
    chunks: &[Chunk<'_>],
    may_keep_type: bool,
) -> Result<Node, Diagnostic> {
    let bare = scalar
        .as_scalar()
        .is_some_and(|scalar| scalar.style() == Style::Plain);
    if let [Chunk::Value(only)] = chunks
        && bare
        && may_keep_type
    {
        let mut node = map_scalars(&only.node, &|leaf| {
            let span = scalar.span.with_secrecy(leaf.span.is_secret());
            Ok(leaf.at(span))
        })?;
        if node.as_scalar().is_none() {
            node.span = scalar.span.clone();
        }
        return Ok(node);
    }
    let text: String = chunks.iter().map(Chunk::text).collect();
    let (mut offset, mut secret, mut line_end) = (0, scalar.span.is_secret(), 0);
    for chunk in chunks {
        secret |= chunk.is_secret();
        // A secret that is too short to search for can still be found by the line around it.
        if chunk.is_secret() && chunk.text().len() < MIN_SECRET_BYTES && offset >= line_end {
            let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
            line_end = text[offset..]
                .find('\n')
                .map_or(text.len(), |newline| offset + newline);
            run::found_secrets([text[start..line_end].into()]);
        }
        offset += chunk.text().len();
    }
    Ok(Node::string(&text, &scalar.span.with_secrecy(secret)))
}
