//! Reading one `postRenderers` item into checked steps.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::ImageMirrors;
use super::edit::MergeEdit;
use super::json::Operation;
use super::spec::{Patch, PostRenderer};
use super::step::{Aim, NameMatch, PatchChange, PatchStep};
use crate::error::{Diagnostic, Source, Span};
use crate::object::key_of;
use crate::yaml::{Duplicates, Node, SecretScalar, from_node, load, load_embedded};

/// Runs the templates in a tree.
type Render<'a> = &'a dyn Fn(&Node) -> Result<Node, Diagnostic>;

/// One checked `postRenderers` item, with its files read. It serializes without positions.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Renderer {
    pub(super) steps: Vec<PatchStep>,
    #[serde(skip)]
    pub(super) secrets: Vec<SecretScalar>,
}

impl Renderer {
    /// The secrets that its patches write, each with the keys that it is written under.
    pub fn secrets(&self) -> &[SecretScalar] {
        &self.secrets
    }

    pub(super) fn setting_crd_spec(name: &str, spec: &serde_json::Value) -> Self {
        let step = PatchStep {
            aim: Aim::Named(NameMatch {
                api_version: "apiextensions.k8s.io/v1".into(),
                kind: "CustomResourceDefinition".into(),
                namespace: None,
                name: name.into(),
            }),
            change: PatchChange::Json(vec![Operation {
                path: super::json::Pointer(vec!["spec".into()]),
                action: super::json::JsonOp::Replace(spec.clone()),
            }]),
            optional: true,
            span: None,
        };
        Self {
            steps: vec![step],
            secrets: Vec::new(),
        }
    }

    pub fn mirroring(mirrors: ImageMirrors) -> Self {
        let step = PatchStep {
            aim: Aim::Target(Box::default()),
            change: PatchChange::Mirror(mirrors),
            optional: true,
            span: None,
        };
        Self {
            steps: vec![step],
            secrets: Vec::new(),
        }
    }

    /// Unlike a patch, that reaches hooks on Helm 3 too, since a hook whose image cannot be pulled fails the addon.
    pub fn is_mirroring(&self) -> bool {
        matches!(
            self.steps[..],
            [PatchStep {
                change: PatchChange::Mirror(_),
                ..
            }]
        )
    }

    /// Whether it can take a value to another key than the one that it was written under.
    pub fn copies(&self) -> bool {
        self.steps.iter().any(|step| {
            matches!(&step.change, PatchChange::Json(operations) if operations.iter().any(|it| it.copies()))
        })
    }

    /// Reads an item that has no templates left to run. With `optional`, its patches may match nothing.
    pub fn read(rendered: &Node, optional: bool) -> Result<Self, Diagnostic> {
        let render: Render = &|node| Ok(node.clone());
        Reader { optional, render }.renderer(rendered)
    }

    /// Reads the `postRenderers` of a file that holds only them, or is a Flux HelmRelease.
    pub fn read_file(path: &Path) -> anyhow::Result<Vec<Self>> {
        let documents = load(&Source::read(path)?, Duplicates::Error)?;
        let mut lists = documents
            .iter()
            .filter_map(|one| one.get("spec").unwrap_or(one).get("postRenderers"));
        let (Some(list), None) = (lists.next(), lists.next()) else {
            let path = path.display();
            let error = Diagnostic::new(format!("{path} must have one `postRenderers` list"));
            let hint = "if it is a blueprint, name an addon with `--addon NAME`";
            return Err(error.hint(hint).into());
        };
        let items: Option<Vec<Node>> = from_node(list)?;
        let read = |item| Ok(Self::read(item, false)?);
        items.iter().flatten().map(read).collect()
    }

    /// Reads an item **as written**, and has `render` run each template in it once.
    /// Patches in strings and files are parsed first, so what an expression yields is only ever data.
    pub fn read_with(written: &Node, optional: bool, render: Render) -> Result<Self, Diagnostic> {
        Reader { optional, render }.renderer(&render(&unfold(written)?)?)
    }
}

