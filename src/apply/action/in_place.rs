//! All that a step does short of a new revision: CRDs, labels, repair, and waiting.

use anyhow::Result;
use futures::future::try_join_all;

use crate::apply::event::StepError;
use crate::apply::hooks::HookPhase;
use crate::apply::runner::StepRunner;
use crate::blueprint::HookEvent;
use crate::object::{ApplyMethod, Difference, HELM_MANAGER, Object, ObjectId};
use crate::observe::Drift;
use crate::plan::{InPlace, Step};
use crate::release::{Edit, RevisionFlag, StoredRelease};

impl StepRunner<'_> {
    pub async fn keep_in_place(&self, step: &Step, in_place: &InPlace) -> Result<(), StepError> {
        let InPlace {
            current,
            owner_labels,
            labels,
            crds,
        } = in_place;
        let latest = &current.release.latest;
        let owes_hooks =
            self.has_command(HookEvent::PostApply) || latest.has(RevisionFlag::OwesPostApply);
        self.records
            .label(
                self.release,
                latest.number,
                owes_hooks.then(|| RevisionFlag::OwesPostApply.at(latest.number)),
            )
            .await?;
        self.apply_crds(crds).await?;
        self.records.mark(&current.release, owner_labels).await?;
        self.records
            .label(
                self.release,
                latest.number,
                labels.onto(&latest.labels, owner_labels, latest.number),
            )
            .await?;
        let is_ready = latest.has(RevisionFlag::Ready);
        if !is_ready && latest.has(RevisionFlag::Made) {
            self.sweep_behind(current).await.map_err(StepError::left)?;
        }
        let applied = Vec::from_iter(
            step.repairs()
                .filter(|it| it.patch.is_none())
                .map(|it| it.object.clone()),
        );
        self.make_way(
            self.update(ApplyMethod::ServerSide, &applied, &applied),
            Some(&current.release),
            latest.number,
        )
        .await?;
        if (step.repairs_drift() && self.repair(&step.drift).await?) || !is_ready || owes_hooks {
            let owed =
                HookPhase::owed_by(latest, &current.payload).filter(|_| self.options.chart_hooks);
            let ready = self
                .await_ready(latest.number, &current.payload, owed.as_ref())
                .await;
            ready.map_err(StepError::left)?;
        }
        Ok(())
    }

    /// The run that made the revision may have died before it had read the cluster back.
    async fn sweep_behind(&self, StoredRelease { release, payload }: &StoredRelease) -> Result<()> {
        let mut earlier = Vec::new();
        for revision in release.revisions().skip(1) {
            earlier.push(
                self.records
                    .payload(self.release, revision.number)
                    .await?
                    .into(),
            );
            if revision.has(RevisionFlag::Ready) || !revision.has(RevisionFlag::Made) {
                break;
            }
        }
        self.sweep(&earlier, payload).await
    }

    /// Gives each revision that has a rotated Secret value its successor.
    pub async fn record_rotations(&self, rotated: &[(ObjectId, Difference)]) -> Result<()> {
        let edit = |object: &Object| {
            let mut secret = object.with_encoded_data();
            let has_old =
                |it: &&Difference| secret.value.pointer(it.place.as_str()) == Some(&it.wanted);
            let own = Vec::from_iter(
                rotated
                    .iter()
                    .filter(|(id, _)| *id == object.id)
                    .map(|(_, it)| it)
                    .filter(has_old),
            );
            if own.is_empty() {
                return Edit::Leave;
            }
            secret.take_live_values(own);
            Edit::Replace(secret.value_mut().take())
        };
        for revision in self.existing(self.release).await?.revisions() {
            self.rewrite(self.release, revision.number, edit, &[])
                .await?;
        }
        Ok(())
    }

    /// Puts objects back as stored, with no hook. Returns whether there were any.
    pub async fn repair(&self, drift: &[Drift]) -> Result<bool> {
        let repairs = || drift.iter().filter_map(|it| it.repair.as_ref());
        if repairs().next().is_none() {
            return Ok(false);
        }
        self.say("repairing");
        self.await_gone(
            drift
                .iter()
                .filter(|it| it.is_terminating)
                .map(|it| it.id.clone())
                .collect(),
        )
        .await?;
        self.safeguard(
            self.release,
            &[],
            &Vec::from_iter(repairs().map(|it| it.object.clone())),
        )
        .await?;
        let applied = repairs()
            .filter(|it| it.patch.is_none())
            .map(|it| &it.object);
        let (namespaces, others) = applied.partition(|it| it.id.is_namespace());
        self.establish(namespaces, HELM_MANAGER).await?;
        self.establish(others, HELM_MANAGER).await?;
        let patches = repairs().filter_map(|it| {
            Some(
                self.cluster
                    .merge(&it.object.id, it.patch.as_ref()?, HELM_MANAGER),
            )
        });
        try_join_all(patches).await?;
        Ok(true)
    }
}
