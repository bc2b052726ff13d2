//! Puts objects' diffs under their headings, in order of importance.

use std::collections::BTreeSet;

use super::count;
use crate::report::table::{Phrase, Tone};
use crate::report::view::{ChangeView, EffectView, RoleView, StepView};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Importance {
    /// It is recreated, taken over or a risk.
    Risk,
    /// It runs pods, or sends traffic to them.
    Workload,
    Other,
    Configuration,
    Hook,
    Crd,
    Labels,
}

#[derive(Debug, Clone)]
pub struct ObjectDiff {
    pub addon: String,
    pub importance: Importance,
    /// With the heading.
    pub lines: Vec<Phrase>,
}

pub fn of(steps: &[StepView]) -> Vec<ObjectDiff> {
    let mut diffs = Vec::from_iter(steps.iter().flat_map(of_step));
    diffs.sort_by_key(|it| it.importance);
    diffs
}

fn of_step(step: &StepView) -> Vec<ObjectDiff> {
    let mut diffs = Vec::new();
    let mut add = |importance, heading: String, lines: &[Phrase]| {
        let lines = [
            &[Tone::Strong.of(format!("# {}: {heading}", step.name))],
            lines,
        ]
        .concat();
        diffs.push(ObjectDiff {
            addon: step.name.clone(),
            importance,
            lines,
        });
    };
    let relabelled = || step.changes.iter().filter(|it| !it.diff.labels.is_empty());
    let labels = BTreeSet::from_iter(relabelled().flat_map(|it| it.diff.labels.iter().cloned()));
    if !labels.is_empty() {
        let heading = format!(
            "version labels change on {}",
            count(relabelled().count(), "object")
        );
        add(
            Importance::Labels,
            heading,
            &Vec::from_iter(labels.iter().map(|it| Tone::Changed.of(format!("! {it}")))),
        );
    }
    // No other line names a hook that goes.
    let is_lost_hook = |it: &ChangeView| {
        it.role == RoleView::Hook && it.effect == EffectView::Delete && it.before.is_some()
    };
    for change in step
        .changes
        .iter()
        .filter(|it| !it.diff.lines.is_empty() || it.diff.gist.is_some() || is_lost_hook(it))
    {
        let what = match (change.role, change.effect) {
            (RoleView::Hook, EffectView::Create) => "is a new hook",
            (RoleView::Hook, EffectView::Update) => "is a hook, and changes",
            (RoleView::Hook, _) => "is no longer run as a hook",
            (_, EffectView::Create | EffectView::Adopt)
                if step.takes_back.contains(&change.name) =>
            {
                "is taken back"
            }
            (_, EffectView::Create) => "is created",
            (_, EffectView::Update) => "changes",
            (_, EffectView::Adopt) => "is taken over, and changes",
            (_, EffectView::Recreate) => "is recreated",
            (_, EffectView::Delete | EffectView::Purge) => "is deleted",
            (_, EffectView::Keep | EffectView::Leave) => "stays",
        };
        let gist = String::from_iter(change.diff.gist.iter().map(|it| format!(": {it}")));
        add(
            importance(step, change),
            format!("{} {what}{gist}", change.name.seen_from(&step.namespace)),
            &change.diff.lines,
        );
    }
    diffs
}

fn importance(
    step: &StepView,
    ChangeView {
        name, role, effect, ..
    }: &ChangeView,
) -> Importance {
    match (role, &*name.kind) {
        _ if matches!(effect, EffectView::Recreate | EffectView::Adopt)
            || step.summary.risks.iter().any(|it| it.name == *name) =>
        {
            Importance::Risk
        }
        (RoleView::Crd, _) => Importance::Crd,
        (RoleView::Hook, _) => Importance::Hook,
        (_, "ConfigMap" | "PrometheusRule") => Importance::Configuration,
        (_, kind)
            if matches!(&*name.group, "apps" | "batch")
                || matches!(kind, "Pod" | "Service" | "Ingress") =>
        {
            Importance::Workload
        }
        _ => Importance::Other,
    }
}

/// How many of `diffs`, which are in order of importance, start within `room`. Risks and workloads always do.
pub fn keep_within(
    diffs: &[&ObjectDiff],
    mut room: usize,
    size: impl Fn(&Phrase) -> usize,
) -> usize {
    let fits = |diff: &&&ObjectDiff| {
        let has_room = room > 0;
        room = room.saturating_sub(diff.lines.iter().map(&size).sum());
        has_room || diff.importance <= Importance::Workload
    };
    diffs.iter().take_while(fits).count()
}
