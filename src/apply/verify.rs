//! Reads the cluster back after Helm, and finishes what Helm left undone.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::try_join_all;

use super::Event;
use super::runner::StepRunner;
use crate::object::managed_fields::flux_handed_to_helm;
use crate::object::{Crd, Detail, HELM_MANAGER, Object, ObjectId, Strictness, holder, leftovers};
use crate::observe::{DriftSubject, find_drift};
use crate::plan::is_secret_value;
use crate::release::Payload;

/// What there was when Helm began.
#[derive(Default)]
pub struct StartingPoint {
    /// The revisions whose objects may have been in the cluster.
    pub revisions: Vec<Arc<Payload>>,
    /// Those of the new objects that were.
    pub existing: BTreeSet<ObjectId>,
}

impl StepRunner<'_> {
    /// Makes the live objects what Helm has stored. It fails only if the cluster refuses.
    pub(super) async fn verify(&self, start: &StartingPoint, payload: &Payload) -> Result<()> {
        self.sweep(&start.revisions, payload).await?;
        let earlier = BTreeSet::from_iter(
            start
                .revisions
                .iter()
                .flat_map(|it| &it.objects)
                .map(|it| &it.id),
        );
        let strictness = |Object { id, .. }: &Object| match (
            start.existing.contains(id),
            earlier.contains(id),
        ) {
            (false, _) => self.options.drift.strictness(),
            (true, true) => self.options.drift.strictness().max(Strictness::AfterUpdate),
            // Helm 3 leaves a custom resource that it takes over as it finds it.
            (true, false) => Strictness::Enforcing,
        };
        let subjects = [
            Strictness::Lenient,
            Strictness::AfterUpdate,
            Strictness::Enforcing,
        ]
        .map(|wanted| {
            let objects = payload
                .applied_objects()
                .into_iter()
                .filter(|it| strictness(it) == wanted)
                .collect();
            DriftSubject {
                release: self.release.clone(),
                payload: Payload {
                    objects,
                    ..Payload::default()
                }
                .into(),
                ignore: self.options.ignore_drift.clone(),
                strictness: wanted,
            }
        });
        let mut undone = Vec::new();
        for mut findings in find_drift(self.cluster, &subjects).await? {
            // Helm writes every Secret, so a hook or an operator has filled these in since.
            findings.leave(|id, it| is_secret_value(id, it) && it.is_foreign());
            for warning in &findings.unchecked {
                (self.events)(Event::Warned {
                    addon: self.addon,
                    warning,
                });
            }
            undone.extend(findings.drift);
        }
        let describe = || {
            let fields = undone.iter().map(|drift| {
                match Vec::from_iter(drift.differences.iter().map(|it| &*it.field)) {
                    fields if fields.is_empty() => format!("{} is missing", drift.id),
                    fields => format!("{} differs in {}", drift.id, fields.join(", ")),
                }
            });
            format!("after Helm, {}", Vec::from_iter(fields).join("; "))
        };
        self.repair(&undone).await.with_context(describe).map(drop)
    }

    /// Removes the objects and fields that only `earlier` revisions have. Helm knows nothing of a failed revision's,
    /// overlooks some fields, and Helm 3 only logs a deletion that fails.
    pub(super) async fn sweep(&self, earlier: &[Arc<Payload>], payload: &Payload) -> Result<()> {
        let wanted = BTreeSet::from_iter(payload.objects.iter().map(|it| &it.id));
        let mut dropped = Payload::objects_of(earlier.iter().map(Arc::as_ref));
        dropped.retain(|it| !wanted.contains(&it.id));
        let hooks = Vec::from_iter(
            payload
                .hooks
                .iter()
                .filter(|hook| dropped.iter().any(|it| it.id == hook.id)),
        );
        dropped.retain(|it| hooks.iter().all(|hook| hook.id != it.id));

        let left = self.cluster.existing(&dropped, Detail::Metadata).await?;
        dropped.retain(|it| left.iter().any(|live| live.id == it.id));
        if !dropped.is_empty() {
            let deleted = self.safeguard(self.release, &dropped, &[]).await?.deleted;
            // An object that Helm failed on because it was someone else's has no holder.
            let ours = Vec::from_iter(
                deleted
                    .into_iter()
                    .filter(|it| holder(&it.value).is_some())
                    .map(|it| it.id),
            );
            try_join_all(ours.iter().map(|id| self.cluster.delete(id))).await?;
        }
        // Helm deletes an object that has become a hook, after it has made the hook.
        let mut lost = Vec::from_iter(
            hooks
                .into_iter()
                .filter(|it| self.options.chart_hooks && it.is_lasting_hook()),
        );
        self.await_gone(lost.iter().map(|it| it.id.clone()).collect())
            .await?;
        let present = self
            .cluster
            .existing(lost.clone(), Detail::Metadata)
            .await?;
        lost.retain(|hook| present.iter().all(|it| it.id != hook.id));
        self.establish(lost, HELM_MANAGER).await?;
        let applied = payload.applied_objects();
        for revision in earlier {
            self.unset_leftovers(&revision.objects, &applied).await?;
        }
        Ok(())
    }

    /// Removes the fields that only the `abandoned` manifests set.
    pub(super) async fn unset_leftovers(
        &self,
        abandoned: &[Object],
        wanted: &[Object],
    ) -> Result<()> {
        let wanted: HashMap<_, _> = wanted.iter().map(|it| (&it.id, it)).collect();
        // A field of a CRD may hold data.
        let changed = abandoned.iter().filter(|old| !Crd::is(&old.id));
        let changed = changed.filter_map(|old| {
            Some((
                old.with_encoded_data(),
                wanted.get(&old.id)?.with_encoded_data(),
            ))
        });
        // Only an object from which the manifest drops anything need be read.
        let changed = Vec::from_iter(
            changed.filter(|(old, new)| !leftovers(old, &new.value, &old.value).is_empty()),
        );
        let snapshot = self
            .cluster
            .read(changed.iter().map(|(old, _)| old), Detail::Whole)
            .await?;
        for (old, new) in &changed {
            if let Some(live) = snapshot.get(&old.id).known(&old.id)? {
                let mut places = leftovers(old, &new.value, &live);
                // Had it not been the server's default, the object would have been recreated.
                places.retain(|place| !old.id.is_immutable_at(&live, place));
                let failure = || {
                    format!(
                        "after Helm, {} still has {}",
                        old.id,
                        Vec::from_iter(places.iter().map(|it| it.as_str())).join(", ")
                    )
                };
                self.cluster
                    .unset(&old.id, &places, HELM_MANAGER)
                    .await
                    .with_context(failure)?;
            }
        }
        Ok(())
    }

    /// For a release that is adopted.
    pub(super) async fn take_fields_from_flux(&self, objects: &[Object]) -> Result<()> {
        for live in self.cluster.existing(objects, Detail::Metadata).await? {
            if let Some(entries) = flux_handed_to_helm(&live.value) {
                self.cluster.set_managers(&live.id, &entries).await?;
            }
        }
        Ok(())
    }
}
