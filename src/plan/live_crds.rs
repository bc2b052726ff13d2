//! What the metadata of the cluster's CRDs says: whose copy each is, and whether it is as a release left it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::Step;
use super::crds::{CRD_MANAGER, name_digest};
use super::managers::{holds_all, outline};
use crate::blueprint::CrdPolicy;
use crate::cluster::{Cluster, Crd, Object, Read};
use crate::helm::ReleaseName;
use crate::patch::ObjectId;
use crate::release::{CrdState, Digest, Release, Stamp, holder};

/// Says what bctl last applied, so that an unchanged CRD needs neither a download nor a write.
const DIGEST: &str = "bctl.io/digest";
/// The outline of what bctl last applied, so that the metadata alone shows a change by someone else.
const FIELDS: &str = "bctl.io/fields";

/// Whose copy a live CRD is, as one addon sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provenance {
    /// The addon's alone, so it may drop fields.
    Own,
    /// Nobody's, or the addon's while others ship it too: it may change anything, but drop nothing.
    Shared,
    /// Another release's, so the addon may only add to it.
    Foreign,
}

/// The cluster's CRDs, by the name that a stamp has for each.
pub struct LiveCrds {
    heads: Read<HashMap<Digest, Value>>,
    /// The installed releases, of any blueprint, that have each in `crds/`.
    shippers: HashMap<Digest, BTreeSet<ReleaseName>>,
}

impl Default for LiveCrds {
    fn default() -> Self {
        Self {
            heads: Read::Absent,
            shippers: HashMap::new(),
        }
    }
}

impl LiveCrds {
    /// Reads nothing if none of `stamps` names a CRD.
    pub async fn read(
        cluster: &Cluster,
        mut stamps: impl Iterator<Item = Stamp>,
        releases: &[Release],
    ) -> Result<Self> {
        let mut crds = Self::default();
        for release in releases.iter().filter(|release| !release.is_uninstalled()) {
            for name in release
                .base()
                .stamp()
                .into_iter()
                .flat_map(|it| it.crds.into_keys())
            {
                crds.shippers
                    .entry(name)
                    .or_default()
                    .insert(release.name.clone());
            }
        }
        if stamps.any(|stamp| !stamp.crds.is_empty()) {
            let by_name = |head: Value| (name_digest(name_of(&head)), head);
            crds.heads = match cluster.crd_metadata().await? {
                Read::Present(heads) => Read::Present(heads.into_iter().map(by_name).collect()),
                Read::Absent => Read::Absent,
                Read::Unreadable(why) => Read::Unreadable(why),
            };
        }
        Ok(crds)
    }

    /// Whether one of the stamp's CRDs is gone, or is not as the release left it.
    pub fn any_touched(&self, stamp: &Stamp, policy: CrdPolicy) -> bool {
        let Read::Present(heads) = &self.heads else {
            return false;
        };
        let is_as_left = |(name, state): (&Digest, &CrdState)| {
            heads.get(name).is_some_and(|head| match state {
                _ if Object::is_terminating(head) => false,
                _ if policy != CrdPolicy::Upgrade => true,
                CrdState::Applied(digest) => is_applied(head, digest) && is_intact(head),
                CrdState::Found(_) => found(head) == *state,
                CrdState::Unrecorded => {
                    is_intact(head) && self.shippers.get(name).is_none_or(|all| all.len() < 2)
                }
            })
        };
        !stamp.crds.iter().all(is_as_left)
    }

    /// A note, if the stamp has CRDs that could not be read.
    pub fn unchecked(&self, stamp: &Stamp) -> Option<String> {
        match &self.heads {
            Read::Unreadable(why) if !stamp.crds.is_empty() => {
                Some(format!("its CRDs were not checked for drift: {why}"))
            }
            _ => None,
        }
    }

    /// Those of the stamp's CRDs that exist, each with the release that it names as its holder.
    pub fn holders(&self, stamp: &Stamp) -> Result<BTreeMap<ObjectId, Option<ReleaseName>>> {
        let heads = match &self.heads {
            Read::Present(heads) => {
                Vec::from_iter(stamp.crds.keys().filter_map(|name| heads.get(name)))
            }
            Read::Unreadable(why) if !stamp.crds.is_empty() => bail!("cannot list the CRDs: {why}"),
            _ => Vec::new(),
        };
        Ok(heads
            .into_iter()
            .map(|head| (Crd::id(name_of(head)), holder(head)))
            .collect())
    }

    pub fn provenance(&self, head: &Value, step: &Step<'_>) -> Provenance {
        let name = name_digest(name_of(head));
        let own = || {
            step.current
                .iter()
                .chain(&step.replaces)
                .map(|it| &it.release)
        };
        let is_own =
            |other: &ReleaseName| *other == step.release || own().any(|it| it.name == *other);
        let is_annotated = head["metadata"]["annotations"][DIGEST].is_string();
        // A rollback takes the labels back, and leaves the CRD.
        let mut stamps = own()
            .flat_map(Release::revisions)
            .filter_map(|it| it.stamp());
        let was_applied = stamps.any(|stamp| match stamp.crds.get(&name) {
            Some(CrdState::Applied(digest)) => is_applied(head, digest),
            Some(CrdState::Unrecorded) => is_annotated,
            Some(CrdState::Found(_)) | None => false,
        });
        let has_other_shippers = self
            .shippers
            .get(&name)
            .is_some_and(|all| !all.iter().all(is_own));
        match holder(head) {
            Some(other) if !is_own(&other) => Provenance::Foreign,
            None if !was_applied && is_annotated => Provenance::Foreign,
            None if !was_applied => Provenance::Shared,
            _ if has_other_shippers => Provenance::Shared,
            _ => Provenance::Own,
        }
    }
}

/// A manifest with the annotations by which bctl knows it again.
pub fn annotated(mut object: Object, digest: &Digest) -> Object {
    let metadata = &object.value["metadata"];
    let metadata = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    let mut fields =
        json!({"metadata": outline(&metadata), "spec": outline(&object.value["spec"])});
    fields.sort_all_objects();
    let notes = json!({DIGEST: digest, FIELDS: fields.to_string()});
    Object::set_metadata(&mut object.value, "annotations", notes);
    object
}

pub fn is_applied(head: &Value, digest: &Digest) -> bool {
    head["metadata"]["annotations"][DIGEST] == *digest.to_string()
}

/// Whether bctl still holds every field that it applied.
pub fn is_intact(head: &Value) -> bool {
    let fields = head["metadata"]["annotations"][FIELDS].as_str();
    let fields = fields.and_then(|fields| serde_json::from_str(fields).ok());
    fields.is_some_and(|fields| holds_all(head, CRD_MANAGER, &fields))
}

/// The state of a CRD that is left as it is.
pub fn found(head: &Value) -> CrdState {
    let metadata = &head["metadata"];
    CrdState::Found(Digest::of(&json!([
        metadata["uid"],
        metadata["generation"]
    ])))
}

fn name_of(head: &Value) -> &str {
    head["metadata"]["name"].as_str().unwrap_or_default()
}
