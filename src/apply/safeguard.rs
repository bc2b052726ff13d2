//! Keeps Helm from deleting data, or what another release holds.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::json;

use super::Task;
use crate::cluster::Object;
use crate::helm::ReleaseName;
use crate::patch::{ObjectId, Role, holds_data};
use crate::plan::{Departure, Effect, Fate, Step, Take, fates, scaled_off_claims};
use crate::release::{
    self, Edit, HELM_MANAGER, KeepMark, KeptObject, KeptRecord, RawPayload, ownership,
};

/// A manager of its own, so that nothing that Helm applies strips the mark.
pub const KEEP_MANAGER: &str = "bctl-keep";

impl Task<'_> {
    /// Makes `release` the holder of live objects, so that Helm takes them as its own.
    pub(super) async fn take<'i>(
        &self,
        release: &ReleaseName,
        ids: impl IntoIterator<Item = &'i ObjectId>,
    ) -> Result<()> {
        let patch = ownership(release);
        try_join_all(
            ids.into_iter()
                .map(|id| self.cluster.merge(id, &patch, HELM_MANAGER)),
        )
        .await
        .map(drop)
    }

    /// Returns objects to their former releases. Such a release may have let go meanwhile, so they stay in transit.
    pub(super) async fn give_back(&self, takes: &[Take]) -> Result<()> {
        let former: HashMap<_, _> = takes
            .iter()
            .filter_map(|it| Some((&it.id, it.from.as_ref()?)))
            .collect();
        for live in self.cluster.metadata_of(former.keys().copied()).await? {
            let (id, release) = (live.id.clone(), former[&live.id]);
            if KeepMark::of(&live.value) == KeepMark::None && !holds_data(&id) {
                self.remember(
                    self.release,
                    [&Departure {
                        live,
                        fate: Fate::Deleted,
                        owner: None,
                    }],
                )
                .await?;
                self.cluster
                    .merge(&id, &KeepMark::InTransit.patch(), KEEP_MANAGER)
                    .await?;
            }
            self.take(release, [&id]).await?;
        }
        Ok(())
    }

    /// Readies the stored revision `from` for an upgrade or rollback to the objects `to`.
    pub(super) async fn safeguard(
        &self,
        name: &ReleaseName,
        revision: u32,
        from: &[Object],
        to: &[Object],
    ) -> Result<()> {
        let wanted: BTreeSet<_> = to.iter().map(|object| &object.id).collect();
        let (staying, leaving): (Vec<_>, Vec<_>) =
            from.iter().partition(|it| wanted.contains(&it.id));
        // Helm's own rendering may yet drop what the plan's did not.
        let mark_staying = async {
            let precious = self
                .cluster
                .metadata_of(staying.iter().map(|it| &it.id).filter(|id| holds_data(id)))
                .await?;
            try_join_all(
                precious
                    .iter()
                    .map(|live| self.mark(live, KeepMark::Lasting)),
            )
            .await
        };
        let (departures, _, apis) = tokio::try_join!(
            self.shield(name, &leaving),
            mark_staying,
            self.cluster.apis()
        )?;
        self.pin_claims(name, from, to).await?;
        let is_held = |object: &Object| {
            departures
                .get(&object.id)
                .is_some_and(|it| matches!(it.fate, Fate::Held(_)))
        };
        if from
            .iter()
            .any(|it| is_held(it) || apis.exact(it.api_version(), &it.id.kind).is_none())
        {
            let edit = |object: &Object| {
                if is_held(object) {
                    Edit::Drop
                } else {
                    Edit::Leave
                }
            };
            self.rewrite(name, revision, edit, &[]).await?;
        }
        Ok(())
    }

    /// Records and marks the live objects that must outlast their leaving, and returns every departure.
    pub(super) async fn shield(
        &self,
        name: &ReleaseName,
        leaving: &[&Object],
    ) -> Result<HashMap<ObjectId, Departure>> {
        let departures = fates(self.cluster, name, leaving).await?;
        let ours = || {
            departures
                .iter()
                .filter(|it| !matches!(it.fate, Fate::Held(_)))
        };
        self.remember(name, ours().filter(|it| !self.deletes(it)))
            .await?;
        let marks = ours()
            .filter(|it| it.owner.is_none())
            .map(|it| self.mark(&it.live, self.mark_for(it)));
        try_join_all(marks).await?;
        for set in ours().filter(|it| it.live.is("apps", "StatefulSet") && self.deletes(it)) {
            let claims = ours().filter(|it| it.owner.as_ref() == Some(&set.live.id));
            self.retain_claims(&set.live.id, Vec::from_iter(claims.map(|it| &it.live.id)))
                .await?;
        }
        Ok(departures
            .into_iter()
            .map(|it| (it.live.id.clone(), it))
            .collect())
    }

    pub(super) fn deletes(&self, departure: &Departure) -> bool {
        departure.fate == Fate::Deleted && !self.spared.contains(&departure.live.id)
    }

    pub(super) fn mark_for(&self, Departure { live, fate, .. }: &Departure) -> KeepMark {
        let is_lasting = holds_data(&live.id) || KeepMark::of(&live.value) == KeepMark::Lasting;
        match fate {
            Fate::Deleted | Fate::Precious if self.spared.contains(&live.id) && !is_lasting => {
                KeepMark::InTransit
            }
            Fate::Precious | Fate::Marked => KeepMark::Lasting,
            Fate::Deleted | Fate::Held(_) => KeepMark::None,
        }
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
    async fn retain_claims(&self, set: &ObjectId, claims: Vec<&ObjectId>) -> Result<()> {
        if claims.is_empty() {
            return Ok(());
        }
        let retain = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"}}});
        self.cluster.merge(set, &retain, HELM_MANAGER).await?;
        for claim in self.cluster.metadata_of(claims).await? {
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

    /// With `whenScaled: Delete`, a pod that is scaled off becomes the owner of its claims. Kubernetes deletes an
    /// object once all its owners are gone, so a claim that also owns itself stays, whenever the pod goes.
    pub(super) async fn pin_claims<'o>(
        &self,
        name: &ReleaseName,
        from: &[Object],
        to: impl IntoIterator<Item = &'o Object>,
    ) -> Result<()> {
        let claims =
            scaled_off_claims(self.cluster, &Vec::from_iter(from), &Vec::from_iter(to)).await?;
        self.remember(name, &claims).await?;
        for Departure { live, .. } in claims.iter().filter(|it| !it.live.owns_itself()) {
            let itself = json!({"apiVersion": "v1", "kind": live.id.kind, "name": live.id.name, "uid": live.uid()});
            self.cluster
                .add_owner(&live.id, &itself, KEEP_MANAGER)
                .await?;
        }
        Ok(())
    }

    /// The CRDs of `crds/` are in no manifest, so they leave without Helm's doing.
    pub(super) async fn remember_crds(&self, step: &Step<'_>) -> Result<()> {
        let staying = step.changes.iter().filter(|it| {
            it.role == Role::Crd && matches!(it.effect, Effect::Kept | Effect::Purged)
        });
        let crds = self
            .cluster
            .metadata_of(staying.map(|it| &it.id))
            .await?
            .into_iter();
        let crds = Vec::from_iter(crds.map(|live| Departure {
            live,
            fate: Fate::Precious,
            owner: None,
        }));
        self.remember(self.release, &crds).await
    }

    async fn remember<'d>(
        &self,
        name: &ReleaseName,
        departures: impl IntoIterator<Item = &'d Departure>,
    ) -> Result<()> {
        let kept = |Departure { live, fate, owner }: &Departure| KeptObject {
            id: live.id.clone(),
            uid: live.uid().to_owned(),
            owner: owner.clone(),
            is_stateful: *fate == Fate::Precious,
        };
        let objects = departures.into_iter().map(kept).collect();
        let record = KeptRecord {
            addon: self.addon.to_owned(),
            namespace: name.namespace.clone(),
            objects,
        };
        self.records.remember(self.owner, record).await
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
