//! What a person does to one addon by hand: suspend, resume, roll back, disown.

use anyhow::{Result, bail};

use super::{Run, Session};
use crate::apply::Executor;
use crate::blueprint;
use crate::error::Diagnostic;
use crate::object::ReleaseName;
use crate::plan::Intent;
use crate::release::{OwnerLabels, Release, learn_secrets};

/// An owned release, found by its addon's name. It need not be in the blueprint any more.
pub struct Incident<'a> {
    executor: &'a Executor<'a>,
    release: Release,
    labels: OwnerLabels,
}

impl Session {
    /// Does `work` under the lock.
    pub async fn incident<T>(
        &self,
        addon: &str,
        run: Run<'_>,
        work: impl AsyncFnOnce(Incident<'_>) -> Result<T>,
    ) -> Result<T> {
        let find_and_work = async |executor: &Executor<'_>| {
            let releases = self.records.releases().await?;
            let installed = releases.into_iter().filter(|it| !it.is_uninstalled());
            let owner = &self.site.owner;
            let mut owned =
                Vec::from_iter(installed.filter_map(|it| Some((it.owner_labels_of(owner)?, it))));
            let Some(at) = owned.iter().position(|(labels, _)| labels.addon == addon) else {
                let names = owned.iter().map(|(it, _)| it.addon.as_str());
                bail!(blueprint::unknown("installed addon", addon, names));
            };
            let (labels, release) = owned.swap_remove(at);
            release.check_format()?;
            work(Incident {
                executor,
                release,
                labels,
            })
            .await
        };
        self.locked(&Intent::default(), &run, find_and_work).await
    }
}

impl Incident<'_> {
    pub fn release(&self) -> &ReleaseName {
        &self.release.name
    }

    /// While it is suspended, apply leaves the addon alone.
    pub async fn set_suspended(&self, suspended: bool) -> Result<()> {
        let mut labels = self.labels.clone();
        labels.suspended = suspended;
        self.executor.records.mark(&self.release, &labels).await
    }

    /// Lets go of the release, which stays installed.
    pub async fn disown(&self) -> Result<()> {
        self.executor.records.disown(&self.release).await
    }

    /// Suspends the addon, so that the next apply does not undo this, and rolls back. Returns the revision that it chose.
    pub async fn roll_back(&self, to: Option<u32>) -> Result<u32> {
        let Self {
            executor,
            release,
            labels,
        } = self;
        let history = Vec::from_iter(
            release
                .revisions()
                .map(|it| format!("{} ({})", it.number, it.status)),
        )
        .join(", ");
        let refusal = |why: String| {
            Diagnostic::new(format!("{} {why}", release.name))
                .hint(format!("its revisions are {history}"))
        };
        let target = match to {
            Some(number) => release.revisions().find(|it| it.number == number),
            None => release.last_good(release.latest.number - 1),
        };
        let lacking = to.map_or("earlier good revision".to_owned(), |number| {
            format!("revision {number}")
        });
        let target = target.ok_or_else(|| refusal(format!("has no {lacking} to roll back to")))?;
        if target.number == release.latest.number {
            bail!(refusal(format!("is at revision {} already", target.number)));
        }
        for revision in [target, &release.latest] {
            // Helm's errors may quote either revision.
            let payload = executor
                .records
                .payload(&release.name, revision.number)
                .await?;
            learn_secrets(revision, &payload, false, executor.helm.secrets());
        }
        self.set_suspended(true).await?;
        executor
            .roll_back(&labels.addon, release, target.number)
            .await?;
        Ok(target.number)
    }
}
