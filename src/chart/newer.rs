//! The versions of a chart beyond the one in use, and their notes.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use tokio::task::spawn_blocking;

use super::remote::{LATEST, Remote};
use super::version::Version;
use super::{About, ChangeNote, CommitId, GitPath, GitRef, Reference, Store};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Versions {
    pub chart: String,
    /// What an apply would use.
    pub current: String,
    /// The newest that the blueprint allows.
    pub allowed: String,
    /// The newest that is not a pre-release.
    pub latest: String,
    #[serde(skip)]
    pub is_outdated: bool,
}

impl Versions {
    fn of_chart(chart: String, current: String, allowed: String, latest: String) -> Self {
        let parse = |text: &str| text.parse::<Version>().ok();
        Self {
            is_outdated: parse(&allowed).max(parse(&latest)) > parse(&current),
            chart,
            current,
            allowed,
            latest,
        }
    }

    pub(super) fn of_git(chart: String, current: String, allowed: String, latest: String) -> Self {
        Self {
            is_outdated: current != latest,
            chart,
            current,
            allowed,
            latest,
        }
    }
}

impl Store {
    /// The current and the newer versions of each chart that `reference` takes from a repository.
    pub async fn versions(&self, reference: &Reference) -> Result<Vec<Versions>> {
        let newest = async |remote: &Remote| {
            let resolved = self.sources.resolve(remote).await;
            resolved.map(|it| it.version.unwrap_or_default())
        };
        let mut all = Vec::new();
        if let Some(GitPath { source, .. }) = reference.git() {
            all.extend(
                self.versions_in_git(source, self.commit(source).await?)
                    .await?,
            );
        }
        for remote in self.remotes(reference).await? {
            let Remote::Chart(request) = &remote else {
                continue;
            };
            let (_, current) = self.resolve(remote.clone()).await?;
            let current = current.version.unwrap_or_default();
            let allowed = match remote.exact_version() {
                Some(_) => current.clone(),
                None => newest(&remote).await?,
            };
            let latest = match newest(&Remote::Chart(request.at(LATEST))).await {
                // A chart that has only pre-releases has no latest version.
                Err(_) if allowed.contains('-') && newest(&remote).await.is_ok() => allowed.clone(),
                latest => latest?,
            };
            all.push(Versions::of_chart(
                request.name.clone(),
                current,
                allowed,
                latest,
            ));
        }
        Ok(all)
    }

    pub async fn versions_in_git(
        &self,
        source: &GitRef,
        current: CommitId,
    ) -> Result<Option<Versions>> {
        let (supply, source) = (self.supply.clone(), source.clone());
        spawn_blocking(move || supply.git_versions(&source, &current)).await?
    }

    /// The notes of the versions after `old` and up to `new`, newest first, as far as an index has them.
    pub async fn change_notes_between(
        &self,
        reference: &Reference,
        old: &str,
        new: &str,
    ) -> Result<Vec<ChangeNote>> {
        let (Some(Remote::Chart(request)), Ok(old), Ok(new)) = (
            Remote::of(reference)?,
            old.parse::<Version>(),
            new.parse::<Version>(),
        ) else {
            return Ok(Vec::new());
        };
        let abouts = self.sources.abouts(&request).await?;
        let between = abouts.iter().filter_map(|it| {
            Some((
                it.version
                    .parse::<Version>()
                    .ok()
                    .filter(|it| old < *it && *it <= new)?,
                it,
            ))
        });
        Ok(BTreeMap::from_iter(between)
            .into_values()
            .rev()
            .flat_map(About::change_notes)
            .collect())
    }
}
