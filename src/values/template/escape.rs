//! Text that must come through templates unchanged.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::faults::OUR_NAMES;

/// A template that yields exactly `text`. Other tools' braces need no escape, and get none.
pub fn escape(text: &str) -> Cow<'_, str> {
    static OPENINGS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(&format!(r"(\$\{{[{{%])|(\{{\{{)([- ]*(?:{OUR_NAMES}))")).ok());
    match &*OPENINGS {
        Some(openings) => openings.replace_all(text, "$${{ '${1}${2}' }}${3}"),
        None => text.into(),
    }
}
