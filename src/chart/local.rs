//! A chart on this machine, and the dependencies that its `charts/` folder lacks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::access::Repositories;
use super::archive::{Budget, Files};
use super::contents::{Contents, Dependency, MAX_DEPTH};
use super::digest::Digest;
use super::folder;
use super::remote::{Remote, Request};
use crate::yaml::Diagnostic;

/// A chart's folder or archive, read once.
#[derive(Debug)]
pub struct Local {
    pub path: PathBuf,
    pub contents: Arc<Contents>,
    /// Covers the files and those of local dependencies, but no times or locations.
    pub digest: Digest,
    unbuilt: Vec<Unbuilt>,
}

#[derive(Debug)]
enum Unbuilt {
    Local(Local),
    Remote(Remote),
}

impl Local {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_below(path, &mut Vec::new())
    }

    fn read_below(path: &Path, dependants: &mut Vec<PathBuf>) -> Result<Self> {
        let mut read = || {
            let path = fs::canonicalize(path)?;
            ensure!(!dependants.contains(&path), "it depends on itself");
            ensure!(
                dependants.len() <= MAX_DEPTH,
                "dependencies nest more than {MAX_DEPTH} deep"
            );
            let contents = read_contents(&path)?;
            dependants.push(path.clone());
            let unbuilt = find_unbuilt(&contents, &path, dependants)?;
            dependants.pop();

            let files = contents
                .files
                .iter()
                .flat_map(|(name, content)| [name.as_bytes(), content]);
            let below: Vec<String> = (unbuilt.iter())
                .filter_map(|dependency| match dependency {
                    Unbuilt::Local(local) => Some(local.digest.hex()),
                    Unbuilt::Remote(_) => None,
                })
                .collect();
            let digest = Digest::of_parts(files.chain(below.iter().map(String::as_bytes)));
            Ok(Local {
                path,
                contents: Arc::new(contents),
                digest,
                unbuilt,
            })
        };
        read().with_context(|| format!("cannot read the chart {}", path.display()))
    }

    /// Whether Helm can take the chart as it is.
    pub fn is_built(&self) -> bool {
        self.unbuilt.is_empty()
    }

    /// What has to be downloaded to build the chart.
    pub fn remotes(&self) -> BTreeSet<Remote> {
        (self.unbuilt.iter())
            .flat_map(|dependency| match dependency {
                Unbuilt::Local(local) => local.remotes(),
                Unbuilt::Remote(remote) => BTreeSet::from([remote.clone()]),
            })
            .collect()
    }

    /// The chart's files with every dependency in `charts/`.
    pub fn build(&self, downloaded: &impl Fn(&Remote) -> Option<Arc<Contents>>) -> Option<Files> {
        let mut files = self.contents.files.clone();
        for dependency in &self.unbuilt {
            let (contents, built) = match dependency {
                Unbuilt::Local(local) => (Arc::clone(&local.contents), local.build(downloaded)?),
                Unbuilt::Remote(remote) => {
                    let contents = downloaded(remote)?;
                    let built = contents.files.clone();
                    (contents, built)
                }
            };
            // Helm takes a subchart's name from its Chart.yaml, so the folder's only has to be unique.
            let folder = Digest::of_parts([&contents.name, &contents.version]).hex();
            files.extend(
                built
                    .into_iter()
                    .map(|(path, content)| (format!("charts/{folder}/{path}"), content)),
            );
        }
        Some(files)
    }
}

fn read_contents(path: &Path) -> Result<Contents> {
    let mut budget = Budget::default();
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Contents::from_files(folder::read(path, &mut budget)?, &mut budget);
    }
    ensure!(metadata.is_file(), "it is neither a folder nor an archive");
    budget.spend(metadata.len())?;
    Contents::from_archive(&fs::read(path)?)
}

