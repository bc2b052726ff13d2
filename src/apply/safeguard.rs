//! Keeps Helm from deleting data, or what another release holds.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::Operator;
use crate::cluster::{Detail, Object};
use crate::helm::ReleaseName;
use crate::patch::{KEEP, ObjectId, holds_data};
use crate::plan::{Fate, fates};
use crate::release::{self, Edit, HELM_MANAGER, RawPayload, ownership};

/// A manager of its own, so that nothing that Helm applies strips the mark.
const KEEP_MANAGER: &str = "bctl-keep";

impl Operator<'_> {
    /// Makes `release` the holder of live objects, so that Helm takes them as its own.
    pub(super) async fn take(&self, release: &ReleaseName, ids: &[ObjectId]) -> Result<()> {
        let patch = ownership(release);
        try_join_all(
            ids.iter()
                .map(|id| self.cluster.merge(id, &patch, HELM_MANAGER)),
        )
        .await
        .map(drop)
    }

    /// Readies the stored revision `from` for an upgrade or rollback to the objects `to`.
    pub(super) async fn safeguard(
        &self,
        name: &ReleaseName,
        revision: u32,
        from: &[Object],
        to: &[Object],
    ) -> Result<()> {
        let staying: BTreeSet<_> = to.iter().map(|object| &object.id).collect();
        let leaving: Vec<_> = from
            .iter()
            .filter(|object| !staying.contains(&object.id))
            .collect();
        // Helm's own rendering may yet drop what the plan's did not.
        let precious = from
            .iter()
            .map(|object| &object.id)
            .filter(|id| holds_data(id) && staying.contains(id));
        let (fates, (), apis) = tokio::try_join!(
            self.shield(name, &leaving),
            self.mark_keep(precious.cloned()),
            self.cluster.apis()
        )?;
        let is_held = |object: &Object| matches!(fates.get(&object.id), Some(Fate::Held(_)));
        if from.iter().any(|object| {
            is_held(object) || apis.exact(object.api_version(), &object.id.kind).is_none()
        }) {
            self.rewrite(
                name,
                revision,
                |object| {
                    if is_held(object) {
                        Edit::Drop
                    } else {
                        Edit::Leave
                    }
                },
                &[],
            )
            .await?;
        }
        Ok(())
    }

    /// Marks the live objects that must outlast their leaving, and returns every fate.
    pub(super) async fn shield(
        &self,
        name: &ReleaseName,
        leaving: &[&Object],
    ) -> Result<HashMap<ObjectId, Fate>> {
        let fates: HashMap<_, _> = fates(self.cluster, name, leaving)
            .await?
            .into_iter()
            .collect();
        let is_manifest = |id: &ObjectId| leaving.iter().any(|object| object.id == *id);
        let (manifests, claims): (Vec<_>, Vec<_>) = fates
            .iter()
            .filter(|(_, fate)| matches!(fate, Fate::Precious | Fate::Marked))
            .map(|(id, _)| id.clone())
            .partition(is_manifest);
        self.mark_keep(manifests).await?;
        if !claims.is_empty() {
            let sets = leaving.iter().filter(|object| {
                object.is("apps", "StatefulSet") && fates.get(&object.id) == Some(&Fate::Deleted)
            });
            self.retain_claims(sets.copied().collect(), claims).await?;
        }
        Ok(fates)
    }

    /// An upgrade or a rollback reads the mark from the live object alone.
    async fn mark_keep(&self, ids: impl IntoIterator<Item = ObjectId>) -> Result<()> {
        let objects: Vec<_> = ids.into_iter().map(Object::named).collect();
        let snapshot = self.cluster.read(&objects, Detail::Metadata).await?;
        let unmarked = objects.iter().filter(|object| {
            !snapshot
                .get(&object.id)
                .present()
                .is_some_and(|live| Object::is_marked_keep(&live))
        });
        let patch = json!({"metadata": {"annotations": {KEEP: "keep"}}});
        try_join_all(unmarked.map(|object| self.cluster.merge(&object.id, &patch, KEEP_MANAGER)))
            .await
            .map(drop)
    }

    /// With `whenDeleted: Delete`, a StatefulSet owns its claims, and Kubernetes would delete them with it.
    async fn retain_claims(&self, sets: Vec<&Object>, claims: Vec<ObjectId>) -> Result<()> {
        let claims: Vec<_> = claims.into_iter().map(Object::named).collect();
        let retain = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"}}});
        try_join_all(
            sets.iter()
                .map(|set| self.cluster.merge(&set.id, &retain, HELM_MANAGER)),
        )
        .await?;
        let snapshot = self.cluster.read(&claims, Detail::Metadata).await?;
        for Object { id, .. } in &claims {
            let live = snapshot.get(id).present().unwrap_or_default();
            let owners = live["metadata"]["ownerReferences"]
                .as_array()
                .map_or(&[][..], Vec::as_slice);
            let others: Vec<&Value> = owners
                .iter()
                .filter(|owner| owner["kind"] != "StatefulSet" && owner["kind"] != "Pod")
                .collect();
            if others.len() < owners.len() {
                self.cluster
                    .merge(
                        id,
                        &json!({"metadata": {"ownerReferences": others}}),
                        KEEP_MANAGER,
                    )
                    .await?;
            }
        }
        Ok(())
    }

    /// Edits a stored manifest, and adds those of `wanted` that it lacks.
    ///
    /// Helm cannot act on a manifest with a kind or version that is no longer served, so those are mended too.
    pub(super) async fn rewrite(
        &self,
        name: &ReleaseName,
        revision: u32,
        edit: impl Fn(&Object) -> Edit,
        wanted: &[Object],
    ) -> Result<()> {
        let apis = self.cluster.refresh_apis().await?;
        let mend = |object: &Object| {
            let edit = edit(object);
            if apis.is_stale(object.api_version())
                || apis.exact(object.api_version(), &object.id.kind).is_some()
            {
                return edit;
            }
            let mut value = match edit {
                Edit::Drop => return Edit::Drop,
                Edit::Leave => object.value.clone(),
                Edit::Replace(value) => value,
            };
            let Some(resource) = apis.preferred(&object.id.group, &object.id.kind) else {
                return Edit::Drop;
            };
            value["apiVersion"] = resource.api_version.as_str().into();
            Edit::Replace(value)
        };
        let rewrite = |payload: &mut RawPayload| {
            payload.set_manifest(release::rewrite(
                payload.manifest(),
                &name.namespace,
                &apis,
                mend,
                wanted,
            )?);
            Ok(())
        };
        self.records.edit(name, revision, rewrite).await
    }
}
