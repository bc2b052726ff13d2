//! Plans what leaves the cluster, and what stays behind.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::Result;
use futures::future::try_join_all;

use super::crds::name_digest;
use super::draft::Draft;
use super::live_crds::LiveCrds;
use super::{
    Action, Change, Current, Departure, Effect, Fate, Planner, Reason, Removal, Step, fates,
    scaled_off_claims,
};
use crate::cluster::{Apis, Crd, Object, StatefulSet, is_volume};
use crate::patch::{ObjectId, Role};
use crate::release::{Release, holder};

impl<'a> Planner<'a> {
    /// The step for an owned release that is no longer wanted.
    pub(super) async fn removal(
        &self,
        current: Rc<Current>,
        reason: Reason,
        live_crds: &LiveCrds,
    ) -> Result<Step<'a>> {
        let marks = current.release.marks();
        let addon = marks.as_ref().map_or("", |marks| &marks.addon);
        let mut step = Step::new(addon, current.release.name.clone(), Action::Remove);
        step.reasons.push(reason);
        match self.intent.removal {
            Removal::Nothing => (step.action, step.reasons) = (Action::Keep, vec![Reason::NoPrune]),
            Removal::Unwanted if marks.as_ref().is_some_and(|marks| marks.suspended) => {
                (step.action, step.reasons) = (Action::Suspended, vec![Reason::Suspended]);
            }
            _ => {
                if current.release.is_uninstalled() {
                    step.reasons = vec![Reason::Leftover];
                }
                step.changes = self.departures(&current, &[], true, live_crds).await?
            }
        }
        step.current = Some(current);
        Ok(step)
    }

    /// A move that is put off has no objects yet, but what it leaves behind must be known before it is approved.
    pub(super) async fn foresee_left_volumes(&self, drafts: &mut [Draft<'a>]) -> Result<()> {
        for step in drafts
            .iter_mut()
            .map(|draft| &mut draft.step)
            .filter(|step| !step.known_after.is_empty())
        {
            for old in &step.replaces {
                let leaving = self
                    .departures(old, &[], true, &LiveCrds::default())
                    .await?;
                step.changes
                    .extend(leaving.into_iter().filter(|change| is_volume(&change.id)));
            }
        }
        Ok(())
    }

    /// The claims that stay although their StatefulSets would delete them on the way to `to`.
    pub(super) async fn scaled_off(&self, from: &[&Object], to: &[&Object]) -> Result<Vec<Change>> {
        let change = |Departure { live, fate, .. }| {
            let effect = Effect::of(&live.id, fate, self.intent.purge);
            Change::bare(live.id, Role::Resource, effect)
        };
        Ok(Vec::from_iter(
            scaled_off_claims(self.cluster, from, to)
                .await?
                .into_iter()
                .map(change),
        ))
    }

    /// What becomes of a release's objects and CRDs, other than those that are `staying`.
    pub(super) async fn departures(
        &self,
        old: &Current,
        staying: &[&Object],
        is_uninstall: bool,
        live_crds: &LiveCrds,
    ) -> Result<Vec<Change>> {
        let sets = Vec::from_iter(staying.iter().filter_map(|object| StatefulSet::of(object)));
        let staying = BTreeSet::from_iter(staying.iter().map(|object| &object.id));
        // Even a volume that goes on to the next release keeps the Secrets of an uninstalled one.
        let leaving = Vec::from_iter(
            old.payload
                .objects
                .iter()
                .filter(|it| is_uninstall || !staying.contains(&it.id)),
        );
        let manifests: HashMap<_, _> = leaving
            .iter()
            .map(|object| (&object.id, &object.value))
            .collect();
        let departs = |Departure { live, owner, .. }: &Departure| match owner {
            Some(owner) if owner.kind == "StatefulSet" => {
                !staying.contains(&live.id)
                    && sets.iter().all(|set| set.ordinal_of(&live.id).is_none())
            }
            Some(owner) => !staying.contains(owner),
            // Once it is uninstalled, an object that does not name it is someone else's.
            None => {
                !staying.contains(&live.id)
                    && (!old.release.is_uninstalled() || holder(&live.value).is_some())
            }
        };
        let objects = fates(self.cluster, &old.release.name, &leaving)
            .await?
            .into_iter();
        let objects = objects
            .filter(departs)
            .map(|it| (it.live.id, Role::Resource, it.fate));
        let crds = match old.release.base().stamp() {
            Some(stamp) => live_crds.holders(&stamp)?,
            None => BTreeMap::new(),
        };
        let crds = crds
            .into_iter()
            .filter(|(id, _)| !staying.contains(id))
            .map(async |(id, holder)| {
                let fate = match holder.filter(|holder| *holder != old.release.name) {
                    Some(other) if self.records.still_holds(&other, &id).await? => {
                        Fate::Held(other)
                    }
                    _ => Fate::Precious,
                };
                anyhow::Ok((id, Role::Crd, fate))
            });
        let crds = try_join_all(crds).await?;
        let change = |(id, role, fate)| {
            let effect = Effect::of(&id, fate, self.intent.purge);
            let before = manifests
                .get(&id)
                .filter(|_| effect == Effect::Deleted)
                .map(|value| (*value).clone());
            Change {
                before,
                ..Change::bare(id, role, effect)
            }
        };
        Ok(objects.chain(crds).map(change).collect())
    }
}

