//! Takes a plan through its phases: namespaces, addons, removals, purges.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;
use futures::future::try_join_all;

use super::event::Setback;
use super::{Aftermath, Applied, Event, OnSignal, Operator, Outcome, Skip, Task, remove, schedule};
use crate::blueprint::Options;
use crate::plan::{Action, Effect, Plan, Planner, Step};
use crate::release::Milestone;

/// Starting Helm costs about as much as applying this many objects.
const HELM_WEIGHT: usize = 10;

impl Operator<'_> {
    /// A step's failure is an outcome. An error means that no step was started.
    pub async fn apply<'p>(
        &self,
        planner: &Planner<'p>,
        mut plan: Plan<'p>,
    ) -> Result<Applied<'p>> {
        let manager = plan.site.owner.slug();
        try_join_all(
            plan.namespaces
                .iter()
                .map(|change| self.cluster.apply(&change.object, &manager)),
        )
        .await?;
        let (addons, removals) = plan
            .steps
            .split_at(plan.steps.partition_point(|step| step.wanted.is_some()));
        let complete = async |step: &Step<'p>| planner.complete(step, removals).await;
        let mut results = self.phase(&complete, addons, None).await;
        let has_failed = !results.iter().all(|(outcome, _)| outcome.is_done());
        results.extend(
            self.phase(
                &complete,
                removals,
                has_failed.then_some(Skip::EarlierFailure),
            )
            .await,
        );
        let mut outcomes = Vec::new();
        for (step, (outcome, completed)) in plan.steps.iter_mut().zip(results) {
            if let Some(completed) = completed {
                *step = completed;
            }
            outcomes.push(outcome);
        }
        self.purge(&mut plan.steps, &mut outcomes).await;
        if let Some(step) = plan.steps.iter().find(|step| step.action.is_change())
            && let Err(error) = self.update_kept().await
        {
            // Whoever reads the records holds them against the cluster, so one that is out of date misleads nobody.
            (self.events)(Event::Warned {
                step,
                warning: &format!("{error:#}"),
            });
        }
        Ok(Applied { plan, outcomes })
    }

    async fn phase<'p>(
        &self,
        complete: &impl AsyncFn(&Step<'p>) -> Result<Step<'p>>,
        steps: &[Step<'p>],
        skip: Option<Skip>,
    ) -> Vec<(Outcome, Option<Step<'p>>)> {
        let mut by_addon = HashMap::<&str, Vec<usize>>::new();
        steps
            .iter()
            .enumerate()
            .for_each(|(index, step)| by_addon.entry(&step.addon).or_default().push(index));
        let before = |step: &Step<'_>| {
            step.after
                .iter()
                .filter_map(|addon| by_addon.get(addon.as_str()))
                .flatten()
                .copied()
                .collect()
        };
        let weight = |step: &Step<'_>| {
            step.deployment.as_ref().map_or(0, |it| {
                HELM_WEIGHT * (1 + step.crds.len()) + it.rendered.objects.len()
            })
        };
        let (before, weights) = (
            Vec::from_iter(steps.iter().map(before)),
            Vec::from_iter(steps.iter().map(weight)),
        );
        schedule::run(&before, &weights, async |index, blocker: Option<usize>| {
            let step = &steps[index];
            let skip = match blocker {
                _ if self.stop.is_cancelled() => Some(Skip::Interrupted),
                Some(blocker) if skip.is_none() => Some(Skip::After(steps[blocker].addon.clone())),
                _ => skip.clone(),
            };
            let result = match skip {
                Some(_) if is_idle(step) => return (false, (Outcome::Done, None)),
                Some(skip) => (Outcome::Skipped(skip), None),
                None => self.step(complete, step).await,
            };
            (result.0.is_done(), result)
        })
        .await
    }

    async fn step<'p>(
        &self,
        complete: &impl AsyncFn(&Step<'p>) -> Result<Step<'p>>,
        step: &Step<'p>,
    ) -> (Outcome, Option<Step<'p>>) {
        let start = Instant::now();
        let is_silent = is_idle(step)
            || step.action == Action::Purge
            || (step.action == Action::Wait && !self.waits);
        if !is_silent {
            (self.events)(Event::Started(step));
        }
        let mut completed = None;
        let result = async {
            if !step.known_after.is_empty() {
                completed = Some(complete(step).await?);
            }
            self.act(completed.as_ref().unwrap_or(step)).await
        };
        let outcome = result.await.map_or_else(Outcome::from, |()| Outcome::Done);
        if !is_silent {
            (self.events)(Event::Finished {
                step: completed.as_ref().unwrap_or(step),
                outcome: &outcome,
                took: start.elapsed(),
            });
        }
        (outcome, completed)
    }

    pub(super) fn task<'t>(&'t self, step: &'t Step<'_>, options: &'t Options) -> Task<'t> {
        Task {
            operator: self,
            release: &step.release,
            options,
            addon: &step.addon,
            spared: &[],
            on_signal: OnSignal::Stop,
        }
    }

    async fn act(&self, step: &Step<'_>) -> Result<(), Setback> {
        let options = remove::options_of(step);
        let left = step
            .changes
            .iter()
            .filter(|it| matches!(it.effect, Effect::LeftTo(_)));
        let spared = Vec::from_iter(left.map(|it| it.id.clone()));
        let task = Task {
            spared: &spared,
            ..self.task(step, &options)
        };
        if !step.terminating.is_empty() {
            task.await_gone(step.terminating.clone()).await?;
            self.cluster.refresh_apis().await?;
        }
        Box::pin(task.remember_crds(step)).await?;
        match (step.action, &step.deployment) {
            (Action::Suspended | Action::Keep | Action::Purge, _) => Ok(()),
            (Action::Remove, _) => {
                let remove = async {
                    task.await_gone(task.delete_unless_held(&step.delete_first).await?)
                        .await?;
                    task.remove().await
                };
                Box::pin(remove).await.map_err(|error| Setback {
                    error,
                    aftermath: Aftermath::Left,
                })
            }
            (Action::Move, Some(deployment)) => Box::pin(task.relocate(step, deployment)).await,
            (_, Some(deployment)) => Box::pin(task.deploy(step, deployment)).await,
            (_, None) => Box::pin(task.keep_in_place(step)).await,
        }
    }
}

impl Task<'_> {
    /// All that a step does short of a new revision: CRDs, labels, repair, and waiting.
    async fn keep_in_place(&self, step: &Step<'_>) -> Result<(), Setback> {
        let (Some(current), Some(marks)) = (&step.current, &step.marks) else {
            return Ok(());
        };
        let latest = &current.release.latest;
        self.apply_crds(&step.crds).await?;
        self.records.mark(&current.release, marks).await?;
        if let Some(stamp) = &step.stamp {
            self.records
                .label(
                    self.release,
                    latest.number,
                    stamp.onto(&latest.labels, marks, latest.number),
                )
                .await?;
        }
        let has_repaired = self.repair(&step.drift).await?;
        if has_repaired || (!latest.has(Milestone::Ready) && step.action != Action::Unchanged) {
            let left = |error| Setback {
                error,
                aftermath: Aftermath::Left,
            };
            self.await_ready(latest.number, &current.payload)
                .await
                .map_err(left)?;
        }
        Ok(())
    }
}

fn is_idle(step: &Step<'_>) -> bool {
    matches!(
        step.action,
        Action::Unchanged | Action::Suspended | Action::Keep
    )
}
