//! Checks who made a chart: by Helm's provenance files, or with cosign.

mod cosign;
mod provenance;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::cache::CacheEntry;
use super::digest::ContentDigest;
use super::remote::Remote;
use super::{Chart, Store};
use crate::error::Diagnostic;

/// Whose signature a chart must have.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Signer {
    /// Any key of a GnuPG keyring.
    Keyring(PathBuf),
    CosignKey(PathBuf),
    /// Regular expressions, each for the whole text.
    CosignIdentity {
        identity: String,
        issuer: String,
    },
}

impl Store {
    /// `remote` has an exact version. The signature is checked in every run, and only its download is cached.
    pub(super) async fn verify_download(
        &self,
        remote: &Remote,
        chart: &Chart,
        signer: &Signer,
    ) -> Result<()> {
        let digest = ContentDigest::of(std::fs::read(chart.path())?);
        // One archive may have another signature at each address.
        let place = ContentDigest::of_parts([digest.hex(), remote.anonymous().to_string()]);
        let verify = async {
            // Another chart of the same signer, or an older version, has as good a signature.
            if let Remote::Chart(request) = remote {
                let is_as_named = request.name.rsplit('/').next() == Some(chart.name())
                    && request.range()?.matches(&chart.version().parse()?);
                ensure!(
                    is_as_named,
                    "the archive holds {} {}",
                    chart.name(),
                    chart.version()
                );
            }
            match signer {
                Signer::Keyring(keyring) => {
                    let check = async |signature: &[u8]| {
                        provenance::check(&self.helm, chart, chart.path(), signature, keyring).await
                    };
                    self.check_signature(
                        CacheEntry::Provenance(place),
                        remote,
                        self.sources.provenance(remote),
                        check,
                    )
                    .await
                }
                Signer::CosignKey(key) => {
                    let download = async {
                        cosign::download(&self.helm, &self.sources.image(remote, chart)?).await
                    };
                    let check = async |evidence: &[u8]| {
                        cosign::check(&self.helm, evidence, digest, key).await
                    };
                    self.check_signature(CacheEntry::Cosign(place), remote, download, check)
                        .await
                }
                Signer::CosignIdentity { .. } if self.supply.is_bundle() => {
                    bail!(Diagnostic::new("a keyless signature cannot be checked from a bundle").hint("`bctl bundle` has checked it, and the lock pins it: set `verify: false` for these clusters"))
                }
                Signer::CosignIdentity { identity, issuer } => {
                    cosign::check_keyless(
                        &self.helm,
                        &self.sources.image(remote, chart)?,
                        digest,
                        identity,
                        issuer,
                    )
                    .await
                }
            }
        };
        let verify = async {
            Box::pin(verify)
                .await
                .with_context(|| format!("cannot verify the signature of {remote}"))
        };
        self.verified
            .get((digest, remote.clone(), signer.clone()), verify)
            .await
    }

    /// For an archive on this machine, with its provenance file beside it.
    pub(super) async fn verify_file(
        &self,
        archive: &Path,
        chart: &Chart,
        signer: &Signer,
    ) -> Result<()> {
        let verify = async {
            let Signer::Keyring(keyring) = signer else {
                bail!("cosign signs only charts in a registry");
            };
            let beside = archive.with_added_extension("prov");
            crate::confine::check(&beside)?;
            let signature = std::fs::read(&beside)
                .with_context(|| format!("cannot read {}", beside.display()))?;
            provenance::check(&self.helm, chart, archive, &signature, keyring).await
        };
        verify
            .await
            .with_context(|| format!("cannot verify the signature of {}", archive.display()))
    }

    async fn check_signature(
        &self,
        entry: CacheEntry<'_>,
        remote: &Remote,
        download: impl Future<Output = Result<Vec<u8>>>,
        check: impl AsyncFn(&[u8]) -> Result<()>,
    ) -> Result<()> {
        if let Some(bundle) = &self.supply.bundle {
            return check(
                &bundle
                    .files
                    .read(entry)
                    .ok_or_else(|| bundle.lacks(format!("a signature of {remote}")))?,
            )
            .await;
        }
        let kept = match self.supply.cache.read(entry) {
            Some(kept) => Some(check(&kept).await),
            None => None,
        };
        // The chart may have been signed with another key since.
        if !matches!(kept, Some(Ok(()))) {
            let signature = download
                .await
                .map_err(|error| kept.and_then(Result::err).unwrap_or(error))?;
            check(&signature).await?;
            self.supply.cache.keep(entry, &[&signature])?;
        }
        self.signatures
            .borrow_mut()
            .extend(self.supply.cache.find(entry));
        Ok(())
    }
}
