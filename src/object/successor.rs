//! The object that takes the place of one that cannot change.

use serde_json::{Value, json};

use super::{Object, Write, str_of};

/// On a Deployment: the ReplicaSets of the one before it, with commas between them. They run until it is ready.
pub const REPLACES: &str = "bctl.io/replaces-v1";

/// What can change in a StatefulSet's `spec` on every version of Kubernetes.
const MUTABLE: [&str; 6] = [
    "replicas",
    "ordinals",
    "template",
    "updateStrategy",
    "persistentVolumeClaimRetentionPolicy",
    "minReadySeconds",
];

impl Write {
    /// What to create as soon as the live object is gone, so that nothing is lost that others have set on it. It has the
    /// live one's `uid` and `managedFields`.
    ///
    /// A workload stays as it is but for its immutable fields, since its new pods must wait for the ConfigMaps that Helm
    /// has yet to write. For the same reason a Job or a pod has no successor, nor has a binding, whose role may be new.
    pub fn successor(&self) -> Option<Object> {
        let (wanted, live) = (self.object.with_encoded_data(), &self.live.as_ref()?.value);
        let mut successor = match &*wanted.id.kind {
            "Job" | "Pod" | "RoleBinding" | "ClusterRoleBinding" => return None,
            "Deployment" | "DaemonSet" | "StatefulSet" | "ReplicaSet" => {
                let kept = json!({"apiVersion": wanted.api_version(), "kind": wanted.id.kind, "spec": workload_spec(&wanted, &live["spec"])});
                Object::with_id(wanted.id.clone(), kept)
            }
            _ => wanted,
        };
        let original = self.original.as_ref().map(Object::with_encoded_data);
        for section in ["data", "binaryData"] {
            for (key, value) in live[section].as_object().into_iter().flatten() {
                let is_set_by = |it: &Object| !it.value[section][key].is_null();
                if !is_set_by(&successor) && !original.as_ref().is_some_and(is_set_by) {
                    successor = successor.merged(&json!({section: {key: value}}));
                }
            }
        }
        let kept = [
            "name",
            "namespace",
            "uid",
            "labels",
            "annotations",
            "ownerReferences",
            "managedFields",
        ];
        let metadata = Value::from_iter(kept.map(|key| (key, live["metadata"][key].clone())));
        let own = self.object.value["metadata"].clone();
        Some(
            successor
                .merged(&json!({"metadata": metadata}))
                .merged(&json!({"metadata": {"annotations": set_entries(&own["annotations"])}})),
        )
    }
}

fn set_entries(map: &Value) -> Value {
    map.as_object()
        .into_iter()
        .flatten()
        .filter(|(_, it)| !it.is_null())
        .map(|(key, it)| (key, it.clone()))
        .collect()
}

fn workload_spec(wanted: &Object, live: &Value) -> Value {
    let (new, mut spec) = (&wanted.value["spec"], live.clone());
    if wanted.id.kind == "StatefulSet" {
        spec = new.clone();
        // The old pods may mount a claim that is no more.
        let has_same_claims = claim_names(new) == claim_names(live);
        for key in MUTABLE
            .into_iter()
            .filter(|key| has_same_claims || *key != "template")
        {
            json_patch::merge(&mut spec, &json!({key: null}));
            json_patch::merge(&mut spec, &json!({key: live[key]}));
        }
    }
    if new["selector"] != live["selector"] {
        let labels = set_entries(&new["template"]["metadata"]["labels"]);
        json_patch::merge(
            &mut spec,
            &json!({"selector": null, "template": {"metadata": {"labels": labels}}}),
        );
        json_patch::merge(&mut spec, &json!({"selector": new["selector"]}));
    }
    spec
}

/// The names of the claim templates in a StatefulSet's `spec`.
pub fn claim_names(spec: &Value) -> std::collections::BTreeSet<&str> {
    let templates = spec["volumeClaimTemplates"]
        .as_array()
        .into_iter()
        .flatten();
    templates
        .map(|it| str_of(&it["metadata"]["name"]))
        .collect()
}

impl Object {
    /// The ReplicaSets that this live Deployment has yet to take over from.
    pub fn replaced_replica_sets(&self) -> Vec<super::ObjectId> {
        let names = str_of(&self.value["metadata"]["annotations"][REPLACES]).split_terminator(',');
        names
            .map(|name| {
                super::ObjectId::new("apps", "ReplicaSet", self.id.namespace.as_deref(), name)
            })
            .collect()
    }
}
