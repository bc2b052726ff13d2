//! Helm's records of releases, and what bctl writes on them.

mod crd;
mod digest;
mod history;
mod kept;
mod labels;
mod manifest;
mod payload;
mod records;
mod secrets;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use crd::{CRD_MANAGER, CrdCopy, CrdHead};
pub use digest::{Digest, Salt};
pub use history::{
    ChangeRecord, History, RevisionId, RunAction, RunCommand, RunOrigin, RunOutcome, RunRecord,
    SideEffect, Soak,
};
pub use kept::{KeptObject, KeptRecord};
pub use labels::{
    CrdState, InputDigests, LabelChanges, Owner, OwnerLabels, RevisionFlag, RevisionLabels,
};
pub use manifest::{Edit, document_with_live_values, rewrite};
pub use payload::{MAX_RECORD_BYTES, Payload, RawPayload};
pub use records::Records;
pub use secrets::{learn_secrets, secret_labels};

use crate::object::ReleaseName;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Deployed,
    Superseded,
    Failed,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    Uninstalled,
    #[serde(other)]
    Unknown,
}

impl Status {
    pub fn is_in_flight(self) -> bool {
        matches!(
            self,
            Self::PendingInstall
                | Self::PendingUpgrade
                | Self::PendingRollback
                | Self::Uninstalling
        )
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

/// One record of a release, without its payload.
#[derive(Debug, Clone)]
pub struct Revision {
    pub number: u32,
    pub status: Status,
    /// That of its record.
    pub uid: String,
    /// By the server's clock.
    pub created: Option<jiff::Timestamp>,
    pub labels: BTreeMap<String, String>,
}

/// A release and its history, which is never empty.
#[derive(Debug, Clone)]
pub struct Release {
    pub name: ReleaseName,
    earlier: Vec<Revision>,
    /// The only revision that tells the release's state: old ones may stay `pending-*` for ever.
    pub latest: Revision,
}

/// A release in the cluster, with the payload of the revision that Helm upgrades from.
#[derive(Debug, Clone)]
pub struct StoredRelease {
    pub release: Arc<Release>,
    pub payload: Arc<Payload>,
}

impl Release {
    /// `None` if there are no revisions.
    pub fn new(name: ReleaseName, mut revisions: Vec<Revision>) -> Option<Self> {
        revisions.sort_by_key(|revision| revision.number);
        let latest = revisions.pop()?;
        Some(Self {
            name,
            earlier: revisions,
            latest,
        })
    }

    /// Newest first.
    pub fn revisions(&self) -> impl Iterator<Item = &Revision> {
        std::iter::once(&self.latest).chain(self.earlier.iter().rev())
    }

    /// The revision that Helm upgrades from.
    pub fn base(&self) -> &Revision {
        if self.is_uninstalled() {
            return &self.latest;
        }
        self.revisions()
            .find(|revision| revision.status == Status::Deployed)
            .unwrap_or(&self.latest)
    }

    /// The revisions whose objects may be in the cluster: the last that was deployed, and what was tried since.
    pub fn standing(&self) -> impl Iterator<Item = &Revision> {
        let base = self.base();
        // A revision that is marked failed after Helm has already superseded the one before it.
        let oldest = match base.status {
            Status::Deployed | Status::Uninstalled => Some(base),
            _ => self.revisions().find(|it| it.status == Status::Superseded),
        };
        let oldest = oldest.map_or(0, |it| it.number);
        self.revisions()
            .take_while(move |revision| revision.number >= oldest)
    }

    /// The same, with the base first.
    pub fn base_and_standing(&self) -> impl Iterator<Item = &Revision> {
        let others = self.standing().filter(|it| it.number != self.base().number);
        [self.base()].into_iter().chain(others)
    }

    pub fn is_uninstalled(&self) -> bool {
        self.latest.status == Status::Uninstalled
    }

    /// The CRDs of its `crds/`, by the digest of their names.
    pub fn crds(&self) -> BTreeMap<Digest, CrdState> {
        let labels = self.base().revision_labels();
        labels.map(|it| it.crds).unwrap_or_default()
    }

    /// If not, the next try is an install, with the install hooks.
    pub fn was_ever_deployed(&self) -> bool {
        let was_deployed =
            |it: &Revision| matches!(it.status, Status::Deployed | Status::Superseded);
        !self.is_uninstalled() && self.revisions().any(was_deployed)
    }

    /// The newest revision up to `most` that was deployed and never seen to fail.
    pub fn last_good(&self, most: u32) -> Option<&Revision> {
        let good = [Status::Deployed, Status::Superseded, Status::Uninstalled];
        let is_good = |it: &Revision| good.contains(&it.status) && !it.has(RevisionFlag::Failed);
        self.revisions().find(|it| it.number <= most && is_good(it))
    }

    /// Whether bctl began the operation that is in flight. Under the run lock, that means that it is dead.
    pub fn is_in_flight_by_bctl(&self) -> bool {
        match self.latest.status {
            Status::Uninstalling => self.latest.has(RevisionFlag::Uninstalling),
            Status::PendingRollback => self
                .earlier
                .last()
                .is_some_and(|before| before.has(RevisionFlag::RollingBack)),
            _ => self.latest.has(RevisionFlag::Made),
        }
    }
}
