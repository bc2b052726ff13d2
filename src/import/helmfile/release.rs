//! One of helmfile's releases, and the files that it names.

use serde_json::Value;

use super::state::Helmfile;
use crate::error::{Diagnostic, Source};
use crate::import::fields::TrackedFields;
use crate::yaml::{self, Duplicates, Node};

/// What helmfile has already worked into other fields, or what bctl does anyway.
const IGNORED: [&str; 14] = [
    "missingFileHandlerConfig",
    "verifyTemplate",
    "chartPath",
    "inherit",
    "valuesTemplate",
    "setTemplate",
    "installedTemplate",
    "conditionTemplate",
    "waitTemplate",
    "createNamespace",
    "skipDeps",
    "skipRefresh",
    "missingFileHandler",
    "valuesPathPrefix",
];

pub(super) struct HelmfileRelease<'a> {
    pub state: &'a Helmfile,
    pub fields: TrackedFields,
    /// The same release from the build with `--embed-values`.
    pub embedded: Option<TrackedFields>,
    pub name: String,
}

impl<'a> HelmfileRelease<'a> {
    pub fn new(state: &'a Helmfile, node: &Node) -> Result<Self, Diagnostic> {
        let fields = TrackedFields::new(node);
        fields.ignore(&IGNORED);
        let name = fields.string("name");
        Ok(Self {
            name: name.ok_or_else(|| Diagnostic::new("this release has no name").at(&node.span))?,
            state,
            fields,
            embedded: None,
        })
    }

    /// Takes in the other build's form of this release. The builds may come in either order.
    pub fn pair_with(&mut self, mut other: Self) {
        let mut entries = ["values", "secrets"]
            .iter()
            .flat_map(|key| other.fields.items(key));
        if entries.any(|entry| entry.as_str().is_some()) {
            std::mem::swap(&mut self.fields, &mut other.fields);
        }
        self.embedded = Some(other.fields);
    }

    /// As `needs` spells it, which is without the environment's context.
    pub fn id(&self) -> String {
        let namespace = self.fields.text("namespace");
        match (self.setting("kubeContext").and_then(Node::text), namespace) {
            (Some(context), _) => {
                format!("{context}/{}/{}", namespace.unwrap_or_default(), self.name)
            }
            (None, Some(namespace)) => format!("{namespace}/{}", self.name),
            (None, None) => self.name.clone(),
        }
    }

    /// The release's own setting, or else that of `helmDefaults`.
    pub fn setting(&self, key: &str) -> Option<&Node> {
        let default = self.state.fields.get(&format!("helmDefaults.{key}"));
        self.fields.get(key).or(default)
    }

    pub fn option(&self, key: &str) -> Value {
        self.setting(key).map(Node::to_value).unwrap_or_default()
    }

    /// The documents of a file that the release names, if it is plain YAML on this disk.
    pub fn documents(&self, path: &str) -> Option<Vec<Node>> {
        let source = Source::read(&self.state.locate(path))
            .ok()
            .filter(|_| !path.ends_with(".gotmpl"))?;
        yaml::load(&source, Duplicates::LastWins).ok()
    }
}
