//! Asks repositories what they have, and gets it from them or from the cache.

mod auth;
mod http;
mod index;
pub mod mirrors;
mod oci;
pub mod repositories;

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use url::Url;

use self::http::{DownloadKind, Get, Http};
use self::index::{Index, IndexEntry, IndexListing};
use self::mirrors::{Mirrors, below};
use self::oci::Puller;
use super::cache::{Blob, Cache};
use super::digest::ContentDigest;
use super::package::contents::Contents;
use super::remote::{ChartRequest, Remote, Resolved, shown};
use crate::chart::bundle::Bundle;
use crate::chart::source::oci::ChartFile;
use crate::chart::{About, Chart, Supply};
use crate::error::Diagnostic;
use crate::helm::Helm;
use crate::memo::Memo;

pub struct Sources {
    cache: Cache,
    mirrors: Mirrors,
    bundle: Option<Bundle>,
    http: Http,
    puller: Puller,
    indexes: Memo<Url, Arc<Index>>,
    versions: Memo<(Url, String), Arc<IndexListing>>,
    resolved: Memo<Remote, Resolved>,
}

impl Sources {
    pub fn new(
        helm: Helm,
        Supply {
            cache,
            mirrors,
            bundle,
            ..
        }: Supply,
    ) -> Self {
        Sources {
            http: Http::new(cache.clone()),
            cache,
            mirrors,
            bundle,
            puller: Puller::new(helm),
            indexes: Memo::default(),
            versions: Memo::default(),
            resolved: Memo::default(),
        }
    }

    /// What `remote` means today. Only a source with no index is downloaded from to find out.
    pub async fn resolve(&self, remote: &Remote) -> Result<Resolved> {
        let resolve = async {
            if let Remote::Chart(request) = remote {
                let repo = self.mirrored(&request.repo)?;
                if self.reads_index(&repo) {
                    let entry = self.entry(&repo, request).await?;
                    return Ok(Resolved {
                        digest: entry.digest(),
                        version: Some(entry.version),
                    });
                }
            }
            let bytes = self.download(remote).await?;
            let version = match remote {
                Remote::Chart(_) => Some(
                    Contents::from_archive(&bytes)
                        .with_context(|| remote.to_string())?
                        .version,
                ),
                Remote::File(_) => None,
            };
            let digest = Some(self.cache.keep_blob(bytes)?.digest);
            Ok(Resolved { version, digest })
        };
        self.resolved.get(remote.clone(), resolve).await
    }

    /// The content of what was resolved, if an earlier download left it here.
    pub fn cached(&self, remote: &Remote, resolved: &Resolved) -> Option<Blob> {
        if let Some(bundle) = &self.bundle {
            return bundle.blob(remote, resolved).ok();
        }
        let digest = resolved
            .digest
            .or_else(|| self.remembered(remote, resolved));
        self.cache.blob(digest?)
    }

    /// The digest that it had when it was last downloaded.
    pub fn remembered(&self, remote: &Remote, resolved: &Resolved) -> Option<ContentDigest> {
        self.bundle
            .is_none()
            .then(|| self.cache.digest_of(&remote.identity(resolved)))?
    }

    /// The content of what was resolved, from the cache if it is there.
    pub async fn blob(&self, remote: &Remote, resolved: &Resolved) -> Result<Blob> {
        match self.cached(remote, resolved) {
            Some(blob) => Ok(blob),
            None => self.fetch(remote, resolved).await,
        }
    }

    /// Downloads what was resolved, and refuses it if it no longer has the same digest.
    pub async fn fetch(&self, remote: &Remote, resolved: &Resolved) -> Result<Blob> {
        if let Some(bundle) = &self.bundle {
            return Ok(bundle.blob(remote, resolved)?);
        }
        let exact = remote.exactly(resolved);
        let blob = self.cache.keep_blob(self.download(&exact).await?)?;
        if let Some(expected) = resolved.digest.filter(|expected| *expected != blob.digest) {
            bail!(changed_content(&exact, expected, blob.digest));
        }
        Ok(blob)
    }

