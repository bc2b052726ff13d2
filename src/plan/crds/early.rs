//! Sends CRDs ahead of the addons, so that using a kind never means waiting for its provider's pods.

use crate::object::{Api, Crd, Object, ObjectId, Role, ownership};
use crate::plan::{Adoption, Effect, RenderedRelease, Step};

/// A CRD that a step creates, or whose `spec` it changes.
#[derive(Clone)]
pub struct ComingCrd {
    /// The step's place.
    pub provider: usize,
    pub object: Object,
    pub is_new: bool,
}

impl ComingCrd {
    pub fn defines(&self, id: &ObjectId) -> bool {
        let spec = &self.object.value["spec"];
        spec["group"] == *id.group && spec["names"]["kind"] == *id.kind
    }
}

pub fn coming(steps: &[Step]) -> Vec<ComingCrd> {
    let mut coming = Vec::new();
    for (provider, step) in steps.iter().enumerate() {
        let copies = step.crd_copies().iter().map(|it| &it.object);
        let templated = step.new_release().into_iter().flat_map(|it| &it.applied);
        for object in copies
            .chain(templated)
            .chain(step.repairs().map(|it| &it.object))
            .filter(|it| Crd::is(&it.id))
        {
            let change = step
                .changes
                .iter()
                .find(|it| it.id == object.id && it.role != Role::Hook);
            let drift = step.drift.iter().find(|it| it.id == object.id);
            let is_new = change.is_some_and(|it| it.effect == Effect::Created)
                || drift.is_some_and(|it| it.differences.is_empty());
            let sides = change.and_then(|it| it.before.as_ref().zip(it.after.as_ref()));
            if is_new
                || drift.is_some()
                || sides.is_some_and(|(before, after)| {
                    before["spec"] != after["spec"] || change.is_some_and(|it| it.role == Role::Crd)
                })
            {
                coming.push(ComingCrd {
                    provider,
                    object: object.clone(),
                    is_new,
                });
            }
        }
    }
    coming
}

/// A CRD that no step needs stays with its own, so that it does not change if that step never runs.
pub fn send_ahead(steps: &mut [Step], coming: &[ComingCrd]) {
    for crd in coming {
        let (provider, id) = (crd.provider, &crd.object.id);
        let is_copy = steps[provider]
            .crd_copies()
            .iter()
            .any(|it| it.object.id == *id);
        // A step applies its own `crds/` first in any case.
        let users = Vec::from_iter(
            (0..steps.len())
                .filter(|at| !(is_copy && *at == provider) && needs(&steps[*at], crd, is_copy)),
        );
        if users.is_empty() {
            continue;
        }
        let name = steps[provider].addon.clone();
        for at in users.into_iter().filter(|at| *at != provider) {
            steps[at].crds_from.insert(provider, name.clone());
            // Helm would find the other's copy, which belongs to no release.
            if let Some(new) = steps[at].new_release_mut().filter(|it| {
                it.applied.iter().any(|it| it.id == *id)
                    && it.adoptions.iter().all(|it| it.id != *id)
            }) {
                new.adoptions.extend(crd.is_new.then(|| Adoption {
                    id: id.clone(),
                    from: None,
                }));
            }
        }
        let step = &mut steps[provider];
        if let Some((_, copies)) = step.writes().filter(|_| is_copy) {
            let moved = Vec::from_iter(copies.extract_if(.., |it| it.object.id == *id));
            step.early_crds.copies.extend(moved);
        } else {
            let adoptions = step.new_release().into_iter().flat_map(|it| &it.adoptions);
            let holder = adoptions
                .filter(|it| it.id == *id)
                .find_map(|it| it.from.as_ref());
            let owned = crd
                .object
                .merged(&ownership(holder.unwrap_or(&step.release)));
            step.early_crds.templated.push(owned);
        }
    }
}

fn needs(step: &Step, crd: &ComingCrd, is_copy: bool) -> bool {
    let Some(RenderedRelease { rendered, .. }) = step.new_release() else {
        // Nobody knows yet what a deferred step will have.
        return (crd.is_new && !step.known_after().is_empty())
            || step.repairs().any(|it| crd.defines(&it.object.id));
    };
    let is_asked_for = |api: Api| {
        rendered.options.pending.contains(&api) && rendered.chart.asks_about(api.group())
    };
    rendered.all().any(|it| crd.defines(&it.id))
        || (is_copy && rendered.objects.iter().any(|it| it.id == crd.object.id))
        || Api::added_by(&crd.object).any(is_asked_for)
}
