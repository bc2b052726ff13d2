//! Moves an addon to another release, and brings the old one back if that fails.

use anyhow::{Context, Result};
use futures::future::try_join_all;

use super::event::Setback;
use super::{Aftermath, Interrupted, OnSignal, Task, remove};
use crate::blueprint::Options;
use crate::cluster::Object;
use crate::patch::ObjectId;
use crate::plan::{Deployment, Step};
use crate::release::HELM_MANAGER;

impl Task<'_> {
    /// The old release keeps its history until the new one is ready, so even a later run can restore it.
    pub(super) async fn relocate(
        &self,
        step: &Step<'_>,
        deployment: &Deployment<'_>,
    ) -> Result<(), Setback> {
        self.prepare(step, deployment).await?;
        let mut in_place = Vec::new();
        for old in &step.replaces {
            in_place.push(
                self.updatable(&old.payload.objects, &deployment.rendered.objects)
                    .await?,
            );
        }
        self.check_stop()?;
        let task = Task {
            on_signal: OnSignal::Finish,
            ..*self
        };
        let moved = async {
            for (old, in_place) in step.replaces.iter().zip(in_place) {
                let (name, mut options) =
                    (&old.release.name, remove::recorded_options(&old.release));
                // A delete hook would tear down what goes on running under the new name.
                options.chart_hooks &=
                    in_place.is_empty() || name.namespace != self.release.namespace;
                let spared = [self.spared, &in_place].concat();
                let task = Task {
                    options: &options,
                    spared: &spared,
                    ..task
                };
                task.await_gone(task.uninstall(name).await?).await?;
            }
            Task {
                on_signal: OnSignal::FinishHelm,
                ..task
            }
            .release_and_await(step, deployment)
            .await
        };
        let Err(error) = moved.await else {
            for old in &step.replaces {
                self.records
                    .forget(&self.existing(&old.release.name).await?)
                    .await?;
            }
            return Ok(());
        };
        let restored = task.restore(step, deployment).await;
        let aftermath = restored.unwrap_or_else(|error| Aftermath::Stranded(format!("{error:#}")));
        // Only a failure says where it left the addon.
        let error = match error.is::<Interrupted>() {
            true => anyhow::anyhow!("it was interrupted before the new release was ready"),
            false => error,
        };
        Err(Setback { error, aftermath })
    }

    /// The objects in both lists that Kubernetes lets become what `to` says. The others are deleted and made anew.
    async fn updatable(&self, from: &[Object], to: &[Object]) -> Result<Vec<ObjectId>> {
        let shared = Vec::from_iter(
            to.iter()
                .filter(|new| from.iter().any(|old| old.id == new.id)),
        );
        let verdicts = try_join_all(
            shared
                .iter()
                .map(|it| self.cluster.can_update_to(it, HELM_MANAGER)),
        )
        .await?;
        Ok(Vec::from_iter(
            shared
                .iter()
                .zip(verdicts)
                .filter(|(_, can)| *can)
                .map(|(it, _)| it.id.clone()),
        ))
    }

    async fn restore(&self, step: &Step<'_>, deployment: &Deployment<'_>) -> Result<Aftermath> {
        let new_objects = &deployment.rendered.objects;
        let mut others = deployment.takes.clone();
        for old in &step.replaces {
            others.retain(|take| old.payload.objects.iter().all(|it| it.id != take.id));
            self.take(
                &old.release.name,
                &self.updatable(new_objects, &old.payload.objects).await?,
            )
            .await?;
        }
        self.give_back(&others).await?;
        // The new release goes first, or it would later delete what the two share.
        let no_hooks = Options {
            chart_hooks: false,
            ..self.options.clone()
        };
        let spared = Vec::from_iter(others.into_iter().map(|take| take.id));
        Task {
            options: &no_hooks,
            spared: &spared,
            ..*self
        }
        .remove()
        .await?;
        let mut restored = Vec::new();
        for old in &step.replaces {
            let (name, objects) = (&old.release.name, &old.payload.objects);
            let release = self
                .settle(name)
                .await?
                .with_context(|| format!("the release {name} is gone"))?;
            let Some(good) = release.last_good(u32::MAX) else {
                continue;
            };
            let shared = objects
                .iter()
                .map(|it| &it.id)
                .filter(|id| new_objects.iter().any(|new| new.id == **id));
            self.take(name, shared).await?;
            let objects = self.revert(name, good.number).await?;
            self.unset_leftovers(new_objects, &objects).await?;
            let task = Task {
                release: name,
                on_signal: OnSignal::Stop,
                ..*self
            };
            task.find_and_repair(&objects).await?;
            Task {
                on_signal: OnSignal::Stop,
                ..*self
            }
            .await_reverted(&objects)
            .await?;
            restored.push(name.clone());
        }
        Ok(Aftermath::Restored(restored))
    }
}
