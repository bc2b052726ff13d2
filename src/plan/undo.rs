//! Plans the way back from a run, and says what has none.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::addon::PlanContext;
use super::{Action, Effect, Facts, Goal, Plan, Reason, Step, all, change, id, ordering, removal};
use crate::object::{Crd, Role, holds_data};
use crate::release::{
    ChangeRecord, History, Release, RevisionFlag, RunAction, RunOutcome, RunRecord, SideEffect,
    Status,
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
    let (releases, cx) = (releases?, &cx?);
    let owned = Vec::from_iter(
        releases
            .iter()
            .filter(|it| it.owner_labels_of(owner).is_some())
            .cloned(),
    );
    owned.iter().try_for_each(|it| it.check_format())?;
    let mut ways = Vec::from_iter(
        run.changes
            .iter()
            .map(|it| (it, way_back(history, run, it, it.release(&owned), releases))),
    );
    keep_dependencies(&mut ways, run, &owned);
    let (mut steps, mut warnings, mut lasting) = (Vec::new(), Vec::new(), Vec::new());
    for (change, way) in ways {
        let addon = &change.addon;
        let step = match way {
            WayBack::RollBack(release, to) => Some(roll_back(cx, addon, release, to)),
            WayBack::Uninstall(release) => Some(removal::uninstall(cx, release, Reason::Undone)),
            WayBack::NotNeeded => None,
            WayBack::Impossible(why) => {
                warnings.push(format!("`{addon}` is not undone: {why}"));
                continue;
            }
        };
        lasting.extend(change.side_effects.iter().map(|effect| match effect {
            SideEffect::Crds => format!("`{addon}` keeps its CRDs as the run left them"),
            SideEffect::Hooks => format!("what the hooks of `{addon}` did is not undone"),
            SideEffect::Purge => format!("what was purged of `{addon}` does not come back"),
            SideEffect::Adoption => format!("`{addon}` stays adopted, so it is uninstalled if it leaves the file; `bctl disown {addon}` leaves it installed with no owner"),
        }));
        steps.extend(step.map(|step| Ok(Step { suspends, ..step? })));
    }
    lasting.extend(
        run.has_changed_namespaces
            .then(|| "namespaces keep the labels and annotations that the run gave them".into()),
    );
    // Where a later undo finds nothing to do, its warnings are the reasons for that.
    warnings.extend(
        lasting
            .into_iter()
            .filter(|_| !suspends || !steps.is_empty()),
    );
    let mut steps = all(steps)?;
    removal::spare_what_is_still_used(&mut [], &mut steps, releases);
    let removals = ordering::order_removals(steps, &facts.apis, false);
    Ok(Plan {
        site: goal.site.clone(),
        id: id::of(cx, &[], &[], &removals, &[])?,
        namespaces: Vec::new(),
        addons: Vec::new(),
        hazards: removals
            .iter()
            .filter(|_| suspends)
            .filter_map(|it| it.hazard.clone())
            .collect(),
        removals,
        warnings,
    })
}

/// An addon is not uninstalled from under one that stays, and that may have come to need it.
fn keep_dependencies(
    ways: &mut [(&ChangeRecord, WayBack<'_>)],
    run: &RunRecord,
    owned: &[Arc<Release>],
) {
    // A revision's time has whole seconds.
    let is_since = |release: &Release| {
        release
            .latest
            .created
            .is_none_or(|it| it.as_second() >= run.started.as_second())
    };
    loop {
        let stays = |release: &&Arc<Release>, addon: &String| match ways
            .iter()
            .find(|(it, _)| it.addon == *addon)
        {
            Some((_, way)) => matches!(way, WayBack::Impossible(_)),
            None => is_since(release) && release.latest.revision_labels().is_some(),
        };
        let staying = Vec::from_iter(
            owned
                .iter()
                .filter(|it| !it.is_uninstalled())
                .filter_map(|it| it.owner_labels().filter(|labels| stays(&it, &labels.addon))),
        );
        let needed = ways
            .iter_mut()
            .filter(|(_, way)| matches!(way, WayBack::Uninstall(_)))
            .find_map(|(change, way)| {
                Some((
                    way,
                    &staying
                        .iter()
                        .find(|it| it.needs.contains(&change.addon))?
                        .addon,
                ))
            });
        let Some((way, dependant)) = needed else {
            return;
        };
        *way = WayBack::Impossible(format!("`{dependant}` depends on it, and stays"));
    }
}

fn way_back<'a>(
    history: &History,
    run: &RunRecord,
    change: &ChangeRecord,
    release: Option<&'a Arc<Release>>,
    all: &[Arc<Release>],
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
            return impossible(
                "it was adopted as it was; `bctl disown` leaves it installed with no owner",
            );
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
        let lives_on = all
            .iter()
            .any(|it| !it.is_uninstalled() && it.revisions().any(|it| it.id() == *made));
        return match change.from {
            _ if lives_on => {
                impossible("it has been renamed, disowned or adopted by another blueprint since")
            }
            None => WayBack::NotNeeded,
            Some(_) => impossible("its release has been uninstalled or moved since"),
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
        _ if is_back && latest.status == Status::Deployed => {
            let mut undone = history
                .runs
                .iter()
                .filter(|it| it.undoes == run.id)
                .flat_map(|it| &it.changes);
            let was_unready = undone
                .any(|it| it.to.as_ref() == Some(&latest_id) && it.outcome == RunOutcome::Failed);
            if was_unready {
                impossible(
                    "it was rolled back, and did not become ready; `bctl status` shows how it is now",
                )
            } else {
                WayBack::NotNeeded
            }
        }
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
        None if release
            .owner_labels()
            .is_some_and(|it| it.is_disowned_on_removal) =>
        {
            impossible("it has `onRemove: disown`, so it is not uninstalled")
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

fn roll_back(cx: &PlanContext<'_>, addon: &str, release: &Arc<Release>, to: u32) -> Result<Step> {
    let revision = release.revision(to).context("the revision is gone")?;
    let (old, target) = (
        cx.facts.stored(release),
        cx.facts.payload(release, revision),
    );
    let (old, target) = (old?, target?);
    let mut changes = change::between(&old.payload.objects, &target.objects, Role::Resource);
    // A rollback leaves volumes and CRDs as they are, and keeps what an upgrade would keep.
    changes.retain(|it| it.effect != Effect::Deleted && !holds_data(&it.id) && !Crd::is(&it.id));
    let leaving = removal::departures(cx, release, &Vec::from_iter(&target.objects), false)?;
    changes.extend(leaving.into_iter().filter(|it| it.role != Role::Crd));
    let hazard = revision
        .has(RevisionFlag::Failed)
        .then(|| format!("`{addon}` goes back to revision {to}, which was seen to fail"));
    let action = Action::RollBack { old, to, target };
    Ok(Step {
        changes,
        hazard,
        ..Step::new(
            addon,
            release.name.clone(),
            removal::rollback_options(release, addon, cx.goal.desired),
            action,
            vec![Reason::BackTo(to)],
        )
    })
}
