//! Where a run's downloads come from: the network through mirrors, or a bundle, and what pins them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::bundle::Bundle;
use super::cache::Cache;
use super::lock::Lock;
use super::source::mirrors::Mirrors;

#[derive(Debug, Clone, Default)]
pub struct Supply {
    pub(super) cache: Cache,
    /// For what must not outlast the run.
    pub(super) temporary: Cache,
    /// If there is one, nothing else is read.
    pub(super) bundle: Option<Bundle>,
    pub(super) mirrors: Mirrors,
    pub lock: Option<Lock>,
}

impl Supply {
    /// A bundle's lock counts only for a blueprint that has none, since the blueprint's is the one that was reviewed.
    pub fn open(blueprint: &Path, bundle: Option<&Path>) -> Result<Self> {
        let bundle = bundle.map(Bundle::open).transpose()?;
        let lock = Lock::beside(blueprint)?.or_else(|| Some(bundle.as_ref()?.lock.clone()));
        Ok(Self {
            cache: Cache::locate(),
            bundle,
            lock,
            ..Self::default()
        })
    }

    /// With more URL prefixes to replace. They win over those that it has.
    #[must_use]
    pub fn mirrored(mut self, mirrors: BTreeMap<String, String>) -> Self {
        self.mirrors.0.extend(mirrors);
        self
    }

    pub fn is_bundle(&self) -> bool {
        self.bundle.is_some()
    }
}
