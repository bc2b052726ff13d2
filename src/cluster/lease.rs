//! A Lease that one run at a time holds, and that lapses if the run dies.

use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use super::{Cluster, Request};
use futures::future::select_all;

const DURATION: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// The holder gives up this long after its last renewal, before anyone else may take over.
const GIVE_UP_AFTER: Duration = Duration::from_secs(13);
const ONE_TRY: Duration = Duration::from_secs(4);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LeaseHolder {
    pub identity: String,
    pub since: String,
}

pub struct Lease {
    cluster: Cluster,
    namespace: String,
    name: String,
    identity: String,
    held: std::sync::Mutex<Held>,
}

/// The version that this run last wrote, and when it sent it.
struct Held {
    version: Value,
    since: Instant,
}

impl Lease {
    pub fn new(cluster: &Cluster, namespace: &str, name: &str) -> Self {
        // Containers share host names and process ids.
        let (pid, run) = (std::process::id(), fastrand::u32(..));
        let held = Held {
            version: Value::Null,
            since: Instant::now(),
        };
        Self {
            cluster: cluster.clone(),
            namespace: namespace.into(),
            name: name.into(),
            identity: format!("{}, pid {pid}, run {run:08x}", local_user()),
            held: held.into(),
        }
    }

    /// Takes the lease, or says who has it.
    pub async fn try_acquire(&self) -> Result<Option<LeaseHolder>> {
        let (namespace, name) = (&self.namespace, &self.name);
        let failure = || format!("cannot take the run lock, Lease {namespace}/{name}");
        self.contend().await.with_context(failure)
    }

    async fn contend(&self) -> Result<Option<LeaseHolder>> {
        let mut has_made_namespace = false;
        loop {
            let now = micro_time();
            let mut lease = json!({
                "apiVersion": "coordination.k8s.io/v1",
                "kind": "Lease",
                "metadata": {"name": self.name},
                "spec": {
                    "holderIdentity": self.identity,
                    "leaseDurationSeconds": DURATION.as_secs(),
                    "acquireTime": now,
                    "renewTime": now,
                },
            });
            match self
                .write(Request::create(self.collection(), &lease), ONE_TRY)
                .await
            {
                Ok(()) => return Ok(None),
                Err(error) if error.is_not_found() && !has_made_namespace => {
                    self.cluster.ensure_namespace(&self.namespace).await?;
                    has_made_namespace = true;
                    continue;
                }
                Err(error) if error.is_conflict() => {}
                Err(error) => return Err(error.into()),
            }
            let reply = match self.cluster.send(Request::get(self.path())).await {
                Err(error) if error.is_not_found() => continue,
                reply => reply?,
            };
            let current: Value = reply.json()?;
            let holder = current["spec"]["holderIdentity"]
                .as_str()
                .unwrap_or_default();
            let is_free = holder.is_empty() || holder == self.identity;
            if !is_free && !has_lapsed(&current, reply.sent.unwrap_or_else(Timestamp::now)) {
                let since = current["spec"]["acquireTime"].as_str().unwrap_or_default();
                return Ok(Some(LeaseHolder {
                    identity: holder.into(),
                    since: since.into(),
                }));
            }
            lease["metadata"]["resourceVersion"] = current["metadata"]["resourceVersion"].clone();
            match self
                .write(Request::merge(self.path(), &lease), ONE_TRY)
                .await
            {
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                taken => return Ok(taken.map(|()| None)?),
            }
        }
    }

    /// Renews the lease for as long as it can, and returns why it was lost.
    pub async fn keep(&self) -> Error {
        loop {
            let give_up = self.held(|held| held.since) + GIVE_UP_AFTER;
            sleep(RENEW_EVERY).await;
            let limit = humantime::format_duration(GIVE_UP_AFTER);
            let too_late = |_| Err(anyhow!("it could not be renewed for {limit}"));
            // A new try gets past a dead connection, and on a slow server the first may still be the one to end.
            let tries = [0, 1, 2].map(|turn| {
                Box::pin(async move {
                    sleep(ONE_TRY * turn).await;
                    self.renew().await
                })
            });
            let renewed = timeout_at(give_up, async { select_all(tries).await.0 }).await;
            let renewed = renewed.unwrap_or_else(too_late);
            if let Err(cause) = renewed {
                return cause;
            }
        }
    }

