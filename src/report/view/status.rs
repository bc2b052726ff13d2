//! How each addon is doing.

use serde::Serialize;

use super::{Cluster, Drift, Finding, Viewer};
use crate::plan::{AddonStatus, Condition, Overview};
use crate::secret::Name;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub name: String,
    pub namespace: String,
    release: String,
    pub chart: Option<String>,
    pub version: Option<String>,
    pub revision: Option<u32>,
    pub health: Condition,
    pub troubles: Vec<String>,
    /// `None` if drift was not looked for.
    pub drift: Option<Vec<Drift>>,
    pub crds_touched: bool,
    pub suspended: bool,
    pub protected: bool,
    /// Why the blueprint no longer wants it.
    pub unwanted: Option<String>,
}

/// What has outlived an addon's release.
#[derive(Debug, Serialize)]
pub struct Kept {
    pub addon: String,
    pub namespace: String,
    pub objects: Vec<super::object::Name>,
}

impl Viewer {
    pub fn overview(self, overview: &Overview) -> Cluster {
        let addons = overview.addons.iter().map(|it| self.status(it)).collect();
        let kept = Vec::from_iter(overview.kept.iter().map(|record| Kept {
            addon: self.screen.name(Name::new("addon", &record.addon)),
            namespace: self.screen.name(Name::namespace(&record.namespace)),
            objects: record.objects.iter().map(|it| self.name(&it.id)).collect(),
        }));
        Cluster::at(&overview.site, Finding::Status { addons, kept })
    }

    fn status(self, status: &AddonStatus) -> Status {
        let (screen, current) = (self.screen, status.current.as_deref());
        Status {
            name: status.addon.clone(),
            namespace: screen.name(Name::namespace(&status.release.namespace)),
            release: screen.name(Name::release(&status.release.name)),
            chart: current.map(|it| screen.name(Name::chart(&it.payload.chart))),
            version: self.version(current.map(|it| it.payload.version.as_str())),
            revision: current.map(|it| it.release.latest.number),
            health: status.condition,
            troubles: screen.lines(&status.troubles),
            drift: status.drift.as_deref().map(|drift| self.drift(drift)),
            crds_touched: status.has_touched_crds,
            suspended: status.is_suspended,
            protected: status.is_protected,
            unwanted: status.unwanted.as_ref().map(|it| screen.line(it)),
        }
    }
}
