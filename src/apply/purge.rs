//! Deletes the data that a plan listed, and keeps the record of what stays up to date.

use anyhow::{Result, bail};
use futures::future::try_join_all;

use super::event::Setback;
use super::safeguard::KEEP_MANAGER;
use super::{Aftermath, Operator, Outcome, Skip, Task, remove};
use crate::cluster::{Crd, Detail, Object};
use crate::patch::{KEEP, ObjectId};
use crate::plan::{Action, Effect, Step, review};
use crate::release::{KeepMark, holder};

impl Operator<'_> {
    /// It comes last, when nothing that is being removed can still need a CRD, and only if all else went well.
    pub(super) async fn purge(&self, steps: &mut [Step<'_>], outcomes: &mut [Outcome]) {
        for index in 0..steps.len() {
            let step = &mut steps[index];
            if step.purged().next().is_none() || !outcomes[index].is_done() {
                continue;
            }
            if self.stop.is_cancelled() {
                outcomes[index] = Outcome::Interrupted;
            } else if outcomes.iter().all(Outcome::is_done) {
                let options = remove::options_of(step);
                if let Err(error) = self.task(step, &options).purge(step).await {
                    outcomes[index] = Setback {
                        error,
                        aftermath: Aftermath::Left,
                    }
                    .into();
                }
            } else if step.action == Action::Purge {
                outcomes[index] = Outcome::Skipped(Skip::EarlierFailure);
            } else {
                let purged = step
                    .changes
                    .iter_mut()
                    .filter(|it| it.effect == Effect::Purged);
                purged
                    .filter(|it| !step.delete_first.contains(&it.id))
                    .for_each(|it| it.effect = Effect::Kept);
                step.notes.push(format!(
                    "the purge was stopped by a failure; `bctl purge {}` does it later",
                    step.addon
                ));
            }
        }
    }

    /// Forgets what is in use again or gone, and unmarks what has reached its next release.
    pub(super) async fn update_kept(&self) -> Result<()> {
        let records = self.records.kept(self.owner).await?;
        if records.is_empty() {
            return Ok(());
        }
        let releases = self.records.releases().await?;
        let update = async |record| {
            let review = review(self.cluster, self.records, &releases, record).await?;
            let unmark = async |manifest: &Object| {
                let mut patch = KeepMark::None.patch();
                patch["metadata"]["annotations"][KEEP] =
                    manifest.value["metadata"]["annotations"][KEEP].clone();
                self.cluster.merge(&manifest.id, &patch, KEEP_MANAGER).await
            };
            try_join_all(review.arrived.iter().map(unmark)).await?;
            if review.is_outdated {
                self.records.store_kept(self.owner, &review.record).await?;
            }
            anyhow::Ok(())
        };
        try_join_all(records.into_iter().map(update))
            .await
            .map(drop)
    }
}

impl Task<'_> {
    async fn purge(&self, step: &Step<'_>) -> Result<()> {
        self.say("purging");
        let crds = Vec::from_iter(
            step.purged()
                .filter(|id| Crd::is(id))
                .cloned()
                .map(Object::named),
        );
        for crd in self.cluster.existing(&crds, Detail::Whole).await? {
            let objects = self
                .cluster
                .custom_objects(Crd(&crd.value), Detail::Metadata)
                .await?;
            let is_listed = |id| {
                step.losses
                    .get(&crd.id)
                    .is_some_and(|listed| listed.contains(id))
            };
            if let Some(new) = objects
                .iter()
                .find(|it| it.owner_references().is_empty() && !is_listed(&it.id))
            {
                bail!(
                    "{} was not purged: it would take {} along, which the plan did not list\nhint: see what would go now with `bctl purge {} --dry-run`",
                    crd.id,
                    new.id,
                    step.addon
                );
            }
        }
        let deleted = self.delete_unless_held(step.purged()).await?;
        // Otherwise the next install would wait for a volume or a CRD that is on its way out.
        if self.waits {
            self.await_gone(deleted).await
        } else {
            Ok(())
        }
    }

    /// A step that was planned late may have taken one over. Returns those that it deleted.
    pub(super) async fn delete_unless_held<'i>(
        &self,
        ids: impl IntoIterator<Item = &'i ObjectId>,
    ) -> Result<Vec<ObjectId>> {
        let mut free = Vec::new();
        for Object { id, value } in self.cluster.metadata_of(ids).await? {
            match holder(&value).filter(|holder| holder != self.release) {
                Some(other) if self.records.still_holds(&other, &id).await? => {}
                _ => free.push(id),
            }
        }
        self.check_stop()?;
        try_join_all(free.iter().map(|id| self.cluster.delete(id))).await?;
        Ok(free)
    }
}
