//! All that bctl stores: labels on Helm's records. `docs/architecture.md` gives the format.
//!
//! Labels are the one thing on a record that Helm carries through upgrades and rollbacks made by hand.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use anyhow::{Result, bail};

use super::{Digest, Release, Revision, Salt};
use crate::error::Diagnostic;

pub(super) const FORMAT_VERSION: &str = "1";

const DOMAIN: &str = "bctl.io/";
pub(super) const FORMAT: &str = "bctl.io/format";
const BLUEPRINT: &str = "bctl.io/blueprint";
const CLUSTER: &str = "bctl.io/cluster";
pub(super) const ADDON: &str = "bctl.io/addon";
const PROTECT: &str = "bctl.io/protect";
const SUSPENDED: &str = "bctl.io/suspended";
const NEEDS: &str = "needs.bctl.io/";
const DISOWN: &str = "bctl.io/disown-on-removal";
const REMOVAL_HOOKS: &str = "bctl.io/removal-hooks";
const OWNER_KEYS: [&str; 9] = [
    FORMAT,
    BLUEPRINT,
    CLUSTER,
    ADDON,
    PROTECT,
    SUSPENDED,
    NEEDS,
    DISOWN,
    REMOVAL_HOOKS,
];

const SALT: &str = "bctl.io/salt";
const CHART: &str = "bctl.io/chart";
const VALUES: &str = "bctl.io/values";
const PATCHES: &str = "bctl.io/patches";
const OPTIONS: &str = "bctl.io/options";
const APIS: &str = "bctl.io/apis";
const ASKED_APIS: &str = "bctl.io/asked-apis";
const LOOKUPS: &str = "bctl.io/lookups";
const TIMEOUT: &str = "bctl.io/timeout";
const NO_HOOKS: &str = "bctl.io/no-hooks";
const CRD: &str = "crd.bctl.io/";
const SECRET: &str = "secret.bctl.io/";

const SET: &str = "true";
const FOUND: &str = "found-";

type Labels = BTreeMap<String, String>;

/// Labels to set, or with `None` to delete.
pub type LabelChanges = BTreeMap<String, Option<String>>;

/// A blueprint and one of its cluster entries.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Owner {
    pub blueprint: String,
    pub cluster: String,
}

/// What holds for a release as a whole. Every revision carries it, so that no rollback loses it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OwnerLabels {
    pub owner: Owner,
    pub addon: String,
    pub protect: bool,
    pub suspended: bool,
    /// `onRemove: disown`, which must outlast the addon's entry.
    pub is_disowned_on_removal: bool,
    /// Only that there are some. No command is stored.
    pub has_removal_hooks: bool,
    /// The addon's `dependsOn`, for the order of removal once it has left the file.
    pub needs: BTreeSet<String>,
}

/// Salted digests of what an addon is made from.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
pub struct InputDigests {
    pub chart: Digest,
    pub values: Digest,
    pub patches: Digest,
    pub options: Digest,
}

/// What one revision was made from. Helm copies it to later revisions, so see [`RevisionFlag::Made`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RevisionLabels {
    pub salt: Salt,
    pub inputs: InputDigests,
    /// The cluster's version and API list, if the chart asks about them.
    pub apis: Option<Digest>,
    /// The same for only the groups that it asks about. To know which those are takes the chart.
    pub asked_apis: Option<Digest>,
    /// The state of the objects outside the release that the chart looks up, if it looks up any.
    pub lookups: Option<Digest>,
    /// With `hooks`, what an uninstall needs once the addon has left the file.
    pub timeout: Duration,
    pub hooks: bool,
    /// The CRDs in `crds/`, by the digest of their names.
    pub crds: BTreeMap<Digest, CrdState>,
    /// The places in the values and the objects that hold a secret.
    pub secrets: BTreeSet<Digest>,
}

/// The state in which a revision left a CRD, so that a plan notices any other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CrdState {
    /// The chart's own copy, with this digest.
    Applied(Digest),
    /// Someone else's copy, with this digest of its UID and generation.
    Found(Digest),
    /// The label has no more than the name.
    Unrecorded,
}