fn find_unbuilt(
    contents: &Contents,
    path: &Path,
    dependants: &mut Vec<PathBuf>,
) -> Result<Vec<Unbuilt>> {
    let is_missing = |wanted: &&Dependency| {
        contents
            .subcharts
            .iter()
            .all(|subchart| subchart.name != wanted.name)
    };
    let mut unbuilt = Vec::new();
    for dependency in contents.dependencies.iter().filter(is_missing) {
        let repository = dependency.repository.as_deref().unwrap_or_default();
        let found = match repository.strip_prefix("file://") {
            Some(relative) => {
                Local::read_below(&path.join(relative), dependants).map(Unbuilt::Local)
            }
            None => request(contents, dependency, repository)
                .map(|request| Unbuilt::Remote(Remote::Chart(request))),
        };
        unbuilt.push(found.with_context(|| format!("dependency {}", dependency.name))?);
    }
    Ok(unbuilt)
}

/// The version in the chart's own lock file, if that is still in range, or else the range.
fn request(contents: &Contents, dependency: &Dependency, repository: &str) -> Result<Request> {
    ensure!(
        !repository.is_empty(),
        "it is not in charts/ and names no repository"
    );
    let url = match repository
        .strip_prefix('@')
        .or(repository.strip_prefix("alias:"))
    {
        None => repository.to_owned(),
        Some(name) => match Repositories::read()?.url_of(name) {
            Some(url) => url.to_owned(),
            None => bail!(
                Diagnostic::new(format!("Helm has no repository named `{name}`"))
                    .hint("add it with `helm repo add`, or write its URL in Chart.yaml")
            ),
        },
    };
    let request = Request::new(&url, &dependency.name, dependency.version.as_deref())?;
    let range = request.range()?;
    let locked = (contents.locked_dependencies()?.into_iter())
        .filter(|locked| locked.name == dependency.name)
        .filter_map(|locked| locked.version)
        .find(|version| version.parse().is_ok_and(|version| range.matches(&version)));
    Ok(locked.map_or_else(|| request.clone(), |version| request.at(&version)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(root: &Path, files: &[(&str, &str)]) {
        for (path, text) in files {
            let path = root.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
    }

    const APP: &str =
        "{name: app, version: 1.0.0, dependencies: [{name: lib, repository: 'file://../lib'}]}";

    #[test]
    fn the_digest_follows_what_helm_would_read() {
        let root = tempfile::tempdir().unwrap();
        let digest_after = |files: &[(&str, &str)]| {
            write(root.path(), files);
            Local::read(&root.path().join("app")).unwrap().digest
        };
        let first = digest_after(&[
            ("app/Chart.yaml", APP),
            ("app/.helmignore", "*.md\n.git/"),
            ("lib/Chart.yaml", "{name: lib, version: 1.0.0}"),
        ]);
        assert_eq!(
            digest_after(&[("app/notes.md", "x"), ("app/.git/HEAD", "x")]),
            first
        );
        let second = digest_after(&[("app/templates/a.yaml", "x")]);
        assert_ne!(second, first);
        assert_ne!(digest_after(&[("lib/values.yaml", "a: 1")]), second);
    }

    #[test]
    fn a_cycle_of_dependencies_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let lib =
            "{name: lib, version: 1.0.0, dependencies: [{name: app, repository: 'file://../app'}]}";
        write(
            root.path(),
            &[("app/Chart.yaml", APP), ("lib/Chart.yaml", lib)],
        );
        let error = Local::read(&root.path().join("app")).unwrap_err();
        assert_eq!(error.root_cause().to_string(), "it depends on itself");
    }

    #[test]
    fn chart_lock_counts_while_it_is_in_range() {
        let root = tempfile::tempdir().unwrap();
        let chart = "{name: a, version: 1.0.0, dependencies: [{name: db, version: ^2, repository: 'https://a.example'}]}";
        for (locked, expected) in [("2.1.0", "2.1.0"), ("1.0.0", "^2")] {
            let lock = format!("dependencies: [{{name: db, version: {locked}}}]");
            write(root.path(), &[("Chart.yaml", chart), ("Chart.lock", &lock)]);
            let request = Request::new("https://a.example", "db", Some(expected)).unwrap();
            assert_eq!(
                Local::read(root.path()).unwrap().remotes(),
                [Remote::Chart(request)].into()
            );
        }
    }
}