    async fn renew(&self) -> Result<()> {
        loop {
            let patch = json!({
                "metadata": {"resourceVersion": self.held(|held| held.version.clone())},
                "spec": {"renewTime": micro_time()},
            });
            match self
                .write(Request::merge(self.path(), &patch), GIVE_UP_AFTER)
                .await
            {
                // A renewal whose answer was lost conflicts with its own retry.
                Err(error) if error.is_conflict() => self.reread().await?,
                renewed => return Ok(renewed?),
            }
        }
    }

    /// Gives the lease up. If that fails, it lapses by itself.
    pub async fn release(&self) {
        let delete = || {
            let options = json!({"preconditions": {"resourceVersion": self.held(|held| held.version.clone())}});
            self.cluster
                .send(Request::delete(self.path(), &options).urgent(ONE_TRY))
        };
        let release = async {
            while delete().await.is_err_and(|error| error.is_conflict())
                && self.reread().await.is_ok()
            {}
        };
        let _ = tokio::time::timeout(ONE_TRY, release).await;
    }

    async fn reread(&self) -> Result<()> {
        let request = Request::get(self.path()).urgent(ONE_TRY);
        let current: Value = self.cluster.send(request).await?.json()?;
        let spec = &current["spec"];
        let holder = spec["holderIdentity"].as_str().unwrap_or("nobody");
        anyhow::ensure!(holder == self.identity, "it is now held by {holder}");
        self.held(|held| held.version = current["metadata"]["resourceVersion"].clone());
        Ok(())
    }

    async fn write(&self, request: Request, deadline: Duration) -> Result<(), super::ApiError> {
        let since = Instant::now();
        let written: Value = self.cluster.send(request.urgent(deadline)).await?.json()?;
        let version = written["metadata"]["resourceVersion"].clone();
        self.held(|held| *held = Held { version, since });
        Ok(())
    }

    fn held<T>(&self, act: impl FnOnce(&mut Held) -> T) -> T {
        act(&mut self
            .held
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner))
    }

    fn collection(&self) -> String {
        format!(
            "/apis/coordination.k8s.io/v1/namespaces/{}/leases",
            self.namespace
        )
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name)
    }
}

/// `USER@HOST`
pub fn local_user() -> String {
    let user = std::env::var("USER").unwrap_or_else(|_| "bctl".into());
    format!(
        "{user}@{}",
        rustix::system::uname().nodename().to_string_lossy()
    )
}

fn micro_time() -> String {
    format!("{:.6}", Timestamp::now())
}

/// Judged by the server's clock alone, which stamps each write, so that no runner's clock matters.
fn has_lapsed(lease: &Value, server_time: Timestamp) -> bool {
    let metadata = &lease["metadata"];
    let writes = metadata["managedFields"].as_array().into_iter().flatten();
    let times = writes.map(|entry| &entry["time"]);
    let times = times.chain([&metadata["creationTimestamp"]]);
    let parse = |time: &Value| time.as_str()?.parse::<Timestamp>().ok();
    let last_write = times.filter_map(parse).max();
    let seconds = lease["spec"]["leaseDurationSeconds"].as_i64();
    let duration = SignedDuration::from_secs(seconds.unwrap_or_default());
    last_write.is_none_or(|written| server_time.duration_since(written) > duration)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lapses_by_the_servers_clock_whatever_the_holders_says() {
        let lease = json!({
            "metadata": {"creationTimestamp": "2030-01-01T00:00:00Z", "managedFields": [{"time": "2030-01-01T00:01:00Z"}]},
            "spec": {"leaseDurationSeconds": 15, "renewTime": "1999-01-01T00:00:00.000000Z"},
        });
        assert!(!has_lapsed(&lease, "2030-01-01T00:01:15Z".parse().unwrap()));
        assert!(has_lapsed(&lease, "2030-01-01T00:01:16Z".parse().unwrap()));
    }
}