    /// Lets a later run find an archive by its version alone, without asking the repository.
    pub fn remember(
        &self,
        remote: &Remote,
        resolved: &Resolved,
        digest: ContentDigest,
    ) -> Result<()> {
        if matches!(remote, Remote::Chart(_))
            && self.bundle.is_none()
            && self.remembered(remote, resolved) != Some(digest)
        {
            self.cache
                .keep_digest_of(&remote.identity(resolved), digest)?;
        }
        Ok(())
    }

    /// The provenance file of a chart that has an exact version.
    pub async fn provenance(&self, remote: &Remote) -> Result<Vec<u8>> {
        self.download_part(remote, ChartFile::Provenance).await
    }

    /// What cosign calls the chart.
    pub fn image(&self, remote: &Remote, chart: &Chart) -> Result<String> {
        let (address, rest) = match remote {
            Remote::File(url) => (self.mirrored(url)?, String::new()),
            // A tag cannot have a plus sign.
            Remote::Chart(it) => (
                self.mirrored(&it.repo)?,
                format!(
                    "/{}:{}",
                    it.name,
                    it.pinned_manifest()
                        .map_or(chart.version().replace('+', "_"), |_| it
                            .version
                            .replace('+', "_"))
                ),
            ),
        };
        let image = address
            .as_str()
            .strip_prefix("oci://")
            .filter(|_| !self.puller.is_private(&address));
        let refusal = || {
            Diagnostic::new("cosign needs an `oci://` address that is not secret")
                .hint("use `keyring` for another repository, or `verify: false` for this addon")
        };
        Ok(image.ok_or_else(refusal)?.trim_end_matches('/').to_owned() + &rest)
    }

    async fn download(&self, remote: &Remote) -> Result<Vec<u8>> {
        let bytes = self.download_part(remote, ChartFile::Archive).await?;
        if let Remote::Chart(request) = remote
            && request.pinned_manifest().is_some()
        {
            let found = Contents::from_archive(&bytes)?.version;
            let fault = || {
                Diagnostic::new(format!("{remote} is version {found}"))
                    .hint("when you change the version, change the digest too")
            };
            ensure!(
                found.trim_start_matches('v') == request.bare_version().trim_start_matches('v'),
                fault()
            );
        }
        Ok(bytes)
    }

    async fn download_part(&self, remote: &Remote, part: ChartFile) -> Result<Vec<u8>> {
        match remote {
            Remote::File(url) => {
                let url = self.mirrored(url)?;
                self.get_part(&url, &url, DownloadKind::File, part).await
            }
            Remote::Chart(request) => match self.mirrored(&request.repo)? {
                repo if request.pinned_manifest().is_some() && repo.scheme() != "oci" => {
                    bail!("{remote} is pinned, so its mirror must be a registry")
                }
                repo if self.reads_index(&repo) => self.download_listed(&repo, request, part).await,
                repo => self.puller.chart(&repo, request, part).await,
            },
        }
    }

    /// Helm would need a plugin's repository among its arguments, but takes single files in private.
    fn reads_index(&self, repo: &Url) -> bool {
        is_http(repo) || (repo.scheme() != "oci" && self.puller.is_private(repo))
    }

    async fn download_listed(
        &self,
        repo: &Url,
        request: &ChartRequest,
        part: ChartFile,
    ) -> Result<Vec<u8>> {
        let entry = self.entry(repo, request).await?;
        let listed = entry.url();
        let listed = listed.with_context(|| {
            format!(
                "the index gives no address for {} {}",
                request.name, entry.version
            )
        })?;
        let url = match Url::parse(listed) {
            // A mirror's own addresses are not mirrored again.
            Ok(url) if below(repo.as_str(), listed).is_some() => url,
            Ok(_) => self.mirrored(listed)?,
            Err(_) => inside(repo, listed)?,
        };
        let bytes = self
            .get_part(&url, repo, DownloadKind::Archive, part)
            .await?;
        let (promised, found) = (entry.digest(), ContentDigest::of(&bytes));
        if let Some(promised) =
            promised.filter(|promised| part == ChartFile::Archive && *promised != found)
        {
            let url = shown(url.as_str());
            bail!(
                Diagnostic::new(format!("{url} has the digest {found}, but the repository's index says {promised}"))
                    .hint("the archive or the index is damaged or out of date: tell the repository's owner")
            );
        }
        Ok(bytes)
    }

