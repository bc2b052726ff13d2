//! The step of a release that needs no new revision.

use std::sync::Arc;

use anyhow::Result;

use super::state::Proof;
use super::{PlanContext, Subject};
use crate::blueprint::{DriftPolicy, OnRemove};
use crate::observe::{Drift, DriftFindings};
use crate::plan::crds::{self, CrdPlan};
use crate::plan::{Action, ActionKind, InPlace, Reason, Step, guards, removal};
use crate::release::{Release, RevisionFlag, StoredRelease};

pub fn step(
    cx: &PlanContext<'_>,
    subject: &Subject<'_>,
    current: StoredRelease,
    proof: Proof,
    mut found: DriftFindings,
) -> Result<Step> {
    let options = &subject.addon.options;
    let (mut labels, inspection, mut crds, adoption) = match proof {
        Proof::Labels(labels, note) => {
            found.unchecked.extend(note);
            (*labels, Arc::default(), CrdPlan::default(), None)
        }
        Proof::Rendering(rendered, reason) => {
            let inspection = cx.facts.inspection(subject.addon, &rendered, &subject.salt);
            let (crds, inspection) = (
                CrdPlan::new(&cx.crds, subject.addon, &subject.from, &rendered)?,
                inspection??,
            );
            let labels = subject.labels(cx, &rendered, &inspection, crds.states.clone())?;
            (
                labels,
                inspection,
                crds,
                reason.filter(|it| matches!(it, Reason::Adopted(_))),
            )
        }
    };
    // A stored digest that covers every option as it is now can stay.
    let whole = subject.salt.digest(options.fingerprint());
    let is_whole = subject
        .stored_labels
        .as_ref()
        .is_some_and(|it| it.inputs.options == whole);
    labels.inputs.options = if is_whole {
        whole
    } else {
        subject.salt.digest(options.for_revision().fingerprint())
    };
    labels.timeout = options.timeout;

    let rotated = super::passwords::take_rotated(cx.facts, subject.addon, &mut found)?;
    let repairs = options.drift.repairs();
    if adoption.is_none() && !repairs {
        crds.leave();
    }
    let shows_crd_drift = adoption.is_none() && options.drift != DriftPolicy::Ignore;
    let (relabelling, is_ready) = (
        relabelling(subject, &current.release),
        current.release.latest.has(RevisionFlag::Ready),
    );
    let owes_hooks = current.release.latest.has(RevisionFlag::OwesPostApply);
    let flux_note = adoption.as_ref().and_then(|_| guards::flux_note(&current));
    let in_place = Box::new(InPlace {
        current,
        owner_labels: subject.owner_labels(cx),
        labels,
        crds: crds.to_apply,
    });
    let mut step = match adoption {
        Some(reason) => subject.step(Action::Adopt(in_place), vec![reason]),
        None if !crds.changes.is_empty() => {
            subject.step(Action::Repair(in_place), vec![Reason::CrdsTouched])
        }
        None if repairs && !found.drift.is_empty() => {
            subject.step(Action::Repair(in_place), vec![Reason::Drift])
        }
        None if !relabelling.is_empty() => subject.step(Action::Relabel(in_place), relabelling),
        None if owes_hooks => subject.step(Action::Wait(in_place), vec![Reason::OwesPostApply]),
        None if !is_ready => subject.step(Action::Wait(in_place), vec![Reason::NeverSeenReady]),
        None => subject.step(Action::Unchanged(in_place), Vec::new()),
    };
    (step.changes, step.notes, step.terminating, step.inspection) =
        (crds.changes, crds.notes, crds.terminating, inspection);
    crds::guard(cx.facts, &mut step, cx.goal.intent.purge)?;
    if step.kind() == ActionKind::Repair {
        let repaired = Vec::from_iter(
            found
                .drift
                .iter()
                .filter_map(|it| Some(&it.repair.as_ref()?.object)),
        );
        step.changes
            .extend(removal::scaled_off(cx, &[], &repaired)?);
        step.terminating.extend(
            found
                .drift
                .iter()
                .filter(|it| it.is_terminating)
                .map(|it| it.id.clone()),
        );
    }
    step.evidence = crds
        .drift
        .iter()
        .map(Drift::evidence)
        .chain(found.evidence)
        .collect();
    step.drift = crds
        .drift
        .into_iter()
        .filter(|_| shows_crd_drift)
        .chain(found.drift)
        .collect();
    step.rotated = rotated;
    step.notes.extend(
        found
            .notes
            .into_iter()
            .chain(found.unchecked)
            .chain(flux_note),
    );
    Ok(step)
}

fn relabelling(subject: &Subject<'_>, release: &Release) -> Vec<Reason> {
    let (addon, mut reasons) = (subject.addon, Vec::new());
    if let Some(old) = release.owner_labels() {
        reasons.extend(
            (old.protect != addon.options.protect).then_some(Reason::Protect(!old.protect)),
        );
        let is_disowned = addon.removal.on_remove == Some(OnRemove::Disown);
        reasons.extend(
            (old.is_disowned_on_removal != is_disowned)
                .then_some(Reason::DisownOnRemoval(is_disowned)),
        );
        reasons.extend((old.addon != addon.name).then_some(Reason::RenamedFrom(old.addon)));
    }
    if let (Some(stored), Ok(inputs)) = (&subject.stored_labels, &subject.inputs) {
        reasons.extend((!stored.has_secrecy(inputs.secrecy.as_ref())).then_some(Reason::Secrecy));
    }
    reasons
}
