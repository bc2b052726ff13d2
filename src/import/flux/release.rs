//! One HelmRelease becomes an addon.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::objects::{InputObject, InputObjects};
use super::{options, source};
use crate::error::Diagnostic;
use crate::import::draft::{AddonDraft, quoted, without_blanks};
use crate::import::fields::{TrackedFields, each_string};
use crate::patch;

/// What concerns only a controller, or what bctl does anyway.
const IGNORED: [&str; 4] = [
    "interval",
    "persistentClient",
    "install.createNamespace",
    "chart.metadata",
];

pub(super) fn addon(
    release: &InputObject,
    objects: &InputObjects,
) -> Result<AddonDraft, Diagnostic> {
    let spec = &release.spec;
    spec.ignore(&IGNORED);
    let target = spec.text("targetNamespace");
    let mut labels = without_blanks(release.labels.clone());
    labels.retain(|key, _| !key.contains("fluxcd.io/"));
    let mut addon = AddonDraft {
        id: release.id(),
        name: release.name.clone(),
        release_name: release_name(spec.text("releaseName"), target, &release.name),
        namespace: target.map(str::to_owned).or(release.namespace.clone()),
        labels,
        ..AddonDraft::default()
    };
    match spec.text("storageNamespace").or(release.namespace.as_deref()) {
        Some(storage) if addon.namespace.is_some() => addon.check_storage(storage),
        _ => addon.todo(format!(
            "check `namespace`, as the HelmRelease at {} has none; or import with `--namespace`, or from `kustomize build`",
            release.span
        )),
    }
    for dependency in spec.items("dependsOn").iter().map(TrackedFields::new) {
        let name = dependency.text("name").unwrap_or_default();
        addon
            .needs
            .push(release.id_of(dependency.text("namespace"), name));
        addon.leave_out(&within("dependsOn", &dependency));
    }
    source::read(release, objects, &mut addon);
    options::read(spec, &mut addon);
    values(release, &mut addon);
    for renderer in spec.items("postRenderers") {
        // Parsed, a patch's strings can be escaped like any others.
        addon
            .post_renderers
            .push(patch::unfold(renderer)?.to_value());
    }
    addon.post_renderers.extend(common_metadata(spec));
    if !release.is_live {
        note_variables(&mut addon);
    }
    if spec.has("kubeConfig") {
        addon.todo("`kubeConfig` sent this release to another cluster; move it to that cluster's blueprint");
    }
    if spec.is_on("upgrade.preserveValues") {
        addon.todo("`preserveValues` has no counterpart: add what `helm get values` has and these values lack");
    }
    if spec.is_on("suspend") {
        addon.remark("it is suspended in Flux, so the cluster may lag behind this");
    }
    addon.leave_out(&spec.unread());
    Ok(addon)
}

/// The name that Flux gives Helm, which it shortens with a digest to fit Helm's limit.
fn release_name(given: Option<&str>, target_namespace: Option<&str>, name: &str) -> String {
    const LIMIT: usize = 53;
    const DIGITS: usize = 12;
    let whole = match (given, target_namespace) {
        (Some(given), _) => given.to_owned(),
        (None, Some(namespace)) => format!("{namespace}-{name}"),
        (None, None) => name.to_owned(),
    };
    if whole.len() <= LIMIT {
        return whole;
    }
    let start: String = whole.chars().take(LIMIT - DIGITS - 1).collect();
    format!("{start}-{}", &hex::encode(Sha256::digest(&whole))[..DIGITS])
}

fn values(release: &InputObject, addon: &mut AddonDraft) {
    addon.chart.values = release.spec.value("values");
    // Flux looks beside the HelmRelease, and bctl in the addon's namespace.
    let namespace = release.namespace.clone();
    let namespace = namespace.filter(|it| Some(it) != addon.namespace.as_ref());
    for source in release.spec.items("valuesFrom") {
        let source = TrackedFields::new(source);
        let holder = match source.text("kind") {
            Some("Secret") => "secretKeyRef",
            _ => "configMapKeyRef",
        };
        let key = json!({"name": source.text("name"), "namespace": namespace, "key": source.text("valuesKey")});
        let target = source.text("targetPath");
        let optional = source.is_on("optional").then_some(true);
        let item = json!({holder: without_blanks(key), "targetPath": target, "optional": optional});
        addon.chart.add_source(item);
        let is_literal = source.is_on("literal");
        if let Some(target) = target {
            addon.unset_inline(target);
            if !is_literal {
                addon.remark(format!("`{target}` is now always text; Flux read a number, boolean or `{{a,b}}` there as `--set` does"));
            }
        }
        addon.leave_out(&within("valuesFrom", &source));
    }
}

/// `commonMetadata` as a patch for every object.
fn common_metadata(spec: &TrackedFields) -> Option<Value> {
    let metadata = without_blanks(spec.value("commonMetadata"));
    (!metadata.is_empty()).then(
        || json!({"kustomize": {"patches": [{"target": {}, "patch": {"metadata": metadata}}]}}),
    )
}

/// A Kustomization's `postBuild` may fill in each `${NAME}` before Flux sees the HelmRelease.
fn note_variables(addon: &mut AddonDraft) {
    let mut names = BTreeSet::new();
    let all = json!([addon.namespace, addon.chart, addon.post_renderers]);
    each_string("", &all, &mut |_, text| {
        for (at, _) in text.match_indices("${") {
            let mut words = text[at + 2..].split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let name = words.next().filter(|name| !name.is_empty());
            names.extend(name.map(|name| format!("${{{name}}}")));
        }
    });
    if !names.is_empty() {
        addon.todo(format!(
            "if a Kustomization's `postBuild` fills these in, write them as vars, or import from the cluster: {}",
            quoted(names)
        ));
    }
}

fn within(list: &str, item: &TrackedFields) -> Vec<String> {
    item.unread()
        .iter()
        .map(|key| format!("{list}.{key}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_named_as_flux_names_them() {
        assert_eq!(release_name(None, None, "web"), "web");
        assert_eq!(release_name(None, Some("apps"), "web"), "apps-web");
        assert_eq!(release_name(Some("own"), Some("apps"), "web"), "own");
        let namespace = "a-very-lengthy-target-namespace";
        let name = release_name(None, Some(namespace), "with-a-nice-object-name");
        assert_eq!(
            name,
            "a-very-lengthy-target-namespace-with-a-n-97af5d7f41f3"
        );
    }
}
