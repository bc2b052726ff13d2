//! Paths such as `ingress.hosts[0].name`, as in `--set`, `--var` and `targetPath`.

use std::fmt;

use json_patch::jsonptr::{PointerBuf, Token};
use serde_json::Value;

use crate::error::{Diagnostic, Span};
use crate::template::Vars;
use crate::yaml::{MAX_DEPTH, Node};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Segment {
    Key(String),
    Index(usize),
}

/// A place in a tree of values, spelt as for Helm's `--set`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct KeyPath(pub(super) Vec<Segment>);

impl KeyPath {
    /// Reads keys joined by dots, with `[0]` for a list item and `\.` for a dot in a key.
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        segments(text).map(Self).ok_or_else(|| {
            Diagnostic::new(format!("`{text}` is not a path of keys"))
                .hint(r"write it like `ingress.hosts[0].name`, with `\.` for a dot inside a key")
        })
    }

    pub fn first_key(&self) -> Option<&str> {
        match self.0.first()? {
            Segment::Key(key) => Some(key),
            Segment::Index(_) => None,
        }
    }

    pub fn pointer(&self) -> PointerBuf {
        PointerBuf::from_tokens(self.0.iter().map(|segment| match segment {
            Segment::Key(key) => Token::new(key),
            Segment::Index(index) => Token::from(*index),
        }))
    }
}

fn segments(text: &str) -> Option<Vec<Segment>> {
    let mut segments = Vec::new();
    let mut chars = text.chars().peekable();
    loop {
        let mut key = String::new();
        while let Some(c) = chars.next_if(|c| !matches!(c, '.' | '[')) {
            key.push(if c == '\\' { chars.next()? } else { c });
        }
        segments.push(Segment::Key(Some(key).filter(|key| !key.is_empty())?));
        while chars.next_if_eq(&'[').is_some() {
            let digits: String =
                std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)).collect();
            chars.next_if_eq(&']')?;
            segments.push(Segment::Index(digits.parse::<u16>().ok()?.into()));
        }
        match chars.next() {
            None if segments.len() <= MAX_DEPTH => return Some(segments),
            Some('.') => {}
            _ => return None,
        }
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(position, segment)| match segment {
                Segment::Index(index) => write!(f, "[{index}]"),
                Segment::Key(key) => {
                    let key = key
                        .replace('\\', r"\\")
                        .replace('.', r"\.")
                        .replace('[', r"\[");
                    write!(f, "{}{key}", if position == 0 { "" } else { "." })
                }
            })
    }
}

/// One value for one place. It is never a template.
#[derive(Debug, Clone)]
pub struct Assignment {
    pub path: KeyPath,
    pub value: Node,
}

impl Assignment {
    /// Reads `path=value` as Helm's `--set` does: `true`, `false`, `null` and whole numbers have
    /// their type, `{a,b}` is a list, and all else is a string. `origin` is where it was written.
    pub fn parse(text: &str, origin: &Span) -> Result<Self, Diagnostic> {
        let (path, value) = text.split_once('=').ok_or_else(|| {
            Diagnostic::new("expected `key=value`, but there is no `=`").at(origin)
        })?;
        Self::new(path, value, origin)
    }

    /// Like [`Self::parse`], for the two sides of the `=`.
    pub fn new(path: &str, value: &str, origin: &Span) -> Result<Self, Diagnostic> {
        let list = value
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'));
        let value = match list.filter(|items| !items.contains(['{', '"'])) {
            Some(items) => items.split_terminator(',').map(typed).collect(),
            None => typed(value),
        };
        Ok(Self {
            path: KeyPath::parse(path).map_err(|error| error.at(origin))?,
            value: Node::from_value(&value, origin),
        })
    }

    /// Adds it to `vars`, as for `--var`.
    pub fn add_to(&self, vars: &mut Vars) -> Result<(), Diagnostic> {
        let (span, mut nested) = (&self.value.span, self.value.clone());
        for segment in self.path.0.iter().rev() {
            let Segment::Key(key) = segment else {
                let fault = Diagnostic::new(format!("`{}` is one item of a list", self.path));
                return Err(fault
                    .at(span)
                    .hint("set the whole var instead, as in `{a,b}`"));
            };
            nested = Node::map([(Node::string(key, span), nested)], span);
        }
        vars.add_data(&nested);
        Ok(())
    }
}

pub(super) fn typed(text: &str) -> Value {
    match (text.to_ascii_lowercase().as_str(), text.parse::<i64>()) {
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) => Value::Null,
        (_, Ok(number)) if number.to_string() == text => number.into(),
        _ => text.into(),
    }
}
