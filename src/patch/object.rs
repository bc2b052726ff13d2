//! What identifies a Kubernetes object, and access to its metadata.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::schema;

use crate::secret::Name;

/// An object's identity. The API version is no part of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    /// As the manifest has it: `None` for an object that leaves it to the release, too.
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectId {
    /// Its group, kind, namespace and name, each as a report shows it.
    pub fn names(&self) -> [Name<'_>; 4] {
        [
            Name::new("group", &self.group),
            Name::new("kind", &self.kind),
            Name::namespace(self.namespace.as_deref().unwrap_or_default()),
            Name::new(&self.kind, &self.name),
        ]
    }

    /// Whether it names a Secret of the core group.
    pub fn is_secret(&self) -> bool {
        self.group.is_empty() && self.kind == "Secret"
    }

    /// Whether its kind can come from a CRD. Some of those are under `k8s.io`, as the Gateway API is.
    pub fn is_custom(&self) -> bool {
        self.group.contains('.') && !schema::is_built_in(&self.group)
    }

    /// The identity of a manifest, if it has a kind and a name.
    pub fn of(object: &Value) -> Option<Self> {
        let head = Head::of(object);
        (!head.kind.is_empty() && !head.name.is_empty()).then(|| Self {
            group: head.group().to_owned(),
            kind: head.kind.to_owned(),
            namespace: head.namespace.map(str::to_owned),
            name: head.name.to_owned(),
        })
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// The identifying fields of a manifest. Absent ones are empty.
#[derive(Debug, Clone, Copy)]
pub(super) struct Head<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Head<'a> {
    pub fn of(object: &'a Value) -> Self {
        let text = |field: &'a Value| field.as_str().unwrap_or_default();
        let metadata = &object["metadata"];
        Self {
            api_version: text(&object["apiVersion"]),
            kind: text(&object["kind"]),
            namespace: Some(text(&metadata["namespace"])).filter(|name| !name.is_empty()),
            name: text(&metadata["name"]),
        }
    }

    pub fn group(&self) -> &'a str {
        split_api_version(self.api_version).0
    }

    pub fn version(&self) -> &'a str {
        split_api_version(self.api_version).1
    }

    /// The namespace that the object ends up in: none for a built-in kind that is cluster-wide.
    pub fn lives_in(&self, release_namespace: &'a str) -> Option<&'a str> {
        (!schema::is_cluster_wide(self.group(), self.kind))
            .then(|| self.namespace.unwrap_or(release_namespace))
    }
}

impl fmt::Display for Head<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// The group and the version.
pub(super) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub(super) fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    object["metadata"]["annotations"].get(key)
}

/// The map in `parent[key]`, made if it is absent or null.
pub(super) fn map_at<'a>(parent: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    let child = parent.as_object_mut()?.entry(key).or_insert(Value::Null);
    if child.is_null() {
        *child = Value::Object(Map::new());
    }
    child.is_object().then_some(child)
}

/// The object's annotations, made if it has none.
pub(super) fn annotations_mut(object: &mut Value) -> Option<&mut Map<String, Value>> {
    map_at(map_at(object, "metadata")?, "annotations")?.as_object_mut()
}

pub(super) fn drop_empty_annotations(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata")
        && metadata
            .get("annotations")
            .and_then(Value::as_object)
            .is_some_and(Map::is_empty)
    {
        metadata.shift_remove("annotations");
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_has_no_version_and_no_empty_namespace() {
        let id = |api_version: &str, namespace: Value| {
            ObjectId::of(&json!({
                "apiVersion": api_version, "kind": "Job", "metadata": {"name": "x", "namespace": namespace}
            }))
        };
        assert_eq!(id("batch/v1", json!("")), id("batch/v2", json!(null)));
        assert_ne!(id("batch/v1", json!("a")), id("v1", json!("a")));
        assert_eq!(id("v1", json!("a")).unwrap().to_string(), "Job/x");
        assert_eq!(ObjectId::of(&json!({"kind": "Job"})), None);
        assert_eq!(ObjectId::of(&json!("text")), None);
    }
}
