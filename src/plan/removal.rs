//! Plans what leaves the cluster, and what stays behind.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;

use super::addon::PlanContext;
use super::retention::{self, Departure, Retention, scaled_off_claims};
use super::{Action, ActionKind, Change, Effect, Goal, Reason, Removal, Step, all, hooks};
use crate::blueprint::{OnRemove, Options};
use crate::object::{Apis, Crd, Object, ObjectId, Role, StatefulSet, holder};
use crate::release::{Digest, Release, StoredRelease};

pub fn step(cx: &PlanContext<'_>, release: &Arc<Release>, reason: &Reason) -> Result<Step> {
    let (old, is_installed) = (cx.facts.stored(release)?, !release.is_uninstalled());
    Ok(match cx.goal.intent.removal {
        Removal::Nothing => bare_step(release, Action::Keep(old), Reason::NoPrune),
        Removal::Unwanted if is_installed && release.is_suspended() => {
            bare_step(release, Action::Suspended(old), Reason::Suspended)
        }
        _ if is_disowned(cx.goal, release, reason) => {
            bare_step(release, Action::Disown(old), reason.clone())
        }
        _ => {
            let mut step = uninstall(
                cx,
                release,
                if is_installed {
                    reason.clone()
                } else {
                    Reason::Leftover
                },
            )?;
            hooks::add_to_removal(&mut step, cx.goal, release, reason)?;
            step
        }
    })
}

pub fn uninstall(cx: &PlanContext<'_>, release: &Arc<Release>, reason: Reason) -> Result<Step> {
    let action = Action::Remove {
        old: cx.facts.stored(release)?,
        delete_first: Vec::new(),
    };
    Ok(Step {
        changes: departures(cx, release, &[], true)?,
        ..bare_step(release, action, reason)
    })
}

fn bare_step(release: &Release, action: Action, reason: Reason) -> Step {
    let addon = release
        .owner_labels()
        .map(|it| it.addon)
        .unwrap_or_default();
    Step::new(
        &addon,
        release.name.clone(),
        recorded_options(release),
        action,
        vec![reason],
    )
}

/// Whether a release that is unwanted for this `reason` stays installed. Unless the file says, its last apply decides.
pub fn is_disowned(goal: Goal<'_>, release: &Release, reason: &Reason) -> bool {
    let is_asked_for = release.owner_labels().is_some_and(|labels| {
        let written = goal
            .desired
            .removal_of(&labels.addon)
            .and_then(|it| it.on_remove);
        written.map_or(labels.is_disowned_on_removal, |it| it == OnRemove::Disown)
    });
    is_asked_for && *reason != Reason::Leftover && !release.is_uninstalled()
}

/// For a rollback, which must also leave alone what the blueprint says may drift.
pub fn rollback_options(
    release: &Release,
    addon: &str,
    desired: &crate::resolve::Desired,
) -> Options {
    let addon = desired.addons.iter().find(|it| it.name == addon);
    Options {
        ignore_drift: addon
            .map(|it| it.options.ignore_drift.clone())
            .unwrap_or_default(),
        ..recorded_options(release)
    }
}

/// The options that a release was last applied with, as far as an uninstall or a rollback needs them.
pub fn recorded_options(release: &Release) -> Options {
    // The limit on history is not recorded, so none is pruned until the next upgrade.
    let options = Options {
        history_max: Some(0),
        ..Options::default()
    };
    match release.latest.revision_labels() {
        Some(labels) => Options {
            timeout: labels.timeout,
            chart_hooks: labels.hooks,
            ..options
        },
        None => options,
    }
}

/// The claims that stay although their StatefulSets would delete them on the way to `to`.
pub fn scaled_off(cx: &PlanContext<'_>, from: &[&Object], to: &[&Object]) -> Result<Vec<Change>> {
    let claims = scaled_off_claims(cx.facts, from, to)?.into_iter();
    Ok(claims
        .map(|it| change(cx, it.live.id, Role::Resource, it.retention))
        .collect())
}

