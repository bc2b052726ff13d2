//! Which live values outlast an upgrade or a rollback, and which it overwrites.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::addon::is_secret_value;
use super::sendable::sendable;
use super::{Facts, all};
use crate::blueprint::{Options, exempt_places};
use crate::object::managed_fields::has_helms_spec;
use crate::object::{
    Crd, Detail, Difference, Exemption, Object, ObjectId, REPLICAS, Read, differences,
    exemption_notes, filled,
};
use crate::observe::Drift;
use crate::release::Payload;

/// Objects that Helm is about to apply.
#[derive(Clone, Copy)]
pub struct Rollout<'a> {
    pub namespace: &'a str,
    pub options: &'a Options,
    /// The revision that Helm starts from, and then those that were tried since.
    pub from: &'a [Arc<Payload>],
    pub to: &'a [Object],
    pub is_rollback: bool,
}

#[derive(Debug, Default)]
pub struct LiveValues {
    /// What Helm is to apply, in the same order. An object with no live value shares the rendered one's memory.
    pub objects: Vec<Object>,
    pub existing: BTreeSet<ObjectId>,
    /// Whether any live value is kept, or an autoscaler may yet set one.
    pub keeps_any: bool,
    pub is_autoscaled: bool,
    /// Which values are kept, and why.
    pub notes: Vec<String>,
    /// The values that are not Helm's, and that are lost.
    pub overwritten: Vec<Drift>,
    /// The objects of which nothing is known, with the reason.
    pub unreadable: Vec<(ObjectId, String)>,
}

pub fn live_values(facts: &Facts<'_>, rollout: Rollout<'_>) -> Result<LiveValues> {
    let mut earlier = HashMap::<_, Vec<_>>::new();
    for object in rollout.from.iter().flat_map(|it| &it.objects) {
        earlier
            .entry(&object.id)
            .or_default()
            .push(object.with_encoded_data());
    }
    let mut result = LiveValues::default();
    let objects = all(rollout.to.iter().map(|object| {
        let earlier = earlier.get(&object.id).map_or(&[][..], Vec::as_slice);
        match read(facts, object, earlier.first())? {
            Read::Present(live) if !Object::is_terminating(&live.value) => {
                result.existing.insert(object.id.clone());
                let applied = result.add(facts, rollout, object, earlier, &live.value)?;
                return Ok(sendable(rollout, applied, Some(&live.value)));
            }
            Read::Unreadable(why) => result.unreadable.push((object.id.clone(), why.clone())),
            Read::Present(_) | Read::Absent => {}
        }
        Ok(sendable(rollout, object.clone(), None))
    }))?;
    result.keeps_any |= objects
        .iter()
        .zip(rollout.to)
        .any(|(a, b)| !Arc::ptr_eq(&a.value, &b.value));
    Ok(LiveValues { objects, ..result })
}

/// The metadata will do for an object that is not there, and for a CRD that only Helm has written to.
fn read<'a>(
    facts: &Facts<'a>,
    object: &Object,
    earlier: Option<&Object>,
) -> Result<&'a Read<Object>> {
    if Crd::is(&object.id) || earlier.is_none() {
        let head = facts.live(object, Detail::Metadata)?;
        let Read::Present(live) = head else {
            return Ok(head);
        };
        let is_intact = |old: &Object| has_helms_spec(&live.value, &old.value);
        if object.value["spec"]["conversion"]["webhook"].is_null() && earlier.is_some_and(is_intact)
        {
            return Ok(head);
        }
    }
    facts.live(object, Detail::Whole)
}

