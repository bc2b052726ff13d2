//! Finds many texts at once.

use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::MIN_INFIX_BYTES;

/// Only this much of each text goes into the automaton, which would be huge for a large Secret.
const INDEXED_BYTES: usize = 96;

pub(super) struct Matcher {
    texts: Vec<String>,
    starts: Option<AhoCorasick>,
}

impl Matcher {
    pub fn new(texts: Vec<String>) -> Self {
        let starts = texts
            .iter()
            .map(|text| &text.as_bytes()[..text.len().min(INDEXED_BYTES)]);
        Self {
            starts: AhoCorasick::new(starts).ok(),
            texts,
        }
    }

    /// Where the texts occur, in order, with those that touch joined.
    pub fn find(&self, haystack: &str) -> Vec<Range<usize>> {
        let Some(starts) = &self.starts else {
            // There are too many to search for, so all of it is taken to match.
            return Vec::from_iter(Some(0..haystack.len()));
        };
        let mut ranges: Vec<_> = starts
            .find_overlapping_iter(haystack)
            .map(|found| (found.start(), &self.texts[found.pattern()]))
            .filter(|(start, text)| haystack[*start..].starts_with(*text))
            .map(|(start, text)| start..start + text.len())
            .filter(|range| range.len() >= MIN_INFIX_BYTES || is_whole_word(haystack, range))
            .collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            if touches {
                last.end = last.end.max(next.end);
            }
            touches
        });
        ranges
    }
}

fn is_whole_word(text: &str, range: &Range<usize>) -> bool {
    !text[..range.start].ends_with(char::is_alphanumeric)
        && !text[range.end..].starts_with(char::is_alphanumeric)
}
