//! Uninstalls, leaving all that holds data.

use anyhow::{Result, bail};
use futures::future::try_join_all;
use tokio::time::Instant;

use super::{Task, is_passing};
use crate::blueprint::Options;
use crate::cluster::{Backoff, Detail, Live, Object};
use crate::helm::ReleaseName;
use crate::patch::{ObjectId, holds_data};
use crate::plan::{Fate, Step};
use crate::release::{Edit, KeepMark, Milestone, Release, Status, holder};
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
    /// The release's records go last, so that the next apply takes up a removal that did not finish.
    pub(super) async fn remove(&self) -> Result<()> {
        let terminating = self.uninstall(self.release).await?;
        // An operator that goes next must outlive the resources that it finalizes.
        if !self.waits && !terminating.is_empty() && !terminating.iter().any(ObjectId::is_custom) {
            return Ok(());
        }
        self.await_gone(terminating).await?;
        match self.records.release(self.release).await? {
            Some(release) => self.records.forget(&release).await,
            None => Ok(()),
        }
    }

    /// Returns the objects that have yet to finish being deleted.
    pub(super) async fn uninstall(&self, name: &ReleaseName) -> Result<Vec<ObjectId>> {
        let deleted = self
            .persist(async || self.try_uninstall(name).await)
            .await?;
        let mut left = self.cluster.metadata_of(&deleted).await?;
        // Helm skips an object that has any resource policy, even `delete`. One that names no release was made anew.
        let is_skipped = |it: &Object| {
            !Object::is_terminating(&it.value) && holder(&it.value).as_ref() == Some(name)
        };
        try_join_all(
            left.iter()
                .filter(|it| is_skipped(it))
                .map(|it| self.cluster.delete(&it.id)),
        )
        .await?;
        left.retain(|it| is_skipped(it) || Object::is_terminating(&it.value));
        Ok(left.into_iter().map(|it| it.id).collect())
    }

    async fn try_uninstall(&self, name: &ReleaseName) -> Result<Vec<ObjectId>> {
        let Some(release) = self.settle(name).await? else {
            return Ok(Vec::new());
        };
        let number = release.latest.number;
        let (mut objects, payload) = tokio::try_join!(
            self.records.standing_objects(&release),
            self.records.payload(name, number)
        )?;
        let departures = self.shield(name, &Vec::from_iter(&objects)).await?;
        objects.retain(|object| {
            departures
                .get(&object.id)
                .is_some_and(|it| self.deletes(it))
        });
        let deleted = Vec::from_iter(objects.iter().map(|object| object.id.clone()));
        if release.is_uninstalled() {
            return Ok(deleted);
        }
        // An uninstall reads keep marks from the latest manifest alone, and deletes nothing else.
        let edit = |object: &Object| {
            let mark = match departures.get(&object.id) {
                Some(departure) if matches!(departure.fate, Fate::Held(_)) => return Edit::Drop,
                Some(departure) => self.mark_for(departure),
                None if holds_data(&object.id) => KeepMark::Lasting,
                None => KeepMark::None,
            };
            match mark {
                KeepMark::None if KeepMark::of(&object.value) != KeepMark::InTransit => Edit::Leave,
                mark => Edit::Replace(mark.onto(&object.value)),
            }
        };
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
        let helm = self.helm.uninstall(name, self.conduct(false));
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
        Ok(deleted)
    }

    /// Waits until none of these objects is being deleted.
    pub(super) async fn await_gone(&self, ids: Vec<ObjectId>) -> Result<()> {
        let mut objects = Vec::from_iter(ids.into_iter().map(Object::named));
        let (deadline, mut backoff) = (self.deadline(), Backoff::polling());
        while !objects.is_empty() {
            let snapshot = self.cluster.read(&objects, Detail::Metadata).await?;
            let obstacle = |Object { id, .. }: &Object| match snapshot.get(id) {
                Live::Present(live) if Object::is_terminating(&live) => Some(format!(
                    "{id} is still being deleted after {}\nhint: it waits for the finalizers {}",
                    self.timeout(),
                    live["metadata"]["finalizers"]
                )),
                Live::Unreadable(why) => Some(format!("cannot tell whether {id} is gone: {why}")),
                Live::Present(_) | Live::Absent => None,
            };
            objects.retain(|object| obstacle(object).is_some());
            if let Some(first) = objects.first() {
                if Instant::now() >= deadline {
                    bail!(obstacle(first).unwrap_or_default());
                }
                self.say(&format!("waiting for {} to be deleted", first.id));
                self.pause(&mut backoff).await?;
            }
        }
        Ok(())
    }
}
