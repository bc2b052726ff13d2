//! Flux's HelmReleases, with the HelmRepositories and OCIRepositories that they name.

mod objects;
mod options;
mod release;
mod source;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexMap;

use self::objects::InputObjects;
use super::draft::{AddonDraft, BlueprintDraft, Note};
use crate::error::{Diagnostic, Source};

/// Reads whole `files`, and what is YAML in `folders`. `namespace` is for objects that name none.
pub fn read(
    files: &[Arc<Source>],
    folders: &[PathBuf],
    namespace: Option<&str>,
) -> Result<BlueprintDraft> {
    let mut notes = vec![Note::Remark(
        "deleting a HelmRelease uninstalls it unless it is suspended: set `suspend: true` on each before `bctl apply --adopt`".into(),
    )];
    let objects = InputObjects::read(files, folders, namespace, &mut notes)?;

    let mut addons = IndexMap::<String, AddonDraft>::new();
    // A HelmRelease with no chart is an overlay's patch for one that has.
    let (whole, partial): (Vec<_>, Vec<_>) =
        objects.releases().partition(|it| source::is_named_by(it));
    for release in whole.into_iter().chain(partial) {
        // With no namespaces to tell them apart, two of one name may well be two releases.
        let key = match release.namespace {
            Some(_) => release.id(),
            None => format!("{} {}", release.id(), release.span.dir().display()),
        };
        match addons.get_mut(&key) {
            Some(first) => first.todo(format!(
                "{} also defines or patches this HelmRelease; import one cluster's `kustomize build` instead",
                release.span
            )),
            None => drop(addons.insert(key, release::addon(release, &objects)?)),
        }
    }
    if addons.is_empty() {
        let hint = "give the files or folders that hold them, or pipe in \
            `kubectl get helmreleases,helmrepositories,ocirepositories -A -o yaml`";
        bail!(Diagnostic::new("found no HelmRelease to import").hint(hint));
    }

    let mut others = BTreeMap::<&str, usize>::new();
    for object in objects.unused() {
        *others.entry(&object.kind).or_default() += 1;
    }
    if others.contains_key("Kustomization") {
        notes.push(Note::Remark(
            "what a Kustomization patches or renames is not applied here; importing from the cluster includes it".into(),
        ));
    }
    if !others.is_empty() {
        let counts: Vec<_> = others
            .iter()
            .map(|(kind, count)| format!("{count} {kind}"))
            .collect();
        notes.push(Note::Remark(format!(
            "other objects are left out; a `manifest` addon can install those that are not Flux's own: {}",
            counts.join(", ")
        )));
    }
    Ok(BlueprintDraft {
        origin: "Flux",
        addons: addons.into_values().collect(),
        notes,
    })
}
