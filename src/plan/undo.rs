//! Plans the way back from a run, and says what has none.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::addon::PlanContext;
use super::{Action, Facts, Goal, Plan, Reason, Step, all, change, id, ordering, removal};
use crate::object::{Crd, Role, holds_data};
use crate::release::{
    ChangeRecord, History, Release, RunAction, RunOutcome, RunRecord, SideEffect, Status,
};

/// What one change of the run takes.
enum WayBack<'a> {
    RollBack(&'a Arc<Release>, u32),
    Uninstall(&'a Arc<Release>),
    /// The run did not get to it, or it is back already.
    NotNeeded,
    Impossible(String),
}

/// With `suspends`, an apply leaves the addons alone afterwards.
pub fn decide_undo(
    goal: Goal<'_>,
    facts: &Facts<'_>,
    history: &History,
    run: &RunRecord,
    suspends: bool,
) -> Result<Plan> {
    let owner = &goal.site.owner;
    let (releases, cx) = (facts.releases(), PlanContext::new(goal, facts));
    let (owned, cx) = (
        Vec::from_iter(
            releases?
                .iter()
                .filter(|it| it.owner_labels_of(owner).is_some())
                .cloned(),
        ),
        &cx?,
    );
    owned.iter().try_for_each(|it| it.check_format())?;
    let (mut steps, mut warnings) = (Vec::new(), Vec::new());
    for change in &run.changes {
        let addon = &change.addon;
        let step = match way_back(history, change, change.release(&owned)) {
            WayBack::RollBack(release, to) => Some(roll_back(facts, addon, release, to)),
            WayBack::Uninstall(release) => Some(removal::uninstall(cx, release, Reason::Undone)),
            WayBack::NotNeeded => None,
            WayBack::Impossible(why) => {
                warnings.push(format!("`{addon}` is not undone: {why}"));
                continue;
            }
        };
        warnings.extend(change.side_effects.iter().map(|effect| match effect {
            SideEffect::Crds => format!("`{addon}` keeps its CRDs as the run left them"),
            SideEffect::Hooks => format!("what the hooks of `{addon}` did is not undone"),
            SideEffect::Purge => format!("what was purged of `{addon}` does not come back"),
        }));
        steps.extend(step.map(|step| Ok(Step { suspends, ..step? })));
    }
    if run.has_changed_namespaces {
        warnings.push("namespaces keep the labels and annotations that the run gave them".into());
    }
    let mut steps = all(steps)?;
    removal::spare_what_is_still_used(&mut [], &mut steps, facts.releases()?);
    let removals = ordering::order_removals(steps, &facts.apis, false);
    Ok(Plan {
        site: goal.site.clone(),
        id: id::of(cx, &[], &[], &removals, &[])?,
        namespaces: Vec::new(),
        addons: Vec::new(),
        removals,
        hazards: Vec::new(),
        warnings,
    })
}

fn way_back<'a>(
    history: &History,
    change: &ChangeRecord,
    release: Option<&'a Arc<Release>>,
) -> WayBack<'a> {
    let impossible = |why: &str| WayBack::Impossible(why.to_owned());
    let is_untouched = release.is_some_and(|it| {
        it.latest.status == Status::Deployed && Some(it.latest.id()) == change.found
    });
    match change.action {
        _ if matches!(change.outcome, RunOutcome::Skipped | RunOutcome::RolledBack) => {
            return WayBack::NotNeeded;
        }
        RunAction::Install | RunAction::Upgrade | RunAction::Rollback => {}
        RunAction::Move | RunAction::Remove | RunAction::Disown if is_untouched => {
            return WayBack::NotNeeded;
        }
        RunAction::Move => {
            return impossible(
                "the release that it moved from is gone; apply the earlier blueprint",
            );
        }
        RunAction::Remove => {
            return impossible(
                "it was uninstalled; apply the earlier blueprint, which takes back what was kept",
            );
        }
        RunAction::Purge => return impossible("what was purged does not come back"),
        RunAction::Repair => return impossible("a repair keeps no copy of what it overwrote"),
        RunAction::Adopt => {
            return impossible("it was adopted as it was; `bctl disown` lets go of it");
        }
        RunAction::Disown => {
            return impossible("it was disowned; `bctl apply --adopt` takes it back");
        }
        RunAction::Relabel | RunAction::Suspend | RunAction::Resume => {
            return impossible("only bctl's labels changed");
        }
        RunAction::ByHand => {
            return impossible("it was changed by hand; `bctl rollback ADDON` goes back");
        }
    }
    let Some(made) = &change.to else {
        return WayBack::NotNeeded;
    };
    let Some(release) = release else {
        return match change.from {
            None => WayBack::NotNeeded,
            Some(_) => impossible("its release has been uninstalled, moved or disowned since"),
        };
    };
    let (latest, latest_id) = (&release.latest, release.latest.id());
    let (now, before) = (
        history.origin(&latest_id),
        change.from.as_ref().map(|it| history.origin(it)),
    );
    let is_back = Some(now) == before;
    match &change.from {
        None if release.is_uninstalled() && release.is_suspended() => WayBack::NotNeeded,
        _ if is_back && latest.status == Status::Deployed => WayBack::NotNeeded,
        _ if !is_back && now != history.origin(made) => WayBack::Impossible(format!(
            "it has changed since, to revision {}; undo the later runs first",
            latest.number
        )),
        _ if change.has_adopted_objects => impossible(
            "it took over objects that were there before, and going back would delete them",
        ),
        None if release.owner_labels().is_some_and(|it| it.protect) => {
            impossible("it is protected, so it is not uninstalled")
        }
        None => WayBack::Uninstall(release),
        Some(_) if release.is_uninstalled() => impossible("its release has been uninstalled since"),
        Some(from) => match release.revisions().find(|it| it.id() == *from) {
            Some(target) => WayBack::RollBack(release, target.number),
            None => WayBack::Impossible(format!(
                "Helm no longer has revision {}; apply the earlier blueprint",
                from.number
            )),
        },
    }
}

fn roll_back(facts: &Facts<'_>, addon: &str, release: &Arc<Release>, to: u32) -> Result<Step> {
    let revision = release.revision(to).context("the revision is gone")?;
    let (old, target) = (facts.stored(release), facts.payload(release, revision));
    let (old, target) = (old?, target?);
    let mut changes = change::between(&old.payload.objects, &target.objects, Role::Resource);
    // A rollback leaves these as they are.
    changes.retain(|it| !holds_data(&it.id) && !Crd::is(&it.id));
    let action = Action::RollBack { old, to, target };
    Ok(Step {
        changes,
        ..Step::new(
            addon,
            release.name.clone(),
            removal::recorded_options(release),
            action,
            vec![Reason::BackTo(to)],
        )
    })
}
