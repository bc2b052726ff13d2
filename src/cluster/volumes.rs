//! Volume claims, and the objects that make or own them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Cluster, Detail, Object};
use crate::patch::ObjectId;

const CLAIM: &str = "PersistentVolumeClaim";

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
        let Object { id, value } = self.0;
        let templates = value["spec"]["volumeClaimTemplates"].as_array()?;
        let ordinal = |template: &Value| {
            let prefix = format!("{}-{}-", template["metadata"]["name"].as_str()?, id.name);
            claim.name.strip_prefix(&prefix)?.parse().ok()
        };
        let is_beside = is_claim(claim) && claim.namespace == id.namespace;
        templates.iter().find_map(ordinal).filter(|_| is_beside)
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

impl Cluster {
    /// The metadata of the claims in one namespace, or in all.
    pub async fn claims(&self, namespace: Option<&str>) -> Result<Vec<Object>> {
        let apis = self.apis().await?;
        let resource = apis
            .preferred("", CLAIM)
            .context("the cluster serves no volume claims")?;
        self.objects_of(resource, namespace, Detail::Metadata).await
    }

    /// The claims that Kubernetes would delete together with one of these live objects, each after that owner.
    ///
    /// A pod's own claim is scratch space, and does not count. An operator's chain of owners may be long, so for a
    /// custom resource it is followed to its end.
    pub async fn owned_claims<'a>(
        &self,
        owners: &'a [Object],
        claims: &'a [Object],
    ) -> Result<Vec<(&'a ObjectId, &'a Object)>> {
        let by_uid: HashMap<_, _> = owners.iter().map(|it| (it.uid(), &it.id)).collect();
        let follows = owners.iter().any(|owner| owner.id.is_custom());
        let mut trails = Vec::from_iter(claims.iter().map(|claim| (claim, claim.clone())));
        let (mut owned, mut seen) = (Vec::new(), HashSet::new());
        while !trails.is_empty() {
            let mut above = Vec::new();
            for (claim, object) in &trails {
                for reference in object
                    .owner_references()
                    .iter()
                    .filter(|it| it["kind"] != "Pod")
                {
                    let uid = reference["uid"].as_str().unwrap_or_default();
                    if uid == claim.uid() || !seen.insert((&claim.id, uid.to_owned())) {
                        continue;
                    }
                    match by_uid.get(uid) {
                        Some(owner) => owned.push((*owner, *claim)),
                        None if follows => above.extend(
                            self.referent(object, reference)
                                .await?
                                .map(|it| (*claim, it)),
                        ),
                        None => {}
                    }
                }
            }
            let snapshot = self
                .read(above.iter().map(|(_, it)| it), Detail::Metadata)
                .await?;
            trails.clear();
            for (claim, Object { id, .. }) in above {
                trails.extend(
                    snapshot
                        .known(&id)?
                        .map(|value| (claim, Object { id, value })),
                );
            }
        }
        Ok(owned)
    }

    /// What an owner reference of `object` names.
    async fn referent(&self, object: &Object, reference: &Value) -> Result<Option<Object>> {
        let named = serde_json::json!({
            "apiVersion": reference["apiVersion"], "kind": reference["kind"], "metadata": {"name": reference["name"]},
        });
        let namespace = object.id.namespace.as_deref().unwrap_or_default();
        Ok(Object::new(named, namespace, &*self.apis().await?))
    }
}
