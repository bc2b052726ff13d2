//! Each source of an Application becomes an addon.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use walkdir::WalkDir;

use super::destination::Destinations;
use super::generator::WAVE;
use super::repositories::{Repositories, git_ref};
use super::values::HelmSource;
use super::{FROM_THE_CLUSTER, options};
use crate::import::draft::{AddonDraft, without_blanks};
use crate::import::fields::TrackedFields;
use crate::import::objects::InputObject;
use crate::import::paths::in_repository;
use crate::object::text_of;

/// What says nothing of the objects, or only of how Argo CD gets at them.
const IGNORED: [&str; 5] = [
    "name",
    "ref",
    "helm.version",
    "helm.passCredentials",
    "helm.skipTests",
];

/// Texts in a source's files that mean something to Argo CD alone, with what to do about each.
const ARGO_FEATURES: [(&str, &str); 3] = [
    (
        "argocd.argoproj.io/hook",
        "give Argo CD's hooks in it `helm.sh/hook` annotations, or they become ordinary objects",
    ),
    (
        "argocd.argoproj.io/sync-options",
        "see whether its objects need their `sync-options`; `helm.sh/resource-policy: keep` stands for `Delete=false`",
    ),
    (
        WAVE,
        "split it into addons with `dependsOn` if its objects need their sync waves",
    ),
];

pub(super) fn addons(
    application: &InputObject,
    destinations: &Destinations,
    repositories: &Repositories,
) -> Result<Vec<AddonDraft>> {
    let spec = &application.spec;
    let listed = match (spec.items("sources"), spec.get("source")) {
        ([], Some(only)) => std::slice::from_ref(only),
        (several, _) => several,
    };
    let sources = Vec::from_iter(listed.iter().map(TrackedFields::new));
    let is_only_ref = |it: &&TrackedFields| it.has("ref") && !it.has("chart") && !it.has("path");
    let mut own = Vec::from_iter(sources.iter().filter(|it| !is_only_ref(it)));
    let nothing = TrackedFields::new(&crate::yaml::Node::map([], &application.node.span));
    own.extend(own.is_empty().then_some(&nothing));
    let mut addons = Vec::<AddonDraft>::new();
    for (number, source) in own.iter().enumerate() {
        source.ignore(&IGNORED);
        let mut addon = addon(application, destinations);
        addon.id = format!("{} {number}", addon.id);
        if own.len() > 1 {
            let what = source
                .text("chart")
                .or(source.text("path"))
                .unwrap_or_default();
            let last = what
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .unwrap_or_default();
            if last != addon.name {
                addon.name = format!("{}-{last}", addon.name);
            }
        }
        if locate(source, repositories, &mut addon)? == Content::Chart {
            addon.release_name = source
                .string("helm.releaseName")
                .unwrap_or(addon.release_name);
            addon.namespace = source.string("helm.namespace").or(addon.namespace);
            HelmSource {
                application,
                source,
                sources: &sources,
                repositories,
            }
            .read(&mut addon)?;
        } else {
            // The objects do not hold the name, and a chart beside them may need it.
            addon.release_name = addon.name.to_lowercase();
        }
        if addon.namespace.is_none() {
            addon.todo("fill in `namespace`: the destination has none");
        }
        if addons
            .iter()
            .any(|it| (&it.namespace, &it.release_name) == (&addon.namespace, &addon.release_name))
        {
            addon.todo("give it a `releaseName` of its own, and keep its objects' names with the chart's values");
        }
        options::read(application, source, &mut addon);
        addon.notes.extend(source.all_left_out("of the source, "));
        addons.push(addon);
    }
    spec.ignore(&["project", "info", "revisionHistoryLimit"]);
    let left_out = spec.left_out("", &["syncPolicy.retry", "syncPolicy.manualDefaults"]);
    addons
        .iter_mut()
        .for_each(|it| it.notes.extend(left_out.iter().cloned()));
    Ok(addons)
}

