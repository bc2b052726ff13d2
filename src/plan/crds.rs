//! Plans the CRDs in a chart's `crds/`, and guards what every CRD has stored.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::compare::differences;
use super::drift::exempt_places;
use super::live_crds::{LiveCrds, Provenance, annotated, found, is_applied, is_intact};
use super::managers::{holds_all, outline};
use super::purge::some_of;
use super::suspicion::{carry, is_exempt};
use super::{Change, Drift, Effect, Step};
use crate::blueprint::CrdPolicy;
use crate::cluster::{Cluster, Crd, Detail, Live, Object};
use crate::patch::{ObjectId, Role};
use crate::release::{CrdState, Digest, HELM_MANAGER};
use crate::render::Rendered;
use crate::resolve::Addon;

/// The field manager under which bctl applies `crds/`.
pub const CRD_MANAGER: &str = "bctl";

/// What must happen to the objects of `crds/`.
#[derive(Default)]
pub struct CrdPlan {
    pub to_apply: Vec<Object>,
    pub changes: Vec<Change>,
    /// The same changes, seen as drift from a chart that has not changed.
    pub drift: Vec<Drift>,
    pub notes: Vec<String>,
    pub terminating: Vec<ObjectId>,
    /// For the stamp.
    pub states: BTreeMap<Digest, CrdState>,
}

/// How a stamp names a CRD.
pub fn name_digest(name: &str) -> Digest {
    Digest::of_text(name)
}

pub async fn plan(
    cluster: &Cluster,
    step: &Step<'_>,
    addon: &Addon,
    rendered: &Rendered,
    live_crds: &LiveCrds,
) -> Result<CrdPlan> {
    let mut seen = BTreeSet::new();
    // A subchart under two aliases brings its CRDs twice.
    let is_managed =
        |object: &&Object| addon.options.crds != CrdPolicy::Skip && seen.insert(object.id.clone());
    let objects = Vec::from_iter(rendered.crds.iter().filter(is_managed));
    let heads = cluster
        .read(objects.iter().copied(), Detail::Metadata)
        .await?;
    let (mut plan, mut existing) = (CrdPlan::default(), Vec::new());
    for object in objects {
        let digest = Digest::of(&object.value);
        plan.note_state(&object.id, CrdState::Applied(digest.clone()));
        match heads.get(&object.id) {
            Live::Unreadable(why) => bail!(
                "cannot read {}: {why}\nhint: if someone else looks after the CRDs, set `crds: skip`",
                object.id
            ),
            Live::Absent => plan.create(object, &digest),
            Live::Present(head) if Object::is_terminating(&head) => {
                plan.terminating.push(object.id.clone());
                plan.create(object, &digest);
            }
            Live::Present(head) if is_applied(&head, &digest) && is_intact(&head) => {}
            Live::Present(head) if addon.options.crds == CrdPolicy::Create => {
                plan.note_state(&object.id, found(&head))
            }
            Live::Present(_) => existing.push((object, digest)),
        }
    }
    let snapshot = cluster
        .read(existing.iter().map(|(object, _)| *object), Detail::Whole)
        .await?;
    for (object, digest) in existing {
        match snapshot.known(&object.id)? {
            Some(live) => plan.update(
                object,
                digest,
                &live,
                live_crds.provenance(&live, step),
                addon,
            ),
            None => plan.create(object, &digest),
        }
    }
    Ok(plan)
}

impl CrdPlan {
    fn note_state(&mut self, id: &ObjectId, state: CrdState) {
        self.states
            .extend(Crd::is(id).then(|| (name_digest(&id.name), state)));
    }

    fn create(&mut self, object: &Object, digest: &Digest) {
        self.changes.push(Change {
            after: Some(object.value.clone()),
            ..Change::bare(object.id.clone(), Role::Crd, Effect::Created)
        });
        self.drift
            .push(Drift::without_remedy(&object.id, Vec::new()));
        self.to_apply.push(annotated(object.clone(), digest));
    }

