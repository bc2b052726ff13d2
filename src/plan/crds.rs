//! Plans the CRDs in a chart's `crds/`, and guards what every CRD has stored.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::compare::differences;
use super::drift::exempt_places;
use super::managers::{holds_all, outline};
use super::suspicion::{carry, is_exempt};
use super::{Change, Drift, Effect};
use crate::blueprint::{CrdPolicy, Options};
use crate::cluster::{Cluster, Crd, Detail, Live, Object};
use crate::helm::ReleaseName;
use crate::patch::{ObjectId, Role};
use crate::release::{Digest, Stamp, holder};
use crate::render::Rendered;
use crate::resolve::Addon;

/// The field manager under which bctl applies `crds/`.
pub const CRD_MANAGER: &str = "bctl";

/// Says what bctl last applied, so that an unchanged CRD needs neither a download nor a write.
const DIGEST: &str = "bctl.io/digest";
/// The outline of what bctl last applied, so that the metadata alone shows a change by someone else.
const FIELDS: &str = "bctl.io/fields";

/// What must happen to the objects of `crds/`.
#[derive(Default)]
pub struct CrdPlan {
    pub to_apply: Vec<Object>,
    pub changes: Vec<Change>,
    /// The same changes, seen as drift from a chart that has not changed.
    pub drift: Vec<Drift>,
}

/// The objects of `crds/` that the addon looks after.
pub fn managed<'a>(options: &Options, rendered: &'a Rendered) -> Vec<&'a Object> {
    let mut seen = BTreeSet::new();
    // A subchart under two aliases brings its CRDs twice.
    rendered
        .crds
        .iter()
        .filter(|object| options.crds != CrdPolicy::Skip && seen.insert(&object.id))
        .collect()
}

/// How a stamp names a CRD.
pub fn name_digest(name: &str) -> Digest {
    Digest::of_text(name)
}

pub async fn plan(cluster: &Cluster, addon: &Addon, rendered: &Rendered) -> Result<CrdPlan> {
    let objects = managed(&addon.options, rendered);
    let heads = cluster
        .read(objects.iter().copied(), Detail::Metadata)
        .await?;
    let (mut plan, mut existing) = (CrdPlan::default(), Vec::new());
    for object in objects {
        let digest = Digest::of(&object.value).to_string();
        let mut stamped = object.clone();
        let notes = json!({DIGEST: digest, FIELDS: fields(&object.value).to_string()});
        Object::set_metadata(&mut stamped.value, "annotations", notes);
        match heads.get(&object.id) {
            Live::Unknown(why) => bail!(
                "cannot read {}: {why}\nhint: if someone else looks after the CRDs, set `crds: skip`",
                object.id
            ),
            Live::Missing => {
                plan.changes.push(Change {
                    after: Some(object.value.clone()),
                    ..Change::bare(object.id.clone(), Role::Crd, Effect::Created)
                });
                plan.drift
                    .push(Drift::without_remedy(&object.id, Vec::new()));
                plan.to_apply.push(stamped);
            }
            Live::Present(_) if addon.options.crds == CrdPolicy::Create => {}
            Live::Present(head) => {
                let applied = head["metadata"]["annotations"][DIGEST]
                    .as_str()
                    .map(|last| last == digest);
                if applied != Some(true) || !is_intact(&head) {
                    existing.push((object, stamped, applied));
                }
            }
        }
    }
    let snapshot = cluster
        .read(existing.iter().map(|(object, ..)| *object), Detail::Whole)
        .await?;
    for (object, mut stamped, applied) in existing {
        let live = snapshot.get(&object.id).present().unwrap_or_default();
        let exempt = exempt_places(&addon.options.ignore_drift, object, &addon.namespace);
        let (excused, found): (Vec<_>, Vec<_>) = differences(object, &live)
            .into_iter()
            .partition(|difference| is_exempt(object, &exempt, &difference.place));
        let has_more_fields = !Crd(&live).fields_not_in(Crd(&object.value)).is_empty();
        if applied == Some(true) {
            // Added fields are no drift, and applying would drop them.
            if found.is_empty() && has_more_fields {
                continue;
            }
            for difference in excused.into_iter().rev() {
                carry(&mut stamped.value, &difference.place, difference.live);
            }
        }
        if applied == Some(false) || !found.is_empty() || has_more_fields {
            let (before, after) = (
                Some(comparable(&live, &object.value)),
                Some(object.value.clone()),
            );
            plan.changes.push(Change {
                id: object.id.clone(),
                role: Role::Crd,
                effect: Effect::Updated,
                before,
                after,
            });
        }
        if !found.is_empty() {
            plan.drift.push(Drift::without_remedy(&object.id, found));
        }
        plan.to_apply.push(stamped);
    }
    Ok(plan)
}

