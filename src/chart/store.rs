//! The way in: from a reference to a pin, and from a pin to a chart.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use tokio::task::spawn_blocking;

use super::cache::Blob;
use super::digest::ContentDigest;
use super::local::Local;
use super::package::archive::{self, Budget, Files};
use super::package::contents::{Chart, Contents};
use super::package::manifests::{self, ManifestObjects};
use super::reference::{Manifests, Reference};
use super::remote::{Remote, Resolved};
use super::source::Sources;
use super::{CommitId, GitPath, GitRef, Signer, Supply};
use crate::helm::Helm;
use crate::memo::Memo;

/// One definite chart, which may not have been downloaded yet.
#[derive(Debug, Clone)]
pub struct Pinned {
    /// Differs for different charts, and is the same with or without a lock or a mirror.
    pub identity: String,
    /// Known for a chart in a repository or on this machine.
    pub version: Option<String>,
    origin: Origin,
}

#[derive(Debug, Clone)]
enum Origin {
    Archive(Remote, Resolved),
    Local(Arc<Local>, Vec<(Remote, Resolved)>),
    Objects(Arc<ManifestObjects>),
    ObjectsAt(Remote, Resolved),
    /// A reference to Git, which is read only once it is needed.
    Git(Box<Reference>, CommitId),
}

/// The charts of one run. Calls may overlap, and each piece of work is done once.
pub struct Store {
    pub(super) helm: Helm,
    pub(super) supply: Supply,
    pub(super) sources: Sources,
    commits: Memo<GitRef, CommitId>,
    checkouts: Memo<(GitPath, CommitId), PathBuf>,
    /// Charts in one repository would each fetch it.
    fetching: Memo<CommitId, Arc<tokio::sync::Mutex<()>>>,
    pub(super) verified: Memo<(ContentDigest, Remote, Signer), ()>,
    /// The cache's files for those.
    pub(super) signatures: RefCell<BTreeSet<PathBuf>>,
    locals: Memo<PathBuf, Arc<Local>>,
    objects: Memo<PathBuf, Arc<ManifestObjects>>,
    charts: Memo<(String, Option<ContentDigest>), Arc<Chart>>,
}

impl Store {
    /// Touches neither the disk nor the network.
    pub fn new(helm: Helm, supply: Supply) -> Self {
        Store {
            sources: Sources::new(helm.clone(), supply.clone()),
            helm,
            supply,
            commits: Memo::default(),
            checkouts: Memo::default(),
            fetching: Memo::default(),
            verified: Memo::default(),
            signatures: RefCell::default(),
            locals: Memo::default(),
            objects: Memo::default(),
            charts: Memo::default(),
        }
    }

    /// Which chart `reference` means. An exact or locked version needs no network and no Helm.
    pub async fn pin(&self, reference: &Reference) -> Result<Pinned> {
        let origin = match reference {
            Reference::Path(path) => {
                let local = self.local(path).await?;
                let remotes = local.remotes();
                let resolving = remotes.into_iter().map(|remote| self.resolve(remote));
                Origin::Local(local, try_join_all(resolving).await?)
            }
            Reference::Git(path) | Reference::Manifests(Manifests::Git(path)) => {
                Origin::Git(reference.clone().into(), self.commit(&path.source).await?)
            }
            Reference::Manifests(Manifests::Path(path)) => {
                Origin::Objects(self.objects(path).await?)
            }
            Reference::Manifests(Manifests::Objects(values)) => {
                Origin::Objects(Arc::new(ManifestObjects::from_values(values)?))
            }
            Reference::Repository { .. }
            | Reference::Url(_)
            | Reference::Manifests(Manifests::Url(_)) => {
                let remote = Remote::of(reference)?.context("there is nothing to download")?;
                let (remote, resolved) = self.resolve(remote).await?;
                match reference {
                    Reference::Manifests(_) => Origin::ObjectsAt(remote, resolved),
                    _ => Origin::Archive(remote, resolved),
                }
            }
        };
        let (identity, version) = match &origin {
            Origin::Archive(remote, resolved) => {
                (remote.identity(resolved), resolved.version.clone())
            }
            Origin::Local(local, remotes) => {
                let remotes = remotes
                    .iter()
                    .map(|(remote, resolved)| remote.identity(resolved));
                let digest = ContentDigest::of_parts(remotes.chain([local.digest.hex()]));
                (
                    format!("local {digest}"),
                    Some(local.contents.version.clone()),
                )
            }
            Origin::Git(reference, commit) => (
                String::from_iter(
                    reference
                        .git()
                        .map(|it| it.identity(commit, self.supply.lock.as_ref())),
                ),
                None,
            ),
            Origin::Objects(objects) => (format!("manifests {}", objects.digest()), None),
            Origin::ObjectsAt(remote, resolved) => {
                (format!("manifests {}", remote.identity(resolved)), None)
            }
        };
        Ok(Pinned {
            identity,
            version,
            origin,
        })
    }

