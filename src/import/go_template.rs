//! The plainest tags of Go's templates: those that only print a field.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::object::text_of;

/// Replaces each `{{ TAG }}` that `lookup` has a text for.
pub(super) fn fill(text: &str, mut lookup: impl FnMut(&str) -> Option<String>) -> String {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)(?:\s*\{\{-\s|\{\{)(.*?)(?:\s-\}\}\s*|\}\})").expect("a valid pattern")
    });
    let replace = |tag: &Captures| lookup(tag[1].trim()).unwrap_or_else(|| tag[0].to_owned());
    TAG.replace_all(text, replace).into_owned()
}

/// What `.a.b` or `index .a "b"` prints.
pub(super) fn field(tag: &str, data: &Value) -> Option<String> {
    let mut words = tag.strip_prefix("index ").unwrap_or(tag).split_whitespace();
    let mut found = data;
    for key in words.next()?.strip_prefix('.')?.split_terminator('.') {
        found = found.get(key)?;
    }
    for key in words {
        found = found.get(key.strip_prefix('"')?.strip_suffix('"')?)?;
    }
    text_of(found)
}
