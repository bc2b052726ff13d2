//! What a CustomResourceDefinition declares.

use std::collections::BTreeSet;
use std::ops::Index;

use serde_json::Value;

use super::{Object, ObjectId, Resource};

const GROUP: &str = "apiextensions.k8s.io";
const KIND: &str = "CustomResourceDefinition";

#[derive(Debug, Clone, Copy)]
pub struct Crd<'a>(pub &'a Value);

impl<'a> Crd<'a> {
    pub fn of(object: &'a Object) -> Option<Self> {
        Self::is(&object.id).then_some(Self(&object.value))
    }

    pub fn is(id: &ObjectId) -> bool {
        id.kind == KIND && id.group == GROUP
    }

    pub fn id(name: &str) -> ObjectId {
        ObjectId::new(GROUP, KIND, None, name)
    }

    pub fn id_for(resource: &Resource) -> ObjectId {
        Self::id(&format!("{}.{}", resource.plural, resource.group))
    }

    /// The kind in each version that the cluster will serve.
    pub fn served(self) -> impl Iterator<Item = Resource> + 'a {
        let spec = &self.0["spec"];
        let text = |field: &Value| field.as_str().unwrap_or_default().to_owned();
        self.versions()
            .filter(|version| version["served"] == true)
            .map(move |version| Resource {
                group: text(&spec["group"]),
                api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])),
                kind: text(&spec["names"]["kind"]),
                plural: text(&spec["names"]["plural"]),
                namespaced: spec["scope"] == "Namespaced",
            })
    }

    /// The kind in the version to list its objects in. Any other may need a conversion webhook that is not running.
    pub fn stored_kind(self) -> Option<Resource> {
        let version = self.storage_version().and_then(Value::as_str);
        let stored = format!("/{}", version.unwrap_or_default());
        self.served()
            .max_by_key(|it| it.api_version.ends_with(&stored))
    }

    /// The versions that `live` has stored objects in, and that this one lacks.
    pub fn drops_stored_versions(self, live: Crd<'a>) -> Vec<&'a str> {
        let stored = live.0["status"]["storedVersions"].as_array();
        let is_dropped = |name: &&Value| !self.versions().any(|version| &version["name"] == *name);
        let dropped = stored.into_iter().flatten().filter(is_dropped);
        dropped.filter_map(Value::as_str).collect()
    }

    /// The fields of this schema that `other` lacks, as `v1.spec.size`. A field stands for all below it.
    pub fn fields_not_in(self, other: Crd<'_>) -> BTreeSet<String> {
        let mut fields = BTreeSet::new();
        for version in self.versions() {
            let name = version["name"].as_str().unwrap_or_default();
            let schema = |version| &Value::index(version, "schema")["openAPIV3Schema"];
            match other.versions().find(|twin| twin["name"] == name) {
                Some(twin) => missing_fields(name, schema(version), schema(twin), &mut fields),
                None => fields.extend([name.to_owned()]),
            }
        }
        fields
    }

    pub(super) fn versions(self) -> impl Iterator<Item = &'a Value> {
        self.0["spec"]["versions"].as_array().into_iter().flatten()
    }
}

fn missing_fields(path: &str, schema: &Value, other: &Value, missing: &mut BTreeSet<String>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        match other["properties"].get(name) {
            Some(twin) => missing_fields(&path, field, twin, missing),
            None => missing.extend([path]),
        }
    }
    for (key, mark) in [("items", "[]"), ("additionalProperties", ".*")] {
        if schema[key].is_object() {
            missing_fields(&format!("{path}{mark}"), &schema[key], &other[key], missing);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn crd(version: &str, spec: Value) -> Value {
        json!({
            "spec": {"versions": [{"name": version, "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}}]},
            "status": {"storedVersions": [version]},
        })
    }

    #[test]
    fn names_the_outermost_dropped_fields() {
        let old = crd(
            "v1",
            json!({"properties": {"a": {"properties": {"b": {}}}, "list": {"items": {"properties": {"x": {}}}}}}),
        );
        let new = crd("v1", json!({"properties": {"list": {"items": {}}}}));
        let dropped = Vec::from_iter(Crd(&old).fields_not_in(Crd(&new)));
        assert_eq!(dropped, ["v1.spec.a", "v1.spec.list[].x"]);
        assert!(Crd(&new).fields_not_in(Crd(&old)).is_empty());
    }

    #[test]
    fn finds_a_dropped_stored_version() {
        let (old, new) = (crd("v1", json!({})), crd("v2", json!({})));
        assert_eq!(Crd(&new).drops_stored_versions(Crd(&old)), ["v1"]);
        assert!(Crd(&old).drops_stored_versions(Crd(&old)).is_empty());
    }
}
