//! Installs and upgrades.

use std::sync::Arc;

use anyhow::{Error, Result};

use crate::apply::event::StepError;
use crate::apply::runner::StepRunner;
use crate::apply::{Event, Interrupted, Recovery};
use crate::blueprint::OnFailure;
use crate::helm::{Deploy, Verb};
use crate::object::{ObjectId, hook_events};
use crate::plan::{RenderedRelease, Step};
use crate::release::{Release, RevisionFlag, Status};

impl StepRunner<'_> {
    pub async fn deploy(&self, step: &Step, new: &RenderedRelease) -> Result<(), StepError> {
        self.prepare(new).await?;
        let Err(error) = self.release_and_await(step, new).await else {
            return Ok(());
        };
        let recovery = self.recover(new).await;
        Err(StepError::recovered(
            if self.stop.is_cancelled() {
                Interrupted.into()
            } else {
                error
            },
            recovery,
        ))
    }

    /// All that can be done while the old release still runs.
    pub async fn prepare(&self, new: &RenderedRelease) -> Result<()> {
        match new
            .from
            .current
            .as_ref()
            .filter(|it| !it.release.is_uninstalled())
        {
            Some(current) => {
                self.records
                    .mark(&current.release, &new.owner_labels)
                    .await?
            }
            None => {
                self.cluster
                    .ensure_namespace(&self.release.namespace)
                    .await?
            }
        }
        self.apply_crds(&new.crds).await?;
        self.apply_needed_crds(&new.rendered.objects).await
    }

    pub async fn release_and_await(&self, step: &Step, new: &RenderedRelease) -> Result<()> {
        let (rendered, adopted) = (&new.rendered, || new.adoptions.iter().map(|it| &it.id));
        self.check_stop()?;
        self.adopt(self.release, adopted()).await?;
        for old in &new.from.replaced {
            let shared = old
                .payload
                .objects
                .iter()
                .filter(|it| new.handed_over.contains(&it.id));
            self.safeguard(
                self.release,
                &Vec::from_iter(shared.cloned()),
                &rendered.objects,
            )
            .await?;
        }
        let post_render = rendered.post_render(new.is_final)?;
        let helm = self.retry(async || self.run_helm(new, post_render.as_deref()).await);
        // Without hooks, Helm waits for nothing.
        let has_hooks = self.options.chart_hooks
            && rendered
                .hooks
                .iter()
                .flat_map(hook_events)
                .any(|it| it != "test");
        let awaited = rendered
            .hooks
            .iter()
            .chain(&rendered.objects)
            .filter(|_| has_hooks);
        let released = self.explaining(awaited, helm).await;
        let (revision, before) =
            released.map_err(|error| rendered.chart.redact(error, &rendered.objects))?;
        let payload = Arc::new(self.records.payload(self.release, revision).await?);
        let was_unfinished = match before {
            Some(before) => self.sweep(&before, &payload.objects).await?,
            None => false,
        };
        for old in &new.from.replaced {
            self.unset_leftovers(&old.payload.objects, &payload.objects)
                .await?;
        }
        // Helm 3 leaves drift in custom resources as it is, and one that it takes over.
        if was_unfinished
            || !step.drift.is_empty()
            || adopted().chain(&new.takes_back).any(ObjectId::is_custom)
        {
            self.read_back_and_repair(&payload).await?;
        }
        self.await_ready(revision, &payload).await
    }

    /// One try. Returns the new revision's number, and the history that Helm started from.
    async fn run_helm(
        &self,
        new: &RenderedRelease,
        post_render: Option<&str>,
    ) -> Result<(u32, Option<Release>)> {
        let rendered = &new.rendered;
        let mut before = self.settle(self.release).await?;
        if let Some(uninstalled) = before.take_if(|release| release.is_uninstalled()) {
            // Helm would turn its last revision into one to roll back to.
            self.records.forget(&uninstalled).await?;
        }
        let upgraded = before
            .as_ref()
            .filter(|release| release.was_ever_deployed());
        let mut was_server_side = true;
        if let Some(base) = upgraded.map(|release| release.base().number) {
            let payload = match new
                .from
                .current
                .as_ref()
                .filter(|it| it.release.base().number == base)
            {
                Some(current) => current.payload.clone(),
                None => self.records.payload(self.release, base).await?.into(),
            };
            was_server_side = payload.is_server_side;
            self.safeguard_revision(self.release, base, &payload.objects, &rendered.objects)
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
        let has_later_hooks = rendered
            .hooks
            .iter()
            .flat_map(hook_events)
            .any(|it| it == later_hooks);
        let deploy = Deploy {
            verb,
            package: rendered.chart.package(),
            flags: self.flags(was_server_side),
            labels: new
                .labels
                .onto(&inherited, &new.owner_labels, number)
                .into_iter()
                .collect(),
            post_render,
            // Otherwise bctl waits, which is quicker and holds no slot.
            wait: self.waits && self.options.wait && self.options.chart_hooks && has_later_hooks,
            validate: rendered.has_list,
            stop: self.stop(),
        };
        let _slot = self.slots.take(1).await?;
        self.check_stop()?;
        self.say(doing);
        for warning in self.helm.deploy(self.release, deploy).await? {
            let warning = &rendered.chart.redact(Error::msg(warning), &[]).to_string();
            (self.events)(Event::Warned {
                addon: self.addon,
                warning,
            });
        }
        Ok((number, before))
    }

    /// After a failure, rolls back to the last good revision if the addon wants that and has one.
    async fn recover(&self, new: &RenderedRelease) -> Result<Recovery> {
        let known = new
            .from
            .standing()
            .next()
            .map(|it| it.release.latest.number);
        let is_new = |it: &Release| {
            Some(it.latest.number) != known
                && it.latest.has(RevisionFlag::Made)
                && !it.is_uninstalled()
        };
        let Some(release) = self.records.release(self.release).await?.filter(is_new) else {
            self.give_back(&new.adoptions).await?;
            return Ok(Recovery::AsBefore);
        };
        // Going back is new work, which a run that is stopping does not start.
        let (latest, goes_on) = (&release.latest, !self.stop.is_cancelled());
        let good = release
            .last_good(latest.number - 1)
            .filter(|_| goes_on && self.options.on_failure == OnFailure::Rollback);
        if good.is_some() || latest.status != Status::Deployed {
            self.give_back(&new.adoptions).await?;
        }
        if !goes_on {
            return Ok(Recovery::Left);
        }
        self.records
            .label(
                self.release,
                latest.number,
                [RevisionFlag::Failed.at(latest.number)],
            )
            .await?;
        let Some(good) = good else {
            return self.settle(self.release).await.map(|_| Recovery::Left);
        };
        let spared = &Vec::from_iter(new.adoptions.iter().map(|it| it.id.clone()));
        StepRunner { spared, ..*self }
            .roll_back(good.number)
            .await?;
        Ok(Recovery::RolledBack { to: good.number })
    }
}
