//! What the plan does with one release.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::{Change, Effect, Reason, Summary};
use crate::blueprint::{HookEvent, Options};
use crate::object::{Apis, ApplyMethod, Difference, Object, ObjectId, ReleaseName, hook_events};
use crate::observe::{Drift, Repair};
use crate::release::{CrdCopy, OwnerLabels, Payload, RevisionFlag, RevisionLabels, StoredRelease};
use crate::render::{Inspection, Rendered};
use crate::resolve::CommandHook;

#[derive(Debug)]
pub struct Step {
    pub addon: String,
    pub release: ReleaseName,
    /// The addon's, or for one that has left the file, those that it was last applied with.
    pub options: Options,
    pub action: Action,
    pub reasons: Vec<Reason>,
    pub changes: Vec<Change>,
    /// Repaired by the step, unless the addon only reports drift.
    pub drift: Vec<Drift>,
    /// Generated Secret values that someone has replaced. Helm's records get the new ones, so that nothing brings back the old.
    pub rotated: Vec<(ObjectId, Difference)>,
    /// What a reviewer should know.
    pub notes: Vec<String>,
    /// The same, for what must not be overlooked.
    pub warnings: Vec<String>,
    /// The blueprint's hooks that it may run, in order.
    pub hooks: Vec<CommandHook>,
    /// Whether later applies are to leave the addon alone.
    pub suspends: bool,
    /// Why it needs `--yes` even in a pipeline.
    pub hazard: Option<String>,
    /// Objects that it is to write, and that must first finish being deleted.
    pub terminating: Vec<ObjectId>,
    /// By CRD, the objects that `--purge` lets it delete or trim, other than those that a controller made.
    pub losses: BTreeMap<ObjectId, BTreeSet<ObjectId>>,
    /// The places in the same list of the steps that must succeed first.
    pub after: Vec<usize>,
    /// Those of them that `dependsOn` does not name, by addon, each with the reason.
    pub inferred_after: BTreeMap<String, String>,
    /// Its CRDs that are needed before its own turn.
    pub early_crds: EarlyCrds,
    /// The places of the other steps whose early CRDs it needs, each with their addon.
    pub crds_from: BTreeMap<usize, String>,
    /// The objects that the server could not be asked about, by the reason.
    pub unchecked: BTreeMap<String, Vec<ObjectId>>,
    pub summary: Summary,
    /// How to show the objects that were rendered for it.
    pub inspection: Arc<Inspection>,
    /// The drift that any account would see, for the plan's id.
    pub(super) evidence: Vec<Value>,
}

/// CRDs that are applied before any addon that needs them, and wait for none.
#[derive(Debug, Default)]
pub struct EarlyCrds {
    /// From `crds/`.
    pub copies: Vec<CrdCopy>,
    /// From `templates/`, with their release's ownership.
    pub templated: Vec<Object>,
}

/// What a step does, with all that it takes to do it.
#[derive(Debug)]
pub enum Action {
    Install(Box<RenderedRelease>),
    Upgrade(Box<RenderedRelease>),
    /// Uninstall the old releases, then install the new one.
    Move(Box<RenderedRelease>),
    /// It cannot be planned until these addons are applied.
    Deferred {
        from: Predecessors,
        until: Vec<String>,
    },
    /// Take over a release that is already as wanted.
    Adopt(Box<InPlace>),
    Repair(Box<InPlace>),
    /// Change only bctl's labels: `protect`, the addon's name, or what is secret.
    Relabel(Box<InPlace>),
    /// Deployed as wanted, but never seen ready.
    Wait(Box<InPlace>),
    Unchanged(Box<InPlace>),
    Remove {
        old: StoredRelease,
        /// Custom resources that must be gone before their operator is.
        delete_first: Vec<ObjectId>,
    },
    /// Let go of a release that is no longer wanted.
    Disown(StoredRelease),
    RollBack {
        old: StoredRelease,
        to: u32,
        target: Arc<Payload>,
    },
    /// Delete what earlier runs kept.
    Purge,
    Suspended(StoredRelease),
    /// No longer wanted, but not removed by this run.
    Keep(StoredRelease),
}

