//! Which objects a patch is for.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pattern::Pattern;
use crate::object::{Head, Selector};

/// Selects the objects that meet every field given. Names are anchored regular expressions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Target {
    /// The API group, such as `apps`.
    pub(super) group: Pattern,
    /// The API version without its group, such as `v1`.
    pub(super) version: Pattern,
    /// The kind, such as `Deployment`.
    pub(super) kind: Pattern,
    /// The object's name.
    pub(super) name: Pattern,
    /// The object's namespace. One rendered without any is in the release's.
    pub(super) namespace: Pattern,
    /// A label selector over the object's labels.
    pub(super) label_selector: Selector,
    /// A label selector over the object's annotations.
    pub(super) annotation_selector: Selector,
}

impl Target {
    pub fn matches(&self, object: &Value, release_namespace: &str) -> bool {
        self.selects(object, Head::of(object), release_namespace)
    }

    /// The same for an object that may have been renamed since it was `first`: either name will do.
    pub(super) fn selects(&self, object: &Value, first: Head, release_namespace: &str) -> bool {
        let head = Head::of(object);
        let in_namespace = |head: &Head| {
            self.namespace
                .matches(head.lives_in(release_namespace).unwrap_or_default())
        };
        self.kind.matches(head.kind)
            && self.group.matches(head.group())
            && self.version.matches(head.version())
            && (self.name.matches(head.name) || self.name.matches(first.name))
            && (self.namespace.is_empty() || in_namespace(&head) || in_namespace(&first))
            && self
                .label_selector
                .matches_map(&object["metadata"]["labels"])
            && self
                .annotation_selector
                .matches_map(&object["metadata"]["annotations"])
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields: [(&str, &dyn fmt::Display); 7] = [
            ("group", &self.group),
            ("version", &self.version),
            ("kind", &self.kind),
            ("name", &self.name),
            ("namespace", &self.namespace),
            ("labelSelector", &self.label_selector),
            ("annotationSelector", &self.annotation_selector),
        ];
        let given = fields.iter().filter(|(_, it)| !it.to_string().is_empty());
        let given = Vec::from_iter(given.map(|(key, value)| format!("{key}: {value}")));
        write!(f, "{{{}}}", given.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn selects(target: &Value, object: &Value) -> bool {
        Target::deserialize(target)
            .unwrap()
            .matches(object, "release")
    }

    #[test]
    fn patterns_are_anchored_and_every_field_counts() {
        let web = json!({"apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": "web-1", "labels": {"shard": 1}, "annotations": {"a": "b"}}});
        for target in [
            json!({}),
            json!({"group": "apps", "version": "v1", "kind": "Deployment|Job", "name": "web-.*"}),
            json!({"group": "", "namespace": "release", "labelSelector": "shard=1", "annotationSelector": "a"}),
        ] {
            assert!(selects(&target, &web), "{target}");
        }
        for target in [
            json!({"name": "web"}),
            json!({"name": "x|web"}),
            json!({"version": "apps/v1"}),
            json!({"namespace": "default"}),
            json!({"kind": "Deployment", "labelSelector": "a"}),
        ] {
            assert!(!selects(&target, &web), "{target}");
        }
    }

    #[test]
    fn a_cluster_wide_object_is_in_no_namespace() {
        let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "x"}});
        assert!(!selects(&json!({"namespace": "release"}), &role));
        assert!(selects(&json!({"name": "x"}), &role));
    }
}
