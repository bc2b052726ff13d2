//! Holds an object against an OpenAPI schema, where the server cannot be asked: field names, types and enums.

use serde_json::Value;

use super::{Cause, Crd, Object, str_of};

impl Object {
    /// By the server's OpenAPI document for its API version. `None` if that lacks its kind.
    pub fn faults_by_openapi(&self, document: &Value) -> Option<Vec<Cause>> {
        let definitions = &document["components"]["schemas"];
        let is_its = |it: &Value| it["kind"] == *self.id.kind && it["group"] == *self.id.group;
        let describes = |it: &&Value| {
            it["x-kubernetes-group-version-kind"]
                .as_array()
                .is_some_and(|all| all.iter().any(is_its))
        };
        Some(self.faults(
            definitions.as_object()?.values().find(describes)?,
            definitions,
        ))
    }

    pub fn faults_by_crd(&self, crd: Crd<'_>) -> Option<Vec<Cause>> {
        Some(self.faults(
            crd.schema(&self.api_version().rsplit('/').next().into())?,
            &Value::Null,
        ))
    }

    fn faults(&self, schema: &Value, definitions: &Value) -> Vec<Cause> {
        let mut validator = Validator {
            definitions,
            is_custom: self.id.is_custom(),
            faults: Vec::new(),
        };
        validator.check("", &self.value, schema);
        validator.faults
    }
}

struct Validator<'a> {
    definitions: &'a Value,
    /// A built-in kind's schema leaves some objects open, and calls some fields required that are not.
    is_custom: bool,
    faults: Vec<Cause>,
}

impl<'a> Validator<'a> {
    fn check(&mut self, path: &str, value: &Value, schema: &'a Value) {
        let reference = schema
            .get("$ref")
            .or_else(|| schema["allOf"][0].get("$ref"));
        let schema = match reference.and_then(|it| str_of(it).rsplit('/').next()) {
            Some(name) => &self.definitions[name],
            None => schema,
        };
        let kind = str_of(&schema["type"]);
        let fits = match (kind, value) {
            (_, Value::Null) => return,
            ("integer", _) => value.as_f64().is_some_and(|it| it.fract() == 0.0),
            ("number", _) => value.is_number(),
            ("string", _) => value.is_string() || schema["format"] == "int-or-string",
            ("boolean", _) => value.is_boolean(),
            ("array", _) => value.is_array(),
            ("object", _) => value.is_object(),
            _ => true,
        };
        if !fits {
            return self
                .faults
                .push(Cause::new(path, format!("must be of type {kind}")));
        }
        if let Some(allowed) = schema["enum"]
            .as_array()
            .filter(|it| value.is_string() && value != "" && !it.contains(value))
        {
            let allowed = Vec::from_iter(allowed.iter().map(str_of)).join(", ");
            self.faults
                .push(Cause::new(path, format!("must be one of {allowed}")));
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.check(&format!("{path}[{index}]"), item, &schema["items"]);
        }
        if kind == "object" {
            self.check_fields(path, value, schema);
        }
    }

    fn check_fields(&mut self, path: &str, value: &Value, schema: &'a Value) {
        let below = |name: &str| {
            if path.is_empty() {
                name.to_owned()
            } else {
                format!("{path}.{name}")
            }
        };
        let is_resource = path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
        let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true
            || (!self.is_custom && schema["properties"].is_null());
        for (name, field) in value.as_object().into_iter().flatten() {
            let is_servers = name == "status"
                || (self.is_custom && matches!(&**name, "apiVersion" | "kind" | "metadata"));
            match schema["properties"]
                .get(name)
                .or_else(|| schema.get("additionalProperties"))
            {
                _ if is_resource && is_servers => {}
                Some(schema) => self.check(&below(name), field, schema),
                None if is_open || field.is_null() => {}
                None => self.faults.push(Cause::unknown_field(below(name))),
            }
        }
        let required = schema["required"]
            .as_array()
            .filter(|_| self.is_custom)
            .into_iter()
            .flatten()
            .map(str_of);
        for name in required.filter(|name| {
            value.get(name).is_none() && schema["properties"][name]["default"].is_null()
        }) {
            self.faults.push(Cause::new(below(name), "is required"));
        }
    }
}
