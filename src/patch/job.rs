//! Running renderers over everything that Helm rendered.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::blocks::{self, Block, Keys};
use super::manifest::Manifest;
use super::planned::{self, PlannedDocument};
use super::step::PatchStep;
use super::stream::{self, Piece};
use super::{Document, Renderer, keep, miss};
use crate::error::{Diagnostic, Diagnostics};
use crate::object::{Head, Role};

/// Helm 4 refuses empty output.
const NOTHING: &str = "# no objects\n";

/// Whether Helm shows hooks to a post-renderer: Helm 4 does, Helm 3 does not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hooks {
    Patchable,
    Unpatchable,
}

/// All that is to be done to one release's manifests.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    renderers: Vec<Renderer>,
    namespace: String,
    keep_data: bool,
    /// Set once the job is checked, for Helm's own run.
    checked: Option<Findings>,
    /// What Helm gets, whatever it has rendered.
    planned: Option<Vec<PlannedDocument>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Findings {
    hooks: Hooks,
    blocks: Vec<Block>,
    /// The file and line of each step, whose span does not travel.
    origins: Vec<String>,
}

/// The outcome of [`Job::check`].
#[derive(Debug)]
pub struct Checked {
    /// The final objects, in Helm's order.
    pub documents: Vec<Document>,
    /// What Helm's own run needs to give the same objects, if it needs a post-renderer at all.
    pub for_helm: Option<Job>,
}

/// One document of the input, and the objects in it.
struct Group<'a> {
    piece: Piece<'a>,
    objects: Vec<(Manifest<'a>, Role)>,
    /// Whether Helm needs the objects, and cannot do with the text.
    rewritten: bool,
}

impl Job {
    /// A job for a release in `namespace`.
    pub fn new(renderers: Vec<Renderer>, namespace: impl Into<String>) -> Self {
        Self {
            renderers,
            namespace: namespace.into(),
            keep_data: false,
            checked: None,
            planned: None,
        }
    }

    /// A job that gives Helm these documents, which came from [`Job::check`].
    pub fn planned(documents: &[Document], hooks: Hooks) -> Self {
        let reaches_renderer = |it: &&Document| {
            it.role == Role::Resource || (it.role, hooks) == (Role::Hook, Hooks::Patchable)
        };
        let planned = documents.iter().filter(reaches_renderer).map(Into::into);
        Self {
            planned: Some(planned.collect()),
            ..Self::new(Vec::new(), "").keep_data()
        }
    }

    /// For a rendering that lacks `crds/`, after one that had it was checked.
    pub fn allowing_misses(mut self) -> Self {
        let steps = self.renderers.iter_mut().flat_map(|it| &mut it.steps);
        steps.for_each(|step| step.optional = true);
        self
    }

    /// Also marks what holds data, so that Helm never deletes it.
    pub fn keep_data(self) -> Self {
        Self {
            keep_data: true,
            ..self
        }
    }

    /// Also gives these CRDs of `templates/` another `spec`, after every patch.
    pub fn with_crd_specs(mut self, specs: &BTreeMap<String, Value>) -> Self {
        self.renderers.extend(
            specs
                .iter()
                .map(|(name, spec)| Renderer::setting_crd_spec(name, spec)),
        );
        self
    }

    /// Patches the output of `helm template --include-crds`, made with no post-renderer.
    /// A patch that matches nothing is an error.
    pub fn check(&self, rendered: &str, hooks: Hooks) -> Result<Checked> {
        let mut groups = read(rendered, hooks)?;
        each_in_parallel(&mut groups, |group| {
            group
                .objects
                .iter_mut()
                .try_for_each(|(manifest, _)| manifest.whole().map(drop))
                .with_context(|| unreadable(&group.piece))
        })?;
        let blocks = blocks_of(&groups);
        let matched = self.patch(&mut groups, hooks)?;
        Diagnostics::check(self.misses(&matched, rendered, hooks)?)?;
        let has_work = self.steps().next().is_some() || groups.iter().any(|group| group.rewritten);
        let for_helm = has_work.then(|| {
            let origins = self
                .steps()
                .map(|step| {
                    step.span
                        .as_ref()
                        .map(ToString::to_string)
                        .unwrap_or_default()
                })
                .collect();
            Self {
                checked: Some(Findings {
                    hooks,
                    blocks,
                    origins,
                }),
                ..self.clone()
            }
        });
        let documents: Vec<_> = groups
            .into_par_iter()
            .map(Group::into_documents)
            .collect::<Result<_>>()?;
        Ok(Checked {
            documents: documents.into_iter().flatten().collect(),
            for_helm,
        })
    }

