//! Keeps a cluster's history of runs, while the run lock is held.

use anyhow::{Context, Result};
use futures::future::try_join_all;

use super::Session;
use crate::apply::Event;
use crate::blueprint::LONGEST_SOAK;
use crate::object::Read;
use crate::release::{
    ChangeRecord, History, Release, Revision, RunAction, RunCommand, RunOutcome, RunRecord, Soak,
    Status,
};

pub struct Journal<'a> {
    session: &'a Session,
    events: &'a dyn Fn(Event<'_>),
    /// With this run's edits, even if they could not be stored.
    pub history: History,
    /// Why it cannot be stored. That stops nothing that does not depend on it, least of all in an incident.
    obstacle: Option<String>,
}

impl<'a> Journal<'a> {
    pub fn new(
        session: &'a Session,
        history: Read<History>,
        events: &'a dyn Fn(Event<'_>),
    ) -> Self {
        let (history, obstacle) = match history {
            Read::Present(history) => (history, None),
            Read::Absent => (History::default(), None),
            Read::Unreadable(why) => (History::default(), Some(why)),
        };
        Self {
            session,
            events,
            history,
            obstacle,
        }
    }

    pub fn obstacle(&self) -> Option<&str> {
        self.obstacle.as_deref()
    }

    pub async fn edit(&mut self, edit: impl Fn(&mut History)) {
        let Session {
            records,
            site,
            lock_namespace,
            ..
        } = self.session;
        if self.obstacle.is_none() {
            match records
                .edit_history(&site.owner, lock_namespace, &edit)
                .await
            {
                Ok(history) => return self.history = history,
                Err(error) => self.obstacle = Some(format!("{error:#}")),
            }
        }
        edit(&mut self.history);
    }

    /// Records what happened while no run was there to: the end of one that died, and revisions made by hand.
    pub async fn catch_up(&mut self, seen: &[&Release]) -> Result<()> {
        let mut news = Vec::from_iter(
            self.history
                .runs
                .iter()
                .filter(|it| it.outcome == RunOutcome::Unfinished)
                .cloned(),
        );
        for run in &mut news {
            self.read_back(run).await?;
            run.outcome = RunOutcome::Interrupted;
        }
        news.extend(self.session.made_by_hand(&self.history, seen).await?);
        if !news.is_empty() {
            self.edit(|history| news.iter().cloned().for_each(|it| history.put(it)))
                .await;
        }
        Ok(())
    }

    /// Records a run before it changes anything, so that one that is killed is there too.
    pub async fn begin(&mut self, run: &RunRecord) {
        let commit = run
            .origin
            .commit
            .as_ref()
            .filter(|_| run.command == RunCommand::Apply);
        self.edit(|history| {
            history.put(run.clone());
            history.soaks.retain(|_, it| !matches!(it, Soak::HealthySince(since) if *since + LONGEST_SOAK < run.started));
            history.soaks.extend(run.soaking().map(|it| (it, Soak::Due)));
            history.commit = commit.cloned().or(history.commit.take());
        })
        .await;
    }

    /// `is_ready` says that all that it changed was seen to be ready, which begins a soak.
    pub async fn end(&mut self, mut run: RunRecord, is_ready: bool) -> RunRecord {
        let now = self.session.cluster.now();
        run.finished = Some(now);
        match self.read_back(&mut run).await {
            Ok(()) => {
                self.edit(|history| {
                    history.put(run.clone());
                    history.soaks.extend(
                        run.soaking()
                            .filter(|_| is_ready)
                            .map(|it| (it, Soak::HealthySince(now))),
                    );
                })
                .await;
            }
            // It stays unfinished, and the next run reads it back.
            Err(error) => _ = self.obstacle.get_or_insert(format!("{error:#}")),
        }
        if let Some(obstacle) = &self.obstacle {
            (self.events)(Event::Warned {
                addon: "history",
                warning: &format!("this run is not recorded: {obstacle}"),
            });
        }
        run
    }

    async fn read_back(&self, run: &mut RunRecord) -> Result<()> {
        let releases = self.session.records.releases().await?;
        let owned = Vec::from_iter(
            releases
                .iter()
                .filter(|it| it.owner_labels_of(&self.session.site.owner).is_some()),
        );
        run.changes.iter_mut().for_each(|it| it.read_back(&owned));
        Ok(())
    }
}

impl Session {
    pub(super) async fn stored_history(&self) -> Result<Read<History>> {
        self.records
            .history(&self.site.owner, &self.lock_namespace)
            .await
    }

    /// For work that cannot do without it.
    pub(super) async fn known_history(&self) -> Result<History> {
        Ok(self
            .stored_history()
            .await?
            .known("the history of runs")?
            .unwrap_or_default())
    }

    /// Newest first. With an `addon`, only the runs that changed it, and only that change.
    pub async fn runs(&self, addon: Option<&str>) -> Result<Vec<RunRecord>> {
        let (history, releases) = tokio::try_join!(self.known_history(), self.records.releases())?;
        let by_hand = self
            .made_by_hand(&history, &Vec::from_iter(&releases))
            .await?;
        let mut runs = [history.runs, by_hand].concat();
        if let Some(addon) = addon {
            runs.iter_mut()
                .for_each(|run| run.changes.retain(|it| it.addon == addon));
            runs.retain(|run| !run.changes.is_empty());
        }
        // A revision's time has whole seconds, and within one the order of recording is the better guess.
        runs.sort_by_key(|it| it.started.as_second());
        runs.reverse();
        Ok(runs)
    }

    /// A record for each revision of the owner's releases that bctl did not make, unless `history` has one.
    async fn made_by_hand(
        &self,
        history: &History,
        releases: &[&Release],
    ) -> Result<Vec<RunRecord>> {
        let owned = releases
            .iter()
            .filter_map(|it| Some((*it, it.owner_labels_of(&self.site.owner)?.addon)));
        let unlisted = owned.flat_map(|(release, addon)| {
            history
                .unlisted(release)
                .into_iter()
                .rev()
                .map(move |it| (release, addon.clone(), it))
        });
        let record = async |(release, addon, revision): (&Release, String, &Revision)| {
            let payload = self.records.payload(&release.name, revision.number).await?;
            let outcome = if revision.status == Status::Failed {
                RunOutcome::Failed
            } else {
                RunOutcome::Done
            };
            let change = ChangeRecord {
                outcome,
                new_version: self.storable_version(Some(&payload.version)),
                to: Some(revision.id()),
                ..ChangeRecord::new(&addon, RunAction::ByHand, None)
            };
            let started = revision.created.context("Helm's record has no time")?;
            anyhow::Ok(RunRecord {
                started,
                outcome,
                ..self.blank_record(RunCommand::Helm, vec![change])
            })
        };
        let mut runs = try_join_all(
            unlisted
                .filter(|(.., it)| !it.status.is_in_flight())
                .map(record),
        )
        .await?;
        runs.sort_by_key(|it| it.started);
        Ok(runs)
    }
}
