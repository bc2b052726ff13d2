//! What holds data, and the annotations that stop Helm from deleting an object.

use serde_json::{Value, json};

use super::ObjectId;

/// Helm never deletes an object that has this annotation with the value `keep`.
pub const KEEP: &str = "helm.sh/resource-policy";

/// Whether deleting the object would delete data with it.
pub fn holds_data(id: &ObjectId) -> bool {
    match id.group.as_str() {
        "apiextensions.k8s.io" => id.kind == "CustomResourceDefinition",
        "" => ["PersistentVolumeClaim", "PersistentVolume", "Namespace"].contains(&&*id.kind),
        _ => false,
    }
}

/// The mark on a live object has a field manager of its own, so that nothing that Helm applies strips it.
pub const KEEP_MANAGER: &str = "bctl-keep";

/// Says that the keep mark is bctl's, and only holds until another release has taken the object over.
const IN_TRANSIT: &str = "bctl.io/in-transit";

/// Whether, and for how long, a manifest or a live object asks to be kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeepMark {
    None,
    Lasting,
    InTransit,
}

impl KeepMark {
    /// Helm's uninstall spares an object whatever its policy says, so all but `delete` means to keep it.
    pub fn of(object: &Value) -> Self {
        let annotations = &object["metadata"]["annotations"];
        let policy = annotations[KEEP].as_str().unwrap_or_default();
        match policy.trim().to_lowercase().as_str() {
            _ if annotations[IN_TRANSIT].is_string() => Self::InTransit,
            "" | "delete" => Self::None,
            _ => Self::Lasting,
        }
    }

    /// Whether an object has this mark in the one spelling that Helm's upgrade and rollback know.
    pub fn is_set_on(self, object: &Value) -> bool {
        Self::of(object) == self
            && (self == Self::None || object["metadata"]["annotations"][KEEP] == "keep")
    }

    /// The merge patch that sets it.
    pub fn patch(self) -> Value {
        let policy = (self != Self::None).then_some("keep");
        let in_transit = (self == Self::InTransit).then_some("true");
        json!({"metadata": {"annotations": {KEEP: policy, IN_TRANSIT: in_transit}}})
    }

    /// A manifest with this mark in place of its own.
    pub fn onto(self, manifest: &Value) -> Value {
        let mut marked = manifest.clone();
        if !self.is_set_on(manifest) {
            json_patch::merge(&mut marked, &self.patch());
        }
        marked
    }
}
