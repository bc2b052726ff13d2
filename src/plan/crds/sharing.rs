//! A CRD that several releases have is only ever extended.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::live::Provenance;
use crate::object::managed_fields::{holds_all, outline};
use crate::object::{Crd, Detail, HELM_MANAGER, Object, ObjectId, ReleaseName};
use crate::plan::{LiveCrds, Predecessors, Step, all};
use crate::release::{CrdCopy, CrdHead, Digest};
use crate::render::Rendered;

pub fn only_extended(name: &str) -> String {
    format!("the CRD {name} keeps what the chart's copy lacks, since someone else put it there")
}

/// By name, the `spec` for each CRD of `templates/` that would drop what is not this addon's to drop.
pub fn extended_specs(
    live_crds: &LiveCrds<'_>,
    release: &ReleaseName,
    from: &Predecessors,
    rendered: &Rendered,
) -> Result<BTreeMap<String, Value>> {
    let extended = |crd: &Object| {
        let Some(head) = live_crds.facts.existing([crd], Detail::Metadata)?.pop() else {
            return Ok(None);
        };
        let spec = &crd.value["spec"];
        let is_same = |it: &Object| it.id == crd.id && it.value["spec"] == *spec;
        let is_changed = || !from.objects().any(is_same);
        if live_crds.provenance(CrdHead(&head.value), release, from) == Provenance::Own
            && (holds_all(&head.value, HELM_MANAGER, &json!({"spec": outline(spec)}))
                || is_changed())
        {
            return Ok(None);
        }
        let ours = Crd(&crd.value);
        let live = live_crds.facts.existing([crd], Detail::Whole)?;
        let theirs = live.first().map(|it| Crd(&it.value));
        let theirs = theirs.filter(|theirs| !ours.covers(*theirs));
        Ok(theirs.map(|theirs| (crd.id.name.clone(), theirs.extended_by(ours))))
    };
    let crds = rendered.objects.iter().filter(|it| Crd::is(&it.id));
    let specs = all(crds.map(extended))?;
    Ok(specs.into_iter().flatten().collect())
}

/// Where addons of one plan apply different copies of a CRD, gives them all one that has everything.
pub fn unite_copies(steps: &mut [&mut Step]) {
    let mut united = BTreeMap::<ObjectId, CrdCopy>::new();
    let writes = steps.iter_mut().filter_map(|step| step.writes());
    let copies = writes.flat_map(|(_, crds)| crds);
    for copy in copies.filter(|it| Crd::is(&it.object.id)) {
        let ours = Crd(&copy.object.value);
        match united.get_mut(&copy.object.id) {
            Some(best) if Crd(&best.object.value).covers(ours) => {}
            Some(best) if !ours.covers(Crd(&best.object.value)) => {
                best.object.value_mut()["spec"] = Crd(&best.object.value).extended_by(ours);
                best.digest = Digest::of(&best.object.value);
            }
            _ => drop(united.insert(copy.object.id.clone(), copy.clone())),
        }
    }
    for step in steps {
        let mut replaced = Vec::new();
        for copy in step.writes().into_iter().flat_map(|(_, crds)| crds) {
            let best = united.get(&copy.object.id);
            if let Some(best) = best.filter(|best| best.object.value != copy.object.value) {
                *copy = best.clone();
                replaced.push(&best.object);
            }
        }
        for Object { id, value } in replaced {
            step.notes.push(only_extended(&id.name));
            let changes = step.changes.iter_mut().filter(|it| it.id == *id);
            let shown = changes.filter_map(|it| it.after.as_mut());
            shown.for_each(|after| Arc::make_mut(after)["spec"] = value["spec"].clone());
        }
    }
}