impl CrdState {
    fn label(&self) -> String {
        match self {
            Self::Applied(digest) => digest.to_string(),
            Self::Found(digest) => format!("{FOUND}{digest}"),
            Self::Unrecorded => SET.into(),
        }
    }

    fn of(label: &str) -> Self {
        match label.strip_prefix(FOUND) {
            Some(digest) => Self::Found(Digest(digest.into())),
            None if label == SET => Self::Unrecorded,
            None => Self::Applied(Digest(label.into())),
        }
    }
}

/// Something that happened to one revision. Its label holds the revision's number, so a copy is void.
#[derive(Debug, Clone, Copy)]
pub enum RevisionFlag {
    /// bctl made it, or found it equal to what it would make: its labels can be trusted.
    Made,
    Ready,
    Failed,
    /// bctl began to roll back from it.
    RollingBack,
    /// bctl began to uninstall it.
    Uninstalling,
    /// bctl has yet to run its `post-install` hooks.
    OwesPostInstall,
    OwesPostUpgrade,
    /// The blueprint's `postApply` hooks have yet to pass.
    OwesPostApply,
}

impl RevisionFlag {
    fn key(self) -> &'static str {
        match self {
            Self::Made => "bctl.io/revision",
            Self::Ready => "bctl.io/ready",
            Self::Failed => "bctl.io/failed",
            Self::RollingBack => "bctl.io/rolling-back",
            Self::Uninstalling => "bctl.io/uninstalling",
            Self::OwesPostInstall => "bctl.io/post-install",
            Self::OwesPostUpgrade => "bctl.io/post-upgrade",
            Self::OwesPostApply => "bctl.io/post-apply",
        }
    }

    pub fn at(self, revision: u32) -> (String, Option<String>) {
        (self.key().into(), Some(revision.to_string()))
    }

    pub fn undone(self) -> (String, Option<String>) {
        (self.key().into(), None)
    }
}

impl Owner {
    pub(super) fn labels(&self) -> Labels {
        Labels::from([
            (BLUEPRINT.into(), self.blueprint.clone()),
            (CLUSTER.into(), self.cluster.clone()),
        ])
    }

    pub(super) fn selector(&self) -> String {
        format!("{BLUEPRINT}={},{CLUSTER}={}", self.blueprint, self.cluster)
    }

    /// A name for what stands for this owner in the cluster: its lease, its field manager.
    pub fn slug(&self) -> String {
        let readable = format!("{}-{}", self.blueprint, self.cluster)
            .to_lowercase()
            .replace(['_', '.'], "-");
        format!(
            "bctl-{readable:.40}-{:.8}",
            Digest::of_text(&self.selector()).0
        )
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "blueprint `{}`, cluster entry `{}`",
            self.blueprint, self.cluster
        )
    }
}

impl OwnerLabels {
    fn labels(&self) -> Labels {
        let flags = [
            (PROTECT, self.protect),
            (SUSPENDED, self.suspended),
            (DISOWN, self.is_disowned_on_removal),
            (REMOVAL_HOOKS, self.has_removal_hooks),
        ];
        let mut labels = self.owner.labels();
        labels.extend([
            (FORMAT.into(), FORMAT_VERSION.into()),
            (ADDON.into(), self.addon.clone()),
        ]);
        labels.extend(
            flags
                .into_iter()
                .filter(|(_, is_set)| *is_set)
                .map(|(key, _)| (key.into(), SET.into())),
        );
        labels.extend(set_of(NEEDS, &self.needs));
        labels
    }

    /// The changes that give a revision these owner labels.
    pub fn onto(&self, revision: &Revision) -> LabelChanges {
        changes(&revision.labels, self.labels(), |key| {
            OWNER_KEYS.iter().any(|mark| key.starts_with(mark))
        })
    }
}

