//! Clears what a dead or failed Helm left, without uninstalling anything.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::try_join_all;
use jiff::Timestamp;
use tokio::time::Instant;

use super::runner::StepRunner;
use crate::error::Diagnostic;
use crate::object::{Crd, Detail, HELM_MANAGER, Object, ReleaseName, holder, leftovers};
use crate::release::{RawPayload, Release, RevisionFlag, Status};
use crate::retry::Backoff;

/// Nothing in a record tells a live Helm from a dead one, so one that bctl did not start gets at least Helm's default timeout.
const STRANGERS_GRACE: Duration = Duration::from_mins(5);

impl StepRunner<'_> {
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
                bail!(Diagnostic::new(format!("revision {number} is {status}, and a Helm that bctl did not start may still be at work on it")).hint(format!("if it is still so in {}, the next apply takes that Helm for dead and recovers", humantime::format_duration(Duration::from_secs(grace.as_secs() + 1)))));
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
        let description = format!("Interrupted while {}", latest.status);
        let abandon = |payload: &mut RawPayload| {
            payload.set_status(status, &description);
            Ok(())
        };
        self.records
            .edit(&release.name, latest.number, abandon)
            .await
    }

    /// Removes the objects and fields that only failed revisions made, since Helm compares with the last deployed one.
    /// Returns whether there was any such revision.
    pub(super) async fn sweep(&self, before: &Release, objects: &[Object]) -> Result<bool> {
        if before.latest.status == Status::Deployed {
            return Ok(false);
        }
        // Helm may have pruned old revisions meanwhile.
        let now = self.existing(self.release).await?;
        for revision in before.standing().filter(|old| {
            old.status != Status::Deployed && now.revisions().any(|it| it.number == old.number)
        }) {
            let abandoned = self
                .records
                .payload(self.release, revision.number)
                .await?
                .objects;
            let orphans = Vec::from_iter(
                abandoned
                    .iter()
                    .filter(|old| objects.iter().all(|it| it.id != old.id))
                    .cloned(),
            );
            let deleted = self.safeguard(self.release, &orphans, &[]).await?.deleted;
            // An object that Helm failed on because it was someone else's has no holder.
            let ours = deleted.iter().filter(|it| holder(&it.value).is_some());
            try_join_all(ours.map(|it| self.cluster.delete(&it.id))).await?;
            self.unset_leftovers(&abandoned, objects).await?;
        }
        Ok(true)
    }

    /// Removes the fields that only the `abandoned` manifests set, of which Helm knew nothing when it applied `wanted`.
    pub(super) async fn unset_leftovers(
        &self,
        abandoned: &[Object],
        wanted: &[Object],
    ) -> Result<()> {
        let wanted: HashMap<_, _> = wanted.iter().map(|it| (&it.id, &it.value)).collect();
        // A field of a CRD may hold data.
        let is_changed = |old: &&Object| {
            !Crd::is(&old.id) && wanted.get(&old.id).is_some_and(|new| **new != old.value)
        };
        let snapshot = self
            .cluster
            .read(abandoned.iter().filter(is_changed), Detail::Whole)
            .await?;
        for object in abandoned.iter().filter(is_changed) {
            if let Some(live) = snapshot.get(&object.id).known(&object.id)? {
                self.cluster
                    .unset(
                        &object.id,
                        &leftovers(object, wanted[&object.id], &live),
                        HELM_MANAGER,
                    )
                    .await?;
            }
        }
        Ok(())
    }
}
