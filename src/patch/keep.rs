//! Marks that stop Helm from deleting what holds data.

use anyhow::Result;

use super::ObjectId;
use super::manifest::Manifest;
use super::object::annotation;

/// Helm never deletes an object that has this annotation with the value `keep`.
pub const KEEP: &str = "helm.sh/resource-policy";

/// Whether deleting the object would delete data with it.
pub fn holds_data(id: &ObjectId) -> bool {
    matches!(
        (id.group.as_str(), id.kind.as_str()),
        ("apiextensions.k8s.io", "CustomResourceDefinition")
            | (
                "",
                "PersistentVolumeClaim" | "PersistentVolume" | "Namespace"
            )
    )
}

/// Marks the object if it holds data, and says whether it does.
pub(super) fn mark(manifest: &mut Manifest) -> Result<bool> {
    let precious = ObjectId::of(manifest.head()).is_some_and(|id| holds_data(&id));
    if precious && annotation(manifest.head(), KEEP).is_none_or(|policy| policy != "keep") {
        manifest.annotate(KEEP, "keep")?;
    }
    Ok(precious)
}
