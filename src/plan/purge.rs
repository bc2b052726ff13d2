//! Finds all that a purge would take along, and what must go while its operator still runs.

use std::collections::BTreeSet;

use anyhow::Result;

use super::removal::brings_kind_of;
use super::retention::{claims_near, owned_claims};
use super::{Action, ActionKind, Change, Effect, Facts, Step, all};
use crate::error::Diagnostic;
use crate::object::{
    Crd, Detail, Object, ObjectId, Read, ReleaseName, Role, StatefulSet, holder, hook_events,
    is_claim, some_of, walk,
};

/// Lists the objects of each purged CRD and the claims that purged objects own. Returns the refusals, for what a
/// release that stays still needs.
pub fn complete(facts: &Facts<'_>, steps: &mut [&mut Step]) -> Result<Vec<Diagnostic>> {
    let (mut refusals, mut going) = (Vec::new(), BTreeSet::new());
    let contents = all(steps.iter().map(|step| contents(facts, step)))?;
    for (at, Contents { crds, claims }) in contents.into_iter().enumerate() {
        for (crd, objects) in crds {
            let user = user_of_kind(facts, steps, &crd, objects)?;
            refusals.extend(user.map(|(user, id)| {
                in_use(&crd.id, &format!("the release {user} stays, and has {id}"))
            }));
            let named = some_of(objects.iter().map(|it| &it.id));
            steps[at].notes.push(match objects.len() {
                0 => format!("{} has no objects", crd.id),
                1 => format!("{} takes 1 object along: {named}", crd.id),
                count => format!("{} takes {count} objects along: {named}", crd.id),
            });
            let standalone = objects.iter().filter(|it| it.owner_references().is_empty());
            steps[at]
                .losses
                .insert(crd.id, standalone.map(|it| it.id.clone()).collect());
            going.extend(objects.iter().map(|it| it.id.clone()));
        }
        for claim in claims {
            if steps
                .iter()
                .flat_map(|step| &step.changes)
                .all(|it| it.id != claim)
            {
                steps[at]
                    .changes
                    .push(Change::bare(claim.clone(), Role::Resource, Effect::Purged));
            }
            going.insert(claim);
        }
    }
    for change in steps.iter_mut().flat_map(|step| &mut step.changes) {
        if matches!(change.effect, Effect::Kept | Effect::LeftTo(_)) && going.contains(&change.id) {
            change.effect = Effect::Purged;
        }
    }
    refusals.extend(mounted_claims(facts, steps)?);
    let finalized = all((0..steps.len()).map(|at| finalized(facts, steps, at, &going)))?;
    for (step, ids) in steps.iter_mut().zip(finalized) {
        if let Action::Remove { delete_first, .. } = &mut step.action {
            *delete_first = ids;
        }
    }
    Ok(refusals)
}

/// What goes with the objects that a step purges.
struct Contents<'a> {
    /// Each CRD with its objects.
    crds: Vec<(Object, &'a [Object])>,
    claims: Vec<ObjectId>,
}

fn contents<'a>(facts: &Facts<'a>, step: &Step) -> Result<Contents<'a>> {
    let (crds, others): (Vec<_>, Vec<_>) = step.purged().partition(|id| Crd::is(id));
    let crds = facts.existing_by_id(crds, Detail::Whole);
    let owners = facts.existing_by_id(others, Detail::Metadata);
    let objects_of = |crd: &Object| facts.custom_objects(Crd(&crd.value), Detail::Metadata);
    let crds = all(crds?.iter().map(|it| Ok((it.clone(), objects_of(it)?))))?;
    let custom = crds.iter().flat_map(|(_, objects)| *objects);
    let owners = Vec::from_iter(owners?.iter().chain(custom).cloned());
    let near = claims_near(facts, owners.iter())?;
    let claims = owned_claims(facts, &owners, &near)?
        .into_iter()
        .map(|(_, claim)| claim.id.clone());
    Ok(Contents {
        claims: claims.collect(),
        crds,
    })
}

