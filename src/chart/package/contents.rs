//! What is inside a chart.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, ensure};
use memchr::memmem::{self, Finder};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::archive::{self, Budget, Files};
use crate::chart::version::Range;
use crate::chart::{About, ApiQuestions, ValuePaths};
use crate::error::Source;
use crate::yaml::{self, Duplicates, Node};

/// How deep subcharts, and local charts' dependencies, may nest.
pub const MAX_DEPTH: usize = 16;

/// Which of a chart's templates count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Searched {
    All,
    AllButTests,
}

/// A verified chart on this machine.
#[derive(Debug)]
pub struct Chart {
    path: PathBuf,
    pub(in crate::chart) contents: Arc<Contents>,
    crd_groups: OnceLock<BTreeSet<String>>,
    api_questions: OnceLock<ApiQuestions>,
    /// Each round of each cluster's plan asks the same.
    mentioned: Mutex<HashMap<(String, Searched), bool>>,
}

impl Chart {
    pub(in crate::chart) fn new(path: PathBuf, contents: impl Into<Arc<Contents>>) -> Arc<Self> {
        let contents = contents.into();
        Arc::new(Self {
            path,
            contents,
            crd_groups: OnceLock::new(),
            api_questions: OnceLock::new(),
            mentioned: Mutex::default(),
        })
    }

    /// The absolute path of the archive, for Helm.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn name(&self) -> &str {
        &self.contents.name
    }

    pub fn version(&self) -> &str {
        &self.contents.version
    }

    pub fn about(&self) -> &About {
        &self.contents.about
    }

    /// `user_text` holds the values that it is given.
    pub fn value_paths(&self, user_text: &str) -> ValuePaths {
        ValuePaths::of(&self.contents, user_text)
    }

    /// The API groups in which it may define kinds, to judge by its files' text.
    pub fn crd_groups(&self) -> &BTreeSet<String> {
        self.crd_groups.get_or_init(|| self.find_crd_groups())
    }

    fn find_crd_groups(&self) -> BTreeSet<String> {
        let mut groups = BTreeSet::new();
        for contents in self.contents.with_subcharts() {
            let texts = contents
                .files
                .iter()
                .filter(|(path, _)| !path.starts_with("charts/"))
                .filter_map(|(_, it)| str::from_utf8(it).ok());
            for text in texts.filter(|it| it.contains("CustomResourceDefinition")) {
                let values = text
                    .split("group")
                    .skip(1)
                    .filter_map(|it| it.trim_start_matches('"').strip_prefix(':'));
                let names = values.filter_map(|it| {
                    it.trim_start_matches([' ', '"', '\''])
                        .split(['"', '\'', ',', '}', ' ', '\r', '\n'])
                        .next()
                });
                groups.extend(names.filter(|it| it.contains('.')).map(String::from));
            }
        }
        groups
    }

    /// The chart's `values.yaml`, over those of its subcharts under their names or aliases.
    pub fn defaults(&self) -> Result<Value> {
        self.contents.defaults()
    }

    /// Whether `text` occurs in anything that may be run as a template, those of subcharts included.
    pub fn mentions(&self, text: &str) -> bool {
        self.mentions_in(text, Searched::All)
    }

    pub fn mentions_in(&self, text: &str, searched: Searched) -> bool {
        let counts = |path: &str, content: &[u8]| {
            (is_template(path) || may_run(path, content, text))
                && (searched == Searched::All || !is_test_hook(path, content))
        };
        let mut known = self
            .mentioned
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        *known
            .entry((text.into(), searched))
            .or_insert_with(|| self.contents.mentions(&Finder::new(text), &counts))
    }

    pub fn api_questions(&self) -> &ApiQuestions {
        self.api_questions.get_or_init(|| {
            let mut questions = ApiQuestions::default();
            for contents in self.contents.with_subcharts() {
                let templates = contents.files.iter().filter(|(path, content)| {
                    is_template(path) || may_run(path, content, "APIVersions")
                });
                templates.for_each(|(_, text)| questions.add(text));
            }
            questions
        })
    }

    /// An archive of the chart, with each text file edited, those of subcharts too.
    pub fn with_texts_edited(&self, edit: fn(&str) -> String) -> Result<Vec<u8>> {
        archive::pack(&self.contents.edited(edit))
    }

    /// Whether a template that this error of Helm's names calls `lookup`.
    pub fn looks_up_in(&self, error: &str) -> bool {
        self.contents.mentions(&Finder::new("lookup"), &|path, _| {
            error.contains(&format!("/{path}:"))
        })
    }

    /// The files that Helm copies into each release record. Subcharts are not among them.
    pub fn stored_files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        (self.contents.files.iter())
            .filter(|(path, _)| !path.starts_with("charts/"))
            .map(|(path, content)| (path.as_str(), &content[..]))
    }
}

