//! What an importer found, before it is written down.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::literal::{KnownSecret, VAR_END, VAR_START};
use crate::values::KeyPath;

#[derive(Debug, Default)]
pub struct BlueprintDraft {
    /// What it was imported from, as in "Imported from Flux".
    pub(super) origin: &'static str,
    pub(super) addons: Vec<AddonDraft>,
    pub(super) notes: Vec<Note>,
    pub(super) vars: Map<String, Value>,
    pub(super) vars_from: Vec<Value>,
    pub(super) secrets: Vec<KnownSecret>,
}

/// Something that was not carried over as it stood.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Note {
    /// It changes nothing that is installed.
    Remark(String),
    /// Applying without it could change a release or how it is treated, so the blueprint refuses until it is settled.
    Todo(String),
}

impl Note {
    /// What it says, on one line whatever the user's text held.
    pub fn text(&self) -> String {
        let (Self::Remark(text) | Self::Todo(text)) = self;
        let is_plain = |c: char| c == ' ' || !(c.is_control() || c.is_whitespace());
        text.replace(|c| !is_plain(c), " ")
            .replace(VAR_START, "${")
            .replace(VAR_END, "}")
    }

    pub fn is_todo(&self) -> bool {
        matches!(self, Self::Todo(_))
    }

    pub(super) fn after(&self, prefix: &str) -> Self {
        match self {
            Self::Remark(text) => Self::Remark(format!("{prefix}{text}")),
            Self::Todo(text) => Self::Todo(format!("{prefix}{text}")),
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self {
            Self::Remark(_) => "note",
            Self::Todo(_) => "TODO",
        };
        write!(f, "{label}: {}", self.text())
    }
}

/// One release on one cluster. All its text is literal, but for what [`super::literal::var`] made.
#[derive(Debug, Default)]
pub(super) struct AddonDraft {
    /// What the other tool calls it in a list of dependencies.
    pub id: String,
    /// The name that it would like. It may have to give way to another's.
    pub name: String,
    pub release_name: String,
    pub namespace: Option<String>,
    pub cluster: ClusterDraft,
    pub disabled: bool,
    pub labels: Map<String, Value>,
    /// The `id` of each dependency.
    pub needs: Vec<String>,
    /// It comes after all that have a lower one.
    pub wave: i64,
    /// By their names in a blueprint.
    pub options: Map<String, Value>,
    pub chart: ChartDraft,
    /// Where plain manifests are, in place of the chart.
    pub manifest: Option<Value>,
    pub post_renderers: Vec<Value>,
    pub hooks: Vec<Value>,
    pub notes: Vec<Note>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct ClusterDraft {
    /// What the other tool calls the cluster, or its environment.
    pub name: Option<String>,
    pub context: KubeContext,
}

/// The kubeconfig context that a release goes to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) enum KubeContext {
    #[default]
    Current,
    Named(String),
    /// The input does not say, and the current one may be the wrong one.
    Unknown,
}

impl KubeContext {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Named(name) => Some(name),
            Self::Current | Self::Unknown => None,
        }
    }
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ChartDraft {
    pub name: Option<String>,
    pub repo: Option<String>,
    pub git: Option<String>,
    #[serde(rename = "ref")]
    pub git_ref: Option<String>,
    pub path: Option<String>,
    pub url: Option<String>,
    pub version: Option<String>,
    pub verify: Value,
    pub values_from: Vec<Value>,
    pub values: Value,
    /// The whole numbers that the other tool gave to `--set`.
    pub set: Map<String, Value>,
}

impl ChartDraft {
    /// Adds an item of `valuesFrom`, without its blank fields.
    pub fn add_source(&mut self, source: Value) {
        self.values_from.push(without_blanks(source).into());
    }

    /// Takes the name and repository from `oci://host/path/name`.
    pub fn locate_in_registry(&mut self, address: &str) {
        if let Some((repo, name)) = address.trim_end_matches('/').rsplit_once('/') {
            (self.repo, self.name) = (Some(repo.to_owned()), Some(name.to_owned()));
        }
    }
}

impl AddonDraft {
    pub fn remark(&mut self, text: impl Into<String>) {
        self.notes.push(Note::Remark(text.into()));
    }

    pub fn todo(&mut self, text: impl Into<String>) {
        self.notes.push(Note::Todo(text.into()));
    }

    pub fn set_option(&mut self, name: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() {
            self.options.insert(name.to_owned(), value);
        }
    }

    /// Flux can keep Helm's records apart from the release, where neither Helm nor bctl looks.
    pub fn check_storage(&mut self, storage: &str) {
        if let Some(namespace) = self.namespace.clone().filter(|it| it != storage) {
            self.todo(format!(
                "copy Helm's records (Secrets labelled owner=helm,name={}) from the namespace {storage} to {namespace}",
                self.release_name
            ));
        }
    }

    /// Lets a source with a `targetPath` win over the inline values, which in a blueprint come later.
    pub fn unset_inline(&mut self, target: &str) {
        let Ok(path) = KeyPath::parse(target) else {
            return;
        };
        let pointer = path.pointer();
        let values = &mut self.chart.values;
        let mut ancestors = std::iter::successors(pointer.parent(), |it| it.parent());
        if ancestors.any(|above| above.resolve(&*values).is_ok_and(Value::is_array)) {
            self.todo(format!(
                "`{target}` is set in a list that `values` replaces whole; set it there instead"
            ));
        } else if let Some((parent, key)) = pointer.split_back()
            && let Ok(Value::Object(map)) = parent.resolve_mut(values)
        {
            map.shift_remove(&*key.decoded());
        }
    }
}

/// A length of time in its shortest spelling, so that equal ones are equal text.
pub(super) fn duration_text(duration: Duration) -> String {
    humantime::format_duration(duration)
        .to_string()
        .replace(' ', "")
}

pub(super) fn quoted(words: impl IntoIterator<Item: fmt::Display>) -> String {
    let quoted: Vec<_> = words.into_iter().map(|word| format!("`{word}`")).collect();
    quoted.join(", ")
}

/// A map's entries, apart from those that are null or empty.
pub(super) fn without_blanks(map: Value) -> Map<String, Value> {
    let Value::Object(mut map) = map else {
        return Map::new();
    };
    map.retain(|_, value| !value.is_null() && *value != json!([]) && *value != json!({}));
    map
}
