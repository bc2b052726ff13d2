//! Works out what an addon installs, from the `chart` and `manifest` of its parts.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::fields::FieldReader;
use crate::blueprint::names::{Line, Valid};
use crate::blueprint::part::{AddonKind, AddonPart, ChartSpec, ManifestSpec};
use crate::blueprint::verify::{CosignSpec, SignerSpec, VerifySpec};
use crate::blueprint::{Field, git_path};
use crate::chart::{GitPath, Manifests, Reference, Signer};
use crate::error::{Diagnostic, Span};
use crate::object::ObjectId;
use crate::yaml::{Node, Spanned};

#[derive(Clone, Copy)]
enum Origin<'a> {
    Repository,
    ChartPath(&'a ChartSpec),
    ChartUrl(&'a ChartSpec),
    ChartGit(&'a ChartSpec),
    ManifestGit(&'a ManifestSpec),
    ManifestPath(&'a ManifestSpec),
    ManifestUrl(&'a ManifestSpec),
    Objects(&'a ManifestSpec),
}

/// An origin as one part gives it: the key's name, and its value.
type Given<'a> = (Origin<'a>, &'static str, &'a Node);

fn origins<'a>(part: &'a AddonPart) -> Vec<Given<'a>> {
    let mut given = Vec::new();
    let mut add = |origin, key, node: Option<&'a Node>| {
        given.extend(node.map(|node| (origin, key, node)));
    };
    if let Some(it) = &part.chart {
        match it.name.node() {
            None => add(Origin::Repository, "chart.repo", it.repo.node()),
            name => add(Origin::Repository, "chart.name", name),
        }
        match it.git.node() {
            None => add(Origin::ChartPath(it), "chart.path", it.path.node()),
            git => add(Origin::ChartGit(it), "chart.git", git),
        }
        add(Origin::ChartUrl(it), "chart.url", it.url.node());
    }
    if let Some(it) = &part.manifest {
        match it.git.node() {
            None => add(Origin::ManifestPath(it), "manifest.path", it.path.node()),
            git => add(Origin::ManifestGit(it), "manifest.git", git),
        }
        add(Origin::ManifestUrl(it), "manifest.url", it.url.node());
        add(Origin::Objects(it), "manifest.objects", it.objects.node());
    }
    given
}

/// The last part that names an origin decides, so an override may swap a repository for a path.
/// `parts` leaves out `defaults`, and `addon` is where the addon is named.
pub fn reference(
    parts: &[Arc<AddonPart>],
    addon: &Span,
    fields: &mut FieldReader,
) -> Option<Reference> {
    let (origin, node, git_ref) = fields.note(choose(parts, addon))?;
    let reference = match origin {
        Origin::ChartGit(chart) => Reference::Git(git(&chart.git, git_ref, &chart.path, fields)?),
        Origin::ManifestGit(manifest) => Reference::Manifests(Manifests::Git(git(
            &manifest.git,
            git_ref,
            &manifest.path,
            fields,
        )?)),
        Origin::Repository => repository(parts, &node.span, fields)?,
        Origin::ChartPath(chart) => Reference::Path(path(&chart.path, fields)?),
        Origin::ChartUrl(chart) => Reference::Url(fields.read(&chart.url)?.value.into()),
        Origin::ManifestPath(manifest) => {
            Reference::Manifests(Manifests::Path(path(&manifest.path, fields)?))
        }
        Origin::ManifestUrl(manifest) => {
            Reference::Manifests(Manifests::Url(fields.read(&manifest.url)?.value.into()))
        }
        Origin::Objects(manifest) => {
            Reference::Manifests(Manifests::Objects(objects(manifest, fields)?))
        }
    };
    if let Reference::Repository { repo: url, .. }
    | Reference::Url(url)
    | Reference::Manifests(Manifests::Url(url)) = &reference
        && !crate::chart::is_on_the_web(url)
    {
        fields.note(node.span.require_trust("have a Helm plugin run"))?;
    }
    Some(reference)
}

type Text = Field<Valid<Line>>;

fn git(url: &Text, name: Option<&Text>, path: &Text, fields: &mut FieldReader) -> Option<GitPath> {
    let known = fields.faults.len();
    let [url, name, path] = [Some(url), name, Some(path)].map(|it| fields.read(it?));
    let url = url.filter(|_| fields.faults.len() == known)?;
    fields.note(git_path(
        &url,
        name.as_ref().map(|it| &*it.value),
        path.as_ref().map(|it| &*it.value),
        &url.span,
    ))
}

/// `parts` has the `defaults` too, of which there are this many.
pub fn signer(
    parts: &[Arc<AddonPart>],
    defaults: usize,
    chart: &Reference,
    fields: &mut FieldReader,
) -> Option<Signer> {
    let given = parts
        .iter()
        .enumerate()
        .filter_map(|(at, part)| Some((at, &part.chart.as_ref()?.verify)));
    let (at, field) = given
        .filter(|_| !matches!(chart, Reference::Manifests(_)))
        .rfind(|(_, it)| it.node().is_some())?;
    let Spanned {
        value: VerifySpec::On(SignerSpec { keyring, cosign }),
        span,
    } = fields.read(field)?
    else {
        return None;
    };
    // The blueprint's own charts need not be signed because others' must be.
    if matches!(chart, Reference::Git(_))
        || (at >= defaults && matches!(chart, Reference::Path(path) if path.is_dir()))
    {
        let fault =
            Diagnostic::new("a chart in Git or in a folder has no signature to verify").at(&span);
        return fields.note(Err(fault.hint(
            "give this addon `verify: false`, and pin a commit with `bctl lock`",
        )));
    }
    let mut file = |written: Valid<Line>| {
        let path = span.locate(written.as_str());
        let found = crate::confine::check(&path)
            .map_err(Diagnostic::from_error)
            .and(
                path.is_file()
                    .then_some(())
                    .ok_or_else(|| Diagnostic::new(format!("{} does not exist", path.display()))),
            );
        fields.note(found.map(|()| path).map_err(|fault| fault.at(&span)))
    };
    Some(match (keyring, cosign) {
        (Some(keyring), _) => Signer::Keyring(file(keyring)?),
        (_, Some(CosignSpec { key: Some(key), .. })) => Signer::CosignKey(file(key)?),
        (_, cosign) => cosign.and_then(|it| {
            Some(Signer::CosignIdentity {
                identity: it.identity?.into(),
                issuer: it.issuer?.into(),
            })
        })?,
    })
}

/// Also gives the `ref`, which a later part may change alone.
fn choose<'a>(
    parts: &'a [Arc<AddonPart>],
    addon: &Span,
) -> Result<(Origin<'a>, &'a Node, Option<&'a Text>), Diagnostic> {
    let mut given = parts.iter().map(|part| origins(part)).enumerate();
    let (at, given) = given
        .rfind(|(_, given)| !given.is_empty())
        .unwrap_or_default();
    let (origin, key, node) = match given[..] {
        [only] => only,
        [] => {
            return Err(Diagnostic::new("this addon has nothing to install")
                .at(addon)
                .hint("give it a `chart` with `name` and `repo`, `path`, `url` or `git`; or a `manifest` with `path`, `url`, `git` or `objects`")
                .hint("to change an addon of an extended blueprint, spell its name as it is spelt there"));
        }
        [(_, first, _), (_, second, node), ..] => {
            let message = format!("`{first}` and `{second}` cannot be used together");
            return Err(Diagnostic::new(message).at(&node.span));
        }
    };
    let kind = match origin {
        Origin::Repository | Origin::ChartPath(_) | Origin::ChartUrl(_) | Origin::ChartGit(_) => {
            AddonKind::Chart
        }
        _ => AddonKind::Manifest,
    };
    // What an earlier part says belongs to the origin that was replaced.
    for part in &parts[at..] {
        let clash = |what: &str, span| {
            Err(Diagnostic::new(format!("{what} does not go with `{key}`")).at(span))
        };
        if let Some(said) = part.kind.as_ref().filter(|said| said.value != kind) {
            return clash("this `kind`", &said.span);
        }
        let Some(chart) = &part.chart else { continue };
        if kind == AddonKind::Manifest {
            return clash("`chart`", &node.span)
                .map_err(|fault| fault.hint("manifests take no values; use `postRenderers`"));
        }
        if let (Some(version), false) = (chart.version.node(), matches!(origin, Origin::Repository))
        {
            return clash("`chart.version`", &version.span)
                .map_err(|fault| fault.hint("only a repository has versions to choose from"));
        }
    }
    let refs = parts[at..].iter().flat_map(|it| {
        it.chart
            .iter()
            .map(|it| &it.git_ref)
            .chain(it.manifest.iter().map(|it| &it.git_ref))
    });
    let git_ref = refs.rev().find(|it| it.node().is_some());
    match git_ref.and_then(Field::node) {
        Some(stray) if !matches!(origin, Origin::ChartGit(_) | Origin::ManifestGit(_)) => {
            Err(Diagnostic::new(format!("`ref` does not go with `{key}`"))
                .at(&stray.span)
                .hint("it needs `git`, in the same place as `path`"))
        }
        _ => Ok((origin, node, git_ref)),
    }
}

fn repository(parts: &[Arc<AddonPart>], at: &Span, fields: &mut FieldReader) -> Option<Reference> {
    fn last<T>(parts: &[Arc<AddonPart>], field: fn(&ChartSpec) -> &Field<T>) -> Option<&Field<T>> {
        let charts = parts.iter().flat_map(|part| &part.chart);
        charts.map(field).rfind(|field| field.node().is_some())
    }
    let (Some(name), Some(repo)) = (last(parts, |it| &it.name), last(parts, |it| &it.repo)) else {
        let fault = Diagnostic::new("a chart from a repository needs both `name` and `repo`");
        let hint = "`repo` is the repository's URL; for a chart on disk, write `path` instead";
        return fields.note(Err(fault.at(at).hint(hint)));
    };
    let version = last(parts, |chart| &chart.version).and_then(|version| fields.read(version));
    let (name, repo) = (fields.read(name), fields.read(repo));
    let version = version.map(|version| version.trim().to_owned());
    Some(Reference::Repository {
        repo: repo?.value.into(),
        name: name?.value.into(),
        version: version.filter(|version| version != "latest"),
    })
}

fn path(field: &Field<Valid<Line>>, fields: &mut FieldReader) -> Option<PathBuf> {
    let written = fields.read(field)?;
    let path = written.span.locate(written.as_str());
    fields.note(
        crate::confine::check(&path)
            .map_err(|error| Diagnostic::from_error(error).at(&written.span)),
    )?;
    if path.exists() {
        return Some(path);
    }
    let fault = Diagnostic::new(format!("{} does not exist", path.display())).at(&written.span);
    fields.note(Err(
        fault.hint("a path is relative to the file that names it")
    ))
}

fn objects(manifest: &ManifestSpec, fields: &mut FieldReader) -> Option<Vec<Value>> {
    // As an empty list, a bare `objects:` would delete all that the addon holds.
    if let Some(nothing) = manifest.objects.node().filter(|node| node.is_null()) {
        return fields.note(Err(nothing.mismatch("a list of objects")));
    }
    let objects = fields.read(&manifest.objects)?;
    let objects = objects.iter().filter_map(|object| {
        let value = object.node.to_value();
        fields.object_secrets.extend(object.node.secrets([]));
        let is_whole = ObjectId::of(&value).is_some() || value["items"].is_array();
        if is_whole && value["apiVersion"].is_string() {
            return Some(value);
        }
        let fault = Diagnostic::new("an object needs `apiVersion`, `kind` and `metadata.name`");
        fields.note(Err(fault.at(&object.node.span)))
    });
    Some(objects.collect())
}
