//! Results with nothing secret left in them. Serialized, they are the JSON document of `docs/ci.md`.

mod history;
mod object;
mod plan;
mod review;
mod status;
mod summary;

pub use history::{RunChangeView, RunView};
pub use object::{ChangeView, DriftView, EffectView, NameView, RoleView};
pub use plan::{
    CommandView, NamespaceView, OutcomeView, PlanView, RecoveryView, StepView, mark_varying_hooks,
};
pub use review::{CompatibilityView, ReviewView};
use serde::Serialize;
pub use status::{KeptView, StatusView};
pub use summary::SummaryView;

use super::ErrorText;
use super::sanitize::{Sanitizer, printable};
use crate::chart::NO_VERSION;
use crate::plan::Site;
use crate::redact::Name;
use crate::release::Owner;
use crate::status::AddonHealth;

/// Goes up when a field is taken away or changes its meaning.
const VERSION: u32 = 1;

#[derive(Debug, Clone)]
pub struct Viewer {
    pub sanitizer: Sanitizer,
    /// Fold nothing.
    pub verbose: bool,
    pub shows_diffs: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DocumentView {
    version: u32,
    ok: bool,
    has_changes: bool,
    /// An error that belongs to no listed cluster.
    pub error: Option<ErrorText>,
    pub clusters: Vec<ClusterView>,
}

#[derive(Debug, Serialize)]
pub struct ClusterView {
    pub blueprint: String,
    pub cluster: String,
    pub context: Option<String>,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Debug, Serialize)]
#[serde(tag = "result", rename_all = "kebab-case")]
pub enum Finding {
    Plan(PlanView),
    Apply(PlanView),
    Review(ReviewView),
    #[serde(rename_all = "camelCase")]
    KubeVersion {
        kube_version: String,
        addons: Vec<CompatibilityView>,
    },
    Status {
        addons: Vec<StatusView>,
        kept: Vec<KeptView>,
    },
    History {
        runs: Vec<RunView>,
    },
    Error {
        error: ErrorText,
    },
    NotReached,
}

impl Viewer {
    fn version(&self, version: Option<&str>) -> Option<String> {
        let version = version.filter(|it| *it != NO_VERSION);
        version.map(|it| self.sanitizer.name(Name::new("version", it)))
    }
}

impl DocumentView {
    pub fn new(clusters: Vec<ClusterView>, error: Option<ErrorText>) -> Self {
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

impl ClusterView {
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
            Self::Plan(plan) | Self::Apply(plan) => !plan.addons.iter().any(StepView::is_undone),
            Self::Status { addons, .. } => {
                addons.iter().all(|it| it.health == AddonHealth::Healthy)
            }
            Self::Review(_) | Self::History { .. } => true,
            Self::KubeVersion { addons, .. } => !addons.iter().any(|it| it.breaks),
            Self::Error { .. } | Self::NotReached => false,
        }
    }

    pub fn plan(&self) -> Option<&PlanView> {
        if let Self::Plan(plan) = self {
            Some(plan)
        } else {
            None
        }
    }

    pub fn changes_mut(&mut self) -> impl Iterator<Item = &mut ChangeView> {
        let steps = match self {
            Self::Plan(plan) | Self::Apply(plan) | Self::Review(ReviewView { plan, .. }) => {
                &mut plan.addons[..]
            }
            _ => &mut [],
        };
        steps.iter_mut().flat_map(|it| &mut it.changes)
    }

    fn has_changes(&self) -> bool {
        matches!(&self, Self::Plan(plan) | Self::Apply(plan) | Self::Review(ReviewView { plan, .. }) if plan.has_changes)
    }

    /// Whether it is worth showing at once, and by itself, in a run over several clusters.
    pub fn stands_alone(&self) -> bool {
        match self {
            Self::Apply(plan) => plan.has_changes || !plan.warnings.is_empty() || !self.is_ok(),
            Self::Error { .. } => true,
            _ => false,
        }
    }
}