/// What becomes of a release's objects and CRDs, other than those that are `staying`.
pub fn departures(
    cx: &PlanContext<'_>,
    old: &Release,
    staying: &[&Object],
    is_uninstall: bool,
) -> Result<Vec<Change>> {
    let sets = Vec::from_iter(staying.iter().filter_map(|object| StatefulSet::of(object)));
    let staying = BTreeSet::from_iter(staying.iter().map(|object| &object.id));
    let crds = cx.crds.holders(old).and_then(|crds| {
        all(crds
            .into_iter()
            .filter(|(id, _)| !staying.contains(id))
            .map(|(id, holder)| {
                let retention = match holder.filter(|holder| *holder != old.name) {
                    Some(other) if cx.facts.still_holds(&other, &id)? => Retention::HeldBy(other),
                    _ => Retention::Stateful,
                };
                Ok(change(cx, id, Role::Crd, retention))
            }))
    });
    let base = cx.facts.payload(old, old.base());
    let objects = cx.facts.standing_objects(old)?;
    let base = base?;
    // Even a volume that goes on to the next release keeps the Secrets of an uninstalled one.
    let leaves = |it: &&Object| is_uninstall || !staying.contains(&it.id);
    let leaving = Vec::from_iter(objects.iter().filter(leaves));
    let departs = |Departure { live, owner, .. }: &Departure| match owner {
        Some(owner) if owner.kind == "StatefulSet" => {
            !staying.contains(&live.id) && sets.iter().all(|set| set.ordinal_of(&live.id).is_none())
        }
        Some(owner) => !staying.contains(owner),
        None if staying.contains(&live.id) => false,
        // An object that names no release is someone else's, if this one is uninstalled or failed to make it.
        None if holder(&live.value).is_none() => {
            !old.is_uninstalled()
                && (is_uninstall || base.objects.iter().any(|it| it.id == live.id))
        }
        None => true,
    };
    let departures = retention::departures(cx.facts, &old.name, &leaving)?;
    let changes = departures.into_iter().filter(departs).map(|departure| {
        let Departure {
            live, retention, ..
        } = departure;
        let is_deleted = retention == Retention::None;
        let deleted = leaving.iter().find(|it| it.id == live.id && is_deleted);
        Change {
            before: deleted.map(|it| it.value.clone()),
            ..change(cx, live.id, Role::Resource, retention)
        }
    });
    Ok(changes.chain(crds?).collect())
}

fn change(cx: &PlanContext<'_>, id: ObjectId, role: Role, retention: Retention) -> Change {
    let effect = retention.effect(&id, cx.goal.intent.purge);
    Change::bare(id, role, effect)
}

/// An object that leaves one release and is wanted by another is not lost to it.
pub fn spare_what_is_still_used(
    addons: &mut [Step],
    removals: &mut [Step],
    releases: &[Arc<Release>],
) {
    let steps = || addons.iter().chain(&*removals);
    let mut planned = steps().flat_map(|step| &step.changes);
    if !planned.any(|it| it.effect.is_departure()) {
        return;
    }
    let mut users = HashMap::new();
    for step in steps() {
        let objects = step
            .new_release()
            .into_iter()
            .flat_map(|it| it.rendered.without_hooks());
        users.extend(objects.map(|object| (object.id.clone(), step.release.clone())));
    }
    let changing =
        steps().filter(|step| step.kind() == ActionKind::Remove || step.new_release().is_some());
    let changing = BTreeSet::from_iter(
        changing
            .flat_map(Step::old_releases)
            .map(|old| &old.release.name),
    );
    let mut crd_users = HashMap::new();
    let stays = |it: &&Arc<Release>| !changing.contains(&it.name) && !it.is_uninstalled();
    for release in releases.iter().filter(stays) {
        let crds = release.crds().into_keys();
        crd_users.extend(crds.map(|name| (name, release.name.clone())));
    }
    let steps = addons.iter_mut().chain(removals);
    let changes = steps.flat_map(|step| &mut step.changes);
    for change in changes.filter(|it| it.role != Role::Hook && it.effect.is_departure()) {
        let crd_user = || {
            crd_users
                .get(&Digest::of_text(&change.id.name))
                .filter(|_| Crd::is(&change.id))
        };
        if let Some(user) = users.get(&change.id).or_else(crd_user) {
            (change.effect, change.before) = (Effect::LeftTo(user.clone()), None);
        }
    }
}

/// Whether the release brought the CRD of an object's kind, in either folder.
pub fn brings_kind_of(
    StoredRelease { release, payload }: &StoredRelease,
    id: &ObjectId,
    apis: &Apis,
) -> bool {
    let resource = id.is_custom().then(|| apis.preferred(&id.group, &id.kind));
    resource.flatten().map(Crd::id_for).is_some_and(|crd| {
        release.crds().contains_key(&Digest::of_text(&crd.name))
            || payload.objects.iter().any(|it| it.id == crd)
    })
}
