//! Puts drifted objects back as stored, with no hook and no new revision.

use anyhow::Result;

use super::Task;
use crate::blueprint::DriftPolicy;
use crate::cluster::Object;
use crate::plan::{Drift, Subject, find_drift};
use crate::release::HELM_MANAGER;

impl Task<'_> {
    /// Returns whether there was anything to repair.
    pub(super) async fn repair(&self, drift: &[Drift]) -> Result<bool> {
        let remedies: Vec<_> = drift
            .iter()
            .filter_map(|drift| drift.remedy.as_ref())
            .collect();
        if remedies.is_empty() || self.options.drift != DriftPolicy::Repair {
            return Ok(false);
        }
        self.say("repairing");
        let (namespaces, others) = remedies
            .into_iter()
            .partition(|object| object.is("", "Namespace"));
        self.establish(namespaces, HELM_MANAGER).await?;
        self.establish(others, HELM_MANAGER).await?;
        Ok(true)
    }

    pub(super) async fn find_and_repair(&self, objects: &[Object]) -> Result<()> {
        let subject = Subject {
            release: self.release,
            objects,
            ignore: &self.options.ignore_drift,
        };
        for findings in find_drift(self.cluster, &[subject]).await? {
            self.repair(&findings.drift).await?;
        }
        Ok(())
    }
}