    /// Acts as Helm's post-renderer. Documents that nothing changes come out byte for byte.
    /// A patch that matches nothing is an error, unless the job came from [`Job::check`].
    pub fn run(&self, input: &str) -> Result<String> {
        let hooks = self
            .checked
            .as_ref()
            .map_or(Hooks::Patchable, |checked| checked.hooks);
        let mut groups = read(input, hooks)?;
        if let Some(checked) = &self.checked {
            let manifests = groups
                .iter_mut()
                .flat_map(|group| &mut group.objects)
                .map(|(manifest, _)| manifest);
            blocks::restore(&checked.blocks, manifests)?;
        }
        let matched = self.patch(&mut groups, hooks)?;
        if self.checked.is_none() {
            let mut misses = self.misses(&matched, input, hooks)?;
            if may_be_from_helm_3(&groups) {
                let hint =
                    "a hook cannot be patched on Helm 3, which gives none to a post-renderer";
                misses = misses.into_iter().map(|miss| miss.hint(hint)).collect();
            }
            Diagnostics::check(misses)?;
        }
        let texts: Vec<_> = match &self.planned {
            Some(planned) => planned::replace(
                planned,
                groups.into_iter().flat_map(Group::into_manifests).collect(),
            )?,
            None => groups
                .into_par_iter()
                .map(Group::into_text)
                .collect::<Result<_>>()?,
        };
        let output = texts.concat();
        Ok(if output.trim().is_empty() {
            NOTHING.to_owned()
        } else {
            output
        })
    }

    fn steps(&self) -> impl Iterator<Item = &PatchStep> {
        self.renderers.iter().flat_map(|renderer| &renderer.steps)
    }

    /// Returns the numbers of the steps that matched something.
    fn patch(&self, groups: &mut [Group], hooks: Hooks) -> Result<HashSet<usize>> {
        let matched = each_in_parallel(groups, |group| {
            let mut matched = Vec::new();
            for (manifest, role) in &mut group.objects {
                if (*role, hooks) != (Role::Hook, Hooks::Unpatchable) {
                    self.patch_one(manifest, *role, &mut matched)?;
                } else {
                    self.renderers
                        .iter()
                        .filter(|it| it.is_mirroring())
                        .flat_map(|it| &it.steps)
                        .try_for_each(|it| it.change.apply(manifest))?;
                }
                // Helm 4 looks for hooks in the renderer's output.
                if hooks == Hooks::Patchable {
                    *role = role_of(&group.piece, manifest);
                }
                // Helm overlooks a keep mark on an item of a List, so such a List is taken apart.
                let kept = self.keep_data && *role == Role::Resource && keep::mark(manifest)?;
                group.rewritten |= manifest.is_changed() || (kept && manifest.is_list_item());
            }
            group.objects.retain(|(manifest, _)| !manifest.is_deleted());
            Ok(matched)
        })?;
        Ok(matched.into_iter().flatten().collect())
    }

    fn patch_one(
        &self,
        manifest: &mut Manifest,
        role: Role,
        matched: &mut Vec<usize>,
    ) -> Result<()> {
        let mut numbers = 0..;
        for renderer in &self.renderers {
            let first = manifest.identity();
            let first = Head::of(&first);
            for (step, number) in renderer.steps.iter().zip(&mut numbers) {
                let object = manifest.head();
                if object["kind"].is_string()
                    && step.aim.selects(object, first, role, &self.namespace)
                {
                    matched.push(number);
                    step.change.apply(manifest).map_err(|cause| {
                        self.locate(
                            Diagnostic::new(format!("cannot patch {first}: {cause:#}")),
                            step,
                            number,
                        )
                    })?;
                }
            }
        }
        Ok(())
    }

    fn misses(
        &self,
        matched: &HashSet<usize>,
        rendered: &str,
        hooks: Hooks,
    ) -> Result<Vec<Diagnostic>> {
        let mut missed = self
            .steps()
            .enumerate()
            .filter(|(number, step)| !step.optional && !matched.contains(number))
            .peekable();
        if missed.peek().is_none() {
            return Ok(Vec::new());
        }
        let unpatched = read(rendered, hooks)?;
        let objects: Vec<_> = unpatched
            .iter()
            .flat_map(|group| &group.objects)
            .map(|(manifest, role)| (manifest.head(), *role))
            .collect();
        let errors = missed.map(|(number, step)| {
            self.locate(
                miss::explain(step, &objects, &self.namespace, hooks),
                step,
                number,
            )
        });
        Ok(errors.collect())
    }

