//! Plans the objects in a chart's `crds/`, which Helm never upgrades.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::Value;

use super::live::Provenance;
use super::only_extended;
use crate::blueprint::{CrdPolicy, exempt_places};
use crate::error::Diagnostic;
use crate::object::{
    Crd, Detail, Difference, Exemption, Object, ObjectId, Read, Role, differences,
};
use crate::observe::Drift;
use crate::plan::{Change, Effect, LiveCrds, Predecessors, all};
use crate::release::{CRD_MANAGER, CrdCopy, CrdHead, CrdState, Digest};
use crate::render::Rendered;
use crate::resolve::Addon;

#[derive(Default)]
pub struct CrdPlan {
    pub to_apply: Vec<CrdCopy>,
    pub changes: Vec<Change>,
    /// The same changes, seen as drift from a chart that has not changed.
    pub drift: Vec<Drift>,
    pub notes: Vec<String>,
    pub terminating: Vec<ObjectId>,
    /// For the revision's labels.
    pub states: BTreeMap<Digest, CrdState>,
}

impl CrdPlan {
    pub fn new(
        live_crds: &LiveCrds<'_>,
        addon: &Addon,
        from: &Predecessors,
        rendered: &Rendered,
    ) -> Result<Self> {
        let (mut plan, mut seen, policy) = (Self::default(), BTreeSet::new(), addon.options.crds);
        // A subchart under two aliases brings its CRDs twice.
        let copies = rendered
            .crds_with_digests()
            .filter(|(it, _)| policy != CrdPolicy::Skip && seen.insert(&it.id));
        all(copies.map(|(object, digest)| {
            let copy = CrdCopy {
                object: object.clone(),
                digest: digest.clone(),
            };
            plan.note_state(&object.id, CrdState::Applied(digest.clone()));
            let head = match live_crds.facts.live(object, Detail::Metadata)? {
                Read::Unreadable(why) => bail!(
                    Diagnostic::new(format!("cannot read {}: {why}", object.id))
                        .hint("if someone else looks after the CRDs, set `crds: skip`")
                ),
                Read::Absent => None,
                Read::Present(head) => Some(CrdHead(&head.value)),
            };
            match head {
                None => plan.create(copy),
                Some(head) if Object::is_terminating(head.0) => {
                    plan.terminating.push(object.id.clone());
                    plan.create(copy);
                }
                Some(head) if head.applied().as_ref() == Some(digest) && head.is_intact() => {}
                Some(head) if policy == CrdPolicy::Create => {
                    plan.note_state(&object.id, head.as_found())
                }
                Some(_) => match live_crds.facts.existing([object], Detail::Whole)?.first() {
                    Some(Object { value: live, .. }) => {
                        let provenance =
                            live_crds.provenance(CrdHead(live), &addon.release(), from);
                        plan.update(copy, live, provenance, addon);
                    }
                    None => plan.create(copy),
                },
            }
            Ok(())
        }))?;
        Ok(plan)
    }

    /// Writes nothing, and keeps what there is to report.
    pub fn leave(&mut self) {
        (self.to_apply, self.changes, self.terminating) = Default::default();
    }

    fn note_state(&mut self, id: &ObjectId, state: CrdState) {
        self.states
            .extend(Crd::is(id).then(|| (Digest::of_text(&id.name), state)));
    }

    fn create(&mut self, copy: CrdCopy) {
        let Object { id, value } = &copy.object;
        self.changes.push(Change {
            after: Some(value.clone()),
            ..Change::bare(id.clone(), Role::Crd, Effect::Created)
        });
        self.drift.push(Drift::new(id, Vec::new()));
        self.to_apply.push(copy);
    }

    fn update(
        &mut self,
        CrdCopy { object, mut digest }: CrdCopy,
        live: &Value,
        provenance: Provenance,
        addon: &Addon,
    ) {
        let (id, ours, theirs) = (&object.id, Crd(&object.value), Crd(live));
        let is_same_copy = CrdHead(live).applied().as_ref() == Some(&digest);
        let (drops, mut target) = (!ours.covers(theirs), object.clone());
        let is_only_extended = Crd::is(id)
            && !is_same_copy
            && match provenance {
                Provenance::Own => false,
                Provenance::Shared => drops,
                Provenance::Foreign => drops || theirs.covers(ours),
            };
        if is_only_extended {
            target.value_mut()["spec"] = theirs.extended_by(ours);
            if target.value["spec"] == live["spec"] {
                self.note_state(id, CrdHead(live).as_found());
                if drops
                    || differences(&object, live)
                        .iter()
                        .any(|it| it.place.as_str().starts_with("/spec"))
                {
                    self.notes.push(format!("the chart's copy of the CRD {} is not applied: it adds nothing to another release's", id.name));
                }
                return;
            }
            digest = Digest::of(&target.value);
            self.notes.push(only_extended(&id.name));
        } else if is_same_copy && drops {
            // Added fields are no drift.
            target.value_mut()["spec"]["versions"] = theirs.extended_by(ours)["versions"].take();
        }
        let ignored = exempt_places(&addon.options.ignore_drift, &object, &addon.namespace);
        // Of another copy the old values are unknown, so only what is plainly someone else's stays.
        let is_exempt = |it: &Difference| match Exemption::of(&object, live, it, &ignored) {
            Some(Exemption::Ignored | Exemption::Injected | Exemption::Filled) => {
                is_same_copy
                    || it
                        .writer
                        .as_ref()
                        .is_some_and(|it| it.manager != CRD_MANAGER)
            }
            Some(it @ Exemption::Controller(_)) => {
                is_same_copy && addon.options.drift.strictness().allows(&it)
            }
            _ => false,
        };
        let (exempt, found): (Vec<_>, Vec<_>) =
            differences(&target, live).into_iter().partition(is_exempt);
        target.take_live_values(&exempt);
        if is_same_copy && found.is_empty() && drops {
            return;
        }
        if !found.is_empty() || (!is_same_copy && (drops || provenance == Provenance::Own)) {
            let mut change = Change::bare(id.clone(), Role::Crd, Effect::Updated);
            change.before = Some(comparable(live, &target.value).into());
            change.after = Some(target.value.clone());
            self.changes.push(change);
        }
        self.drift
            .extend((!found.is_empty()).then(|| Drift::new(id, found)));
        self.to_apply.push(CrdCopy {
            object: target,
            digest,
        });
    }
}

/// The live object without what the server and others added: only what `wanted` has too, and whole lists.
fn comparable(live: &Value, wanted: &Value) -> Value {
    let (Value::Object(live), Value::Object(wanted)) = (live, wanted) else {
        return live.clone();
    };
    let field = |(key, field): (&String, &Value)| {
        let field = match live.get(key) {
            _ if matches!(key.as_str(), "status" | "creationTimestamp") => field.clone(),
            Some(live) => comparable(live, field),
            None => (field.is_null() || field == false).then(|| field.clone())?,
        };
        Some((key.clone(), field))
    };
    wanted.iter().filter_map(field).collect()
}
