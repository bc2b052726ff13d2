//! Words for a plan, before and after it is applied.

use super::objects::{self, DriftWording};
use super::{Row, Table, Wording, count, diffs, tally};
use crate::plan::{ActionKind, Reason};
use crate::report::style::{Phrase, Tone};
use crate::report::view::{
    CommandView, EffectView, NamespaceView, OutcomeView, PlanView, RecoveryView, StepView,
};

pub fn planned(plan: &PlanView, verbose: bool) -> Table {
    let hazards = plan
        .hazards
        .iter()
        .map(|it| format!("{it} (a pipeline needs --yes)"));
    Table {
        diffs: diffs::of(&plan.addons),
        is_whole: verbose,
        warnings: hazards.chain(plan.warnings.iter().cloned()).collect(),
        plan_ids: Vec::from_iter(plan.plan_id.clone().map(|it| (it, None))),
        ..table(plan, false, verbose)
    }
}

pub fn applied(plan: &PlanView, verbose: bool) -> Table {
    Table {
        hints: hints(plan),
        warnings: plan.warnings.clone(),
        run_id: plan.run_id.clone(),
        ..table(plan, true, verbose)
    }
}

fn table(plan: &PlanView, is_applied: bool, verbose: bool) -> Table {
    let is_notable = |step: &&StepView| {
        let is_idle =
            step.action == ActionKind::Unchanged || (is_applied && step.action == ActionKind::Wait);
        verbose || !is_idle || step.is_undone() || !step.drift.is_empty() || !step.notes.is_empty()
    };
    let namespaces = plan.namespaces.iter().map(|it| namespace(it, is_applied));
    let addons = plan.addons.iter().filter(is_notable);
    let addon_rows = addons.map(|it| row(it, verbose));
    Table {
        columns: &["Action", "Addon", "Namespace", "Version"],
        rows: namespaces.chain(addon_rows).collect(),
        summary: summary(plan, is_applied),
        ..Table::default()
    }
}

fn namespace(namespace: &NamespaceView, is_applied: bool) -> Row {
    let action = match (namespace.is_new, is_applied) {
        (true, false) => Tone::Good.of("+ create"),
        (true, true) => Tone::Good.of("+ created"),
        (false, false) => Tone::Changed.of("~ update"),
        (false, true) => Tone::Changed.of("~ updated"),
    };
    let settings = namespace.settings.iter().map(|(key, value)| match value {
        Some(value) => Tone::Plain.of(format!("{key}: {value}")),
        None => Tone::Plain.of(format!("{key} is taken off")),
    });
    let name = Tone::Plain.of(&namespace.name);
    Row {
        cells: vec![
            action,
            Tone::Faint.of("(namespace)"),
            name,
            Phrase::default(),
        ],
        facts: settings.collect(),
        ..Row::default()
    }
}

fn row(step: &StepView, verbose: bool) -> Row {
    let version = match (&step.old_version, &step.new_version) {
        (Some(old), Some(new)) if old != new => format!("{old} → {new}"),
        (old, new) => new.clone().or_else(|| old.clone()).unwrap_or_default(),
    };
    let mut row = Row {
        cells: vec![
            action(step),
            Tone::Strong.of(&step.name),
            Tone::Plain.of(&step.namespace),
            Tone::Plain.of(version),
        ],
        is_urgent: step.is_undone()
            || step
                .changes
                .iter()
                .any(|it| matches!(it.effect, EffectView::Purge | EffectView::Recreate))
            || matches!(step.action, ActionKind::Remove | ActionKind::Move),
        ..Row::default()
    };
    match &step.outcome {
        None | Some(OutcomeView::Done) => {
            (row.remark, row.facts) = (remark(step), facts(step, verbose))
        }
        Some(OutcomeView::Interrupted) => row.remark = format!("{} stopped midway", noun(step)),
        Some(OutcomeView::Skipped { because }) => {
            row.remark = format!("no {}: {because}", noun(step))
        }
        Some(OutcomeView::Failed { error, recovery }) => {
            row.remark = format!("{} failed; {}", noun(step), whereabouts(recovery));
            row.error = error.phrases();
            if let RecoveryView::Stranded { recovery_error } = recovery {
                let second = recovery_error.clone().led_by("then, on the way back: ");
                row.error.extend(second.phrases());
            }
        }
    }
    row
}

fn action(step: &StepView) -> Phrase {
    let Wording {
        sign, tone, done, ..
    } = Wording::of(step.action);
    match step.outcome {
        None => tone.of(format!("{sign} {}", step.action)),
        Some(OutcomeView::Done) => tone.of(format!("{sign} {done}")),
        Some(OutcomeView::Failed { .. }) => Tone::Alarm.of("✗ failed"),
        Some(OutcomeView::Skipped { .. }) => Tone::Warning.of("· skipped"),
        Some(OutcomeView::Interrupted) => Tone::Warning.of("✗ interrupted"),
    }
}

