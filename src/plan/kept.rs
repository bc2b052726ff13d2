//! What earlier runs kept, and whether it still is.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Action, Change, Effect, Facts, LiveCrds, Reason, Step, all};
use crate::blueprint::Options;
use crate::object::{
    Crd, Detail, KeepMark, Object, ObjectId, Read, ReleaseName, Role, StatefulSet, holder,
};
use crate::release::{Digest, KeptObject, KeptRecord};
use crate::render::Rendered;

/// A record held against the cluster.
pub struct KeptReview {
    /// With only the objects that are still kept, and those that cannot be read.
    pub record: KeptRecord,
    pub is_outdated: bool,
    /// The manifests of those that have reached their next release, and still have the mark for the way.
    pub arrived: Vec<Object>,
}

pub fn review(facts: &Facts<'_>, record: &KeptRecord) -> Result<KeptReview> {
    let owner_ids = record.objects.iter().flat_map(|it| &it.owner);
    let owners = all(owner_ids.map(|id| facts.live_by_id(id, Detail::Whole)));
    let ids = record.objects.iter().map(|it| &it.id);
    let lives = all(ids.map(|id| facts.live_by_id(id, Detail::Metadata)));
    let (shipped, lives, _) = (LiveCrds::new(facts)?.shippers, lives?, owners?);
    let mut objects = Vec::from_iter(record.objects.iter().zip(lives));
    // An owner is judged before its claims.
    objects.sort_by_key(|(it, _)| it.owner.is_some());
    let (mut kept, mut arrived) = (Vec::<KeptObject>::new(), Vec::new());
    for (object @ KeptObject { id, uid, owner, .. }, live) in objects {
        let live = match live {
            Read::Present(live) if live.uid() == uid => live,
            Read::Present(_) | Read::Absent => continue,
            Read::Unreadable(_) => {
                kept.push(object.clone());
                continue;
            }
        };
        let held = holder(&live.value).map(|name| facts.objects_of(&name));
        let is_held = match held.transpose()? {
            Some(Read::Present(objects)) => {
                let manifest = objects.iter().find(|it| it.id == *id);
                if KeepMark::of(&live.value) == KeepMark::InTransit {
                    arrived.extend(manifest.cloned());
                }
                manifest.is_some()
            }
            Some(Read::Unreadable(_)) => true,
            Some(Read::Absent) | None => false,
        };
        let is_unkept = |owner: &&ObjectId| kept.iter().all(|it| it.id != **owner);
        let owner = owner.as_ref().filter(is_unkept);
        let live_owner = owner.map(|it| facts.live_by_id(it, Detail::Whole));
        let is_used = match live_owner.transpose()? {
            Some(Read::Present(owner)) => StatefulSet::of(owner).is_none_or(|set| set.uses(id)),
            _ => false,
        };
        let is_shipped = Crd::is(id) && shipped.contains_key(&Digest::of_text(&id.name));
        kept.extend((!(is_held || is_shipped || is_used)).then(|| object.clone()));
    }
    let is_outdated = kept.len() != record.objects.len();
    Ok(KeptReview {
        record: KeptRecord {
            objects: kept,
            ..record.clone()
        },
        is_outdated,
        arrived,
    })
}

pub fn still_kept(facts: &Facts<'_>, records: &[KeptRecord]) -> Result<Vec<KeptRecord>> {
    let reviews = all(records.iter().map(|it| review(facts, it)))?;
    let reviewed = reviews.into_iter().map(|it| it.record);
    Ok(reviewed.filter(|it| !it.objects.is_empty()).collect())
}

/// The kept objects that a rendering puts back to use.
pub(super) fn taken_back(rendered: &Rendered, kept: &[KeptRecord]) -> Vec<ObjectId> {
    let is_wanted = |kept: &&KeptObject| {
        rendered
            .without_hooks()
            .any(|object| match StatefulSet::of(object) {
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
pub(super) fn add_purge(removals: &mut Vec<Step>, record: &KeptRecord, is_total: bool) {
    let listed = || removals.iter().flat_map(|step| &step.changes);
    let is_listed = |id: &ObjectId| listed().any(|it| it.id == *id);
    let chosen = record
        .objects
        .iter()
        .filter(|it| is_total || it.is_stateful);
    let purged = chosen.filter(|it| !it.id.is_namespace() && !is_listed(&it.id));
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
            let (options, reasons) = (Options::default(), vec![Reason::KeptEarlier]);
            let step = Step::new(&record.addon, place, options, Action::Purge, reasons);
            removals.push(Step { changes, ..step });
        }
    }
}
