//! What earlier runs kept, and whether it still is.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use futures::future::try_join_all;

use super::crds::name_digest;
use super::{Action, Change, Effect, Reason, Step};
use crate::cluster::{Cluster, Crd, Detail, Live, Object, Read, StatefulSet};
use crate::helm::ReleaseName;
use crate::patch::{ObjectId, Role};
use crate::release::{KeepMark, KeptObject, KeptRecord, Records, Release, holder};

/// A record held against the cluster.
pub struct Review {
    /// With only the objects that are still kept, and those that cannot be read.
    pub record: KeptRecord,
    pub is_outdated: bool,
    /// The manifests of those that have reached their next release, and still have the mark for the way.
    pub arrived: Vec<Object>,
}

pub async fn review(
    cluster: &Cluster,
    records: &Records,
    releases: &[Release],
    record: KeptRecord,
) -> Result<Review> {
    let named = |id: &ObjectId| Object::named(id.clone());
    let objects = Vec::from_iter(record.objects.iter().map(|it| named(&it.id)));
    let owners = Vec::from_iter(
        record
            .objects
            .iter()
            .filter_map(|it| it.owner.as_ref().map(named)),
    );
    let (snapshot, live_owners) = tokio::try_join!(
        cluster.read(&objects, Detail::Metadata),
        cluster.read(&owners, Detail::Whole)
    )?;
    let live = |id: &ObjectId| match snapshot.get(id) {
        Live::Present(live) => Some(live),
        // Neither has a holder to ask.
        Live::Absent | Live::Unreadable(_) => None,
    };
    let holders = BTreeSet::from_iter(objects.iter().filter_map(|it| holder(&live(&it.id)?)));
    let held = try_join_all(holders.iter().map(|name| records.objects_of(name))).await?;
    let held: HashMap<_, _> = holders.iter().zip(held).collect();
    let installed = releases.iter().filter(|release| !release.is_uninstalled());
    let shipped = BTreeSet::from_iter(
        installed
            .filter_map(|it| it.base().stamp())
            .flat_map(|it| it.crds.into_keys()),
    );

    let (mut kept, mut arrived) = (Vec::<KeptObject>::new(), Vec::new());
    // An owner is judged before its claims.
    let (own, made): (Vec<_>, Vec<_>) = record.objects.iter().partition(|it| it.owner.is_none());
    for object in own.into_iter().chain(made) {
        let id = &object.id;
        let is_kept = match snapshot.get(id) {
            Live::Absent => false,
            Live::Unreadable(_) => true,
            Live::Present(live) if live["metadata"]["uid"] != *object.uid => false,
            Live::Present(live) => {
                let is_held = match holder(&live).and_then(|name| held.get(&name)) {
                    Some(Read::Present(objects)) => {
                        let manifest = objects.iter().find(|it| it.id == *id);
                        arrived.extend(
                            manifest
                                .filter(|_| KeepMark::of(&live) == KeepMark::InTransit)
                                .cloned(),
                        );
                        manifest.is_some()
                    }
                    Some(Read::Unreadable(_)) => true,
                    Some(Read::Absent) | None => false,
                };
                let is_used_by = |owner: &ObjectId| match live_owners.get(owner) {
                    Live::Present(value) if kept.iter().all(|it| it.id != *owner) => {
                        StatefulSet::of(&Object {
                            id: owner.clone(),
                            value,
                        })
                        .is_none_or(|set| set.uses(id))
                    }
                    _ => false,
                };
                let is_shipped = Crd::is(id) && shipped.contains(&name_digest(&id.name));
                !(is_held || is_shipped || object.owner.as_ref().is_some_and(is_used_by))
            }
        };
        kept.extend(is_kept.then(|| object.clone()));
    }
    Ok(Review {
        is_outdated: kept.len() != record.objects.len(),
        record: KeptRecord {
            objects: kept,
            ..record
        },
        arrived,
    })
}

/// The kept objects that a step puts back to use.
pub fn taken_back(step: &Step<'_>, kept: &[KeptRecord]) -> Vec<ObjectId> {
    let rendered = || {
        step.deployment
            .iter()
            .flat_map(|it| it.rendered.objects.iter().chain(&it.rendered.crds))
    };
    let is_wanted = |kept: &&KeptObject| {
        rendered().any(|object| match StatefulSet::of(object) {
            Some(set) => object.id == kept.id || set.uses(&kept.id),
            None => object.id == kept.id || kept.owner.as_ref() == Some(&object.id),
        })
    };
    let wanted = kept
        .iter()
        .flat_map(|record| &record.objects)
        .filter(is_wanted);
    Vec::from_iter(BTreeSet::from_iter(wanted.map(|kept| kept.id.clone())))
}

/// Adds the purge of a record's objects to the removals: all but namespaces, or only the stateful ones.
pub fn add_purge(removals: &mut Vec<Step<'_>>, record: &KeptRecord, is_total: bool) {
    let is_listed = |id: &ObjectId| {
        removals
            .iter()
            .flat_map(|step| &step.changes)
            .any(|it| it.id == *id)
    };
    let purged = record.objects.iter().filter(|it| {
        (is_total || it.is_stateful) && it.id.kind != "Namespace" && !is_listed(&it.id)
    });
    let changes = Vec::from_iter(
        purged.map(|it| Change::bare(it.id.clone(), Role::Resource, Effect::Purged)),
    );
    match removals.iter_mut().find(|step| step.addon == record.addon) {
        Some(step) => step.changes.extend(changes),
        None if changes.is_empty() => {}
        None => {
            let place = ReleaseName {
                namespace: record.namespace.clone(),
                name: record.addon.clone(),
            };
            let step = Step::new(&record.addon, place, Action::Purge);
            removals.push(Step {
                changes,
                reasons: vec![Reason::KeptEarlier],
                ..step
            });
        }
    }
}
