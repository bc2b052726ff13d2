//! Clears what a dead or failed Helm left, without uninstalling anything.

use std::time::Duration;

use anyhow::{Result, bail};

use jiff::Timestamp;
use tokio::sync::SemaphorePermit;
use tokio::time::Instant;

use super::runner::StepRunner;
use crate::error::Diagnostic;
use crate::object::ReleaseName;
use crate::release::{RawPayload, Release, RevisionFlag, Status};
use crate::retry::Backoff;

/// Nothing in a record tells a live Helm from a dead one, so one that bctl did not start gets at least Helm's default timeout.
const STRANGERS_GRACE: Duration = Duration::from_mins(5);

impl StepRunner<'_> {
    /// A slot, and the release as it is once that is free. No slot is held while it settles.
    pub(super) async fn take_turn(
        &self,
        name: &ReleaseName,
    ) -> Result<(SemaphorePermit<'_>, Option<Release>)> {
        loop {
            let slot = self.slots.take(1).await?;
            match self.records.release(name).await? {
                Some(stuck) if stuck.latest.status.is_in_flight() => drop(slot),
                release => return Ok((slot, release)),
            }
            self.settle(name).await?;
        }
    }

    /// The release, once no operation on it is in flight.
    pub(super) async fn settle(&self, name: &ReleaseName) -> Result<Option<Release>> {
        let (deadline, mut backoff) = (self.deadline(), Backoff::polling());
        loop {
            let release = self.records.release(name).await?;
            let Some(stuck) = release
                .as_ref()
                .filter(|release| release.latest.status.is_in_flight())
            else {
                return Ok(release);
            };
            let (number, status) = (stuck.latest.number, stuck.latest.status);
            let Some(grace) = self.grace_left(stuck).await? else {
                self.say(&format!(
                    "recovering revision {number}, which was left {status}"
                ));
                self.abandon(stuck).await?;
                continue;
            };
            if Instant::now() >= deadline {
                bail!(Diagnostic::new(format!("revision {number} is {status}, and a Helm that bctl did not start may still be at work on it")).hint(format!("if it is still so in {}, `bctl apply` takes that Helm for dead and recovers", humantime::format_duration(Duration::from_secs(grace.as_secs() + 1)))));
            }
            self.say(&format!(
                "waiting for someone else's Helm: revision {number} is {status}"
            ));
            self.pause(&mut backoff).await?;
        }
    }

    async fn grace_left(&self, release: &Release) -> Result<Option<Duration>> {
        if release.is_in_flight_by_bctl() {
            return Ok(None);
        }
        let Some(touched) = self
            .records
            .payload(&release.name, release.latest.number)
            .await?
            .touched
        else {
            return Ok(None);
        };
        let age = Duration::try_from(Timestamp::now().duration_since(touched)).unwrap_or_default();
        Ok(STRANGERS_GRACE.max(self.options.timeout).checked_sub(age))
    }

    /// Helm reads the status from the payload, and upgrades from a revision that is failed or superseded.
    async fn abandon(&self, release: &Release) -> Result<()> {
        let latest = &release.latest;
        let was_good = latest.status == Status::Uninstalling && !latest.has(RevisionFlag::Failed);
        let status = if was_good {
            Status::Superseded
        } else {
            Status::Failed
        };
        self.set_status(
            &release.name,
            latest.number,
            status,
            &format!("Interrupted while {}", latest.status),
        )
        .await
    }

    pub(super) async fn set_status(
        &self,
        name: &ReleaseName,
        revision: u32,
        status: Status,
        description: &str,
    ) -> Result<()> {
        let set = |payload: &mut RawPayload| {
            payload.set_status(status, description);
            Ok(())
        };
        self.records.edit(name, revision, set).await
    }
}