fn addon(application: &InputObject, destinations: &Destinations) -> AddonDraft {
    let mut labels = application.labels("argocd.argoproj.io/");
    labels.shift_remove("app.kubernetes.io/instance");
    let mut addon = AddonDraft {
        id: application.id(),
        name: application.name.clone(),
        release_name: application.name.clone(),
        namespace: application.spec.string("destination.namespace"),
        cluster: destinations.of(&application.spec),
        labels,
        notes: application.notes.clone(),
        ..AddonDraft::default()
    };
    match text_of(&application.metadata("annotations")[WAVE]).map(|it| it.parse()) {
        Some(Ok(wave)) => addon.wave = wave,
        Some(Err(_)) => addon.todo("fill in `dependsOn`: its sync wave is not a number"),
        None => {}
    }
    addon
}

#[derive(PartialEq)]
enum Content {
    Chart,
    Manifests,
}

fn locate(
    source: &TrackedFields,
    repositories: &Repositories,
    addon: &mut AddonDraft,
) -> Result<Content> {
    let url = source
        .text("repoURL")
        .unwrap_or_default()
        .trim_end_matches('/');
    let (name, path) = (
        source.string("chart"),
        in_repository("", source.text("path").unwrap_or_default()),
    );
    if url.is_empty() {
        addon.todo("fill in `chart`: this Application names no source, so it may be only a patch");
        return Ok(Content::Chart);
    }
    if name.is_some() || url.starts_with("oci://") {
        // Argo CD writes a registry of charts without its scheme.
        addon.chart.repo = Some(if url.contains("://") {
            url.to_owned()
        } else {
            format!("oci://{url}")
        });
        if name
            .as_ref()
            .is_none_or(|it| url.starts_with("oci://") && url.ends_with(&format!("/{it}")))
        {
            addon.chart.locate_in_registry(url);
        } else {
            addon.chart.name = name;
        }
        addon.chart.version = source
            .string("targetRevision")
            .filter(|it| !matches!(it.as_str(), "*" | "HEAD"));
        return Ok(Content::Chart);
    }
    let is_recursive = source.is_on("directory.recurse");
    let content = match repositories.root(source).map(|it| it.join(&path)) {
        Ok(folder) if folder.is_dir() => inspect(&folder, is_recursive, addon)?,
        found => {
            let why = found.map_or_else(
                |error| format!("{error:#}"),
                |_| format!("it has no folder `{path}`"),
            );
            addon.todo(format!("check whether this is a `chart` or a `manifest`, since its repository did not tell: {why}"));
            if source.peek("helm").is_some() {
                Content::Chart
            } else {
                Content::Manifests
            }
        }
    };
    let (git_ref, path) = (git_ref(source), Some(path).filter(|it| it != "."));
    match content {
        Content::Chart => {
            (addon.chart.git, addon.chart.git_ref, addon.chart.path) =
                (Some(url.into()), git_ref.map(String::from), path)
        }
        Content::Manifests => {
            addon.manifest =
                Some(without_blanks(json!({"git": url, "ref": git_ref, "path": path})).into())
        }
    }
    Ok(content)
}

/// Says what a folder holds, and notes what only Argo CD would make of it.
fn inspect(folder: &Path, is_recursive: bool, addon: &mut AddonDraft) -> Result<Content> {
    let is_chart = folder.join("Chart.yaml").exists();
    let is_built = is_chart
        || ["kustomization.yaml", "kustomization.yml", "Kustomization"]
            .iter()
            .any(|it| folder.join(it).exists());
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
        if name.starts_with(".argocd-source") || (!is_built && name.ends_with(".jsonnet")) {
            addon.todo(format!("bctl does not read {name}, which Argo CD did"));
        }
        if !entry.file_type().is_file()
            || ![".yaml", ".yml", ".json", ".tpl"]
                .iter()
                .any(|it| name.ends_with(it))
        {
            continue;
        }
        if !is_built && !is_recursive && entry.depth() > 1 {
            addon.todo("move its subfolders away: bctl reads them, and Argo CD did not");
        }
        let text = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
        if text
            .lines()
            .any(|it| matches!(it.trim_end(), "kind: Application" | "kind: ApplicationSet"))
        {
            addon.todo(format!(
                "delete this addon, and import the Applications that it makes: {FROM_THE_CLUSTER}"
            ));
        } else {
            ARGO_FEATURES
                .iter()
                .filter(|(mark, _)| text.contains(mark))
                .for_each(|(_, advice)| addon.todo(*advice));
        }
    }
    Ok(if is_chart {
        Content::Chart
    } else {
        Content::Manifests
    })
}
