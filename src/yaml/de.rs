//! Nodes to typed structures, with errors that point at the line.

use std::fmt::Display;

use serde::Deserializer;
use serde::de::value::MapAccessDeserializer;
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Expected, IntoDeserializer, Unexpected, Visitor,
};

use super::scalar::Reading;
use super::spanned::{HANDED_OVER, WANTS_NODE};
use super::{Kind, Node};
use crate::error::{Diagnostic, nearest};

/// Reads a node as a `T`.
///
/// Any scalar can be read as a string, and keeps its text. Nothing (`key:`) can be read as an
/// empty list or map. Under `flatten` and `untagged` serde buffers its input, which loses both
/// of those and all positions.
pub fn from_node<T: DeserializeOwned>(node: &Node) -> Result<T, Diagnostic> {
    T::deserialize(node).map_err(|error| error.or_at(&node.span))
}

impl de::Error for Diagnostic {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Bool(_) => "a boolean",
            Unexpected::Unsigned(_) | Unexpected::Signed(_) | Unexpected::Float(_) => "a number",
            Unexpected::Char(_) | Unexpected::Str(_) => "a string",
            Unexpected::Seq => "a list",
            Unexpected::Map => "a map",
            _ => "nothing",
        };
        Self::new(format!("expected {expected}, found {found}"))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        unknown("value", variant, expected)
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        unknown("field", field, expected)
    }
}

fn unknown(what: &str, word: &str, expected: &[&str]) -> Diagnostic {
    let diagnostic = Diagnostic::new(format!("unknown {what} `{word}`"));
    if expected.is_empty() || nearest(word, expected.iter().copied()).is_some() {
        return diagnostic.suggest(word, expected.iter().copied());
    }
    diagnostic.hint(format!("expected one of `{}`", expected.join("`, `")))
}

impl Node {
    pub fn mismatch(&self, expected: &str) -> Diagnostic {
        Diagnostic::new(format!("expected {expected}, found {}", self.describe())).at(&self.span)
    }
}

struct Entries<'a> {
    rest: std::slice::Iter<'a, (Node, Node)>,
    value: &'a Node,
}

impl<'a> Entries<'a> {
    fn of(node: &'a Node) -> Self {
        Self {
            rest: node.entries().iter(),
            value: node,
        }
    }
}

fn read<'de, S: DeserializeSeed<'de>>(seed: S, node: &'de Node) -> Result<S::Value, Diagnostic> {
    seed.deserialize(node)
        .map_err(|error| error.or_at(&node.span))
}

impl<'de> de::MapAccess<'de> for Entries<'de> {
    type Error = Diagnostic;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Diagnostic> {
        let Some((key, value)) = self.rest.next() else {
            return Ok(None);
        };
        self.value = value;
        read(seed, key).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, Diagnostic> {
        read(seed, self.value)
    }
}

struct Items<'a>(std::slice::Iter<'a, Node>);

impl<'de> de::SeqAccess<'de> for Items<'de> {
    type Error = Diagnostic;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Diagnostic> {
        self.0.next().map(|item| read(seed, item)).transpose()
    }
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Diagnostic;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        match &self.kind {
            Kind::List(_) => self.deserialize_seq(visitor),
            Kind::Map(_) => self.deserialize_map(visitor),
            Kind::Scalar(scalar) => match scalar.reading() {
                Reading::Null => visitor.visit_unit(),
                Reading::Bool(flag) => visitor.visit_bool(*flag),
                Reading::String => visitor.visit_borrowed_str(scalar.text()),
                Reading::Number(number) => match (number.as_u64(), number.as_i64()) {
                    (Some(number), _) => visitor.visit_u64(number),
                    (_, Some(number)) => visitor.visit_i64(number),
                    _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
                },
            },
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        match self.as_scalar().map(|scalar| scalar.reading()) {
            Some(Reading::Bool(flag)) => visitor.visit_bool(*flag),
            _ => Err(self.mismatch("`true` or `false`")),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        match self.as_scalar().and_then(|scalar| scalar.value().as_u64()) {
            Some(number) => visitor
                .visit_u64(number)
                .map_err(|_: Diagnostic| Diagnostic::new("this number is too large")),
            None => Err(Diagnostic::new("expected a whole number, 0 or more")),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        match self.text() {
            Some(text) if !self.is_null() => visitor.visit_borrowed_str(text),
            _ => Err(self.mismatch("a string")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        if self.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Diagnostic> {
        if name == WANTS_NODE {
            HANDED_OVER.set(Some(self.clone()));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        if !self.is_list() && !self.is_null() {
            return Err(self.mismatch("a list"));
        }
        visitor.visit_seq(Items(self.items().iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        if !self.is_map() && !self.is_null() {
            return Err(self.mismatch("a map"));
        }
        visitor.visit_map(Entries::of(self))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Diagnostic> {
        if !self.is_map() && !self.is_null() {
            let hint = format!("its keys may be `{}`", keys.join("`, `"));
            return Err(self.mismatch("a map").hint(hint));
        }
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Diagnostic> {
        match (self.text(), self.entries()) {
            (Some(text), _) if !self.is_null() => visitor.visit_enum(text.into_deserializer()),
            (_, [_]) => visitor.visit_enum(MapAccessDeserializer::new(Entries::of(self))),
            _ => Err(self.mismatch(&format!("one of `{}`", variants.join("`, `")))),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        visitor.visit_unit()
    }

    forward!(deserialize_str: deserialize_string deserialize_char deserialize_identifier);
    forward!(deserialize_u64: deserialize_u8 deserialize_u16 deserialize_u32);
    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 f32 f64 bytes byte_buf unit unit_struct tuple tuple_struct
    }
}