/// What a report calls an action.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionKind {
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
    Wait,
    Suspended,
    Keep,
    Unchanged,
}

/// The releases that an addon's step starts from.
#[derive(Debug, Clone, Default)]
pub struct Predecessors {
    /// The one under the addon's own name and namespace.
    pub current: Option<StoredRelease>,
    /// Those that a move uninstalls.
    pub replaced: Vec<StoredRelease>,
}

/// A checked install, upgrade or move.
#[derive(Debug)]
pub struct RenderedRelease {
    pub from: Predecessors,
    pub rendered: Arc<Rendered>,
    /// The objects with the live values that the plan saw.
    pub applied: Vec<Object>,
    pub method: ApplyMethod,
    /// The live objects that may be in Helm's way, and are looked at again just before it runs.
    pub obstructed: BTreeSet<ObjectId>,
    /// Other namespaces that its objects are in, and that another addon would create in its own time.
    pub namespaces: BTreeSet<String>,
    /// Whether Helm is given exactly these objects. If not, the chart reads something that changes before Helm runs.
    pub is_final: bool,
    /// Whether Helm's own rendering would lose a password or another live value.
    pub keeps_live_values: bool,
    /// Whether the hooks that Helm would run differ from the rendering's.
    pub has_own_hooks: bool,
    pub is_autoscaled: bool,
    pub owner_labels: OwnerLabels,
    pub labels: RevisionLabels,
    /// From `crds/`, those that must be applied.
    pub crds: Vec<CrdCopy>,
    pub adoptions: Vec<Adoption>,
    /// What earlier runs kept, and this release puts back to use.
    pub takes_back: Vec<ObjectId>,
    /// The objects of the replaced releases that go on to this one. The others are deleted and made anew.
    pub handed_over: Vec<ObjectId>,
}

/// A live object that a release takes over just before Helm runs.
#[derive(Debug, Clone)]
pub struct Adoption {
    pub id: ObjectId,
    /// The release that it names now.
    pub from: Option<ReleaseName>,
}

/// A release that needs no new revision.
#[derive(Debug)]
pub struct InPlace {
    pub current: StoredRelease,
    pub owner_labels: OwnerLabels,
    pub labels: RevisionLabels,
    /// From `crds/`, those that must be applied.
    pub crds: Vec<CrdCopy>,
}

impl EarlyCrds {
    pub fn is_empty(&self) -> bool {
        self.copies.is_empty() && self.templated.is_empty()
    }
}

impl ActionKind {
    /// Waiting is not a change.
    pub fn is_change(self) -> bool {
        self <= Self::Purge
    }

    /// Whether the cluster may be otherwise after the step than before.
    pub fn is_busy(self) -> bool {
        self <= Self::Wait
    }
}

impl fmt::Display for ActionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl RenderedRelease {
    /// Whether a move to `namespace` runs this release's delete hooks. They would tear down what goes on running under
    /// the new name.
    pub fn runs_delete_hooks_of(&self, old: &StoredRelease, namespace: &str) -> bool {
        let hands_over = old
            .payload
            .objects
            .iter()
            .any(|it| self.handed_over.contains(&it.id));
        super::recorded_options(&old.release).chart_hooks
            && (!hands_over || old.release.name.namespace != namespace)
    }
    /// The revision that Helm upgrades from, unless it installs.
    pub fn upgraded(&self) -> Option<&StoredRelease> {
        self.from
            .current
            .as_ref()
            .filter(|it| it.release.was_ever_deployed())
    }

    /// The events whose hooks run before and after Helm.
    pub fn hook_events(&self) -> [&'static str; 2] {
        match self.upgraded() {
            None => ["pre-install", "post-install"],
            Some(it) if it.release.latest.has(RevisionFlag::OwesPostInstall) => {
                ["pre-upgrade", "post-install"]
            }
            Some(_) => ["pre-upgrade", "post-upgrade"],
        }
    }
}

