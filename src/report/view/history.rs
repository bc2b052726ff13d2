//! The runs that have changed a cluster.

use serde::Serialize;

use super::{ClusterView, Finding, Viewer};
use crate::plan::Site;
use crate::release::{ChangeRecord, RunAction, RunCommand, RunOutcome, RunRecord};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunView {
    pub id: Option<String>,
    pub command: RunCommand,
    pub started: String,
    finished: Option<String>,
    pub who: Option<String>,
    pub account: Option<String>,
    pub commit: Option<String>,
    pub dirty: bool,
    pub job_url: Option<String>,
    pub reason: Option<String>,
    pub undoes: Option<String>,
    pub outcome: RunOutcome,
    pub namespaces_changed: bool,
    pub changes: Vec<RunChangeView>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunChangeView {
    pub addon: String,
    pub action: RunAction,
    pub outcome: RunOutcome,
    pub old_version: Option<String>,
    pub new_version: Option<String>,
    old_revision: Option<u32>,
    pub new_revision: Option<u32>,
    pub restored_revision: Option<u32>,
}

impl Viewer {
    /// All of it comes from the cluster, where anyone may have written it.
    pub fn history(&self, site: &Site, runs: &[RunRecord]) -> ClusterView {
        let line = |text: &Option<String>| text.as_ref().map(|it| self.sanitizer.line(it));
        let change = |it: &ChangeRecord| RunChangeView {
            addon: self.sanitizer.line(&it.addon),
            action: it.action,
            outcome: it.outcome,
            old_version: line(&it.old_version),
            new_version: line(&it.new_version),
            old_revision: it.from.as_ref().map(|it| it.number),
            new_revision: it.to.as_ref().map(|it| it.number),
            restored_revision: it.to.as_ref().and(it.restored.as_ref()).map(|it| it.number),
        };
        let run = |it: &RunRecord| RunView {
            id: line(&it.id),
            command: it.command,
            started: format!("{:.0}", it.started),
            finished: it.finished.map(|it| format!("{it:.0}")),
            who: line(&it.origin.who),
            account: line(&it.origin.account),
            commit: it
                .origin
                .commit
                .as_ref()
                .map(|it| self.sanitizer.line(&it.id)),
            dirty: it.origin.dirty,
            job_url: line(&it.origin.job_url),
            reason: line(&it.reason),
            undoes: line(&it.undoes),
            outcome: it.outcome,
            namespaces_changed: it.has_changed_namespaces,
            changes: it.changes.iter().map(change).collect(),
        };
        ClusterView::at(
            site,
            Finding::History {
                runs: runs.iter().map(run).collect(),
            },
        )
    }
}