    /// The chart itself, from the cache if it is there.
    pub async fn fetch(&self, pinned: &Pinned) -> Result<Arc<Chart>> {
        let key = (pinned.identity.clone(), None);
        match &pinned.origin {
            Origin::Archive(remote, resolved) => self.archive(remote, resolved).await,
            Origin::Git(reference, commit) => {
                Box::pin(async {
                    self.fetch(
                        &self
                            .pin(&self.checked_out(reference, commit).await?)
                            .await?,
                    )
                    .await
                })
                .await
            }
            Origin::Local(local, remotes) => {
                let build = async {
                    let fetching = remotes.iter().map(|(remote, resolved)| async move {
                        anyhow::Ok((remote, self.archive(remote, resolved).await?))
                    });
                    let charts: BTreeMap<_, _> =
                        try_join_all(fetching).await?.into_iter().collect();
                    self.build(local, |remote| charts.get(remote).cloned())
                };
                self.charts.get(key, build).await
            }
            Origin::Objects(objects) => {
                self.charts
                    .get(key, async { self.generate(objects.to_chart()?) })
                    .await
            }
            Origin::ObjectsAt(remote, resolved) => {
                let generate = async {
                    let blob = self.sources.blob(remote, resolved).await?;
                    self.generate(ManifestObjects::from_text(remote, &blob.bytes)?.to_chart()?)
                };
                self.charts.get(key, generate).await
            }
        }
    }

    /// Fails unless all that is downloaded for a chart has the signer's signature. So must an archive on this machine.
    pub async fn verify(
        &self,
        reference: &Reference,
        pinned: &Pinned,
        signer: &Signer,
    ) -> Result<()> {
        let verify = async |remote: &Remote, resolved: &Resolved| {
            self.verify_download(
                &remote.exactly(resolved),
                &*self.archive(remote, resolved).await?,
                signer,
            )
            .await
        };
        match (&pinned.origin, reference) {
            (Origin::Archive(remote, resolved), _) => verify(remote, resolved).await,
            (_, Reference::Path(archive)) if archive.is_file() => {
                self.verify_file(archive, &*self.fetch(pinned).await?, signer)
                    .await
            }
            (Origin::Local(_, remotes), _) => try_join_all(
                remotes
                    .iter()
                    .map(|(remote, resolved)| verify(remote, resolved)),
            )
            .await
            .map(drop),
            (Origin::Git(..) | Origin::Objects(_) | Origin::ObjectsAt(..), _) => {
                bail!("only a chart's archive has a signature")
            }
        }
    }

    pub async fn commit(&self, source: &GitRef) -> Result<CommitId> {
        let (supply, wanted) = (self.supply.clone(), source.clone());
        self.commits
            .get(source.clone(), async {
                spawn_blocking(move || supply.commit(&wanted)).await?
            })
            .await
    }

    /// What a reference to Git is once that commit is checked out.
    pub(super) async fn checked_out(
        &self,
        reference: &Reference,
        commit: &CommitId,
    ) -> Result<Reference> {
        let key = (
            reference.git().context("it is not in Git")?.clone(),
            commit.clone(),
        );
        let (supply, (wanted, id)) = (self.supply.clone(), key.clone());
        let check_out = async {
            let _turn = self
                .fetching
                .get(commit.clone(), async { Ok(Arc::default()) })
                .await?
                .lock_owned()
                .await;
            spawn_blocking(move || supply.check_out(&wanted, &id, false)).await?
        };
        let path = self.checkouts.get(key, check_out).await?;
        Ok(if let Reference::Git(_) = reference {
            Reference::Path(path)
        } else {
            Reference::Manifests(Manifests::Path(path))
        })
    }

    /// The chart, if it can be had without the network. Manifests have none.
    pub fn offline(&self, reference: &Reference) -> Option<Arc<Chart>> {
        let cached = |remote: &Remote| {
            let resolved = self.pinned_offline(remote).ok()??;
            open(self.sources.cached(remote, &resolved)?).ok()
        };
        match reference {
            Reference::Repository { .. } | Reference::Url(_) => {
                cached(&Remote::of(reference).ok()??)
            }
            Reference::Path(path) => {
                let read = || Local::read(path).ok().map(Arc::new);
                self.build(&*self.locals.peek(path).or_else(read)?, cached)
                    .ok()
            }
            Reference::Git(_) | Reference::Manifests(_) => None,
        }
    }

