//! A YAML tree in which every part knows where it came from.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::scalar::Reading;
use super::{Scalar, Style};
use crate::error::Span;

/// How deep lists and maps may nest.
pub const MAX_DEPTH: usize = 128;
/// How many keys and values one file may hold, once its aliases are expanded.
pub const MAX_NODES: usize = 1_000_000;

/// A value and its origin. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Node {
    pub kind: Kind,
    pub span: Span,
}

/// The three shapes of a value. Aliases and `<<` are already resolved.
#[derive(Debug, Clone)]
pub enum Kind {
    Scalar(Scalar),
    List(Arc<[Node]>),
    /// Keys and values in order. Keys are scalars, and each occurs once.
    Map(Arc<[(Node, Node)]>),
}

#[derive(Debug, Clone)]
pub struct SecretScalar {
    /// The keys that lead to it. A list's index is not among them.
    pub keys: Vec<String>,
    pub scalar: Scalar,
    /// Whether it is itself a key of a map.
    pub is_key: bool,
}

impl Node {
    pub fn scalar(scalar: Scalar, span: &Span) -> Self {
        Self {
            kind: Kind::Scalar(scalar),
            span: span.clone(),
        }
    }

    /// A string node, whatever the text looks like.
    pub fn string(text: &str, span: &Span) -> Self {
        Self::scalar(Scalar::string(text), span)
    }

    pub fn list(items: impl IntoIterator<Item = Node>, span: &Span) -> Self {
        Self {
            kind: Kind::List(items.into_iter().collect()),
            span: span.clone(),
        }
    }

    /// A map node. The keys must be distinct scalars.
    pub fn map(entries: impl IntoIterator<Item = (Node, Node)>, span: &Span) -> Self {
        Self {
            kind: Kind::Map(entries.into_iter().collect()),
            span: span.clone(),
        }
    }

    /// A tree whose every part has one origin.
    pub fn from_value(value: &Value, span: &Span) -> Self {
        let reading = match value {
            Value::Null => Reading::Null,
            Value::Bool(flag) => Reading::Bool(*flag),
            Value::Number(number) => Reading::Number(number.clone()),
            Value::String(text) => return Self::string(text, span),
            Value::Array(items) => {
                return Self::list(items.iter().map(|item| Self::from_value(item, span)), span);
            }
            Value::Object(map) => {
                let entries = map
                    .iter()
                    .map(|(key, value)| (Self::string(key, span), Self::from_value(value, span)));
                return Self::map(entries, span);
            }
        };
        Self::scalar(Scalar::new(&value.to_string(), Style::Plain, reading), span)
    }

    #[must_use]
    pub fn at(&self, span: Span) -> Self {
        let kind = self.kind.clone();
        Self { kind, span }
    }

    /// The data as Helm reads it.
    pub fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Scalar(scalar) => scalar.value(),
            Kind::List(items) => items.iter().map(Self::to_value).collect(),
            Kind::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.key(), value.to_value()))
                .collect(),
        }
    }

    /// The secret scalars of a tree that stands below the keys `above`, and the secret keys of its public maps.
    pub fn secrets<'a>(&self, above: impl IntoIterator<Item = &'a str>) -> Vec<SecretScalar> {
        let mut found = Vec::new();
        let mut keys = above.into_iter().map(Cow::from).collect();
        self.collect_secrets(&mut keys, &mut found);
        found
    }

    fn collect_secrets<'a>(&'a self, keys: &mut Vec<Cow<'a, str>>, found: &mut Vec<SecretScalar>) {
        if let Some(scalar) = self.as_scalar().filter(|_| self.span.is_secret()) {
            found.push(SecretScalar {
                keys: keys.iter().map(ToString::to_string).collect(),
                scalar: scalar.clone(),
                is_key: false,
            });
        }
        for item in self.items() {
            item.collect_secrets(keys, found);
        }
        for (key, value) in self.entries() {
            if !self.span.is_secret() {
                let known = found.len();
                key.collect_secrets(keys, found);
                found[known..].iter_mut().for_each(|it| it.is_key = true);
            }
            keys.push(key.key());
            value.collect_secrets(keys, found);
            keys.pop();
        }
    }

    /// The first node that passes the test: this one, or a key, value or item below it.
    pub fn find(&self, test: &impl Fn(&Node) -> bool) -> Option<&Node> {
        if test(self) {
            return Some(self);
        }
        let entries = self.entries().iter().flat_map(|(key, value)| [key, value]);
        entries.chain(self.items()).find_map(|it| it.find(test))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|(_, value)| value)
    }

    /// A key of a map, as written or as Helm reads it, and its value.
    pub fn entry(&self, key: &str) -> Option<&(Node, Node)> {
        self.entries()
            .iter()
            .find(|(name, _)| name.text() == Some(key) || name.key() == key)
    }

    /// A map's entries. Anything else has none.
    pub fn entries(&self) -> &[(Node, Node)] {
        match &self.kind {
            Kind::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A list's items. Anything else has none.
    pub fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::List(items) => items,
            _ => &[],
        }
    }

    pub fn as_scalar(&self) -> Option<&Scalar> {
        match &self.kind {
            Kind::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// The text of any scalar, as written.
    pub fn text(&self) -> Option<&str> {
        self.as_scalar().map(Scalar::text)
    }

    /// The text of a scalar that Helm reads as a string.
    pub fn as_str(&self) -> Option<&str> {
        self.as_scalar()?.as_str()
    }

    /// Helm's reading of this node as a map key.
    pub fn key(&self) -> Cow<'_, str> {
        self.as_scalar().map(Scalar::key).unwrap_or_default()
    }

    /// Whether it is `null`, `~` or nothing at all.
    pub fn is_null(&self) -> bool {
        self.as_scalar()
            .is_some_and(|scalar| *scalar.reading() == Reading::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.kind, Kind::List(_))
    }

    /// What it is, for messages: "a list", "a number".
    pub fn describe(&self) -> &'static str {
        match &self.kind {
            Kind::List(_) => "a list",
            Kind::Map(_) => "a map",
            Kind::Scalar(scalar) => match scalar.reading() {
                Reading::Null => "nothing",
                Reading::Bool(_) => "a boolean",
                Reading::Number(_) => "a number",
                Reading::String => "a string",
            },
        }
    }
}
