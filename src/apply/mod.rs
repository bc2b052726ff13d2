//! Carries out a plan, and has no rules of its own for what to keep or delete. Emits events, and prints nothing.

mod action;
mod commands;
mod crds;
mod event;
mod hooks;
mod lock;
mod make_way;
mod operation;
mod recover;
mod run;
mod runner;
mod safeguard;
mod schedule;
mod verify;
mod wait;
mod webhooks;

use std::collections::HashMap;
use std::num::NonZero;

use anyhow::Result;
pub use event::{Applied, Event, Outcome, Recovery, Skip};
use futures::future::LocalBoxFuture;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use crate::cluster::Cluster;
use crate::helm::Helm;
use crate::object::ObjectId;
use crate::plan::kept::KeptReview;
use crate::plan::{
    FinalRendering, LiveValues, PendingWrites, Predecessors, Remedy, RenderedRelease, Rollout,
    Safeguards, Step, Transition,
};
use crate::release::{Edit, Owner, Records};

/// Makes changes to one cluster.
pub struct Executor<'a> {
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
    pub replan: &'a dyn Replan,
}

/// Decides, on fresh reads, what could not be decided when the plan was made.
pub trait Replan {
    /// A deferred step, once its turn has come.
    fn step<'a>(
        &'a self,
        approved: &'a Step,
        from: &'a Predecessors,
        removals: &'a [Step],
    ) -> LocalBoxFuture<'a, Result<Step>>;
    /// The objects of a step whose rendering was not final.
    fn rendering<'a>(
        &'a self,
        step: &'a Step,
        new: &'a RenderedRelease,
    ) -> LocalBoxFuture<'a, Result<Option<FinalRendering>>>;
    fn live_values<'a>(&'a self, rollout: Rollout<'a>) -> LocalBoxFuture<'a, Result<LiveValues>>;
    fn remedies<'a>(&'a self, update: PendingWrites<'a>)
    -> LocalBoxFuture<'a, Result<Vec<Remedy>>>;

    fn safeguards<'a>(
        &'a self,
        transition: Transition<'a>,
    ) -> LocalBoxFuture<'a, Result<Safeguards>>;
    fn rollback_edits<'a>(
        &'a self,
        transition: Transition<'a>,
    ) -> LocalBoxFuture<'a, Result<HashMap<ObjectId, Edit>>>;
    /// The records of kept objects, after all the steps.
    fn kept(&self) -> LocalBoxFuture<'_, Result<Vec<KeptReview>>>;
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
