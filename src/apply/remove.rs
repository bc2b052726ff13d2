//! Uninstalls, leaving all that holds data, and purges that on request.

use anyhow::{Result, bail};
use futures::future::try_join_all;
use serde_json::json;
use tokio::time::Instant;

use super::event::Setback;
use super::{Aftermath, Operator, Outcome, Task, is_passing};
use crate::blueprint::Options;
use crate::cluster::{Backoff, Detail, Object};
use crate::helm::{History, ReleaseName};
use crate::patch::{KEEP, Role, holds_data};
use crate::plan::{Effect, Fate, Step};
use crate::release::{Edit, Milestone, Release, Status, holder};
use crate::render::hook_events;

/// The options that a release was last applied with, as far as an uninstall or a rollback needs them.
pub fn recorded_options(release: &Release) -> Options {
    // The limit on history is not recorded, so none is pruned until the next upgrade.
    let options = Options {
        history_max: Some(0),
        ..Options::default()
    };
    match release.latest.stamp() {
        Some(stamp) => Options {
            timeout: stamp.timeout,
            chart_hooks: stamp.hooks,
            ..options
        },
        None => options,
    }
}

/// The addon's options, or for one that has left the file, those that it was last applied with.
pub fn options_of(step: &Step<'_>) -> Options {
    match (step.wanted, &step.current) {
        (Some(addon), _) => addon.options.clone(),
        (None, Some(current)) => recorded_options(&current.release),
        (None, None) => Options::default(),
    }
}

impl Task<'_> {
    pub(super) async fn remove(&self) -> Result<(), Setback> {
        self.uninstall(self.release, History::Delete)
            .await
            .map_err(|error| Setback {
                error,
                aftermath: Aftermath::Left,
            })
    }

    /// Returns once the objects are gone, so that a controller outlives the objects that it must finalize.
    pub(super) async fn uninstall(&self, name: &ReleaseName, history: History) -> Result<()> {
        let deleted = self
            .persist(async || self.try_uninstall(name, history).await)
            .await?;
        self.await_gone(deleted).await
    }

    async fn try_uninstall(&self, name: &ReleaseName, history: History) -> Result<Vec<Object>> {
        let Some(release) = self.settle(name).await? else {
            return Ok(Vec::new());
        };
        if release.is_uninstalled() {
            if history == History::Delete {
                self.records.forget(&release).await?;
            }
            return Ok(Vec::new());
        }
        let number = release.latest.number;
        let (mut objects, payload) = tokio::try_join!(
            self.records.standing_objects(&release),
            self.records.payload(name, number)
        )?;
        let fates = self
            .shield(name, &objects.iter().collect::<Vec<_>>())
            .await?;
        // An uninstall reads keep marks from the latest manifest alone, and deletes nothing else.
        let edit = |object: &Object| match fates.get(&object.id) {
            Some(Fate::Held(_)) => Edit::Drop,
            None | Some(Fate::Deleted) if !holds_data(&object.id) => Edit::Leave,
            _ => {
                let mut kept = object.value.clone();
                Object::set_metadata(&mut kept, "annotations", json!({KEEP: "keep"}));
                Edit::Replace(kept)
            }
        };
        objects.retain(|object| fates.get(&object.id) == Some(&Fate::Deleted));
        self.rewrite(name, number, edit, &objects).await?;
        let failed =
            (release.latest.status == Status::Failed).then(|| Milestone::Failed.at(number));
        self.records
            .label(
                name,
                number,
                failed
                    .into_iter()
                    .chain([Milestone::Uninstalling.at(number)]),
            )
            .await?;
        let _slot = self.slots.take(1).await?;
        self.check_stop()?;
        self.say(&format!("uninstalling {name}"));
        let helm = self.helm.uninstall(name, history, self.conduct(false));
        let has_hooks = payload
            .hooks
            .iter()
            .flat_map(hook_events)
            .any(|event| event.ends_with("-delete"));
        match self.explaining(&payload.hooks, helm).await {
            Err(error) if has_hooks && !is_passing(&error) => bail!(
                "{error:#}\nhint: if the chart's delete hook cannot pass, `helm uninstall {} -n {} --no-hooks` now keeps the same data",
                name.name,
                name.namespace
            ),
            result => result?,
        }
        Ok(objects)
    }

    async fn await_gone(&self, mut objects: Vec<Object>) -> Result<()> {
        if !self.waits || self.stop.is_cancelled() {
            return Ok(());
        }
        let (deadline, mut backoff) = (self.deadline(), Backoff::polling());
        loop {
            let snapshot = self.cluster.read(&objects, Detail::Metadata).await?;
            let is_going =
                |live: serde_json::Value| live["metadata"]["deletionTimestamp"].is_string();
            objects.retain(|object| snapshot.get(&object.id).present().is_some_and(is_going));
            let Some(Object { id, .. }) = objects.first() else {
                return Ok(());
            };
            if Instant::now() >= deadline {
                bail!(
                    "{id} is still being deleted after {}\nhint: see its finalizers",
                    self.timeout()
                );
            }
            self.say(&format!("waiting for {id} to be deleted"));
            if self.pause(&mut backoff).await.is_err() {
                return Ok(());
            }
        }
    }

    async fn purge_step(&self, step: &Step<'_>) -> Result<()> {
        let purged = step
            .changes
            .iter()
            .filter(|change| change.effect == Effect::Purged && change.role != Role::Hook);
        let purged: Vec<_> = purged
            .map(|change| Object::named(change.id.clone()))
            .collect();
        if purged.is_empty() {
            return Ok(());
        }
        let snapshot = self.cluster.read(&purged, Detail::Metadata).await?;
        let is_former = |holder: &ReleaseName| {
            step.current
                .iter()
                .chain(&step.replaces)
                .any(|old| old.release.name == *holder)
        };
        let mut unclaimed = Vec::new();
        for object in purged {
            let Some(live) = snapshot.get(&object.id).present() else {
                continue;
            };
            // A step that was planned late may have taken it over.
            match holder(&live).filter(|holder| !is_former(holder)) {
                Some(other) if self.records.still_holds(&other, &object.id).await? => {}
                _ => unclaimed.push(object),
            }
        }
        try_join_all(
            unclaimed
                .iter()
                .map(|object| self.cluster.delete(&object.id)),
        )
        .await?;
        // Otherwise the next install would take over a volume or a CRD that is on its way out.
        self.await_gone(unclaimed).await
    }
}

impl Operator<'_> {
    /// Deletes what the plan showed as purged. It comes last, when nothing that is being removed can still need a CRD.
    pub(super) async fn purge(&self, steps: &[Step<'_>], outcomes: &mut [Outcome]) {
        for (step, outcome) in steps
            .iter()
            .zip(outcomes)
            .filter(|(_, outcome)| outcome.is_done())
        {
            let options = options_of(step);
            if let Err(error) = self.task(step, &options).purge_step(step).await {
                *outcome = Setback {
                    error,
                    aftermath: Aftermath::Left,
                }
                .into();
            }
        }
    }
}
