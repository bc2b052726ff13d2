//! Puts drifted objects back as stored, with no hook and no new revision.

use anyhow::Result;
use futures::future::try_join_all;

use super::Task;
use crate::blueprint::DriftPolicy;
use crate::cluster::Object;
use crate::plan::{Drift, Subject, find_drift};
use crate::release::HELM_MANAGER;

impl Task<'_> {
    /// Returns whether there was anything to repair.
    pub(super) async fn repair(&self, drift: &[Drift]) -> Result<bool> {
        let curable = Vec::from_iter(drift.iter().filter(|drift| drift.remedy.is_some()));
        if curable.is_empty() || self.options.drift != DriftPolicy::Repair {
            return Ok(false);
        }
        self.say("repairing");
        let terminating = curable
            .iter()
            .filter(|it| it.is_terminating)
            .map(|it| it.id.clone());
        self.await_gone(terminating.collect()).await?;
        let remedies = curable.iter().filter_map(|it| it.remedy.as_ref());
        self.pin_claims(self.release, &[], remedies).await?;
        let (namespaces, others) = curable
            .iter()
            .filter_map(|drift| drift.remedy.as_ref().filter(|_| drift.patch.is_none()))
            .partition(|object| object.is("", "Namespace"));
        self.establish(namespaces, HELM_MANAGER).await?;
        self.establish(others, HELM_MANAGER).await?;
        let patches = curable.iter().filter_map(|drift| {
            Some(
                self.cluster
                    .merge(&drift.id, drift.patch.as_ref()?, HELM_MANAGER),
            )
        });
        try_join_all(patches).await?;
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
