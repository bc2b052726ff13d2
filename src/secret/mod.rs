//! What is secret, and how it is hidden.

pub mod guess;
mod matcher;
mod spellings;

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use self::matcher::Matcher;

/// What is shown in place of a secret.
pub const HIDDEN: &str = "(hidden)";

/// Text shorter than this is too common to be hidden wherever it occurs. Only its path hides it.
pub const MIN_SECRET_BYTES: usize = 4;

/// Text shorter than this is hidden only where it stands as a whole word.
const MIN_INFIX_BYTES: usize = 6;

/// A set of secret texts. Clones share it.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    texts: HashSet<String>,
    /// Built when it is first needed after an addition.
    matcher: Option<Matcher>,
}

impl Secrets {
    /// The set that templates and secret sources feed, and that all output is scrubbed with.
    pub fn global() -> &'static Self {
        static GLOBAL: LazyLock<Secrets> = LazyLock::new(Secrets::default);
        &GLOBAL
    }

    /// Adds a text, unless it is too common to be hidden everywhere.
    pub fn add(&self, text: &str) {
        let mut known = self.known();
        if spellings::is_distinctive(text.trim()) && !known.texts.contains(text) {
            known.texts.insert(text.to_owned());
            known.matcher = None;
        }
    }

    /// Adds every scalar of a tree, but not its keys.
    pub fn add_value(&self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Object(map) => map.values().for_each(|item| self.add_value(item)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Whether there is nothing to hide.
    pub fn is_empty(&self) -> bool {
        self.known().texts.is_empty()
    }

    /// Whether a text holds a secret, in any spelling.
    pub fn is_in(&self, text: &str) -> bool {
        !self.find(text).is_empty()
    }

    /// Free text with each secret hidden: as it is, escaped, in base64, or a line at a time.
    pub fn scrub(&self, text: &str) -> String {
        let mut scrubbed = String::with_capacity(text.len());
        let mut shown_from = 0;
        for secret in self.find(text) {
            scrubbed.push_str(&text[shown_from..secret.start]);
            scrubbed.push_str(HIDDEN);
            shown_from = secret.end;
        }
        scrubbed + &text[shown_from..]
    }

    /// Scrubs each scalar and key of a tree.
    pub fn hide(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.is_in(text) => *text = self.scrub(text),
            Value::Number(number) if self.is_in(&number.to_string()) => *value = HIDDEN.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide(item)),
            Value::Object(map) => {
                map.values_mut().for_each(|item| self.hide(item));
                if map.keys().any(|key| self.is_in(key)) {
                    for (key, item) in std::mem::take(map) {
                        let mut key = self.scrub(&key);
                        if map.contains_key(&key) {
                            key = format!("{key} {}", map.len());
                        }
                        map.insert(key, item);
                    }
                }
            }
            _ => {}
        }
    }

    /// The ranges to hide, in order and apart from each other.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut known = self.known();
        if known.texts.is_empty() {
            return Vec::new();
        }
        let Known { texts, matcher } = &mut *known;
        let matcher = matcher.get_or_insert_with(|| {
            let spellings: HashSet<_> = texts.iter().flat_map(|text| spellings::of(text)).collect();
            Matcher::new(spellings.into_iter().collect())
        });
        matcher.find(text)
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::json;

    use super::*;

    fn secrets(texts: &[&str]) -> Secrets {
        let secrets = Secrets::default();
        texts.iter().for_each(|text| secrets.add(text));
        secrets
    }

    #[test]
    fn every_spelling_is_hidden() {
        let secrets = secrets(&["it's \"a<b\"", "line one\nline two\n"]);
        for text in [
            "it's \"a<b\"",
            r#"it's \"a<b\""#,
            r#"it's \"a\u003cb\""#,
            "it''s \"a<b\"",
            "it%27s+%22a%3Cb%22",
            "line two",
            r"line one\nline two",
        ] {
            assert_eq!(secrets.scrub(&format!("<{text}>")), "<(hidden)>", "{text}");
        }
    }

    #[test]
    fn base64_is_found_at_any_alignment() {
        let secrets = secrets(&["correct horse"]);
        assert_eq!(
            secrets.scrub(&BASE64_STANDARD.encode("correct horse")),
            HIDDEN
        );
        for before in ["", "u", "u:", "us:"] {
            let encoded = BASE64_STANDARD.encode(format!("{before}correct horse@host"));
            assert!(
                secrets.scrub(&encoded).len() <= HIDDEN.len() + 13,
                "{encoded}"
            );
        }
    }

    #[test]
    fn secrets_that_overlap_leave_nothing_between() {
        assert_eq!(
            secrets(&["abcdefg", "efghijk", "cdef"]).scrub("-abcdefghijk-"),
            "-(hidden)-"
        );
    }

    #[test]
    fn a_long_secret_must_match_to_its_end() {
        let long = "é0".repeat(100);
        let secrets = secrets(&[&format!("{long}a")]);
        assert_eq!(
            secrets.scrub(&format!("{long}a {long}b")),
            format!("{HIDDEN} {long}b")
        );
    }

    #[test]
    fn short_and_common_texts_do_not_hide_the_world() {
        assert!(secrets(&["1", "abc", "true", "false", "     "]).is_empty());
        assert_eq!(
            secrets(&["4711"]).scrub("pin 4711, id 147110"),
            "pin (hidden), id 147110"
        );
    }

    #[test]
    fn trees_are_hidden_by_scalar_and_by_key() {
        let secrets = Secrets::default();
        secrets.add_value(&json!({"key": ["hunter2", 123456, "hunter3"]}));
        let mut tree = json!({"key": ["a hunter2", 123456, 7], "hunter2": 1, "hunter3": 2});
        secrets.hide(&mut tree);
        assert_eq!(
            tree,
            json!({"key": ["a (hidden)", HIDDEN, 7], HIDDEN: 1, "(hidden) 2": 2})
        );
    }
}