    fn locate(&self, error: Diagnostic, step: &PatchStep, number: usize) -> Diagnostic {
        match (
            &step.span,
            self.checked
                .as_ref()
                .and_then(|checked| checked.origins.get(number)),
        ) {
            (Some(span), _) => error.at(span),
            (None, Some(origin)) => error.hint(format!("the patch is at {origin}")),
            (None, None) => error,
        }
    }
}

/// Helm 3's input names its sources in comments, and has no hooks.
fn may_be_from_helm_3(groups: &[Group]) -> bool {
    groups.iter().any(|group| !group.piece.source.is_empty())
        && groups
            .iter()
            .flat_map(|group| &group.objects)
            .all(|(_, role)| *role != Role::Hook)
}

/// The error is that of the first group to have one, whichever thread met it.
fn each_in_parallel<'a, T: Send>(
    groups: &mut [Group<'a>],
    work: impl Fn(&mut Group<'a>) -> Result<T> + Send + Sync,
) -> Result<Vec<T>> {
    groups
        .par_iter_mut()
        .map(work)
        .collect::<Vec<_>>()
        .into_iter()
        .collect()
}

fn read(rendered: &str, hooks: Hooks) -> Result<Vec<Group<'_>>> {
    let pieces = stream::split(rendered).into_iter();
    let mut groups: Vec<_> = pieces
        .map(|piece| Group {
            piece,
            objects: Vec::new(),
            rewritten: false,
        })
        .collect();
    each_in_parallel(&mut groups, |group| {
        for manifest in
            Manifest::read(group.piece.text).with_context(|| unreadable(&group.piece))?
        {
            let role = match role_of(&group.piece, &manifest) {
                // Helm 3 reads the annotation of the List, and not those of its items.
                Role::Hook | Role::Resource
                    if hooks == Hooks::Unpatchable && manifest.is_list_item() =>
                {
                    if manifest.is_in_hook_list() {
                        Role::Hook
                    } else {
                        Role::Resource
                    }
                }
                role => role,
            };
            group.objects.push((manifest, role));
        }
        Ok(())
    })?;
    Ok(groups)
}

fn unreadable(piece: &Piece) -> String {
    match piece.source {
        "" => "cannot read a rendered document".to_owned(),
        source => format!("cannot read a document rendered from {source}"),
    }
}

fn role_of(piece: &Piece, manifest: &Manifest) -> Role {
    match (piece.from_crds, manifest.is_hook()) {
        (true, _) => Role::Crd,
        (false, true) => Role::Hook,
        (false, false) => Role::Resource,
    }
}

fn blocks_of(groups: &[Group]) -> Vec<Block> {
    let (mut keys, mut found) = (Keys::default(), Vec::new());
    for Group { piece, objects, .. } in groups.iter().filter(|group| !group.piece.from_crds) {
        for (manifest, _) in objects {
            found.extend(blocks::find(
                &keys.next(piece.source, manifest),
                manifest.head(),
                piece.text,
            ));
        }
    }
    found
}

impl<'a> Group<'a> {
    fn into_manifests(self) -> impl Iterator<Item = (Manifest<'a>, &'a str)> {
        self.objects
            .into_iter()
            .map(move |(manifest, _)| (manifest, self.piece.text))
    }

    fn into_text(self) -> Result<Cow<'a, str>> {
        if !self.rewritten {
            return Ok(self.piece.text.into());
        }
        let texts = self
            .objects
            .into_iter()
            .map(|(manifest, _)| Ok(manifest.finish(self.piece.text)?.0));
        texts.collect::<Result<String>>().map(Cow::Owned)
    }

    fn into_documents(self) -> Result<Vec<Document>> {
        let document = |(manifest, role): (Manifest, Role)| {
            let (text, value) = manifest.finish(self.piece.text)?;
            let bare = text
                .strip_prefix("---")
                .map_or(&*text, |rest| rest.trim_start_matches([' ', '\r']));
            let mut text = bare.strip_prefix('\n').unwrap_or(bare).to_owned();
            if !text.ends_with('\n') {
                text.push('\n');
            }
            Ok(Document {
                role,
                text: text.into(),
                value,
            })
        };
        self.objects.into_iter().map(document).collect()
    }
}
