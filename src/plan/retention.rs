//! Which objects stay in the cluster when they leave a release.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use super::{Effect, Facts, all};
use crate::object::{
    Detail, KeepMark, Object, ObjectId, ReleaseName, StatefulSet, holder, holds_data, is_volume,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Retention {
    /// It is deleted.
    None,
    /// It holds data, or the passwords to data. Only `--purge` deletes it.
    Stateful,
    /// The chart or a person marked it to be kept.
    Marked,
    /// Another release has taken it over.
    HeldBy(ReleaseName),
}

/// A live object that its release lets go of.
#[derive(Debug, Clone)]
pub struct Departure {
    /// Its metadata.
    pub live: Object,
    pub retention: Retention,
    /// For a claim that is in no manifest: the object that it was made for.
    pub owner: Option<ObjectId>,
}

impl Retention {
    pub fn effect(self, id: &ObjectId, purge: bool) -> Effect {
        match self {
            Self::None => Effect::Deleted,
            Self::Stateful if purge && !id.is_namespace() => Effect::Purged,
            Self::Stateful | Self::Marked => Effect::Kept,
            Self::HeldBy(other) => Effect::LeftTo(other),
        }
    }
}

impl Departure {
    fn claim(live: &Object, owner: &ObjectId) -> Self {
        Self {
            live: live.clone(),
            retention: Retention::Stateful,
            owner: Some(owner.clone()),
        }
    }
}

/// Each leaving object that exists, and the claims that they made or own.
pub fn departures(
    facts: &Facts<'_>,
    release: &ReleaseName,
    leaving: &[&Object],
) -> Result<Vec<Departure>> {
    let live = facts.existing(leaving.iter().copied(), Detail::Metadata)?;
    let sets = Vec::from_iter(leaving.iter().filter_map(|object| StatefulSet::of(object)));
    let claims = claims_near(facts, live.iter().chain(sets.iter().map(|set| set.0)))?;
    let mut made = owned_claims(facts, &live, &claims)?;
    // A StatefulSet can go without its claims. Any other owner takes them along.
    made.retain(|(owner, _)| sets.iter().all(|set| set.0.id != **owner));
    let owners = BTreeSet::from_iter(made.iter().map(|(owner, _)| *owner));
    for set in sets {
        let own = claims
            .iter()
            .filter(|claim| set.ordinal_of(&claim.id).is_some());
        made.extend(own.map(|claim| (&set.0.id, claim)));
    }

    let marked = leaving
        .iter()
        .filter(|it| KeepMark::of(&it.value) == KeepMark::Lasting);
    let marked = BTreeSet::from_iter(marked.map(|it| &it.id));
    let retention = |Object { id, value }: &Object| match holder(value).filter(|it| it != release) {
        Some(other) => Retention::HeldBy(other),
        None if holds_data(id) || owners.contains(id) => Retention::Stateful,
        None if marked.contains(id) || KeepMark::of(value) == KeepMark::Lasting => {
            Retention::Marked
        }
        None => Retention::None,
    };
    let depart = |live: &Object| Departure {
        live: live.clone(),
        retention: retention(live),
        owner: None,
    };
    let mut departures = Vec::from_iter(live.iter().map(depart));
    for (owner, claim) in made {
        let stays_anyway = |it: &Departure| {
            it.live.id == *owner && matches!(it.retention, Retention::HeldBy(_) | Retention::Marked)
        };
        if !departures
            .iter()
            .any(|it| it.live.id == claim.id || stays_anyway(it))
        {
            departures.push(Departure::claim(claim, owner));
        }
    }
    let is_data = |it: &Departure| is_volume(&it.live.id) && it.retention == Retention::Stateful;
    if departures.iter().any(is_data) {
        for it in departures.iter_mut() {
            if it.live.is_secret() && !matches!(it.retention, Retention::HeldBy(_)) {
                it.retention = Retention::Stateful;
            }
        }
    }
    Ok(departures)
}

/// The claims that these objects could own: those beside them, or all if a custom resource is cluster-wide.
pub fn claims_near<'o>(
    facts: &Facts<'_>,
    objects: impl Iterator<Item = &'o Object>,
) -> Result<Vec<Object>> {
    let could_own = objects.filter(|it| it.id.namespace.is_some() || it.id.is_custom());
    let mut namespaces = BTreeSet::from_iter(could_own.map(|it| it.id.namespace.as_deref()));
    if namespaces.contains(&None) {
        namespaces = BTreeSet::from([None]);
    }
    Ok(all(namespaces.into_iter().map(|it| facts.claims(it)))?.concat())
}

/// The claims that Kubernetes would delete together with one of these live objects, each after that owner.
///
/// A pod's own claim is scratch space, and does not count. An operator's chain of owners may be long, so for a
/// custom resource it is followed to its end.
pub fn owned_claims<'o>(
    facts: &Facts<'_>,
    owners: &'o [Object],
    claims: &'o [Object],
) -> Result<Vec<(&'o ObjectId, &'o Object)>> {
    let by_uid: HashMap<_, _> = owners.iter().map(|it| (it.uid(), &it.id)).collect();
    let follows = owners.iter().any(|owner| owner.id.is_custom());
    let owners_of = |claim: &'o Object| {
        let (mut owned, mut unvisited) = (Vec::new(), vec![claim.clone()]);
        let mut seen = HashSet::from([claim.uid().to_owned()]);
        while let Some(object) = unvisited.pop() {
            let references = object.owner_references().iter();
            for reference in references.filter(|it| it["kind"] != "Pod") {
                let uid = reference["uid"].as_str().unwrap_or_default();
                match by_uid.get(uid) {
                    _ if !seen.insert(uid.to_owned()) => {}
                    Some(owner) => owned.push((*owner, claim)),
                    None if follows => unvisited.extend(
                        facts
                            .existing(&object.referent(reference, &facts.apis), Detail::Metadata)?,
                    ),
                    None => {}
                }
            }
        }
        Ok(owned)
    };
    Ok(all(claims.iter().map(owners_of))?.concat())
}

/// The claims that Kubernetes would delete if the live StatefulSets were changed from the manifests `from` to `to`.
pub fn scaled_off_claims(
    facts: &Facts<'_>,
    from: &[&Object],
    to: &[&Object],
) -> Result<Vec<Departure>> {
    let claims_of = |set: StatefulSet<'_>| {
        let live = facts.existing([set.0], Detail::Whole)?;
        let live = live.first().map(StatefulSet);
        let Some(live) = live.filter(|it| set.deletes_when_scaled() || it.deletes_when_scaled())
        else {
            return Ok(Vec::new());
        };
        // Replicas that a manifest stops setting go back to one.
        let was_set = from
            .iter()
            .any(|it| it.id == set.0.id && StatefulSet(it).replicas().is_some());
        let staying = set.ordinals(live.replicas().filter(|_| !was_set).unwrap_or(1));
        let is_scaled_off = |claim: &&Object| {
            // One beyond the live replicas may still have its pod.
            live.ordinal_of(&claim.id)
                .is_some_and(|it| !staying.contains(&it))
                && (live.uses(&claim.id) || !claim.owns_itself())
        };
        let id = &set.0.id;
        let claims = facts.claims(id.namespace.as_deref())?;
        let scaled_off = claims.iter().filter(is_scaled_off);
        Ok(scaled_off.map(|it| Departure::claim(it, id)).collect())
    };
    let sets = to.iter().filter_map(|it| StatefulSet::of(it));
    Ok(all(sets.map(claims_of))?.concat())
}