impl Predecessors {
    /// What Helm has to do to get from here to a new revision.
    pub fn kind(&self) -> ActionKind {
        match &self.current {
            _ if !self.replaced.is_empty() => ActionKind::Move,
            Some(current) if current.release.was_ever_deployed() => ActionKind::Upgrade,
            _ => ActionKind::Install,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &StoredRelease> {
        self.current.iter().chain(&self.replaced)
    }

    /// Those whose objects count.
    pub fn standing(&self) -> impl Iterator<Item = &StoredRelease> {
        self.current
            .iter()
            .filter(|it| !it.release.is_uninstalled())
            .chain(&self.replaced)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.standing().flat_map(|old| &old.payload.objects)
    }
}

impl Step {
    pub(super) fn new(
        addon: &str,
        release: ReleaseName,
        options: Options,
        action: Action,
        reasons: Vec<Reason>,
    ) -> Self {
        Self {
            addon: addon.to_owned(),
            release,
            options,
            action,
            reasons,
            changes: Vec::new(),
            drift: Vec::new(),
            rotated: Vec::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
            hooks: Vec::new(),
            suspends: false,
            hazard: None,
            terminating: Vec::new(),
            losses: BTreeMap::new(),
            after: Vec::new(),
            inferred_after: BTreeMap::new(),
            early_crds: EarlyCrds::default(),
            crds_from: BTreeMap::new(),
            unchecked: BTreeMap::new(),
            summary: Summary::default(),
            inspection: Arc::default(),
            evidence: Vec::new(),
        }
    }

    pub fn kind(&self) -> ActionKind {
        match &self.action {
            Action::Install(_) => ActionKind::Install,
            Action::Upgrade(_) => ActionKind::Upgrade,
            Action::Move(_) => ActionKind::Move,
            Action::Deferred { from, .. } => from.kind(),
            Action::Adopt(_) => ActionKind::Adopt,
            Action::Repair(_) => ActionKind::Repair,
            Action::Relabel(_) => ActionKind::Relabel,
            Action::Wait(_) => ActionKind::Wait,
            Action::Unchanged(_) => ActionKind::Unchanged,
            Action::Remove { .. } => ActionKind::Remove,
            Action::Disown(_) => ActionKind::Disown,
            Action::RollBack { .. } => ActionKind::Rollback,
            Action::Purge => ActionKind::Purge,
            Action::Suspended(_) => ActionKind::Suspended,
            Action::Keep(_) => ActionKind::Keep,
        }
    }

    pub fn new_release(&self) -> Option<&RenderedRelease> {
        match &self.action {
            Action::Install(new) | Action::Upgrade(new) | Action::Move(new) => Some(new),
            _ => None,
        }
    }

    pub(super) fn new_release_mut(&mut self) -> Option<&mut RenderedRelease> {
        match &mut self.action {
            Action::Install(new) | Action::Upgrade(new) | Action::Move(new) => Some(new),
            _ => None,
        }
    }

    /// The labels and the CRDs that the step writes.
    pub(super) fn writes(&mut self) -> Option<(&mut RevisionLabels, &mut Vec<CrdCopy>)> {
        match &mut self.action {
            Action::Install(it) | Action::Upgrade(it) | Action::Move(it) => {
                Some((&mut it.labels, &mut it.crds))
            }
            Action::Adopt(it)
            | Action::Repair(it)
            | Action::Relabel(it)
            | Action::Wait(it)
            | Action::Unchanged(it) => Some((&mut it.labels, &mut it.crds)),
            _ => None,
        }
    }

    /// What it applies from `crds/`.
    pub(super) fn crd_copies(&self) -> &[CrdCopy] {
        match &self.action {
            Action::Install(it) | Action::Upgrade(it) | Action::Move(it) => &it.crds,
            Action::Adopt(it)
            | Action::Repair(it)
            | Action::Relabel(it)
            | Action::Wait(it)
            | Action::Unchanged(it) => &it.crds,
            _ => &[],
        }
    }

    /// The stored objects that it applies again, with no new revision.
    pub fn repairs(&self) -> impl Iterator<Item = &Repair> {
        let repairs =
            self.new_release().is_none() && self.known_after().is_empty() && self.repairs_drift();
        self.drift
            .iter()
            .filter(move |_| repairs)
            .filter_map(|it| it.repair.as_ref())
    }

    /// The hooks that it runs, each with a name.
    pub(super) fn running_hooks(&self, apis: &Apis) -> Vec<Object> {
        let Some(new) = self.new_release().filter(|_| self.options.chart_hooks) else {
            return Vec::new();
        };
        let mut hooks = new.rendered.named_hooks(&self.release.namespace, apis);
        hooks.retain(|hook| hook_events(hook).any(|it| new.hook_events().contains(&it)));
        hooks
    }

    pub(super) fn add_hazard(&mut self, hazard: String) {
        self.hazard =
            Some(Vec::from_iter(self.hazard.take().into_iter().chain([hazard])).join("; "));
    }

    /// The rendered objects that are neither hooks nor from `crds/`.
    pub fn new_objects(&self) -> &[Object] {
        self.new_release().map_or(&[], |it| &it.rendered.objects)
    }

    /// The releases whose objects the step starts from.
    pub fn old_releases(&self) -> Vec<&StoredRelease> {
        match &self.action {
            Action::Install(it) | Action::Upgrade(it) | Action::Move(it) => {
                it.from.standing().collect()
            }
            Action::Deferred { from, .. } => from.standing().collect(),
            Action::Adopt(it)
            | Action::Repair(it)
            | Action::Relabel(it)
            | Action::Wait(it)
            | Action::Unchanged(it) => vec![&it.current],
            Action::Remove { old, .. }
            | Action::RollBack { old, .. }
            | Action::Disown(old)
            | Action::Suspended(old)
            | Action::Keep(old) => vec![old],
            Action::Purge => Vec::new(),
        }
    }

    /// The releases that the step uninstalls.
    pub fn uninstalled(&self) -> impl Iterator<Item = &StoredRelease> {
        let goes = |old: &&StoredRelease| match self.kind() {
            ActionKind::Move => old.release.name != self.release,
            kind => kind == ActionKind::Remove,
        };
        self.old_releases()
            .into_iter()
            .filter(goes)
            .filter(|old| !old.release.is_uninstalled())
    }

    /// Helm overwrites drift whatever the addon's `drift` says.
    pub fn repairs_drift(&self) -> bool {
        match &self.action {
            Action::Install(_) | Action::Upgrade(_) | Action::Move(_) | Action::Deferred { .. } => {
                true
            }
            Action::Remove { .. }
            | Action::RollBack { .. }
            | Action::Disown(_)
            | Action::Purge
            | Action::Keep(_)
            | Action::Suspended(_) => false,
            _ => self.options.drift.repairs(),
        }
    }

    pub fn has_hook(&self, event: HookEvent) -> bool {
        self.hooks.iter().any(|it| it.event == event)
    }

    pub fn known_after(&self) -> &[String] {
        match &self.action {
            Action::Deferred { until, .. } => until,
            _ => &[],
        }
    }

    /// The chart's version as released now.
    pub fn old_version(&self) -> Option<&str> {
        let old = *self.old_releases().first()?;
        (!old.release.is_uninstalled() || self.kind() == ActionKind::Move)
            .then_some(&old.payload.version)
    }

    /// The chart's version after the step, if that is known.
    pub fn new_version(&self) -> Option<&str> {
        match (&self.action, self.new_release()) {
            (_, Some(new)) => Some(new.rendered.chart.chart.version()),
            (Action::Deferred { .. } | Action::Remove { .. }, _) => None,
            (Action::RollBack { target, .. }, _) => Some(&target.version),
            (_, None) => self.old_version(),
        }
    }

    pub fn purged(&self) -> impl Iterator<Item = &ObjectId> {
        let purged = self.changes.iter().filter(|it| it.effect == Effect::Purged);
        purged.map(|change| &change.id)
    }
}
