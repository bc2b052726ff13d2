//! Which of the blueprint's hooks a step runs.

use anyhow::Result;

use super::{ActionKind, Goal, Reason, Step};
use crate::blueprint::HookEvent;
use crate::release::{Release, RevisionFlag};
use crate::resolve::Addon;

/// A step that only writes bctl's labels changes nothing that a hook could care about.
pub fn add_to_addon(step: &mut Step, addon: &Addon) {
    let owes = step
        .old_releases()
        .iter()
        .any(|it| it.release.latest.has(RevisionFlag::OwesPostApply));
    let events: &[_] = match step.kind() {
        ActionKind::Install | ActionKind::Upgrade | ActionKind::Move | ActionKind::Repair => {
            &HookEvent::OF_APPLY
        }
        ActionKind::Adopt if !step.changes.is_empty() || step.repairs().next().is_some() => {
            &HookEvent::OF_APPLY
        }
        kind if kind.is_busy() && owes => &[HookEvent::PostApply, HookEvent::Failure],
        _ => &[],
    };
    step.hooks = addon
        .hooks
        .iter()
        .filter(|it| events.contains(&it.event))
        .cloned()
        .collect();
}

/// `reason` is why the blueprint does not want the release.
pub fn add_to_removal(
    step: &mut Step,
    goal: Goal<'_>,
    release: &Release,
    reason: &Reason,
) -> Result<()> {
    // What is left of a move, or of an install that was undone, is no removal of the addon.
    if *reason == Reason::Leftover || (release.is_uninstalled() && release.is_suspended()) {
        return Ok(());
    }
    match goal.desired.removal_of(&step.addon) {
        Some(rules) => {
            step.hooks = rules.hooks.clone()?;
            step.hooks.retain(|it| it.event != HookEvent::PreRemove || !release.is_uninstalled());
        }
        None if release.owner_labels().is_some_and(|it| it.has_removal_hooks) => step.warnings.push(format!(
            "`{}` had removal hooks, which do not run now that it has left the file; to run them, put it back with `enabled: false`",
            step.addon
        )),
        None => {}
    }
    Ok(())
}
