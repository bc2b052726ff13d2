//! The step of an addon that Helm installs, upgrades or moves.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{PlanContext, Subject, is_secret_value, lookups, passwords};
use crate::object::{Api, Difference, Object, ObjectId, Read, Role, holds_data, hook_events};
use crate::observe::{Drift, DriftFindings};
use crate::patch::{Hooks, Renderer};
use crate::plan::crds::{self, CrdPlan, extended_specs, only_extended};
use crate::plan::{
    Action, ActionKind, Change, Diffs, Effect, Facts, Goal, LiveValues, Reason, RenderedRelease,
    Rollout, Step, all, change, guards, live_values, removal,
};
use crate::release::RevisionLabels;
use crate::render::{Generated, RenderOptions, Rendered, Repeat, ServerUse};

/// The chart sees the `pending` APIs as if they were served.
pub fn step(
    cx: &PlanContext<'_>,
    subject: &Subject<'_>,
    reasons: Vec<Reason>,
    pending: Vec<Api>,
) -> Result<Step> {
    let (Subject { addon, from, .. }, facts) = (subject, cx.facts);
    let standing = subject.standing_payloads(facts);
    let raw = render(cx, subject, pending)?;
    let shows_diffs = cx.goal.intent.diffs != Diffs::Omitted;

    // All are asked for in one round. The live objects are the same whichever passwords are kept.
    let inspection = facts.inspection(addon, &raw, &subject.salt);
    let repeated = (shows_diffs && raw.chart.traits.varies())
        .then(|| facts.repeated(addon, &raw, Repeat::InAnotherSecond))
        .transpose();
    let crds = CrdPlan::new(&cx.crds, addon, from, &raw);
    // For the checks that follow.
    let namespaces = all(raw
        .all()
        .filter_map(|it| it.id.namespace.as_deref())
        .chain([&*addon.namespace])
        .map(|it| facts.namespace(it)));
    let is_final = is_final(facts, subject, &raw);
    let kept = passwords::keep(facts, cx.goal.intent, addon, from, &raw);
    let rendered = kept.as_ref().map_or(&raw, |it| &it.rendered).clone();
    let live = live_values(
        facts,
        Rollout {
            namespace: &addon.namespace,
            options: &addon.options,
            from: &standing?,
            to: &rendered.objects,
            is_rollback: false,
        },
    );
    let applied = live.as_ref().map_or(&rendered.objects, |it| &it.objects);
    let changes = changes(cx, subject, &rendered, applied);
    let moving = rendered.objects.iter().filter(|new| {
        from.replaced
            .iter()
            .any(|old| old.payload.objects.iter().any(|it| it.id == new.id))
    });
    let handed_over = all(moving.map(|it| Ok(facts.is_updatable(it)?.then(|| it.id.clone()))));
    let (inspection, crds, mut found, kept, live) =
        (inspection??, crds?, subject.drift(cx)?, kept?, live?);
    namespaces?;
    guards::record_size(&inspection)?;
    guards::data_becoming_a_hook(&addon.options, from, &rendered.hooks)?;

    let is_edited = |(new, old): (&Object, &Object)| !Arc::ptr_eq(&new.value, &old.value);
    let keeps_live_values = live.keeps_any || !Arc::ptr_eq(&raw, &rendered);
    let is_mirrored = addon.post_renderers.iter().any(Renderer::is_mirroring)
        && raw.documents.iter().any(|it| it.role == Role::Hook);
    let may_part = is_mirrored
        || rendered.hooks.iter().zip(&raw.hooks).any(is_edited)
        || (keeps_live_values && raw.chart.traits.varies() && !*is_final.as_ref().unwrap_or(&true));

    let was_server_side = raw.chart.helm.can_apply_server_side()
        && from
            .current
            .as_ref()
            .filter(|_| subject.is_upgrade())
            .is_none_or(|it| it.payload.is_server_side);
    let new = Box::new(RenderedRelease {
        from: from.clone(),
        rendered: rendered.clone(),
        applied: live.objects.clone(),
        method: addon.options.apply_method(was_server_side, &live.objects),
        obstructed: BTreeSet::new(),
        namespaces: BTreeSet::new(),
        // The chart may ask about its own CRDs.
        is_final: is_final? && (crds.to_apply.is_empty() || !rendered.chart.traits.reads_cluster()),
        keeps_live_values,
        has_own_hooks: may_part && raw.chart.helm.hooks() == Hooks::Unpatchable,
        is_autoscaled: live.is_autoscaled,
        owner_labels: subject.owner_labels(cx),
        labels: subject.labels(cx, &rendered, &inspection, crds.states)?,
        crds: crds.to_apply,
        adoptions: Vec::new(),
        takes_back: Vec::new(),
        handed_over: handed_over?.into_iter().flatten().collect(),
    });
    let action = match from.kind() {
        ActionKind::Move => Action::Move(new),
        ActionKind::Upgrade => Action::Upgrade(new),
        _ => Action::Install(new),
    };
    let mut step = subject.step(action, subject.deploy_reasons(reasons));
    (step.changes, step.notes, step.terminating, step.inspection) =
        (crds.changes, crds.notes, crds.terminating, inspection);
    step.changes.extend(changes?);
    step.notes.extend(
        rendered
            .options
            .crd_specs
            .keys()
            .map(|name| only_extended(name)),
    );
    crds::guard(facts, &mut step, cx.goal.intent.purge)?;
    if let Some(repeated) = repeated? {
        let mut generated = Generated::default();
        generated.add(&raw, &*repeated?);
        step.changes
            .iter_mut()
            .for_each(|change| change.mark(&generated, &kept.fields));
    }
    if shows_diffs && rendered.has_unevaluated_lookups() {
        step.notes
            .push("the chart's `lookup` calls were not evaluated for this plan".into());
    }
    let is_written =
        |it: &&Drift| it.is_terminating && rendered.objects.iter().any(|new| new.id == it.id);
    step.terminating.extend(
        found
            .drift
            .iter()
            .filter(is_written)
            .map(|it| it.id.clone()),
    );
    step.notes.append(&mut found.unchecked);
    if step
        .reasons
        .iter()
        .any(|it| matches!(it, Reason::Adopted(_)))
    {
        step.notes
            .extend(from.current.iter().filter_map(guards::flux_note));
    }
    add_live_values(&mut step, &rendered, found, live);
    Ok(step)
}

