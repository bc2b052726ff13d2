//! The JSON Schema of a blueprint, made from the types that read it.

use std::sync::LazyLock;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use serde_json::json;

use super::format::BlueprintFile;

/// The schema for editors, in draft 7, which they all read.
pub fn json_schema() -> Schema {
    let mut schema = SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<BlueprintFile>();
    let free = json!({"^x-": {"description": "Free for your own use, such as YAML anchors."}});
    schema.insert("patternProperties".to_owned(), free);
    schema
}

/// Where a key belongs, as in "under `chart`", if the format has only one place for it.
pub fn location_of(key: &str) -> Option<&'static str> {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(json_schema);
    let locations = [
        ("", "at the top level"),
        ("/definitions/Metadata", "under `metadata`"),
        ("/definitions/Spec", "under `spec`"),
        ("/definitions/Components", "under `spec.components`"),
        ("/definitions/Addon", "beside an addon's `name`"),
        ("/definitions/Chart", "under `chart`"),
        ("/definitions/Manifest", "under `manifest`"),
    ];
    let mut locations = locations.into_iter().filter(|(path, _)| {
        let fields = SCHEMA.pointer(&format!("{path}/properties"));
        fields.is_some_and(|fields| fields.get(key).is_some())
    });
    let (_, location) = locations.next()?;
    locations.next().is_none().then_some(location)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn undescribed(schema: &Value, path: &str, found: &mut Vec<String>) {
        let fields = schema.get("properties").and_then(Value::as_object);
        for (name, field) in fields.into_iter().flatten() {
            if field.get("description").is_none() {
                found.push(format!("{path}/{name}"));
            }
        }
        match schema {
            Value::Object(map) => map
                .iter()
                .for_each(|(key, child)| undescribed(child, &format!("{path}/{key}"), found)),
            Value::Array(items) => items.iter().for_each(|item| undescribed(item, path, found)),
            _ => {}
        }
    }

    #[test]
    fn every_field_has_a_description() {
        let mut found = Vec::new();
        undescribed(json_schema().as_value(), "", &mut found);
        assert_eq!(found, Vec::<String>::new());
    }

    #[test]
    fn each_place_has_its_own_fields() {
        let schema = json_schema();
        let has = |path: &str| schema.pointer(&format!("/definitions/{path}")).is_some();
        assert!(has("Addon/properties/name") && !has("Addon/properties/clusterSelector"));
        assert!(has("Override/properties/clusterSelector") && !has("Override/properties/name"));
        assert!(has("Defaults/properties/timeout") && !has("Defaults/properties/namespace"));
        assert!(has("Defaults/properties/chart/properties/valuesFrom"));
        assert!(!has("Defaults/properties/chart/properties/version"));
    }

    #[test]
    fn each_place_requires_only_its_own_key() {
        let schema = json_schema().to_value();
        let required = ["Addon", "Override", "Defaults"]
            .map(|place| &schema["definitions"][place]["required"]);
        assert_eq!(json!(required), json!([["name"], ["clusterSelector"], []]));
    }

    #[test]
    fn templated_fields_accept_an_expression() {
        let schema = json_schema();
        let choices = schema.pointer("/definitions/Addon/properties/enabled/anyOf");
        let expected = json!([{"type": "boolean"}, {"$ref": "#/definitions/Template"}]);
        assert_eq!(choices, Some(&expected));
    }
}
