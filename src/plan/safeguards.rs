//! What must be done just before Helm runs, so that it deletes no data and nothing that another release holds.
//!
//! Minutes may pass between a plan and a step, and an operator may make a volume meanwhile. So this is decided
//! on fresh reads, by the plan's own rules. It can only keep more than the plan did.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use serde_json::Value;

use super::retention::{self, Departure, Retention, scaled_off_claims};
use super::{Change, Effect, Facts, all};
use crate::object::{
    Crd, Detail, KeepMark, Object, ObjectId, ReleaseName, Role, differences, holder, holds_data,
};
use crate::release::{Edit, KeptObject};

/// A release that is about to go from one set of objects to another.
#[derive(Clone, Copy)]
pub struct Transition<'a> {
    pub release: &'a ReleaseName,
    pub from: &'a [Object],
    pub to: &'a [Object],
    /// The step's changes, as they were approved.
    pub approved: &'a [Change],
    /// More objects that another release is to have.
    pub spared: &'a [ObjectId],
}

#[derive(Debug, Default)]
pub struct Safeguards {
    /// For the record of kept objects.
    pub kept: Vec<KeptObject>,
    /// The mark that each of these live objects must have.
    pub marks: Vec<(Object, KeepMark)>,
    /// StatefulSets that go, each with the live claims that it must first let go of.
    pub released_claims: Vec<(ObjectId, Vec<Object>)>,
    /// Live claims that must outlast the pod that is scaled off.
    pub pinned_claims: Vec<Object>,
    /// What another release holds now.
    pub held: BTreeSet<ObjectId>,
    /// The live objects that go.
    pub deleted: Vec<Object>,
}

pub fn safeguards(
    facts: &Facts<'_>,
    Transition {
        release,
        from,
        to,
        approved,
        spared,
    }: Transition<'_>,
) -> Result<Safeguards> {
    let wanted = BTreeSet::from_iter(to.iter().map(|it| &it.id));
    let (staying, leaving): (Vec<_>, Vec<_>) = from.iter().partition(|it| wanted.contains(&it.id));
    // Helm's own rendering may yet drop what the plan's did not.
    let stateful = facts.existing(
        staying.into_iter().filter(|it| holds_data(&it.id)),
        Detail::Metadata,
    );
    let scaled_off = scaled_off_claims(facts, &Vec::from_iter(from), &Vec::from_iter(to));
    let (departures, scaled_off) = (
        retention::departures(facts, release, &leaving)?,
        scaled_off?,
    );

    let mut safeguards = Safeguards::default();
    safeguards
        .marks
        .extend(stateful?.into_iter().map(|live| (live, KeepMark::Lasting)));
    safeguards.kept.extend(scaled_off.iter().map(kept));
    safeguards.pinned_claims.extend(
        scaled_off
            .into_iter()
            .map(|it| it.live)
            .filter(|it| !it.owns_itself()),
    );
    for departure @ Departure {
        live,
        retention,
        owner,
    } in &departures
    {
        let effect = approved
            .iter()
            .find(|it| it.id == live.id && it.role != Role::Hook)
            .map(|it| &it.effect);
        let is_passing_on = spared.contains(&live.id) || matches!(effect, Some(Effect::LeftTo(_)));
        let is_lasting = holds_data(&live.id) || KeepMark::of(&live.value) == KeepMark::Lasting;
        let mark = match retention {
            Retention::HeldBy(_) => {
                safeguards.held.insert(live.id.clone());
                continue;
            }
            Retention::None | Retention::Stateful if is_passing_on && !is_lasting => {
                KeepMark::InTransit
            }
            Retention::None if !matches!(effect, Some(Effect::Kept | Effect::Purged)) => {
                KeepMark::None
            }
            Retention::None | Retention::Stateful | Retention::Marked => KeepMark::Lasting,
        };
        safeguards
            .marks
            .extend(owner.is_none().then(|| (live.clone(), mark)));
        if mark != KeepMark::None {
            safeguards.kept.push(kept(departure));
            continue;
        }
        safeguards.deleted.push(live.clone());
        let claims = departures
            .iter()
            .filter(|it| it.owner.as_ref() == Some(&live.id));
        let claims = Vec::from_iter(claims.map(|it| it.live.clone()));
        safeguards
            .released_claims
            .extend((!claims.is_empty()).then(|| (live.id.clone(), claims)));
    }
    Ok(safeguards)
}

fn kept(
    Departure {
        live,
        retention,
        owner,
    }: &Departure,
) -> KeptObject {
    KeptObject {
        owner: owner.clone(),
        ..KeptObject::new(live, *retention == Retention::Stateful)
    }
}

impl Safeguards {
    /// For the manifest that an uninstall reads. It takes keep marks from there alone.
    pub fn uninstall_edit(&self, object: &Object) -> Edit {
        let mark = match self.marks.iter().find(|(live, _)| live.id == object.id) {
            _ if self.held.contains(&object.id) => return Edit::Drop,
            Some((_, mark)) => *mark,
            None if holds_data(&object.id) => KeepMark::Lasting,
            None => KeepMark::None,
        };
        match mark {
            KeepMark::None if KeepMark::of(&object.value) != KeepMark::InTransit => Edit::Leave,
            mark => Edit::Replace(mark.onto(&object.value)),
        }
    }
}

/// The edits to the target of a rollback that leave CRDs, volumes and other releases' objects as they are now.
pub fn rollback_edits(
    facts: &Facts<'_>,
    Transition {
        release, from, to, ..
    }: Transition<'_>,
) -> Result<HashMap<ObjectId, Edit>> {
    let newer: HashMap<_, _> = from.iter().map(|object| (&object.id, object)).collect();
    let edit = |object: &Object| {
        let (id, newer) = (&object.id, newer.get(&object.id));
        let has_moved_on = Crd::is(id)
            || (holds_data(id) && newer.is_none_or(|newer| newer.value != object.value));
        let live = facts
            .existing(
                [object],
                if has_moved_on {
                    Detail::Whole
                } else {
                    Detail::Metadata
                },
            )?
            .pop();
        if live
            .as_ref()
            .and_then(|it| holder(&it.value))
            .is_some_and(|it| it != *release)
        {
            return Ok(Edit::Drop);
        }
        let Some(Object { value: live, .. }) = live.filter(|_| has_moved_on) else {
            let is_in_transit = KeepMark::of(&object.value) == KeepMark::InTransit;
            return Ok(if is_in_transit {
                Edit::Replace(KeepMark::None.onto(&object.value))
            } else {
                Edit::Leave
            });
        };
        let mut manifest = match newer {
            Some(newer) if differences(newer, &live).is_empty() => Value::clone(&newer.value),
            None if Crd::is(id) && !differences(object, &live).is_empty() => return Ok(Edit::Drop),
            _ => Value::clone(&object.value),
        };
        if Crd::is(id) && !Crd(&manifest).covers(Crd(&live)) {
            manifest["spec"] = live["spec"].clone();
        }
        Ok(Edit::Replace(manifest))
    };
    Ok(to
        .iter()
        .map(|it| it.id.clone())
        .zip(all(to.iter().map(edit))?)
        .collect())
}
