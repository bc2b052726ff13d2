//! What a person does to one addon by hand: suspend, resume, roll back, disown.

use anyhow::{Result, bail};

use super::journal::Journal;
use super::{Run, Session};
use crate::apply::{Executor, Interrupted};
use crate::blueprint;
use crate::error::Diagnostic;
use crate::object::{Read, ReleaseName};
use crate::plan::{Intent, rollback_options};
use crate::release::{
    ChangeRecord, Release, Revision, RunAction, RunCommand, RunOutcome, learn_secrets,
};

#[derive(Debug, Clone, Copy)]
pub enum Intervention {
    /// While it is suspended, apply leaves the addon alone.
    Suspend,
    Resume,
    /// To this revision, or the last good one. It suspends the addon too, so that the next apply does not undo this.
    RollBack(Option<u32>),
    /// Lets go of the release, which stays installed.
    Disown,
}

/// What an intervention did.
pub struct Intervened {
    pub release: ReleaseName,
    /// The revision that it rolled back to.
    pub revision: Option<u32>,
}

impl Session {
    /// The `addon` is found by its release, so it need not be in the blueprint any more.
    pub async fn intervene(
        &self,
        addon: &str,
        intervention: Intervention,
        reason: Option<&str>,
        run: Run<'_>,
    ) -> Result<Intervened> {
        let work = async |executor: &Executor<'_>| {
            let (releases, history) = tokio::join!(self.records.releases(), self.stored_history());
            let (releases, history) = (
                releases?,
                history.unwrap_or_else(|error| Read::Unreadable(format!("{error:#}"))),
            );
            let release = self.release_of(addon, intervention, &releases)?;
            let (command, action) = match intervention {
                Intervention::Suspend => (RunCommand::Suspend, RunAction::Suspend),
                Intervention::Resume => (RunCommand::Resume, RunAction::Resume),
                Intervention::RollBack(_) => (RunCommand::Rollback, RunAction::Rollback),
                Intervention::Disown => (RunCommand::Disown, RunAction::Disown),
            };
            let mut change = ChangeRecord::new(addon, action, Some(release));
            if let Intervention::RollBack(to) = intervention {
                let target = rollback_target(release, to)?;
                for (revision, version) in [
                    (target, &mut change.new_version),
                    (&release.latest, &mut change.old_version),
                ] {
                    // Helm's errors may quote either revision.
                    let payload = self.records.payload(&release.name, revision.number).await?;
                    learn_secrets(revision, &payload, false, self.secrets());
                    *version = self.storable_version(Some(&payload.version));
                }
                change.restored = Some(target.id());
            }
            let revision = change.restored.as_ref().map(|it| it.number);
            let mut journal = Journal::new(self, history, run.events);
            journal.catch_up(&[release]).await?;
            let mut record = self.new_record(command, reason, vec![change]).await;
            journal.begin(&record).await;
            let act = async {
                match intervention {
                    Intervention::Disown => self.records.disown(release).await?,
                    _ => {
                        self.records
                            .set_suspended(release, !matches!(intervention, Intervention::Resume))
                            .await?
                    }
                }
                match revision {
                    Some(revision) => {
                        let options = rollback_options(release, addon, &self.desired);
                        executor.roll_back(addon, release, revision, &options).await
                    }
                    None => Ok(()),
                }
            };
            let result = act.await;
            record.outcome = match &result {
                Ok(()) => RunOutcome::Done,
                Err(error) if error.is::<Interrupted>() => RunOutcome::Interrupted,
                Err(_) => RunOutcome::Failed,
            };
            record
                .changes
                .iter_mut()
                .for_each(|it| it.outcome = record.outcome);
            journal.end(record, false).await;
            result.map(|()| Intervened {
                release: release.name.clone(),
                revision,
            })
        };
        self.locked(&Intent::default(), &run, work).await
    }

    fn release_of<'a>(
        &self,
        addon: &str,
        intervention: Intervention,
        releases: &'a [Release],
    ) -> Result<&'a Release> {
        // An install that was undone stays suspended by its records.
        let counts = |it: &&Release| {
            !it.is_uninstalled()
                || (it.is_suspended() && matches!(intervention, Intervention::Resume))
        };
        let owned = Vec::from_iter(
            releases
                .iter()
                .filter(counts)
                .filter_map(|it| Some((it.owner_labels_of(&self.site.owner)?.addon, it))),
        );
        let Some((_, release)) = owned.iter().find(|(name, _)| name == addon) else {
            bail!(blueprint::unknown(
                "installed addon",
                addon,
                owned.iter().map(|(name, _)| name.as_str())
            ));
        };
        release.check_format()?;
        Ok(release)
    }
}

fn rollback_target(release: &Release, to: Option<u32>) -> Result<&Revision> {
    let history = Vec::from_iter(
        release
            .revisions()
            .map(|it| format!("{} ({})", it.number, it.status)),
    )
    .join(", ");
    let refusal = |why: String| {
        Diagnostic::new(format!("{} {why}", release.name))
            .hint(format!("its revisions are {history}"))
    };
    let target = match to {
        Some(number) => release.revision(number),
        None => release.last_good(release.latest.number - 1),
    };
    let lacking = to.map_or("earlier good revision".to_owned(), |number| {
        format!("revision {number}")
    });
    let target = target.ok_or_else(|| refusal(format!("has no {lacking} to roll back to")))?;
    if target.number == release.latest.number {
        bail!(refusal(format!("is at revision {} already", target.number)));
    }
    Ok(target)
}
