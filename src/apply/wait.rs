//! Waits until an addon is ready or its objects are gone, and says what holds that up.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use futures::future::{join, join_all};
use tokio::time::{Instant, sleep};

use super::hooks::HookPhase;
use super::runner::StepRunner;
use super::{Event, Interrupted};
use crate::blueprint::HookEvent;
use crate::cluster::Snapshot;
use crate::error::Diagnostic;
use crate::helm::HelmError;
use crate::object::{Detail, Health, Live, Object, ObjectId, hooks_for, stalled_since};
use crate::observe::health::{judged, unmet};
use crate::release::{Payload, RevisionFlag, Status};
use crate::retry::Backoff;

/// Most waits end sooner than this, and need no explaining.
const EXPLAIN_EVERY: Duration = Duration::from_secs(2);
/// A proxy on the way may hold a watch's events back.
const LONGEST_WATCH: Duration = Duration::from_secs(10);
/// How long a StatefulSet's old pod may be unready for no stated reason before it counts as stuck.
const SLOW_START: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Awaited {
    Workloads,
    Hook,
}

/// Someone else's Helm has acted on the release meanwhile.
#[derive(Debug, thiserror::Error)]
#[error("someone else changed the release while revision {0} was waited for")]
pub struct Superseded(u32);

impl StepRunner<'_> {
    /// Waits for the objects, runs the hooks that are owed after them, waits for `waitFor` and the chart's tests, and
    /// records the revision as ready.
    pub(super) async fn await_ready(
        &self,
        revision: u32,
        payload: &Payload,
        owed: Option<&HookPhase>,
    ) -> Result<()> {
        let (options, deadline) = (self.options, self.deadline());
        let workloads = judged(
            if options.wait { &payload.objects } else { &[] },
            options,
            &self.release.namespace,
        );
        let overlapping = if self.waits || workloads.is_empty() {
            self.overlapping(&payload.objects).await?
        } else {
            Vec::new()
        };
        let has_waits = !workloads.is_empty()
            || !overlapping.is_empty()
            || options.test
            || self.has_command(HookEvent::PostApply)
            || !options.wait_for.is_empty();
        let wait = async {
            if self.waits {
                self.await_objects(workloads, Awaited::Workloads, deadline)
                    .await?;
                self.end_overlap(&overlapping, deadline).await?;
            }
            if let Some(owed) = owed {
                self.check_unrivalled(revision).await?;
                self.run_hooks(owed, Some(revision)).await?;
                self.records
                    .label(self.release, revision, [owed.flag().undone()])
                    .await?;
            }
            if self.waits {
                self.await_conditions(
                    &payload.objects,
                    if owed.is_some() {
                        self.deadline()
                    } else {
                        deadline
                    },
                )
                .await?;
                self.test(payload).await?;
                self.run_commands(HookEvent::PostApply).await?;
            }
            anyhow::Ok(())
        };
        let result = wait.await;
        if has_waits || owed.is_some() {
            self.check_unrivalled(revision).await?;
        }
        if result.is_err() || (has_waits && !self.waits) {
            return result;
        }
        let flags = [
            RevisionFlag::Ready.at(revision),
            RevisionFlag::Failed.undone(),
            RevisionFlag::OwesPostApply.undone(),
        ];
        self.records.label(self.release, revision, flags).await
    }

    /// What was seen to be ready may be another revision's doing.
    async fn check_unrivalled(&self, revision: u32) -> Result<()> {
        let latest = self
            .records
            .release(self.release)
            .await?
            .map(|it| it.latest);
        if latest.is_some_and(|it| it.number == revision && it.status == Status::Deployed) {
            return Ok(());
        }
        self.records
            .label(self.release, revision, [RevisionFlag::Failed.at(revision)])
            .await?;
        bail!(Superseded(revision))
    }

    async fn test(&self, payload: &Payload) -> Result<()> {
        if !self.options.test {
            return Ok(());
        }
        let _slot = self.slots.take(1).await?;
        self.say("testing");
        self.clear_hook_leftovers(hooks_for(&payload.hooks, "test"))
            .await?;
        let test = self.retry(async || {
            self.helm
                .test(self.release, self.options.timeout, self.stop)
                .await
        });
        match self.explaining(&payload.hooks, test).await {
            Err(_) if self.stop.is_cancelled() => bail!(Interrupted),
            result => result,
        }
    }

    pub(super) async fn await_objects(
        &self,
        mut pending: Vec<&Object>,
        awaited: Awaited,
        deadline: Instant,
    ) -> Result<()> {
        let (start, mut backoff) = (Instant::now(), Backoff::polling());
        let (mut explain_at, mut old_stalls, mut replaced) =
            (start + EXPLAIN_EVERY, HashMap::new(), BTreeSet::new());
        while !pending.is_empty() {
            let snapshot = self
                .cluster
                .read(pending.iter().copied(), Detail::Whole)
                .await?;
            let (mut unready, mut has_failed) = (Vec::new(), false);
            for object in pending {
                let live = snapshot.get(&object.id);
                let health = match awaited {
                    Awaited::Hook if object.is("", "Pod") => Health::of_hook(&object.id, &live),
                    _ => self.cluster.health(object, &live).await,
                };
                // A progress deadline that had passed at the first look is that of an earlier rollout.
                let stall = if let Live::Present(live) = &live {
                    stalled_since(live).cloned()
                } else {
                    None
                };
                let is_old_stall = *old_stalls.entry(&object.id).or_insert(stall.clone()) == stall
                    && stall.is_some();
                has_failed |= matches!(health, Health::Failed(_)) && !is_old_stall;
                unready.extend((health != Health::Ready).then_some(object));
            }
            pending = unready;
            if pending.is_empty() {
                break;
            } else if has_failed {
                bail!(
                    "it cannot become ready\n{}",
                    self.failures(&pending, &snapshot).await
                );
            } else if Instant::now() >= deadline {
                bail!(
                    "not ready after {}\n{}",
                    self.timeout(),
                    self.failures(&pending, &snapshot).await
                );
            } else if Instant::now() >= explain_at {
                self.say_first(
                    &self
                        .cluster
                        .troubles(pending.iter().copied(), &snapshot)
                        .await,
                );
                self.replace_stuck_pods(
                    &pending,
                    &snapshot,
                    start.elapsed() >= SLOW_START,
                    &mut replaced,
                )
                .await;
                explain_at = Instant::now() + EXPLAIN_EVERY;
            }
            self.pause_for(
                &pending[0].id,
                &snapshot,
                start..explain_at.min(deadline),
                &mut backoff,
            )
            .await?;
        }
        Ok(())
    }

    /// Pauses until an object changes, or the `wait` ends. All must get there, so it is enough to watch one.
    async fn pause_for(
        &self,
        id: &ObjectId,
        seen: &Snapshot,
        wait: Range<Instant>,
        backoff: &mut Backoff,
    ) -> Result<(), Interrupted> {
        let left = wait.end.saturating_duration_since(Instant::now());
        // An object may change many times a second.
        let shortest = sleep(
            (wait.start.elapsed() / 10)
                .min(Duration::from_secs(1))
                .min(left),
        );
        let watch = async {
            if self.cluster.await_change(id, seen, left).await.is_none() {
                backoff.pause().await;
            }
        };
        self.unless_stopped(join(watch, shortest)).await.map(drop)
    }

    /// Each pod is deleted once at most.
    async fn replace_stuck_pods(
        &self,
        objects: &[&Object],
        snapshot: &Snapshot,
        is_overdue: bool,
        replaced: &mut BTreeSet<ObjectId>,
    ) {
        for Object { id, .. } in objects.iter().filter(|it| it.is("apps", "StatefulSet")) {
            let Live::Present(set) = snapshot.get(id) else {
                continue;
            };
            for pod in self
                .cluster
                .stuck_pods(id, &set, is_overdue)
                .await
                .into_iter()
                .filter(|it| replaced.insert(it.clone()))
            {
                self.say(&format!(
                    "replacing {pod}, which is stuck on another revision"
                ));
                if let Err(error) = self.cluster.delete(&pod).await {
                    let command = self.kubectl(&format!("delete {}", pod.for_kubectl()));
                    let warning = &format!("{error:#}; it holds up {id} until `{command}`");
                    (self.events)(Event::Warned {
                        addon: self.addon,
                        warning,
                    });
                }
            }
        }
    }

    /// Why each object is not ready, with the end of its failing container's log.
    async fn failures(&self, objects: &[&Object], snapshot: &Snapshot) -> String {
        let failure = async |object: &&Object| {
            let mut lines = self.cluster.troubles([*object], snapshot).await;
            if let (false, Live::Present(live)) = (lines.is_empty(), snapshot.get(&object.id)) {
                lines.extend(
                    self.cluster
                        .failing_log(&object.id, &live, self.helm.secrets())
                        .await,
                );
            }
            lines
        };
        join_all(objects.iter().map(failure))
            .await
            .concat()
            .join("\n")
    }

    async fn await_conditions(&self, objects: &[Object], deadline: Instant) -> Result<()> {
        let mut backoff = Backoff::polling();
        // One that has held need not hold any longer.
        for wanted in &self.options.wait_for {
            while let unmet @ [_, ..] = &unmet(
                self.cluster,
                wanted,
                objects,
                self.options,
                &self.release.namespace,
            )
            .await[..]
            {
                if Instant::now() >= deadline {
                    bail!("not ready after {}\n{}", self.timeout(), unmet.join("\n"));
                }
                self.say_first(unmet);
                self.pause(&mut backoff).await?;
            }
        }
        Ok(())
    }

    /// Waits until none of these objects is being deleted.
    pub(super) async fn await_gone(&self, ids: Vec<ObjectId>) -> Result<()> {
        let mut objects = Vec::from_iter(ids.into_iter().map(Object::named));
        let (start, deadline, mut backoff) = (Instant::now(), self.deadline(), Backoff::polling());
        while !objects.is_empty() {
            let snapshot = self.cluster.read(&objects, Detail::Metadata).await?;
            let obstacle = |Object { id, .. }: &Object| match snapshot.get(id) {
                Live::Present(live) if Object::is_terminating(&live) => {
                    let fault = Diagnostic::new(format!(
                        "{id} is still being deleted after {}",
                        self.timeout()
                    ));
                    let release = self.kubectl(&format!(
                        r#"patch {} --type merge -p '{{"metadata":{{"finalizers":null}}}}'"#,
                        id.for_kubectl()
                    ));
                    let finalizers = &live["metadata"]["finalizers"];
                    Some(fault.hint(format!("it waits for the finalizers {finalizers}; if their controller is gone for good, `{release}` skips its clean-up")))
                }
                Live::Unreadable(why) => Some(Diagnostic::new(format!(
                    "cannot tell whether {id} is gone: {why}"
                ))),
                Live::Present(_) | Live::Absent => None,
            };
            objects.retain(|object| obstacle(object).is_some());
            if let Some(first) = objects.first() {
                if let Some(obstacle) = obstacle(first).filter(|_| Instant::now() >= deadline) {
                    bail!(obstacle);
                }
                self.say(&format!("waiting for {} to be deleted", first.id));
                let end = deadline.min(Instant::now() + LONGEST_WATCH);
                self.pause_for(&first.id, &snapshot, start..end, &mut backoff)
                    .await?;
            }
        }
        Ok(())
    }

    /// Runs Helm, which only ever says that it timed out, and adds what is wrong with these objects.
    pub(super) async fn explaining<'o, T>(
        &self,
        objects: impl IntoIterator<Item = &'o Object>,
        helm: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let watched: Vec<_> = objects
            .into_iter()
            .filter(|object| Health::applies_to(object))
            .collect();
        let watch = async {
            loop {
                sleep(EXPLAIN_EVERY).await;
                if let Some((present, snapshot)) = self.present(&watched).await {
                    self.say_first(&self.cluster.troubles(present, &snapshot).await);
                }
            }
        };
        let error = tokio::select! {
            result = helm => match result {
                Err(error) if error.is::<HelmError>() => error,
                result => return result,
            },
            never = watch => match never as Infallible {},
        };
        if HelmError::is(&error, HelmError::is_transient) {
            return Err(error);
        }
        let Some((present, snapshot)) = self.present(&watched).await else {
            return Err(error);
        };
        match &*self.failures(&present, &snapshot).await {
            "" => Err(error),
            failures => Err(anyhow!("{error}\n{failures}")),
        }
    }

    /// What Helm has yet to create is no trouble.
    async fn present<'o>(&self, objects: &[&'o Object]) -> Option<(Vec<&'o Object>, Snapshot)> {
        let snapshot = self
            .cluster
            .read(objects.iter().copied(), Detail::Whole)
            .await
            .ok()?;
        let present = objects
            .iter()
            .copied()
            .filter(|it| matches!(snapshot.get(&it.id), Live::Present(_)));
        Some((present.collect(), snapshot))
    }

    fn say_first(&self, troubles: &[String]) {
        if let Some(first) = troubles.first() {
            self.say(&format!("waiting for {first}"));
        }
    }
}