    async fn get_part(
        &self,
        url: &Url,
        repo: &Url,
        kind: DownloadKind,
        part: ChartFile,
    ) -> Result<Vec<u8>> {
        if !is_http(url) {
            return self.puller.file(url, part).await;
        }
        let mut url = url.clone();
        if part == ChartFile::Provenance {
            url.set_path(&format!("{}.prov", url.path()));
        }
        self.http
            .get(Get {
                url: &url,
                repo,
                kind,
            })
            .await
    }

    /// What each version of a chart says of itself. A registry has no index to tell.
    pub async fn abouts(&self, request: &ChartRequest) -> Result<Vec<About>> {
        match self.mirrored(&request.repo)? {
            repo if self.reads_index(&repo) => self.index(&repo).await?.abouts(&request.name),
            _ => Ok(Vec::new()),
        }
    }

    async fn index(&self, repo: &Url) -> Result<Arc<Index>> {
        let index = async {
            let url = inside(repo, "index.yaml")?;
            let bytes = self
                .get_part(&url, repo, DownloadKind::Index, ChartFile::Archive)
                .await?;
            Ok(Arc::new(Index::new(shown(url.as_str()), bytes)?))
        };
        self.indexes.get(repo.clone(), index).await
    }

    async fn entry(&self, repo: &Url, request: &ChartRequest) -> Result<IndexEntry> {
        let versions = async {
            let index = self.index(repo).await?;
            Ok(Arc::new(index.versions(&request.name)?))
        };
        let key = (repo.clone(), request.name.clone());
        let versions = self.versions.get(key, versions).await?;
        index::choose(&versions, request).cloned()
    }

    /// Every request goes through here.
    fn mirrored(&self, address: &str) -> Result<Url> {
        if let Some(bundle) = &self.bundle {
            bail!(bundle.lacks(format!("the index of {}", shown(address))));
        }
        let address = self.mirrors.apply(address);
        Url::parse(&address).with_context(|| format!("`{}` is not a URL", shown(&address)))
    }
}

/// The refusal of content that differs from what was locked.
pub fn changed_content(remote: &Remote, locked: ContentDigest, found: ContentDigest) -> Diagnostic {
    Diagnostic::new(format!(
        "the content of {remote} has changed: it was locked as {locked} and is now {found}"
    ))
    .hint("if you trust the new content, accept it with `bctl lock --update ADDON`")
}

fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// Resolves `relative` as Helm does: the repository is a folder, and its query goes with every request.
fn inside(repo: &Url, relative: &str) -> Result<Url> {
    let mut folder = repo.clone();
    folder.set_path(&format!("{}/", repo.path().trim_end_matches('/')));
    let mut url = folder
        .join(relative)
        .with_context(|| format!("the index gives the invalid address {relative:?}"))?;
    if repo.query().is_some() && server(&url) == server(repo) {
        url.set_query(repo.query());
    }
    Ok(url)
}

/// `Url::origin` would differ even from itself for a plugin's scheme.
fn server(url: &Url) -> (&str, Option<&str>, Option<u16>) {
    (url.scheme(), url.host_str(), url.port_or_known_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_address_starts_from_the_repositorys_folder() {
        for (repo, relative, expected) in [
            ("https://a.example/x", "a.tgz", "https://a.example/x/a.tgz"),
            (
                "https://a.example/x/",
                "../y/a.tgz",
                "https://a.example/y/a.tgz",
            ),
            (
                "https://a.example/x?sig=1",
                "/a.tgz",
                "https://a.example/a.tgz?sig=1",
            ),
            (
                "https://a.example/x?sig=1",
                "//b.example/a.tgz",
                "https://b.example/a.tgz",
            ),
        ] {
            let resolved = inside(&repo.parse().unwrap(), relative).unwrap();
            assert_eq!(resolved.as_str(), expected);
        }
    }
}
