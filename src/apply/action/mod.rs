//! A file for each action.

mod deploy;
mod in_place;
mod purge;
mod relocate;
mod remove;
mod rollback;

use super::Executor;
use super::event::StepError;
use crate::apply::action::remove::RecordsAfterRemoval;
use crate::plan::{Action, Reason, Step};

impl Executor<'_> {
    pub(super) async fn act(&self, step: &Step) -> Result<(), StepError> {
        let runner = self.runner(step);
        for old in step.old_releases() {
            Box::pin(runner.finish_recreation(&old.release, &old.payload.successors)).await?;
        }
        if !step.terminating.is_empty() {
            runner.await_gone(step.terminating.clone()).await?;
            self.cluster.refresh_apis().await?;
        }
        Box::pin(runner.remember_crds()).await?;
        if !step.rotated.is_empty() {
            Box::pin(runner.record_rotations(&step.rotated)).await?;
        }
        if step
            .reasons
            .iter()
            .any(|it| matches!(it, Reason::Adopted(_)))
        {
            for old in step.old_releases() {
                Box::pin(runner.take_fields_from_flux(&old.payload.objects)).await?;
            }
        }
        for old in step.old_releases().into_iter().filter(|_| step.suspends) {
            self.records.set_suspended(&old.release, true).await?;
        }
        match &step.action {
            Action::Install(new) | Action::Upgrade(new) => Box::pin(runner.deploy(step, new)).await,
            Action::Move(new) => Box::pin(runner.relocate(step, new)).await,
            Action::Adopt(it)
            | Action::Repair(it)
            | Action::Relabel(it)
            | Action::Wait(it)
            | Action::Unchanged(it) => Box::pin(runner.keep_in_place(step, it)).await,
            Action::Remove { delete_first, .. } => {
                let records = if step.suspends {
                    RecordsAfterRemoval::Kept
                } else {
                    RecordsAfterRemoval::Deleted
                };
                Box::pin(runner.remove(delete_first, records))
                    .await
                    .map_err(StepError::left)
            }
            Action::Disown(_) => Ok(runner.disown().await?),
            Action::RollBack { to, .. } => Box::pin(runner.roll_back(*to))
                .await
                .map_err(StepError::left),
            // A purge has a phase of its own, and a deferred step is replaced before it gets here.
            Action::Purge | Action::Deferred { .. } | Action::Suspended(_) | Action::Keep(_) => {
                Ok(())
            }
        }
    }
}
