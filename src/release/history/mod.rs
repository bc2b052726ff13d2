//! The latest runs of one owner on one cluster.
//!
//! These types are the stored format, which `docs/architecture.md` gives. No text of an error is among it, since
//! that may quote a secret.

mod store;

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Release, Revision, RevisionFlag};
use crate::git::Commit;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    /// The one that was applied last, even if that changed nothing.
    pub commit: Option<Commit>,
    /// By the addons that have changed. Each has its own, since a run with a selection watches only some.
    pub soaks: BTreeMap<String, Soak>,
    /// Oldest first.
    pub runs: Vec<RunRecord>,
}

/// How far an addon is in showing that its last change is sound.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Soak {
    /// It has yet to be seen healthy.
    Due,
    HealthySince(Timestamp),
}

/// One command's changes to one cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunRecord {
    /// The same on each cluster. `None` for a revision that was made by hand.
    pub id: Option<String>,
    pub command: RunCommand,
    /// By the server's clock.
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
    #[serde(flatten)]
    pub origin: RunOrigin,
    pub reason: Option<String>,
    /// The id of the run that it goes back on.
    pub undoes: Option<String>,
    pub outcome: RunOutcome,
    pub has_changed_namespaces: bool,
    pub changes: Vec<ChangeRecord>,
}

/// Who began a run, and from what.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunOrigin {
    pub who: Option<String>,
    /// The Kubernetes user.
    pub account: Option<String>,
    pub commit: Option<Commit>,
    pub dirty: bool,
    pub job_url: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunCommand {
    Apply,
    Destroy,
    Purge,
    Rollback,
    Suspend,
    Resume,
    Disown,
    /// Not bctl's.
    Helm,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunOutcome {
    /// It is still running, or it died and no run has come since.
    Unfinished,
    Done,
    Failed,
    Interrupted,
    /// Only of a change.
    Skipped,
    /// Only of a change: it failed, and the addon is as it was before.
    RolledBack,
}

/// What a run did to one addon.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeRecord {
    pub addon: String,
    pub action: RunAction,
    pub outcome: RunOutcome,
    pub old_version: Option<String>,
    pub new_version: Option<String>,
    /// The latest revision when the run began.
    pub found: Option<RevisionId>,
    /// The one that was in service, and that an undo returns to.
    pub from: Option<RevisionId>,
    /// The last that the run made.
    pub to: Option<RevisionId>,
    /// The one that `to` is a copy of, if it is a rollback.
    pub restored: Option<RevisionId>,
    pub has_adopted_objects: bool,
    pub side_effects: Vec<SideEffect>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunAction {
    Install,
    Upgrade,
    Move,
    Adopt,
    Repair,
    Relabel,
    Rollback,
    Disown,
    Remove,
    Purge,
    Suspend,
    Resume,
    /// A revision that bctl did not make.
    ByHand,
}

/// What no rollback takes back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SideEffect {
    Crds,
    Hooks,
    Purge,
    Adoption,
}

/// A release that is installed again counts from 1 again, so a number alone could be another revision's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RevisionId {
    pub number: u32,
    /// That of Helm's record.
    pub uid: String,
}

impl fmt::Display for RunCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Revision {
    pub fn id(&self) -> RevisionId {
        RevisionId {
            number: self.number,
            uid: self.uid.clone(),
        }
    }
}

impl Release {
    pub fn revision(&self, number: u32) -> Option<&Revision> {
        self.revisions().find(|it| it.number == number)
    }

    /// Whether bctl made the revision, or found it equal to what it would make.
    fn is_by_bctl(&self, revision: &Revision) -> bool {
        let before = revision
            .number
            .checked_sub(1)
            .and_then(|it| self.revision(it));
        revision.has(RevisionFlag::Made)
            || before.is_some_and(|it| it.has(RevisionFlag::RollingBack))
    }
}

