//! Deletes the data that a plan listed, and keeps the record of what stays up to date.

use anyhow::{Result, bail};
use futures::future::try_join_all;

use crate::apply::event::StepError;
use crate::apply::runner::StepRunner;
use crate::apply::{Executor, Outcome, Skip};
use crate::error::Diagnostic;
use crate::object::{Crd, Detail, KEEP, KEEP_MANAGER, KeepMark, Object, ObjectId, holder};
use crate::plan::kept::KeptReview;
use crate::plan::{Action, ActionKind, Change, Effect, Plan, Step};

impl Executor<'_> {
    /// It comes last, when nothing that is being removed can still need a CRD, and only if all else went well.
    pub(in crate::apply) async fn purge(&self, plan: &mut Plan, outcomes: &mut [Outcome]) {
        for (at, step) in plan.steps_mut().enumerate() {
            if step.purged().next().is_none() || !outcomes[at].is_done() {
                continue;
            }
            if self.stop.is_cancelled() {
                outcomes[at] = Outcome::Interrupted;
            } else if outcomes.iter().all(Outcome::is_done) {
                if let Err(error) = self.runner(step).purge(step).await {
                    outcomes[at] = StepError::left(error).into();
                }
            } else if step.kind() == ActionKind::Purge {
                outcomes[at] = Outcome::Skipped(Skip::EarlierFailure);
            } else {
                // The result says what happened.
                let is_gone = |id| matches!(&step.action, Action::Remove { delete_first, .. } if delete_first.contains(id));
                for Change { id, effect, .. } in step
                    .changes
                    .iter_mut()
                    .filter(|it| it.effect == Effect::Purged)
                {
                    *effect = if is_gone(id) {
                        Effect::Purged
                    } else {
                        Effect::Kept
                    };
                }
                step.notes.push(format!(
                    "the purge was stopped by a failure; `bctl purge {}` does it later",
                    step.addon
                ));
            }
        }
    }

    /// Forgets what is in use again or gone, and unmarks what has reached its next release.
    pub(in crate::apply) async fn update_kept(&self) -> Result<()> {
        let update = async |review: KeptReview| {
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
        try_join_all(self.replan.kept().await?.into_iter().map(update))
            .await
            .map(drop)
    }
}

impl StepRunner<'_> {
    async fn purge(&self, step: &Step) -> Result<()> {
        self.say("purging");
        let crds = Vec::from_iter(
            step.purged()
                .filter(|id| Crd::is(id))
                .cloned()
                .map(Object::named),
        );
        for crd in self.cluster.existing(&crds, Detail::Whole).await? {
            let Some(kind) = Crd(&crd.value).stored_kind() else {
                continue;
            };
            let objects = self
                .cluster
                .objects_of(&kind, None, Detail::Metadata)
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
                    Diagnostic::new(format!(
                        "{} was not purged: it would take {} along, which the plan did not list",
                        crd.id, new.id
                    ))
                    .hint(format!(
                        "see what would go now with `bctl purge {} --dry-run`",
                        step.addon
                    ))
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
    pub async fn delete_unless_held<'i>(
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
