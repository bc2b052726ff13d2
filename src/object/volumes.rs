//! Volume claims, and the StatefulSets that make them.

use std::ops::Range;

use serde_json::Value;

use super::{Object, ObjectId};

pub const CLAIM: &str = "PersistentVolumeClaim";

pub fn is_claim(id: &ObjectId) -> bool {
    id.group.is_empty() && id.kind == CLAIM
}

pub fn is_volume(id: &ObjectId) -> bool {
    is_claim(id) || (id.group.is_empty() && id.kind == "PersistentVolume")
}

/// A view of a StatefulSet that has claim templates: its manifest, or the live object.
#[derive(Debug, Clone, Copy)]
pub struct StatefulSet<'a>(pub &'a Object);

impl<'a> StatefulSet<'a> {
    pub fn of(object: &'a Object) -> Option<Self> {
        let has_claims = object.value["spec"]["volumeClaimTemplates"][0].is_object();
        (has_claims && object.is("apps", "StatefulSet")).then_some(Self(object))
    }

    /// The ordinal of the pod that the claim is for, if it is one of this set's.
    pub fn ordinal_of(self, claim: &ObjectId) -> Option<u64> {
        self.origin_of(claim).map(|(_, ordinal)| ordinal)
    }

    pub fn template_of(self, claim: &ObjectId) -> Option<&'a Value> {
        self.origin_of(claim).map(|(template, _)| template)
    }

    fn origin_of(self, claim: &ObjectId) -> Option<(&'a Value, u64)> {
        let Object { id, value } = self.0;
        let templates = value["spec"]["volumeClaimTemplates"].as_array()?;
        let origin = |template: &'a Value| {
            let prefix = format!("{}-{}-", template["metadata"]["name"].as_str()?, id.name);
            Some((template, claim.name.strip_prefix(&prefix)?.parse().ok()?))
        };
        let is_beside = is_claim(claim) && claim.namespace == id.namespace;
        templates.iter().find_map(origin).filter(|_| is_beside)
    }

    /// Whether one of its pods mounts the claim.
    pub fn uses(self, claim: &ObjectId) -> bool {
        self.ordinal_of(claim)
            .is_some_and(|ordinal| self.ordinals(1).contains(&ordinal))
    }

    pub fn replicas(self) -> Option<u64> {
        whole(&self.0.value["spec"]["replicas"])
    }

    /// The ordinals of its pods, with `replicas` for a manifest that sets none.
    pub fn ordinals(self, replicas: u64) -> Range<u64> {
        let start = whole(&self.0.value["spec"]["ordinals"]["start"]).unwrap_or(0);
        start..start.saturating_add(self.replicas().unwrap_or(replicas))
    }

    pub fn deletes_when_scaled(self) -> bool {
        self.0.value["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
    }
}

/// Helm's templates print some whole numbers as floats.
fn whole(number: &Value) -> Option<u64> {
    number.as_f64().map(|number| number as u64)
}