impl LiveValues {
    /// Returns the object as Helm is to apply it.
    fn add(
        &mut self,
        facts: &Facts<'_>,
        rollout: Rollout<'_>,
        object: &Object,
        earlier: &[Object],
        live: &Value,
    ) -> Result<Object> {
        let mut applied = object.with_encoded_data();
        let ignored = exempt_places(&rollout.options.ignore_drift, object, rollout.namespace);
        let compare =
            |manifest: &Object| [differences(manifest, live), filled(manifest, live)].concat();
        let before = Vec::from_iter(earlier.iter().map(compare));
        let (mut kept, mut lost) = (Vec::new(), Vec::new());
        let mut found = compare(&applied);
        if Crd::is(&object.id) && live["spec"].is_null() {
            found.retain(|it| it.place.as_str().starts_with("/metadata/"));
        }
        let is_autoscaled = self.keeps_replicas(facts, rollout, object, earlier.first(), live)?;
        for difference in found {
            // For each earlier revision: what it wanted, if that is not the live value either.
            let wanted = Vec::from_iter(before.iter().map(|it| {
                it.iter()
                    .find(|it| it.field == difference.field)
                    .map(|it| &it.wanted)
            }));
            let is_same = |it: &Option<&Value>| *it == Some(&difference.wanted);
            let (was_edited, is_unchanged) = (
                wanted.iter().all(Option::is_some),
                wanted.first().is_some_and(is_same),
            );
            // After a takeover, the former manager still holds what Helm then set to the same.
            let is_as_released = |old: &Object| {
                old.value.pointer(difference.place.as_str()) == difference.live.as_ref()
            };
            let exemption = Exemption::of(&applied, live, &difference, &ignored);
            let exemption = exemption
                .filter(|it| rollout.options.drift.strictness().allows(it))
                .filter(|it| match it {
                    Exemption::Ignored if difference.live.is_none() => {
                        was_edited && !earlier.is_empty()
                    }
                    Exemption::Ignored => is_unchanged || difference.is_foreign(),
                    Exemption::Filled | Exemption::Grown => was_edited,
                    // After a failed upgrade, Helm's own values differ from those of the revision before.
                    Exemption::Admission => {
                        is_unchanged && wanted.iter().all(is_same) && difference.live.is_some()
                    }
                    Exemption::Injected | Exemption::Controller(_) | Exemption::Autoscaled => {
                        is_unchanged
                    }
                });
            match exemption {
                _ if is_autoscaled && difference.place == REPLICAS => {
                    kept.push((Exemption::Autoscaled, difference))
                }
                Some(exemption) => kept.push((exemption, difference)),
                // It may have been rotated. If not, the next apply repairs it.
                None if rollout.is_rollback
                    && is_unchanged
                    && is_secret_value(&object.id, &difference) =>
                {
                    kept.push((Exemption::Filled, difference))
                }
                None if difference.live.is_some()
                    && !Crd::is(&object.id)
                    && (was_edited || !earlier.first().is_some_and(is_as_released))
                    && is_not_helms(&difference, was_edited, is_unchanged) =>
                {
                    lost.push(difference)
                }
                None => {}
            }
        }
        applied.take_live_values(kept.iter().map(|(_, it)| it));
        let hands_over = is_autoscaled && applied.value.pointer(REPLICAS.as_str()).is_none();
        if hands_over {
            applied.value_mut()["spec"]["replicas"] = live["spec"]["replicas"].clone();
        }
        self.keeps_any |= is_autoscaled || !kept.is_empty();
        self.is_autoscaled |= is_autoscaled;
        self.notes.extend(exemption_notes(&object.id, &kept));
        self.overwritten
            .extend((!lost.is_empty()).then(|| Drift::new(&object.id, lost)));
        Ok(if kept.is_empty() && !hands_over {
            object.clone()
        } else {
            applied
        })
    }

    /// Whether the workload will have an autoscaler, and Helm would set or reset its replicas.
    fn keeps_replicas(
        &mut self,
        facts: &Facts<'_>,
        rollout: Rollout<'_>,
        object: &Object,
        earlier: Option<&Object>,
        live: &Value,
    ) -> Result<bool> {
        let replicas = |it: &Value| it.pointer(REPLICAS.as_str()).and_then(Value::as_f64);
        let (new, old) = (
            replicas(&object.value),
            earlier.and_then(|it| replicas(&it.value)),
        );
        let was_applied = |it: &Arc<Payload>| {
            it.with_live_values
                .iter()
                .any(|it| it.id == object.id && replicas(&it.value).is_some())
        };
        let is_helms = new.is_some() || old.is_some() || rollout.from.iter().any(was_applied);
        // Zero switches a workload off, and its autoscaler with it.
        let switches = new != old
            && earlier.is_some()
            && (new == Some(0.0) || (old == Some(0.0) && replicas(live) == old));
        if !is_helms || switches || replicas(live).is_none() {
            return Ok(false);
        }
        let (id, earlier_objects) = (&object.id, || {
            rollout.from.iter().flat_map(|it| &it.objects)
        });
        if rollout.to.iter().any(|it| it.scales(id)) {
            return Ok(true);
        }
        Ok(match facts.autoscalers(id.namespace.as_deref())? {
            // KEDA's own autoscaler goes with the release's ScaledObject.
            Read::Present(all) => all.iter().any(|it| {
                let is_leaving = |old: &Object| {
                    old.id == it.id || (old.scales(id) && !it.owner_references().is_empty())
                };
                it.scales(id) && !earlier_objects().any(is_leaving)
            }),
            Read::Unreadable(why) if replicas(live) != old && earlier.is_some() => {
                self.notes.push(format!(
                    "{id} keeps its replicas, as it was not checked for an autoscaler: {why}"
                ));
                true
            }
            Read::Unreadable(_) | Read::Absent => false,
        })
    }
}

/// Helm also holds what a webhook made of its values, and the server's defaults.
fn is_not_helms(difference: &Difference, was_edited: bool, is_unchanged: bool) -> bool {
    difference.is_foreign()
        || (was_edited && !is_unchanged && difference.writer.is_some() && difference.wanted != "")
}
