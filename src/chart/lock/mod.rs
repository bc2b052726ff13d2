//! `blueprint.lock`: the version and digest that each download had when it was locked.

pub mod update;

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::digest::ContentDigest;
use super::remote::{ChartRequest, Remote};
use crate::chart::{CommitId, GitPath, GitRef};
use crate::error::{Diagnostic, Source};
use crate::yaml::{self, Duplicates};

/// Format 2 adds `git`. A file that needs none stays at 1, so that an earlier bctl goes on reading it.
const FORMATS: [u64; 2] = [1, 2];
const HEADING: &str =
    "# Written by `bctl lock`. Commit it, and change it only with that command.\n";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Locked {
    pub version: Option<String>,
    pub digest: ContentDigest,
}

/// A lock file. Its entries go by what is asked for, so addons and clusters that ask alike share one.
#[derive(Debug, Clone, PartialEq)]
pub struct Lock {
    path: PathBuf,
    entries: BTreeMap<Remote, Locked>,
    commits: BTreeMap<GitRef, LockedCommit>,
    /// What to do about an entry that it lacks.
    remedy: &'static str,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    charts: Vec<ChartEntry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    urls: Vec<UrlEntry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    git: Vec<GitEntry>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct LockedCommit {
    commit: CommitId,
    dependencies: RangeChoices,
}

