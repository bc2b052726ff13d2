//! What an operator does to one addon by hand: suspend, resume, roll back, disown.

use anyhow::{Context, Result, bail};

use super::{OnSignal, Operator, Task, remove};
use crate::blueprint;
use crate::helm::ReleaseName;
use crate::plan::learn_secrets;
use crate::release::{Marks, Owner, Release};

/// An owned release, found by its addon's name. It need not be in the blueprint any more.
pub struct Incident<'a> {
    operator: &'a Operator<'a>,
    release: Release,
    marks: Marks,
}

impl<'a> Operator<'a> {
    pub async fn incident(&'a self, owner: &Owner, addon: &str) -> Result<Incident<'a>> {
        let releases = self
            .records
            .releases()
            .await?
            .into_iter()
            .filter(|release| !release.is_uninstalled());
        let mut owned: Vec<_> = releases
            .filter_map(|release| Some((release.marks_of(owner)?, release)))
            .collect();
        let Some(index) = owned.iter().position(|(marks, _)| marks.addon == addon) else {
            return Err(blueprint::unknown(
                "installed addon",
                addon,
                owned.iter().map(|(marks, _)| marks.addon.as_str()),
            )
            .into());
        };
        let (marks, release) = owned.swap_remove(index);
        release.check_format()?;
        Ok(Incident {
            operator: self,
            release,
            marks,
        })
    }
}

impl Incident<'_> {
    pub fn release(&self) -> &ReleaseName {
        &self.release.name
    }

    /// While it is suspended, apply leaves the addon alone.
    pub async fn set_suspended(&self, suspended: bool) -> Result<()> {
        self.operator
            .records
            .mark(
                &self.release,
                &Marks {
                    suspended,
                    ..self.marks.clone()
                },
            )
            .await
    }

    /// Lets go of the release, which stays installed.
    pub async fn disown(&self) -> Result<()> {
        self.operator.records.disown(&self.release).await
    }

    /// Suspends the addon, so that the next apply does not undo this, and rolls back. Returns the revision that it chose.
    pub async fn roll_back(&self, to: Option<u32>) -> Result<u32> {
        let (release, records) = (&self.release, self.operator.records);
        let history = || {
            release
                .revisions()
                .map(|revision| format!("{} ({})", revision.number, revision.status))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let target = match to {
            Some(number) => release
                .revisions()
                .find(|revision| revision.number == number),
            None => release.last_good(release.latest.number - 1),
        };
        let target = target.with_context(|| {
            let lacking = to.map_or("earlier good revision".to_owned(), |number| {
                format!("revision {number}")
            });
            format!(
                "{} has no {lacking} to roll back to\nhint: its revisions are {}",
                release.name,
                history()
            )
        })?;
        if target.number == release.latest.number {
            bail!(
                "{} is at revision {} already\nhint: its revisions are {}",
                release.name,
                target.number,
                history()
            );
        }
        for revision in [target, &release.latest] {
            // Helm's errors may quote either revision.
            learn_secrets(
                revision,
                &records.payload(&release.name, revision.number).await?,
            );
        }
        self.set_suspended(true).await?;
        let options = remove::recorded_options(release);
        let task = Task {
            operator: self.operator,
            release: &release.name,
            options: &options,
            addon: &self.marks.addon,
            spared: &[],
            on_signal: OnSignal::Stop,
        };
        task.roll_back(&release.name, target.number).await?;
        Ok(target.number)
    }
}
