//! Kubernetes label selectors.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Diagnostic;

/// A label selector, such as `env=prod,tier in (web,db),!legacy`. An empty one matches everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Selector {
    text: String,
    requirements: Vec<(String, Test)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Test {
    Present,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl Selector {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.holds(|key| labels.get(key).map(|value| value.as_str().into()))
    }

    /// The same for a manifest's labels or annotations, which a chart may have left unquoted.
    pub fn matches_map(&self, map: &Value) -> bool {
        self.holds(|key| {
            map.get(key).map(|value| match value {
                Value::String(text) => text.as_str().into(),
                Value::Null => "".into(),
                other => other.to_string().into(),
            })
        })
    }

    fn holds<'a>(&self, lookup: impl Fn(&str) -> Option<Cow<'a, str>>) -> bool {
        self.requirements.iter().all(|(key, test)| {
            let value = lookup(key);
            let among =
                |set: &[String]| set.iter().any(|one| Some(one.as_str()) == value.as_deref());
            let number = || value.as_ref().and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::Present => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(set) => among(set),
                Test::NotIn(set) => !among(set),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

impl FromStr for Selector {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let text = text.trim();
        if text.is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let requirements = text
            .split(|c| {
                in_set = c == '(' || (in_set && c != ')');
                c == ',' && !in_set
            })
            .map(|part| requirement(part.trim()))
            .collect::<Option<_>>()
            .ok_or_else(|| {
                Diagnostic::new(format!("`{text}` is not a label selector")).hint(
                    "join `key=value`, `key!=value`, `key in (a,b)`, `key notin (a,b)`, `key` or `!key` with commas",
                )
            })?;
        Ok(Self {
            text: text.to_owned(),
            requirements,
        })
    }
}

fn requirement(text: &str) -> Option<(String, Test)> {
    let negated = text.strip_prefix('!').map(str::trim_start);
    let text = negated.unwrap_or(text);
    let (key, rest) = text.split_at(text.find(|c| !is_word(c) && c != '/').unwrap_or(text.len()));
    let rest = rest.trim_start();
    let test = if negated.is_some() {
        rest.is_empty().then_some(Test::Absent)?
    } else if rest.is_empty() {
        Test::Present
    } else if let Some(value) = rest.strip_prefix("==").or(rest.strip_prefix('=')) {
        Test::In(vec![word(value)?])
    } else if let Some(value) = rest.strip_prefix("!=") {
        Test::NotIn(vec![word(value)?])
    } else if let Some(bound) = rest.strip_prefix('>') {
        Test::Above(bound.trim().parse().ok()?)
    } else if let Some(bound) = rest.strip_prefix('<') {
        Test::Below(bound.trim().parse().ok()?)
    } else if let Some(values) = rest.strip_prefix("notin") {
        Test::NotIn(set(values)?)
    } else {
        Test::In(set(rest.strip_prefix("in")?)?)
    };
    (!key.is_empty()).then(|| (key.to_owned(), test))
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

fn word(text: &str) -> Option<String> {
    let text = text.trim();
    text.chars().all(is_word).then(|| text.to_owned())
}

fn set(text: &str) -> Option<Vec<String>> {
    let inside = text.trim().strip_prefix('(')?.strip_suffix(')')?;
    inside.split(',').map(word).collect()
}

impl TryFrom<String> for Selector {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        text.parse()
    }
}

impl From<Selector> for String {
    fn from(selector: Selector) -> Self {
        selector.text
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator() {
        let labels = [
            ("env", "prod"),
            ("a.io/tier", "web"),
            ("size", "3"),
            ("blank", ""),
        ]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into();
        let matches = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
        for text in [
            "",
            "env",
            "!gone",
            "env=prod",
            " env == prod ",
            "env!=dev",
            "gone!=x",
            "blank=",
            "size>2",
            "size<4",
            "a.io/tier in (db, web),env",
            "env notin(dev,test)",
            "gone notin (x)",
        ] {
            assert!(matches(text), "{text}");
        }
        for text in [
            "gone",
            "!env",
            "env=dev",
            "gone=",
            "env!=prod",
            "size>3",
            "env>1",
            "env,env in (dev)",
        ] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in [
            "env: prod",
            "=x",
            "a,",
            "a in b",
            "a in (b",
            "!a=b",
            "a=b c",
            "a>x",
            "a===b",
            "é",
        ] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