    fn update(
        &mut self,
        object: &Object,
        mut digest: Digest,
        live: &Value,
        provenance: Provenance,
        addon: &Addon,
    ) {
        let (ours, theirs, is_same_copy) =
            (Crd(&object.value), Crd(live), is_applied(live, &digest));
        let (drops, mut target) = (!ours.covers(theirs), object.clone());
        let is_only_extended = Crd::is(&object.id)
            && !is_same_copy
            && match provenance {
                Provenance::Own => false,
                Provenance::Shared => drops,
                Provenance::Foreign => drops || theirs.covers(ours),
            };
        if is_only_extended {
            target.value["spec"] = theirs.extended_by(ours);
            if target.value["spec"] == live["spec"] {
                self.note_state(&object.id, found(live));
                let is_other = drops
                    || differences(object, live)
                        .iter()
                        .any(|it| it.place.starts_with("/spec"));
                self.notes
                    .extend(is_other.then(|| left_unapplied(&object.id.name)));
                return;
            }
            digest = Digest::of(&target.value);
            self.notes.push(only_extended(&object.id.name));
        } else if is_same_copy && drops {
            // Added fields are no drift.
            target.value["spec"]["versions"] = theirs.extended_by(ours)["versions"].take();
        }
        let exempt = exempt_places(&addon.options.ignore_drift, object, &addon.namespace);
        let (excused, found): (Vec<_>, Vec<_>) = differences(&target, live)
            .into_iter()
            .partition(|it| is_exempt(object, &exempt, &it.place));
        let mut stamped = annotated(target.clone(), &digest);
        if is_same_copy {
            if found.is_empty() && drops {
                return;
            }
            for difference in excused.into_iter().rev() {
                carry(&mut stamped.value, &difference.place, difference.live);
            }
        }
        if !found.is_empty() || (!is_same_copy && (drops || provenance == Provenance::Own)) {
            let before = Some(comparable(live, &target.value));
            self.changes.push(Change {
                before,
                after: Some(target.value),
                ..Change::bare(object.id.clone(), Role::Crd, Effect::Updated)
            });
        }
        if !found.is_empty() {
            self.drift.push(Drift::without_remedy(&object.id, found));
        }
        self.to_apply.push(stamped);
    }
}

fn left_unapplied(name: &str) -> String {
    format!(
        "the chart's copy of the CRD {name} is not applied: it adds nothing to another release's"
    )
}

pub fn only_extended(name: &str) -> String {
    format!("the CRD {name} keeps what the chart's copy lacks, since someone else put it there")
}

/// By name, the `spec` for each CRD of `templates/` that would drop what is not this addon's to drop.
pub async fn extended_specs(
    cluster: &Cluster,
    step: &Step<'_>,
    rendered: &Rendered,
    live_crds: &LiveCrds,
) -> Result<BTreeMap<String, Value>> {
    let crds = BTreeMap::from_iter(
        rendered
            .objects
            .iter()
            .filter(|it| Crd::is(&it.id))
            .map(|it| (&it.id, it)),
    );
    let stored = || step.predecessors().flat_map(|old| &old.payload.objects);
    let is_own_change = |head: &Object| {
        let spec = &crds[&head.id].value["spec"];
        let is_changed = !stored().any(|it| it.id == head.id && it.value["spec"] == *spec);
        live_crds.provenance(&head.value, step) == Provenance::Own
            && (is_changed || holds_all(&head.value, HELM_MANAGER, &json!({"spec": outline(spec)})))
    };
    let mut heads = cluster
        .existing(crds.values().copied(), Detail::Metadata)
        .await?;
    heads.retain(|head| !is_own_change(head));
    let extended = |live: Object| {
        let (ours, theirs) = (Crd(&crds[&live.id].value), Crd(&live.value));
        (!ours.covers(theirs)).then(|| (live.id.name.clone(), theirs.extended_by(ours)))
    };
    Ok(cluster
        .existing(&heads, Detail::Whole)
        .await?
        .into_iter()
        .filter_map(extended)
        .collect())
}

