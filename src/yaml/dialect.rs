//! Text that the parser, which follows YAML 1.2, would read otherwise than Helm's does. It is refused.

use std::ops::Range;

use super::scalar::is_inexact_key;
use super::syntax::Locate;
use crate::error::Diagnostic;

/// Helm takes these for the end of a line.
const LINE_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

pub(super) fn check_line_breaks(text: &str, locate: Locate<'_>) -> Result<(), Diagnostic> {
    let ends_comment = |at: usize, width: usize| {
        let (before, after) = (
            text[..at].rsplit('\n').next(),
            text[at + width..].lines().next(),
        );
        before.is_some_and(|it| it.starts_with('#')) && after.is_none_or(|it| it.trim().is_empty())
    };
    match text
        .match_indices(LINE_BREAKS)
        .find(|(at, it)| !ends_comment(*at, it.len()))
    {
        Some((at, found)) => {
            let code = found.chars().next().map_or(0, u32::from);
            let fault = Diagnostic::new(format!(
                "Helm takes the invisible U+{code:04X} for a line break"
            ));
            Err(fault.at(&locate(at..at + found.len())).hint(format!(
                "delete it, or write `\\u{code:04x}` in double quotes"
            )))
        }
        None => Ok(()),
    }
}

/// What is wrong with the bare scalar at `range`, and the way out.
pub(super) fn of_bare(text: &str, range: &Range<usize>) -> Option<(&'static str, &'static str)> {
    let (before, rest) = (text.get(..range.start)?, text.get(range.end..)?);
    if rest
        .strip_prefix(':')
        .is_some_and(|it| it.starts_with([',', '[', ']', '{', '}']))
    {
        return Some((
            "Helm takes the `:` after this for text",
            "put a space after it, or the whole in quotes",
        ));
    }
    (text[range.clone()].starts_with('?') && before.trim_end().ends_with(['[', '{', ',']))
        .then_some((
            "Helm takes this `?` for the start of a key",
            "put the text in quotes",
        ))
}

pub(super) fn of_bare_key(key: &str) -> Option<(&'static str, &'static str)> {
    is_inexact_key(key).then_some((
        "Helm would round this key, or give it an exponent",
        "put it in quotes",
    ))
}

/// For the anchor of the node that starts at `start`.
pub(super) fn of_anchor(text: &str, start: usize) -> Option<(&'static str, &'static str)> {
    let name = &text[text.get(..text.ceil_char_boundary(start + 1))?.rfind('&')? + 1..];
    let rest = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
    rest.starts_with([':', '?', '%', '@', '`']).then_some((
        "Helm ends the name of this anchor earlier",
        "use only letters, digits, `-` and `_` in it",
    ))
}
