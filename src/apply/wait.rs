//! Waits until an addon is ready or its objects are gone, and says what holds that up.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tokio::time::{Instant, sleep};

use super::Interrupted;
use super::runner::StepRunner;
use crate::error::Diagnostic;
use crate::helm::HelmError;
use crate::object::{Detail, Health, Live, Object, ObjectId};
use crate::release::{Payload, RevisionFlag};
use crate::retry::Backoff;

/// Most waits end sooner than this, and need no explaining.
const EXPLAIN_EVERY: Duration = Duration::from_secs(2);

impl StepRunner<'_> {
    /// Waits for workloads, `waitFor` and the chart's tests, and records the revision as ready.
    pub(super) async fn await_ready(&self, revision: u32, payload: &Payload) -> Result<()> {
        let options = self.options;
        let has_workloads = options.wait && payload.objects.iter().any(Health::applies_to);
        if !self.waits && (has_workloads || options.test || !options.wait_for.is_empty()) {
            return Ok(());
        }
        let deadline = self.deadline();
        if has_workloads {
            self.await_workloads(&payload.objects, deadline).await?;
        }
        self.await_conditions(deadline).await?;
        if options.test {
            let _slot = self.slots.take(1).await?;
            self.say("testing");
            let test = self.retry(async || {
                self.helm
                    .test(self.release, options.timeout, self.stop)
                    .await
            });
            self.explaining(&payload.hooks, test)
                .await
                .map_err(|error| {
                    if self.stop.is_cancelled() {
                        Interrupted.into()
                    } else {
                        error
                    }
                })?;
        }
        self.records
            .label(
                self.release,
                revision,
                [
                    RevisionFlag::Ready.at(revision),
                    RevisionFlag::Failed.undone(),
                ],
            )
            .await
    }

    pub(super) async fn await_workloads(
        &self,
        objects: &[Object],
        deadline: Instant,
    ) -> Result<()> {
        let mut pending: Vec<_> = objects
            .iter()
            .filter(|object| Health::applies_to(object))
            .collect();
        let (mut backoff, mut explain_at) = (Backoff::polling(), Instant::now() + EXPLAIN_EVERY);
        loop {
            let snapshot = self
                .cluster
                .read(pending.iter().copied(), Detail::Whole)
                .await?;
            let health = |object: &Object| Health::of(&object.id, &snapshot.get(&object.id));
            pending.retain(|object| health(object) != Health::Ready);
            if pending.is_empty() {
                return Ok(());
            }
            let troubles = self.cluster.troubles(pending.iter().copied(), &snapshot);
            if pending
                .iter()
                .any(|object| matches!(health(object), Health::Failed(_)))
            {
                bail!("it cannot become ready\n{}", troubles.await.join("\n"));
            } else if Instant::now() >= deadline {
                bail!(
                    "not ready after {}\n{}",
                    self.timeout(),
                    troubles.await.join("\n")
                );
            } else if Instant::now() >= explain_at {
                self.say_first(&troubles.await);
                explain_at = Instant::now() + EXPLAIN_EVERY;
            }
            self.pause(&mut backoff).await?;
        }
    }

    async fn await_conditions(&self, deadline: Instant) -> Result<()> {
        for wanted in &self.options.wait_for {
            let (namespace, mut backoff) = (
                wanted
                    .namespace
                    .as_deref()
                    .unwrap_or(&self.release.namespace),
                Backoff::polling(),
            );
            while let Some(unmet) = self
                .cluster
                .unmet(
                    &wanted.kind,
                    namespace,
                    &wanted.name,
                    wanted.condition.as_deref(),
                )
                .await
            {
                if Instant::now() >= deadline {
                    bail!("not ready after {}\n{unmet}", self.timeout());
                }
                self.say_first(&[unmet]);
                self.pause(&mut backoff).await?;
            }
        }
        Ok(())
    }

    /// Waits until none of these objects is being deleted.
    pub(super) async fn await_gone(&self, ids: Vec<ObjectId>) -> Result<()> {
        let mut objects = Vec::from_iter(ids.into_iter().map(Object::named));
        let (deadline, mut backoff) = (self.deadline(), Backoff::polling());
        while !objects.is_empty() {
            let snapshot = self.cluster.read(&objects, Detail::Metadata).await?;
            let obstacle = |Object { id, .. }: &Object| match snapshot.get(id) {
                Live::Present(live) if Object::is_terminating(&live) => {
                    let fault = Diagnostic::new(format!(
                        "{id} is still being deleted after {}",
                        self.timeout()
                    ));
                    Some(fault.hint(format!(
                        "it waits for the finalizers {}",
                        live["metadata"]["finalizers"]
                    )))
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
                self.pause(&mut backoff).await?;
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
                self.say_first(&self.troubles_of_present(&watched).await);
            }
        };
        let error = tokio::select! {
            result = helm => match result {
                Err(error) if error.is::<HelmError>() => error,
                result => return result,
            },
            never = watch => match never as Infallible {},
        };
        match self.troubles_of_present(&watched).await.as_slice() {
            _ if HelmError::is(&error, HelmError::is_transient) => Err(error),
            [] => Err(error),
            troubles => Err(anyhow!("{error}\n{}", troubles.join("\n"))),
        }
    }

    /// What Helm has yet to create is no trouble.
    async fn troubles_of_present(&self, objects: &[&Object]) -> Vec<String> {
        let Ok(snapshot) = self
            .cluster
            .read(objects.iter().copied(), Detail::Whole)
            .await
        else {
            return Vec::new();
        };
        let present = objects
            .iter()
            .copied()
            .filter(|object| matches!(snapshot.get(&object.id), Live::Present(_)));
        self.cluster.troubles(present, &snapshot).await
    }

    fn say_first(&self, troubles: &[String]) {
        if let Some(first) = troubles.first() {
            self.say(&format!("waiting for {first}"));
        }
    }
}
