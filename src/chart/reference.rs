//! How a blueprint names a chart.

use std::path::PathBuf;

use serde_json::Value;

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
    /// Plain manifests, for which a chart is generated.
    Manifests(Manifests),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Manifests {
    /// A file, a folder of files, or a kustomization.
    Path(PathBuf),
    Url(String),
    /// Objects written in the blueprint.
    Objects(Vec<Value>),
}
