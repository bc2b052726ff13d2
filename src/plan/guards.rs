//! What a plan refuses, and what it does only with `--yes`. Pure functions.

use std::collections::BTreeSet;

use super::fate::is_volume;
use super::{Action, Effect, Reason, Step};
use crate::release::{Owner, Release};
use crate::resolve::Addon;
use crate::yaml::Diagnostic;

const FLUX_LABEL: &str = "helm.toolkit.fluxcd.io/name";

/// For a release in the addon's place that is someone else's.
pub fn not_ours(addon: &Addon, release: &Release) -> Diagnostic {
    let whose = release.marks().map_or_else(
        || "was not installed by bctl".to_owned(),
        |marks| format!("belongs to {}", marks.owner),
    );
    Diagnostic::new(format!("the release {} exists and {whose}", release.name))
        .at(&addon.span)
        .hint("to take it over in place, see the diff with `bctl plan --adopt`, then run `bctl apply --adopt`")
        .hint("to leave it alone, give this addon another `releaseName` or `namespace`")
}

pub fn protected(steps: &[Step<'_>], owner: &Owner) -> Vec<Diagnostic> {
    let removed = steps
        .iter()
        .flat_map(Step::uninstalled)
        .filter_map(|old| Some((&old.release.name, old.release.marks_of(owner)?)));
    let refuse = |(release, addon): (_, String)| {
        Diagnostic::new(format!(
            "the addon `{addon}` is protected, so its release {release} is not removed"
        ))
        .hint("first apply the blueprint with the addon as it was and `protect: false`")
    };
    removed
        .filter(|(_, marks)| marks.protect)
        .map(|(release, marks)| (release, marks.addon))
        .map(refuse)
        .collect()
}

/// `is_strange` says that the file has addons, and that none of them is among the owner's releases.
pub fn hazards(steps: &[Step<'_>], is_strange: bool) -> Vec<String> {
    let mut hazards = Vec::new();
    for step in steps.iter().filter(|step| step.action == Action::Move) {
        let left = step.changes.iter().filter(|change| {
            is_volume(&change.id) && matches!(change.effect, Effect::Kept | Effect::Purged)
        });
        let left: Vec<_> = left.map(|change| change.id.to_string()).collect();
        if !left.is_empty() {
            hazards.push(format!(
                "moving `{}` leaves its volumes behind: {}",
                step.addon,
                left.join(", ")
            ));
        }
    }
    let removed = steps
        .iter()
        .filter(|step| step.reasons.contains(&Reason::LeftTheFile))
        .count();
    if is_strange && removed >= 2 {
        hazards.push(format!(
            "the file shares no addon with the {removed} releases that it would remove: \
             it may be another team's blueprint under the same name"
        ));
    }
    hazards
}

/// Warns on the removal of an addon that one of the owner's remaining releases depends on.
pub fn note_dependants(steps: &mut [Step<'_>], releases: &[Release], owner: &Owner) {
    let destroyed: Vec<_> = steps
        .iter_mut()
        .filter(|step| step.reasons.contains(&Reason::Destroyed))
        .collect();
    let going: BTreeSet<_> = destroyed.iter().map(|step| step.addon.clone()).collect();
    let staying = releases
        .iter()
        .filter_map(|release| release.marks_of(owner))
        .filter(|marks| !going.contains(&marks.addon));
    let staying: Vec<_> = if going.is_empty() {
        Vec::new()
    } else {
        staying.collect()
    };
    for step in destroyed {
        let dependants = staying
            .iter()
            .filter(|marks| marks.needs.contains(&step.addon));
        step.notes
            .extend(dependants.map(|marks| format!("`{}` depends on it, and stays", marks.addon)));
    }
}

/// A warning, if the release has been in Flux's hands.
pub fn flux_note(step: &Step<'_>) -> Option<String> {
    let objects = step
        .current
        .iter()
        .flat_map(|current| &current.payload.objects);
    let name = objects
        .filter_map(|object| object.value["metadata"]["labels"][FLUX_LABEL].as_str())
        .next()?;
    Some(format!(
        "Flux manages this release: suspend the HelmRelease `{name}` first, as deleting a live one uninstalls it"
    ))
}
