//! Sees one Helm operation through transient faults, with no hook run twice and no failed try left in the history.

use std::cell::{Cell, RefCell};

use anyhow::{Error, Result};
use jiff::Timestamp;
use tokio::time::Instant;

use super::hooks::HookPhase;
use super::runner::StepRunner;
use super::webhooks::Webhook;
use crate::blueprint::Options;
use crate::helm::HelmError;
use crate::object::{Object, ReleaseName, hooks_for};
use crate::release::Status;

/// An install, an upgrade, a rollback or an uninstall, over all its tries.
pub struct HelmOperation<'a> {
    release: &'a ReleaseName,
    /// What it writes, by which bctl tells when a webhook is back.
    objects: &'a [Object],
    /// The hooks before it and after it.
    phases: RefCell<[HookPhase; 2]>,
    helm_runs_hooks: Cell<bool>,
    /// The revision that the latest failed try made.
    failed: Cell<Option<u32>>,
}

impl<'a> HelmOperation<'a> {
    pub fn new(
        release: &'a ReleaseName,
        objects: &'a [Object],
        events: [&'static str; 2],
        hooks: &[Object],
    ) -> Self {
        Self {
            release,
            objects,
            phases: events.map(|event| HookPhase::new(event, hooks)).into(),
            helm_runs_hooks: (!events
                .iter()
                .flat_map(|it| hooks_for(hooks, it))
                .any(Object::needs_plain_create))
            .into(),
            failed: None.into(),
        }
    }

    pub fn take_over_hooks(&self) {
        self.helm_runs_hooks.set(false);
    }

    /// The hooks that are bctl's to run after Helm.
    pub fn owed_hooks(&self) -> Option<HookPhase> {
        let after = &self.phases.borrow()[1];
        (!self.helm_runs_hooks.get() && !after.is_done()).then(|| after.clone())
    }
}

impl StepRunner<'_> {
    /// `attempt` runs Helm once, with the options of the runner that it is given.
    pub(super) async fn see_through<T>(
        &self,
        operation: &HelmOperation<'_>,
        attempt: impl AsyncFn(StepRunner<'_>) -> Result<T>,
    ) -> Result<T> {
        let deadline = self.deadline();
        let once = async || {
            let [before, after] = operation.phases.borrow().clone();
            let helm_runs_hooks = operation.helm_runs_hooks.get();
            if helm_runs_hooks {
                self.clear_hook_leftovers(before.hooks.iter().chain(&after.hooks))
                    .await?;
            } else {
                self.run_hooks(&before, None).await?;
                operation.phases.borrow_mut()[0].hooks.clear();
            }
            let options = &Options {
                chart_hooks: self.options.chart_hooks && helm_runs_hooks,
                // The first try has made room for one revision.
                history_max: operation
                    .failed
                    .get()
                    .map_or(self.options.history_max, |_| Some(0)),
                ..self.options.clone()
            };
            let started = Timestamp::now();
            let result = attempt(StepRunner { options, ..*self }).await;
            let transient = result
                .as_ref()
                .err()
                .filter(|it| HelmError::is(it, HelmError::is_transient));
            if transient.is_some() || operation.failed.get().is_some() {
                self.review_try(operation, started).await?;
            }
            if let Some(error) = transient {
                self.await_webhook(error, operation.objects, deadline)
                    .await?;
            }
            result
        };
        self.retry(once).await
    }

    /// Learns from Helm's record which hooks succeeded, and deletes the record of the try before.
    async fn review_try(&self, operation: &HelmOperation<'_>, started: Timestamp) -> Result<()> {
        let Some(release) = self.records.release(operation.release).await? else {
            return Ok(());
        };
        let (name, latest) = (operation.release, &release.latest);
        let payload = self.records.payload(name, latest.number).await?;
        if payload.touched.is_none_or(|it| it < started) {
            return Ok(());
        }
        let is_failed_try = !matches!(
            latest.status,
            Status::Deployed | Status::Uninstalling | Status::Uninstalled
        );
        if let Some(earlier) = operation
            .failed
            .replace(is_failed_try.then_some(latest.number))
        {
            self.records.forget_revision(name, earlier).await?;
        }
        let succeeded = Vec::from_iter(
            payload
                .succeeded_hooks
                .iter()
                .filter(|(_, at)| *at >= started),
        );
        if !succeeded.is_empty() {
            operation.take_over_hooks();
            let phases = &mut *operation.phases.borrow_mut();
            *phases = phases
                .each_ref()
                .map(|it| HookPhase::new(it.event, &payload.hooks));
            // The record has one run for each hook, and one that has both events ran before.
            for (id, _) in succeeded {
                if let Some(phase) = phases
                    .iter_mut()
                    .find(|it| it.hooks.iter().any(|hook| hook.id == *id))
                {
                    phase.succeeded.insert(id.clone());
                }
            }
        }
        Ok(())
    }

    /// If a webhook is what Helm failed on, waits until the server would take the objects, or the time is up.
    async fn await_webhook(
        &self,
        error: &Error,
        objects: &[Object],
        deadline: Instant,
    ) -> Result<()> {
        let Some(webhook) = Webhook::blamed_in(&error.to_string()) else {
            return Ok(());
        };
        let mut backoff = crate::retry::Backoff::polling();
        for object in objects.iter().filter(|it| !crate::object::Crd::is(&it.id)) {
            let is_blamed =
                |error: Error| Webhook::blamed_in(&format!("{error:#}")).as_ref() == Some(&webhook);
            while Instant::now() < deadline
                && self
                    .cluster
                    .dry_run(object, None, crate::object::HELM_MANAGER)
                    .await
                    .is_err_and(is_blamed)
            {
                self.say(&format!("waiting for {webhook} to answer"));
                self.pause(&mut backoff).await?;
            }
        }
        Ok(())
    }
}
