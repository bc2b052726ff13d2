//! Gathers an addon's object diffs under their headings.

use std::collections::BTreeSet;

use super::{AddonDiff, count, objects};
use crate::report::style::Tone;
use crate::report::view::{ChangeView, EffectView, RoleView, StepView};

/// `None` if there is nothing to show.
pub fn of(step: &StepView) -> Option<AddonDiff> {
    let mut lines = Vec::new();
    let heading = |text: String| Tone::Strong.of(format!("# {}: {text}", step.name));
    let relabelled = || step.changes.iter().filter(|it| !it.diff.labels.is_empty());
    let labels = BTreeSet::from_iter(relabelled().flat_map(|it| it.diff.labels.iter().cloned()));
    if !labels.is_empty() {
        let objects = count(relabelled().count(), "object");
        lines.push(heading(format!("version labels change on {objects}")));
        lines.push(Tone::Changed.of(format!("! {}", Vec::from_iter(labels).join(", "))));
    }
    // No other line names a hook that goes.
    let is_lost_hook =
        |it: &ChangeView| it.role == RoleView::Hook && it.effect == EffectView::Delete;
    let changes = step.changes.iter();
    for change in changes.filter(|it| !it.diff.lines.is_empty() || is_lost_hook(it)) {
        if !lines.is_empty() {
            lines.push(Tone::Plain.of(""));
        }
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
        let name = change.name.seen_from(&step.namespace);
        lines.push(heading(format!("{name} {what}")));
        lines.extend(change.diff.lines.iter().cloned());
    }
    (!lines.is_empty()).then(|| AddonDiff {
        addon: step.name.clone(),
        counts: objects::counts(&step.changes),
        lines,
    })
}
