//! What a plan refuses, what it does only with `--yes`, and what it warns of.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::pairing::{Overlap, Pair, Pairing};
use super::{Action, ActionKind, Effect, Goal, Intent, Predecessors, Reason, Step};
use crate::blueprint::Options;
use crate::chart::NO_VERSION;
use crate::error::Diagnostic;
use crate::object::{
    DeletePolicy, Object, ObjectId, StatefulSet, holds_data, hooks_for, is_claim, is_volume,
};
use crate::release::{Owner, Release, StoredRelease};
use crate::render::{Inspection, PreparedChart};
use crate::resolve::Addon;

const FLUX_LABEL: &str = "helm.toolkit.fluxcd.io/name";

/// For each release in an addon's place that is someone else's.
pub fn not_ours(goal: Goal<'_>, pairing: &Pairing<'_>) -> Vec<Diagnostic> {
    let refusal = |(addon, pair): &(&Addon, Pair)| {
        let release = pair.here.as_ref().filter(|_| !goal.may_adopt(addon))?;
        let whose = match release.owner_labels() {
            Some(labels) if labels.owner == goal.site.owner => return None,
            // Even if it is uninstalled, it may be the way back from that owner's move.
            Some(labels) => format!("belongs to {}", labels.owner),
            None if release.is_uninstalled() => return None,
            None => "was not installed by bctl".to_owned(),
        };
        let refusal = Diagnostic::new(format!("the release {} exists and {whose}", release.name))
            .at(&addon.span)
            .hint("to take it over in place, see the diff with `bctl plan --adopt`, then run `bctl apply --adopt`")
            .hint("to move an addon here from another blueprint, give it `adopt: true`").hint("to leave it alone, give this addon another `releaseName` or `namespace`");
        Some(refusal)
    };
    pairing.addons.iter().filter_map(refusal).collect()
}

pub fn protected<'s>(steps: impl IntoIterator<Item = &'s Step>, owner: &Owner) -> Vec<Diagnostic> {
    let refusal = |StoredRelease { release, .. }: &StoredRelease| {
        let labels = release.owner_labels_of(owner).filter(|it| it.protect)?;
        let (addon, name) = (labels.addon, &release.name);
        let message =
            format!("the addon `{addon}` is protected, so its release {name} is not removed");
        let hint = "first apply the blueprint with the addon as it was and `protect: false`";
        Some(Diagnostic::new(message).hint(hint))
    };
    let uninstalled = steps.into_iter().flat_map(Step::uninstalled);
    uninstalled.filter_map(refusal).collect()
}

pub fn unknown_regenerations(goal: Goal<'_>) -> Vec<Diagnostic> {
    let names = || goal.selected().map(|it| it.name.as_str());
    let unknown = goal
        .intent
        .regenerate
        .iter()
        .filter(|wanted| names().all(|name| name != *wanted));
    unknown
        .map(|name| crate::blueprint::unknown("selected addon", name, names()))
        .collect()
}

/// A hook is deleted before it is made, whatever marks it has.
pub fn data_becoming_a_hook(
    options: &Options,
    from: &Predecessors,
    hooks: &[Object],
) -> Result<()> {
    let is_deleted = |it: &&Object| {
        [DeletePolicy::BeforeCreation, DeletePolicy::Succeeded]
            .iter()
            .any(|policy| policy.is_on(it))
    };
    let running = [
        hooks_for(hooks, "pre-upgrade"),
        hooks_for(hooks, "post-upgrade"),
    ]
    .concat();
    let mut deleted = running
        .into_iter()
        .filter(is_deleted)
        .filter(|it| options.chart_hooks && holds_data(&it.id));
    if let Some(Object { id, .. }) = deleted.find(|hook| from.objects().any(|it| it.id == hook.id))
    {
        let fault = Diagnostic::new(format!(
            "{id} holds data, and would be deleted since it has become a hook"
        ));
        bail!(fault.hint("keep it an ordinary object, or set `chartHooks: false`"));
    }
    Ok(())
}

pub fn server_side(addon: &Addon, chart: &PreparedChart) -> Result<()> {
    if addon.options.server_side == Some(true) && !chart.helm.can_apply_server_side() {
        let fault = Diagnostic::new("`serverSide: true` needs Helm 4");
        bail!(fault.hint("take the option out, or name a Helm 4 with --helm"));
    }
    Ok(())
}

/// Helm finds out only after the CRDs are applied, and for a move after the old release is gone.
pub fn record_size(inspection: &Inspection) -> Result<()> {
    let Some(size) = inspection.oversize else {
        return Ok(());
    };
    bail!(Diagnostic::new(format!("its release record would take about {} KiB, and Kubernetes stores at most 1 MiB", size / 1024))
        .hint("turn off parts of the chart, leave files out with .helmignore, or split it into several addons"))
}

