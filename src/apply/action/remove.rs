//! Uninstalls, leaving all that holds data.

use anyhow::{Result, bail};
use futures::future::try_join_all;

use crate::apply::operation::HelmOperation;
use crate::apply::runner::StepRunner;
use crate::blueprint::HookEvent;
use crate::error::Diagnostic;
use crate::helm::HelmError;
use crate::object::{ApplyMethod, Object, ObjectId, ReleaseName, holder, hook_events};
use crate::release::{RevisionFlag, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RecordsAfterRemoval {
    Deleted,
    /// They are what says that the addon is suspended.
    Kept,
}

impl StepRunner<'_> {
    /// The release's records go last, so that the next apply takes up a removal that did not finish.
    pub async fn remove(
        &self,
        delete_first: &[ObjectId],
        records: RecordsAfterRemoval,
    ) -> Result<()> {
        self.await_gone(self.delete_unless_held(delete_first).await?)
            .await?;
        let terminating = self.uninstall(self.release).await?;
        // An operator that goes next must outlive the resources that it finalizes.
        if !self.waits && !terminating.is_empty() && !terminating.iter().any(ObjectId::is_custom) {
            return Ok(());
        }
        self.await_gone(terminating).await?;
        self.run_commands(HookEvent::PostRemove).await?;
        match self.records.release(self.release).await? {
            Some(release) if records == RecordsAfterRemoval::Deleted => {
                self.records.forget(&release).await
            }
            _ => Ok(()),
        }
    }

    /// Another blueprint may have adopted it since the plan was made, under a lock of its own.
    pub async fn disown(&self) -> Result<()> {
        match self.records.release(self.release).await? {
            Some(release) if release.owner_labels_of(self.owner).is_some() => {
                self.records.disown(&release).await
            }
            _ => Ok(()),
        }
    }

    /// Returns the objects that have yet to finish being deleted.
    pub async fn uninstall(&self, name: &ReleaseName) -> Result<Vec<ObjectId>> {
        let release = self
            .records
            .release(name)
            .await?
            .filter(|it| self.options.chart_hooks && !it.is_uninstalled());
        let hooks = match release {
            Some(release) => {
                self.records
                    .payload(name, release.latest.number)
                    .await?
                    .hooks
            }
            None => Vec::new(),
        };
        let operation = HelmOperation::new(name, &[], ["pre-delete", "post-delete"], &hooks);
        let deleted = self
            .see_through(&operation, async |runner| runner.try_uninstall(name).await)
            .await?;
        if let Some(owed) = operation.owed_hooks() {
            self.run_hooks(&owed, None).await?;
        }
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
        let safeguards = self.safeguard(name, &objects, &[]).await?;
        objects.retain(|object| safeguards.deleted.iter().any(|it| it.id == object.id));
        let deleted = Vec::from_iter(objects.iter().map(|object| object.id.clone()));
        if release.is_uninstalled() {
            return Ok(deleted);
        }
        // An uninstall deletes only what the latest manifest has.
        self.rewrite(name, number, |it| safeguards.uninstall_edit(it), &objects)
            .await?;
        let failed =
            (release.latest.status == Status::Failed).then(|| RevisionFlag::Failed.at(number));
        self.records
            .label(
                name,
                number,
                failed
                    .into_iter()
                    .chain([RevisionFlag::Uninstalling.at(number)]),
            )
            .await?;
        let _slot = self.slots.take(1).await?;
        self.check_stop()?;
        self.say(&format!("uninstalling {name}"));
        let helm = self
            .helm
            .uninstall(name, self.flags(ApplyMethod::ClientSide));
        let has_hooks = payload
            .hooks
            .iter()
            .flat_map(hook_events)
            .any(|event| event.ends_with("-delete"));
        match self.explaining(&payload.hooks, helm).await {
            Err(error) if HelmError::is(&error, HelmError::is_not_deleted) => {
                // The server says why, if the cause lasts. Otherwise Helm is tried again.
                try_join_all(deleted.iter().map(|id| self.cluster.delete(id))).await?;
                return Err(error);
            }
            Err(error) if has_hooks && !HelmError::is(&error, HelmError::is_transient) => bail!(Diagnostic::new(format!("{error:#}")).hint(format!("if the chart's delete hook cannot pass, `helm uninstall {} -n {} --no-hooks` now keeps the same data", name.name, name.namespace))),
            result => result?,
        }
        Ok(deleted)
    }
}
