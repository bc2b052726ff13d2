//! Fields of a typed structure that keep their position: [`Node`] and [`Spanned`].

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::Node;
use crate::error::Span;

/// Serde has no way to pass a foreign type through a deserializer. So a type that wants the node
/// itself asks for a newtype of this name, and finds the node in [`HANDED_OVER`].
pub(super) const WANTS_NODE: &str = "$bctl::Node";

thread_local! {
    pub(super) static HANDED_OVER: Cell<Option<Node>> = const { Cell::new(None) };
}

/// Gives a wrapper the JSON Schema of what it wraps. A derive would add the wrapper's comment.
macro_rules! same_schema {
    ($wrapper:ty => $inner:ty $(, $($generics:tt)+)?) => {
        impl<$($($generics)+)?> schemars::JsonSchema for $wrapper {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                <$inner>::schema_name()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                generator.subschema_for::<$inner>()
            }
        }
    };
}
pub(crate) use same_schema;

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Node, D::Error> {
        match HANDED_OVER.take() {
            Some(node) => Ok(node),
            None => {
                Value::deserialize(inner).map(|value| Node::from_value(&value, &Span::default()))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(WANTS_NODE, NodeVisitor)
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}

same_schema!(Node => Value);

/// A value and the place where it was written. It serializes as the value alone.
#[derive(Debug, Clone, Default)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

struct SpannedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for SpannedVisitor<T> {
    type Value = Spanned<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Spanned<T>, D::Error> {
        let span = HANDED_OVER.take().map(|node| node.span).unwrap_or_default();
        T::deserialize(inner).map(|value| Spanned { value, span })
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(WANTS_NODE, SpannedVisitor(PhantomData))
    }
}

impl<T: Serialize> Serialize for Spanned<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

same_schema!(Spanned<T> => T, T: JsonSchema);