fn fields(manifest: &Value) -> Value {
    let metadata = &manifest["metadata"];
    let metadata = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    let mut fields = json!({"metadata": outline(&metadata), "spec": outline(&manifest["spec"])});
    fields.sort_all_objects();
    fields
}

/// Whether bctl still holds every field that it applied.
fn is_intact(head: &Value) -> bool {
    let fields = head["metadata"]["annotations"][FIELDS].as_str();
    let fields = fields.and_then(|fields| serde_json::from_str(fields).ok());
    fields.is_some_and(|fields| holds_all(head, CRD_MANAGER, &fields))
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

/// Refuses a change that drops a stored version, and returns notes on those that drop fields.
pub async fn guard(cluster: &Cluster, changes: &[Change]) -> Result<Vec<String>> {
    let changed = changes
        .iter()
        .filter(|change| Crd::is(&change.id) && change.role != Role::Hook);
    let changed: Vec<_> = changed
        .filter_map(|change| Some((Object::named(change.id.clone()), change.after.as_ref()?)))
        .collect();
    let snapshot = cluster
        .read(changed.iter().map(|(object, _)| object), Detail::Whole)
        .await?;
    let mut notes = Vec::new();
    for (Object { id, .. }, wanted) in &changed {
        let Some(live) = snapshot.get(id).present() else {
            continue;
        };
        if let versions @ [_, ..] = Crd(wanted).drops_stored_versions(Crd(&live)).as_slice() {
            bail!(
                "{id} would drop the stored version {}, in which objects may still be kept\n\
                 hint: rewrite those objects in a version that stays, then take it out of the CRD's status.storedVersions",
                versions.join(", ")
            );
        }
        let dropped = Vec::from_iter(Crd(&live).fields_not_in(Crd(wanted)));
        if !dropped.is_empty() {
            notes.push(format!("{id} drops {}", dropped.join(", ")));
        }
    }
    Ok(notes)
}

/// The metadata of the cluster's CRDs, by the name that a stamp has for each.
#[derive(Default)]
pub struct LiveCrds(Option<std::collections::HashMap<Digest, Value>>);

impl LiveCrds {
    /// Reads nothing if no stamp names a CRD.
    pub async fn read(cluster: &Cluster, mut stamps: impl Iterator<Item = Stamp>) -> Result<Self> {
        if stamps.all(|stamp| stamp.crds.is_empty()) {
            return Ok(Self::default());
        }
        let by_name = |head: Value| {
            (
                name_digest(head["metadata"]["name"].as_str().unwrap_or_default()),
                head,
            )
        };
        Ok(Self(
            cluster
                .crd_metadata()
                .await?
                .map(|heads| heads.into_iter().map(by_name).collect()),
        ))
    }

    /// Whether one of the stamp's CRDs is gone, or has a field that someone else has written to.
    pub fn any_touched(&self, stamp: &Stamp, policy: CrdPolicy) -> bool {
        let is_intact = |head: &Value| policy != CrdPolicy::Upgrade || is_intact(head);
        self.0.as_ref().is_some_and(|heads| {
            stamp
                .crds
                .iter()
                .any(|name| !heads.get(name).is_some_and(is_intact))
        })
    }

    /// Those of the stamp's CRDs that exist, each with the release that it names as its holder.
    pub fn holders(&self, stamp: &Stamp) -> BTreeMap<ObjectId, Option<ReleaseName>> {
        let heads = stamp
            .crds
            .iter()
            .filter_map(|name| self.0.as_ref()?.get(name));
        heads
            .filter_map(|head| Some((Crd::id(head["metadata"]["name"].as_str()?), holder(head))))
            .collect()
    }
}