fn noun(step: &StepView) -> String {
    match step.action {
        ActionKind::Remove => "removal".into(),
        ActionKind::Adopt => "adoption".into(),
        ActionKind::Unchanged => "check".into(),
        action => action.to_string(),
    }
}

fn remark(step: &StepView) -> String {
    // The action, or the lines under it, say as much.
    let obvious =
        [Reason::NotInstalled, Reason::Destroyed, Reason::Drift].map(|reason| reason.to_string());
    let reasons = step.reasons.iter().filter(|it| !obvious.contains(it));
    let mut parts = if step.outcome.is_none() {
        super::summary::versions(&step.summary)
    } else {
        Vec::new()
    };
    parts.push(Vec::from_iter(reasons.cloned()).join(", "));
    let counts = objects::counts(&step.changes);
    if !step.known_after.is_empty() {
        parts.push(format!("known after {}", step.known_after.join(", ")));
    } else if counts.is_empty() && step.action == ActionKind::Upgrade && !step.is_deferred {
        parts.push("no object changes".into());
    }
    if !matches!(step.action, ActionKind::Remove | ActionKind::Purge) {
        parts.push(counts);
    }
    if !step.drift.is_empty() && !step.repairs_drift {
        parts.push("drift is only reported".into());
    }
    parts.retain(|part| !part.is_empty());
    parts.join("; ")
}

fn facts(step: &StepView, verbose: bool) -> Vec<Phrase> {
    let wording = DriftWording {
        home: &step.namespace,
        is_repaired: step.repairs_drift && step.outcome.is_some(),
        verbose,
    };
    let notes = step.notes.iter();
    let (is_planned, mut facts) = (step.outcome.is_none(), Vec::new());
    if is_planned {
        facts.extend(super::summary::warnings(step, verbose));
        facts.extend(super::summary::effects(step, verbose));
    }
    facts.extend(step.hooks.iter().filter(|_| is_planned).map(hook));
    facts.extend(
        (step.action == ActionKind::Disown)
            .then(|| Tone::Plain.of("it stays installed, with no owner")),
    );
    facts.extend(
        step.suspends
            .then(|| Tone::Changed.of(format!("suspended until `bctl resume {}`", step.name))),
    );
    facts.extend(objects::arrivals(step));
    facts.extend(objects::departures(step));
    facts.extend(wording.tell(&step.drift));
    facts.extend(notes.map(|note| Tone::Changed.of(format!("note: {note}"))));
    if is_planned {
        facts.extend(objects::prospects(step, verbose));
        facts.extend(super::summary::change_notes(&step.summary, verbose));
    }
    facts
}

fn hook(
    CommandView {
        event,
        command,
        args,
        varies,
    }: &CommandView,
) -> Phrase {
    let word = |arg: &String| {
        if arg.is_empty() || arg.contains([' ', '"']) {
            format!(" {arg:?}")
        } else {
            format!(" {arg}")
        }
    };
    let args = if *varies {
        ", with arguments that differ by cluster".into()
    } else {
        String::from_iter(args.iter().map(word))
    };
    Tone::Plain.of(format!("{event} hook: {command}{args}"))
}

fn whereabouts(recovery: &RecoveryView) -> String {
    match recovery {
        RecoveryView::AsBefore => "no revision was made".into(),
        RecoveryView::Left => "left as it is, for inspection".into(),
        RecoveryView::RolledBack { revision } => format!("rolled back to revision {revision}"),
        RecoveryView::Restored { releases } => format!("restored {}", releases.join(", ")),
        RecoveryView::Stranded { .. } => "the way back failed too".into(),
    }
}

fn summary(plan: &PlanView, is_applied: bool) -> Phrase {
    let mut parts = tally(plan.addons.iter().map(|step| match step.outcome {
        None => (Some(step.action), Wording::of(step.action).planned),
        Some(OutcomeView::Done) if step.action == ActionKind::Wait => {
            (Some(ActionKind::Unchanged), "unchanged")
        }
        Some(OutcomeView::Done) => (Some(step.action), Wording::of(step.action).done),
        Some(OutcomeView::Failed { .. }) => (None, "failed"),
        Some(OutcomeView::Skipped { .. }) => (None, "skipped"),
        Some(OutcomeView::Interrupted) => (None, "interrupted"),
    }));
    if !plan.namespaces.is_empty() {
        let verb = if is_applied { "set up" } else { "to set up" };
        let namespaces = count(plan.namespaces.len(), "namespace");
        parts.push(format!("{namespaces} {verb}"));
    }
    let counts = parts.join(", ");
    match plan.has_changes {
        _ if plan.addons.iter().any(StepView::is_undone) => Tone::Alarm.of(counts),
        true => Tone::Strong.of(counts),
        false if counts.is_empty() => Tone::Strong.of("No changes: no addon to act on"),
        false => Tone::Strong.of(format!("No changes: {counts}")),
    }
}

