//! A tree of values that remembers who set each part, and how it merges.

use indexmap::IndexMap;
use serde_json::Value;

use super::key_path::Segment;
use crate::error::Span;
use crate::yaml::{Kind, Node};

#[derive(Debug, Clone)]
pub(super) struct Tree {
    pub shape: Shape,
    /// Where it was set. The chart's defaults have no span.
    pub span: Option<Span>,
    /// Where its key was written.
    pub key_span: Option<Span>,
    /// What stood here before, oldest first.
    pub overrode: Vec<Tree>,
}

#[derive(Debug, Clone)]
pub(super) enum Shape {
    Scalar(Value),
    List(Vec<Tree>),
    Map(IndexMap<String, Tree>),
    /// A key that was taken away, while a patch works on values and defaults together.
    Removed,
}

impl Tree {
    pub fn new(shape: Shape, span: Option<&Span>) -> Self {
        Self {
            shape,
            span: span.cloned(),
            key_span: None,
            overrode: Vec::new(),
        }
    }

    pub fn empty_map(span: Option<&Span>) -> Self {
        Self::new(Shape::Map(IndexMap::new()), span)
    }

    pub fn of(node: &Node) -> Self {
        let entry = |(key, value): &(Node, Node)| {
            let tree = Self {
                key_span: Some(key.span.clone()),
                ..Self::of(value)
            };
            (key.key().into_owned(), tree)
        };
        let shape = match &node.kind {
            Kind::Scalar(scalar) => Shape::Scalar(scalar.value()),
            Kind::List(items) => Shape::List(items.iter().map(Self::of).collect()),
            Kind::Map(entries) => Shape::Map(entries.iter().map(entry).collect()),
        };
        Self::new(shape, Some(&node.span))
    }

    pub fn of_defaults(value: &Value) -> Self {
        let entry = |(key, value): (&String, &Value)| (key.clone(), Self::of_defaults(value));
        let shape = match value {
            Value::Array(items) => Shape::List(items.iter().map(Self::of_defaults).collect()),
            Value::Object(map) => Shape::Map(map.iter().map(entry).collect()),
            scalar => Shape::Scalar(scalar.clone()),
        };
        Self::new(shape, None)
    }

    pub fn to_value(&self) -> Value {
        self.to_value_with(&|_, scalar| scalar.clone())
    }

    /// The data, with each scalar as `show` gives it.
    pub fn to_value_with(&self, show: &impl Fn(&Self, &Value) -> Value) -> Value {
        match &self.shape {
            Shape::Scalar(scalar) => show(self, scalar),
            Shape::List(items) => items.iter().map(|item| item.to_value_with(show)).collect(),
            Shape::Map(entries) => entries
                .iter()
                .filter(|(_, value)| !value.is_removed())
                .map(|(key, value)| (key.as_str(), value.to_value_with(show)))
                .collect(),
            Shape::Removed => Value::Null,
        }
    }

    /// Whether it is a secret scalar. Null has nothing to hide.
    pub fn is_secret(&self) -> bool {
        matches!(&self.shape, Shape::Scalar(value) if !value.is_null())
            && self.span.as_ref().is_some_and(Span::is_secret)
    }

    pub fn is_removed(&self) -> bool {
        matches!(self.shape, Shape::Removed)
    }

    /// Puts another value in its place, and remembers this one.
    pub fn replace(&mut self, new: Self) {
        let mut old = std::mem::replace(self, new);
        self.key_span = self.key_span.take().or(old.key_span.take());
        let mut history = std::mem::take(&mut old.overrode);
        // The chart's defaults are looked up when they are explained.
        if old.span.is_some() {
            history.push(old);
        }
        history.append(&mut self.overrode);
        self.overrode = history;
    }

    /// Maps merge and all else replaces, as for `helm -f below -f above`.
    pub fn merge(&mut self, above: Self) {
        match (&mut self.shape, above.shape) {
            (Shape::Map(below), Shape::Map(entries)) => {
                for (key, value) in entries {
                    match below.get_mut(&key) {
                        Some(existing) => existing.merge(value),
                        None => drop(below.insert(key, value)),
                    }
                }
                self.span = above.span;
                self.key_span = above.key_span;
            }
            (_, shape) => self.replace(Self { shape, ..above }),
        }
    }

    /// Sets one place, as `helm --set` does, and makes the maps and lists that lead to it.
    pub fn set(&mut self, path: &[Segment], value: &Node) {
        let span = Some(&value.span);
        let Some((first, rest)) = path.split_first() else {
            return self.replace(Self::of(value));
        };
        let placeholder = || Self::new(Shape::Scalar(Value::Null), None);
        match (first, &mut self.shape) {
            (Segment::Key(key), Shape::Map(entries)) => {
                let child = entries.entry(key.clone()).or_insert_with(placeholder);
                child.set(rest, value);
                child.key_span.get_or_insert_with(|| value.span.clone());
            }
            (Segment::Index(index), Shape::List(items)) => {
                items.resize_with(items.len().max(index + 1), placeholder);
                items[*index].set(rest, value);
            }
            (Segment::Key(_), _) => {
                self.replace(Self::empty_map(span));
                self.set(path, value);
            }
            (Segment::Index(_), _) => {
                self.replace(Self::new(Shape::List(Vec::new()), span));
                self.set(path, value);
            }
        }
    }

    /// Adds the chart's defaults under it, to give what the chart would see.
    pub fn underlay(&mut self, defaults: &Value) {
        match (&mut self.shape, defaults) {
            (Shape::Scalar(Value::Null), _) => self.shape = Shape::Removed,
            (Shape::Map(entries), Value::Object(defaults)) => {
                for (key, default) in defaults {
                    match entries.get_mut(key) {
                        Some(value) => value.underlay(default),
                        None => drop(entries.insert(key.clone(), Self::of_defaults(default))),
                    }
                }
            }
            _ => {}
        }
    }

    /// Undoes [`Self::underlay`]: drops what the chart supplies, and nulls what it must not.
    /// Returns whether anything is left to say.
    pub fn subtract(&mut self, default: Option<&Value>) -> bool {
        match &mut self.shape {
            Shape::Removed => {
                self.shape = Shape::Scalar(Value::Null);
                default.is_some()
            }
            Shape::Map(entries) => {
                let defaults = default.and_then(Value::as_object);
                for key in defaults.into_iter().flat_map(|defaults| defaults.keys()) {
                    if !entries.contains_key(key) {
                        entries.insert(key.clone(), Self::new(Shape::Removed, self.span.as_ref()));
                    }
                }
                entries.retain(|key, value| value.subtract(defaults.and_then(|map| map.get(key))));
                !entries.is_empty() || self.span.is_some() || defaults.is_none()
            }
            Shape::List(items) => {
                for item in items {
                    item.subtract(None);
                }
                self.span.is_some() || default != Some(&self.to_value())
            }
            Shape::Scalar(value) => self.span.is_some() || default != Some(value),
        }
    }
}