/// The step's drift is every live value that it overwrites.
fn add_live_values(
    step: &mut Step,
    rendered: &Rendered,
    mut found: DriftFindings,
    live: LiveValues,
) {
    let stays = |id: &ObjectId, drift: &Difference| {
        let mut applied = live
            .objects
            .iter()
            .filter(|it| it.id == *id)
            .map(Object::with_encoded_data);
        drift.live.is_some()
            && applied.any(|it| it.value.pointer(drift.place.as_str()) == drift.live.as_ref())
    };
    let left = found.leave(stays);
    if rendered.chart.traits.is_random || rendered.chart.traits.looks_up {
        step.rotated = left
            .into_iter()
            .filter(|(id, it)| is_secret_value(id, it))
            .collect();
    }
    (step.drift, step.evidence) = (found.drift, found.evidence);
    for mut drift in live.overwritten {
        let known = step
            .drift
            .iter()
            .filter(|it| it.id == drift.id)
            .flat_map(|it| &it.differences);
        let known = Vec::from_iter(known.map(|it| it.field.clone()));
        drift.differences.retain(|it| !known.contains(&it.field));
        step.drift
            .extend((!drift.differences.is_empty()).then_some(drift));
    }
    step.notes.extend(live.notes);
    for (id, why) in live.unreadable {
        if !step
            .notes
            .iter()
            .any(|it| it.starts_with(&format!("{id} was not checked")))
            && !step.old_releases().is_empty()
        {
            step.notes
                .push(format!("{id} was not checked for live values: {why}"));
        }
    }
}

/// What Helm would render if it ran now, with the passwords kept.
pub struct FinalRendering {
    pub rendered: Arc<Rendered>,
    pub labels: RevisionLabels,
}

/// For a step whose rendering was not final. `None` if the chart's `lookup` calls cannot be evaluated.
pub fn final_rendering(
    goal: Goal<'_>,
    facts: &Facts<'_>,
    step: &Step,
    new: &RenderedRelease,
) -> Result<Option<FinalRendering>> {
    let addon = goal
        .wanted()
        .iter()
        .find(|it| it.name == step.addon)
        .context("the addon is not in the blueprint")?;
    let (planned, traits) = (&new.rendered.options, new.rendered.chart.traits);
    let server = match planned.is_upgrade && traits.reads_revision {
        true => ServerUse::AsNextRevision,
        false => ServerUse::ForLookupOrCapabilities,
    };
    let options = RenderOptions {
        server,
        pending: Vec::new(),
        after_reading: None,
        ..planned.clone()
    };
    let rendered = lookups::rendered_for_labels(facts, addon, &new.from, options)?;
    if rendered.has_unevaluated_lookups() {
        return Ok(None);
    }
    let kept = passwords::keep(facts, goal.intent, addon, &new.from, &rendered);
    let mut labels = new.labels.clone();
    if labels.lookups.is_some() {
        let inspection = facts.inspection(addon, &rendered, &labels.salt)??;
        labels.secrets = inspection.secret_labels.clone();
        labels.lookups = lookups::state(&rendered, &new.from);
    }
    Ok(Some(FinalRendering {
        rendered: kept?.rendered,
        labels,
    }))
}

