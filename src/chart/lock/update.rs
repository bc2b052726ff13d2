//! Brings a lock up to date with the blueprint.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;

use super::{Lock, Locked, LockedCommit};
use crate::chart::package::contents::Contents;
use crate::chart::package::manifests::ManifestObjects;
use crate::chart::reference::Reference;
use crate::chart::remote::{Remote, Resolved};
use crate::chart::source::changed_content;
use crate::chart::store::Store;
use crate::chart::{CommitId, GitPath, GitRef};

#[derive(Debug, Clone, Copy)]
pub enum Update<'a> {
    /// All of them. A version whose content has changed is refused.
    All,
    /// Those that the addons of these names use, whatever their content has become.
    Only(&'a [String]),
}

#[derive(Debug)]
pub struct LockChange {
    what: String,
    before: Option<String>,
    after: Option<String>,
}

impl fmt::Display for LockChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = &self.what;
        match (&self.before, &self.after) {
            (_, None) => write!(f, "- {what}"),
            (None, Some(after)) => write!(f, "+ {what}: {after}"),
            (Some(before), Some(after)) => write!(f, "~ {what}: {before} → {after}"),
        }
    }
}

impl Store {
    /// The lock for exactly these named references and these `bases`, and how it differs from `old`. The store must
    /// have no lock of its own.
    pub async fn relock(
        &self,
        old: &Lock,
        addons: &[(String, Reference)],
        bases: &[(GitRef, CommitId)],
        update: Update<'_>,
    ) -> Result<(Lock, Vec<LockChange>)> {
        let is_named =
            |name: &String| matches!(update, Update::Only(names) if names.contains(name));
        let moves = |source: &GitRef| {
            addons
                .iter()
                .any(|(name, it)| is_named(name) && it.git().is_some_and(|it| it.source == *source))
        };
        let mut commits = BTreeMap::from_iter(
            bases
                .iter()
                .map(|(source, commit)| (source.anonymous(), commit.clone())),
        );
        let mut wanted = BTreeMap::new();
        let (mut named, mut in_git) = (BTreeSet::new(), Vec::new());
        for addon @ (name, reference) in addons {
            let remotes = async {
                let Some(GitPath { source, .. }) = reference.git() else {
                    return self.remotes(reference).await;
                };
                let kept = old
                    .commit(source)
                    .filter(|_| matches!(update, Update::Only(_)));
                let commit = match commits
                    .get(&source.anonymous())
                    .or(kept)
                    .filter(|_| !moves(source))
                {
                    Some(commit) => commit.clone(),
                    None => self.commit(source).await?,
                };
                commits.insert(source.anonymous(), commit.clone());
                self.remotes(&self.checked_out(reference, &commit).await?)
                    .await
            };
            let remotes = remotes.await;
            let remotes = remotes.with_context(|| format!("addon {name}"))?;
            if is_named(name) {
                named.extend(remotes.iter().map(Remote::anonymous));
            }
            in_git.extend(reference.git().map(|it| (it, remotes.clone())));
            wanted.extend(remotes.into_iter().map(|remote| (remote, addon)));
        }
        let entries = wanted.iter().map(async |(remote, (name, reference))| {
            let key = remote.anonymous();
            let before = old.entries.get(&key).filter(|_| !named.contains(&key));
            let locked = match (before, update) {
                (Some(before), Update::Only(_)) => Ok(before.clone()),
                _ => self.lock_again(remote, reference, before).await,
            };
            anyhow::Ok((key, locked.with_context(|| format!("addon {name}"))?))
        });
        let mut new = old.clone();
        new.entries = try_join_all(entries).await?.into_iter().collect();
        new.set_commits(commits, &in_git);
        let name = |it: &Locked, other: Option<&Locked>| {
            let is_telling = other.is_none_or(|other| other.version != it.version);
            it.version
                .clone()
                .filter(|_| is_telling)
                .unwrap_or_else(|| format!("sha256:{:.12}", it.digest.hex()))
        };
        let mut all = changes(&old.entries, &new.entries, name);
        all.extend(changes(&old.commits, &new.commits, |it, other| match other
            .is_some_and(|other| other.commit == it.commit)
        {
            true => format!(
                "[{}]",
                Vec::from_iter(it.dependencies.values().flatten().cloned()).join(", ")
            ),
            false => format!("{:.12}", it.commit),
        }));
        Ok((new, all))
    }

    /// Reads the content, so that a lock never holds an error page or a digest that an index only claims.
    async fn lock_again(
        &self,
        remote: &Remote,
        user: &Reference,
        before: Option<&Locked>,
    ) -> Result<Locked> {
        let resolved = self.sources.resolve(remote).await?;
        let blob = match resolved.digest {
            Some(_) => self.sources.blob(remote, &resolved).await?,
            None => self.sources.fetch(remote, &resolved).await?,
        };
        match user {
            Reference::Manifests(_) => drop(ManifestObjects::from_text(remote, &blob.bytes)?),
            _ => drop(Contents::from_archive(&blob.bytes).with_context(|| remote.to_string())?),
        }
        let (version, digest) = (resolved.version, blob.digest);
        let same_version = before.filter(|before| version.is_some() && before.version == version);
        if let Some(before) = same_version.filter(|before| before.digest != digest) {
            bail!(changed_content(remote, before.digest, digest));
        }
        Ok(Locked { version, digest })
    }
}

impl Lock {
    /// `charts` has what each chart in Git downloads, all of which is locked already.
    fn set_commits(
        &mut self,
        commits: BTreeMap<GitRef, CommitId>,
        charts: &[(&GitPath, BTreeSet<Remote>)],
    ) {
        let choice = |remote: &Remote| {
            let locked = self
                .entries
                .get(&remote.anonymous())
                .filter(|_| remote.exact_version().is_none())?;
            Some(remote.identity(&Resolved {
                version: locked.version.clone(),
                digest: Some(locked.digest),
            }))
        };
        let locked = commits.into_iter().map(|(source, commit)| {
            let own = charts
                .iter()
                .filter(|(it, _)| it.source.anonymous() == source);
            let choices = own.map(|(it, remotes)| {
                (
                    it.path.clone(),
                    Vec::from_iter(remotes.iter().filter_map(choice)),
                )
            });
            let dependencies = choices.filter(|(_, it)| !it.is_empty()).collect();
            (
                source,
                LockedCommit {
                    commit,
                    dependencies,
                },
            )
        });
        self.commits = locked
            .filter(|(source, it)| source.commit().is_none() || !it.dependencies.is_empty())
            .collect();
    }
}

/// `name` says what an entry is, beside the one on the other side.
fn changes<K: Ord + fmt::Display, V: PartialEq>(
    old: &BTreeMap<K, V>,
    new: &BTreeMap<K, V>,
    name: impl Fn(&V, Option<&V>) -> String,
) -> Vec<LockChange> {
    let keys = BTreeSet::from_iter(old.keys().chain(new.keys()))
        .into_iter()
        .filter(|it| old.get(it) != new.get(it));
    keys.map(move |key| {
        let (before, after) = (old.get(key), new.get(key));
        LockChange {
            what: key.to_string(),
            before: before.map(|it| name(it, after)),
            after: after.map(|it| name(it, before)),
        }
    })
    .collect()
}
