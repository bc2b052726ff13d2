//! How a blueprint names a chart.

use std::path::PathBuf;

use serde_json::Value;

use super::GitPath;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Reference {
    /// A chart in an HTTP repository, an OCI registry, or a source that a Helm plugin serves.
    Repository {
        repo: String,
        name: String,
        /// An exact version, a range or `latest`, which is also what none means.
        version: Option<String>,
    },
    /// A chart's folder or archive.
    Path(PathBuf),
    Url(String),
    Git(GitPath),
    /// Plain manifests, for which a chart is generated.
    Manifests(Manifests),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Manifests {
    /// A file, a folder of files, or a kustomization.
    Path(PathBuf),
    Url(String),
    Git(GitPath),
    /// Objects written in the blueprint.
    Objects(Vec<Value>),
}

impl Reference {
    pub fn git(&self) -> Option<&GitPath> {
        match self {
            Self::Git(path) | Self::Manifests(Manifests::Git(path)) => Some(path),
            _ => None,
        }
    }
}
