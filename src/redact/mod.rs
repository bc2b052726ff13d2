//! What is secret, and how it is hidden.

mod diff;
pub mod guess;
mod matcher;
mod names;
mod objects;
mod pieces;
mod public;
mod short;
mod spellings;

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Map, Value};

pub use diff::{DiffRedactor, GENERATED, GENERATED_ANEW, GENERATED_KEPT};
pub use names::{Allowed, Name};
pub use objects::{Redaction, data_texts, learn_data, scalars_where, scrubbed, suspect_fields};
pub use public::{PublicText, places_with, texts_at};
pub use short::{is_short, without_words};

use self::matcher::{Match, Matcher};
use self::names::Names;
use self::pieces::Pieces;

pub const HIDDEN: &str = "(hidden)";

/// Text shorter than this is too common to be hidden wherever it occurs. Only its path hides it.
pub const MIN_SECRET_BYTES: usize = 4;

/// Text shorter than this is hidden only where it stands as a whole word.
const MIN_INFIX_BYTES: usize = 6;

/// Longer than this, a run of letters is more likely a password than a word.
pub const LONGEST_WORD: usize = 8;

/// Some of the texts in a [`Secrets`].
pub type Texts = BTreeSet<Arc<str>>;

/// A set of secret texts. Clones share it.
#[derive(Clone, Default)]
pub struct Secrets {
    known: Arc<Mutex<Known>>,
    /// Those that this handle does not look for.
    excepted: Texts,
}

#[derive(Default)]
struct Known {
    texts: HashSet<Arc<str>>,
    names: Names,
    /// These two are built when they are first needed after an addition.
    matcher: Option<Matcher>,
    pieces: Option<Pieces>,
}

