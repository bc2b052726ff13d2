//! One run at a time for each owner.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::Instant;

use super::{Event, Executor, Interrupted};
use crate::cluster::Lease;
use crate::error::Diagnostic;
use crate::retry::Backoff;

impl Executor<'_> {
    /// Does `work` under the owner's lock. If the lock is lost, the work is dropped, which kills its Helm processes.
    pub async fn locked<T>(
        &self,
        namespace: &str,
        patience: Duration,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let lease = Lease::new(self.cluster, namespace, &self.owner.slug());
        // Discovery overlaps with taking the lock. If it fails, whoever needs it next will say so.
        let (has_waited, _) = tokio::join!(self.acquire(&lease, patience), self.cluster.apis());
        let has_waited = has_waited?;
        let work = async {
            if has_waited {
                self.cluster.refresh_apis().await?;
            }
            work.await
        };
        let result = tokio::select! {
            // After a standstill, the loss must be seen before the work goes on.
            biased;
            cause = lease.keep() => bail!(Diagnostic::new(format!("stopped, because the run lock was lost: {cause:#}")).hint("apply again; it picks up from here")),
            result = work => result,
        };
        lease.release().await;
        result
    }

    /// Returns whether another run went first.
    async fn acquire(&self, lease: &Lease, patience: Duration) -> Result<bool> {
        let (start, mut backoff, mut announced) = (Instant::now(), Backoff::polling(), None);
        while let Some(holder) = lease.try_acquire().await? {
            if start.elapsed() >= patience {
                bail!(Diagnostic::new(format!("another run holds the lock: {}, since {}", holder.identity, holder.since)).hint("let it finish, or wait longer with --lock-timeout; the lock of a dead run lapses within 20s"));
            }
            if announced.as_ref() != Some(&holder) {
                (self.events)(Event::LockHeld(announced.insert(holder)));
            }
            self.stop
                .run_until_cancelled(backoff.pause())
                .await
                .ok_or(Interrupted)?;
        }
        Ok(announced.is_some())
    }
}
