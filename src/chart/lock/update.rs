//! Brings a lock up to date with the blueprint.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;

use super::{Lock, Locked};
use crate::chart::package::contents::Contents;
use crate::chart::package::manifests::ManifestObjects;
use crate::chart::reference::Reference;
use crate::chart::remote::Remote;
use crate::chart::source::changed_content;
use crate::chart::store::Store;

#[derive(Debug, Clone, Copy)]
pub enum Update<'a> {
    /// All of them. A version whose content has changed is refused.
    All,
    /// Those that the addons of these names use, whatever their content has become.
    Only(&'a [String]),
}

#[derive(Debug)]
pub struct LockChange {
    remote: Remote,
    before: Option<Locked>,
    after: Option<Locked>,
}

impl fmt::Display for LockChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |locked: &Locked| format!("sha256:{:.12}", locked.digest.hex());
        let name = |locked: &Locked| locked.version.clone().unwrap_or_else(|| short(locked));
        let remote = &self.remote;
        match (&self.before, &self.after) {
            (_, None) => write!(f, "- {remote}"),
            (None, Some(after)) => write!(f, "+ {remote}: {}", name(after)),
            (Some(before), Some(after)) if before.version == after.version => {
                write!(f, "~ {remote}: {} → {}", short(before), short(after))
            }
            (Some(before), Some(after)) => {
                write!(f, "~ {remote}: {} → {}", name(before), name(after))
            }
        }
    }
}

impl Store {
    /// The lock for exactly these named references, and how it differs from `old`.
    pub async fn relock(
        &self,
        old: &Lock,
        addons: &[(String, Reference)],
        update: Update<'_>,
    ) -> Result<(Lock, Vec<LockChange>)> {
        let mut wanted = BTreeMap::new();
        let mut named = BTreeSet::new();
        for addon @ (name, reference) in addons {
            let remotes = self.remotes(reference).await;
            let remotes = remotes.with_context(|| format!("addon {name}"))?;
            if matches!(update, Update::Only(names) if names.contains(name)) {
                named.extend(remotes.iter().map(Remote::anonymous));
            }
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
        let changes = changes(old, &new);
        Ok((new, changes))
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

fn changes(old: &Lock, new: &Lock) -> Vec<LockChange> {
    let (old, new) = (&old.entries, &new.entries);
    let remotes: BTreeSet<&Remote> = old.keys().chain(new.keys()).collect();
    (remotes.into_iter())
        .map(|remote| LockChange {
            remote: remote.clone(),
            before: old.get(remote).cloned(),
            after: new.get(remote).cloned(),
        })
        .filter(|change| change.before != change.after)
        .collect()
}
