//! Returns a release to an earlier revision, but not its CRDs or volumes.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::apply::Executor;
use crate::apply::runner::{OnSignal, StepRunner};
use crate::object::{Object, ReleaseName};
use crate::plan::recorded_options;
use crate::release::{Edit, Payload, Release, RevisionFlag};

impl Executor<'_> {
    /// A rollback that no plan asked for.
    pub async fn roll_back(&self, addon: &str, release: &Release, to: u32) -> Result<()> {
        self.runner_for(addon, &release.name, &recorded_options(release))
            .roll_back(to)
            .await
    }
}

impl StepRunner<'_> {
    /// Rolls back, and waits until the old workloads are ready again.
    pub async fn roll_back(&self, to: u32) -> Result<()> {
        self.await_reverted(&self.revert(self.release, to).await?.objects)
            .await
    }

    /// Rolls back, and returns what the release then has.
    pub async fn revert(&self, name: &ReleaseName, to: u32) -> Result<Arc<Payload>> {
        let runner = StepRunner {
            on_signal: OnSignal::Finish,
            ..*self
        };
        runner
            .retry(async || runner.try_roll_back(name, to).await)
            .await
            .map(Arc::new)
    }

    pub async fn await_reverted(&self, objects: &[Object]) -> Result<()> {
        if self.waits && self.options.wait && !self.stop.is_cancelled() {
            self.await_workloads(objects, self.deadline()).await?;
        }
        Ok(())
    }

    async fn try_roll_back(&self, name: &ReleaseName, to: u32) -> Result<Payload> {
        let release = self
            .settle(name)
            .await?
            .with_context(|| format!("the release {name} is gone"))?;
        let (number, records) = (release.latest.number, self.records);
        let (standing, latest, target) = tokio::try_join!(
            records.standing_objects(&release),
            records.payload(name, number),
            records.payload(name, to)
        )?;
        let edits = self
            .replan
            .rollback_edits(self.transition(name, &standing, &target.objects))
            .await?;
        self.rewrite(
            name,
            to,
            |it| edits.get(&it.id).cloned().unwrap_or(Edit::Leave),
            &[],
        )
        .await?;
        let target = records.payload(name, to).await?;
        // Helm deletes only what the latest manifest has, and Helm 3 fails on a live object that it lacks.
        self.rewrite(
            name,
            number,
            |_| Edit::Leave,
            &[&standing[..], &target.objects].concat(),
        )
        .await?;
        self.safeguard_revision(name, number, &standing, &target.objects)
            .await?;
        records
            .label(name, number, [RevisionFlag::RollingBack.at(number)])
            .await?;
        let _slot = self.slots.take(1).await?;
        self.say(&format!("rolling {name} back to revision {to}"));
        self.helm
            .rollback(name, to, self.flags(latest.is_server_side))
            .await?;
        Ok(target)
    }
}