fn render(cx: &PlanContext<'_>, subject: &Subject<'_>, pending: Vec<Api>) -> Result<Arc<Rendered>> {
    let (addon, is_upgrade) = (subject.addon, subject.is_upgrade());
    let server = if is_upgrade {
        ServerUse::ForLookupOrCapabilities
    } else {
        ServerUse::ForLookup
    };
    let options = RenderOptions {
        is_upgrade,
        server,
        pending,
        ..RenderOptions::default()
    };
    let rendered = lookups::rendered_for_labels(cx.facts, addon, &subject.from, options)?;
    guards::server_side(addon, &rendered.chart)?;
    let crd_specs = extended_specs(&cx.crds, subject, &rendered)?;
    if crd_specs.is_empty() {
        return Ok(rendered);
    }
    Ok(cx.facts.rendered(
        addon,
        &RenderOptions {
            crd_specs,
            ..rendered.options.clone()
        },
    )??)
}

/// The changes to the release's objects and hooks, and what becomes of those that leave it.
fn changes(
    cx: &PlanContext<'_>,
    Subject { addon, from, .. }: &Subject<'_>,
    rendered: &Rendered,
    applied: &[Object],
) -> Result<Vec<Change>> {
    let stored = Vec::from_iter(from.objects());
    // Helm deletes an object that has become a hook, and bctl makes it again.
    let lasting = rendered
        .hooks
        .iter()
        .filter(|it| addon.options.chart_hooks && it.is_lasting_hook() && !holds_data(&it.id));
    let staying = Vec::from_iter(applied.iter().chain(&rendered.crds).chain(lasting));
    let departures = from.standing().map(|old| {
        removal::departures(
            cx,
            &old.release,
            &staying,
            old.release.name != addon.release(),
        )
    });
    let scaled_off = (!stored.is_empty()).then(|| removal::scaled_off(cx, &stored, &staying));
    let leaving = all(departures.chain(scaled_off))?;

    let mut changes = change::between(from.objects(), &rendered.objects, Role::Resource);
    changes.retain(|change| change.effect != Effect::Deleted);
    changes.extend(leaving.into_iter().flatten());
    let runs = |hook: &&Object| {
        hook_events(hook).any(|it| {
            if it.starts_with("test") {
                addon.options.test
            } else {
                addon.options.chart_hooks
            }
        })
    };
    let old_hooks = from.standing().flat_map(|old| &old.payload.hooks);
    changes.extend(change::between(
        old_hooks.filter(runs),
        rendered.hooks.iter().filter(runs),
        Role::Hook,
    ));
    Ok(changes)
}

/// Whether the rendering is right for Helm's own run, as far as this addon alone can tell.
fn is_final(
    facts: &Facts<'_>,
    Subject { addon, from, .. }: &Subject<'_>,
    rendered: &Rendered,
) -> Result<bool> {
    let traits = rendered.chart.traits;
    // `helm template` renders every release as revision 1.
    if traits.reads_revision
        || (traits.reads_cluster() && !(rendered.is_from_server() && from.replaced.is_empty()))
    {
        return Ok(false);
    }
    if traits.looks_up && from.current.is_none() {
        let namespace = facts.namespace(&addon.namespace)?;
        if matches!(namespace, Read::Absent) {
            return Ok(false);
        }
    }
    // Hooks that no post-renderer sees would get another password or certificate than the objects.
    let hooks = |it: &Rendered| {
        Vec::from_iter(
            it.documents
                .iter()
                .filter(|it| it.role == Role::Hook)
                .map(|it| it.value.clone()),
        )
    };
    let may_part = traits.varies()
        && rendered.chart.helm.hooks() == Hooks::Unpatchable
        && !hooks(rendered).is_empty();
    Ok(!may_part
        || hooks(rendered)
            == hooks(&*facts.repeated(addon, rendered, Repeat::InAnotherSecond)??))
}
