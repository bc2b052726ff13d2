//! Finds what a message shares with a secret that was cut, or changed in case, on its way.

use std::ops::Range;

use super::matcher::is_whole_word;
use super::{LONGEST_WORD, MIN_INFIX_BYTES, MIN_SECRET_BYTES, spellings};

/// A shorter piece counts only as a word of its own.
const MIN_INFIX_PIECE: usize = 8;
/// A longer secret is a file, and only its own lines are searched, not their encodings.
const LONGEST_TOKEN: usize = 256;
/// Only this much of each secret is indexed, since a Secret can hold a megabyte.
const INDEXED_BYTES: usize = 8192;

const QUOTES: [char; 3] = ['"', '\'', '`'];

/// A suffix array over the secrets, in lower case.
pub(super) struct Pieces {
    texts: Vec<String>,
    /// A text's index and an offset in it, in the order of what follows there.
    suffixes: Vec<(usize, usize)>,
}

impl Pieces {
    pub fn new<'a>(secrets: impl Iterator<Item = &'a str>) -> Self {
        let mut texts = Vec::from_iter(secrets.flat_map(forms).map(|it| it.to_ascii_lowercase()));
        texts.sort_unstable();
        texts.dedup();
        let mut suffixes = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            suffixes.extend(text.char_indices().map(|(at, _)| (index, at)));
        }
        suffixes.sort_unstable_by_key(|&(index, at)| &texts[index][at..]);
        Self { texts, suffixes }
    }

    /// Each longest stretch of `message` that is in a secret too, unless it is there by chance.
    pub fn find(&self, message: &str) -> Vec<Range<usize>> {
        let lower = message.to_ascii_lowercase();
        let (mut found, mut covered) = (Vec::new(), 0);
        for (start, _) in lower.char_indices() {
            let end = start + self.shared_length(&lower[start..]);
            if end > covered {
                covered = end;
                let is_border = |c: char| c.is_whitespace() || QUOTES.contains(&c) || c == '.';
                let piece = trim(message, start..end, is_border);
                if self.gives_away(message, &piece) {
                    found.push(piece);
                }
            }
        }
        found
    }

    fn gives_away(&self, message: &str, piece: &Range<usize>) -> bool {
        if piece.len() < MIN_SECRET_BYTES {
            return false;
        }
        let lower = message[piece.clone()].to_ascii_lowercase();
        let core = trim(message, piece.clone(), |c| !c.is_alphanumeric());
        let is_word = core.len() >= MIN_SECRET_BYTES && is_whole_word(message, &core);
        if self.texts.binary_search(&lower).is_ok() {
            return is_word || piece.len() >= MIN_INFIX_BYTES;
        }
        let after = message[piece.end..].trim_start_matches(['.', '\\']);
        let is_quoted = message[..piece.start].ends_with(QUOTES) && after.starts_with(QUOTES);
        is_quoted
            || ((is_word || piece.len() >= MIN_INFIX_PIECE) && !self.is_ordinary(&message[core]))
    }

    /// Whether it reads as the message's own word: `value`, for the secret `my-value-7` or `myvalue7`.
    /// What a secret starts with may be all that `trunc` left of it.
    fn is_ordinary(&self, word: &str) -> bool {
        let Some((first, rest)) = word.as_bytes().split_first() else {
            return false;
        };
        if !first.is_ascii_alphabetic() || !rest.iter().all(u8::is_ascii_lowercase) {
            return false;
        }
        let word = word.to_ascii_lowercase();
        let mut places = self.suffixes[self.rank(&word)..]
            .iter()
            .take_while(|suffix| self.text_at(suffix).starts_with(&word));
        let is_apart = |&(index, at): &(usize, usize)| {
            is_whole_word(&self.texts[index], &(at..at + word.len()))
        };
        places.clone().any(is_apart) || (word.len() <= LONGEST_WORD && places.all(|it| it.1 > 0))
    }

    /// The length of the longest start of `text` that a secret holds.
    fn shared_length(&self, text: &str) -> usize {
        let neighbours = self.suffixes[self.rank(text).saturating_sub(1)..].iter();
        let shared = neighbours.take(2).map(|suffix| {
            let pairs = self.text_at(suffix).chars().zip(text.chars());
            let same = pairs.take_while(|(a, b)| a == b);
            same.map(|(c, _)| c.len_utf8()).sum()
        });
        shared.max().unwrap_or(0)
    }

    fn rank(&self, text: &str) -> usize {
        self.suffixes.partition_point(|it| self.text_at(it) < text)
    }

    fn text_at(&self, &(index, at): &(usize, usize)) -> &str {
        &self.texts[index][at..]
    }
}

fn forms(secret: &str) -> Vec<String> {
    let whole = secret.trim();
    if whole.len() > LONGEST_TOKEN {
        let start = &whole[..whole.floor_char_boundary(INDEXED_BYTES)];
        return spellings::lines(start).map(String::from).collect();
    }
    let cases = [secret, &secret.to_uppercase(), &secret.to_lowercase()];
    let spelt = cases.into_iter().flat_map(spellings::of);
    spelt.chain(spellings::as_go_bytes(whole)).collect()
}

fn trim(text: &str, range: Range<usize>, is_border: impl Fn(char) -> bool) -> Range<usize> {
    let rest = text[range.clone()].trim_start_matches(&is_border);
    let start = range.end - rest.len();
    start..start + rest.trim_end_matches(is_border).len()
}
