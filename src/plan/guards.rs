//! What a plan refuses, and what it does only with `--yes`. Pure functions.

use std::collections::BTreeSet;

use super::{Action, Effect, Reason, Step};
use crate::chart::NO_VERSION;
use crate::cluster::{Object, StatefulSet, is_claim, is_volume};
use crate::patch::ObjectId;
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

/// How the file relates to the releases that its owner has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Overlap {
    /// It keeps one of them, or says that it means to keep none.
    #[default]
    Deliberate,
    /// It has addons, and none of them is among the releases.
    OtherAddons,
    /// It would remove them all, and does not say `addons: []`.
    NoneWanted,
}

/// Why the removals need `--yes`, if they look like the result of a wrong or damaged file.
pub fn mass_removal(steps: &[Step<'_>], overlap: Overlap) -> Option<String> {
    let is_unwanted =
        |step: &&Step<'_>| matches!(step.reasons[..], [Reason::LeftTheFile | Reason::Disabled]);
    match (overlap, steps.iter().filter(is_unwanted).count()) {
        (Overlap::Deliberate, _) | (_, 0 | 1) => None,
        (Overlap::OtherAddons, removed) => Some(format!(
            "the file shares no addon with the {removed} releases that it would remove: \
             it may be another team's blueprint under the same name"
        )),
        (Overlap::NoneWanted, removed) => Some(format!(
            "all {removed} releases would be removed, and the file does not say `addons: []`: it may be cut off"
        )),
    }
}

/// Why the step needs `--yes`, if it leaves volumes behind and starts on others. So does a renamed addon, which
/// is an install beside the removal of the same chart.
pub fn abandoned_volumes(step: &Step<'_>, removals: &[Step<'_>]) -> Option<String> {
    let rendered = step
        .deployment
        .as_ref()
        .map_or(&[][..], |it| &it.rendered.objects);
    let is_same_chart = |old: &&Step<'_>| {
        let charts = step.deployment.as_ref().zip(old.current.as_ref());
        step.action == Action::Install
            && charts.is_some_and(|(new, old)| match new.kit.chart.version() {
                // Plain manifests are named after their addon.
                NO_VERSION => {
                    old.payload.version == NO_VERSION
                        && old.release.name.namespace == step.release.namespace
                }
                _ => old.payload.chart == new.kit.chart.name(),
            })
    };
    [step]
        .into_iter()
        .chain(removals.iter().filter(is_same_chart))
        .find_map(|old| {
            let is_reused = |id: &ObjectId| {
                let mut sets = rendered.iter().filter_map(StatefulSet::of);
                sets.any(|set| set.ordinal_of(id).is_some())
                    || rendered.iter().any(|it| it.id == *id)
            };
            let staying = old
                .changes
                .iter()
                .filter(|it| matches!(it.effect, Effect::Kept | Effect::Purged));
            let staying = Vec::from_iter(staying.map(|it| &it.id).filter(|id| !is_reused(id)));
            let makes_volumes = |new: &Object| {
                let is_created = step
                    .changes
                    .iter()
                    .any(|it| it.id == new.id && it.effect == Effect::Created);
                let is_operated =
                    new.id.is_custom() && staying.iter().any(|id| new.is(&id.group, &id.kind));
                is_created && (is_claim(&new.id) || StatefulSet::of(new).is_some() || is_operated)
            };
            let left = Vec::from_iter(
                staying
                    .iter()
                    .filter(|id| is_volume(id))
                    .map(ToString::to_string),
            );
            if left.is_empty()
                || !(step.action == Action::Move || rendered.iter().any(makes_volumes))
            {
                return None;
            }
            let mut former = old.uninstalled().map(|it| &it.release.name);
            let way_out = former
                .find(|name| name.namespace == step.release.namespace)
                .map(|name| format!("; with `releaseName: {}` it stays on them", name.name));
            Some(format!(
                "`{}` starts on other volumes, and leaves behind {}{}",
                step.addon,
                left.join(", "),
                way_out.unwrap_or_default()
            ))
        })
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
