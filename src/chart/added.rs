//! What the repositories of `helm repo add` offer, by the indexes that Helm has saved.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::Result;

use super::access::Repositories;
use super::index::Index;
use crate::helm;

/// Helm's own list of repositories. Nothing here uses the network.
pub struct AddedRepositories(Repositories);

impl AddedRepositories {
    /// Reads `repositories.yaml`, if there is one.
    pub fn read() -> Result<Self> {
        Repositories::read().map(Self)
    }

    /// The address of the repository that was added under `name`.
    pub fn url_of(&self, name: &str) -> Option<&str> {
        self.0.url_of(name)
    }

    /// For each chart and version, the addresses of the repositories that list it.
    pub fn offering(&self, charts: &[(&str, &str)]) -> Result<Vec<Vec<&str>>> {
        let cache = match env::var_os("HELM_REPOSITORY_CACHE").filter(|path| !path.is_empty()) {
            Some(path) => PathBuf::from(path),
            None => helm::home::cache()?.join("repository"),
        };
        let mut found = vec![Vec::new(); charts.len()];
        for (name, url) in self.0.all() {
            let Ok(bytes) = fs::read(cache.join(format!("{name}-index.yaml"))) else {
                continue;
            };
            let (index, url) = (
                Index::new(name.to_owned(), bytes)?,
                url.trim_end_matches('/'),
            );
            for ((chart, version), urls) in charts.iter().zip(&mut found) {
                let listed = index.versions(chart).unwrap_or_default();
                if listed.iter().any(|(_, entry)| entry.version == *version) && !urls.contains(&url)
                {
                    urls.push(url);
                }
            }
        }
        Ok(found)
    }
}
