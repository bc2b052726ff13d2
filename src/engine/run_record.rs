//! Puts a run and its steps into the words of the history, with nothing secret.

use super::Session;
use crate::apply::{Outcome, Recovery};
use crate::blueprint::HookEvent;
use crate::object::{Crd, Role, holds_data};
use crate::plan::{Action, ActionKind, Effect, Reason, Step};
use crate::redact::Name;
use crate::release::{
    ChangeRecord, Revision, RunAction, RunCommand, RunOrigin, RunOutcome, RunRecord, SideEffect,
};

/// The most characters that are stored of any text.
const LONGEST_TEXT: usize = 500;

impl Session {
    /// The record of a run that is about to begin.
    pub(super) async fn new_record(
        &self,
        command: RunCommand,
        reason: Option<&str>,
        changes: Vec<ChangeRecord>,
    ) -> RunRecord {
        let (origin, account) = tokio::join!(self.invoker.origin(), self.cluster.account());
        let storable = |text: Option<&str>| {
            text.map(|it| {
                self.secrets()
                    .scrub(it)
                    .chars()
                    .take(LONGEST_TEXT)
                    .collect()
            })
        };
        let origin = RunOrigin {
            who: storable(origin.who.as_deref()),
            account: storable(account.as_deref()),
            job_url: storable(origin.job_url.as_deref()),
            ..origin
        };
        RunRecord {
            id: Some(self.invoker.run_id.clone()),
            origin,
            reason: storable(reason),
            ..self.blank_record(command, changes)
        }
    }

    pub(super) fn blank_record(
        &self,
        command: RunCommand,
        changes: Vec<ChangeRecord>,
    ) -> RunRecord {
        RunRecord {
            id: None,
            command,
            started: self.cluster.now(),
            finished: None,
            origin: RunOrigin::default(),
            reason: None,
            undoes: None,
            outcome: RunOutcome::Unfinished,
            has_changed_namespaces: false,
            changes,
        }
    }

    pub(super) fn storable_version(&self, version: Option<&str>) -> Option<String> {
        let version = version.filter(|it| *it != crate::chart::NO_VERSION)?;
        Some(self.secrets().scrub_name(Name::new("version", version)))
    }

    /// `None` for a step that is no change. It has an `outcome` once it has ended.
    pub(super) fn change_record(
        &self,
        step: &Step,
        outcome: Option<&Outcome>,
    ) -> Option<ChangeRecord> {
        let action = match step.kind() {
            ActionKind::Install => RunAction::Install,
            ActionKind::Upgrade => RunAction::Upgrade,
            ActionKind::Move => RunAction::Move,
            ActionKind::Adopt => RunAction::Adopt,
            ActionKind::Repair => RunAction::Repair,
            ActionKind::Relabel => RunAction::Relabel,
            ActionKind::Rollback => RunAction::Rollback,
            ActionKind::Disown => RunAction::Disown,
            ActionKind::Remove => RunAction::Remove,
            ActionKind::Purge => RunAction::Purge,
            ActionKind::Wait | ActionKind::Suspended | ActionKind::Keep | ActionKind::Unchanged => {
                return None;
            }
        };
        let release = step.old_releases().first().map(|it| &*it.release);
        let restored = match (outcome, &step.action) {
            (
                Some(Outcome::Failed {
                    recovery: Recovery::RolledBack { to },
                    ..
                }),
                _,
            )
            | (_, Action::RollBack { to, .. }) => release.and_then(|it| it.revision(*to)),
            _ => None,
        };
        let change = ChangeRecord::new(&step.addon, action, release);
        let outcome = match outcome {
            None => RunOutcome::Unfinished,
            Some(Outcome::Done) => RunOutcome::Done,
            Some(Outcome::Interrupted) => RunOutcome::Interrupted,
            Some(Outcome::Skipped(_)) => RunOutcome::Skipped,
            Some(Outcome::Failed {
                recovery: Recovery::RolledBack { .. } | Recovery::Restored(_),
                ..
            }) => RunOutcome::RolledBack,
            Some(Outcome::Failed { .. }) => RunOutcome::Failed,
        };
        // A rollback and an uninstall keep these in any case.
        let is_lasting = |id| Crd::is(id) || id.is_namespace() || holds_data(id);
        Some(ChangeRecord {
            outcome,
            old_version: self.storable_version(step.old_version()),
            new_version: self.storable_version(step.new_version()),
            restored: restored.map(Revision::id),
            has_adopted_objects: step.new_release().is_some_and(|new| {
                new.adoptions
                    .iter()
                    .any(|it| !is_lasting(&it.id) && !new.takes_back.contains(&it.id))
            }),
            side_effects: side_effects(step, outcome),
            ..change
        })
    }
}

fn side_effects(step: &Step, outcome: RunOutcome) -> Vec<SideEffect> {
    let has_begun = outcome != RunOutcome::Skipped;
    let writes_crds = step.changes.iter().any(|it| {
        Crd::is(&it.id)
            && it.role != Role::Hook
            && matches!(
                it.effect,
                Effect::Created | Effect::Updated | Effect::Adopted
            )
    });
    let runs_hooks = !step.summary.hooks.is_empty()
        || step.has_hook(HookEvent::PreApply)
        || step.has_hook(HookEvent::PostApply);
    let effects = [
        (
            SideEffect::Crds,
            !step.early_crds.is_empty() || (has_begun && writes_crds),
        ),
        (SideEffect::Hooks, has_begun && runs_hooks),
        (
            SideEffect::Adoption,
            has_begun
                && step
                    .reasons
                    .iter()
                    .any(|it| matches!(it, Reason::Adopted(_))),
        ),
        (
            SideEffect::Purge,
            has_begun && step.purged().next().is_some(),
        ),
    ];
    effects
        .into_iter()
        .filter_map(|(effect, holds)| holds.then_some(effect))
        .collect()
}
