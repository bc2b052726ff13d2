//! Installs and upgrades.

use anyhow::{Context, Result};

use super::event::Setback;
use super::{Aftermath, Event, Interrupted, Task};
use crate::blueprint::OnFailure;
use crate::helm::{Deploy, Verb};
use crate::plan::{Deployment, Step};
use crate::release::{Milestone, Release};
use crate::render::hook_events;

impl Task<'_> {
    pub(super) async fn deploy(
        &self,
        step: &Step<'_>,
        deployment: &Deployment<'_>,
    ) -> Result<(), Setback> {
        self.prepare(step, deployment).await?;
        let Err(error) = self.release_and_await(step, deployment).await else {
            return Ok(());
        };
        // Going back is new work, which a run that is stopping does not start.
        if self.stop.is_cancelled() {
            return Err(Interrupted.into());
        }
        let aftermath = self
            .retreat(step)
            .await
            .unwrap_or_else(|error| Aftermath::Stranded(format!("{error:#}")));
        Err(Setback { error, aftermath })
    }

    /// All that can be done while the old release still runs.
    pub(super) async fn prepare(&self, step: &Step<'_>, deployment: &Deployment<'_>) -> Result<()> {
        match (&step.current, &step.marks) {
            (Some(current), Some(marks)) if !current.release.is_uninstalled() => {
                self.records.mark(&current.release, marks).await?
            }
            _ => {
                self.cluster
                    .ensure_namespace(&self.release.namespace)
                    .await?
            }
        }
        self.apply_crds(&step.crds).await?;
        self.apply_needed_crds(&deployment.rendered.objects).await
    }

    pub(super) async fn release_and_await(
        &self,
        step: &Step<'_>,
        deployment: &Deployment<'_>,
    ) -> Result<()> {
        let Deployment {
            takes,
            inherits,
            rendered,
            ..
        } = deployment;
        tokio::try_join!(
            self.take(self.release, takes),
            self.take(self.release, inherits)
        )?;
        let helm = self.persist(async || self.run_helm(step, deployment).await);
        // Without hooks, Helm waits for nothing.
        let has_hooks = self.options.chart_hooks
            && rendered
                .hooks
                .iter()
                .any(|hook| hook_events(hook).any(|event| event != "test"));
        let awaited = rendered
            .hooks
            .iter()
            .chain(&rendered.objects)
            .filter(|_| has_hooks);
        let released = self.explaining(awaited, helm).await;
        let (revision, before) =
            released.map_err(|error| deployment.kit.discreet(error, &rendered.objects))?;
        let payload = self.records.payload(self.release, revision).await?;
        let was_unfinished = match before {
            Some(before) => self.sweep(&before, &payload.objects).await?,
            None => false,
        };
        // Helm 3 leaves drift in custom resources as it is.
        if was_unfinished || !step.drift.is_empty() {
            self.find_and_repair(&payload.objects).await?;
        }
        self.await_ready(revision, &payload).await
    }

    /// One try. Returns the new revision's number, and the history that Helm started from.
    async fn run_helm(
        &self,
        step: &Step<'_>,
        deployment: &Deployment<'_>,
    ) -> Result<(u32, Option<Release>)> {
        let Deployment { kit, rendered, .. } = deployment;
        let (stamp, marks) = step
            .stamp
            .as_ref()
            .zip(step.marks.as_ref())
            .context("the step was not checked")?;
        let mut before = self.settle(self.release).await?;
        if let Some(uninstalled) = before.take_if(|release| release.is_uninstalled()) {
            // Helm would turn its last revision into one to roll back to.
            self.records.forget(&uninstalled).await?;
        }
        let upgraded = before
            .as_ref()
            .filter(|release| release.was_ever_deployed());
        let mut was_server_side = true;
        if let Some(release) = upgraded {
            let base = release.base().number;
            let fetched;
            let payload = match step
                .current
                .as_ref()
                .filter(|current| current.release.base().number == base)
            {
                Some(current) => &current.payload,
                None => {
                    fetched = self.records.payload(self.release, base).await?;
                    &fetched
                }
            };
            was_server_side = payload.is_server_side;
            self.safeguard(self.release, base, &payload.objects, &rendered.objects)
                .await?;
        }
        let number = before
            .as_ref()
            .map_or(1, |release| release.latest.number + 1);
        let inherited = upgraded
            .map(|release| release.latest.labels.clone())
            .unwrap_or_default();
        let (verb, doing, later_hooks) = match upgraded {
            Some(_) => (Verb::Upgrade, "upgrading", "post-upgrade"),
            None => (Verb::Install, "installing", "post-install"),
        };
        let deploy = Deploy {
            verb,
            package: kit.package(),
            conduct: self.conduct(was_server_side),
            labels: stamp.onto(&inherited, marks, number).into_iter().collect(),
            post_render: rendered.post_render.as_deref(),
            // Otherwise bctl waits, which is quicker and holds no slot.
            wait: self.waits
                && self.options.wait
                && self.options.chart_hooks
                && rendered.has_hook(&[later_hooks]),
            validate: rendered.has_list,
            stop: self.stop(),
        };
        let _slot = self.slots.take(1).await?;
        self.check_stop()?;
        self.say(doing);
        for warning in self.helm.deploy(self.release, deploy).await? {
            (self.events)(Event::Warned {
                step,
                warning: &kit.discreet(anyhow::Error::msg(warning), &[]).to_string(),
            });
        }
        Ok((number, before))
    }

    /// After a failure, goes back to the last good revision if the addon wants that and has one.
    async fn retreat(&self, step: &Step<'_>) -> Result<Aftermath> {
        let known = step
            .current
            .as_ref()
            .filter(|current| !current.release.is_uninstalled())
            .map(|current| current.release.latest.number);
        let Some(release) = self.records.release(self.release).await? else {
            return Ok(Aftermath::AsBefore);
        };
        let latest = &release.latest;
        if Some(latest.number) == known || !latest.has(Milestone::Made) {
            return Ok(Aftermath::AsBefore);
        }
        self.records
            .label(
                self.release,
                latest.number,
                [Milestone::Failed.at(latest.number)],
            )
            .await?;
        match release
            .last_good(latest.number - 1)
            .filter(|_| self.options.on_failure == OnFailure::Rollback)
        {
            Some(good) => self
                .roll_back(self.release, good.number)
                .await
                .map(|()| Aftermath::RolledBack { to: good.number }),
            None => self.settle(self.release).await.map(|_| Aftermath::Left),
        }
    }
}
