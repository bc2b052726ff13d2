//! Secrets too short to be hidden wherever they occur.

use super::{HIDDEN, MIN_SECRET_BYTES};

pub fn is_short(text: &str) -> bool {
    text.trim().len() < MIN_SECRET_BYTES
}

/// Hides each that stands as a word of its own. A number between dots or colons is a version or a position, and stays.
pub fn without_words(text: &str, words: &[String]) -> String {
    let is_border = |c: char| c.is_whitespace() || "\"'`\\,;=()[]{}".contains(c);
    let hide = |piece: &str| {
        let word = piece
            .trim_end_matches(is_border)
            .trim_end_matches(['.', ':']);
        // Go and JSON put a field's name right before its value.
        let (field, word) = match word.split_once(':') {
            Some((name, value)) if name.chars().all(char::is_alphabetic) => (name.len() + 1, value),
            _ => (0, word),
        };
        let is_secret = |secret: &String| secret.trim().eq_ignore_ascii_case(word);
        if !word.is_empty() && words.iter().any(is_secret) {
            [&piece[..field], HIDDEN, &piece[field + word.len()..]].concat()
        } else {
            piece.to_owned()
        }
    };
    text.split_inclusive(is_border).map(hide).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_loses_short_secrets_and_keeps_its_positions() {
        assert_eq!(
            without_words("at (a.yaml:7:1) in 7.1: bad \"7\", pin=7.", &["7".into()]),
            "at (a.yaml:7:1) in 7.1: bad \"(hidden)\", pin=(hidden)."
        );
    }
}
