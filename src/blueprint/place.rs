//! The three places in which part of an addon is written, and the fields that each may have.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

pub struct Place {
    /// What messages call it.
    pub name: &'static str,
    /// What editors say of it.
    description: &'static str,
    pub required: Option<&'static str>,
    pub forbidden: &'static [&'static str],
    pub forbidden_in_chart: &'static [&'static str],
}

/// In `spec.components.addons`.
pub const ADDON: Place = Place {
    name: "an addon",
    description: "A chart or a set of manifests, kept as one Helm release.",
    required: Some("name"),
    forbidden: &["clusterSelector"],
    forbidden_in_chart: &[],
};

/// In an addon's `overrides`.
pub const OVERRIDE: Place = Place {
    name: "an override",
    description: "Part of an addon, merged over it on the clusters that match.",
    required: Some("clusterSelector"),
    forbidden: &["name", "overrides"],
    forbidden_in_chart: &[],
};

/// In `spec.defaults`.
pub const DEFAULTS: Place = Place {
    name: "`defaults`",
    description: "Settings for every addon.",
    required: None,
    forbidden: &[
        "name",
        "clusterSelector",
        "kind",
        "enabled",
        "namespace",
        "releaseName",
        "labels",
        "dependsOn",
        "manifest",
        "overrides",
    ],
    forbidden_in_chart: &["name", "repo", "version", "path", "url", "git", "ref"],
};

impl Place {
    /// The schema of a part `P`, whose `chart` is a `C`, with only the fields of this place.
    pub fn schema<P: JsonSchema, C: JsonSchema>(&self, generator: &mut SchemaGenerator) -> Schema {
        let mut schema = without(P::json_schema(generator), self.forbidden);
        schema.insert("required".to_owned(), json!(self.required.as_slice()));
        if !self.forbidden_in_chart.is_empty()
            && let Some(chart) = schema.pointer_mut("/properties/chart")
        {
            let mut values = without(C::json_schema(generator), self.forbidden_in_chart);
            values.insert("description".to_owned(), "Values for every chart.".into());
            *chart = values.to_value();
        }
        schema.insert("description".to_owned(), self.description.into());
        schema
    }
}

fn without(mut schema: Schema, keys: &[&str]) -> Schema {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|key, _| !keys.contains(&key.as_str()));
    }
    schema
}
