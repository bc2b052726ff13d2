//! Returns a release to an earlier revision, but not its CRDs or volumes.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::apply::Executor;
use crate::apply::operation::HelmOperation;
use crate::apply::runner::{OnSignal, StepRunner};
use crate::apply::verify::StartingPoint;
use crate::apply::wait::Awaited;
use crate::blueprint::Options;
use crate::object::{Object, ReleaseName};
use crate::observe::health::judged;
use crate::plan::PendingWrites;
use crate::release::{Edit, Payload, Release, RevisionFlag};

impl Executor<'_> {
    /// A rollback that no plan asked for.
    pub async fn roll_back(
        &self,
        addon: &str,
        release: &Release,
        to: u32,
        options: &Options,
    ) -> Result<()> {
        self.runner_for(addon, &release.name, options)
            .roll_back(to)
            .await
    }
}

impl StepRunner<'_> {
    /// Rolls back, and waits until the old workloads are ready again.
    pub async fn roll_back(&self, to: u32) -> Result<()> {
        self.await_reverted(&self.revert(self.release, to, &[]).await?.objects)
            .await
    }

    /// Rolls back, and returns what the release then has. `abandoned` is what another release has since made of its objects.
    pub async fn revert(
        &self,
        name: &ReleaseName,
        to: u32,
        abandoned: &[Object],
    ) -> Result<Payload> {
        let runner = StepRunner {
            release: name,
            on_signal: OnSignal::Finish,
            ..*self
        };
        let mut target = self.records.payload(name, to).await?;
        target.hooks.retain(|_| self.options.chart_hooks);
        let operation = HelmOperation::new(
            name,
            &target.objects,
            ["pre-rollback", "post-rollback"],
            &target.hooks,
        );
        let (payload, start) = runner
            .see_through(&operation, async |runner| {
                runner.try_roll_back(name, to, abandoned).await
            })
            .await?;
        runner.verify(&start, &payload).await?;
        if let Some(owed) = operation.owed_hooks() {
            runner.run_hooks(&owed, None).await?;
        }
        Ok(payload)
    }

    pub async fn await_reverted(&self, objects: &[Object]) -> Result<()> {
        if self.waits && self.options.wait && !self.stop.is_cancelled() {
            let workloads = judged(objects, self.options, &self.release.namespace);
            self.await_objects(workloads, Awaited::Workloads, self.deadline())
                .await?;
        }
        if self.waits && !self.stop.is_cancelled() {
            self.end_overlap(&self.overlapping(objects).await?, self.deadline())
                .await?;
        }
        Ok(())
    }

    async fn try_roll_back(
        &self,
        name: &ReleaseName,
        to: u32,
        abandoned: &[Object],
    ) -> Result<(Payload, StartingPoint)> {
        let release = self
            .settle(name)
            .await?
            .with_context(|| format!("the release {name} is gone"))?;
        let (number, records) = (release.latest.number, self.records);
        self.finish_recreation(
            &release,
            &records
                .payload(name, release.base().number)
                .await?
                .successors,
        )
        .await?;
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
        let (target, revisions) = tokio::try_join!(
            records.payload(name, to),
            self.standing_payloads(&release, None)
        )?;
        let abandoned = Payload {
            objects: abandoned.to_vec(),
            ..Payload::default()
        };
        let written_by_helm = [&revisions[..], &[abandoned.into()]].concat();
        let live = self
            .live_values(&written_by_helm, &target.objects, true)
            .await?;
        // The live values that the target had in its own time are no more.
        let carry = |object: &Object| match target
            .objects
            .iter()
            .zip(&live.objects)
            .find(|(it, _)| it.id == object.id)
        {
            Some((own, applied)) if !Arc::ptr_eq(&own.value, &applied.value) => Edit::Carry {
                rendered: Value::clone(&own.value),
                applied: Value::clone(&applied.value),
            },
            _ if target.with_live_values.iter().any(|it| it.id == object.id) => {
                Edit::Replace(Value::clone(&object.value))
            }
            _ => Edit::Leave,
        };
        self.rewrite(name, to, carry, &[]).await?;
        let target = records.payload(name, to).await?;
        // Helm deletes only what the latest manifest has, and Helm 3 fails on a live object that it lacks.
        self.rewrite(
            name,
            number,
            |_| Edit::Leave,
            &[&standing[..], &target.objects].concat(),
        )
        .await?;
        self.safeguard_revision(name, number, &standing, &live.objects)
            .await?;
        records
            .label(name, number, [RevisionFlag::RollingBack.at(number)])
            .await?;
        let _slot = self.slots.take(1).await?;
        let was_server_side =
            latest.is_server_side && self.helm.version().await?.can_apply_server_side();
        let (method, from) = (
            self.options.apply_method(was_server_side, &live.objects),
            records.payload(name, number).await?.applied_objects(),
        );
        let update = PendingWrites {
            is_rollback: true,
            ..self.update(method, &from, &live.objects)
        };
        self.make_way(update, Some(&release), number).await?;
        self.say(&format!("rolling {name} back to revision {to}"));
        self.helm.rollback(name, to, self.flags(method)).await?;
        Ok((
            target,
            StartingPoint {
                revisions,
                existing: live.existing,
            },
        ))
    }
}
