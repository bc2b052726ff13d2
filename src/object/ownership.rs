//! The metadata by which Helm knows which release holds a live object.

use serde_json::{Value, json};

/// Under any other field manager, a later Helm 4 upgrade would leave behind a field that it drops.
pub const HELM_MANAGER: &str = "helm";

const NAME: &str = "meta.helm.sh/release-name";
const NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// Names a release.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReleaseName {
    pub namespace: String,
    pub name: String,
}

impl std::fmt::Display for ReleaseName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub fn holder(live: &Value) -> Option<ReleaseName> {
    let annotations = &live["metadata"]["annotations"];
    Some(ReleaseName {
        namespace: annotations[NAMESPACE].as_str()?.into(),
        name: annotations[NAME].as_str()?.into(),
    })
}

/// A merge patch that makes `release` the holder. Helm adds the same to all that it applies.
pub fn ownership(release: &ReleaseName) -> Value {
    json!({"metadata": {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {NAME: release.name, NAMESPACE: release.namespace},
    }})
}