/// A release that has an object of the CRD once the plan is applied.
fn user_of_kind(
    facts: &Facts<'_>,
    steps: &[&mut Step],
    crd: &Object,
    objects: &[Object],
) -> Result<Option<(ReleaseName, ObjectId)>> {
    let spec = &crd.value["spec"];
    let deploying = steps.iter().filter(|step| step.new_release().is_some());
    let holders = objects.iter().filter_map(|it| holder(&it.value));
    let names = BTreeSet::from_iter(holders.chain(deploying.map(|step| step.release.clone())));
    let uses = all(names.into_iter().map(|name| {
        let used = match objects_after(facts, steps, &name)? {
            Read::Present(held) => held
                .into_iter()
                .find(|it| spec["group"] == *it.id.group && spec["names"]["kind"] == *it.id.kind),
            Read::Unreadable(_) => objects
                .iter()
                .find(|it| holder(&it.value).as_ref() == Some(&name))
                .cloned(),
            Read::Absent => None,
        };
        Ok(used.map(|object| (name, object.id)))
    }))?;
    Ok(uses.into_iter().flatten().next())
}

fn mounted_claims(facts: &Facts<'_>, steps: &[&mut Step]) -> Result<Vec<Diagnostic>> {
    let claims = Vec::from_iter(
        steps
            .iter()
            .flat_map(|step| step.purged())
            .filter(|id| is_claim(id)),
    );
    let is_beside = |name: &&ReleaseName| {
        claims
            .iter()
            .any(|id| id.namespace.as_ref() == Some(&name.namespace))
    };
    let names = facts
        .releases()?
        .iter()
        .map(|it| &it.name)
        .chain(steps.iter().map(|step| &step.release));
    let refusals = all(BTreeSet::from_iter(names.filter(is_beside))
        .into_iter()
        .map(|name| {
            let Read::Present(objects) = objects_after(facts, steps, name)? else {
                return Ok(Vec::new());
            };
            let mounted = claims
                .iter()
                .filter(|claim| objects.iter().any(|it| mounts(it, claim)));
            Ok(mounted
                .map(|claim| in_use(claim, &format!("the release {name} stays, and uses it")))
                .collect())
        }))?;
    Ok(refusals.concat())
}

fn objects_after(
    facts: &Facts<'_>,
    steps: &[&mut Step],
    name: &ReleaseName,
) -> Result<Read<Vec<Object>>> {
    match steps
        .iter()
        .find(|step| step.release == *name && step.new_release().is_some())
    {
        Some(step) => Ok(Read::Present(step.new_objects().to_vec())),
        None if steps
            .iter()
            .flat_map(|step| step.uninstalled())
            .any(|old| old.release.name == *name) =>
        {
            Ok(Read::Absent)
        }
        None => facts.objects_of(name),
    }
}

/// The custom resources that go in this run, and whose finalizers need the operator that a step removes.
fn finalized(
    facts: &Facts<'_>,
    steps: &[&mut Step],
    at: usize,
    purged: &BTreeSet<ObjectId>,
) -> Result<Vec<ObjectId>> {
    let Action::Remove { old: operator, .. } = &steps[at].action else {
        return Ok(Vec::new());
    };
    // Such a hook is the chart's own way to clean up, and may need the resources.
    let mut events = operator.payload.hooks.iter().flat_map(hook_events);
    let has_hook = events.any(|it| it == "pre-delete");
    let mut going = BTreeSet::from_iter(purged);
    for (other, step) in steps.iter().enumerate() {
        // Another removal comes first, and waits for its own objects.
        let counts = if other == at {
            !has_hook
        } else {
            step.kind() != ActionKind::Remove
        };
        let deleted = step
            .changes
            .iter()
            .filter(|it| counts && it.effect == Effect::Deleted && it.role != Role::Hook);
        going.extend(deleted.map(|it| &it.id).chain(step.purged()));
    }
    going.retain(|id| brings_kind_of(operator, id, &facts.apis));
    let live = facts.existing_by_id(going, Detail::Metadata)?;
    let finalized = live.into_iter().filter(Object::has_finalizers);
    Ok(finalized.map(|it| it.id).collect())
}

fn mounts(object: &Object, claim: &ObjectId) -> bool {
    let mut is_named = false;
    if object.id.namespace == claim.namespace {
        walk(&object.value, &mut |_, node| {
            is_named |= node["claimName"] == *claim.name
        });
    }
    is_named || object.id == *claim || StatefulSet::of(object).is_some_and(|set| set.uses(claim))
}

fn in_use(id: &ObjectId, why: &str) -> Diagnostic {
    Diagnostic::new(format!("{id} cannot be purged: {why}"))
        .hint("remove that use of it first, or do not purge")
}
