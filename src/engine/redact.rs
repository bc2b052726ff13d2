//! Makes steps safe to show.

use std::sync::Arc;

use crate::object::Crd;
use crate::observe::Observed;
use crate::plan::{Action, Change, Diffs, Reason, Step};
use crate::redact::{Allowed, DiffRedactor, Name, Redaction, Secrets, learn_data};
use crate::release::{StoredRelease, learn_secrets};

/// Also completes their summaries. All secrets are learnt first, since one addon's may land in another's objects.
pub fn redact(steps: Vec<&mut Step>, diffs: Diffs, secrets: &Secrets) {
    let stored = Vec::from_iter(steps.iter().map(|step| learn_stored(step, secrets)));
    for (step, old) in steps.into_iter().zip(&stored) {
        let redactor = DiffRedactor {
            new: &step.inspection.redaction,
            old,
            secrets,
        };
        for Change {
            id, before, after, ..
        } in &mut step.changes
        {
            match diffs {
                // No summary quotes a CRD, and its schema takes long to search.
                Diffs::Omitted if Crd::is(id) => (*before, *after) = (None, None),
                Diffs::Omitted | Diffs::SecretsHidden => redactor.change(
                    id,
                    before.as_mut().map(Arc::make_mut),
                    after.as_mut().map(Arc::make_mut),
                ),
                Diffs::SecretsShown => {}
            }
        }
        for drift in step
            .drift
            .iter_mut()
            .filter(|_| diffs != Diffs::SecretsShown)
        {
            redactor.drift(&drift.id, &mut drift.differences, drift.repair.is_some());
        }
        step.summarize();
        for change in step.changes.iter_mut().filter(|_| diffs == Diffs::Omitted) {
            (change.before, change.after) = (None, None);
        }
    }
}

fn learn_stored(step: &Step, secrets: &Secrets) -> Vec<Redaction> {
    // A password that was kept is the live one, which no rendering had.
    if let Some(new) = step.new_release().filter(|it| it.keeps_live_values) {
        learn_data(&Vec::from_iter(new.rendered.all()), secrets);
    }
    // An addon that is waited for may show events, and they quote its objects.
    if !step.kind().is_busy() && step.drift.is_empty() {
        return Vec::new();
    }
    let is_from_owner = |it: &Reason| matches!(it, Reason::Adopted(Some(_)));
    let is_foreign = step.reasons.iter().any(is_from_owner);
    let learn = |StoredRelease { release, payload }: &StoredRelease| {
        // What is secret now was secret before, whoever released it.
        let paths = step
            .new_release()
            .into_iter()
            .flat_map(|it| &it.rendered.chart.values.secret_paths);
        paths
            .filter_map(|it| payload.values.pointer(it.as_str()))
            .for_each(|it| secrets.add_value(it));
        let stored = learn_secrets(release.base(), payload, is_foreign, secrets);
        // The blueprint may no longer have these names.
        let (name, both) = (&release.name, release.name.to_string());
        for name in [
            Name::namespace(&name.namespace),
            Name::release(&name.name),
            Name::release(&both),
        ] {
            secrets.add_name(name, Allowed::Only(stored.public.spelt.clone()));
        }
        stored
    };
    let mut redactions = Vec::from_iter(step.old_releases().into_iter().map(learn));
    if let Action::RollBack { old, to, target } = &step.action {
        redactions.extend(
            old.release
                .revision(*to)
                .map(|it| learn_secrets(it, target, false, secrets)),
        );
    }
    redactions
}

pub fn learn_all(observed: &Observed, secrets: &Secrets) {
    for release in observed.releases.iter().flatten() {
        for revision in release.revisions() {
            let key = (release.name.clone(), revision.number);
            if let Some(payload) = observed.payloads.get(&key) {
                learn_secrets(revision, payload, false, secrets);
            }
        }
    }
}
