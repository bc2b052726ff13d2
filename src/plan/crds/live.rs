//! What the metadata of the cluster's CRDs says: whose copy each is, and whether it is as a release left it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail};
use serde_json::Value;

use crate::blueprint::CrdPolicy;
use crate::object::{Crd, Object, ObjectId, Read, ReleaseName, holder};
use crate::plan::{Facts, Predecessors};
use crate::release::{CrdHead, CrdState, Digest, Release, Revision};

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

pub struct LiveCrds<'a> {
    pub(super) facts: &'a Facts<'a>,
    /// The installed releases, of any blueprint, that have each in `crds/`, by the digest of its name.
    pub shippers: HashMap<Digest, BTreeSet<&'a ReleaseName>>,
}

impl<'a> LiveCrds<'a> {
    pub fn new(facts: &'a Facts<'a>) -> Result<Self> {
        let mut shippers = HashMap::<_, BTreeSet<_>>::new();
        for release in facts.releases()?.iter().filter(|it| !it.is_uninstalled()) {
            for name in release.crds().into_keys() {
                shippers.entry(name).or_default().insert(&release.name);
            }
        }
        Ok(Self { facts, shippers })
    }

    /// Nothing is read for a release that has no `crds/`.
    fn heads(&self, crds: &BTreeMap<Digest, CrdState>) -> Result<&'a Read<HashMap<Digest, Value>>> {
        if crds.is_empty() {
            Ok(&Read::Absent)
        } else {
            self.facts.crds()
        }
    }

    /// Whether one of the release's CRDs is gone, or is not as the release left it.
    pub fn any_touched(&self, release: &Release, policy: CrdPolicy) -> Result<bool> {
        let crds = release.crds();
        let Read::Present(heads) = self.heads(&crds)? else {
            return Ok(false);
        };
        let is_as_left = |(name, state): (&Digest, &CrdState)| {
            heads
                .get(name)
                .map(CrdHead)
                .is_some_and(|head| match state {
                    _ if Object::is_terminating(head.0) => false,
                    _ if policy != CrdPolicy::Upgrade => true,
                    CrdState::Applied(digest) => {
                        head.applied().as_ref() == Some(digest) && head.is_intact()
                    }
                    CrdState::Found(_) => head.as_found() == *state,
                    CrdState::Unrecorded => {
                        head.is_intact() && self.shippers.get(name).is_none_or(|all| all.len() < 2)
                    }
                })
        };
        Ok(!crds.iter().all(is_as_left))
    }

    /// A note, if the release has CRDs that could not be read.
    pub fn unchecked(&self, release: &Release) -> Result<Option<String>> {
        let Read::Unreadable(why) = self.heads(&release.crds())? else {
            return Ok(None);
        };
        Ok(Some(format!("its CRDs were not checked for drift: {why}")))
    }

    /// Those of the release's CRDs that exist, each with the release that it names as its holder.
    pub fn holders(&self, release: &Release) -> Result<BTreeMap<ObjectId, Option<ReleaseName>>> {
        let crds = release.crds();
        let heads = match self.heads(&crds)? {
            Read::Present(heads) => Vec::from_iter(crds.keys().filter_map(|name| heads.get(name))),
            Read::Absent => Vec::new(),
            Read::Unreadable(why) => bail!("cannot list the CRDs: {why}"),
        };
        let with_holder = |head| (Crd::id(CrdHead(head).name()), holder(head));
        Ok(heads.into_iter().map(with_holder).collect())
    }

    pub fn provenance(
        &self,
        head: CrdHead<'_>,
        release: &ReleaseName,
        from: &Predecessors,
    ) -> Provenance {
        let (name, applied) = (Digest::of_text(head.name()), head.applied());
        let is_own = |other: &ReleaseName| {
            other == release || from.all().any(|it| it.release.name == *other)
        };
        // A rollback takes the labels back, and leaves the CRD.
        let revisions = from.all().flat_map(|it| it.release.revisions());
        let mut history = revisions.filter_map(Revision::revision_labels);
        let was_applied = history.any(|labels| match labels.crds.get(&name) {
            Some(CrdState::Applied(digest)) => applied.as_ref() == Some(digest),
            Some(CrdState::Unrecorded) => applied.is_some(),
            Some(CrdState::Found(_)) | None => false,
        });
        let shippers = self.shippers.get(&name);
        let has_other_shippers = shippers.is_some_and(|all| !all.iter().copied().all(is_own));
        match holder(head.0) {
            Some(other) if !is_own(&other) => Provenance::Foreign,
            None if !was_applied && applied.is_some() => Provenance::Foreign,
            None if !was_applied => Provenance::Shared,
            _ if has_other_shippers => Provenance::Shared,
            _ => Provenance::Own,
        }
    }
}