/// Where addons of one plan apply different copies of a CRD, gives them all one that has everything.
pub fn unite_copies(steps: &mut [&mut Step<'_>]) {
    let mut united = BTreeMap::<ObjectId, Object>::new();
    for copy in steps
        .iter()
        .flat_map(|step| &step.crds)
        .filter(|it| Crd::is(&it.id))
    {
        match united.get_mut(&copy.id) {
            Some(best) if Crd(&best.value).covers(Crd(&copy.value)) => {}
            Some(best) if !Crd(&copy.value).covers(Crd(&best.value)) => {
                best.value["spec"] = Crd(&best.value).extended_by(Crd(&copy.value));
                *best = annotated(best.clone(), &Digest::of(&best.value));
            }
            _ => drop(united.insert(copy.id.clone(), copy.clone())),
        }
    }
    for step in steps {
        for copy in &mut step.crds {
            let Some(best) = united.get(&copy.id).filter(|best| best.value != copy.value) else {
                continue;
            };
            step.notes.push(only_extended(&copy.id.name));
            let changes = step.changes.iter_mut().filter(|it| it.id == copy.id);
            changes
                .filter_map(|it| it.after.as_mut())
                .for_each(|after| after["spec"] = best.value["spec"].clone());
            *copy = best.clone();
        }
    }
}

/// The live object without what the server and others added: only what `wanted` has too, and whole lists.
fn comparable(live: &Value, wanted: &Value) -> Value {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => wanted
            .iter()
            .filter_map(|(key, field)| match live.get(key) {
                _ if matches!(key.as_str(), "status" | "creationTimestamp") => {
                    Some((key, field.clone()))
                }
                Some(live) => Some((key, comparable(live, field))),
                None => (field.is_null() || field == false).then(|| (key, field.clone())),
            })
            .map(|(key, field)| (key.clone(), field))
            .collect(),
        _ => live.clone(),
    }
}

/// Refuses a change that drops a stored version, or without `purge` a field that is in use. Notes other dropped fields.
pub async fn guard(
    cluster: &Cluster,
    step: &mut Step<'_>,
    changes: &[Change],
    purge: bool,
) -> Result<()> {
    let changed = changes
        .iter()
        .filter(|change| Crd::is(&change.id) && change.role != Role::Hook);
    let changed = BTreeMap::from_iter(
        changed.filter_map(|change| Some((&change.id, change.after.as_ref()?))),
    );
    let named = Vec::from_iter(changed.keys().map(|id| Object::named((*id).clone())));
    for Object { id, value } in cluster.existing(&named, Detail::Whole).await? {
        let (live, wanted) = (Crd(&value), Crd(changed[&id]));
        if let versions @ [_, ..] = wanted.drops_stored_versions(live).as_slice() {
            bail!(
                "{id} would drop the stored version {}, in which objects may still be kept\n\
                 hint: rewrite those objects in a version that stays, then take it out of the CRD's status.storedVersions",
                versions.join(", ")
            );
        }
        let dropped = Vec::from_iter(live.fields_not_in(wanted));
        step.notes
            .extend((!dropped.is_empty()).then(|| format!("{id} drops {}", dropped.join(", "))));
        if wanted.covers(live) && wanted.storage_version() == live.storage_version() {
            continue;
        }
        let (mut fields, mut users) = (BTreeSet::new(), BTreeSet::new());
        for object in cluster.custom_objects(live, Detail::Whole).await? {
            let pruned = live.pruned_by(wanted, &object.value);
            users.extend((!pruned.is_empty()).then_some(object.id));
            fields.extend(pruned);
        }
        if users.is_empty() {
            continue;
        }
        let loss = format!(
            "{id} would erase {} from {}",
            Vec::from_iter(fields).join(", "),
            some_of(users.iter())
        );
        if !purge {
            bail!(
                "{loss}\nhint: take those fields off the objects first, or pass --purge to lose them"
            );
        }
        step.notes.push(loss);
        step.losses.insert(id, users);
    }
    Ok(())
}