impl RevisionLabels {
    /// Whether they were written while the same inputs were secret.
    pub fn has_secrecy(&self, secrecy: Option<&Digest>) -> bool {
        match secrecy {
            Some(secrecy) => self.secrets.contains(secrecy),
            None => self.secrets.is_empty() || self.secrets.contains(&Digest::of_no_secrecy()),
        }
    }
    /// The changes that turn `inherited` into the labels of a revision that bctl made or verified.
    pub fn onto(
        &self,
        inherited: &Labels,
        owner_labels: &OwnerLabels,
        number: u32,
    ) -> LabelChanges {
        let InputDigests {
            chart,
            values,
            patches,
            options,
        } = &self.inputs;
        let digests = [
            (CHART, chart),
            (VALUES, values),
            (PATCHES, patches),
            (OPTIONS, options),
        ];
        let mut labels = owner_labels.labels();
        labels.extend(
            digests
                .into_iter()
                .chain(self.apis.iter().map(|apis| (APIS, apis)))
                .chain(self.asked_apis.iter().map(|apis| (ASKED_APIS, apis)))
                .chain(self.lookups.iter().map(|state| (LOOKUPS, state)))
                .map(|(key, digest)| (key.into(), digest.to_string())),
        );
        labels.insert(SALT.into(), self.salt.0.clone());
        labels.insert(TIMEOUT.into(), self.timeout.as_secs().max(1).to_string());
        labels.insert(RevisionFlag::Made.key().into(), number.to_string());
        labels.extend((!self.hooks).then(|| (NO_HOOKS.into(), SET.into())));
        labels.extend(
            self.crds
                .iter()
                .map(|(name, state)| (format!("{CRD}{name}"), state.label())),
        );
        labels.extend(set_of(SECRET, &self.secrets));
        changes(inherited, labels, |key| {
            is_ours(key) && inherited[key] != number.to_string()
        })
    }
}

impl Revision {
    pub fn has(&self, flag: RevisionFlag) -> bool {
        self.labels
            .get(flag.key())
            .is_some_and(|number| number.parse() == Ok(self.number))
    }

    pub fn revision_labels(&self) -> Option<RevisionLabels> {
        let digest = |key| self.labels.get(key).cloned().map(Digest);
        let crd = |(key, state): (&String, &String)| {
            Some((Digest(key.strip_prefix(CRD)?.into()), CrdState::of(state)))
        };
        Some(RevisionLabels {
            salt: Salt(self.labels.get(SALT)?.clone()),
            inputs: InputDigests {
                chart: digest(CHART)?,
                values: digest(VALUES)?,
                patches: digest(PATCHES)?,
                options: digest(OPTIONS)?,
            },
            apis: digest(APIS),
            asked_apis: digest(ASKED_APIS),
            lookups: digest(LOOKUPS),
            timeout: Duration::from_secs(self.labels.get(TIMEOUT)?.parse().ok()?),
            hooks: !self.labels.contains_key(NO_HOOKS),
            crds: self.labels.iter().filter_map(crd).collect(),
            secrets: self.members(SECRET).map(Digest).collect(),
        })
    }

    /// The changes that let go of a revision. What is secret stays known, for whoever adopts it.
    pub fn disowned(&self) -> LabelChanges {
        changes(&self.labels, Labels::new(), |key| {
            OWNER_KEYS.iter().any(|mark| key.starts_with(mark))
        })
    }

    fn members(&self, prefix: &'static str) -> impl Iterator<Item = String> {
        self.labels
            .keys()
            .filter_map(move |key| Some(key.strip_prefix(prefix)?.to_owned()))
    }
}

impl Release {
    pub fn owner_labels(&self) -> Option<OwnerLabels> {
        let labels = &self.latest.labels;
        Some(OwnerLabels {
            owner: Owner {
                blueprint: labels.get(BLUEPRINT)?.clone(),
                cluster: labels.get(CLUSTER)?.clone(),
            },
            addon: labels.get(ADDON)?.clone(),
            protect: labels.contains_key(PROTECT),
            suspended: labels.contains_key(SUSPENDED),
            is_disowned_on_removal: labels.contains_key(DISOWN),
            has_removal_hooks: labels.contains_key(REMOVAL_HOOKS),
            needs: self.latest.members(NEEDS).collect(),
        })
    }

    /// Its owner labels, if `owner` owns it.
    pub fn owner_labels_of(&self, owner: &Owner) -> Option<OwnerLabels> {
        self.owner_labels()
            .filter(|owner_labels| &owner_labels.owner == owner)
    }

    pub fn is_suspended(&self) -> bool {
        self.latest.labels.contains_key(SUSPENDED)
    }