#[derive(Debug)]
pub struct Contents {
    pub name: String,
    pub version: String,
    pub about: About,
    pub dependencies: Vec<Dependency>,
    /// All of them, `charts/` too.
    pub files: Files,
    pub subcharts: Vec<Contents>,
    /// A subchart's folder or archive in `charts/`.
    pub entry: String,
}

#[derive(Debug, Deserialize)]
pub struct Dependency {
    pub name: String,
    pub version: Option<String>,
    pub repository: Option<String>,
    alias: Option<String>,
    pub(super) condition: Option<String>,
    #[serde(rename = "import-values")]
    pub(super) import_values: Option<serde::de::IgnoredAny>,
}

impl Dependency {
    /// A version that either side cannot read is not held against it.
    pub fn is_met_by(&self, chart: &Contents) -> bool {
        let range = self
            .version
            .as_deref()
            .and_then(|it| it.parse::<Range>().ok());
        self.name == chart.name
            && range
                .zip(chart.version.parse().ok())
                .is_none_or(|(range, version)| range.matches(&version))
    }

    /// The key under which it takes its values.
    pub(super) fn key(&self) -> &str {
        self.alias
            .as_deref()
            .filter(|it| !it.is_empty())
            .unwrap_or(&self.name)
    }
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    version: String,
    dependencies: Option<Vec<Dependency>>,
}

/// `requirements.yaml`, and either of the lock files.
#[derive(Deserialize)]
struct Requirements {
    dependencies: Option<Vec<Dependency>>,
}

impl Contents {
    /// At any depth.
    fn with_subcharts(&self) -> impl Iterator<Item = &Self> {
        let mut left = vec![self];
        std::iter::from_fn(move || left.pop().inspect(|it| left.extend(&it.subcharts)))
    }
    /// Subcharts come out as folders.
    fn edited(&self, edit: fn(&str) -> String) -> Files {
        let own = self.files.iter().filter(|it| !it.0.starts_with("charts/"));
        let mut files = Files::from_iter(own.map(|(path, content)| {
            let edited = str::from_utf8(content).map(|it| edit(it).into_bytes().into());
            (path.clone(), edited.unwrap_or_else(|_| content.clone()))
        }));
        for (at, subchart) in self.subcharts.iter().enumerate() {
            let inner = subchart.edited(edit).into_iter();
            files.extend(inner.map(|(path, content)| (format!("charts/{at}/{path}"), content)));
        }
        files
    }

    pub fn from_archive(bytes: &[u8]) -> Result<Self> {
        let mut budget = Budget::default();
        Self::from_files(archive::unpack(bytes, &mut budget)?, &mut budget)
    }

    pub fn from_files(files: Files, budget: &mut Budget) -> Result<Self> {
        Self::nested(files, budget, 0)
    }