/// The item with each patch that is held in a string parsed in its place.
pub fn unfold(item: &Node) -> Result<Node, Diagnostic> {
    let Some(written) = item.get("kustomize") else {
        return Ok(item.clone());
    };
    let mut kustomize = written.clone();
    for key in ["patchesStrategicMerge", "patches", "patchesJson6902"] {
        let Some(list) = written.get(key).filter(|list| list.is_list()) else {
            continue;
        };
        let mut entries = Vec::new();
        for entry in list.items() {
            let patch = entry.get("patch");
            match (embedded(patch.unwrap_or(entry))?, patch) {
                (Some(documents), Some(_)) => {
                    entries.extend(documents.iter().map(|one| with(entry, "patch", one)))
                }
                (Some(documents), None) => entries.extend(documents),
                (None, _) => entries.push(entry.clone()),
            }
        }
        kustomize = with(&kustomize, key, &Node::list(entries, &list.span));
    }
    Ok(with(item, "kustomize", &kustomize))
}

fn with(map: &Node, key: &str, new: &Node) -> Node {
    let entries = map.entries().iter().map(|(name, old)| {
        (
            name.clone(),
            if name.key() == key { new } else { old }.clone(),
        )
    });
    Node::map(entries, &map.span)
}

/// The documents in a string, if they are patches and not a file's name or an expression.
fn embedded(node: &Node) -> Result<Option<Vec<Node>>, Diagnostic> {
    let is_expression = |text: &str| text.trim_start().starts_with("${{");
    if node.as_str().is_none_or(is_expression) {
        return Ok(None);
    }
    let documents = load_embedded(node, Duplicates::Error)?;
    let has_structure = documents.iter().any(|one| one.as_scalar().is_none());
    Ok(has_structure.then_some(documents))
}

struct Reader<'a> {
    optional: bool,
    render: Render<'a>,
}

impl Reader<'_> {
    fn renderer(&self, node: &Node) -> Result<Renderer, Diagnostic> {
        let PostRenderer { kustomize } = from_node(node)?;
        let mut steps = Vec::new();
        let images = node.get("kustomize").and_then(|it| it.get("images"));
        let mut secrets = images.map(|it| it.secrets([])).unwrap_or_default();
        secrets
            .iter_mut()
            .for_each(|it| it.keys = vec!["image".into()]);
        for item in kustomize.patches_strategic_merge.into_iter().flatten() {
            let is_file = item.as_str().is_some() && embedded(&item)?.is_none();
            let patch = Patch {
                patch: (!is_file).then(|| item.clone()),
                path: is_file.then(|| item.clone()),
                target: None,
                optional: None,
            };
            steps.extend(self.steps(&patch, &item.span, &mut secrets)?);
        }
        let lists = [kustomize.patches, kustomize.patches_json6902];
        for item in lists.into_iter().flatten().flatten() {
            steps.extend(self.steps(&item, &item.span, &mut secrets)?);
        }
        for image in kustomize.images.into_iter().flatten() {
            if image.name.is_empty() {
                return Err(
                    Diagnostic::new("an image needs the `name` to look for").at(&image.span)
                );
            }
            if [&image.new_name, &image.new_tag]
                .iter()
                .any(|it| it.contains('$'))
            {
                let fault = Diagnostic::new("`newName` and `newTag` are taken as they are, so a `$1` would be part of the image").at(&image.span);
                return Err(
                    fault.hint("to move many images to another registry, use `spec.imageMirrors`")
                );
            }
            let (aim, change) = (Aim::Target(Box::default()), PatchChange::Image(image.value));
            steps.push(PatchStep {
                aim,
                change,
                optional: true,
                span: Some(image.span),
            });
        }
        Ok(Renderer { steps, secrets })
    }

    fn steps(
        &self,
        item: &Patch,
        span: &Span,
        secrets: &mut Vec<SecretScalar>,
    ) -> Result<Vec<PatchStep>, Diagnostic> {
        let documents = match (&item.patch, &item.path) {
            (Some(patch), None) if patch.as_str().is_some() => {
                load_embedded(patch, Duplicates::Error)?
            }
            (Some(patch), None) => vec![patch.clone()],
            (None, Some(path)) => self.file(path)?,
            _ => return Err(Diagnostic::new("a patch needs either `patch` or `path`").at(span)),
        };
        if documents.is_empty() {
            return Err(Diagnostic::new("this patch is empty").at(span));
        }
        secrets.extend(documents.iter().flat_map(written_secrets));
        let step = |document: &Node| {
            let change = change(document)?;
            let (aim, span) = match (&item.target, &change) {
                (Some(target), _) => (Aim::Target(Box::new(target.value.clone())), &target.span),
                (None, PatchChange::Merge(_)) => (Aim::Named(name(document)?), &document.span),
                (None, _) => return Err(Diagnostic::new("a JSON patch needs a `target`").at(span)),
            };
            Ok(PatchStep {
                aim,
                change,
                optional: item.optional.unwrap_or(self.optional),
                span: Some(span.clone()),
            })
        };
        documents.iter().map(step).collect()
    }

    fn file(&self, path: &Node) -> Result<Vec<Node>, Diagnostic> {
        let source = Source::read(&path.span.locate(from_node::<String>(path)?))
            .map_err(|error| Diagnostic::new(format!("{error:#}")).at(&path.span))?;
        load(&source, Duplicates::Error)?
            .iter()
            .map(self.render)
            .collect()
    }
}

