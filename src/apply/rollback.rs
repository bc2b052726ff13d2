//! Returns a release to an earlier revision, but not its CRDs or volumes.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::{OnSignal, Task};
use crate::cluster::{Crd, Detail, Object};
use crate::helm::ReleaseName;
use crate::patch::holds_data;
use crate::plan::differences;
use crate::release::{Edit, KeepMark, Milestone, holder};

impl Task<'_> {
    /// Rolls back, and waits until the old workloads are ready again.
    pub(super) async fn roll_back(&self, name: &ReleaseName, to: u32) -> Result<()> {
        let objects = self.revert(name, to).await?;
        self.await_reverted(&objects).await
    }

    /// Rolls back, and returns the release's objects.
    pub(super) async fn revert(&self, name: &ReleaseName, to: u32) -> Result<Vec<Object>> {
        let task = Task {
            on_signal: OnSignal::Finish,
            ..*self
        };
        task.persist(async || task.try_roll_back(name, to).await)
            .await
    }

    pub(super) async fn await_reverted(&self, objects: &[Object]) -> Result<()> {
        if self.waits && self.options.wait && !self.stop.is_cancelled() {
            self.await_workloads(objects, self.deadline()).await?;
        }
        Ok(())
    }

    async fn try_roll_back(&self, name: &ReleaseName, to: u32) -> Result<Vec<Object>> {
        let release = self
            .settle(name)
            .await?
            .with_context(|| format!("the release {name} is gone"))?;
        let number = release.latest.number;
        let (standing, latest, target) = tokio::try_join!(
            self.records.standing_objects(&release),
            self.records.payload(name, number),
            self.records.payload(name, to)
        )?;
        let target = self.retarget(name, to, target.objects, &standing).await?;
        // Helm deletes only what the latest manifest has, and Helm 3 fails on a live object that it lacks.
        let both: Vec<_> = standing.iter().chain(&target).cloned().collect();
        self.rewrite(name, number, |_| Edit::Leave, &both).await?;
        self.safeguard(name, number, &standing, &target).await?;
        self.records
            .label(name, number, [Milestone::RollingBack.at(number)])
            .await?;
        let _slot = self.slots.take(1).await?;
        self.say(&format!("rolling {name} back to revision {to}"));
        self.helm
            .rollback(name, to, self.conduct(latest.is_server_side))
            .await?;
        Ok(target)
    }

    /// Rewrites the target so that it leaves CRDs, volumes and other releases' objects as they are now.
    async fn retarget(
        &self,
        name: &ReleaseName,
        revision: u32,
        objects: Vec<Object>,
        standing: &[Object],
    ) -> Result<Vec<Object>> {
        let newer: HashMap<_, _> = standing.iter().map(|object| (&object.id, object)).collect();
        let moved_on = |object: &&Object| {
            Crd::is(&object.id)
                || (holds_data(&object.id)
                    && newer
                        .get(&object.id)
                        .is_none_or(|newer| newer.value != object.value))
        };
        let (heads, precious) = tokio::try_join!(
            self.cluster.existing(&objects, Detail::Metadata),
            self.cluster
                .existing(objects.iter().filter(moved_on), Detail::Whole)
        )?;
        let edit = |object: &Object| {
            let is_twin = |live: &&Object| live.id == object.id;
            if heads
                .iter()
                .find(is_twin)
                .and_then(|live| holder(&live.value))
                .is_some_and(|holder| holder != *name)
            {
                return Edit::Drop;
            }
            let Some(Object { value: live, .. }) = precious.iter().find(is_twin) else {
                return match KeepMark::of(&object.value) {
                    KeepMark::InTransit => Edit::Replace(KeepMark::None.onto(&object.value)),
                    _ => Edit::Leave,
                };
            };
            let mut manifest = match newer.get(&object.id) {
                Some(newer) if differences(newer, live).is_empty() => newer.value.clone(),
                None if Crd::is(&object.id) && !differences(object, live).is_empty() => {
                    return Edit::Drop;
                }
                _ => object.value.clone(),
            };
            if Crd::is(&object.id) && !Crd(&manifest).covers(Crd(live)) {
                manifest["spec"] = live["spec"].clone();
            }
            Edit::Replace(manifest)
        };
        self.rewrite(name, revision, edit, &[]).await?;
        Ok(self.records.payload(name, revision).await?.objects)
    }
}