    fn nested(files: Files, budget: &mut Budget, depth: usize) -> Result<Self> {
        ensure!(
            depth <= MAX_DEPTH,
            "subcharts nest more than {MAX_DEPTH} deep"
        );
        let metadata: Metadata =
            yaml::load_first(&source(&files, "Chart.yaml"))?.context("it has no Chart.yaml")?;
        let requirements: Option<Requirements> =
            yaml::load_first(&source(&files, "requirements.yaml"))?;
        let dependencies = requirements
            .and_then(|file| file.dependencies)
            .or(metadata.dependencies);

        let mut subcharts: BTreeMap<&str, Files> = BTreeMap::new();
        for (path, content) in &files {
            let inner = path.strip_prefix("charts/");
            let Some(path) = inner.filter(|path| !path.starts_with(['_', '.'])) else {
                continue;
            };
            if let Some((folder, inner)) = path.split_once('/') {
                let subchart = subcharts.entry(folder).or_default();
                subchart.insert(inner.to_owned(), Arc::clone(content));
            } else if path.ends_with(".tgz") {
                let unpacked =
                    archive::unpack(content, budget).with_context(|| format!("charts/{path}"))?;
                subcharts.insert(path, unpacked);
            }
        }
        let subcharts = (subcharts.into_iter())
            .map(|(name, files)| {
                Ok(Self {
                    entry: name.into(),
                    ..Self::nested(files, budget, depth + 1)
                        .with_context(|| format!("charts/{name}"))?
                })
            })
            .collect::<Result<_>>()?;
        Ok(Contents {
            name: metadata.name,
            version: metadata.version,
            // Helm is lenient with these, and they only inform.
            about: yaml::load_first(&source(&files, "Chart.yaml"))
                .ok()
                .flatten()
                .unwrap_or_default(),
            dependencies: dependencies.unwrap_or_default(),
            files,
            subcharts,
            entry: String::new(),
        })
    }

    /// The versions that `helm dependency update` last chose.
    pub fn locked_dependencies(&self) -> Result<Vec<Dependency>> {
        let lock: Option<Requirements> = match yaml::load_first(&source(&self.files, "Chart.lock"))?
        {
            None => yaml::load_first(&source(&self.files, "requirements.lock"))?,
            lock => lock,
        };
        Ok(lock.and_then(|file| file.dependencies).unwrap_or_default())
    }

    fn defaults(&self) -> Result<Value> {
        let documents = yaml::load(&source(&self.files, "values.yaml"), Duplicates::LastWins)
            .with_context(|| format!("chart {}", self.name))?;
        let own = documents
            .iter()
            .map(Node::to_value)
            .reduce(|mut all, next| {
                json_patch::merge(&mut all, &next);
                all
            });
        let mut values = match own {
            Some(Value::Object(values)) => values,
            _ => Map::new(),
        };
        for subchart in &self.subcharts {
            let defaults = subchart.defaults()?;
            for key in self.keys_of(subchart) {
                let mut merged = defaults.clone();
                if let Some(overrides) = values.get(key).filter(|value| value.is_object()) {
                    json_patch::merge(&mut merged, overrides);
                }
                values.insert(key.to_owned(), merged);
            }
        }
        Ok(Value::Object(values))
    }

    /// The keys under which a subchart takes its values.
    pub(super) fn keys_of<'a>(&'a self, subchart: &'a Contents) -> Vec<&'a str> {
        let keys: Vec<&str> = (self.dependencies.iter())
            .filter(|dependency| dependency.name == subchart.name)
            .map(Dependency::key)
            .collect();
        if keys.is_empty() {
            vec![&subchart.name]
        } else {
            keys
        }
    }

    fn mentions(&self, finder: &Finder, is_searched: &dyn Fn(&str, &[u8]) -> bool) -> bool {
        let mut searched = self
            .files
            .iter()
            .filter(|(path, content)| is_searched(path, content));
        searched.any(|(_, content)| finder.find(content).is_some())
            || self
                .subcharts
                .iter()
                .any(|it| it.mentions(finder, is_searched))
    }
}

