//! Changes one cluster: takes the lock, plans, gets approval, and applies.

use std::num::NonZero;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use super::Session;
use super::journal::Journal;
use super::planner::Replanner;
use crate::apply::{Applied, Event, Executor, Interrupted, Slots};
use crate::error::Diagnostic;
use crate::plan::{Intent, Plan, Removal, Step};
use crate::release::{RunCommand, RunOutcome, RunRecord};

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub waits: bool,

    /// Whether it must not go ahead unless it is recorded, as for a soak.
    pub needs_history: bool,
    /// The most Helm processes that change one cluster at once.
    pub concurrency: NonZero<u16>,
    /// How long to wait for another run to finish.
    pub lock_timeout: Duration,
    /// Once cancelled, nothing new starts.
    pub stop: &'a CancellationToken,
    pub events: &'a dyn Fn(Event<'_>),
}

/// What came of showing a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Given,
    Refused,
    /// It goes ahead unless it has hazards.
    NotAsked,
}

impl Session {
    pub async fn apply(
        &self,
        intent: &Intent,
        run: Run<'_>,
        review: impl AsyncFn(&Plan) -> Result<Consent>,
    ) -> Result<Applied> {
        self.renderer.helm.program()?;
        let intent = &intent.on(&self.desired);
        let approved = async {
            (run.events)(Event::Planning);
            let (plan, history, _) = tokio::join!(
                self.plan(intent),
                self.stored_history(),
                self.invoker.working_tree()
            );
            let (plan, history) = (plan?, history?);

            check_consent(&plan, intent, review(&plan).await?)?;
            anyhow::Ok((plan, history))
        };
        let work = async |executor: &Executor<'_>| {
            let (plan, history) = run
                .stop
                .run_until_cancelled(Box::pin(approved))
                .await
                .ok_or(Interrupted)??;
            let journal = &mut Journal::new(self, history, run.events);
            journal
                .catch_up(&Vec::from_iter(
                    plan.steps()
                        .flat_map(Step::old_releases)
                        .map(|it| &*it.release),
                ))
                .await?;
            let command = match intent.removal {
                Removal::Unwanted | Removal::Nothing => RunCommand::Apply,
                Removal::Everything => RunCommand::Destroy,
                Removal::Kept => RunCommand::Purge,
            };
            if !plan.has_changes() {
                if command == RunCommand::Apply {
                    self.advance_commit(journal).await?;
                }
                return executor.apply(plan).await;
            }
            let record = self.new_record(command, None, Vec::new()).await;
            let (mut applied, record) =
                Box::pin(self.apply_recorded(executor, journal, plan, record, &run)).await?;
            if intent.is_atomic && !applied.is_success() && !run.stop.is_cancelled() {
                Box::pin(self.undo_at_once(executor, journal, &record, &run, &mut applied)).await;
            }
            Ok(applied)
        };
        self.locked(intent, &run, work).await
    }

    /// Applies a plan that has changes, and gives its completed `record`.
    pub(super) async fn apply_recorded(
        &self,
        executor: &Executor<'_>,
        journal: &mut Journal<'_>,
        plan: Plan,
        mut record: RunRecord,
        run: &Run<'_>,
    ) -> Result<(Applied, RunRecord)> {
        record.has_changed_namespaces = !plan.namespaces.is_empty();
        record.changes = plan
            .steps()
            .filter_map(|it| self.change_record(it, None))
            .collect();
        journal.begin(&record).await;
        if let Some(obstacle) = journal.obstacle().filter(|_| run.needs_history) {
            let fault = Diagnostic::new(format!(
                "nothing was changed: a soak needs the history of runs, which cannot be written: {obstacle}"
            ));
            bail!(fault.hint(format!(
                "let the account get, create and patch {} in {}",
                self.records.plural(),
                self.lock_namespace
            )));
        }
        let mut applied = match executor.apply(plan).await {
            Ok(applied) => applied,
            Err(error) => {
                record
                    .changes
                    .iter_mut()
                    .for_each(|it| it.outcome = RunOutcome::Skipped);
                journal
                    .end(
                        RunRecord {
                            outcome: RunOutcome::Failed,
                            ..record
                        },
                        false,
                    )
                    .await;
                return Err(error);
            }
        };
        let ended = applied.plan.steps().zip(&applied.outcomes);
        record.changes = ended
            .filter_map(|(step, outcome)| self.change_record(step, Some(outcome)))
            .collect();
        record.outcome = match applied.is_success() {
            true => RunOutcome::Done,
            false if run.stop.is_cancelled() => RunOutcome::Interrupted,
            false => RunOutcome::Failed,
        };
        let has_waited = run.waits
            && applied
                .plan
                .steps()
                .all(|it| it.options.wait || !it.kind().is_change());
        let record = journal
            .end(record, applied.is_success() && has_waited)
            .await;
        applied.run_id = record.id.clone().filter(|_| journal.obstacle().is_none());
        Ok((applied, record))
    }

    /// A commit that changes nothing is applied all the same, and an older one that is still queued must not follow it.
    async fn advance_commit(&self, journal: &mut Journal<'_>) -> Result<()> {
        let Ok(Some(tree)) = self.invoker.working_tree().await else {
            return Ok(());
        };
        let is_news = match &journal.history.commit {
            Some(last) => *last != tree.commit && !tree.is_older_than(last).await?,
            None => true,
        };
        if is_news {
            journal
                .edit(|history| history.commit = Some(tree.commit.clone()))
                .await;
        }
        Ok(())
    }

    pub(super) async fn locked<T>(
        &self,
        intent: &Intent,
        run: &Run<'_>,
        work: impl AsyncFnOnce(&Executor<'_>) -> Result<T>,
    ) -> Result<T> {
        let executor = Executor {
            owner: &self.site.owner,
            cluster: &self.cluster,
            records: &self.records,
            helm: &self.renderer.helm,
            waits: run.waits,
            stop: run.stop,
            events: run.events,
            slots: Slots::new(run.concurrency),
            replan: &Replanner {
                session: self,
                intent,
            },
        };
        executor
            .locked(&self.lock_namespace, run.lock_timeout, work(&executor))
            .await
    }
}

/// If there are `expected` ids, the plan must have one of them.
pub(super) fn check_expected(plan: &Plan, expected: &[String]) -> Result<()> {
    if !expected.is_empty() && !expected.iter().any(|id| plan.id.is(id)) {
        let (id, expected) = (&plan.id, expected.join(" or "));
        let fault = Diagnostic::new(format!(
            "nothing was changed: the plan is now {id}, not {expected}"
        ));
        bail!(fault.hint("the blueprint, a chart, a release or the flags have changed since; run `bctl plan` and review it again"));
    }
    Ok(())
}

pub(super) fn check_consent(plan: &Plan, intent: &Intent, consent: Consent) -> Result<()> {
    match consent {
        Consent::Refused => bail!("nothing was changed"),
        Consent::NotAsked if !intent.accepts_hazards && !plan.hazards.is_empty() => {
            let fault =
                Diagnostic::new(format!("nothing was changed: {}", plan.hazards.join("; ")));
            bail!(fault.hint("if that is what you want, pass --yes"))
        }
        Consent::Given | Consent::NotAsked => Ok(()),
    }
}
