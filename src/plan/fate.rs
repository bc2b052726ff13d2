//! What becomes of objects that leave a release.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::future::try_join_all;

use crate::cluster::{Cluster, Detail, Object, StatefulSet, is_volume};
use crate::helm::ReleaseName;
use crate::patch::{ObjectId, holds_data};
use crate::release::{KeepMark, holder};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fate {
    Deleted,
    /// It holds data, or the passwords to data. Only `--purge` deletes it.
    Precious,
    /// The chart or a person marked it to be kept.
    Marked,
    /// Another release has taken it over.
    Held(ReleaseName),
}

/// A live object that its release lets go of.
#[derive(Debug, Clone)]
pub struct Departure {
    /// Its metadata.
    pub live: Object,
    pub fate: Fate,
    /// For a claim that is in no manifest: the object that it was made for.
    pub owner: Option<ObjectId>,
}

impl Departure {
    fn claim(live: &Object, owner: &ObjectId) -> Self {
        Self {
            live: live.clone(),
            fate: Fate::Precious,
            owner: Some(owner.clone()),
        }
    }
}

/// The fate of each leaving object that exists, and of the claims that they made or own.
pub async fn fates(
    cluster: &Cluster,
    release: &ReleaseName,
    leaving: &[&Object],
) -> Result<Vec<Departure>> {
    let live = cluster
        .existing(leaving.iter().copied(), Detail::Metadata)
        .await?;
    let sets = Vec::from_iter(leaving.iter().filter_map(|object| StatefulSet::of(object)));
    let claims = claims_near(cluster, live.iter().chain(sets.iter().map(|set| set.0))).await?;
    let mut made = cluster.owned_claims(&live, &claims).await?;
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
    let fate = |Object { id, value }: &Object| match holder(value).filter(|it| it != release) {
        Some(other) => Fate::Held(other),
        None if holds_data(id) || owners.contains(id) => Fate::Precious,
        None if marked.contains(id) || KeepMark::of(value) == KeepMark::Lasting => Fate::Marked,
        None => Fate::Deleted,
    };
    let depart = |live: &Object| Departure {
        live: live.clone(),
        fate: fate(live),
        owner: None,
    };
    let mut departures = Vec::from_iter(live.iter().map(depart));
    for (owner, claim) in made {
        let is_moot = |it: &Departure| {
            it.live.id == claim.id
                || (it.live.id == *owner && matches!(it.fate, Fate::Held(_) | Fate::Marked))
        };
        if !departures.iter().any(is_moot) {
            departures.push(Departure::claim(claim, owner));
        }
    }
    if departures
        .iter()
        .any(|it| is_volume(&it.live.id) && it.fate == Fate::Precious)
    {
        let is_password =
            |it: &&mut Departure| it.live.is_secret() && !matches!(it.fate, Fate::Held(_));
        departures
            .iter_mut()
            .filter(is_password)
            .for_each(|it| it.fate = Fate::Precious);
    }
    Ok(departures)
}

/// The claims that these objects could own: those beside them, or all if a custom resource is cluster-wide.
pub async fn claims_near<'a>(
    cluster: &Cluster,
    objects: impl Iterator<Item = &'a Object>,
) -> Result<Vec<Object>> {
    let could_own = objects.filter(|it| it.id.namespace.is_some() || it.id.is_custom());
    let mut namespaces = BTreeSet::from_iter(could_own.map(|it| it.id.namespace.as_deref()));
    if namespaces.contains(&None) {
        namespaces = BTreeSet::from([None]);
    }
    let lists = try_join_all(namespaces.into_iter().map(|it| cluster.claims(it))).await?;
    Ok(lists.concat())
}

/// The claims that Kubernetes would delete if the live StatefulSets were changed from the manifests `from` to `to`.
pub async fn scaled_off_claims(
    cluster: &Cluster,
    from: &[&Object],
    to: &[&Object],
) -> Result<Vec<Departure>> {
    let sets = Vec::from_iter(to.iter().filter_map(|object| StatefulSet::of(object)));
    let mut departures = Vec::new();
    for live in &cluster
        .existing(sets.iter().map(|set| set.0), Detail::Whole)
        .await?
    {
        let (live, is_twin) = (StatefulSet(live), |it: &Object| it.id == live.id);
        let Some(set) = sets.iter().find(|set| is_twin(set.0)) else {
            continue;
        };
        if !(set.deletes_when_scaled() || live.deletes_when_scaled()) {
            continue;
        }
        // Replicas that a manifest stops setting go back to one.
        let was_set = from
            .iter()
            .any(|it| is_twin(it) && StatefulSet(it).replicas().is_some());
        let staying = set.ordinals(live.replicas().filter(|_| !was_set).unwrap_or(1));
        let is_scaled_off = |claim: &&Object| {
            // One beyond the live replicas may still have its pod.
            live.ordinal_of(&claim.id)
                .is_some_and(|it| !staying.contains(&it))
                && (live.uses(&claim.id) || !claim.owns_itself())
        };
        let claims = cluster.claims(live.0.id.namespace.as_deref()).await?;
        departures.extend(
            claims
                .iter()
                .filter(is_scaled_off)
                .map(|claim| Departure::claim(claim, &live.0.id)),
        );
    }
    Ok(departures)
}
