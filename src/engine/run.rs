//! Changes one cluster: takes the lock, plans, gets approval, and applies.

use std::num::NonZero;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use super::Session;
use super::planner::Replanner;
use crate::apply::{Applied, Event, Executor, Interrupted, Slots};
use crate::error::Diagnostic;
use crate::plan::{Intent, Plan};

pub struct Run<'a> {
    pub waits: bool,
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
    /// If there are `expected` ids, the plan must have one of them.
    pub async fn apply(
        &self,
        intent: &Intent,
        expected: &[String],
        run: Run<'_>,
        review: impl AsyncFn(&Plan) -> Result<Consent>,
    ) -> Result<Applied> {
        self.renderer.helm.program()?;
        let approved = async {
            (run.events)(Event::Planning);
            let plan = self.plan(intent).await?;
            if !expected.is_empty() && !expected.iter().any(|id| plan.id.is(id)) {
                let (id, expected) = (&plan.id, expected.join(" or "));
                bail!(Diagnostic::new(format!("nothing was changed: the plan is now {id}, not {expected}"))
                    .hint("the blueprint, a chart, a release or the flags have changed since; run `bctl plan` and review it again"));
            }
            match review(&plan).await? {
                Consent::Refused => bail!("nothing was changed"),
                Consent::NotAsked if !intent.accepts_hazards && !plan.hazards.is_empty() => {
                    let fault = Diagnostic::new(format!(
                        "nothing was changed: {}",
                        plan.hazards.join("; ")
                    ));
                    bail!(fault.hint("if that is what you want, pass --yes"))
                }
                Consent::Given | Consent::NotAsked => Ok(plan),
            }
        };
        let work = async |executor: &Executor<'_>| {
            let plan = run.stop.run_until_cancelled(approved).await;
            executor.apply(plan.ok_or(Interrupted)??).await
        };
        self.locked(intent, &run, work).await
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
