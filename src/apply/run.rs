//! Takes a plan through its phases: namespaces, addons, removals, purges.

use std::time::Instant;

use anyhow::Result;
use futures::future::try_join_all;

use super::{Applied, Event, Executor, Outcome, Skip, schedule};
use crate::graph::Graph;
use crate::plan::{Action, ActionKind, Plan, Step};

/// Starting Helm costs about as much as applying this many objects.
const HELM_WEIGHT: usize = 10;

impl Executor<'_> {
    /// A step's failure is an outcome. An error means that no step was started.
    pub async fn apply(&self, mut plan: Plan) -> Result<Applied> {
        let manager = plan.site.owner.slug();
        try_join_all(
            plan.namespaces
                .iter()
                .map(|it| self.cluster.apply(&it.object, &manager)),
        )
        .await?;
        let mut results = self.phase(&plan.addons, &plan.removals, None).await;
        let has_failed = !results.iter().all(|(outcome, _)| outcome.is_done());
        results.extend(
            self.phase(
                &plan.removals,
                &[],
                has_failed.then_some(Skip::EarlierFailure),
            )
            .await,
        );
        let mut outcomes = Vec::new();
        for (step, (outcome, replanned)) in plan.steps_mut().zip(results) {
            if let Some(replanned) = replanned {
                *step = replanned;
            }
            outcomes.push(outcome);
        }
        self.purge(&mut plan, &mut outcomes).await;
        if let Some(step) = plan.steps().find(|step| step.kind().is_change())
            && let Err(error) = self.update_kept().await
        {
            // Whoever reads the records holds them against the cluster, so one that is out of date misleads nobody.
            (self.events)(Event::Warned {
                addon: &step.addon,
                warning: &format!("{error:#}"),
            });
        }
        Ok(Applied { plan, outcomes })
    }

    async fn phase(
        &self,
        steps: &[Step],
        removals: &[Step],
        skip: Option<Skip>,
    ) -> Vec<(Outcome, Option<Step>)> {
        let weight = |step: &Step| {
            step.new_release().map_or(0, |it| {
                HELM_WEIGHT * (1 + it.crds.len()) + it.rendered.objects.len()
            })
        };
        let order = Graph::from_iter(steps.iter().map(|step| step.after.clone()));
        let run = async |at: usize, blocker: Option<usize>| {
            let step = &steps[at];
            let skip = match blocker {
                _ if self.stop.is_cancelled() => Some(Skip::Interrupted),
                Some(blocker) if skip.is_none() => Some(Skip::After(steps[blocker].addon.clone())),
                _ => skip.clone(),
            };
            let result = match skip {
                Some(_) if !step.kind().is_busy() => return (false, (Outcome::Done, None)),
                Some(skip) => (Outcome::Skipped(skip), None),
                None => self.step(step, removals).await,
            };
            (result.0.is_done(), result)
        };
        schedule::run(&order, &Vec::from_iter(steps.iter().map(weight)), run).await
    }

    /// Also returns what a deferred step turned out to be.
    async fn step(&self, step: &Step, removals: &[Step]) -> (Outcome, Option<Step>) {
        let (start, kind) = (Instant::now(), step.kind());
        let is_silent = !kind.is_busy()
            || kind == ActionKind::Purge
            || (kind == ActionKind::Wait && !self.waits);
        if !is_silent {
            (self.events)(Event::Started(step));
        }
        let mut replanned = None;
        let result = async {
            if let Action::Deferred { from, .. } = &step.action {
                replanned = Some(self.replan.step(step, from, removals).await?);
            }
            self.act(replanned.as_ref().unwrap_or(step)).await
        };
        let mut outcome = result.await.map_or_else(Outcome::from, |()| Outcome::Done);
        self.add_way_out(&mut outcome).await;
        if !is_silent {
            (self.events)(Event::Finished {
                step: replanned.as_ref().unwrap_or(step),
                outcome: &outcome,
                took: start.elapsed(),
            });
        }
        (outcome, replanned)
    }
}