fn is_template(path: &str) -> bool {
    path.starts_with("templates/") || path == "values.yaml"
}

/// Whether another file has `text` between braces, since a template can run it with `tpl`.
fn may_run(path: &str, content: &[u8], text: &str) -> bool {
    let is_in_action = |at: usize| {
        let line = &content[memchr::memrchr(b'\n', &content[..at]).unwrap_or(0)..at + text.len()];
        memmem::rfind(line, b"{{") > memmem::rfind(line, b"}}")
    };
    !(path.starts_with("crds/") || path.starts_with("charts/") || path.contains(".md"))
        && memmem::find_iter(content, text).any(is_in_action)
}

/// Whether a template makes one test hook and nothing else, in the place where `helm create` puts one.
fn is_test_hook(path: &str, content: &[u8]) -> bool {
    let is_test = |line: &str| {
        matches!(
            &*line.replace(['"', '\'', ' '], ""),
            "helm.sh/hook:test" | "helm.sh/hook:test-success"
        )
    };
    path.starts_with("templates/tests/")
        && str::from_utf8(content).is_ok_and(|text| {
            text.lines().any(is_test)
                && text.lines().filter(|it| it.starts_with("kind:")).count() == 1
                && !text.contains("define")
        })
}

/// A file that is missing counts as empty.
fn source(files: &Files, name: &str) -> Arc<Source> {
    let text = files.get(name).map(|it| String::from_utf8_lossy(it));
    Source::new(name, text.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn files(texts: &[(&str, &str)]) -> Files {
        (texts.iter())
            .map(|(path, text)| ((*path).to_owned(), text.as_bytes().into()))
            .collect()
    }

    fn with_archive(mut outer: Files, inner: &Files) -> Files {
        let packed = archive::pack(inner).unwrap();
        outer.insert("charts/inner.tgz".into(), packed.into());
        outer
    }

    fn umbrella() -> Arc<Chart> {
        let db = files(&[
            ("Chart.yaml", "{name: db, version: 1.0.0}"),
            ("values.yaml", "{size: 1, tls: on}"),
            ("templates/a.yaml", "{{ randAlpha 5 }}"),
        ]);
        let top = files(&[
            (
                "Chart.yaml",
                "{name: top, version: 1.10, dependencies: [{name: db}, {name: db, alias: spare}]}",
            ),
            ("values.yaml", "{spare: {size: 2, tls: null}, empty: null}"),
            ("README.md", "lookup"),
            ("charts/extra/Chart.yaml", "{name: extra, version: 1.0.0}"),
            ("charts/_old/x", ""),
        ]);
        let contents = Contents::from_files(with_archive(top, &db), &mut Budget::default());
        Chart::new(PathBuf::new(), contents.unwrap())
    }

    #[test]
    fn defaults_hold_each_subcharts_under_its_alias() {
        let expected = json!({"db": {"size": 1, "tls": true}, "spare": {"size": 2}, "extra": {}, "empty": null});
        assert_eq!(umbrella().defaults().unwrap(), expected);
    }

    #[test]
    fn subcharts_are_searched_but_not_stored() {
        let chart = umbrella();
        assert_eq!((chart.name(), chart.version()), ("top", "1.10"));
        assert!(chart.mentions("randAlpha") && !chart.mentions("lookup"));
        let stored: Vec<&str> = chart.stored_files().map(|(path, _)| path).collect();
        assert_eq!(stored, ["Chart.yaml", "README.md", "values.yaml"]);
    }

    #[test]
    fn endless_nesting_is_refused() {
        let one = files(&[("Chart.yaml", "{name: a, version: 1.0.0}")]);
        let nested =
            (0..=MAX_DEPTH).fold(one.clone(), |inner, _| with_archive(one.clone(), &inner));
        let error = Contents::from_files(nested, &mut Budget::default()).unwrap_err();
        assert!(error.root_cause().to_string().contains("nest more than"));
    }
}
