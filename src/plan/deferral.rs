//! Defers an addon that needs what a dependency has yet to create.

use std::collections::BTreeSet;

use anyhow::Result;

use super::addon::{Draft, PlanContext};
use super::{Action, ActionKind, Reason, Step, all, removal};
use crate::graph::Graph;
use crate::object::{ObjectId, is_volume};
use crate::render::{Prerequisite, RenderError};

pub fn defer(cx: &PlanContext<'_>, drafts: &mut [Draft<'_>], order: &Graph) -> Result<()> {
    for at in 0..drafts.len() {
        let draft = &drafts[at];
        if cx.goal.intent.is_review {
            let may_lack_input = draft.subject.addon.has_opaque_source()
                || draft.missing() == Some(Prerequisite::Object);
            let fails_to_render = draft
                .step
                .as_ref()
                .is_err_and(|it| it.downcast_ref::<RenderError>().is_some())
                && draft.subject.inputs.is_ok();
            if fails_to_render && may_lack_input {
                drafts[at].step = step(cx, draft, Vec::new(), Reason::SourceChanging);
            }
            continue;
        }
        let sources = match &draft.step {
            Ok(step) if step.kind() != ActionKind::Suspended => {
                draft.subject.addon.cluster_sources()
            }
            Err(_) if draft.missing().is_some() => draft.subject.addon.cluster_sources(),
            _ => continue,
        };
        let may_look_up = draft.subject.stored_lookups().is_some();
        if sources.is_empty() && draft.missing().is_none() && !may_look_up {
            continue;
        }
        let upstream = BTreeSet::from_iter(order.upstream(at))
            .into_iter()
            .filter_map(|it| drafts[it].step.as_ref().ok());
        let (mut until, mut reason) = (Vec::new(), Reason::LookupChanging);
        for step in upstream {
            if may_create(step, draft.missing()) || may_write(step, &sources) {
                reason = Reason::SourceChanging;
            } else if !draft.looks_up(cx, written(step))? {
                continue;
            }
            until.push(step.addon.clone());
        }
        if !until.is_empty() {
            drafts[at].step = step(cx, draft, until, reason);
        }
    }
    cx.facts.complete()
}

fn may_create(step: &Step, missing: Option<Prerequisite>) -> bool {
    missing.is_some_and(|missing| match missing {
        // The APIs in its chart are pending already, but an operator may add its own once it runs.
        Prerequisite::Api => matches!(
            step.action,
            Action::Install(_) | Action::Wait(_) | Action::Deferred { .. }
        ),
        Prerequisite::Object | Prerequisite::ValuesSource => step.kind().is_busy(),
    })
}

fn may_write(step: &Step, sources: &[ObjectId]) -> bool {
    let is_deferred = matches!(step.action, Action::Deferred { .. });
    !sources.is_empty() && (is_deferred || written(step).any(|id| sources.contains(id)))
}

fn written(step: &Step) -> impl Iterator<Item = &ObjectId> {
    let changed = step.changes.iter().map(|it| &it.id);
    let all = changed.chain(step.drift.iter().map(|it| &it.id));
    all.filter(|_| step.kind().is_change())
}

fn step(
    cx: &PlanContext<'_>,
    draft: &Draft<'_>,
    until: Vec<String>,
    reason: Reason,
) -> Result<Step> {
    let subject = &draft.subject;
    let action = Action::Deferred {
        from: subject.from.clone(),
        until,
    };
    let mut step = subject.step(action, draft.deploy_reasons(cx, reason));
    if subject.inputs.is_err() {
        // Any other fault in its values is for the plan to report.
        cx.facts.inputs_so_far(subject.addon)??;
    } else if let Some(faults) = draft.faults() {
        // It may be a plain mistake, which a reviewer can tell and bctl cannot.
        let when = if cx.goal.intent.is_review {
            "without its cluster"
        } else {
            "yet"
        };
        step.notes
            .push(format!("does not render {when}: {}", faults.first_line()));
    }
    // A move has no objects yet, but the volumes that it leaves behind must be known before it is approved.
    let replaced = subject.from.replaced.iter();
    let leaving = all(replaced.map(|old| removal::departures(cx, &old.release, &[], true)))?;
    let leaving = leaving.into_iter().flatten();
    step.changes = leaving.filter(|it| is_volume(&it.id)).collect();
    let found = subject.drift(cx)?;
    step.notes.extend(found.unchecked);
    Ok(Step {
        drift: found.drift,
        evidence: found.evidence,
        ..step
    })
}