/// A deferred step purges only what the approved plan listed, and has no hazard that nobody accepted.
pub fn within_approval(mut step: Step, approved: &Step, intent: &Intent) -> Result<Step> {
    for change in step
        .changes
        .iter_mut()
        .filter(|it| it.effect == Effect::Kept)
    {
        if approved.purged().any(|id| *id == change.id) {
            change.effect = Effect::Purged;
        }
    }
    match &step.hazard {
        Some(hazard) if approved.hazard.is_none() && !intent.accepts_hazards => {
            bail!(Diagnostic::new(hazard).hint("if that is what you want, pass --yes"))
        }
        _ => Ok(step),
    }
}

/// Why the removals need `--yes`, if they look like the result of a wrong or damaged file.
pub fn mass_removal(steps: &[Step], overlap: Overlap) -> Option<String> {
    let is_unwanted = |step: &&Step| {
        step.kind() == ActionKind::Remove
            && matches!(step.reasons[..], [Reason::LeftTheFile | Reason::Disabled])
    };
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
pub fn abandoned_volumes(step: &Step, removals: &[Step]) -> Option<String> {
    let rendered = step.new_objects();
    let is_same_chart = |removal: &&Step| {
        let (Action::Install(new), false) = (&step.action, removal.kind() == ActionKind::Disown)
        else {
            return false;
        };
        let chart = &new.rendered.chart.chart;
        removal
            .old_releases()
            .iter()
            .any(|old| match chart.version() {
                // Plain manifests are named after their addon.
                NO_VERSION => {
                    old.payload.version == NO_VERSION
                        && old.release.name.namespace == step.release.namespace
                }
                _ => old.payload.chart == chart.name(),
            })
    };
    let is_reused = |id: &ObjectId| {
        let mut sets = rendered.iter().filter_map(StatefulSet::of);
        sets.any(|set| set.ordinal_of(id).is_some()) || rendered.iter().any(|it| it.id == *id)
    };
    [step]
        .into_iter()
        .chain(removals.iter().filter(is_same_chart))
        .find_map(|old| {
            let staying = old
                .changes
                .iter()
                .filter(|it| matches!(it.effect, Effect::Kept | Effect::Purged));
            let staying = Vec::from_iter(staying.map(|it| &it.id).filter(|id| !is_reused(id)));
            let makes_volumes = |new: &Object| {
                let is_created = step.changes.iter().any(|it| {
                    it.id == new.id && matches!(it.effect, Effect::Created | Effect::Adopted)
                });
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
                || !(step.kind() == ActionKind::Move || rendered.iter().any(makes_volumes))
            {
                return None;
            }
            let former = old
                .uninstalled()
                .map(|it| &it.release.name)
                .find(|name| name.namespace == step.release.namespace);
            let way_out =
                former.map(|name| format!("; with `releaseName: {}` it stays on them", name.name));
            let (left, way_out) = (left.join(", "), way_out.unwrap_or_default());
            Some(format!(
                "`{}` starts on other volumes, and leaves behind {left}{way_out}",
                step.addon
            ))
        })
}

/// Warns on the removal of an addon that one of the owner's remaining releases depends on.
pub fn note_dependants(removals: &mut [Step], releases: &[Arc<Release>], owner: &Owner) {
    let is_destroyed = |step: &&mut Step| {
        step.kind() == ActionKind::Remove && step.reasons.contains(&Reason::Destroyed)
    };
    let destroyed = Vec::from_iter(removals.iter_mut().filter(is_destroyed));
    if destroyed.is_empty() {
        return;
    }
    let mut staying = Vec::from_iter(releases.iter().filter_map(|it| it.owner_labels_of(owner)));
    staying.retain(|it| destroyed.iter().all(|step| step.addon != it.addon));
    for step in destroyed {
        let dependants = staying.iter().filter(|it| it.needs.contains(&step.addon));
        step.notes
            .extend(dependants.map(|it| format!("`{}` depends on it, and stays", it.addon)));
    }
}

/// A warning, if the release has been in Flux's hands.
pub fn flux_note(stored: &StoredRelease) -> Option<String> {
    let mut objects = stored.payload.objects.iter();
    let name = objects.find_map(|it| it.value["metadata"]["labels"][FLUX_LABEL].as_str())?;
    Some(format!(
        "Flux manages this release: suspend the HelmRelease `{name}` first, as deleting a live one uninstalls it"
    ))
}