/// By the path of a chart in Git, what the ranges in its `Chart.yaml` were resolved to. With these, a change shows
/// before the commit is fetched.
type RangeChoices = BTreeMap<String, Vec<String>>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct GitEntry {
    url: String,
    #[serde(rename = "ref")]
    name: String,
    commit: CommitId,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    dependencies: RangeChoices,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ChartEntry {
    name: String,
    repo: String,
    requested: String,
    version: String,
    digest: ContentDigest,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct UrlEntry {
    url: String,
    digest: ContentDigest,
}

impl Lock {
    /// A lock for `blueprint` that holds nothing yet. It takes the blueprint's own file name, so
    /// that two blueprints in one folder do not share one.
    pub fn empty(blueprint: &Path) -> Self {
        Lock {
            path: blueprint.with_extension("lock"),
            entries: BTreeMap::new(),
            commits: BTreeMap::new(),
            remedy: "run `bctl lock` to add it",
        }
    }

    pub(super) fn of_bundle(self) -> Self {
        Self {
            remedy: "make the bundle again from this blueprint with `bctl bundle`",
            ..self
        }
    }

    pub(super) fn digests(&self) -> impl Iterator<Item = ContentDigest> {
        self.entries.values().map(|it| it.digest)
    }

    pub fn commit(&self, source: &GitRef) -> Option<&CommitId> {
        Some(&self.commits.get(&source.anonymous())?.commit)
    }

    pub(super) fn dependencies(&self, chart: &GitPath) -> Option<&Vec<String>> {
        self.commits
            .get(&chart.source.anonymous())?
            .dependencies
            .get(&chart.path)
    }

    pub(super) fn require_commit(&self, source: &GitRef) -> Result<&CommitId> {
        self.commit(source).ok_or_else(|| self.lacks(source))
    }

    fn lacks(&self, what: impl std::fmt::Display) -> anyhow::Error {
        Diagnostic::new(format!("{what} is not in {}", self.path.display()))
            .hint(self.remedy)
            .into()
    }

    pub fn beside(blueprint: &Path) -> Result<Option<Self>> {
        let mut lock = Self::empty(blueprint);
        if !lock.path.exists() {
            return Ok(None);
        }
        (lock.entries, lock.commits) = parse(&Source::read(&lock.path)?)
            .with_context(|| format!("cannot use {}", lock.path.display()))?;
        Ok(Some(lock))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn to_text(&self) -> Result<String> {
        let mut file = File {
            format: FORMATS[usize::from(!self.commits.is_empty())],
            charts: Vec::new(),
            urls: Vec::new(),
            git: self
                .commits
                .clone()
                .into_iter()
                .map(
                    |(
                        GitRef { url, name },
                        LockedCommit {
                            commit,
                            dependencies,
                        },
                    )| GitEntry {
                        url,
                        name,
                        commit,
                        dependencies,
                    },
                )
                .collect(),
        };
        for (remote, Locked { version, digest }) in self.entries.clone() {
            match remote {
                Remote::Chart(request) => file.charts.push(ChartEntry {
                    name: request.name,
                    repo: request.repo,
                    requested: request.version,
                    version: version.unwrap_or_default(),
                    digest,
                }),
                Remote::File(url) => file.urls.push(UrlEntry { url, digest }),
            }
        }
        Ok(format!("{HEADING}{}", yaml::to_string(&file)?))
    }

    /// Replaces the file in one step.
    pub fn save(&self) -> Result<()> {
        let save = || -> Result<()> {
            let path = path::absolute(&self.path)?;
            let mut file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(path.parent().context("it has no folder")?)?;
            file.write_all(self.to_text()?.as_bytes())?;
            file.persist(path)?;
            Ok(())
        };
        save().with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// The entry for `remote`. A lock is binding, so to have none is an error.
    pub(super) fn require(&self, remote: &Remote) -> Result<&Locked> {
        self.entries
            .get(&remote.anonymous())
            .ok_or_else(|| self.lacks(remote))
    }
}

fn parse(
    source: &Arc<Source>,
) -> Result<(BTreeMap<Remote, Locked>, BTreeMap<GitRef, LockedCommit>)> {
    const START_AFRESH: &str = "restore the file, or delete it and run `bctl lock`";
    let documents =
        yaml::load(source, Duplicates::Error).map_err(|error| error.hint(START_AFRESH))?;
    let [document] = documents.as_slice() else {
        bail!(Diagnostic::new("it must hold one YAML document").hint(START_AFRESH));
    };
    // Looked at first, as another format may have other fields.
    let stated = document.get("format");
    if let Some(format) =
        stated.filter(|format| FORMATS.iter().all(|known| format.to_value() != *known))
    {
        let fault = Diagnostic::new(format!("this bctl reads only formats up to {}", FORMATS[1]))
            .at(&format.span);
        bail!(fault.hint("use the newer bctl that wrote the file"));
    }
    let file: File = yaml::from_node(document).map_err(|error| error.hint(START_AFRESH))?;
    let charts = file.charts.into_iter().map(|entry| {
        let request = ChartRequest {
            repo: entry.repo,
            name: entry.name,
            version: entry.requested,
        };
        (Remote::Chart(request), Some(entry.version), entry.digest)
    });
    let urls = (file.urls.into_iter()).map(|entry| (Remote::File(entry.url), None, entry.digest));
    let entries = charts
        .chain(urls)
        .map(|(remote, version, digest)| (remote, Locked { version, digest }));
    Ok((
        entries.collect(),
        file.git
            .into_iter()
            .map(
                |GitEntry {
                     url,
                     name,
                     commit,
                     dependencies,
                 }| {
                    (
                        GitRef { url, name },
                        LockedCommit {
                            commit,
                            dependencies,
                        },
                    )
                },
            )
            .collect(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_saved_is_read_back() {
        let folder = tempfile::tempdir().unwrap();
        let blueprint = folder.path().join("blueprint.yaml");
        assert_eq!(Lock::beside(&blueprint).unwrap(), None);

        let locked = |version: Option<&str>| Locked {
            version: version.map(str::to_owned),
            digest: ContentDigest::of("x"),
        };
        let request = |range| {
            Remote::Chart(ChartRequest::new("https://a.example", "no", Some(range)).unwrap())
        };
        let mut lock = Lock::empty(&blueprint);
        lock.entries = BTreeMap::from([
            (request("1.10"), locked(Some("1.10"))),
            (request("*"), locked(Some("v2.0.0+b"))),
            (
                Remote::File("https://a.example/a.yaml#x".into()),
                locked(None),
            ),
        ]);
        lock.save().unwrap();
        assert_eq!(Lock::beside(&blueprint).unwrap(), Some(lock));
    }

    #[test]
    fn a_file_that_cannot_be_trusted_is_refused_with_a_hint() {
        for (text, expected) in [
            ("", "delete it"),
            ("format: 3\nsomething: new\n", "newer bctl"),
            (
                "format: 1\nurls: [{url: a, digest: ../x}]\n",
                "64 hexadecimal",
            ),
            ("format: 1\n<<<<<<< HEAD\nurls: []\n", "delete it"),
        ] {
            let error = parse(&Source::new("blueprint.lock", text))
                .unwrap_err()
                .to_string();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }
}
