//! What the plan does with one release.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::Serialize;

use super::{Change, Deployment, Drift, Effect, Reason};
use crate::cluster::Object;
use crate::helm::ReleaseName;
use crate::patch::ObjectId;
use crate::release::{Marks, Payload, Release, Stamp};
use crate::resolve::Addon;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Install,
    Upgrade,
    /// Uninstall the old release, then install the new one.
    Move,
    /// Take over a release that is already as wanted.
    Adopt,
    Repair,
    /// Change only bctl's labels: `protect`, the addon's name, or what is secret.
    Relabel,
    Remove,
    /// Delete what earlier runs kept.
    Purge,
    /// Deployed as wanted, but never seen ready.
    Wait,
    Suspended,
    /// No longer wanted, but not removed by this run.
    Keep,
    Unchanged,
}

impl Action {
    pub fn is_change(self) -> bool {
        self <= Self::Purge
    }

    /// Whether Helm makes a new revision.
    pub fn deploys(self) -> bool {
        self <= Self::Move
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A release in the cluster, with the payload of the revision that Helm upgrades from.
#[derive(Debug)]
pub struct Current {
    pub release: Release,
    pub payload: Payload,
}

/// One release's part in a plan.
pub struct Step<'a> {
    pub addon: String,
    pub release: ReleaseName,
    pub action: Action,
    pub reasons: Vec<Reason>,
    pub changes: Vec<Change>,
    /// Repaired by the step, unless the addon only reports drift.
    pub drift: Vec<Drift>,
    /// What a reviewer should know.
    pub notes: Vec<String>,
    /// Why it needs `--yes` even in a pipeline.
    pub hazard: Option<String>,
    /// What earlier runs kept, and this step puts back to use.
    pub takes_back: Vec<ObjectId>,
    /// Objects that it is to write, and that must first finish being deleted.
    pub terminating: Vec<ObjectId>,
    /// Custom resources that must be gone before this removal takes their operator away.
    pub delete_first: Vec<ObjectId>,
    /// The objects of the CRDs that it purges.
    pub crd_objects: Vec<ObjectId>,
    /// By CRD, the objects that `--purge` lets it delete or trim, other than those that a controller made.
    pub losses: BTreeMap<ObjectId, BTreeSet<ObjectId>>,
    /// If there are any, the step cannot be checked until these addons are applied.
    pub known_after: Vec<String>,
    /// The addons whose steps must succeed first.
    pub after: BTreeSet<String>,
    /// `None` for a removal.
    pub wanted: Option<&'a Addon>,
    pub current: Option<Rc<Current>>,
    /// The releases that a move uninstalls.
    pub replaces: Vec<Rc<Current>>,
    /// For every revision of the release.
    pub marks: Option<Marks>,
    /// For the new revision, or for the current one if it was found to be as wanted.
    pub stamp: Option<Stamp>,
    /// From `crds/`, those that must be applied.
    pub crds: Vec<Object>,
    pub deployment: Option<Deployment<'a>>,
}

impl Step<'_> {
    pub(super) fn new(addon: &str, release: ReleaseName, action: Action) -> Self {
        Self {
            addon: addon.to_owned(),
            release,
            action,
            reasons: Vec::new(),
            changes: Vec::new(),
            drift: Vec::new(),
            notes: Vec::new(),
            hazard: None,
            takes_back: Vec::new(),
            terminating: Vec::new(),
            delete_first: Vec::new(),
            crd_objects: Vec::new(),
            losses: BTreeMap::new(),
            known_after: Vec::new(),
            after: BTreeSet::new(),
            wanted: None,
            current: None,
            replaces: Vec::new(),
            marks: None,
            stamp: None,
            crds: Vec::new(),
            deployment: None,
        }
    }

    /// The chart's version as released now.
    pub fn old_version(&self) -> Option<&str> {
        self.predecessors()
            .next()
            .map(|current| current.payload.version.as_str())
    }

    /// The chart's version after the step, if that is known.
    pub fn new_version(&self) -> Option<&str> {
        match &self.deployment {
            Some(deployment) => Some(deployment.kit.chart.version()),
            None if self.action.deploys() || self.action == Action::Remove => None,
            None => self.old_version(),
        }
    }

    pub fn purged(&self) -> impl Iterator<Item = &ObjectId> {
        let purged = self.changes.iter().filter(|it| it.effect == Effect::Purged);
        purged.map(|change| &change.id)
    }

    /// The releases that the step uninstalls.
    pub fn uninstalled(&self) -> impl Iterator<Item = &Current> {
        let removed = self
            .current
            .iter()
            .filter(|_| self.action == Action::Remove);
        removed
            .chain(&self.replaces)
            .map(Rc::as_ref)
            .filter(|current| !current.release.is_uninstalled())
    }

    /// The releases whose objects the step starts from.
    pub(super) fn predecessors(&self) -> impl Iterator<Item = &Current> {
        let current = self
            .current
            .iter()
            .filter(|current| !current.release.is_uninstalled());
        current.chain(&self.replaces).map(Rc::as_ref)
    }
}
