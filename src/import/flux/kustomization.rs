//! What a Kustomization does to the files under its path before the cluster gets them.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Component, Path};
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::import::draft::{BlueprintDraft, Note, quoted, without_blanks};
use crate::import::fields::TrackedFields;
use crate::import::literal::var;
use crate::import::objects::{InputObject, InputObjects};
use crate::template::map_scalars;
use crate::yaml::{Duplicates, Node, load_text};

const GROUP: &str = "kustomize.toolkit.fluxcd.io";
/// The var under which the keys of Secrets are read.
const SECRETS: &str = "fromSecret";
/// The fields of a Kustomization that change objects in ways that are not followed here.
const EDITS: [&str; 5] = [
    "patches",
    "components",
    "namePrefix",
    "nameSuffix",
    "images",
];

/// What one Kustomization's `postBuild` has for a variable.
#[derive(PartialEq)]
enum Substitute {
    Text(String),
    InSecret {
        name: String,
        namespace: Option<String>,
    },
    Unset,
    /// The input lacks a ConfigMap or a Secret that may have it.
    Unknown,
}

/// The objects as Flux would apply them, as far as the input tells.
pub(super) fn build(objects: &InputObjects, draft: &mut BlueprintDraft) -> Result<InputObjects> {
    let kustomizations = objects.of_kind(GROUP, "Kustomization");
    let mut built = Vec::new();
    for object in &objects.all {
        let source = object.node.span.source();
        if object.group == "kustomize.config.k8s.io" && source.text().contains("HelmRelease") {
            draft.notes.push(Note::Todo(format!(
                "{} may patch a HelmRelease; import from `kustomize build`, or from the cluster",
                source.name()
            )));
        }
        if object.group == GROUP {
            continue;
        }
        let is_live = !object.metadata("uid").is_null();
        if is_live || !object.group.ends_with(".toolkit.fluxcd.io") {
            built.extend(InputObject::new(&object.node, object.namespace.as_deref()));
            continue;
        }
        let folder = std::path::absolute(Path::new(".").join(object.node.span.dir()))?;
        let depth =
            |it: &&InputObject| depth_over(&folder, it.spec.text("path").unwrap_or_default());
        let deepest = kustomizations.iter().filter_map(depth).max();
        let owners = Vec::from_iter(
            kustomizations
                .iter()
                .copied()
                .filter(|it| depth(it) == deepest),
        );
        let builder = Builder {
            objects,
            owners,
            is_certain: deepest.is_some(),
            draft: RefCell::new(draft),
            unresolved: RefCell::default(),
            unsupported: RefCell::default(),
        };
        built.extend(builder.object(object)?);
    }
    Ok(built.into_iter().collect())
}

/// How many folders `path` names, if `folder` lies at or under it. The input does not say where its repository starts.
fn depth_over(folder: &Path, path: &str) -> Option<usize> {
    let names = Vec::from_iter(
        Path::new(path)
            .components()
            .filter(|it| matches!(it, Component::Normal(_))),
    );
    let folder = Vec::from_iter(folder.components());
    (!names.is_empty() && folder.windows(names.len()).any(|it| it == names)).then_some(names.len())
}

/// The item of `varsFrom` that reads a variable from a Secret.
fn secret_source<'a>(draft: &'a BlueprintDraft, name: &str) -> Option<&'a Value> {
    let place = format!("{SECRETS}.{name}");
    draft.vars_from.iter().find(|it| it["targetPath"] == place)
}

struct Builder<'a> {
    objects: &'a InputObjects,
    /// The Kustomizations that may apply the object. They are all there are, unless it `is_certain`.
    owners: Vec<&'a InputObject>,
    is_certain: bool,
    draft: RefCell<&'a mut BlueprintDraft>,
    unresolved: RefCell<BTreeSet<String>>,
    /// Those with an operator other than a default.
    unsupported: RefCell<BTreeSet<String>>,
}

