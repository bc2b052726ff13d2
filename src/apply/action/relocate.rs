//! Moves an addon to another release, and brings the old one back if that fails.

use anyhow::{Context, Result, anyhow};

use crate::apply::action::remove::RecordsAfterRemoval;
use crate::apply::event::StepError;
use crate::apply::runner::{OnSignal, StepRunner};
use crate::apply::{Interrupted, Recovery};
use crate::blueprint::Options;
use crate::object::{HELM_MANAGER, Object};
use crate::plan::{RenderedRelease, Step, recorded_options};
use crate::release::StoredRelease;

impl StepRunner<'_> {
    /// The old release keeps its history until the new one is ready, so even a later run can restore it.
    pub async fn relocate(&self, step: &Step, new: &RenderedRelease) -> Result<(), StepError> {
        self.prepare(new).await?;
        self.check_stop()?;
        let runner = StepRunner {
            on_signal: OnSignal::Finish,
            ..*self
        };
        let moved = async {
            for old @ StoredRelease { release, .. } in &new.from.replaced {
                let (name, mut options) = (&release.name, recorded_options(release));
                options.chart_hooks = new.runs_delete_hooks_of(old, &self.release.namespace);
                let runner = StepRunner {
                    options: &options,
                    spared: &new.handed_over,
                    ..runner
                };
                runner.await_gone(runner.uninstall(name).await?).await?;
            }
            StepRunner {
                on_signal: OnSignal::FinishHelm,
                ..runner
            }
            .release_and_await(step, new)
            .await
        };
        let Err(error) = moved.await else {
            for old in &new.from.replaced {
                self.records
                    .forget(&self.existing(&old.release.name).await?)
                    .await?;
            }
            return Ok(());
        };
        // Only a failure says where it left the addon.
        let error = match error.is::<Interrupted>() {
            true => anyhow!("it was interrupted before the new release was ready"),
            false => error,
        };
        Err(StepError::recovered(error, runner.restore(new).await))
    }

    async fn restore(&self, new: &RenderedRelease) -> Result<Recovery> {
        let new_objects = &new.rendered.objects;
        let is_shared = |old: &&Object| new_objects.iter().any(|it| it.id == old.id);
        let mut others = new.adoptions.clone();
        for StoredRelease { release, payload } in &new.from.replaced {
            others.retain(|adoption| payload.objects.iter().all(|it| it.id != adoption.id));
            for object in payload.objects.iter().filter(is_shared) {
                if self.cluster.can_update_to(object, HELM_MANAGER).await? {
                    self.adopt(&release.name, [&object.id]).await?;
                }
            }
        }
        self.give_back(&others).await?;
        // The new release goes first, or it would later delete what the two share.
        let options = &Options {
            chart_hooks: false,
            ..self.options.clone()
        };
        let spared = &Vec::from_iter(others.into_iter().map(|it| it.id));
        StepRunner {
            options,
            spared,
            ..*self
        }
        .remove(&[], RecordsAfterRemoval::Deleted)
        .await?;
        let mut restored = Vec::new();
        for StoredRelease { release, payload } in &new.from.replaced {
            let name = &release.name;
            let release = self
                .settle(name)
                .await?
                .with_context(|| format!("the release {name} is gone"))?;
            let Some(good) = release.last_good(u32::MAX) else {
                continue;
            };
            self.adopt(
                name,
                payload.objects.iter().filter(is_shared).map(|it| &it.id),
            )
            .await?;
            let payload = self.revert(name, good.number, new_objects).await?;
            self.unset_leftovers(new_objects, &payload.applied_objects())
                .await?;
            let runner = StepRunner {
                on_signal: OnSignal::Stop,
                ..*self
            };
            runner.await_reverted(&payload.objects).await?;
            restored.push(name.clone());
        }
        Ok(Recovery::Restored(restored))
    }
}
