//! The Kubernetes objects in the input.

use std::cell::Cell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use walkdir::WalkDir;

use crate::error::{Source, Span};
use crate::import::draft::Note;
use crate::import::fields::TrackedFields;
use crate::yaml::{self, Duplicates, Node};

pub(super) struct InputObject {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    pub labels: Value,
    pub spec: TrackedFields,
    pub span: Span,
    /// Whether it was read from a cluster, where Flux has already filled in its variables.
    pub is_live: bool,
    is_flux: bool,
    is_used: Cell<bool>,
}

impl InputObject {
    fn new(node: &Node, default_namespace: Option<&str>) -> Option<Self> {
        let fields = TrackedFields::new(node);
        Some(Self {
            kind: fields.string("kind")?,
            name: fields.string("metadata.name").unwrap_or_default(),
            namespace: fields
                .text("metadata.namespace")
                .or(default_namespace)
                .map(str::to_owned),
            labels: fields.value("metadata.labels"),
            spec: TrackedFields::new(fields.get("spec").unwrap_or(&Node::map([], &node.span))),
            span: node.span.clone(),
            is_live: fields.has("metadata.uid"),
            is_flux: fields.text("apiVersion")?.contains(".toolkit.fluxcd.io/"),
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

    fn is_release(&self) -> bool {
        self.is_flux && self.kind == "HelmRelease"
    }
}

pub(super) struct InputObjects {
    all: Vec<InputObject>,
    /// Places in `all`.
    by_name: HashMap<String, Vec<usize>>,
}

impl InputObjects {
    pub fn read(
        files: &[Arc<Source>],
        folders: &[PathBuf],
        namespace: Option<&str>,
        notes: &mut Vec<Note>,
    ) -> Result<Self> {
        let mut documents = Vec::new();
        for file in files {
            documents.extend(yaml::load(file, Duplicates::LastWins)?);
        }
        for folder in folders {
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
                match yaml::load(&Source::read(&path)?, Duplicates::LastWins) {
                    Ok(found) => documents.extend(found),
                    Err(fault) => notes.push(Note::Remark(format!(
                        "{} is left out: {}",
                        path.display(),
                        fault.message()
                    ))),
                }
            }
        }
        let nodes = documents
            .iter()
            .flat_map(|document| match document.get("items") {
                Some(list) => list.items(),
                None => std::slice::from_ref(document),
            });
        let all: Vec<_> = nodes
            .filter_map(|node| InputObject::new(node, namespace))
            .collect();
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (place, object) in all.iter().enumerate() {
            by_name.entry(object.name.clone()).or_default().push(place);
        }
        Ok(Self { all, by_name })
    }

    pub fn releases(&self) -> impl Iterator<Item = &InputObject> {
        self.all.iter().filter(|object| object.is_release())
    }

    /// What is neither a release nor the source of one.
    pub fn unused(&self) -> impl Iterator<Item = &InputObject> {
        self.all
            .iter()
            .filter(|object| !object.is_release() && !object.is_used.get())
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
        let namespace = namespace.or(from.namespace.as_deref());
        let named = self.by_name.get(name)?.iter().map(|at| &self.all[*at]);
        let found = named
            .filter(|it| it.is_flux && it.kind == kind)
            .map(|it| (it, it.namespace.as_deref()))
            .filter(|(_, its)| its.zip(namespace).is_none_or(|(its, wanted)| its == wanted))
            .min_by_key(|(it, its)| (*its != namespace, it.span.dir() != from.span.dir()))?
            .0;
        found.is_used.set(true);
        Some(found)
    }
}
