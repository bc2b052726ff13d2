//! Finds many texts at once.

use std::ops::Range;
use std::sync::Arc;

use aho_corasick::AhoCorasick;

use super::{MIN_INFIX_BYTES, spellings};

/// Only this much of each text goes into the automaton, which would be huge for a large Secret.
const INDEXED_BYTES: usize = 96;

pub(super) struct Matcher {
    /// Each spelling, and the secret that it spells.
    texts: Vec<(String, Arc<str>)>,
    starts: Option<AhoCorasick>,
}

/// One place where a secret is spelt out.
pub(super) struct Match {
    pub range: Range<usize>,
    pub secret: Arc<str>,
}

impl Matcher {
    pub fn new<'a>(secrets: impl Iterator<Item = &'a Arc<str>>) -> Self {
        let texts = Vec::from_iter(secrets.flat_map(|secret| {
            let spellings = spellings::of(secret).into_iter();
            spellings.map(|spelling| (spelling, Arc::clone(secret)))
        }));
        let starts = texts
            .iter()
            .map(|(text, _)| &text.as_bytes()[..text.len().min(INDEXED_BYTES)]);
        Self {
            starts: AhoCorasick::new(starts).ok(),
            texts,
        }
    }

    pub fn find(&self, haystack: &str) -> Vec<Match> {
        let Some(starts) = &self.starts else {
            // There are too many to search for, so all of it is taken to match.
            return vec![Match {
                range: 0..haystack.len(),
                secret: haystack.into(),
            }];
        };
        starts
            .find_overlapping_iter(haystack)
            .map(|found| (found.start(), &self.texts[found.pattern()]))
            .filter(|(start, (text, _))| haystack[*start..].starts_with(text))
            .map(|(start, (text, secret))| Match {
                range: start..start + text.len(),
                secret: Arc::clone(secret),
            })
            .filter(|it| it.range.len() >= MIN_INFIX_BYTES || is_whole_word(haystack, &it.range))
            .collect()
    }
}

pub(super) fn is_whole_word(text: &str, range: &Range<usize>) -> bool {
    !text[..range.start].ends_with(char::is_alphanumeric)
        && !text[range.end..].starts_with(char::is_alphanumeric)
}
