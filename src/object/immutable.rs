//! The fields that Kubernetes is known never to change.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Object, ObjectId, Write, differences, leftovers};

/// What the server fills in again for an immutable field that a manifest stops setting.
const DEFAULTS: [&str; 7] = [
    "Delete",
    "Filesystem",
    "Immediate",
    "NonIndexed",
    "Opaque",
    "OrderedReady",
    "PreemptLowerPriority",
];

fn is_default(place: &json_patch::jsonptr::Pointer, text: &str) -> bool {
    DEFAULTS.contains(&text)
        && !["/data", "/parameters", "/spec/template"]
            .iter()
            .any(|it| place.as_str().starts_with(it))
}

/// Dotted paths, with spaces between them.
fn fields_of(id: &ObjectId, live: &Value) -> &'static str {
    let is_sealed = live["immutable"] == true;
    match &*id.kind {
        _ if id.is_custom() => "",
        "Deployment" | "DaemonSet" | "ReplicaSet" => "spec.selector",
        "StatefulSet" => {
            "spec.selector spec.serviceName spec.podManagementPolicy spec.volumeClaimTemplates"
        }
        "Job" => {
            "spec.template spec.selector spec.completions spec.completionMode spec.podFailurePolicy \
                  spec.successPolicy spec.backoffLimitPerIndex spec.managedBy"
        }
        "Pod" => "spec",
        "RoleBinding" | "ClusterRoleBinding" => "roleRef",
        "Secret" if is_sealed => "type data immutable",
        "Secret" => "type",
        "ConfigMap" if is_sealed => "data binaryData immutable",
        "Service" => "spec.clusterIP",
        "StorageClass" => "provisioner parameters reclaimPolicy volumeBindingMode",
        "PriorityClass" => "value preemptionPolicy",
        "RuntimeClass" => "handler",
        "IngressClass" => "spec.controller",
        "CSIDriver" => "spec.attachRequired spec.volumeLifecycleModes",
        "ResourceQuota" => "spec.scopes",
        "PersistentVolumeClaim" => {
            "spec.accessModes spec.storageClassName spec.volumeName spec.volumeMode spec.selector \
                                    spec.dataSource spec.dataSourceRef"
        }
        "PersistentVolume" => {
            "spec.csi spec.hostPath spec.local spec.nfs spec.volumeMode spec.nodeAffinity"
        }
        "CustomResourceDefinition" => "spec.scope spec.names.kind",
        _ => "",
    }
}

fn is_within(place: &json_patch::jsonptr::Pointer, field: &str) -> bool {
    format!("{place}/").starts_with(&format!("/{}/", field.replace('.', "/")))
}

impl ObjectId {
    pub fn is_immutable_at(&self, live: &Value, place: &json_patch::jsonptr::Pointer) -> bool {
        fields_of(self, live)
            .split_whitespace()
            .any(|field| is_within(place, field))
    }
}

impl Write {
    /// Those of the known immutable fields that it changes.
    pub fn immutable_changes(&self) -> BTreeSet<&'static str> {
        let Some(Object { id, value: live }) = &self.live else {
            return BTreeSet::new();
        };
        let (fields, object) = (fields_of(id, live), self.object.with_encoded_data());
        if fields.is_empty()
            || object.value["spec"]["type"] == "ExternalName"
            || live["spec"]["type"] == "ExternalName"
        {
            return BTreeSet::new();
        }
        let is_service = id.kind == "Service";
        let mut places = Vec::new();
        for difference in differences(&object, live) {
            // An empty address asks for the one that it has, and a pod's image can change.
            let is_free =
                (is_service && difference.wanted == "" && difference.live != Some("None".into()))
                    || (difference.live.is_none()
                        && difference
                            .wanted
                            .as_str()
                            .is_some_and(|it| is_default(&difference.place, it)))
                    || (id.kind == "Pod" && difference.place.as_str().ends_with("/image"));
            places.extend((!is_free).then_some(difference.place));
        }
        if let Some(original) = &self.original {
            let dropped = leftovers(&original.with_encoded_data(), &object.value, live);
            places.extend(dropped.into_iter().filter(|place| {
                match live.pointer(place.as_str()).and_then(Value::as_str) {
                    Some(address) if is_service => address == "None",
                    Some(text) => !is_default(place, text),
                    None => true,
                }
            }));
        }
        let is_changed = |field: &&str| places.iter().any(|place| is_within(place, field));
        fields.split(' ').filter(is_changed).collect()
    }

    /// Whether the server would take the write and leave an immutable field as it is: a Service stays headless, and a
    /// key that leaves `stringData` stays in `data`.
    pub fn is_ignored_in_part(&self) -> bool {
        matches!(&*self.object.id.kind, "Service" | "Secret")
            && !self.immutable_changes().is_empty()
    }
}
