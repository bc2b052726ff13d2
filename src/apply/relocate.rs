//! Moves an addon to another release, and brings the old one back if that fails.

use anyhow::{Context, Result};

use super::event::Setback;
use super::{Aftermath, Interrupted, Task, remove};
use crate::blueprint::Options;
use crate::helm::History;
use crate::plan::{Deployment, Step};

impl Task<'_> {
    /// The old release keeps its history until the new one is ready, so even a later run can restore it.
    pub(super) async fn relocate(
        &self,
        step: &Step<'_>,
        deployment: &Deployment<'_>,
    ) -> Result<(), Setback> {
        self.prepare(step, deployment).await?;
        self.check_stop()?;
        let task = Task {
            must_finish: true,
            ..*self
        };
        let moved = async {
            for old in &step.replaces {
                let options = remove::recorded_options(&old.release);
                Task {
                    options: &options,
                    ..task
                }
                .uninstall(&old.release.name, History::Keep)
                .await?;
            }
            task.release_and_await(step, deployment).await
        };
        match moved.await {
            Ok(()) => {
                for old in &step.replaces {
                    self.records
                        .forget(&self.existing(&old.release.name).await?)
                        .await?;
                }
                Ok(())
            }
            Err(error) if error.is::<Interrupted>() => Err(error.into()),
            Err(error) => {
                let aftermath = task
                    .restore(step, deployment)
                    .await
                    .unwrap_or_else(|error| Aftermath::Stranded(format!("{error:#}")));
                Err(Setback { error, aftermath })
            }
        }
    }

    async fn restore(&self, step: &Step<'_>, deployment: &Deployment<'_>) -> Result<Aftermath> {
        // The new release goes first, or it would later delete what the two share.
        let no_hooks = Options {
            chart_hooks: false,
            ..self.options.clone()
        };
        Task {
            options: &no_hooks,
            ..*self
        }
        .uninstall(self.release, History::Delete)
        .await?;
        let mut restored = Vec::new();
        for old in &step.replaces {
            let name = &old.release.name;
            let release = self
                .settle(name)
                .await?
                .with_context(|| format!("the release {name} is gone"))?;
            let Some(good) = release.last_good(u32::MAX) else {
                continue;
            };
            let shared = old.payload.objects.iter().filter(|object| {
                deployment
                    .rendered
                    .objects
                    .iter()
                    .any(|new| new.id == object.id)
            });
            self.take(
                name,
                &Vec::from_iter(shared.map(|object| object.id.clone())),
            )
            .await?;
            self.roll_back(name, good.number).await?;
            restored.push(name.clone());
        }
        Ok(Aftermath::Restored(restored))
    }
}
