//! Anchored regular expressions, as kustomize uses them for names.

use std::fmt;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A regular expression that must match the whole text.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String", inline)]
pub(super) struct Pattern {
    text: String,
    /// Most patterns are plain names, which need no compiling.
    regex: Option<Regex>,
}

impl Pattern {
    /// An empty pattern is one that was left out, and matches everything.
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, text: &str) -> bool {
        match &self.regex {
            Some(regex) => regex.is_match(text),
            None => self.is_empty() || self.text == text,
        }
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_literal = |c: char| c.is_ascii_alphanumeric() || "_-/:".contains(c);
        if text.chars().all(is_literal) {
            return Ok(Self { text, regex: None });
        }
        if text.starts_with('*') {
            return Err(format!(
                "`{text}` is not a regular expression: for any text, write `.*`"
            ));
        }
        match Regex::new(&format!("^(?:{text})$")) {
            Ok(regex) => Ok(Self {
                text,
                regex: Some(regex),
            }),
            Err(error) => {
                let error = error.to_string();
                let reason = error.rsplit("error: ").next().unwrap_or_default();
                Err(format!("`{text}` is not a regular expression: {reason}"))
            }
        }
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.text
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
