//! What all actions share while they work on one addon.

use std::sync::Arc;

use anyhow::{Context, Error, Result, bail};
use futures::future::try_join_all;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::webhooks::Webhook;
use super::{Event, Executor, Interrupted};
use crate::blueprint::Options;
use crate::helm::{HelmError, HelmFlags};
use crate::object::{ApplyMethod, Object, ObjectId, ReleaseName};
use crate::plan::{Change, LiveValues, PendingWrites, Rollout, Step, Transition};
use crate::release::{Payload, Release, Revision, StoredRelease};
use crate::resolve::CommandHook;
use crate::retry::{Backoff, Retry, retry};

/// The work on one addon.
#[derive(Clone, Copy)]
pub struct StepRunner<'a> {
    pub executor: &'a Executor<'a>,
    /// The release under which progress is reported.
    pub release: &'a ReleaseName,
    pub options: &'a Options,
    pub addon: &'a str,
    /// The step's changes, as they were approved.
    pub approved: &'a [Change],
    /// More objects that another release wants, which must outlast their leaving this one.
    pub spared: &'a [ObjectId],
    /// The blueprint's hooks that the step may run.
    pub commands: &'a [CommandHook],
    pub on_signal: OnSignal,
}

/// How much of a runner a signal cuts short.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnSignal {
    Stop,
    /// Helm runs to its end, but is not tried again, and nothing is waited for.
    FinishHelm,
    /// Stopping would leave the addon in neither its old state nor its new one.
    Finish,
}

impl<'a> std::ops::Deref for StepRunner<'a> {
    type Target = Executor<'a>;

    fn deref(&self) -> &Self::Target {
        self.executor
    }
}

impl<'a> Executor<'a> {
    pub(super) fn runner(&'a self, step: &'a Step) -> StepRunner<'a> {
        StepRunner {
            approved: &step.changes,
            commands: &step.hooks,
            ..self.runner_for(&step.addon, &step.release, &step.options)
        }
    }

    /// A kubectl command for this cluster, to be pasted into a shell.
    pub(super) fn kubectl(&self, arguments: &str) -> String {
        let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        let access = self.cluster.access();
        let file = access
            .kubeconfig
            .iter()
            .map(|it| format!(" --kubeconfig {}", quoted(&it.to_string_lossy())));
        let context = access
            .context
            .iter()
            .map(|it| format!(" --context {}", quoted(it)));
        format!(
            "kubectl {arguments}{}",
            String::from_iter(file.chain(context))
        )
    }

    pub(super) fn runner_for(
        &'a self,
        addon: &'a str,
        release: &'a ReleaseName,
        options: &'a Options,
    ) -> StepRunner<'a> {
        StepRunner {
            executor: self,
            release,
            options,
            addon,
            approved: &[],
            spared: &[],
            commands: &[],
            on_signal: OnSignal::Stop,
        }
    }
}

impl StepRunner<'_> {
    pub fn transition<'t>(
        &'t self,
        release: &'t ReleaseName,
        from: &'t [Object],
        to: &'t [Object],
    ) -> Transition<'t> {
        Transition {
            release,
            from,
            to,
            approved: self.approved,
            spared: self.spared,
        }
    }

    /// The objects as Helm is to apply them. An object that cannot be read may have values to keep, so that fails,
    /// unless what Helm is about to apply may be what makes it readable.
    pub async fn live_values(
        &self,
        from: &[Arc<Payload>],
        to: &[Object],
        is_rollback: bool,
    ) -> Result<LiveValues> {
        let (namespace, options) = (&self.release.namespace, self.options);
        let live = self
            .replan
            .live_values(Rollout {
                namespace,
                options,
                from,
                to,
                is_rollback,
            })
            .await?;
        let is_earlier = |id: &ObjectId| {
            from.iter()
                .flat_map(|it| &it.objects)
                .any(|it| it.id == *id)
        };
        match live
            .unreadable
            .iter()
            .find(|(id, why)| is_earlier(id) && Webhook::blamed_in(why).is_none())
        {
            Some((id, why)) => bail!("cannot read {id}: {why}"),
            None => Ok(live),
        }
    }

    /// The revision that Helm starts from, and then those that were tried since.
    pub async fn standing_payloads(
        &self,
        release: &Release,
        known: Option<&StoredRelease>,
    ) -> Result<Vec<Arc<Payload>>> {
        let payload = async |revision: &Revision| match known
            .filter(|it| it.release.base().number == revision.number)
        {
            Some(known) => Ok(known.payload.clone()),
            None => self
                .records
                .payload(&release.name, revision.number)
                .await
                .map(Arc::new),
        };
        try_join_all(release.base_and_standing().map(payload)).await
    }

    pub fn say(&self, doing: &str) {
        (self.events)(Event::Progress {
            release: self.release,
            doing,
        });
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.options.timeout
    }

    pub fn timeout(&self) -> humantime::FormattedDuration {
        humantime::format_duration(self.options.timeout)
    }

    pub fn stop(&self) -> Option<&CancellationToken> {
        (self.on_signal == OnSignal::Stop).then_some(self.stop)
    }

    pub fn check_stop(&self) -> Result<(), Interrupted> {
        if self.stop().is_some_and(CancellationToken::is_cancelled) {
            Err(Interrupted)
        } else {
            Ok(())
        }
    }

    pub async fn pause(&self, backoff: &mut Backoff) -> Result<(), Interrupted> {
        self.unless_stopped(backoff.pause()).await
    }

    pub async fn unless_stopped<T>(&self, wait: impl Future<Output = T>) -> Result<T, Interrupted> {
        if self.on_signal == OnSignal::Finish {
            return Ok(wait.await);
        }
        self.stop.run_until_cancelled(wait).await.ok_or(Interrupted)
    }

    pub fn flags(&self, method: ApplyMethod) -> HelmFlags {
        let Options {
            timeout,
            chart_hooks,
            history_max,
            ..
        } = *self.options;
        HelmFlags {
            timeout,
            hooks: chart_hooks,
            method,
            history_max,
        }
    }

    pub fn update<'u>(
        &'u self,
        method: ApplyMethod,
        from: &'u [Object],
        to: &'u [Object],
    ) -> PendingWrites<'u> {
        PendingWrites {
            release: self.release,
            options: self.options,
            method,
            from,
            to,
            approved: self.approved,
            is_rollback: false,
        }
    }

    pub async fn existing(&self, name: &ReleaseName) -> Result<Release> {
        self.records
            .release(name)
            .await?
            .with_context(|| format!("the release {name} is gone"))
    }

    /// Runs a Helm operation, and again while its fault is transient and there is time.
    pub async fn retry<T>(&self, operation: impl AsyncFn() -> Result<T>) -> Result<T> {
        let (deadline, stop) = (
            self.deadline(),
            (self.on_signal != OnSignal::Finish).then_some(self.stop),
        );
        let is_transient = |error: &Error| HelmError::is(error, HelmError::is_transient);
        let policy = |error: &Error, _| {
            let tries_again = is_transient(error) && Instant::now() < deadline;
            if tries_again {
                self.say(&format!("trying again after {error}"));
            }
            Retry::when(tries_again)
        };
        match retry(|| operation(), policy, stop).await {
            Err(error)
                if is_transient(&error) && stop.is_some_and(CancellationToken::is_cancelled) =>
            {
                Err(Interrupted.into())
            }
            result => result,
        }
    }
}