    /// Finds what is wrong with `reference` without the network or any other program: its syntax,
    /// its local files, and whether the lock covers it.
    pub async fn check(&self, reference: &Reference) -> Result<()> {
        match reference {
            Reference::Manifests(Manifests::Objects(values)) => {
                drop(ManifestObjects::from_values(values)?)
            }
            Reference::Manifests(Manifests::Path(path))
                if manifests::kustomization(path).is_none() =>
            {
                self.objects(path).await?;
            }
            _ => {}
        }
        reference
            .git()
            .map(|it| self.supply.commit_offline(&it.source))
            .transpose()?;
        (self.remotes(reference).await?.iter())
            .try_for_each(|remote| self.pinned_offline(remote).map(drop))
    }

    /// All that `reference` downloads, a local chart's unbuilt dependencies included.
    pub(super) async fn remotes(&self, reference: &Reference) -> Result<BTreeSet<Remote>> {
        match reference {
            Reference::Path(path) => Ok(self.local(path).await?.remotes()),
            _ => Ok(Remote::of(reference)?.into_iter().collect()),
        }
    }

    /// What the lock or the request itself says, if either does.
    fn pinned_offline(&self, remote: &Remote) -> Result<Option<Resolved>> {
        let Some(lock) = &self.supply.lock else {
            return Ok(remote.exact_version().map(|version| Resolved {
                version: Some(version.to_owned()),
                digest: None,
            }));
        };
        let locked = lock.require(remote)?;
        Ok(Some(Resolved {
            version: locked.version.clone(),
            digest: Some(locked.digest),
        }))
    }

    pub(super) async fn resolve(&self, remote: Remote) -> Result<(Remote, Resolved)> {
        let resolved = match self.pinned_offline(&remote)? {
            Some(resolved) => resolved,
            None => self.sources.resolve(&remote).await?,
        };
        Ok((remote, resolved))
    }

    async fn local(&self, path: &Path) -> Result<Arc<Local>> {
        self.locals
            .get(path.to_owned(), async { Local::read(path).map(Arc::new) })
            .await
    }

    async fn objects(&self, path: &Path) -> Result<Arc<ManifestObjects>> {
        let read = async {
            Ok(Arc::new(match manifests::kustomization(path) {
                Some(folder) => ManifestObjects::from_kustomization(&folder).await?,
                None => ManifestObjects::from_files(path)?,
            }))
        };
        self.objects.get(path.to_owned(), read).await
    }

    async fn archive(&self, remote: &Remote, resolved: &Resolved) -> Result<Arc<Chart>> {
        let load = async {
            let read = async |blob: Blob| {
                let chart = spawn_blocking(|| open(blob)).await?;
                chart.with_context(|| format!("cannot read the chart {remote}"))
            };
            if let Some(blob) = self.sources.cached(remote, resolved) {
                // A lock file may pair one chart with another's digest. Only a download shows what the source has.
                let is_known = !matches!(remote, Remote::Chart(_))
                    || self.sources.remembered(remote, resolved) == Some(blob.digest);
                let chart = read(blob).await?;
                let is_as_named = matches!(remote, Remote::Chart(it) if it.name == chart.name() && it.pinned_manifest().is_none())
                    && resolved.version.as_deref() == Some(chart.version());
                if is_known || is_as_named {
                    return Ok(chart);
                }
            }
            let blob = self.sources.fetch(remote, resolved).await?;
            let digest = blob.digest;
            let chart = read(blob).await?;
            // Only now, so that an error page served in a chart's place is not taken for it again.
            self.sources.remember(remote, resolved, digest)?;
            Ok(chart)
        };
        self.charts
            .get((remote.identity(resolved), resolved.digest), load)
            .await
    }

    fn build(
        &self,
        local: &Local,
        downloaded: impl Fn(&Remote) -> Option<Arc<Chart>>,
    ) -> Result<Arc<Chart>> {
        if local.is_built() {
            return Ok(Chart::new(
                self.pack(&local.contents.files)?,
                Arc::clone(&local.contents),
            ));
        }
        let files = local.build(&|remote| Some(Arc::clone(&downloaded(remote)?.contents)));
        self.generate(files.context("a dependency has not been downloaded")?)
    }

    fn generate(&self, files: Files) -> Result<Arc<Chart>> {
        Ok(Chart::new(
            self.pack(&files)?,
            Contents::from_files(files, &mut Budget::default())?,
        ))
    }

    /// Helm gets the files that were read, however their folder changes during the run. The archive is in the
    /// run's private folder, as manifests may hold Secrets.
    fn pack(&self, files: &Files) -> Result<PathBuf> {
        let mut file = tempfile::Builder::new()
            .suffix(".tgz")
            .tempfile_in(self.helm.scratch()?)?;
        file.write_all(&archive::pack(files)?)?;
        Ok(file.into_temp_path().keep()?)
    }
}

fn open(blob: Blob) -> Result<Arc<Chart>> {
    Ok(Chart::new(blob.path, Contents::from_archive(&blob.bytes)?))
}
