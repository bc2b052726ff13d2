//! The charts of a whole blueprint: locking them, and finding newer ones.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use futures::future::try_join_all;
use serde::Serialize;

use super::Workspace;
use crate::blueprint::{self, ClusterEntry};
use crate::chart::{Lock, LockChange, Store, Update, Versions};
use crate::error::Diagnostic;
use crate::resolve::{Demand, Selection};

/// What stands in an addon's place for an entry of `extends`.
const BASE: &str = "(extends)";

#[derive(Serialize)]
pub struct Outdated<'a> {
    pub cluster: &'a str,
    pub addon: String,
    #[serde(flatten)]
    pub versions: Versions,
}

pub struct Relocked {
    pub path: PathBuf,
    /// `None` if the file was up to date.
    pub changes: Option<Vec<LockChange>>,
}

impl Workspace {
    pub async fn outdated<'a>(
        &self,
        entries: &[&'a ClusterEntry],
        selection: &Selection,
    ) -> Result<Vec<Outdated<'a>>> {
        self.require_repositories()?;
        let mut all = Vec::new();
        for entry in entries {
            all.push((
                entry.name.as_str(),
                self.offline(entry, Demand::Settings).await?.0,
            ));
        }
        selection.check(all.iter().flat_map(|(_, desired)| desired.names()))?;
        let chosen = all.iter().flat_map(|(cluster, desired)| {
            let selection = selection.on(desired);
            desired
                .addons
                .iter()
                .filter(move |it| selection.includes(&it.name, Some(&it.labels)))
                .map(|it| (*cluster, it))
        });
        let surveys = chosen.map(async |(cluster, addon)| {
            let found = self.store.versions(&addon.chart).await;
            let found = found.with_context(|| format!("addon {}", addon.name))?;
            let outdated = found.into_iter().filter(|it| it.is_outdated);
            anyhow::Ok(outdated.map(move |versions| Outdated {
                cluster,
                addon: addon.name.clone(),
                versions,
            }))
        });
        let mut outdated = Vec::from_iter(try_join_all(surveys).await?.into_iter().flatten());
        for (source, commit) in self
            .blueprint
            .git_bases
            .iter()
            .filter(|_| selection.includes(BASE, None))
        {
            let found = self
                .store
                .versions_in_git(source, commit.clone())
                .await?
                .filter(|it| it.is_outdated);
            outdated.extend(found.map(|versions| Outdated {
                cluster: "",
                addon: BASE.into(),
                versions,
            }));
        }
        Ok(outdated)
    }

    /// Writes the lock file. `update` names the addons to move to newer versions, and is empty for all.
    pub async fn relock(&self, update: Option<&[String]>) -> Result<Relocked> {
        let (lock, changes) = self.wanted_lock(update).await?;
        let path = lock.path().to_owned();
        if self.blueprint.supply.lock.is_some() && changes.is_empty() {
            return Ok(Relocked {
                path,
                changes: None,
            });
        }
        lock.save()?;
        Ok(Relocked {
            path,
            changes: Some(changes),
        })
    }

    fn require_repositories(&self) -> Result<()> {
        ensure!(
            !self.blueprint.supply.is_bundle(),
            Diagnostic::new("this command reads the repositories themselves")
                .hint("leave out --bundle")
        );
        Ok(())
    }

    /// Also says how it differs from the blueprint's.
    pub(super) async fn wanted_lock(
        &self,
        update: Option<&[String]>,
    ) -> Result<(Lock, Vec<LockChange>)> {
        self.require_repositories()?;
        let (blueprint, mut addons) = (&self.blueprint, Vec::new());
        for entry in &blueprint.clusters {
            let (desired, _) = self.offline(entry, Demand::Settings).await?;
            addons.extend(desired.addons.into_iter().map(|it| (it.name, it.chart)));
        }
        let named = update.unwrap_or_default();
        let names = addons.iter().map(|(name, _)| name.as_str());
        let is_unknown = |wanted: &&String| !names.clone().any(|name| name == *wanted);
        if let Some(unknown) = named.iter().find(is_unknown) {
            bail!(blueprint::unknown("enabled addon", unknown, names));
        }
        let update = if update == Some(&[]) {
            Update::All
        } else {
            Update::Only(named)
        };
        let mut supply = blueprint.supply.clone();
        let old = supply
            .lock
            .take()
            .unwrap_or_else(|| Lock::empty(&blueprint.path));
        let (lock, changes) = Store::new(self.helm.clone(), supply)
            .relock(&old, &addons, &blueprint.git_bases, update)
            .await?;
        let path = lock.path();
        if self.environment.secrets.is_in(&lock.to_text()?) {
            bail!(Diagnostic::new(format!("{} would hold a secret, from a chart's address or version", path.display()))
                .hint("mark the expression `| public` if it is no secret; a login belongs in `helm repo add`"));
        }
        Ok((lock, changes))
    }
}
