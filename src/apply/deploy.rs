//! Installs and upgrades.

use anyhow::{Context, Result};

use super::event::Setback;
use super::{Aftermath, Event, Interrupted, Task};
use crate::blueprint::OnFailure;
use crate::helm::{Deploy, Verb};
use crate::patch::ObjectId;
use crate::plan::{Deployment, Step};
use crate::release::{Milestone, Release, Status};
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
        let aftermath = self.retreat(step, deployment).await;
        let aftermath = aftermath.unwrap_or_else(|error| Aftermath::Stranded(format!("{error:#}")));
        let error = if self.stop.is_cancelled() {
            Interrupted.into()
        } else {
            error
        };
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
            takes, rendered, ..
        } = deployment;
        self.check_stop()?;
        self.take(self.release, takes.iter().map(|take| &take.id))
            .await?;
        for old in &step.replaces {
            self.pin_claims(self.release, &old.payload.objects, &rendered.objects)
                .await?;
        }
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
        for old in &step.replaces {
            self.unset_leftovers(&old.payload.objects, &payload.objects)
                .await?;
        }
        // Helm 3 leaves drift in custom resources as it is, and one that it takes over.
        let mut taken = takes.iter().map(|take| &take.id).chain(&step.takes_back);
        if was_unfinished || !step.drift.is_empty() || taken.any(ObjectId::is_custom) {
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
    async fn retreat(&self, step: &Step<'_>, deployment: &Deployment<'_>) -> Result<Aftermath> {
        let known = step
            .current
            .as_ref()
            .filter(|it| !it.release.is_uninstalled())
            .map(|it| it.release.latest.number);
        let release = self.records.release(self.release).await?;
        let is_new = |it: &Release| {
            Some(it.latest.number) != known
                && it.latest.has(Milestone::Made)
                && !it.is_uninstalled()
        };
        let Some(release) = release.filter(is_new) else {
            self.give_back(&deployment.takes).await?;
            return Ok(Aftermath::AsBefore);
        };
        // Going back is new work, which a run that is stopping does not start.
        let (latest, goes_on) = (&release.latest, !self.stop.is_cancelled());
        let good = release
            .last_good(latest.number - 1)
            .filter(|_| goes_on && self.options.on_failure == OnFailure::Rollback);
        if good.is_some() || latest.status != Status::Deployed {
            self.give_back(&deployment.takes).await?;
        }
        if !goes_on {
            return Ok(Aftermath::Left);
        }
        self.records
            .label(
                self.release,
                latest.number,
                [Milestone::Failed.at(latest.number)],
            )
            .await?;
        let Some(good) = good else {
            return self.settle(self.release).await.map(|_| Aftermath::Left);
        };
        let taken = Vec::from_iter(deployment.takes.iter().map(|take| take.id.clone()));
        Task {
            spared: &taken,
            ..*self
        }
        .roll_back(self.release, good.number)
        .await?;
        Ok(Aftermath::RolledBack { to: good.number })
    }
}