impl Builder<'_> {
    fn object(&self, object: &InputObject) -> Result<Option<InputObject>> {
        let switch = format!("{GROUP}/substitute");
        let is_exempt = ["labels", "annotations"]
            .iter()
            .any(|it| object.metadata(it)[&switch] == "disabled");
        let node = match is_exempt {
            true => object.node.clone(),
            false => map_scalars(&object.node, &|it| Ok(self.scalar(it)))?,
        };
        let Some(mut built) = InputObject::new(&node, object.namespace.as_deref()) else {
            return Ok(None);
        };
        let owners = self.owners.iter().filter(|_| self.is_certain);
        let targets =
            BTreeSet::from_iter(owners.clone().map(|it| it.spec.string("targetNamespace")));
        if let [Some(only)] = &Vec::from_iter(targets)[..] {
            built.namespace = Some(only.clone());
        }
        for owner in owners.filter(|_| object.kind == "HelmRelease") {
            let edits = quoted(EDITS.iter().filter(|it| owner.spec.has(it)));
            if !edits.is_empty() {
                built.notes.push(Note::Todo(format!(
                    "the Kustomization `{}` may change it with {edits}; import from the cluster to include that",
                    owner.name
                )));
            }
        }
        let unresolved = quoted(self.unresolved.borrow().iter());
        if !unresolved.is_empty() {
            built.notes.push(Note::Todo(format!(
                "give `spec.vars` what `postBuild` fills in for {unresolved}; where nothing is filled in, write that text back"
            )));
        }
        let unsupported = quoted(self.unsupported.borrow().iter());
        if !unsupported.is_empty() {
            built.notes.push(Note::Todo(format!(
                "if `postBuild` fills these in, write a template in their place: {unsupported}"
            )));
        }
        Ok(Some(built))
    }

    fn scalar(&self, node: &Node) -> Node {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)(?::?[=-]([^{}$]*))?\}|\$\{#?[A-Za-z_][^}]*\}",
            )
            .expect("a valid pattern")
        });
        let Some(text) = node.as_str().filter(|it| it.contains("${")) else {
            return node.clone();
        };
        let filled = VARIABLE.replace_all(text, |found: &Captures| match found.get(1) {
            Some(name) => self.fill(name.as_str(), found.get(2).map(|it| it.as_str())),
            None if &found[0] == "$${" && self.substitutes() => "${".to_owned(),
            None => {
                self.unsupported.borrow_mut().insert(found[0].to_owned());
                found[0].to_owned()
            }
        });
        let whole = VARIABLE.captures(text).and_then(|it| it.get(1));
        if let Some(name) = whole.map(|it| it.as_str())
            && filled == var(name)
            && secret_source(&self.draft.borrow(), name).is_some()
        {
            return Node::string(&var(&format!("{name} | fromYaml")), &node.span);
        }
        // Flux fills in the YAML text, in which kustomize has left only the quotes that it needed.
        let is_bare = text.starts_with(|c: char| c == '$' || c.is_alphanumeric())
            && !["\n", ": ", " #"].iter().any(|it| text.contains(it));
        match is_bare.then(|| load_text(&filled, Duplicates::LastWins, &|_| node.span.clone())) {
            Some(Ok(mut documents)) if documents.len() == 1 => documents.remove(0),
            _ => Node::string(&filled, &node.span),
        }
    }

    fn substitutes(&self) -> bool {
        self.owners.iter().any(|it| it.spec.has("postBuild"))
    }

    fn fill(&self, name: &str, default: Option<&str>) -> String {
        let mut found = Vec::from_iter(self.owners.iter().map(|it| self.substitute(it, name)));
        found.retain(|it| self.is_certain || *it != Substitute::Unset);
        found.dedup();
        let draft = &mut self.draft.borrow_mut();
        match (&found[..], default) {
            ([Substitute::Text(text)], Some(default)) if text.is_empty() => {
                return default.to_owned();
            }
            ([Substitute::Text(text)], _) => return text.clone(),
            ([Substitute::Unset], Some(default)) if self.substitutes() => {
                return default.to_owned();
            }
            (
                [
                    Substitute::InSecret {
                        name: secret,
                        namespace,
                    },
                ],
                _,
            ) => {
                let key =
                    without_blanks(json!({"name": secret, "namespace": namespace, "key": name}));
                let place = format!("{SECRETS}.{name}");
                let source = json!({"secretKeyRef": key, "targetPath": place});
                match secret_source(draft, name).map(|it| *it == source) {
                    None if namespace.is_some() && !draft.vars.contains_key(name) => {
                        draft.vars_from.push(source);
                        // As Flux does.
                        draft.vars.insert(
                            name.into(),
                            var(&format!(r#"{place} | replace("\n", "")"#)).into(),
                        );
                        return var(name);
                    }
                    Some(true) => return var(name),
                    _ => {}
                }
            }
            (_, Some(default)) => drop(
                draft
                    .vars
                    .entry(name)
                    .or_insert(crate::yaml::Scalar::plain(default).value()),
            ),
            _ => {}
        }
        self.unresolved.borrow_mut().insert(format!("${{{name}}}"));
        var(name)
    }

    /// `substitute` wins, and then the last item of `substituteFrom`.
    fn substitute(&self, owner: &InputObject, name: &str) -> Substitute {
        if let Some(text) = owner
            .spec
            .get("postBuild.substitute")
            .and_then(|it| it.get(name)?.text())
        {
            return Substitute::Text(text.to_owned());
        }
        for reference in owner.spec.items("postBuild.substituteFrom").iter().rev() {
            let reference = TrackedFields::new(reference);
            let [kind, holder] = ["kind", "name"].map(|it| reference.text(it).unwrap_or_default());
            // Several clusters' folders may each have one of that name.
            let mut values = Vec::from_iter(
                self.objects
                    .candidates(owner, kind, None, holder)
                    .map(|it| it.data(name)),
            );
            values.dedup_by(|a, b| a == b || (kind == "Secret" && a.is_some() == b.is_some()));
            match &values[..] {
                [None] => {}
                [Some(_)] if kind == "Secret" => {
                    let (name, namespace) = (holder.to_owned(), owner.namespace.clone());
                    return Substitute::InSecret { name, namespace };
                }
                [Some(text)] => return Substitute::Text(text.replace('\n', "")),
                _ => return Substitute::Unknown,
            }
        }
        Substitute::Unset
    }
}
