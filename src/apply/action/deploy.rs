//! Installs and upgrades.

use anyhow::{Error, Result, ensure};
use futures::future::try_join_all;

use crate::apply::event::StepError;
use crate::apply::operation::HelmOperation;
use crate::apply::runner::StepRunner;
use crate::apply::verify::StartingPoint;
use crate::apply::wait::Superseded;
use crate::apply::{Event, Interrupted, Recovery};
use crate::blueprint::{HookEvent, OnFailure};
use crate::helm::{Deploy, Verb};
use crate::object::{DeletePolicy, Detail, Health, Object, ObjectId, Role, hooks_for};
use crate::observe::health::judged;
use crate::plan::{Effect, FinalRendering, RenderedRelease, Step};
use crate::release::{Edit, Payload, RawPayload, Release, RevisionFlag, RevisionLabels, Status};
use crate::render::Rendered;

/// What Helm is given.
#[derive(Clone, Copy)]
struct HelmInput<'a> {
    new: &'a RenderedRelease,
    rendered: &'a Rendered,
    labels: &'a RevisionLabels,
    /// If not, Helm's own rendering is patched.
    is_final: bool,
}

impl StepRunner<'_> {
    pub async fn deploy(&self, step: &Step, new: &RenderedRelease) -> Result<(), StepError> {
        self.prepare(new).await?;
        let Err(error) = self.release_and_await(step, new).await else {
            return Ok(());
        };
        if error.is::<Superseded>() {
            return Err(StepError::left(error));
        }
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
        try_join_all(
            new.namespaces
                .iter()
                .map(|it| self.cluster.ensure_namespace(it)),
        )
        .await?;
        self.apply_crds(&new.crds).await?;
        self.await_kinds_of(&new.rendered.objects).await
    }

    pub async fn release_and_await(&self, step: &Step, new: &RenderedRelease) -> Result<()> {
        self.check_stop()?;
        self.adopt(self.release, new.adoptions.iter().map(|it| &it.id))
            .await?;
        for old in &new.from.replaced {
            let shared = old
                .payload
                .objects
                .iter()
                .filter(|it| new.handed_over.contains(&it.id));
            self.safeguard(
                self.release,
                &Vec::from_iter(shared.cloned()),
                &new.rendered.objects,
            )
            .await?;
        }
        let (events, takes_over_hooks) = (new.hook_events(), self.takes_over_hooks(new));
        let last = self.render_again(step, new, takes_over_hooks).await?;
        let renders_again = last.is_some();
        let FinalRendering { rendered, labels } = last.unwrap_or_else(|| FinalRendering {
            rendered: new.rendered.clone(),
            labels: new.labels.clone(),
        });
        let input = HelmInput {
            new,
            rendered: &rendered,
            labels: &labels,
            is_final: new.is_final || renders_again,
        };
        let apis = self.cluster.apis().await?;
        let mut hooks = rendered.named_hooks(&self.release.namespace, &apis);
        hooks.retain(|_| self.options.chart_hooks);
        let operation = HelmOperation::new(self.release, &rendered.objects, events, &hooks);
        if takes_over_hooks {
            operation.take_over_hooks();
        }
        let helm = self.see_through(&operation, async |runner| {
            runner.run_helm(input, &operation).await
        });
        // Helm waits for hooks alone.
        let released = self
            .explaining(events.iter().flat_map(|it| hooks_for(&hooks, it)), helm)
            .await;
        let (revision, start) =
            released.map_err(|error| rendered.chart.redact(error, &rendered.objects))?;
        if renders_again || new.has_own_hooks {
            self.store_hooks(revision, &rendered).await?;
        }
        let (payload, owed) = (
            self.records.payload(self.release, revision).await?,
            operation.owed_hooks(),
        );
        for old in &new.from.replaced {
            self.unset_leftovers(&old.payload.objects, &payload.applied_objects())
                .await?;
        }
        if let Err(error) = self.verify(&start, &payload).await {
            self.fail_revision(revision, "The cluster is not as planned")
                .await?;
            return Err(error);
        }
        let result = self.await_ready(revision, &payload, owed.as_ref()).await;
        if result
            .as_ref()
            .is_err_and(|it| !it.is::<Superseded>() && !self.stop.is_cancelled())
            && (owed.is_some() || self.has_lost_job(&payload).await?)
        {
            self.fail_revision(revision, "Not ready, or a hook failed")
                .await?;
        }
        result
    }

    /// `None` if the plan's rendering is final, or if Helm's own will do.
    async fn render_again(
        &self,
        step: &Step,
        new: &RenderedRelease,
        takes_over_hooks: bool,
    ) -> Result<Option<FinalRendering>> {
        let is_needed = takes_over_hooks || new.keeps_live_values || self.recreates();
        if new.is_final || !(is_needed || new.labels.lookups.is_some()) {
            return Ok(None);
        }
        // Helm tries no upgrade, not even a dry one, on a release that is pending or has an API that is gone.
        let settled = self.settle(self.release).await?;
        if let Some(release) = settled.filter(Release::was_ever_deployed) {
            self.rewrite(self.release, release.base().number, |_| Edit::Leave, &[])
                .await?;
        }
        let last = self.replan.rendering(step, new).await?;
        ensure!(
            last.is_some() || !is_needed,
            "the chart's `lookup` calls could not be evaluated"
        );
        Ok(last)
    }

    fn recreates(&self) -> bool {
        self.approved
            .iter()
            .any(|it| matches!(it.effect, Effect::Recreated(_)))
    }

    /// Whether bctl must run the hooks.
    fn takes_over_hooks(&self, new: &RenderedRelease) -> bool {
        let (options, rendered, events) = (self.options, &new.rendered, new.hook_events());
        let owes_install = events == ["pre-upgrade", "post-install"];
        let hooks = rendered.named_hooks(&self.release.namespace, &Default::default());
        let [before, after] = events.map(|it| hooks_for(&hooks, it));
        let waits = self.waits
            && options.wait
            && !judged(&rendered.objects, options, &self.release.namespace).is_empty();
        let takes_over = (!after.is_empty() && (waits || owes_install))
            // The replicas are read, and objects deleted, once a long migration is over.
|| (!before.is_empty() && (new.is_autoscaled || self.recreates()))

            // Helm would delete the pod with its log.
            || before.iter().chain(&after).any(|it| DeletePolicy::Failed.is_on(it) || new.has_own_hooks || it.needs_plain_create());
        takes_over && options.chart_hooks
    }

    /// Helm 3 stores the hooks that it rendered itself, and tests, rollbacks and uninstalls run those.
    async fn store_hooks(&self, revision: u32, rendered: &Rendered) -> Result<()> {
        let hooks = Vec::from_iter(rendered.documents.iter().filter(|it| it.role == Role::Hook));
        if hooks.is_empty() || rendered.chart.helm.hooks() == crate::patch::Hooks::Patchable {
            return Ok(());
        }
        let store = |payload: &mut RawPayload| {
            for (id, hook) in hooks
                .iter()
                .filter_map(|it| Some((ObjectId::of(&it.value)?, it)))
            {
                payload.set_hook_manifest(&id, &hook.text);
            }
            Ok(())
        };
        self.records.edit(self.release, revision, store).await
    }

    /// So that the next apply runs Helm again, where waiting for this revision would get nowhere.
    async fn fail_revision(&self, revision: u32, why: &str) -> Result<()> {
        self.set_status(self.release, revision, Status::Failed, why)
            .await
    }

    /// Whether a Job has deleted itself without having succeeded.
    async fn has_lost_job(&self, payload: &Payload) -> Result<bool> {
        let jobs = Vec::from_iter(payload.objects.iter().filter(|it| it.is("batch", "Job")));
        let snapshot = self
            .cluster
            .read(jobs.iter().copied(), Detail::Whole)
            .await?;
        for job in jobs
            .into_iter()
            .filter(|it| it.value["spec"]["ttlSecondsAfterFinished"].is_number())
        {
            let live = snapshot.get(&job.id);
            if matches!(self.cluster.health(job, &live).await, Health::Failed(_)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// One try. Returns the new revision's number, and what Helm started from.
    async fn run_helm(
        &self,
        HelmInput {
            new,
            rendered,
            labels,
            is_final,
        }: HelmInput<'_>,
        operation: &HelmOperation<'_>,
    ) -> Result<(u32, StartingPoint)> {
        // Among many addons its turn may be minutes away, and records and live values must be read after that.
        let (_slot, mut before) = self.take_turn(self.release).await?;
        if let Some(uninstalled) = before.take_if(|release| release.is_uninstalled()) {
            // Helm would turn its last revision into one to roll back to.
            self.records.forget(&uninstalled).await?;
        }
        let mut start = StartingPoint::default();
        if let Some(before) = &before {
            let known = new
                .from
                .current
                .as_ref()
                .filter(|it| !it.release.is_uninstalled());
            start.revisions = self.standing_payloads(before, known).await?;
        }

        let replaced = new.from.replaced.iter().map(|it| it.payload.clone());
        let from = Vec::from_iter(start.revisions.iter().cloned().chain(replaced));
        let mut applied: Vec<Object> = rendered.objects.clone();
        if !from.is_empty()
            || !new.adoptions.is_empty()
            || !new.takes_back.is_empty()
            || new.keeps_live_values
        {
            let live = self.live_values(&from, &rendered.objects, false).await?;
            start.existing = live.existing;
            applied = if is_final { live.objects } else { applied };
        }
        let upgraded = before
            .as_ref()
            .filter(|release| release.was_ever_deployed());
        let base = upgraded.zip(start.revisions.first());
        if let Some((release, payload)) = base {
            self.safeguard_revision(
                self.release,
                release.base().number,
                &payload.objects,
                &applied,
            )
            .await?;
        }
        let number = before
            .as_ref()
            .map_or(1, |release| release.latest.number + 1);
        let inherited = upgraded
            .map(|release| release.latest.labels.clone())
            .unwrap_or_default();
        let (verb, doing) = match upgraded {
            Some(_) => (Verb::Upgrade, "upgrading"),
            None => (Verb::Install, "installing"),
        };
        let mut labels = labels.onto(&inherited, &new.owner_labels, number);
        labels.extend(operation.owed_hooks().map(|it| it.flag().at(number)));
        labels.extend(
            self.has_command(HookEvent::PostApply)
                .then(|| RevisionFlag::OwesPostApply.at(number)),
        );
        let post_render = if is_final {
            rendered.objects_for_helm(&applied)?
        } else {
            rendered.patches_for_helm()?
        };
        let deploy = Deploy {
            verb,
            package: rendered.chart.package(),
            flags: self.flags(new.method),
            labels: labels.into_iter().collect(),
            post_render: post_render.as_deref(),

            stop: self.stop(),
        };
        self.check_stop()?;
        let stored = base
            .map(|(_, payload)| payload.applied_objects())
            .unwrap_or_default();
        let was_recreating = |id: &ObjectId| {
            new.from
                .all()
                .any(|old| old.payload.successors.iter().any(|it| it.id == *id))
        };
        applied.retain(|it| new.obstructed.contains(&it.id) || was_recreating(&it.id));
        self.make_way(
            self.update(new.method, &stored, &applied),
            before.as_ref(),
            upgraded.map_or(0, |it| it.base().number),
        )
        .await?;
        self.say(doing);
        for warning in self.helm.deploy(self.release, deploy).await? {
            let warning = &rendered.chart.redact(Error::msg(warning), &[]).to_string();
            (self.events)(Event::Warned {
                addon: self.addon,
                warning,
            });
        }
        Ok((number, start))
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
