//! What one copy of a CRD can store and another cannot.

use std::collections::BTreeSet;

use kube::core::Version;
use serde_json::Value;

use super::Crd;

const SCHEMA: &str = "/schema/openAPIV3Schema";
const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

impl<'a> Crd<'a> {
    /// Whether it has every version, field and enum value that `other` has.
    pub fn covers(self, other: Crd<'_>) -> bool {
        other.versions().all(|theirs| {
            self.version(&theirs["name"]).is_some_and(|ours| {
                let mut extended = ours.clone();
                extend_version(&mut extended, theirs);
                extended == *ours
            })
        })
    }

    /// Its `spec`, with what only `other` has. A version older than its own was dropped on purpose, and stays out.
    pub fn extended_by(self, other: Crd<'_>) -> Value {
        let rank = |version: &Value| {
            Version::parse(version["name"].as_str().unwrap_or_default()).generation()
        };
        let newest = self.versions().map(rank).max();
        let mut versions = Vec::from_iter(self.versions().cloned());
        for theirs in other.versions() {
            match versions
                .iter_mut()
                .find(|ours| ours["name"] == theirs["name"])
            {
                Some(ours) => extend_version(ours, theirs),
                None if Some(rank(theirs)) > newest => {
                    let mut added = theirs.clone();
                    added["storage"] = false.into();
                    versions.push(added);
                }
                None => {}
            }
        }
        let mut spec = self.0["spec"].clone();
        spec["versions"] = versions.into();
        spec
    }

    /// The version in which objects are written.
    pub fn storage_version(self) -> Option<&'a Value> {
        let version = self.versions().find(|version| version["storage"] == true)?;
        Some(&version["name"])
    }

    /// The fields that an object of this CRD has set, and that the server would prune under `next`.
    /// Its status does not count, since its controller writes that anew.
    pub fn pruned_by(self, next: Crd<'_>, object: &Value) -> BTreeSet<String> {
        let api_version = object["apiVersion"].as_str().unwrap_or_default();
        let read_as = Value::from(api_version.rsplit('/').next());
        // With no webhook to convert it, an object must also fit the version that it is stored in.
        let is_converted = next.0["spec"]["conversion"]["strategy"] == "Webhook";
        let stored_as = next.storage_version().filter(|_| !is_converted);
        let mut pruned = BTreeSet::new();
        if let Some(old) = self.schema(&read_as) {
            let versions = [Some(&read_as), stored_as].into_iter().flatten();
            for new in versions.filter_map(|version| next.schema(version)) {
                find_pruned("", object, old, new, &mut pruned);
            }
        }
        pruned
    }

    fn version(self, name: &Value) -> Option<&'a Value> {
        self.versions().find(|version| version["name"] == *name)
    }

    pub(super) fn schema(self, version: &Value) -> Option<&'a Value> {
        self.version(version)?.pointer(SCHEMA)
    }
}

fn extend_version(ours: &mut Value, theirs: &Value) {
    if let (Some(ours), Some(theirs)) = (ours.pointer_mut(SCHEMA), theirs.pointer(SCHEMA)) {
        extend(ours, theirs);
    }
}

fn extend(schema: &mut Value, other: &Value) {
    if !schema.is_object() || schema["type"] != other["type"] {
        return;
    }
    let takes_any_field =
        schema[KEEPS_UNKNOWN] == true || schema["additionalProperties"].is_object();
    for (name, field) in other["properties"].as_object().into_iter().flatten() {
        match schema.get_mut("properties").and_then(|it| it.get_mut(name)) {
            Some(twin) => extend(twin, field),
            None if takes_any_field => {}
            None => json_patch::merge(schema, &serde_json::json!({"properties": {name: field}})),
        }
    }
    for key in ["items", "additionalProperties"] {
        if let Some(twin) = schema.get_mut(key) {
            extend(twin, &other[key]);
        }
    }
    if other[KEEPS_UNKNOWN] == true {
        schema[KEEPS_UNKNOWN] = true.into();
    }
    if let (Some(Value::Array(ours)), Value::Array(theirs)) =
        (schema.get_mut("enum"), &other["enum"])
    {
        let added = Vec::from_iter(theirs.iter().filter(|it| !ours.contains(it)).cloned());
        ours.extend(added);
    }
}

fn find_pruned(path: &str, value: &Value, old: &Value, new: &Value, pruned: &mut BTreeSet<String>) {
    let items = value.as_array().filter(|_| new["items"].is_object());
    for item in items.into_iter().flatten() {
        let path = format!("{path}[]");
        find_pruned(&path, item, &old["items"], &new["items"], pruned);
    }
    let is_resource = path.is_empty() || new["x-kubernetes-embedded-resource"] == true;
    for (name, field) in value.as_object().into_iter().flatten() {
        if is_resource && matches!(name.as_str(), "apiVersion" | "kind" | "metadata" | "status") {
            continue;
        }
        let path = [path, name].join(if path.is_empty() { "" } else { "." });
        let old = schema_of(old, name).unwrap_or(&Value::Null);
        match schema_of(new, name) {
            Some(new) if new.is_object() => find_pruned(&path, field, old, new, pruned),
            None if new[KEEPS_UNKNOWN] != true && *field != old["default"] => pruned.extend([path]),
            _ => {}
        }
    }
}

fn schema_of<'s>(schema: &'s Value, field: &str) -> Option<&'s Value> {
    schema["properties"]
        .get(field)
        .or_else(|| schema.get("additionalProperties"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn crd(versions: &[&str], fields: Value) -> Value {
        let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": fields}}}});
        let version =
            |name: &&str| json!({"name": name, "storage": *name == versions[0], "schema": schema});
        json!({"spec": {"versions": Value::from_iter(versions.iter().map(version))}})
    }

    #[test]
    fn an_extension_adds_fields_values_and_newer_versions_only() {
        let live = crd(&["v1"], json!({"a": {"enum": ["x"]}, "b": {}}));
        let fields = json!({"a": {"enum": ["y"]}, "c": {}});
        let other = crd(&["v1alpha1", "v1", "v2"], fields);
        assert!(!Crd(&live).covers(Crd(&other)) && !Crd(&other).covers(Crd(&live)));
        let extended = json!({"spec": Crd(&live).extended_by(Crd(&other))});
        let fields = json!({"a": {"enum": ["x", "y"]}, "b": {}, "c": {}});
        let expected = &crd(&["v1"], fields)["spec"]["versions"][0];
        assert_eq!(&extended["spec"]["versions"][0], expected);
        let later = Crd(&extended).versions().skip(1);
        let rest = later.map(|it| json!([it["name"], it["storage"]]));
        assert_eq!(Value::from_iter(rest), json!([["v2", false]]));
        assert!(Crd(&extended).covers(Crd(&live)));
    }

    #[test]
    fn only_values_that_someone_set_are_lost() {
        let list = |fields| json!({"items": {"properties": fields}});
        let old = crd(
            &["v1"],
            json!({
                "list": list(json!({"x": {}})), "preset": {"default": 1}, "unset": {}, "free": {KEEPS_UNKNOWN: true},
            }),
        );
        let new = crd(&["v1"], json!({"list": list(json!({})), "free": {}}));
        let object = json!({
            "apiVersion": "a.test/v1", "status": {"ready": true},
            "spec": {"list": [{}, {"x": 1}], "preset": 1, "free": {"any": 1}},
        });
        let pruned = Vec::from_iter(Crd(&old).pruned_by(Crd(&new), &object));
        assert_eq!(pruned, ["spec.free.any", "spec.list[].x"]);
        assert!(Crd(&old).pruned_by(Crd(&old), &object).is_empty());
    }
}
