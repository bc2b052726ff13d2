//! Finds all that a purge would take along, and what must go while its operator still runs.

use std::collections::BTreeSet;

use anyhow::Result;

use super::fate::claims_near;
use super::removal::brings_kind_of;
use super::{Action, Change, Effect, Planner, Step};
use crate::cluster::{Apis, Crd, Detail, Object, Read, StatefulSet, is_claim};
use crate::helm::ReleaseName;
use crate::patch::{ObjectId, Role};
use crate::release::{Release, holder};
use crate::render::{hook_events, walk};
use crate::yaml::Diagnostic;

impl Planner<'_> {
    /// Lists the objects of each purged CRD and the claims that purged objects own. Returns the refusals, for what a
    /// release that stays still needs.
    pub(super) async fn complete_purges(
        &self,
        steps: &mut [&mut Step<'_>],
        releases: &[Release],
    ) -> Result<Vec<Diagnostic>> {
        let (mut refusals, mut going) = (Vec::new(), BTreeSet::new());
        for index in 0..steps.len() {
            let purged = Vec::from_iter(steps[index].purged().cloned().map(Object::named));
            let (crds, others): (Vec<_>, Vec<_>) = purged.iter().partition(|it| Crd::is(&it.id));
            let mut owners = self.cluster.existing(others, Detail::Metadata).await?;
            for crd in self.cluster.existing(crds, Detail::Whole).await? {
                let objects = self
                    .cluster
                    .custom_objects(Crd(&crd.value), Detail::Metadata)
                    .await?;
                if let Some((user, id)) = self.user_of_kind(steps, &crd, &objects).await? {
                    refusals.push(in_use(
                        &crd.id,
                        &format!("the release {user} stays, and has {id}"),
                    ));
                }
                let step = &mut steps[index];
                step.notes.push(contents(&crd.id, &objects));
                let standalone = objects.iter().filter(|it| it.owner_references().is_empty());
                step.losses
                    .insert(crd.id, standalone.map(|it| it.id.clone()).collect());
                step.crd_objects
                    .extend(objects.iter().map(|it| it.id.clone()));
                going.extend(objects.iter().map(|it| it.id.clone()));
                owners.extend(objects);
            }
            let claims = claims_near(self.cluster, owners.iter()).await?;
            for (_, claim) in self.cluster.owned_claims(&owners, &claims).await? {
                going.insert(claim.id.clone());
                if steps
                    .iter()
                    .flat_map(|step| &step.changes)
                    .all(|it| it.id != claim.id)
                {
                    steps[index].changes.push(Change::bare(
                        claim.id.clone(),
                        Role::Resource,
                        Effect::Purged,
                    ));
                }
            }
        }
        let changes = steps.iter_mut().flat_map(|step| &mut step.changes);
        for change in changes.filter(|it| {
            matches!(it.effect, Effect::Kept | Effect::LeftTo(_)) && going.contains(&it.id)
        }) {
            change.effect = Effect::Purged;
        }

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
        let names = releases
            .iter()
            .map(|it| &it.name)
            .chain(steps.iter().map(|step| &step.release));
        for name in BTreeSet::from_iter(names.filter(is_beside)) {
            if let Read::Present(objects) = self.objects_after(steps, name).await? {
                let mounted = claims
                    .iter()
                    .filter(|claim| objects.iter().any(|it| mounts(it, claim)));
                refusals.extend(
                    mounted.map(|claim| {
                        in_use(claim, &format!("the release {name} stays, and uses it"))
                    }),
                );
            }
        }
        Ok(refusals)
    }

    /// A release that has an object of the CRD once the plan is applied.
    async fn user_of_kind(
        &self,
        steps: &[&mut Step<'_>],
        crd: &Object,
        objects: &[Object],
    ) -> Result<Option<(ReleaseName, ObjectId)>> {
        let spec = &crd.value["spec"];
        let deploying = steps
            .iter()
            .filter(|step| step.deployment.is_some())
            .map(|step| step.release.clone());
        for name in BTreeSet::from_iter(
            objects
                .iter()
                .filter_map(|it| holder(&it.value))
                .chain(deploying),
        ) {
            let used = match self.objects_after(steps, &name).await? {
                Read::Present(held) => held.into_iter().find(|it| {
                    spec["group"] == *it.id.group && spec["names"]["kind"] == *it.id.kind
                }),
                Read::Unreadable(_) => objects
                    .iter()
                    .find(|it| holder(&it.value).as_ref() == Some(&name))
                    .cloned(),
                Read::Absent => None,
            };
            if let Some(object) = used {
                return Ok(Some((name, object.id)));
            }
        }
        Ok(None)
    }

    async fn objects_after(
        &self,
        steps: &[&mut Step<'_>],
        name: &ReleaseName,
    ) -> Result<Read<Vec<Object>>> {
        for step in steps {
            match &step.deployment {
                Some(deployment) if step.release == *name => {
                    return Ok(Read::Present(deployment.rendered.objects.clone()));
                }
                _ if step.uninstalled().any(|old| old.release.name == *name) => {
                    return Ok(Read::Absent);
                }
                _ => {}
            }
        }
        self.records.objects_of(name).await
    }

    /// Gives each removal the custom resources that go in this run, and whose finalizers need its operator.
    pub(super) async fn find_finalized(
        &self,
        steps: &mut [&mut Step<'_>],
        apis: &Apis,
    ) -> Result<()> {
        for index in 0..steps.len() {
            let (Action::Remove, Some(operator)) = (steps[index].action, &steps[index].current)
            else {
                continue;
            };
            // Such a hook is the chart's own way to clean up, and may need the resources.
            let has_hook = operator
                .payload
                .hooks
                .iter()
                .flat_map(hook_events)
                .any(|it| it == "pre-delete");
            let mut going = BTreeSet::new();
            for (other, step) in steps.iter().enumerate() {
                // Another removal comes first, and waits for its own objects.
                let counts = if other == index {
                    !has_hook
                } else {
                    step.action != Action::Remove
                };
                let deleted = step
                    .changes
                    .iter()
                    .filter(|it| counts && it.effect == Effect::Deleted && it.role != Role::Hook);
                going.extend(
                    deleted
                        .map(|it| &it.id)
                        .chain(step.purged())
                        .chain(&step.crd_objects),
                );
            }
            going.retain(|id| brings_kind_of(operator, id, apis));
            let live = self.cluster.metadata_of(going).await?;
            steps[index].delete_first = live
                .into_iter()
                .filter(Object::has_finalizers)
                .map(|it| it.id)
                .collect();
        }
        Ok(())
    }
}

fn contents(crd: &ObjectId, objects: &[Object]) -> String {
    match objects.len() {
        0 => format!("{crd} has no objects"),
        1 => format!(
            "{crd} takes 1 object along: {}",
            some_of(objects.iter().map(|it| &it.id))
        ),
        count => format!(
            "{crd} takes {count} objects along: {}",
            some_of(objects.iter().map(|it| &it.id))
        ),
    }
}

/// Names the first few, with their namespaces.
pub(super) fn some_of<'a>(ids: impl ExactSizeIterator<Item = &'a ObjectId>) -> String {
    const NAMED: usize = 10;
    let more = ids.len().saturating_sub(NAMED);
    let name = |id: &ObjectId| match &id.namespace {
        Some(namespace) => format!("{namespace}/{}", id.name),
        None => id.name.clone(),
    };
    let named = Vec::from_iter(ids.take(NAMED).map(name)).join(", ");
    if more == 0 {
        named
    } else {
        format!("{named} and {more} more")
    }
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
