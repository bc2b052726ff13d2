//! How each addon is doing.

use serde::Serialize;

use super::{ClusterView, DriftView, Finding, Viewer};
use crate::redact::Name;
use crate::status::{AddonHealth, AddonStatus, Overview};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusView {
    pub name: String,
    pub namespace: String,
    release: String,
    pub chart: Option<String>,
    pub version: Option<String>,
    pub revision: Option<u32>,
    pub health: AddonHealth,
    pub troubles: Vec<String>,
    /// `None` if drift was not looked for.
    pub drift: Option<Vec<DriftView>>,
    pub crds_touched: bool,
    pub suspended: bool,
    pub protected: bool,
    /// Why the blueprint no longer wants it.
    pub unwanted: Option<String>,
    /// Whether an apply would then leave it installed.
    #[serde(skip)]
    pub is_disowned_next: bool,
}

/// What has outlived an addon's release.
#[derive(Debug, Serialize)]
pub struct KeptView {
    pub addon: String,
    pub namespace: String,
    pub objects: Vec<super::object::NameView>,
}

impl Viewer {
    pub fn overview(&self, overview: &Overview) -> ClusterView {
        let addons = overview.addons.iter().map(|it| self.status(it)).collect();
        let kept = Vec::from_iter(overview.kept.iter().map(|record| KeptView {
            addon: self.sanitizer.name(Name::new("addon", &record.addon)),
            namespace: self.sanitizer.name(Name::namespace(&record.namespace)),
            objects: record.objects.iter().map(|it| self.name(&it.id)).collect(),
        }));
        ClusterView::at(&overview.site, Finding::Status { addons, kept })
    }

    fn status(&self, status: &AddonStatus) -> StatusView {
        let (sanitizer, current) = (&self.sanitizer, status.current.as_ref());
        StatusView {
            name: status.addon.clone(),
            namespace: sanitizer.name(Name::namespace(&status.release.namespace)),
            release: sanitizer.name(Name::release(&status.release.name)),
            chart: current.map(|it| sanitizer.name(Name::chart(&it.payload.chart))),
            version: self.version(current.map(|it| it.payload.version.as_str())),
            revision: current.map(|it| it.release.latest.number),
            health: status.health,
            troubles: sanitizer.lines(&status.troubles),
            drift: status.drift.as_deref().map(|drift| self.drift(drift)),
            crds_touched: status.has_touched_crds,
            suspended: status.is_suspended,
            is_disowned_next: status.is_disowned_next,
            protected: status.labels.as_ref().is_some_and(|it| it.protect),
            unwanted: status.unwanted.as_ref().map(|it| sanitizer.line(it)),
        }
    }
}