fn written_secrets(document: &Node) -> Vec<SecretScalar> {
    if !document.is_list() {
        return document.secrets([]);
    }
    let of = |operation: &Node| {
        let path = operation.get("path")?.text()?.split('/');
        let keys = path.filter(|segment| *segment != "-" && segment.parse::<i64>().is_err());
        let keys = Vec::from_iter(keys.map(key_of));
        let value = operation.get("value")?;
        Some(value.secrets(keys.iter().map(String::as_str)))
    };
    document.items().iter().filter_map(of).flatten().collect()
}

fn change(document: &Node) -> Result<PatchChange, Diagnostic> {
    if document.is_list() {
        let operations = document.items().iter().map(Operation::read);
        return Ok(PatchChange::Json(operations.collect::<Result<_, _>>()?));
    }
    let error = |message: String| Err(Diagnostic::new(message).at(&document.span));
    if !document.is_map() {
        return error(format!(
            "expected a partial object or a list of JSON patch operations, found {}",
            document.describe()
        ));
    }
    if document.get("op").is_some() && document.get("path").is_some() {
        return error("a JSON patch is a list: put `- ` before `op`".to_owned());
    }
    MergeEdit::read(document).map(PatchChange::Merge)
}

fn name(patch: &Node) -> Result<NameMatch, Diagnostic> {
    let text = |node: Option<&Node>| {
        let text = node.filter(|node| !node.is_null())?.text()?;
        (!text.is_empty()).then(|| text.to_owned())
    };
    let needed = |node, key: &str| {
        text(node).ok_or_else(|| {
            Diagnostic::new(format!("a patch without a `target` needs `{key}`"))
                .at(&patch.span)
                .hint("name its object with `apiVersion`, `kind` and `metadata.name`, or give it a `target` under `patches`")
        })
    };
    let metadata = |key| patch.get("metadata")?.get(key);
    Ok(NameMatch {
        api_version: needed(patch.get("apiVersion"), "apiVersion")?,
        kind: needed(patch.get("kind"), "kind")?,
        name: needed(metadata("name"), "metadata.name")?,
        namespace: text(metadata("namespace")),
    })
}