impl ChangeRecord {
    /// For a change that starts from this release.
    pub fn new(addon: &str, action: RunAction, release: Option<&Release>) -> Self {
        let deployed = release.filter(|it| it.was_ever_deployed());
        let from = deployed.map(|it| match it.base() {
            base if base.status == super::Status::Deployed => base,
            base => it.last_good(u32::MAX).unwrap_or(base),
        });
        Self {
            addon: addon.into(),
            action,
            outcome: RunOutcome::Unfinished,
            old_version: None,
            new_version: None,
            found: release.map(|it| it.latest.id()),
            from: from.map(Revision::id),
            to: None,
            restored: None,
            has_adopted_objects: false,
            side_effects: Vec::new(),
        }
    }

    /// Its addon's release among those of the owner. Of the two halves of a move, that is the installed one.
    pub fn release<'a, R: std::ops::Deref<Target = Release>>(
        &self,
        owned: &'a [R],
    ) -> Option<&'a R> {
        let own = owned.iter().filter(|it| {
            it.owner_labels()
                .is_some_and(|labels| labels.addon == self.addon)
        });
        own.min_by_key(|it| it.is_uninstalled())
    }

    /// Notes the revision that it made, if any. No other run may have come since.
    pub fn read_back(&mut self, owned: &[&Release]) {
        let makes_revisions = matches!(
            self.action,
            RunAction::Install | RunAction::Upgrade | RunAction::Move | RunAction::Rollback
        );
        self.to = self
            .release(owned)
            .filter(|_| makes_revisions)
            .and_then(|release| {
                let mut newer = release
                    .revisions()
                    .take_while(|it| Some(it.id()) != self.found);
                newer.find(|it| release.is_by_bctl(it)).map(Revision::id)
            });
    }
}

impl RunRecord {
    /// Stands among the addons for a change to `spec.namespaces`.
    pub const NAMESPACES: &str = "(namespaces)";

    /// All that it gives a soak to serve.
    pub fn soaking(&self) -> impl Iterator<Item = String> {
        let changes = self.changes.iter().filter(|it| {
            !matches!(
                it.action,
                RunAction::Suspend | RunAction::Resume | RunAction::Disown
            )
        });
        changes
            .map(|it| it.addon.clone())
            .chain(self.has_changed_namespaces.then(|| Self::NAMESPACES.into()))
    }
}

impl History {
    pub fn run(&self, id: &str) -> Option<&RunRecord> {
        self.runs.iter().rfind(|it| it.id.as_deref() == Some(id))
    }

    /// Adds a run, or replaces what was recorded of it.
    pub fn put(&mut self, run: RunRecord) {
        match self
            .runs
            .iter_mut()
            .rfind(|it| it.id.is_some() && it.id == run.id)
        {
            Some(earlier) => *earlier = run,
            None => self.runs.push(run),
        }
    }

    /// The revision that this one is a copy of, through any number of rollbacks, or else itself.
    pub fn origin<'a>(&'a self, revision: &'a RevisionId) -> &'a RevisionId {
        let newest_first = self.runs.iter().rev().flat_map(|it| &it.changes);
        newest_first.fold(revision, |revision, change| match &change.restored {
            Some(restored) if change.to.as_ref() == Some(revision) => restored,
            _ => revision,
        })
    }

    /// The revisions that were made by hand while bctl had the release, and that it does not list yet.
    pub fn unlisted<'a>(&self, release: &'a Release) -> Vec<&'a Revision> {
        let is_listed = |it: &Revision| {
            self.runs
                .iter()
                .flat_map(|run| &run.changes)
                .any(|change| change.to == Some(it.id()))
        };
        // Before its first run the history has nothing to say, or had it and dropped it.
        let start = self.runs.first().map(|it| it.started);
        let first_owned = release
            .revisions()
            .filter(|it| it.revision_labels().is_some())
            .last();
        let is_news = |it: &&Revision| {
            it.created >= start && first_owned.is_some_and(|first| it.number >= first.number)
        };
        release
            .revisions()
            .filter(is_news)
            .filter(|it| !release.is_by_bctl(it) && !is_listed(it))
            .collect()
    }
}
