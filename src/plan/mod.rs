//! Desired and observed become actions with reasons. Nothing here writes to the cluster.

mod change;
mod check;
mod claims;
mod compare;
mod crds;
mod decide;
mod deferral;
mod draft;
mod drift;
mod fate;
mod foresight;
mod guards;
mod id;
mod kept;
mod live_crds;
mod managers;
mod namespaces;
mod pairing;
mod planner;
mod purge;
mod quantity;
mod reason;
mod removal;
mod size;
mod status;
mod step;
mod suspicion;
mod veil;

use serde::Serialize;

pub use change::{Change, Effect};
pub use check::{Deployment, Take};
pub use compare::{Difference, differences, leftovers};
pub use crds::CRD_MANAGER;
pub use drift::{Drift, Subject, find_drift};
pub use fate::{Departure, Fate, fates, scaled_off_claims};
pub use id::PlanId;
pub use kept::review;
pub use namespaces::NamespaceChange;
pub use planner::Planner;
pub use reason::Reason;
pub use status::{AddonStatus, Condition, Overview};
pub use step::{Action, Current, Step};
pub use veil::learn_secrets;

use crate::release::Owner;
use crate::resolve::Selection;

/// What the user asked for, beyond the blueprint.
#[derive(Debug, Clone, Default)]
pub struct Intent {
    pub selection: Selection,
    pub removal: Removal,
    /// Take over releases that others own.
    pub adopt: bool,
    /// Delete CRDs and volumes along with their release.
    pub purge: bool,
    /// `--yes`: go ahead even with a hazard that only shows once a dependency is applied.
    pub accepts_hazards: bool,
    /// Render and compare even where the inputs are as last applied.
    pub rerender: bool,
    pub diffs: Diffs,
}

/// Which releases go.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Removal {
    /// Those that left the file or are disabled.
    #[default]
    Unwanted,
    Nothing,
    Everything,
    /// None, but all that the selected addons have kept is purged.
    Kept,
}

/// Whether changes carry the objects before and after.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Diffs {
    #[default]
    Omitted,
    SecretsHidden,
    SecretsShown,
}

/// The cluster that a command is about.
#[derive(Debug, Clone, Serialize)]
pub struct Site {
    #[serde(flatten)]
    pub owner: Owner,
    /// `None` inside a pod.
    pub context: Option<String>,
}

/// All that an apply would do to one cluster.
pub struct Plan<'a> {
    pub site: Site,
    /// Changes whenever an input, a deployed revision or the drift does.
    pub id: PlanId,
    pub namespaces: Vec<NamespaceChange>,
    /// The blueprint's addons, dependencies first, and then the removals, dependants first.
    pub steps: Vec<Step<'a>>,
    /// Why this plan needs `--yes` even in a pipeline.
    pub hazards: Vec<String>,
}

impl Plan<'_> {
    /// Whether apply would change anything. Waiting is not a change.
    pub fn has_changes(&self) -> bool {
        !self.namespaces.is_empty() || self.steps.iter().any(|step| step.action.is_change())
    }

    /// Whether apply would uninstall a release, as a move does too, or give up data.
    pub fn needs_confirmation(&self) -> bool {
        let is_drastic = |step: &Step<'_>| {
            step.uninstalled().next().is_some()
                || step.purged().next().is_some()
                || !step.losses.is_empty()
        };
        !self.hazards.is_empty() || self.steps.iter().any(is_drastic)
    }
}
