//! Carries out a plan. Emits events, and prints nothing.

mod crds;
mod deploy;
mod event;
mod incidents;
mod lock;
mod purge;
mod ready;
mod recover;
mod relocate;
mod remove;
mod repair;
mod rollback;
mod run;
mod safeguard;
mod schedule;

use std::num::NonZero;

use anyhow::{Context, Result};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use event::{Aftermath, Applied, Event, Outcome, Skip};
pub use incidents::Incident;

use crate::blueprint::Options;
use crate::cluster::{Backoff, Cluster};
use crate::helm::{Conduct, Failure, Helm, ReleaseName};
use crate::patch::ObjectId;
use crate::release::{Owner, Records, Release};

/// Makes changes to one cluster.
pub struct Operator<'a> {
    pub owner: &'a Owner,
    pub cluster: &'a Cluster,
    pub records: &'a Records,
    pub helm: &'a Helm,
    /// False for `--no-wait`.
    pub waits: bool,
    /// Once cancelled, nothing new starts.
    pub stop: &'a CancellationToken,
    pub events: &'a dyn Fn(Event<'_>),
    pub slots: Slots,
}

/// Limits the heavy work that runs at once: Helm processes, and writes of CRDs. An addon that only waits holds none.
pub struct Slots {
    free: Semaphore,
    most: u16,
}

impl Slots {
    pub fn new(most: NonZero<u16>) -> Self {
        Self {
            free: Semaphore::new(most.get().into()),
            most: most.get(),
        }
    }

    /// Takes `wanted` slots, or all of them. They go in order of asking, so the longest chain gets them first.
    async fn take(&self, wanted: usize) -> Result<SemaphorePermit<'_>> {
        let count = u16::try_from(wanted).unwrap_or(u16::MAX).min(self.most);
        Ok(self.free.acquire_many(count.into()).await?)
    }
}

/// The run was asked to stop.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// The work on one addon.
#[derive(Clone, Copy)]
struct Task<'a> {
    operator: &'a Operator<'a>,
    /// The release under which progress is reported.
    release: &'a ReleaseName,
    options: &'a Options,
    addon: &'a str,
    /// Objects that another release wants, which must outlast their leaving this one.
    spared: &'a [ObjectId],
    on_signal: OnSignal,
}

/// How much of a task a signal cuts short.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OnSignal {
    Stop,
    /// Helm runs to its end, but is not tried again, and nothing is waited for.
    FinishHelm,
    /// Stopping would leave the addon in neither its old state nor its new one.
    Finish,
}

impl<'a> std::ops::Deref for Task<'a> {
    type Target = Operator<'a>;

    fn deref(&self) -> &Self::Target {
        self.operator
    }
}

impl Task<'_> {
    fn say(&self, doing: &str) {
        (self.events)(Event::Progress {
            release: self.release,
            doing,
        });
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.options.timeout
    }

    fn timeout(&self) -> humantime::FormattedDuration {
        humantime::format_duration(self.options.timeout)
    }

    fn stop(&self) -> Option<&CancellationToken> {
        (self.on_signal == OnSignal::Stop).then_some(self.stop)
    }

    fn check_stop(&self) -> Result<(), Interrupted> {
        if self.stop().is_some_and(CancellationToken::is_cancelled) {
            Err(Interrupted)
        } else {
            Ok(())
        }
    }

    async fn pause(&self, backoff: &mut Backoff) -> Result<(), Interrupted> {
        if self.on_signal == OnSignal::Finish {
            backoff.pause().await;
            return Ok(());
        }
        self.stop
            .run_until_cancelled(backoff.pause())
            .await
            .ok_or(Interrupted)
    }

    /// `was_server_side` is how the release has been applied so far, which it keeps unless the blueprint says otherwise.
    fn conduct(&self, was_server_side: bool) -> Conduct {
        let Options {
            timeout,
            chart_hooks,
            server_side,
            force,
            history_max,
            ..
        } = *self.options;
        Conduct {
            timeout,
            hooks: chart_hooks,
            server_side: server_side.unwrap_or(was_server_side && !force),
            force,
            history_max,
        }
    }

    async fn existing(&self, name: &ReleaseName) -> Result<Release> {
        self.records
            .release(name)
            .await?
            .with_context(|| format!("the release {name} is gone"))
    }

    /// Runs a Helm operation, and again while it fails for a passing reason and there is time.
    async fn persist<T>(&self, operation: impl AsyncFn() -> Result<T>) -> Result<T> {
        let (deadline, mut backoff) = (self.deadline(), Backoff::retrying());
        loop {
            match operation().await {
                Err(error) if is_passing(&error) && Instant::now() < deadline => {
                    self.say(&format!("trying again after {error}"));
                    self.pause(&mut backoff).await?;
                }
                result => return result,
            }
        }
    }
}

fn is_passing(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(Failure::is_passing)
}
