//! Keeps Helm from deleting data, or what another release holds.

use std::collections::HashMap;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::runner::StepRunner;
use crate::object::{
    Detail, HELM_MANAGER, KEEP_MANAGER, KeepMark, Object, ObjectId, ReleaseName, Role, holds_data,
    ownership,
};
use crate::plan::{Adoption, Effect, Safeguards};
use crate::release::{self, Edit, KeptObject, KeptRecord, RawPayload};

impl StepRunner<'_> {
    /// Makes `release` the holder of live objects, so that Helm takes them as its own.
    pub(super) async fn adopt<'i>(
        &self,
        release: &ReleaseName,
        ids: impl IntoIterator<Item = &'i ObjectId>,
    ) -> Result<()> {
        let mut patch = ownership(release);
        // Nothing would update kubectl's copy of the object, so it would keep a Secret's old data for good.
        patch["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
            serde_json::Value::Null;
        try_join_all(
            ids.into_iter()
                .map(|id| self.cluster.merge(id, &patch, HELM_MANAGER)),
        )
        .await
        .map(drop)
    }

    /// Returns objects to their former releases. Such a release may have let go meanwhile, so they stay in transit.
    pub(super) async fn give_back(&self, adoptions: &[Adoption]) -> Result<()> {
        let former: HashMap<_, _> = adoptions
            .iter()
            .filter_map(|it| Some((&it.id, it.from.as_ref()?)))
            .collect();
        for live in self.cluster.metadata_of(former.keys().copied()).await? {
            if KeepMark::of(&live.value) == KeepMark::None && !holds_data(&live.id) {
                self.remember(self.release, vec![KeptObject::new(&live, false)])
                    .await?;
                self.mark(&live, KeepMark::InTransit).await?;
            }
            self.adopt(former[&live.id], [&live.id]).await?;
        }
        Ok(())
    }

    /// Readies the stored `revision`, which has the objects `from`, for an upgrade or rollback to the objects `to`.
    pub(super) async fn safeguard_revision(
        &self,
        name: &ReleaseName,
        revision: u32,
        from: &[Object],
        to: &[Object],
    ) -> Result<()> {
        let (Safeguards { held, .. }, apis) =
            tokio::try_join!(self.safeguard(name, from, to), self.cluster.apis())?;
        if !held.is_empty() || !from.iter().all(|it| apis.serves(it)) {
            let edit = |it: &Object| {
                if held.contains(&it.id) {
                    Edit::Drop
                } else {
                    Edit::Leave
                }
            };
            self.rewrite(name, revision, edit, &[]).await?;
        }
        Ok(())
    }

    /// Records and marks the live objects that must outlast a release's going from some objects to others.
    pub(super) async fn safeguard(
        &self,
        name: &ReleaseName,
        from: &[Object],
        to: &[Object],
    ) -> Result<Safeguards> {
        let safeguards = self
            .replan
            .safeguards(self.transition(name, from, to))
            .await?;
        self.remember(name, safeguards.kept.clone()).await?;
        try_join_all(
            safeguards
                .marks
                .iter()
                .map(|(live, mark)| self.mark(live, *mark)),
        )
        .await?;
        try_join_all(
            safeguards
                .released_claims
                .iter()
                .map(|(set, claims)| self.release_claims(set, claims)),
        )
        .await?;
        // With `whenScaled: Delete`, a pod that is scaled off becomes the owner of its claims. Kubernetes deletes an
        // object once all its owners are gone, so a claim that also owns itself stays, whenever the pod goes.
        for claim in &safeguards.pinned_claims {
            let itself = json!({"apiVersion": "v1", "kind": claim.id.kind, "name": claim.id.name, "uid": claim.uid()});
            self.cluster
                .add_owner(&claim.id, &itself, KEEP_MANAGER)
                .await?;
        }
        Ok(safeguards)
    }

    /// An upgrade or a rollback reads the mark from the live object alone.
    async fn mark(&self, live: &Object, mark: KeepMark) -> Result<()> {
        if mark.is_set_on(&live.value) {
            return Ok(());
        }
        self.cluster
            .merge(&live.id, &mark.patch(), KEEP_MANAGER)
            .await
    }

    /// With `whenDeleted: Delete`, a StatefulSet owns its claims, and Kubernetes would delete them with it.
    pub(super) async fn release_claims(&self, set: &ObjectId, claims: &[Object]) -> Result<()> {
        let retain = json!({"whenDeleted": "Retain", "whenScaled": "Retain"});
        let patch = json!({"spec": {"persistentVolumeClaimRetentionPolicy": retain}});
        // Under Helm's name it would pass for a webhook's doing, and be kept if the set stays after all.
        self.cluster.merge(set, &patch, "bctl").await?;
        for claim in self.cluster.existing(claims, Detail::Metadata).await? {
            let owners = claim.owner_references();
            let others = Vec::from_iter(
                owners
                    .iter()
                    .filter(|it| it["kind"] != "StatefulSet" && it["kind"] != "Pod"),
            );
            if others.len() < owners.len() {
                let patch = json!({"metadata": {"ownerReferences": others}});
                self.cluster.merge(&claim.id, &patch, KEEP_MANAGER).await?;
            }
        }
        Ok(())
    }

    /// The CRDs of `crds/` are in no manifest, so they leave without Helm's doing.
    pub(super) async fn remember_crds(&self) -> Result<()> {
        let staying = self.approved.iter().filter(|it| {
            it.role == Role::Crd && matches!(it.effect, Effect::Kept | Effect::Purged)
        });
        let crds = self.cluster.metadata_of(staying.map(|it| &it.id)).await?;
        self.remember(
            self.release,
            crds.iter().map(|it| KeptObject::new(it, true)).collect(),
        )
        .await
    }

    async fn remember(&self, name: &ReleaseName, objects: Vec<KeptObject>) -> Result<()> {
        let record = KeptRecord {
            addon: self.addon.to_owned(),
            namespace: name.namespace.clone(),
            objects,
        };
        self.records.remember(self.owner, record).await
    }

    /// Edits a stored manifest, and adds those of `wanted` that it lacks.
    ///
    /// Helm cannot act on a manifest with a kind or version that is no longer served, so those are fixed too.
    pub(super) async fn rewrite(
        &self,
        name: &ReleaseName,
        revision: u32,
        edit: impl Fn(&Object) -> Edit,
        wanted: &[Object],
    ) -> Result<()> {
        let apis = self.cluster.refresh_apis().await?;
        let fix = |object: &Object| {
            let edit = edit(object);
            if apis.is_stale(object.api_version()) || apis.serves(object) {
                return edit;
            }
            let mut value = match edit {
                Edit::Drop => return Edit::Drop,
                Edit::Leave => Value::clone(&object.value),
                Edit::Replace(value) | Edit::Carry { applied: value, .. } => value,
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
                fix,
                wanted,
            )?);
            Ok(())
        };
        self.records.edit(name, revision, rewrite).await
    }
}
