//! One HelmRelease becomes an addon.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{options, source};
use crate::error::Diagnostic;
use crate::import::draft::{AddonDraft, without_blanks};
use crate::import::fields::TrackedFields;
use crate::import::objects::{InputObject, InputObjects};
use crate::patch;

/// What concerns only a controller, or what bctl does anyway.
const IGNORED: [&str; 7] = [
    "interval",
    "persistentClient",
    "chart.metadata",
    "install.createNamespace",
    "install.replace",
    "install.disableTakeOwnership",
    "upgrade.disableTakeOwnership",
];

/// How a controller goes on after a failure, where bctl retries, cleans up and checks in its own way.
const HARMLESS: [&str; 14] = [
    "install.remediation.retries",
    "install.remediation.remediateLastFailure",
    "install.strategy",
    "install.disableOpenAPIValidation",
    "upgrade.remediation.retries",
    "upgrade.strategy.retryInterval",
    "upgrade.cleanupOnFail",
    "upgrade.disableOpenAPIValidation",
    "rollback.cleanupOnFail",
    "rollback.recreate",
    "rollback.timeout",
    "uninstall.timeout",
    "uninstall.keepHistory",
    "waitStrategy",
];

pub(super) fn addon(
    release: &InputObject,
    objects: &InputObjects,
) -> Result<AddonDraft, Diagnostic> {
    let spec = &release.spec;
    spec.ignore(&IGNORED);
    let target = spec.text("targetNamespace");

    let mut addon = AddonDraft {
        id: release.id(),
        name: release.name.clone(),
        release_name: release_name(spec.text("releaseName"), target, &release.name),
        namespace: target.map(str::to_owned).or(release.namespace.clone()),
        labels: release.labels("fluxcd.io/"),
        notes: release.notes.clone(),
        ..AddonDraft::default()
    };
    match spec.text("storageNamespace").or(release.namespace.as_deref()) {
        Some(storage) if addon.namespace.is_some() => addon.check_storage(storage),
        _ => addon.todo(format!(
            "check `namespace`, as the HelmRelease at {} has none; or import with `--namespace`, or from `kustomize build`",
            release.node.span
        )),
    }
    for dependency in spec.items("dependsOn").iter().map(TrackedFields::new) {
        let name = dependency.text("name").unwrap_or_default();
        addon
            .needs
            .push(release.id_of(dependency.text("namespace"), name));
        addon
            .notes
            .extend(dependency.all_left_out("of `dependsOn`, "));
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

    if spec.has("kubeConfig") {
        addon.todo("`kubeConfig` sent this release to another cluster; move it to that cluster's blueprint");
    }
    if spec.is_on("upgrade.preserveValues") {
        addon.todo("`preserveValues` has no counterpart: add what `helm get values` has and these values lack");
    }
    if spec.is_on("suspend") {
        addon.todo("it is suspended in Flux, so the cluster may lag behind: check that this is what it should have");
    }
    addon.notes.extend(spec.left_out("", &HARMLESS));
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
        let typed = (!source.is_on("literal") && target.is_some()).then_some(true);
        let item = json!({holder: without_blanks(key), "targetPath": target, "typed": typed, "optional": optional});
        addon.chart.add_source(item);
        if let Some(target) = target {
            addon.unset_inline(target);
        }
        addon.notes.extend(source.all_left_out("of `valuesFrom`, "));
    }
}

/// `commonMetadata` as a patch for every object.
fn common_metadata(spec: &TrackedFields) -> Option<Value> {
    let metadata = without_blanks(spec.value("commonMetadata"));
    (!metadata.is_empty()).then(
        || json!({"kustomize": {"patches": [{"target": {}, "patch": {"metadata": metadata}}]}}),
    )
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
