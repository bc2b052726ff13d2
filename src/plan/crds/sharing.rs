//! A CRD that several releases have is only ever extended.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::live::Provenance;
use crate::object::managed_fields::has_helms_spec;
use crate::object::{Crd, Detail, Object, ObjectId};
use crate::plan::addon::{Draft, PlanContext, Subject, deploy};
use crate::plan::{LiveCrds, Step, all};
use crate::release::{CrdCopy, CrdHead, Digest};
use crate::render::Rendered;

pub fn only_extended(name: &str) -> String {
    format!("the CRD {name} keeps what the chart's copy lacks, since someone else put it there")
}

/// By name, the `spec` for each CRD of `templates/` that would drop what is not this addon's to drop.
pub fn extended_specs(
    live_crds: &LiveCrds<'_>,
    subject: &Subject<'_>,
    rendered: &Rendered,
) -> Result<BTreeMap<String, Value>> {
    let (release, from) = (&subject.addon.release(), &subject.from);
    let extended = |crd: &Object| {
        let ours = Crd(&crd.value);
        let beside = |theirs: Option<&Object>| {
            let theirs = theirs
                .map(|it| Crd(&it.value))
                .filter(|theirs| !ours.covers(*theirs));
            theirs.map(|theirs| (crd.id.name.clone(), theirs.extended_by(ours)))
        };
        let Some(head) = live_crds.facts.existing([crd], Detail::Metadata)?.pop() else {
            return Ok(beside(
                subject.shared_crds.iter().find(|it| it.id == crd.id),
            ));
        };
        let spec = &crd.value["spec"];
        let is_same = |it: &Object| it.id == crd.id && it.value["spec"] == *spec;
        let is_changed = || !from.objects().any(is_same);
        if live_crds.provenance(CrdHead(&head.value), release, from) == Provenance::Own
            && (has_helms_spec(&head.value, &crd.value) || is_changed())
        {
            return Ok(None);
        }
        Ok(beside(
            live_crds.facts.existing([crd], Detail::Whole)?.first(),
        ))
    };
    let crds = rendered.objects.iter().filter(|it| Crd::is(&it.id));
    let specs = all(crds.map(extended))?;
    Ok(specs.into_iter().flatten().collect())
}

/// Plans anew each addon that has a CRD in `templates/` which another applies from `crds/`.
pub fn share_templated(cx: &PlanContext<'_>, drafts: &mut [Draft<'_>]) -> Result<()> {
    let copies = drafts
        .iter()
        .flat_map(|it| &it.step)
        .flat_map(Step::crd_copies);
    let copies = Vec::from_iter(
        copies
            .map(|it| it.object.clone())
            .filter(|it| Crd::is(&it.id)),
    );
    for Draft { subject, step } in drafts {
        let Ok(planned) = step else { continue };
        let is_templated = |copy: &&Object| planned.new_objects().iter().any(|it| it.id == copy.id);
        subject.shared_crds = copies.iter().filter(is_templated).cloned().collect();
        if !subject.shared_crds.is_empty() {
            *step = deploy::step(cx, subject, planned.reasons.clone(), Vec::new());
        }
    }
    cx.facts.complete()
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
