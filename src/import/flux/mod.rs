//! Flux's HelmReleases, with the sources that they name.

mod kustomization;
mod options;
mod release;
mod source;
mod verify;

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::draft::{AddonDraft, BlueprintDraft, Note};
use super::objects::ObjectFiles;
use crate::error::Diagnostic;

/// `namespace` is for objects that name none.
pub fn read(files: &ObjectFiles, namespace: Option<&str>) -> Result<BlueprintDraft> {
    let mut draft = BlueprintDraft {
        origin: "Flux",
        notes: vec![Note::Remark(
            "deleting a HelmRelease uninstalls it unless it is suspended: set `suspend: true` on each before `bctl apply --adopt`".into(),
        )],
        ..BlueprintDraft::default()
    };
    let objects = kustomization::build(&files.read(namespace, &mut draft.notes)?, &mut draft)?;

    let mut addons = IndexMap::<String, AddonDraft>::new();
    // A HelmRelease with no chart is an overlay's patch for one that has.
    let releases = objects.of_kind("helm.toolkit.fluxcd.io", "HelmRelease");
    let (whole, partial): (Vec<_>, Vec<_>) =
        releases.into_iter().partition(|it| source::is_named_by(it));
    for release in whole.into_iter().chain(partial) {
        let span = &release.node.span;
        // With no namespaces to tell them apart, two of one name may well be two releases.
        let key = match release.namespace {
            Some(_) => release.id(),
            None => format!("{} {}", release.id(), span.dir().display()),
        };
        match addons.get_mut(&key) {
            Some(first) => first.todo(format!(
                "{span} also defines or patches this HelmRelease; import one cluster's `kustomize build` instead"
            )),
            None => drop(addons.insert(key, release::addon(release, &objects)?)),
        }
    }
    if addons.is_empty() {
        let hint = "give the files or folders that hold them, or pipe in \
            `kubectl get helmreleases,helmrepositories,ocirepositories,gitrepositories -A -o yaml`";
        bail!(Diagnostic::new("found no HelmRelease to import").hint(hint));
    }
    draft.notes.extend(objects.note_on_unused());
    draft.addons = addons.into_values().collect();
    Ok(draft)
}
