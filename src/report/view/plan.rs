//! A plan, and how its steps ended once it is applied.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;
use serde::Serialize;

use super::{ChangeView, ClusterView, DriftView, Finding, Viewer};
use crate::apply::{self, Applied, Skip};
use crate::blueprint::HookEvent;
use crate::plan::{self, ActionKind, NamespaceChange};
use crate::redact::Name;
use crate::report::ErrorText;
use crate::report::diff::Folding;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanView {
    /// A review has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_id: Option<String>,
    pub has_changes: bool,
    pub hazards: Vec<String>,
    pub warnings: Vec<String>,
    /// Only of an apply that is in the history of runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// The way back, after an atomic run has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<Box<PlanView>>,
    pub namespaces: Vec<NamespaceView>,
    pub addons: Vec<StepView>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceView {
    pub name: String,
    pub is_new: bool,
    pub settings: BTreeMap<String, Option<String>>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepView {
    pub name: String,
    pub namespace: String,
    pub release: String,
    pub action: ActionKind,
    pub reasons: Vec<String>,
    pub old_version: Option<String>,
    pub new_version: Option<String>,
    pub summary: super::SummaryView,
    pub known_after: Vec<String>,
    /// Whether its objects are not known yet.
    #[serde(skip)]
    pub is_deferred: bool,
    /// The addons that it waits for although `dependsOn` does not name them, each with the reason.
    pub inferred_after: BTreeMap<String, String>,
    /// The addons whose CRDs go ahead of it.
    pub crds_from: Vec<String>,
    pub unchecked: Vec<UncheckedView>,
    pub notes: Vec<String>,
    pub hooks: Vec<CommandView>,
    /// Whether the step suspends the addon.
    #[serde(skip)]
    pub suspends: bool,
    pub takes_back: Vec<super::object::NameView>,
    pub drift: Vec<DriftView>,
    pub repairs_drift: bool,
    pub changes: Vec<ChangeView>,
    /// `None` in a plan that has not been applied.
    #[serde(flatten)]
    pub outcome: Option<OutcomeView>,
}

/// One of the blueprint's hooks.
#[derive(Debug, Serialize)]
pub struct CommandView {
    pub event: HookEvent,
    pub command: String,
    pub args: Vec<String>,
    /// Whether other clusters give it other arguments.
    #[serde(skip)]
    pub varies: bool,
}

/// So that a hook which is given its cluster's name does not keep equal changes apart.
pub fn mark_varying_hooks(clusters: &mut [ClusterView]) {
    let mut alike = HashMap::<_, Vec<&mut CommandView>>::new();
    for cluster in clusters {
        let (Finding::Plan(plan) | Finding::Review(super::ReviewView { plan, .. })) =
            &mut cluster.finding
        else {
            continue;
        };
        for StepView { name, hooks, .. } in &mut plan.addons {
            hooks.iter_mut().enumerate().for_each(|(at, hook)| {
                alike
                    .entry((&*name, at, hook.command.clone()))
                    .or_default()
                    .push(hook)
            });
        }
    }
    for hooks in alike
        .into_values()
        .filter(|hooks| hooks.iter().any(|it| it.args != hooks[0].args))
    {
        hooks.into_iter().for_each(|it| it.varies = true);
    }
}

/// Objects that the server could not be asked about.
#[derive(Debug, Serialize)]
pub struct UncheckedView {
    pub why: String,
    pub objects: Vec<super::object::NameView>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum OutcomeView {
    Done,
    Failed {
        error: ErrorText,
        #[serde(flatten)]
        recovery: RecoveryView,
    },
    Skipped {
        because: String,
    },
    Interrupted,
}

#[derive(Debug, Serialize)]
#[serde(tag = "aftermath", rename_all = "kebab-case")]
#[serde(rename_all_fields = "camelCase")]
pub enum RecoveryView {
    AsBefore,
    Left,
    RolledBack { revision: u32 },
    Restored { releases: Vec<String> },
    Stranded { recovery_error: ErrorText },
}

impl StepView {
    /// Whether an apply set out to do it, and did not.
    pub fn is_undone(&self) -> bool {
        !matches!(self.outcome, None | Some(OutcomeView::Done))
    }
}

impl Viewer {
    pub fn plan(&self, plan: &plan::Plan) -> ClusterView {
        ClusterView::at(&plan.site, Finding::Plan(self.steps(plan)))
    }

    pub fn applied(&self, applied: &Applied) -> ClusterView {
        ClusterView::at(&applied.plan.site, Finding::Apply(self.outcomes(applied)))
    }

    fn outcomes(&self, applied: &Applied) -> PlanView {
        let mut plan = self.steps(&applied.plan);
        for (step, outcome) in plan.addons.iter_mut().zip(&applied.outcomes) {
            step.outcome = Some(self.outcome(outcome));
        }
        PlanView {
            run_id: applied.run_id.clone(),
            undo: applied.undo.as_ref().map(|it| self.outcomes(it).into()),
            ..plan
        }
    }

    pub(super) fn steps(&self, plan: &plan::Plan) -> PlanView {
        PlanView {
            plan_id: Some(plan.id.to_string()),
            has_changes: plan.has_changes(),
            hazards: self.sanitizer.lines(&plan.hazards),
            warnings: self.sanitizer.lines(
                plan.warnings
                    .iter()
                    .chain(plan.steps().flat_map(|it| &it.warnings)),
            ),
            run_id: None,
            undo: None,
            namespaces: Vec::from_iter(plan.namespaces.iter().map(|it| self.namespace(it))),
            addons: plan.steps().map(|step| self.step(step)).collect(),
        }
    }

    fn namespace(&self, change: &NamespaceChange) -> NamespaceView {
        let line = |text| self.sanitizer.line(text);
        let settings = change.settings.iter();
        NamespaceView {
            name: self.sanitizer.name(Name::namespace(&change.object.id.name)),
            is_new: change.is_new,
            settings: settings
                .map(|(key, value)| (line(key), value.as_ref().map(line)))
                .collect(),
        }
    }

    fn step(&self, step: &plan::Step) -> StepView {
        let sanitizer = &self.sanitizer;
        let folding = (!self.verbose).then(|| Folding {
            versions: step.old_version().zip(step.new_version()),
            is_new: step.kind() == ActionKind::Install,
        });
        let view = |change| self.change(change, folding);
        // Only diffs are worth the start of a thread pool.
        let changes: Vec<_> = match step.changes.iter().any(|change| change.after.is_some()) {
            true => step.changes.par_iter().map(view).collect(),
            false => step.changes.iter().map(view).collect(),
        };

        let takes_back = step.new_release().into_iter().flat_map(|it| &it.takes_back);
        StepView {
            name: step.addon.clone(),
            namespace: sanitizer.name(Name::namespace(&step.release.namespace)),
            release: sanitizer.name(Name::release(&step.release.name)),
            action: step.kind(),
            reasons: sanitizer.lines(&step.reasons),
            old_version: self.version(step.old_version()),
            new_version: self.version(step.new_version()),
            summary: self.summary(step, &changes),
            known_after: step.known_after().to_vec(),
            is_deferred: matches!(step.action, plan::Action::Deferred { .. }),
            inferred_after: step
                .inferred_after
                .iter()
                .map(|(addon, why)| (addon.clone(), sanitizer.line(why)))
                .collect(),
            crds_from: step.crds_from.values().cloned().collect(),
            unchecked: Vec::from_iter(step.unchecked.iter().map(|(why, ids)| UncheckedView {
                why: sanitizer.line(why),
                objects: ids.iter().map(|id| self.name(id)).collect(),
            })),
            notes: sanitizer.lines(&step.notes),
            hooks: Vec::from_iter(step.hooks.iter().map(|it| CommandView {
                event: it.event,
                command: sanitizer.line(&it.command),
                args: sanitizer.lines(&it.args),
                varies: false,
            })),
            suspends: step.suspends,
            takes_back: takes_back.map(|id| self.name(id)).collect(),
            drift: self.drift(&step.drift),
            repairs_drift: step.repairs_drift(),
            changes,
            outcome: None,
        }
    }

    fn outcome(&self, outcome: &apply::Outcome) -> OutcomeView {
        match outcome {
            apply::Outcome::Done => OutcomeView::Done,
            apply::Outcome::Interrupted => OutcomeView::Interrupted,
            apply::Outcome::Failed { error, recovery } => OutcomeView::Failed {
                error: self.sanitizer.error(error),
                recovery: self.recovery(recovery),
            },
            apply::Outcome::Skipped(skip) => OutcomeView::Skipped {
                because: match skip {
                    Skip::After(addon) => format!("{addon} had to succeed first"),
                    Skip::EarlierFailure => "nothing is removed after a failure".into(),
                    Skip::Interrupted => "the run was interrupted".into(),
                },
            },
        }
    }

    fn recovery(&self, recovery: &apply::Recovery) -> RecoveryView {
        match recovery {
            apply::Recovery::AsBefore => RecoveryView::AsBefore,
            apply::Recovery::Left => RecoveryView::Left,
            apply::Recovery::RolledBack { to } => RecoveryView::RolledBack { revision: *to },
            apply::Recovery::Restored(releases) => RecoveryView::Restored {
                releases: self.sanitizer.lines(releases),
            },
            apply::Recovery::Stranded(error) => RecoveryView::Stranded {
                recovery_error: self.sanitizer.error(error),
            },
        }
    }
}
