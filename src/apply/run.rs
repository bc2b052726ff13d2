//! Takes a plan through its phases: namespaces, CRDs, addons, removals, purges.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;
use futures::future::try_join_all;

use super::{Applied, Event, Executor, Outcome, Skip, schedule};
use crate::blueprint::HookEvent;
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
        Ok(Applied {
            plan,
            outcomes,
            run_id: None,
            undo: None,
        })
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
        // The first jobs are the steps' early CRDs, which wait for nothing. The steps themselves follow.
        let count = steps.len();
        let before = |(at, step): (usize, &Step)| {
            Vec::from_iter(
                step.after
                    .iter()
                    .map(|it| count + it)
                    .chain([at])
                    .chain(step.crds_from.keys().copied()),
            )
        };
        let mut order = Graph::from_iter(
            steps
                .iter()
                .map(|_| Vec::new())
                .chain(steps.iter().enumerate().map(before)),
        );
        for (at, step) in steps
            .iter()
            .enumerate()
            .filter(|(_, it)| has_early_hooks(it))
        {
            // The hooks may need the addon's dependencies, so they wait for each that does not need the CRDs.
            for dependency in &step.after {
                order.order_after(at, count + dependency);
            }
        }
        let crd_faults = RefCell::new(HashMap::new());
        let run = async |job: usize, blocker: Option<usize>| {
            let (at, step) = (job % count, &steps[job % count]);
            if job < count {
                if blocker.is_some() {
                    return (false, None);
                }
                let early = async {
                    if has_early_hooks(step) {
                        self.runner(step).run_commands(HookEvent::PreApply).await?;
                    }
                    self.runner(step).apply_early_crds(step).await
                };
                let Err(error) = early.await else {
                    return (true, None);
                };
                crd_faults.borrow_mut().insert(at, error);
                return (false, None);
            }
            let crd_fault = crd_faults.borrow_mut().remove(&at);
            let skip = match blocker {
                _ if self.stop.is_cancelled() => Some(Skip::Interrupted),
                // A dependant may be unable to get well until its dependency is rolled back too.
                Some(blocker)
                    if skip.is_none()
                        && crd_fault.is_none()
                        && step.kind() != ActionKind::Rollback =>
                {
                    Some(Skip::After(steps[blocker % count].addon.clone()))
                }
                _ => skip.clone(),
            };
            let result = match skip {
                Some(_) if !step.kind().is_busy() => return (false, Some((Outcome::Done, None))),
                Some(skip) => (Outcome::Skipped(skip), None),
                None => self.step(step, removals, crd_fault).await,
            };
            (result.0.is_done(), Some(result))
        };
        let weights = Vec::from_iter(steps.iter().map(|_| 0).chain(steps.iter().map(weight)));
        schedule::run(&order, &weights, run)
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    /// Also returns what a deferred step turned out to be.
    async fn step(
        &self,
        step: &Step,
        removals: &[Step],
        crd_fault: Option<anyhow::Error>,
    ) -> (Outcome, Option<Step>) {
        let (start, kind) = (Instant::now(), step.kind());
        let is_silent = !kind.is_busy()
            || kind == ActionKind::Purge
            || (kind == ActionKind::Wait && !self.waits);
        if !is_silent {
            (self.events)(Event::Started(step));
        }
        let mut replanned = None;
        let result = async {
            crd_fault.map_or(Ok(()), Err)?;
            if let Action::Deferred { from, .. } = &step.action {
                replanned = Some(self.replan.step(step, from, removals).await?);
            }
            let actual = replanned.as_ref().unwrap_or(step);
            let runner = self.runner(actual);
            if !has_early_hooks(step) {
                runner.run_commands(HookEvent::PreApply).await?;
            }
            runner.run_commands(HookEvent::PreRemove).await?;
            if replanned.is_some() {
                runner.apply_early_crds(actual).await?;
            }
            self.act(actual).await
        };
        let mut outcome = result.await.map_or_else(Outcome::from, |()| Outcome::Done);
        self.add_way_out(&mut outcome).await;
        if matches!(outcome, Outcome::Failed { .. }) {
            self.runner(step).run_failure_commands().await;
        }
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

/// Whether its `preApply` hooks run before its turn, since they come before its CRDs too.
fn has_early_hooks(step: &Step) -> bool {
    !step.early_crds.is_empty() && step.has_hook(HookEvent::PreApply)
}
