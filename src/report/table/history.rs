//! Words for the runs that have changed a cluster.

use super::{Row, Table, count};
use crate::release::{RunAction, RunCommand, RunOutcome};
use crate::report::style::{Phrase, Tone};
use crate::report::view::{RunChangeView, RunView};

/// Unless all is asked for, a run names this many of the changes that went well.
const NAMED: usize = 8;

pub fn table(runs: &[RunView], verbose: bool) -> Table {
    Table {
        columns: &["Run", "When", "Who", "Command", "Commit", "Outcome"],
        needs_header: true,
        rows: runs.iter().map(|it| row(it, runs, verbose)).collect(),
        summary: Tone::Strong.of(if runs.is_empty() {
            "No run is recorded".into()
        } else {
            count(runs.len(), "run")
        }),
        ..Table::default()
    }
}

fn row(run: &RunView, all: &[RunView], verbose: bool) -> Row {
    let or_dash =
        |tone: Tone, text: Option<String>| text.map_or(Tone::Faint.of("-"), |it| tone.of(it));
    let commit = run
        .commit
        .as_ref()
        .map(|it| format!("{it:.7}{}", if run.dirty { " (dirty)" } else { "" }));
    let command = if run.command == RunCommand::Helm {
        Tone::Warning.of("by hand")
    } else {
        Tone::Plain.of(run.command.to_string())
    };
    let (mut well, others): (Vec<_>, Vec<_>) = run.changes.iter().partition(|it| {
        it.outcome == run.outcome && it.outcome != RunOutcome::Failed
            || it.outcome == RunOutcome::Done
    });
    let unnamed = if verbose || well.len() <= NAMED + 1 {
        0
    } else {
        well.split_off(NAMED).len()
    };
    let mut facts = Vec::from_iter(others.into_iter().chain(well).map(change));
    facts.extend(
        (unnamed > 0).then(|| Tone::Faint.of(format!("and {unnamed} more (-v shows them)"))),
    );
    facts.extend(
        run.namespaces_changed
            .then(|| Tone::Plain.of("set up namespaces")),
    );
    facts.extend(
        run.reason
            .iter()
            .map(|it| Tone::Changed.of(format!("reason: {it}"))),
    );
    facts.extend(
        run.undoes
            .iter()
            .map(|it| Tone::Changed.of(format!("undoes {it}"))),
    );
    let undoing = all
        .iter()
        .filter(|it| it.undoes.is_some() && it.undoes == run.id && it.outcome == RunOutcome::Done);
    facts.extend(
        undoing
            .flat_map(|it| &it.id)
            .map(|it| Tone::Changed.of(format!("undone by {it}"))),
    );
    facts.extend(
        run.job_url
            .iter()
            .map(|it| Tone::Faint.of(format!("job: {it}"))),
    );
    facts.extend(
        run.account
            .iter()
            .filter(|_| verbose)
            .map(|it| Tone::Faint.of(format!("account: {it}"))),
    );
    Row {
        cells: vec![
            or_dash(Tone::Strong, run.id.clone()),
            Tone::Plain.of(&run.started),
            or_dash(Tone::Plain, run.who.clone()),
            command,
            or_dash(Tone::Plain, commit),
            outcome(run.outcome),
        ],
        facts,
        ..Row::default()
    }
}

fn outcome(outcome: RunOutcome) -> Phrase {
    match outcome {
        RunOutcome::Unfinished => Tone::Warning.of("unfinished"),
        RunOutcome::Done => Tone::Good.of("done"),
        RunOutcome::Failed => Tone::Alarm.of("failed"),
        RunOutcome::Interrupted => Tone::Warning.of("interrupted"),
        RunOutcome::Skipped => Tone::Warning.of("skipped"),
        RunOutcome::RolledBack => Tone::Bad.of("failed, and was rolled back"),
    }
}

/// `web: upgrade 1.0.0 → 1.1.0, revision 4`
fn change(change: &RunChangeView) -> Phrase {
    let action = match change.action {
        RunAction::Install => "install",
        RunAction::Upgrade => "upgrade",
        RunAction::Move => "move",
        RunAction::Adopt => "adopt",
        RunAction::Repair => "repair",
        RunAction::Relabel => "relabel",
        RunAction::Rollback => "rollback",
        RunAction::Disown => "disown",
        RunAction::Remove => "remove",
        RunAction::Purge => "purge",
        RunAction::Suspend => "suspend",
        RunAction::Resume => "resume",
        RunAction::ByHand => "changed with Helm to",
    };
    let version = match (&change.old_version, &change.new_version) {
        (Some(old), Some(new)) if old != new => format!(" {old} → {new}"),
        (old, new) => String::from_iter(new.as_ref().or(old.as_ref()).map(|it| format!(" {it}"))),
    };
    let revision = String::from_iter(change.new_revision.map(|it| format!(", revision {it}")));
    let copy = String::from_iter(
        change
            .restored_revision
            .map(|it| format!(" (a copy of {it})")),
    );
    let text = format!("{}: {action}{version}{revision}{copy}", change.addon);
    match change.outcome {
        RunOutcome::Done => Tone::Plain.of(text),
        other => outcome(other)
            .tone
            .of(format!("{text}; {}", outcome(other).text)),
    }
}
