//! Messages for text that is not YAML, with hints for the usual mistakes.

use std::ops::Range;

use serde_saphyr::granit_parser::{ErrorKind, ScanError};

use super::MAX_DEPTH;
use crate::error::{Diagnostic, Span};

/// Turns a range of the text being parsed into a place in a user's file.
pub(super) type Locate<'a> = &'a dyn Fn(Range<usize>) -> Span;

const NO_DOLLAR: &str = "an expression is written `${{ ... }}`; if the braces are meant for another tool, put the value in quotes";

pub(super) const NO_BREAK_SPACE: &str = "text copied from a web page often has no-break spaces (U+00A0); retype them, or put the value in quotes";

/// Whether bare text has a no-break space where a space would have given it another structure.
pub(super) fn has_false_space(text: &str) -> bool {
    text.starts_with('\u{a0}') || text.starts_with("-\u{a0}") || text.contains(":\u{a0}")
}

/// Whether only indentation and list dashes stand before an offset on its line.
pub(super) fn starts_line(text: &str, at: usize) -> bool {
    let before = text[..at].trim_end_matches([' ', '-']);
    before.is_empty() || before.ends_with('\n')
}

pub(super) fn too_deep() -> String {
    format!("the YAML nests deeper than {MAX_DEPTH} levels")
}

pub(super) fn explain(error: &ScanError, text: &str, locate: Locate<'_>) -> Diagnostic {
    let at = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
    let span = locate(at..text.ceil_char_boundary(at + 1));
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return Diagnostic::new(too_deep()).at(&span);
    }
    let diagnostic = Diagnostic::new(format!("invalid YAML: {}", error.kind())).at(&span);
    // A line that lacks its `: ` is noticed only on the next one.
    let before = text[..at]
        .rfind('\n')
        .map_or("", |newline| line_at(text, newline));
    if has_false_space(before) || has_false_space(line_at(text, at)) {
        return diagnostic.hint(NO_BREAK_SPACE);
    }
    match hint_for(error.kind(), line_at(text, at)) {
        Some(hint) => diagnostic.hint(hint),
        None => diagnostic,
    }
}

pub(super) fn bad_key(range: Range<usize>, text: &str, locate: Locate<'_>) -> Diagnostic {
    let braces = line_at(text, range.start).contains("{{");
    let diagnostic = Diagnostic::new("a key must be a string or a number").at(&locate(range));
    diagnostic.hint(if braces {
        NO_DOLLAR
    } else {
        "put it in quotes if it is text"
    })
}

fn line_at(text: &str, at: usize) -> &str {
    let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    text[start..].lines().next().unwrap_or("")
}

fn hint_for(kind: &ErrorKind, line: &str) -> Option<&'static str> {
    let indentation = &line[..line.len() - line.trim_start().len()];
    let in_flow = matches!(
        kind,
        ErrorKind::ExpectedFlowMappingSeparator | ErrorKind::ExpectedFlowSequenceSeparator
    );
    Some(match kind {
        ErrorKind::CommentNotSeparated => "put a space before the `#` that starts a comment",
        ErrorKind::UnknownAnchor => {
            "an alias needs an `&anchor` earlier in the same document; put it in quotes if it is text"
        }
        ErrorKind::UnknownQuotedScalarEscape => "use single quotes, or write the backslash twice",
        _ if line.starts_with("```") => "remove the Markdown fences around the YAML",
        _ if indentation.contains('\t') => "indent with spaces: YAML does not allow tabs there",
        _ if line.contains("${{") && in_flow => {
            "an expression inside `{...}` or `[...]` must be in quotes, which make it a string; \
             to keep its type, write one key or item to a line"
        }
        _ if line.trim_start().starts_with("${%") => {
            "a `${% ... %}` block around keys or items belongs in `templatedValues: |`"
        }
        _ if line.contains("${{") => {
            "YAML is read before expressions are: without quotes around the whole value it cannot \
             hold `: ` or ` #`, and inside quotes it must use the other kind of quote"
        }
        _ if line.contains("{{") => NO_DOLLAR,
        ErrorKind::MappingValueNotAllowed => {
            "check the indentation, and put a value that holds `: ` in quotes"
        }
        ErrorKind::ExpectedBlockMappingKey | ErrorKind::ExpectedBlockSequenceEntry => {
            "check that the line is indented like its neighbours"
        }
        _ => return None,
    })
}
