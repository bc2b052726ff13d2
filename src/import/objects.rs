//! The Kubernetes objects in the input.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::*;
use serde_json::{Map, Value};
use walkdir::WalkDir;

use super::draft::{Note, without_blanks};
use super::fields::TrackedFields;
use crate::error::Source;
use crate::object::split_api_version;
use crate::yaml::{self, Duplicates, Node};

/// Whole files, and folders of which what is YAML counts.
#[derive(Default)]
pub struct ObjectFiles {
    pub files: Vec<Arc<Source>>,
    pub folders: Vec<PathBuf>,
}

impl ObjectFiles {
    /// `namespace` is for objects that name none.
    pub(super) fn read(
        &self,
        namespace: Option<&str>,
        notes: &mut Vec<Note>,
    ) -> Result<InputObjects> {
        let mut documents = Vec::new();
        for file in &self.files {
            documents.extend(yaml::load(file, Duplicates::LastWins)?);
        }
        for folder in &self.folders {
            let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
            for entry in entries.filter_entry(|it| {
                it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".")
            }) {
                let path = entry?.into_path();
                let extension = path.extension().and_then(|it| it.to_str());
                if !path.is_file() || !matches!(extension, Some("yaml" | "yml")) {
                    continue;
                }
                // A repository also holds charts, whose templates are not YAML.
                let source = Source::read(&path)?;
                match yaml::load(&source, Duplicates::LastWins) {
                    Ok(found) => documents.extend(found),
                    Err(fault) => {
                        let text = format!("{} is left out: {}", path.display(), fault.message());
                        let is_release = ["kind: HelmRelease", "kind: Application"]
                            .iter()
                            .any(|it| source.text().contains(it));
                        notes.push(if is_release {
                            Note::Todo(text)
                        } else {
                            Note::Remark(text)
                        });
                    }
                }
            }
        }
        let nodes = documents
            .iter()
            .flat_map(|document| match document.get("items") {
                Some(list) => list.items(),
                None => std::slice::from_ref(document),
            });
        Ok(nodes
            .filter_map(|node| InputObject::new(node, namespace))
            .collect())
    }
}

pub(super) struct InputObject {
    pub group: String,
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    pub spec: TrackedFields,
    pub node: Node,
    /// For each addon that is made of it.
    pub notes: Vec<Note>,
    is_used: Cell<bool>,
}

impl InputObject {
    pub fn new(node: &Node, default_namespace: Option<&str>) -> Option<Self> {
        let fields = TrackedFields::new(node);
        Some(Self {
            group: split_api_version(fields.text("apiVersion")?).0.to_owned(),
            kind: fields.string("kind")?,
            name: fields.string("metadata.name").unwrap_or_default(),
            namespace: fields
                .text("metadata.namespace")
                .or(default_namespace)
                .map(str::to_owned),
            spec: TrackedFields::new(fields.get("spec").unwrap_or(&Node::map([], &node.span))),
            node: node.clone(),
            notes: Vec::new(),
            is_used: Cell::new(false),
        })
    }

    /// As `dependsOn` names it.
    pub fn id(&self) -> String {
        self.id_of(None, &self.name)
    }

    pub fn id_of(&self, namespace: Option<&str>, name: &str) -> String {
        match namespace.or(self.namespace.as_deref()) {
            Some(namespace) => format!("{namespace}/{name}"),
            None => name.to_owned(),
        }
    }

    pub fn metadata(&self, key: &str) -> Value {
        TrackedFields::new(&self.node).value(&format!("metadata.{key}"))
    }

    /// Without those that the other tool, whose domain is `own`, has put there.
    pub fn labels(&self, own: &str) -> Map<String, Value> {
        let mut labels = without_blanks(self.metadata("labels"));
        labels.retain(|key, _| !key.contains(own));
        labels
    }

    /// A key of a ConfigMap or a Secret. It is empty if it is encrypted.
    pub fn data(&self, key: &str) -> Option<String> {
        let under = |section| self.node.get(section)?.get(key)?.text();
        let decoded = |text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok();
        match (under("stringData"), self.kind == "Secret") {
            (None, true) => Some(decoded(under("data")?).unwrap_or_default()),
            (plain, _) => plain.or(under("data")).map(str::to_owned),
        }
    }

    pub fn mark_used(&self) -> &Self {
        self.is_used.set(true);
        self
    }
}

pub(super) struct InputObjects {
    pub all: Vec<InputObject>,
    /// Places in `all`.
    by_name: HashMap<String, Vec<usize>>,
}

impl FromIterator<InputObject> for InputObjects {
    fn from_iter<T: IntoIterator<Item = InputObject>>(objects: T) -> Self {
        let (all, mut by_name) = (Vec::from_iter(objects), HashMap::<_, Vec<_>>::new());
        for (place, object) in all.iter().enumerate() {
            by_name.entry(object.name.clone()).or_default().push(place);
        }
        Self { all, by_name }
    }
}

impl InputObjects {
    /// They count as used.
    pub fn of_kind(&self, group: &str, kind: &str) -> Vec<&InputObject> {
        let chosen = self
            .all
            .iter()
            .filter(|it| it.group == group && it.kind == kind);
        chosen.map(InputObject::mark_used).collect()
    }

    pub fn note_on_unused(&self) -> Option<Note> {
        let mut counts = BTreeMap::<&str, usize>::new();
        for object in self.all.iter().filter(|it| !it.is_used.get()) {
            *counts.entry(&object.kind).or_default() += 1;
        }
        let counts = Vec::from_iter(counts.iter().map(|(kind, count)| format!("{count} {kind}")));
        (!counts.is_empty()).then(|| {
            Note::Remark(format!(
                "other objects are left out; a `manifest` addon can install those that you still need: {}",
                counts.join(", ")
            ))
        })
    }

    /// The object that `from` refers to. Kustomize often adds namespaces later, so a missing one
    /// matches any, and then the object in the same folder is the likeliest.
    pub fn find(
        &self,
        from: &InputObject,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> Option<&InputObject> {
        let found = self.candidates(from, kind, namespace, name);
        let namespace = namespace.or(from.namespace.as_deref());
        let distance = |it: &&InputObject| {
            (
                it.namespace.as_deref() != namespace,
                it.node.span.dir() != from.node.span.dir(),
            )
        };
        found.min_by_key(distance).map(InputObject::mark_used)
    }

    /// All that `from` may refer to.
    pub fn candidates(
        &self,
        from: &InputObject,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> impl Iterator<Item = &InputObject> + use<'_> {
        let namespace = namespace.or(from.namespace.as_deref());
        let named = self
            .by_name
            .get(name)
            .into_iter()
            .flatten()
            .map(|at| &self.all[*at]);
        let may_be = |it: &&InputObject| {
            it.kind == kind
                && it
                    .namespace
                    .as_deref()
                    .zip(namespace)
                    .is_none_or(|(its, wanted)| its == wanted)
        };
        Vec::from_iter(named.filter(may_be)).into_iter()
    }
}
