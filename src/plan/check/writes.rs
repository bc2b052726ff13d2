//! What a step would send to the server.

use std::collections::HashMap;

use anyhow::Result;

use super::PendingWrites;
use crate::object::{
    ApplyMethod, Crd, Detail, Object, ObjectId, Read, Role, Write, differences, holds_data,
    ownership,
};
use crate::plan::{Facts, Step, all};

pub fn of_step(facts: &Facts<'_>, step: &Step) -> Result<Vec<(Role, Write)>> {
    let copies = all(step.crd_copies().iter().map(|copy| {
        let live = live_twin(facts, &copy.object)?;
        Ok((Role::Crd, applied_by_bctl(copy.object.clone(), None, live)))
    }));
    let repairs = all(step.repairs().filter(|it| it.patch.is_none()).map(|it| {
        let live = live_twin(facts, &it.object)?;
        Ok((
            Role::Resource,
            applied_by_bctl(it.object.clone(), Some(it.object.clone()), live),
        ))
    }));
    let Some(new) = step.new_release() else {
        return Ok([copies?, repairs?].concat());
    };
    // A move deletes what it cannot hand over, unless that holds data.
    let is_remade = |id: &ObjectId| {
        !new.handed_over.contains(id)
            && !holds_data(id)
            && new
                .from
                .replaced
                .iter()
                .any(|old| old.payload.objects.iter().any(|it| it.id == *id))
    };
    let from = new
        .upgraded()
        .map(|it| it.payload.applied_objects())
        .unwrap_or_default();
    let update = PendingWrites {
        release: &step.release,
        options: &step.options,
        method: new.method,
        from: &from,
        to: &new.applied,
        approved: &[],
        is_rollback: false,
    };
    let objects = of_update(facts, update)?.into_iter().map(|mut write| {
        if is_remade(&write.object.id) {
            write = applied_by_bctl(write.object, None, None);
        }
        (Role::Resource, write)
    });
    let hooks = step
        .running_hooks(&facts.apis)
        .into_iter()
        .map(|hook| (Role::Hook, applied_by_bctl(hook, None, None)));
    Ok(copies?.into_iter().chain(objects).chain(hooks).collect())
}

/// A patch that changes nothing is never sent, while an apply or a replacement is, and meets every policy.
pub fn of_update(
    facts: &Facts<'_>,
    PendingWrites {
        release,
        method,
        from,
        to,
        ..
    }: PendingWrites<'_>,
) -> Result<Vec<Write>> {
    let originals: HashMap<_, _> = from.iter().map(|it| (&it.id, it)).collect();
    let owned = |it: &Object| it.merged(&ownership(release));
    let writes = all(to.iter().map(|object| {
        let original = originals.get(&object.id).copied();
        let is_unchanged = original.is_some_and(|it| it.value == object.value);
        // It would take longer than all else together.
        if is_unchanged && Crd::is(&object.id) {
            return Ok(None);
        }
        let live = live_twin(facts, object)?;
        let is_live =
            |live: &Object| differences(&object.with_encoded_data(), &live.value).is_empty();
        let is_sent = !(is_unchanged
            && method == ApplyMethod::ClientSide
            && live.as_ref().is_some_and(is_live));
        // A plain create meets the same checks, and a CRD's takes half as long.
        let method = if live.is_none() && Crd::is(&object.id) {
            ApplyMethod::ClientSide
        } else {
            method
        };
        Ok(is_sent.then(|| Write {
            object: owned(object),
            original: original.map(owned),
            live,
            method,
        }))
    }))?;
    Ok(writes.into_iter().flatten().collect())
}

/// bctl applies server-side, and creates what that cannot send.
fn applied_by_bctl(object: Object, original: Option<Object>, live: Option<Object>) -> Write {
    let method = if live.is_some() {
        ApplyMethod::ServerSide
    } else {
        ApplyMethod::ClientSide
    };
    Write {
        object,
        original,
        live,
        method,
    }
}

/// One that cannot be read is tried as a new one, and one that is being deleted will be one.
fn live_twin(facts: &Facts<'_>, object: &Object) -> Result<Option<Object>> {
    Ok(match facts.live(object, Detail::Whole)? {
        Read::Present(live) if !Object::is_terminating(&live.value) => Some(live.clone()),
        _ => None,
    })
}