/// An object that leaves one release and is wanted by another is not lost to it.
pub fn spare_what_is_still_used<'a>(
    drafts: &mut [Draft<'a>],
    removals: &mut [Step<'a>],
    releases: &[Release],
) {
    let mut users = HashMap::new();
    for step in drafts.iter().map(|draft| &draft.step) {
        let rendered = step
            .deployment
            .iter()
            .map(|deployment| &deployment.rendered);
        let objects = rendered.flat_map(|rendered| rendered.objects.iter().chain(&rendered.crds));
        users.extend(objects.map(|object| (object.id.clone(), step.release.clone())));
    }
    let steps = || {
        drafts
            .iter()
            .map(|draft| &draft.step)
            .chain(removals.iter())
    };
    let changing =
        steps().filter(|step| step.action == Action::Remove || step.deployment.is_some());
    let changing: BTreeSet<_> = changing
        .flat_map(Step::predecessors)
        .map(|old| &old.release.name)
        .collect();
    let mut crd_users = HashMap::new();
    for release in releases
        .iter()
        .filter(|release| !changing.contains(&release.name) && !release.is_uninstalled())
    {
        let crds = release
            .base()
            .stamp()
            .map(|stamp| stamp.crds)
            .unwrap_or_default();
        crd_users.extend(crds.into_keys().map(|name| (name, release.name.clone())));
    }
    let steps = drafts
        .iter_mut()
        .map(|draft| &mut draft.step)
        .chain(removals);
    for change in steps
        .flat_map(|step| &mut step.changes)
        .filter(|change| change.role != Role::Hook)
    {
        let crd_user = || {
            crd_users
                .get(&name_digest(&change.id.name))
                .filter(|_| Crd::is(&change.id))
        };
        if matches!(
            change.effect,
            Effect::Deleted | Effect::Kept | Effect::Purged
        ) && let Some(user) = users.get(&change.id).or_else(crd_user)
        {
            (change.effect, change.before) = (Effect::LeftTo(user.clone()), None);
        }
    }
}

/// Whether the release brought the CRD of an object's kind, in either folder.
pub fn brings_kind_of(release: &Current, id: &ObjectId, apis: &Apis) -> bool {
    let resource = id.is_custom().then(|| apis.preferred(&id.group, &id.kind));
    let Some(crd) = resource.flatten().map(Crd::id_for) else {
        return false;
    };
    let stamp = release.release.base().stamp();
    stamp.is_some_and(|it| it.crds.contains_key(&name_digest(&crd.name)))
        || release.payload.objects.iter().any(|it| it.id == crd)
}

/// Puts custom resources before the addon that brought their CRD, and dependants first by the `dependsOn` that
/// each release recorded. A removal that begins the purge waits for all others that it can.
pub fn order<'a>(mut removals: Vec<Step<'a>>, apis: &Apis, purges: bool) -> Vec<Step<'a>> {
    type Earlier = HashMap<String, BTreeSet<String>>;
    let (mut dependants, mut users) = (Earlier::new(), Earlier::new());
    let removed = removals.iter().filter(|step| step.action == Action::Remove);
    let removed =
        Vec::from_iter(removed.filter_map(|step| Some((&step.addon, step.current.as_ref()?))));
    for (addon, current) in &removed {
        for needed in current
            .release
            .marks()
            .into_iter()
            .flat_map(|marks| marks.needs)
        {
            dependants
                .entry(needed)
                .or_default()
                .insert((*addon).clone());
        }
        let custom = current
            .payload
            .objects
            .iter()
            .map(|it| &it.id)
            .filter(|id| id.is_custom());
        let kinds = BTreeMap::from_iter(custom.map(|id| ((&id.group, &id.kind), id)));
        for (other, operator) in removed.iter().filter(|(other, _)| other != addon) {
            if kinds.values().any(|id| brings_kind_of(operator, id, apis)) {
                users
                    .entry((*other).clone())
                    .or_default()
                    .insert((*addon).clone());
            }
        }
    }
    let (mut ordered, mut placed) = (Vec::<Step<'_>>::new(), BTreeSet::new());
    let begins_purge = |step: &Step<'_>| purges && !step.delete_first.is_empty();
    while !removals.is_empty() {
        let waits = |earlier: &Earlier, step: &Step<'_>| {
            earlier
                .get(&step.addon)
                .is_some_and(|first| !first.is_subset(&placed))
        };
        // Labels from different applies can form a cycle, and then the lesser rule gives way.
        let obstacles = |step: &Step<'_>| {
            (
                waits(&users, step),
                waits(&dependants, step),
                begins_purge(step),
            )
        };
        let Some((first, least)) = removals
            .iter()
            .map(obstacles)
            .enumerate()
            .min_by_key(|(_, it)| *it)
        else {
            break;
        };
        let mut wave = match least {
            (false, false, false) => {
                Vec::from_iter(removals.extract_if(.., |step| obstacles(step) == least))
            }
            _ => vec![removals.remove(first)],
        };
        for step in &mut wave {
            let earlier = [&dependants, &users]
                .into_iter()
                .filter_map(|it| it.get(&step.addon))
                .flatten();
            let earlier = BTreeSet::from_iter(earlier.cloned());
            step.after = if begins_purge(step) {
                placed.clone()
            } else {
                &earlier & &placed
            };
        }
        let is_last = |addon: &String| removals.iter().all(|step| step.addon != *addon);
        placed.extend(wave.iter().map(|step| step.addon.clone()).filter(is_last));
        ordered.append(&mut wave);
    }
    ordered
}
