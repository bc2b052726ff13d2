//! What identifies a Kubernetes object.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema::{self, split_api_version};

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

pub fn is_custom_group(group: &str) -> bool {
    group.contains('.') && !schema::is_built_in(group)
}

impl ObjectId {
    pub fn new(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.map(String::from),
            name: name.into(),
        }
    }

    pub fn of_namespace(name: &str) -> Self {
        Self::new("", "Namespace", None, name)
    }

    /// The arguments by which kubectl finds it.
    pub fn for_kubectl(&self) -> String {
        let kind = [&*self.kind, &self.group].join(".").to_lowercase();
        let namespace = String::from_iter(self.namespace.iter().map(|it| format!(" -n {it}")));
        format!("{}/{}{namespace}", kind.trim_end_matches('.'), self.name)
    }

    pub fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.kind == "Namespace"
    }

    pub fn is_secret(&self) -> bool {
        self.group.is_empty() && self.kind == "Secret"
    }

    /// Whether its kind can come from a CRD. Some of those are under `k8s.io`, as the Gateway API is.
    pub fn is_custom(&self) -> bool {
        is_custom_group(&self.group)
    }

    pub fn of(object: &Value) -> Option<Self> {
        let head = Head::of(object);
        (!head.kind.is_empty() && !head.name.is_empty())
            .then(|| Self::new(head.group(), head.kind, head.namespace, head.name))
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// Names the first few, with their namespaces.
pub fn some_of<'a>(ids: impl ExactSizeIterator<Item = &'a ObjectId>) -> String {
    const NAMED: usize = 10;
    let more = ids.len().saturating_sub(NAMED);
    let name = |id: &ObjectId| match &id.namespace {
        Some(namespace) => format!("{namespace}/{}", id.name),
        None => id.name.clone(),
    };
    let named = Vec::from_iter(ids.take(NAMED).map(name)).join(", ");
    if more == 0 {
        named
    } else {
        format!("{named} and {more} more")
    }
}

/// The identifying fields of a manifest. Absent ones are empty.
#[derive(Debug, Clone, Copy)]
pub struct Head<'a> {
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
