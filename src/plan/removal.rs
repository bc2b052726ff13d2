//! Plans what leaves the cluster, and what stays behind.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::Result;
use futures::future::try_join_all;

use super::crds::{LiveCrds, name_digest};
use super::draft::Draft;
use super::fate::is_volume;
use super::{Action, Change, Current, Effect, Fate, Planner, Reason, Removal, Step, fates};
use crate::cluster::Crd;
use crate::patch::{ObjectId, Role};
use crate::release::Release;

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
            _ if current.release.is_uninstalled() => step.reasons = vec![Reason::Leftover],
            _ => {
                step.changes = self
                    .departures(&current, &BTreeSet::new(), live_crds)
                    .await?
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
                    .departures(old, &BTreeSet::new(), &LiveCrds::default())
                    .await?;
                step.changes
                    .extend(leaving.into_iter().filter(|change| is_volume(&change.id)));
            }
        }
        Ok(())
    }

    /// What becomes of a release's objects and CRDs, other than those that are `staying`.
    pub(super) async fn departures(
        &self,
        old: &Current,
        staying: &BTreeSet<&ObjectId>,
        live_crds: &LiveCrds,
    ) -> Result<Vec<Change>> {
        let leaving: Vec<_> = old
            .payload
            .objects
            .iter()
            .filter(|object| !staying.contains(&object.id))
            .collect();
        let manifests: HashMap<_, _> = leaving
            .iter()
            .map(|object| (&object.id, &object.value))
            .collect();
        let objects = fates(self.cluster, &old.release.name, &leaving)
            .await?
            .into_iter()
            .map(|(id, fate)| (id, Role::Resource, fate));
        let crds = old
            .release
            .base()
            .stamp()
            .map(|stamp| live_crds.holders(&stamp))
            .unwrap_or_default();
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
        crd_users.extend(crds.into_iter().map(|name| (name, release.name.clone())));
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

/// Puts dependants first, by the `dependsOn` that each release recorded.
pub fn order(mut removals: Vec<Step<'_>>) -> Vec<Step<'_>> {
    let mut dependants = HashMap::<String, BTreeSet<String>>::new();
    for marks in removals
        .iter()
        .flat_map(Step::uninstalled)
        .filter_map(|current| current.release.marks())
    {
        for needed in marks.needs {
            dependants
                .entry(needed)
                .or_default()
                .insert(marks.addon.clone());
        }
    }
    let (mut ordered, mut placed) = (Vec::new(), BTreeSet::new());
    while !removals.is_empty() {
        let is_free = |step: &mut Step<'_>| {
            dependants
                .get(&step.addon)
                .is_none_or(|first| first.is_subset(&placed))
        };
        let mut wave: Vec<_> = removals.extract_if(.., is_free).collect();
        if wave.is_empty() {
            // Labels from different applies can form a cycle.
            wave.push(removals.remove(0));
        }
        for step in &mut wave {
            step.after = dependants
                .get(&step.addon)
                .into_iter()
                .flatten()
                .filter(|addon| placed.contains(*addon))
                .cloned()
                .collect();
        }
        placed.extend(wave.iter().map(|step| step.addon.clone()));
        ordered.append(&mut wave);
    }
    ordered
}
