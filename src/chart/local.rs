//! A chart on this machine, and the dependencies that its `charts/` folder lacks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::digest::ContentDigest;
use super::package::archive::{Budget, Files};
use super::package::contents::{Contents, Dependency, MAX_DEPTH};
use super::package::folder;
use super::remote::{ChartRequest, Remote};
use super::source::repositories::AddedRepositories;
use crate::error::Diagnostic;

/// A chart's folder or archive, read once.
#[derive(Debug)]
pub struct Local {
    pub contents: Arc<Contents>,
    /// Covers the files and those of local dependencies, but no times or locations.
    pub digest: ContentDigest,
    /// The dependencies that `charts/` lacks, by where they come from.
    locals: Vec<Local>,
    remotes: Vec<Remote>,
}

impl Local {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_below(path, &mut Vec::new())
    }

    fn read_below(path: &Path, dependants: &mut Vec<PathBuf>) -> Result<Self> {
        let mut read = || {
            crate::confine::check(path)?;
            let path = fs::canonicalize(path)?;
            ensure!(!dependants.contains(&path), "it depends on itself");
            ensure!(
                dependants.len() <= MAX_DEPTH,
                "dependencies nest more than {MAX_DEPTH} deep"
            );
            let contents = without_stale_subcharts(read_contents(&path)?)?;
            dependants.push(path.clone());
            let (locals, remotes) = missing_dependencies(&contents, &path, dependants)?;
            dependants.pop();

            let files = contents.files.iter();
            let files = files.flat_map(|(name, content)| [name.as_bytes(), content]);
            let below: Vec<_> = locals.iter().map(|local| local.digest.hex()).collect();
            let digest = ContentDigest::of_parts(files.chain(below.iter().map(String::as_bytes)));
            Ok(Local {
                contents: Arc::new(contents),
                digest,
                locals,
                remotes,
            })
        };
        read().with_context(|| format!("cannot read the chart {}", path.display()))
    }

    /// Whether Helm can take the chart as it is.
    pub fn is_built(&self) -> bool {
        self.locals.is_empty() && self.remotes.is_empty()
    }

    /// What has to be downloaded to build the chart.
    pub fn remotes(&self) -> BTreeSet<Remote> {
        let below = self.locals.iter().flat_map(Local::remotes);
        below.chain(self.remotes.iter().cloned()).collect()
    }

    /// The chart's files with every dependency in `charts/`.
    pub fn build(&self, downloaded: &impl Fn(&Remote) -> Option<Arc<Contents>>) -> Option<Files> {
        let mut files = self.contents.files.clone();
        let mut add = |contents: &Contents, built: Files| {
            // Helm takes a subchart's name from its Chart.yaml, so the folder's only has to be unique.
            let folder = ContentDigest::of_parts([&contents.name, &contents.version]).hex();
            for (path, content) in built {
                files.insert(format!("charts/{folder}/{path}"), content);
            }
        };
        for local in &self.locals {
            add(&local.contents, local.build(downloaded)?);
        }
        for remote in &self.remotes {
            let contents = downloaded(remote)?;
            add(&contents, contents.files.clone());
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

/// Leaves out what `charts/` has of a dependency in a version that `Chart.yaml` no longer asks for.
fn without_stale_subcharts(contents: Contents) -> Result<Contents> {
    let is_stale = |subchart: &&Contents| {
        let mut namesakes = contents
            .dependencies
            .iter()
            .filter(|it| it.name == subchart.name)
            .peekable();
        namesakes.peek().is_some() && !namesakes.any(|it| it.is_met_by(subchart))
    };
    let stale = Vec::from_iter(
        contents
            .subcharts
            .iter()
            .filter(is_stale)
            .map(|it| Path::new("charts").join(&it.entry)),
    );
    if stale.is_empty() {
        return Ok(contents);
    }
    let mut files = contents.files;
    files.retain(|path, _| !stale.iter().any(|it| Path::new(path).starts_with(it)));
    Contents::from_files(files, &mut Budget::default())
}

fn missing_dependencies(
    contents: &Contents,
    path: &Path,
    dependants: &mut Vec<PathBuf>,
) -> Result<(Vec<Local>, Vec<Remote>)> {
    let is_there = |wanted: &Dependency| contents.subcharts.iter().any(|it| wanted.is_met_by(it));
    let (mut locals, mut remotes) = (Vec::new(), Vec::new());
    for wanted in (contents.dependencies.iter()).filter(|it| !is_there(it)) {
        let repository = wanted.repository.as_deref().unwrap_or_default();
        let found = match repository.strip_prefix("file://") {
            Some(to) => {
                Local::read_below(&crate::confine::on_side_of(path, path.join(to)), dependants)
                    .and_then(|found| {
                        let Contents { name, version, .. } = &*found.contents;
                        ensure!(
                            wanted.is_met_by(&found.contents),
                            "{repository} is {name} {version}, which does not meet Chart.yaml"
                        );
                        locals.push(found);
                        Ok(())
                    })
            }
            None => request(contents, wanted, repository).map(|it| remotes.push(Remote::Chart(it))),
        };
        found.with_context(|| format!("dependency {}", wanted.name))?;
    }
    Ok((locals, remotes))
}

/// The version in the chart's own lock file, if that is still in range, or else the range.
fn request(contents: &Contents, dependency: &Dependency, repository: &str) -> Result<ChartRequest> {
    if repository.is_empty() {
        bail!("it names no repository, and is not in charts/ in a version that meets Chart.yaml");
    }
    let alias = repository.strip_prefix("alias:");
    let url = match repository.strip_prefix('@').or(alias) {
        None => repository.to_owned(),
        Some(name) => match AddedRepositories::read()?.url_of(name) {
            Some(url) => url.to_owned(),
            None => bail!(
                Diagnostic::new(format!("Helm has no repository named `{name}`"))
                    .hint("add it with `helm repo add`, or write its URL in Chart.yaml")
            ),
        },
    };
    let request = ChartRequest::new(&url, &dependency.name, dependency.version.as_deref())?;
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
            let request = ChartRequest::new("https://a.example", "db", Some(expected)).unwrap();
            let remotes = Local::read(root.path()).unwrap().remotes();
            assert_eq!(remotes, [Remote::Chart(request)].into());
        }
    }
}
