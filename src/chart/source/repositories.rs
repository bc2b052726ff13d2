//! The repositories of `helm repo add`, and the indexes that Helm has saved for them.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::index::Index;
use crate::error::Source;
use crate::{helm, yaml};

/// Helm's `repositories.yaml`. Nothing here uses the network.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AddedRepositories {
    pub(super) repositories: Vec<AddedRepository>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct AddedRepository {
    name: String,
    pub url: String,
    pub username: String,
    pub password: String,
    pub ca_file: String,
    pub cert_file: String,
    pub key_file: String,
    #[serde(rename = "insecure_skip_tls_verify")]
    pub insecure: bool,
}

impl AddedRepositories {
    pub fn read() -> Result<Self> {
        let path = match env::var_os("HELM_REPOSITORY_CONFIG").filter(|path| !path.is_empty()) {
            Some(path) => PathBuf::from(path),
            None => helm::home::config().join("repositories.yaml"),
        };
        if !path.exists() {
            return Ok(Self::default());
        }
        let name = path.display().to_string();
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {name}"))?;
        Ok(yaml::load_first(&Source::secret(name, text))?.unwrap_or_default())
    }

    pub fn url_of(&self, name: &str) -> Option<&str> {
        let found = self.repositories.iter().find(|one| one.name == name);
        found.map(|one| one.url.as_str())
    }

    /// For each chart and version, the addresses of the repositories that list it.
    pub fn offering(&self, charts: &[(&str, &str)]) -> Result<Vec<Vec<&str>>> {
        let cache = match env::var_os("HELM_REPOSITORY_CACHE").filter(|path| !path.is_empty()) {
            Some(path) => PathBuf::from(path),
            None => helm::home::cache().join("repository"),
        };
        let mut found = vec![Vec::new(); charts.len()];
        for AddedRepository { name, url, .. } in &self.repositories {
            let Ok(bytes) = fs::read(cache.join(format!("{name}-index.yaml"))) else {
                continue;
            };
            let index = Index::new(name.clone(), bytes)?;
            let url = url.trim_end_matches('/');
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