impl Secrets {
    /// Adds a text, unless it is too common to be hidden everywhere.
    pub fn add(&self, text: &str) {
        let mut known = self.known();
        if spellings::is_distinctive(text.trim()) && !known.texts.contains(text) {
            known.texts.insert(text.into());
            (known.matcher, known.pieces) = (None, None);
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

    /// Notes a name that came from no secret, or from none of the allowed ones, though it may spell them.
    pub fn add_name(&self, name: Name<'_>, allowed: Allowed) {
        self.known().names.add(name, allowed);
    }

    /// The same set, but for these texts.
    pub fn except(&self, texts: &Texts) -> Self {
        Self {
            known: Arc::clone(&self.known),
            excepted: &self.excepted | texts,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.known().texts.is_empty()
    }

    /// Whether a text holds a secret, in any spelling.
    pub fn is_in(&self, text: &str) -> bool {
        !self.find(text).is_empty()
    }

    pub fn found_in(&self, text: &str) -> Texts {
        self.find(text).into_iter().map(|it| it.secret).collect()
    }

    /// Data with each secret hidden: as it is, escaped, in base64, or a line at a time.
    pub fn scrub(&self, text: &str) -> String {
        without(text, self.find(text).into_iter().map(|it| it.range))
    }

    pub fn scrub_name(&self, name: Name<'_>) -> String {
        let (found, known) = (self.find(name.text), self.known());
        let secret = found.into_iter().filter(|it| !known.names.allows(name, it));
        without(name.text, secret.map(|it| it.range))
    }

    /// Scrubs a message, which may also quote a piece of a secret, or one in another case.
    pub fn redact(&self, text: &str) -> String {
        let (found, mut known) = (self.find(text), self.known());
        let Known { texts, pieces, .. } = &mut *known;
        let pieces = pieces.get_or_insert_with(|| Pieces::new(texts.iter().map(AsRef::as_ref)));
        let pieces = pieces.find(text);
        without(text, known.names.outside(text, found, pieces))
    }

    pub fn hide(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.is_in(text) => *text = self.scrub(text),
            Value::Number(number) if self.is_in(&number.to_string()) => *value = HIDDEN.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide(item)),
            Value::Object(map) => {
                map.values_mut().for_each(|item| self.hide(item));
                if map.keys().any(|key| self.is_in(key)) {
                    rename_keys(map, |key| self.scrub(key));
                }
            }
            _ => {}
        }
    }

    fn find(&self, text: &str) -> Vec<Match> {
        let mut known = self.known();
        if known.texts.is_empty() {
            return Vec::new();
        }
        let Known { texts, matcher, .. } = &mut *known;
        let matcher = matcher.get_or_insert_with(|| Matcher::new(texts.iter()));
        let mut found = matcher.find(text);
        found.retain(|it| !self.excepted.contains(&it.secret));
        found
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keys that come out the same are numbered.
pub fn rename_keys(map: &mut Map<String, Value>, rename: impl Fn(&str) -> String) {
    for (key, item) in std::mem::take(map) {
        let mut key = rename(&key);
        if map.contains_key(&key) {
            key = format!("{key} {}", map.len());
        }
        map.insert(key, item);
    }
}

/// `text` with these ranges hidden. Those that touch are hidden as one.
fn without(text: &str, ranges: impl IntoIterator<Item = Range<usize>>) -> String {
    let mut ranges = Vec::from_iter(ranges);
    ranges.sort_by_key(|range| range.start);
    let (mut shown, mut from) = (String::with_capacity(text.len()), 0);
    for (index, range) in ranges.into_iter().enumerate() {
        if index == 0 || range.start > from {
            shown.extend([&text[from..range.start], HIDDEN]);
        }
        from = from.max(range.end);
    }
    shown + &text[from..]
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
        let encoded = BASE64_STANDARD.encode("correct horse");
        assert_eq!(secrets.scrub(&encoded), HIDDEN);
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
        let overlapping = secrets(&["abcdefg", "efghijk", "cdef"]);
        assert_eq!(overlapping.scrub("-abcdefghijk-"), "-(hidden)-");
    }

    #[test]
    fn a_long_secret_must_match_to_its_end() {
        let long = "é0".repeat(100);
        let secrets = secrets(&[&format!("{long}a")]);
        let scrubbed = secrets.scrub(&format!("{long}a {long}b"));
        assert_eq!(scrubbed, format!("{HIDDEN} {long}b"));
    }

    #[test]
    fn short_and_common_texts_do_not_hide_the_world() {
        assert!(secrets(&["1", "abc", "true", "false", "     "]).is_empty());
        let scrubbed = secrets(&["4711"]).scrub("pin 4711, id 147110");
        assert_eq!(scrubbed, "pin (hidden), id 147110");
    }

    #[test]
    fn a_message_loses_pieces_and_other_cases() {
        let secrets = secrets(&["*Kq7walrus2Lm", "otter,x1", "écureuil", "-87654321", "hush"]);
        for (text, expected) in [
            ("unknown anchor 'Kq7walrus2Lm'", "unknown anchor '(hidden)'"),
            ("!!str `Kq7walr...` into", "!!str `(hidden)...` into"),
            ("userKQ7WALRUS is bad", "user(hidden) is bad"),
            ("got kq7w.", "got (hidden)."),
            ("anchor 'otter'", "anchor '(hidden)'"),
            ("ÉCUREUIL or Hush", "(hidden) or (hidden)"),
            ("Value:-8.7654321e+07", "Value:(hidden)"),
            ("[104 117 115 104]", "[(hidden)]"),
            ("[]byte{0x68, 0x75, 0x73, 0x68}", "[]byte{(hidden)}"),
            ("S0tQ KktxN3dhbH", "S0tQ (hidden)"),
        ] {
            assert_eq!(secrets.redact(text), expected);
        }
    }

    #[test]
    fn a_message_keeps_its_ordinary_words() {
        let secrets = secrets(&["invalid-value-7Kq", "supersecret", "my_configuration"]);
        let text = "Secret \"a\" is invalid: Invalid value: no ValidatingWebhookConfiguration";
        assert_eq!(secrets.redact(text), text);
    }

    #[test]
    fn a_known_name_is_shown_only_where_it_is_a_name() {
        let secrets = secrets(&["grafana", "db://u:p@web-postgresql/x"]);
        let allowed = Allowed::Only(secrets.found_in("grafana"));
        for name in ["grafana", "grafana-web", "web-postgresql", "grafana-other"] {
            secrets.add_name(Name::new("Service", name), allowed.clone());
        }
        secrets.add("a-other");
        let names = "Service/grafana, services \"grafana\", grafana-web-5d, web-postgresql";
        assert_eq!(secrets.redact(names), names);
        assert_eq!(
            secrets.redact("Role/grafana: value \"grafana\" of grafana-other"),
            "Role/(hidden): value \"(hidden)\" of grafan(hidden)"
        );
        let shown = ["Service", "Role"].map(|kind| secrets.scrub_name(Name::new(kind, "grafana")));
        assert_eq!(shown, ["grafana", HIDDEN]);
    }

    #[test]
    fn trees_are_hidden_by_scalar_and_by_key() {
        let secrets = Secrets::default();
        secrets.add_value(&json!({"key": ["hunter2", 123456, "hunter3"]}));
        let mut tree = json!({"key": ["a hunter2", 123456, 7], "hunter2": 1, "hunter3": 2});
        secrets.hide(&mut tree);
        let expected = json!({"key": ["a (hidden)", HIDDEN, 7], HIDDEN: 1, "(hidden) 2": 2});
        assert_eq!(tree, expected);
    }
}
