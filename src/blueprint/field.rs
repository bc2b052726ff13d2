//! Fields that are kept as written, because they mean something only once templates have run.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use crate::error::Diagnostic;
use crate::template::has_templates;
use crate::yaml::{Node, from_node, same_schema};

pub type AnyMap = serde_json::Map<String, serde_json::Value>;

/// A node that will be read as a `T` later. Its schema is that of `T`.
#[derive(Debug, Clone, Deserialize)]
#[serde(transparent)]
pub struct Unevaluated<T> {
    pub node: Node,
    #[serde(skip)]
    target: PhantomData<T>,
}

same_schema!(Unevaluated<T> => T, T: JsonSchema);

/// An optional field that is a `T` once its templates have run.
///
/// Unlike an `Option`, it tells a key with no value from no key: `enabled:` is a fault, not true.
#[derive(Debug, Clone)]
pub struct Field<T>(Option<Unevaluated<T>>);

impl<T> Field<T> {
    pub fn node(&self) -> Option<&Node> {
        self.0.as_ref().map(|later| &later.node)
    }
}

impl<T: DeserializeOwned> Field<T> {
    /// Reads the field, if it is there and holds no template.
    pub fn literal(&self) -> Option<Result<T, Diagnostic>> {
        let node = self.node()?;
        (!has_templates(node)).then(|| from_node(node))
    }

    /// What is wrong with the field, as far as that shows before templates run.
    pub(super) fn fault(&self) -> Option<Diagnostic> {
        // An expression that lacks its `$` gets a better message when templates run.
        let has_braces = |node: &Node| node.text().is_some_and(|text| text.contains("{{"));
        let fault = self.literal()?.err()?;
        self.node()?.find(&has_braces).is_none().then_some(fault)
    }
}

impl<T> Default for Field<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T> Deserialize<'de> for Field<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Unevaluated::deserialize(deserializer).map(|later| Self(Some(later)))
    }
}

/// An expression that gives the value, such as `${{ vars.name }}`.
#[derive(JsonSchema)]
#[schemars(extend("type" = "string", "pattern" = r"\$\{[{%]"))]
struct Template;

impl<T: JsonSchema> JsonSchema for Field<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Templated{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let plain = generator.subschema_for::<T>();
        if plain == String::json_schema(generator) {
            return plain;
        }
        json_schema!({"anyOf": [plain, generator.subschema_for::<Template>()]})
    }
}
