//! The step of an addon that Helm installs, upgrades or moves.

use std::sync::Arc;

use anyhow::Result;

use super::{PlanContext, Subject};
use crate::object::{Api, Detail, Object, ObjectId, Read, Role, hook_events};
use crate::observe::Drift;
use crate::patch::Hooks;
use crate::plan::crds::{self, CrdPlan, extended_specs, only_extended};
use crate::plan::{
    Action, ActionKind, Change, Diffs, Effect, Facts, Reason, RenderedRelease, Step, all, change,
    guards, removal,
};
use crate::render::{Generated, RenderOptions, Rendered, ServerUse};

/// The chart sees the `pending` APIs as if they were served.
pub fn step(
    cx: &PlanContext<'_>,
    subject: &Subject<'_>,
    reasons: Vec<Reason>,
    pending: Vec<Api>,
) -> Result<Step> {
    let (Subject { addon, from, .. }, facts) = (subject, cx.facts);
    let rendered = render(cx, subject, pending)?;
    let shows_diffs = cx.goal.intent.diffs != Diffs::Omitted;

    // All are asked for in one round.
    let inspection = facts.inspection(addon, &rendered, &subject.salt);
    let repeated = shows_diffs
        .then(|| facts.repeated(addon, &rendered))
        .transpose();
    let crds = CrdPlan::new(&cx.crds, addon, from, &rendered);
    let changes = changes(cx, subject, &rendered);
    let is_final = is_final(facts, subject, &rendered);
    let moving = rendered.objects.iter().filter(|new| {
        from.replaced
            .iter()
            .any(|old| old.payload.objects.iter().any(|it| it.id == new.id))
    });
    let handed_over = all(moving.map(|it| Ok(facts.is_updatable(it)?.then(|| it.id.clone()))));
    let (inspection, crds, found) = (inspection??, crds?, subject.drift(cx)?);
    guards::record_size(&inspection)?;

    let new = Box::new(RenderedRelease {
        from: from.clone(),
        rendered: rendered.clone(),
        // The chart may ask about its own CRDs.
        is_final: is_final? && (crds.to_apply.is_empty() || !rendered.chart.traits.reads_cluster()),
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
        generated.add(&rendered, &*repeated?);
        step.changes
            .iter_mut()
            .for_each(|change| change.mark(&generated));
    }
    if shows_diffs && rendered.chart.traits.looks_up && !rendered.is_from_server() {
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
    step.notes.extend(found.unchecked);
    if step
        .reasons
        .iter()
        .any(|it| matches!(it, Reason::Adopted(_)))
    {
        step.notes
            .extend(from.current.iter().filter_map(guards::flux_note));
    }
    (step.drift, step.evidence) = (found.drift, found.evidence);
    Ok(step)
}

fn render(cx: &PlanContext<'_>, subject: &Subject<'_>, pending: Vec<Api>) -> Result<Arc<Rendered>> {
    let (addon, is_upgrade) = (subject.addon, subject.is_upgrade());
    let server = if is_upgrade {
        ServerUse::ForLookupOrCapabilities
    } else {
        ServerUse::ForLookup
    };
    let rendered = cx.facts.rendered(
        addon,
        &RenderOptions {
            is_upgrade,
            server,
            pending,
            ..RenderOptions::default()
        },
    )??;
    guards::server_side(addon, &rendered.chart)?;
    let crd_specs = extended_specs(&cx.crds, &addon.release(), &subject.from, &rendered)?;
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
) -> Result<Vec<Change>> {
    let (stored, staying) = (
        Vec::from_iter(from.objects()),
        Vec::from_iter(rendered.without_hooks()),
    );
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
        let namespace =
            facts.live_by_id(&ObjectId::of_namespace(&addon.namespace), Detail::Metadata)?;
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
    let may_part = traits.is_random
        && rendered.chart.helm.hooks() == Hooks::Unpatchable
        && !hooks(rendered).is_empty();
    Ok(!may_part || hooks(rendered) == hooks(&*facts.repeated(addon, rendered)??))
}
