//! A plan, and how its steps ended once it is applied.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::{Change, Cluster, Drift, Finding, Viewer};
use crate::apply::{self, Applied, Skip};
use crate::blueprint::DriftPolicy;
use crate::plan::{self, Action, NamespaceChange};
use crate::report::diff::Folding;
use crate::secret::Name;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub plan_id: String,
    pub has_changes: bool,
    pub hazards: Vec<String>,
    pub namespaces: Vec<Namespace>,
    pub addons: Vec<Step>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Namespace {
    pub name: String,
    pub is_new: bool,
    pub settings: BTreeMap<String, Option<String>>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub name: String,
    pub namespace: String,
    pub release: String,
    pub action: Action,
    pub reasons: Vec<String>,
    pub old_version: Option<String>,
    pub new_version: Option<String>,
    pub known_after: Vec<String>,
    pub notes: Vec<String>,
    pub takes_back: Vec<super::object::Name>,
    pub drift: Vec<Drift>,
    pub repairs_drift: bool,
    pub changes: Vec<Change>,
    /// `None` in a plan that has not been applied.
    #[serde(flatten)]
    pub outcome: Option<Outcome>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Outcome {
    Done,
    Failed {
        error: String,
        #[serde(flatten)]
        aftermath: Aftermath,
    },
    Skipped {
        because: String,
    },
    Interrupted,
}

#[derive(Debug, Serialize)]
#[serde(tag = "aftermath", rename_all = "kebab-case")]
#[serde(rename_all_fields = "camelCase")]
pub enum Aftermath {
    AsBefore,
    Left,
    RolledBack { revision: u32 },
    Restored { releases: Vec<String> },
    Stranded { recovery_error: String },
}

impl Step {
    /// Whether an apply set out to do it, and did not.
    pub fn is_undone(&self) -> bool {
        !matches!(self.outcome, None | Some(Outcome::Done))
    }
}

impl Viewer {
    pub fn plan(self, plan: &plan::Plan<'_>) -> Cluster {
        Cluster::at(&plan.site, Finding::Plan(self.steps(plan)))
    }

    pub fn applied(self, applied: &Applied<'_>) -> Cluster {
        let mut plan = self.steps(&applied.plan);
        for (step, outcome) in plan.addons.iter_mut().zip(&applied.outcomes) {
            step.outcome = Some(self.outcome(outcome));
        }
        Cluster::at(&applied.plan.site, Finding::Apply(plan))
    }

    fn steps(self, plan: &plan::Plan<'_>) -> Plan {
        Plan {
            plan_id: plan.id.to_string(),
            has_changes: plan.has_changes(),
            hazards: self.screen.lines(&plan.hazards),
            namespaces: Vec::from_iter(plan.namespaces.iter().map(|it| self.namespace(it))),
            addons: plan.steps.iter().map(|step| self.step(step)).collect(),
        }
    }

    fn namespace(self, change: &NamespaceChange) -> Namespace {
        let line = |text| self.screen.line(text);
        let settings = change.settings.iter();
        Namespace {
            name: self.screen.name(Name::namespace(&change.object.id.name)),
            is_new: change.is_new,
            settings: settings
                .map(|(key, value)| (line(key), value.as_ref().map(line)))
                .collect(),
        }
    }

    fn step(self, step: &plan::Step<'_>) -> Step {
        let screen = self.screen;
        let folding = (!self.verbose).then(|| Folding {
            versions: step.old_version().zip(step.new_version()),
        });
        let view = |change| self.change(change, folding);
        // Only diffs are worth the start of a thread pool.
        let changes = match step.changes.iter().any(|change| change.after.is_some()) {
            true => step.changes.par_iter().map(view).collect(),
            false => step.changes.iter().map(view).collect(),
        };
        let policy = step.wanted.map(|addon| addon.options.drift);
        Step {
            name: step.addon.clone(),
            namespace: screen.name(Name::namespace(&step.release.namespace)),
            release: screen.name(Name::release(&step.release.name)),
            action: step.action,
            reasons: screen.lines(&step.reasons),
            old_version: self.version(step.old_version()),
            new_version: self.version(step.new_version()),
            known_after: step.known_after.clone(),
            notes: screen.lines(&step.notes),
            takes_back: step.takes_back.iter().map(|id| self.name(id)).collect(),
            drift: self.drift(&step.drift),
            repairs_drift: policy == Some(DriftPolicy::Repair) && step.action != Action::Suspended,
            changes,
            outcome: None,
        }
    }

    fn outcome(self, outcome: &apply::Outcome) -> Outcome {
        match outcome {
            apply::Outcome::Done => Outcome::Done,
            apply::Outcome::Interrupted => Outcome::Interrupted,
            apply::Outcome::Failed { error, aftermath } => Outcome::Failed {
                error: self.screen.text(error),
                aftermath: self.aftermath(aftermath),
            },
            apply::Outcome::Skipped(skip) => Outcome::Skipped {
                because: match skip {
                    Skip::After(addon) => format!("{addon} had to succeed first"),
                    Skip::EarlierFailure => "nothing is removed after a failure".into(),
                    Skip::Interrupted => "the run was interrupted".into(),
                },
            },
        }
    }

    fn aftermath(self, aftermath: &apply::Aftermath) -> Aftermath {
        match aftermath {
            apply::Aftermath::AsBefore => Aftermath::AsBefore,
            apply::Aftermath::Left => Aftermath::Left,
            apply::Aftermath::RolledBack { to } => Aftermath::RolledBack { revision: *to },
            apply::Aftermath::Restored(releases) => Aftermath::Restored {
                releases: self.screen.lines(releases),
            },
            apply::Aftermath::Stranded(error) => Aftermath::Stranded {
                recovery_error: self.screen.text(error),
            },
        }
    }
}