    /// Refuses labels whose meaning this bctl cannot know.
    pub fn check_format(&self) -> Result<()> {
        match self.latest.labels.get(FORMAT) {
            Some(format) if format != FORMAT_VERSION => bail!(
                Diagnostic::new(format!(
                    "release {} was written by a newer bctl, in format {format}",
                    self.name
                ))
                .hint("upgrade bctl")
            ),
            _ => Ok(()),
        }
    }
}

fn is_ours(key: &str) -> bool {
    key.starts_with(DOMAIN)
        || [NEEDS, CRD, SECRET]
            .iter()
            .any(|prefix| key.starts_with(prefix))
}

fn set_of(
    prefix: &str,
    members: &BTreeSet<impl fmt::Display>,
) -> impl Iterator<Item = (String, String)> {
    members
        .iter()
        .map(move |member| (format!("{prefix}{member}"), SET.into()))
}

fn changes(old: &Labels, new: Labels, is_replaced: impl Fn(&str) -> bool) -> LabelChanges {
    let mut changes: LabelChanges = old
        .keys()
        .filter(|key| !new.contains_key(*key) && is_replaced(key))
        .map(|key| (key.clone(), None))
        .collect();
    changes.extend(
        new.into_iter()
            .filter(|(key, value)| old.get(key) != Some(value))
            .map(|(key, value)| (key, Some(value))),
    );
    changes
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::object::ReleaseName;
    use crate::release::Status;

    const FORMAT_1: &str = "bctl.io/format=1 bctl.io/blueprint=platform bctl.io/cluster=prod bctl.io/addon=dns \
        bctl.io/protect=true needs.bctl.io/cni=true bctl.io/revision=3 bctl.io/ready=3 bctl.io/salt=5a bctl.io/chart=c1 \
        bctl.io/values=c2 bctl.io/patches=c3 bctl.io/options=c4 bctl.io/apis=c5 bctl.io/timeout=300 bctl.io/no-hooks=true \
        crd.bctl.io/c6=true secret.bctl.io/c7=true team=sre";

    fn release(number: u32) -> Release {
        let labels = FORMAT_1
            .split(' ')
            .filter_map(|label| label.split_once('='))
            .map(|(k, v)| (k.into(), v.into()))
            .collect();
        let name = ReleaseName {
            namespace: "ns".into(),
            name: "dns".into(),
        };
        Release::new(
            name,
            vec![Revision {
                uid: String::new(),
                created: None,
                number,
                status: Status::Deployed,
                labels,
            }],
        )
        .unwrap()
    }

    #[test]
    fn format_1_opens_whole_and_is_written_back_the_same() {
        let release = release(3);
        let (owner_labels, revision_labels) = (
            release.owner_labels().unwrap(),
            release.latest.revision_labels().unwrap(),
        );
        assert!(
            owner_labels.protect && !owner_labels.suspended && owner_labels.needs.contains("cni")
        );
        assert_eq!(
            (
                revision_labels.timeout.as_secs(),
                revision_labels.hooks,
                revision_labels.crds.len(),
                revision_labels.secrets.len()
            ),
            (300, false, 1, 1)
        );
        assert!(release.latest.has(RevisionFlag::Made) && release.latest.has(RevisionFlag::Ready));
        assert_eq!(
            revision_labels.onto(&release.latest.labels, &owner_labels, 3),
            LabelChanges::new()
        );
    }

    #[test]
    fn flags_that_helm_copied_are_void() {
        assert!(!release(4).latest.has(RevisionFlag::Made));
    }

    #[test]
    fn new_labels_replace_ours_and_leave_others() {
        let release = release(3);
        let changes = RevisionLabels::default().onto(
            &release.latest.labels,
            &release.owner_labels().unwrap(),
            4,
        );
        assert_eq!(changes["crd.bctl.io/c6"], None);
        assert_eq!(changes["bctl.io/ready"], None);
        assert!(!changes.contains_key("team"));
    }

    #[test]
    fn a_newer_format_is_refused() {
        let mut release = release(3);
        release.latest.labels.insert(FORMAT.into(), "2".into());
        assert!(release.check_format().is_err());
    }
}