fn hints(plan: &PlanView) -> Vec<String> {
    let mut hints = Vec::new();
    let mut has_failure = false;
    for step in &plan.addons {
        if let Some(OutcomeView::Failed { recovery, .. }) = &step.outcome {
            has_failure = true;
            if let RecoveryView::Stranded { .. } = recovery {
                let StepView {
                    release, namespace, ..
                } = step;
                hints.push(format!(
                    "{} needs a look: `helm history {release} -n {namespace}`",
                    step.name
                ));
            }
        }
    }
    if has_failure {
        hints.push(
            "fix the cause and run this again; `bctl status` shows the state of each addon".into(),
        );
    } else if plan.addons.iter().any(StepView::is_undone) {
        hints.push("run this again to pick up from here".into());
    }
    let done = plan.addons.iter().filter(|step| !step.is_undone());
    if let Some(id) = plan
        .run_id
        .as_ref()
        .filter(|_| has_failure && plan.undo.is_none())
        && done
            .clone()
            .any(|it| matches!(it.action, ActionKind::Install | ActionKind::Upgrade))
    {
        hints.push(format!("`bctl rollback --run {id}` undoes what did change"));
    }
    let mut changes = done.flat_map(|step| &step.changes);
    if changes.any(|it| it.effect == EffectView::Keep) {
        hints.push(super::KEPT_HINT.into());
    }
    hints
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::report::ErrorText;
    use crate::report::style::Medium;
    use crate::report::text::lay_out;

    fn step(name: &str, action: ActionKind, outcome: Option<OutcomeView>) -> StepView {
        StepView {
            hooks: Vec::new(),
            suspends: false,
            summary: Default::default(),
            is_deferred: false,
            crds_from: Vec::new(),
            inferred_after: Default::default(),
            unchecked: Vec::new(),
            name: name.into(),
            namespace: "ns".into(),
            release: name.into(),
            action,
            reasons: Vec::new(),
            old_version: None,
            new_version: None,
            known_after: Vec::new(),
            notes: Vec::new(),
            takes_back: Vec::new(),
            drift: Vec::new(),
            repairs_drift: true,
            changes: Vec::new(),
            outcome,
        }
    }

    fn plan(addons: Vec<StepView>) -> PlanView {
        PlanView {
            warnings: Vec::new(),
            run_id: None,
            undo: None,
            plan_id: Some("id".into()),
            has_changes: addons.iter().any(|step| step.action.is_change()),
            hazards: vec!["volumes stay behind".into()],
            namespaces: Vec::new(),
            addons,
        }
    }

    #[track_caller]
    fn assert_says(table: &Table, phrases: &[&str]) {
        let text = lay_out(table, Medium::default());
        for phrase in phrases {
            assert!(text.contains(phrase), "no `{phrase}` in:\n{text}");
        }
    }

    #[test]
    fn a_plan_says_what_it_cannot_know_and_what_is_risky() {
        let mut later = step("later", ActionKind::Upgrade, None);
        later.known_after.push("first".into());
        let plan = plan(vec![step("first", ActionKind::Upgrade, None), later]);
        let phrases = [
            "first  ns  no object changes\n",
            "later  ns  known after first\n",
            "warning: volumes stay behind",
        ];
        assert_says(&planned(&plan, false), &phrases);
    }

    #[test]
    fn a_failure_says_where_it_left_the_addon() {
        let failed = |name, recovery| {
            let error = ErrorText(vec![("first error".into(), Vec::new())]);
            let outcome = OutcomeView::Failed { error, recovery };
            step(name, ActionKind::Move, Some(outcome))
        };
        let releases = vec!["old/a".into()];
        let recovery_error = ErrorText(vec![("second error".into(), Vec::new())]);
        let plan = plan(vec![
            failed("a", RecoveryView::Restored { releases }),
            failed("b", RecoveryView::Stranded { recovery_error }),
            step("c", ActionKind::Remove, Some(OutcomeView::Interrupted)),
        ]);
        let phrases = [
            "move failed; restored old/a",
            "first error\n      then, on the way back: second error",
            "removal stopped midway",
            "2 failed, 1 interrupted",
            "`helm history b -n ns`",
        ];
        assert_says(&applied(&plan, false), &phrases);
    }

    #[test]
    fn waiting_is_no_change() {
        let done = |action| step("a", action, Some(OutcomeView::Done));
        let steps = vec![done(ActionKind::Wait), done(ActionKind::Unchanged)];
        let table = applied(&plan(steps), false);
        assert!(table.rows.is_empty());
        assert_eq!(table.summary.text, "No changes: 2 unchanged");
    }
}
