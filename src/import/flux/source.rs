//! Where a HelmRelease's chart comes from.

use super::verify;
use crate::import::draft::{AddonDraft, quoted};
use crate::import::fields::TrackedFields;
use crate::import::objects::{InputObject, InputObjects};
use crate::import::paths::in_repository;

/// Without these a download fails, or takes more than it needs.
const HARMLESS: [&str; 5] = [
    "insecure",
    "passCredentials",
    "proxySecretRef",
    "serviceAccountName",
    "sparseCheckout",
];

pub(super) fn is_named_by(release: &InputObject) -> bool {
    ["chart.spec.chart", "chart.spec.url", "chartRef.name"]
        .iter()
        .any(|it| release.spec.peek(it).is_some())
}

pub(super) fn read(release: &InputObject, objects: &InputObjects, addon: &mut AddonDraft) {
    if let (Some("OCIRepository"), Some(spec)) = (
        release.spec.text("chart.kind"),
        release.spec.peek("chart.spec"),
    ) {
        release.spec.ignore(&["chart.spec"]);
        let spec = TrackedFields::new(spec);
        in_registry(&spec, addon);
        return leave_out("its OCIRepository", &spec, addon);
    }
    if !release.spec.has("chartRef.name") {
        return templated(release, "chart.spec.", objects, addon);
    }
    let Some(source) = referenced(release, "chartRef", objects, addon) else {
        return;
    };
    match source.kind.as_str() {
        "OCIRepository" => in_registry(&source.spec, addon),
        "HelmChart" => templated(source, "", objects, addon),
        other => {
            return addon.todo(format!(
                "fill in `chart`: bctl cannot read from the kind {other}"
            ));
        }
    }
    leave_out_of(source, addon);
}

/// A chart that is given as in a HelmChart, by the fields under `prefix`.
fn templated(holder: &InputObject, prefix: &str, objects: &InputObjects, addon: &mut AddonDraft) {
    let path = |key: &str| format!("{prefix}{key}");
    let spec = &holder.spec;
    spec.ignore(&[&path("interval"), &path("ignoreMissingValuesFiles")]);
    let follows_commits = spec.text(&path("reconcileStrategy")) == Some("Revision");
    verify::read(spec.get(&path("verify")), addon);
    let (chart, version) = (spec.string(&path("chart")), spec.string(&path("version")));
    let files = spec.items(&path("valuesFiles"));
    if !files.is_empty() {
        let names = quoted(files.iter().filter_map(|file| file.text()));
        addon.todo(format!(
            "copy these files out of the chart, and add them to `valuesFrom`: {names}"
        ));
    }
    let kind = spec
        .text(&path("sourceRef.kind"))
        .unwrap_or("HelmRepository");
    if kind == "GitRepository" {
        addon.chart.path = chart.map(|it| in_repository("", &it));
        if let Some(repository) = referenced(holder, &path("sourceRef"), objects, addon) {
            in_git(&repository.spec, follows_commits, addon);
            leave_out_of(repository, addon);
        }
        return;
    }
    if kind != "HelmRepository" {
        let source = spec.text(&path("sourceRef.name")).unwrap_or_default();
        spec.ignore(&[&path("sourceRef")]);
        addon.chart.path = chart;
        return addon.todo(format!(
            "make `chart.path` lead to a copy of the chart, which is in the {kind} `{source}`"
        ));
    }
    addon.chart.name = chart;
    addon.chart.version = version.filter(|version| version != "*");
    if let Some(repository) = referenced(holder, &path("sourceRef"), objects, addon) {
        repository.spec.ignore(&["type"]);
        let url = repository.spec.text("url");
        addon.chart.repo = url.map(|url| url.trim_end_matches('/').to_owned());
        leave_out_of(repository, addon);
    }
}

/// Flux takes the first of these fields of `ref` that is set.
fn in_git(spec: &TrackedFields, follows_commits: bool, addon: &mut AddonDraft) {
    spec.ignore(&["ignore"]);
    let [commit, name, range, tag, branch] =
        ["commit", "name", "semver", "tag", "branch"].map(|it| spec.text(&format!("ref.{it}")));
    let (named_tag, named_branch) = (
        name.and_then(|it| it.strip_prefix("refs/tags/")),
        name.map(|it| it.trim_start_matches("refs/heads/")),
    );
    addon.chart.git = spec.string("url");
    addon.chart.git_ref = match (commit.or(named_tag), named_branch, range, tag) {
        (Some(fixed), ..) | (None, None, None, Some(fixed)) => Some(fixed.to_owned()),
        (None, None, Some(range), _) => {
            return addon.todo(format!(
                "fill in `chart.ref`: Flux took the newest tag in `{range}`"
            ));
        }
        _ => {
            if !follows_commits {
                addon.todo("pin `chart.ref`, or run `bctl lock`: Flux upgraded only for a new chart version, and bctl does for any commit");
            }
            Some(named_branch.or(branch).unwrap_or("master").to_owned())
        }
    };
}

fn in_registry(spec: &TrackedFields, addon: &mut AddonDraft) {
    verify::read(spec.get("verify"), addon);
    spec.ignore(&["layerSelector"]);
    addon
        .chart
        .locate_in_registry(spec.text("url").unwrap_or_default());
    // A registry's tag cannot hold the `+` of a version.
    let tag = spec.text("ref.tag").map(|tag| tag.replace('_', "+"));
    addon.chart.version = match (spec.text("ref.digest"), spec.string("ref.semver"), tag) {
        (None, range, tag) => range.or(tag),
        (Some(digest), _, Some(tag)) => Some(format!("{tag}@{digest}")),
        (Some(digest), ..) => {
            return addon.todo(format!("fill in `chart.version` as `VERSION@{digest}`"));
        }
    };
}

fn referenced<'a>(
    from: &InputObject,
    path: &str,
    objects: &'a InputObjects,
    addon: &mut AddonDraft,
) -> Option<&'a InputObject> {
    let reference = from.spec.get(path).map(TrackedFields::new);
    let name = reference.as_ref().and_then(|it| it.text("name"));
    let (Some(reference), Some(name)) = (&reference, name) else {
        addon.todo("fill in `chart`: this HelmRelease names no source, so it may be only a patch");
        return None;
    };
    let kind = reference.text("kind").unwrap_or("HelmRepository");
    let namespace = reference.text("namespace");
    let found = objects.find(from, kind, namespace, name);
    if found.is_none() {
        let id = from.id_of(namespace, name);
        addon.todo(format!(
            "fill in `chart`, or import again with the {kind} `{id}`"
        ));
    }
    found
}

fn leave_out_of(source: &InputObject, addon: &mut AddonDraft) {
    leave_out(
        &format!("the {} `{}`", source.kind, source.name),
        &source.spec,
        addon,
    );
    addon.notes.extend(source.notes.iter().cloned());
}

fn leave_out(whose: &str, spec: &TrackedFields, addon: &mut AddonDraft) {
    spec.ignore(&["interval", "timeout"]);
    let is_private = spec.has("secretRef")
        | spec.has("certSecretRef")
        | spec.text("provider").is_some_and(|it| it != "generic");
    if is_private {
        addon.remark(format!(
            "{whose} needs credentials: give them to `helm repo add`, `helm registry login` or Git"
        ));
    }
    addon
        .notes
        .extend(spec.left_out(&format!("of {whose}, "), &HARMLESS));
}
