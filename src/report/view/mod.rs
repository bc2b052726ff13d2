//! Results with nothing secret left in them. Serialized, they are the JSON document of `docs/ci.md`.

mod object;
mod plan;
mod status;

use serde::Serialize;

pub use object::{Change, Drift, Effect, Role};
pub use plan::{Aftermath, Namespace, Outcome, Plan, Step};
pub use status::{Kept, Status};

use super::screen::{Screen, printable};
use crate::chart::NO_VERSION;
use crate::plan::{Condition, Site};
use crate::release::Owner;
use crate::secret::Name;

/// Goes up when a field is taken away or changes its meaning.
const VERSION: u32 = 1;

/// Makes views.
#[derive(Debug, Clone, Copy)]
pub struct Viewer {
    pub screen: Screen,
    /// Fold nothing.
    pub verbose: bool,
}

/// All that one run found.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    version: u32,
    ok: bool,
    has_changes: bool,
    /// An error that belongs to no listed cluster.
    pub error: Option<String>,
    pub clusters: Vec<Cluster>,
}

#[derive(Debug, Serialize)]
pub struct Cluster {
    pub blueprint: String,
    pub cluster: String,
    pub context: Option<String>,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Debug, Serialize)]
#[serde(tag = "result", rename_all = "kebab-case")]
pub enum Finding {
    Plan(Plan),
    Apply(Plan),
    Status {
        addons: Vec<Status>,
        kept: Vec<Kept>,
    },
    Error {
        error: String,
    },
    NotReached,
}

impl Viewer {
    fn version(self, version: Option<&str>) -> Option<String> {
        let version = version.filter(|it| *it != NO_VERSION);
        version.map(|it| self.screen.name(Name::new("version", it)))
    }
}

impl Document {
    pub fn new(clusters: Vec<Cluster>, error: Option<String>) -> Self {
        let findings = || clusters.iter().map(|cluster| &cluster.finding);
        Self {
            version: VERSION,
            ok: error.is_none() && findings().all(Finding::is_ok),
            has_changes: findings().any(Finding::has_changes),
            error,
            clusters,
        }
    }
}

impl Cluster {
    pub fn new(owner: &Owner, finding: Finding) -> Self {
        Self {
            blueprint: owner.blueprint.clone(),
            cluster: owner.cluster.clone(),
            context: None,
            finding,
        }
    }

    fn at(site: &Site, finding: Finding) -> Self {
        Self {
            context: site.context.as_deref().map(printable),
            ..Self::new(&site.owner, finding)
        }
    }
}

impl Finding {
    fn is_ok(&self) -> bool {
        match self {
            Self::Plan(plan) | Self::Apply(plan) => !plan.addons.iter().any(Step::is_undone),
            Self::Status { addons, .. } => addons.iter().all(|it| it.health == Condition::Healthy),
            Self::Error { .. } | Self::NotReached => false,
        }
    }

    fn has_changes(&self) -> bool {
        matches!(self, Self::Plan(plan) | Self::Apply(plan) if plan.has_changes)
    }
}
