//! Goes back on a run: at once for `--atomic`, or later.

use anyhow::{Result, bail};

use super::invoker::new_run_id;
use super::journal::Journal;
use super::redact::redact;
use super::run::check_consent;
use super::{Consent, Run, Session};
use crate::apply::{Applied, Executor};
use crate::error::Diagnostic;
use crate::object::Read;
use crate::plan::{Intent, Plan, decide_undo};
use crate::release::{History, RunCommand, RunOutcome, RunRecord};

impl Session {
    /// What [`Self::undo`] would do. `None` if the cluster has no such run.
    pub async fn plan_undo(&self, id: &str, intent: &Intent) -> Result<Option<Plan>> {
        let (history, releases) = tokio::try_join!(self.known_history(), self.records.releases())?;
        let Some(mut undone) = history.run(id).cloned() else {
            return Ok(None);
        };
        if undone.outcome == RunOutcome::Unfinished {
            let owned = Vec::from_iter(
                releases
                    .iter()
                    .filter(|it| it.owner_labels_of(&self.site.owner).is_some()),
            );
            undone
                .changes
                .iter_mut()
                .for_each(|it| it.read_back(&owned));
        }
        self.way_back(intent, &history, &undone, true)
            .await
            .map(Some)
    }

    /// Returns each addon that a run changed, and suspends it. `None` if the cluster has no such run.
    pub async fn undo(
        &self,
        id: &str,
        reason: Option<&str>,
        intent: &Intent,
        run: Run<'_>,
        review: impl AsyncFn(&Plan) -> Result<Consent>,
    ) -> Result<Option<Applied>> {
        let work = async |executor: &Executor<'_>| {
            let (history, releases) =
                tokio::try_join!(self.known_history(), self.records.releases())?;
            let journal = &mut Journal::new(self, Read::Present(history), run.events);
            journal.catch_up(&Vec::from_iter(&releases)).await?;
            let Some(undone) = journal.history.run(id) else {
                return Ok(None);
            };
            let plan = self
                .way_back(intent, &journal.history, undone, true)
                .await?;
            if !plan.has_changes() {
                let is_undone = journal
                    .history
                    .runs
                    .iter()
                    .any(|it| it.undoes == undone.id && it.outcome == RunOutcome::Done);
                if !is_undone && !plan.warnings.is_empty() {
                    bail!(Diagnostic::new(format!(
                        "nothing more of the run {id} can be undone:\n  {}",
                        plan.warnings.join("\n  ")
                    )));
                }
                return executor.apply(plan).await.map(Some);
            }
            check_consent(&plan, intent, review(&plan).await?)?;
            let record = RunRecord {
                undoes: Some(id.into()),
                ..self
                    .new_record(RunCommand::Rollback, reason, Vec::new())
                    .await
            };
            Ok(Some(
                self.apply_recorded(executor, journal, plan, record, &run)
                    .await?
                    .0,
            ))
        };
        self.locked(intent, &run, work).await
    }

    /// Undoes the run that has just `failed`, and adds to its result how that went. The next apply tries again.
    pub(super) async fn undo_at_once(
        &self,
        executor: &Executor<'_>,
        journal: &mut Journal<'_>,
        undone: &RunRecord,
        run: &Run<'_>,
        failed: &mut Applied,
    ) {
        let undo = async {
            self.cluster.refresh_apis().await?;
            let plan = self
                .way_back(&Intent::default(), &journal.history, undone, false)
                .await?;
            if !plan.has_changes() {
                return executor.apply(plan).await;
            }
            let record = RunRecord {
                id: Some(new_run_id()),
                undoes: undone.id.clone(),
                ..self
                    .new_record(RunCommand::Rollback, None, Vec::new())
                    .await
            };
            Ok(self
                .apply_recorded(
                    executor,
                    journal,
                    plan,
                    record,
                    &Run {
                        needs_history: false,
                        ..*run
                    },
                )
                .await?
                .0)
        };
        match undo.await {
            Ok(undo) => failed.undo = Some(undo.into()),
            Err(error) => failed
                .plan
                .warnings
                .push(format!("the run was not undone: {error:#}")),
        }
    }

    async fn way_back(
        &self,
        intent: &Intent,
        history: &History,
        undone: &RunRecord,
        suspends: bool,
    ) -> Result<Plan> {
        let mut plan = self
            .answer(|facts| decide_undo(self.goal(intent), facts, history, undone, suspends))
            .await?;
        redact(plan.steps_mut().collect(), intent.diffs, self.secrets());
        Ok(plan)
    }
}
