//! All that a step does short of a new revision: CRDs, labels, repair, and waiting.

use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;

use crate::apply::event::StepError;
use crate::apply::runner::StepRunner;
use crate::blueprint::DriftPolicy;
use crate::object::HELM_MANAGER;
use crate::observe::{Drift, DriftSubject, find_drift};
use crate::plan::{InPlace, Step};
use crate::release::{Payload, RevisionFlag};

impl StepRunner<'_> {
    pub async fn keep_in_place(&self, step: &Step, in_place: &InPlace) -> Result<(), StepError> {
        let InPlace {
            current,
            owner_labels,
            labels,
            crds,
        } = in_place;
        let latest = &current.release.latest;
        self.apply_crds(crds).await?;
        self.records.mark(&current.release, owner_labels).await?;
        self.records
            .label(
                self.release,
                latest.number,
                labels.onto(&latest.labels, owner_labels, latest.number),
            )
            .await?;
        if self.repair(&step.drift).await? || !latest.has(RevisionFlag::Ready) {
            self.await_ready(latest.number, &current.payload)
                .await
                .map_err(StepError::left)?;
        }
        Ok(())
    }

    /// Finishes what Helm left undone, so that the live objects are as it stored them.
    pub async fn read_back_and_repair(&self, payload: &Arc<Payload>) -> Result<()> {
        let subject = DriftSubject {
            release: self.release.clone(),
            payload: payload.clone(),
            ignore: self.options.ignore_drift.clone(),
        };
        for findings in find_drift(self.cluster, &[subject]).await? {
            self.repair(&findings.drift).await?;
        }
        Ok(())
    }

    /// Puts objects back as stored, with no hook. Returns whether there were any.
    async fn repair(&self, drift: &[Drift]) -> Result<bool> {
        let repairs = || drift.iter().filter_map(|it| it.repair.as_ref());
        if repairs().next().is_none() || self.options.drift != DriftPolicy::Repair {
            return Ok(false);
        }
        self.say("repairing");
        self.await_gone(
            drift
                .iter()
                .filter(|it| it.is_terminating)
                .map(|it| it.id.clone())
                .collect(),
        )
        .await?;
        self.safeguard(
            self.release,
            &[],
            &Vec::from_iter(repairs().map(|it| it.object.clone())),
        )
        .await?;
        let applied = repairs()
            .filter(|it| it.patch.is_none())
            .map(|it| &it.object);
        let (namespaces, others) = applied.partition(|it| it.id.is_namespace());
        self.establish(namespaces, HELM_MANAGER).await?;
        self.establish(others, HELM_MANAGER).await?;
        let patches = repairs().filter_map(|it| {
            Some(
                self.cluster
                    .merge(&it.object.id, it.patch.as_ref()?, HELM_MANAGER),
            )
        });
        try_join_all(patches).await?;
        Ok(true)
    }
}
