//! Plans and events as text for a terminal, JSON or Markdown.

use std::cell::RefCell;
use std::fmt::Write as _;
use std::io::{self, Write};

use crate::apply::{Applied, Event, Outcome};
use crate::plan::{Action, Effect, Overview, Plan, Site};
use crate::release::Owner;
use crate::secret::Secrets;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
}

/// An error as the user sees it.
pub fn error(error: &anyhow::Error, shows_secrets: bool) -> String {
    let text = format!("error: {error:#}");
    if shows_secrets {
        text
    } else {
        Secrets::global().scrub(&text)
    }
}

/// Writes results to stdout.
pub struct Printer {
    verbose: bool,
    shows_secrets: bool,
    text: RefCell<String>,
}

impl Printer {
    pub fn new(_format: Format, verbose: bool, shows_secrets: bool) -> Self {
        Self {
            verbose,
            shows_secrets,
            text: RefCell::default(),
        }
    }

    pub fn plan(&self, plan: &Plan<'_>) {
        let mut text = self.text.borrow_mut();
        for change in &plan.namespaces {
            let _ = writeln!(text, "  {}", change.object.id);
        }
        for step in plan
            .steps
            .iter()
            .filter(|step| self.verbose || step.action != Action::Unchanged)
        {
            let reasons: Vec<_> = step
                .reasons
                .iter()
                .map(ToString::to_string)
                .chain(step.notes.clone())
                .collect();
            let _ = writeln!(
                text,
                "  {} {} {} {}",
                step.action,
                step.addon,
                step.release.namespace,
                reasons.join(", ")
            );
            for change in step
                .changes
                .iter()
                .filter(|change| change.effect == Effect::Kept)
            {
                let _ = writeln!(text, "    keeps {}", change.id);
            }
            for drift in &step.drift {
                let _ = writeln!(text, "    {} {:?}", drift.id, drift.differences);
            }
        }
        let _ = writeln!(
            text,
            "{} unchanged",
            plan.steps
                .iter()
                .filter(|step| step.action == Action::Unchanged)
                .count()
        );
    }

    pub fn applied(&self, applied: &Applied<'_>) {
        self.plan(&applied.plan);
        for (step, outcome) in applied
            .plan
            .steps
            .iter()
            .zip(&applied.outcomes)
            .filter(|(_, outcome)| !outcome.is_done())
        {
            let _ = writeln!(
                self.text.borrow_mut(),
                "{}: {}",
                step.addon,
                Secrets::global().scrub(&format!("{outcome:?}"))
            );
        }
    }

    pub fn overview(&self, overview: &Overview) {
        for row in &overview.addons {
            let _ = writeln!(self.text.borrow_mut(), "{} {:?}", row.addon, row.condition);
        }
    }

    /// A cluster, or the whole run, ended with an error.
    pub fn failure(&self, _owner: Option<&Owner>, failure: &anyhow::Error) {
        let _ = writeln!(io::stderr(), "{}", error(failure, self.shows_secrets));
    }

    /// A cluster was left out, because an earlier one failed.
    pub fn not_reached(&self, owner: &Owner) {
        let _ = writeln!(io::stderr(), "{} was not reached", owner.cluster);
    }

    /// A closed pipe does not change how the run went.
    pub fn finish(self) -> io::Result<()> {
        match io::stdout().write_all(self.text.borrow().as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written,
        }
    }
}

/// Writes progress to stderr.
pub struct Progress {
    quiet: bool,
}

impl Progress {
    pub fn new(quiet: bool, _verbose: bool, _shows_secrets: bool) -> Self {
        Self { quiet }
    }

    /// The plan that is about to be applied. If a question follows, it is shown even when quiet.
    pub fn plan(&self, _plan: &Plan<'_>, _question_follows: bool) {}

    pub fn event(&self, _site: &Site, event: Event<'_>) {
        let line = match event {
            _ if self.quiet => return,
            Event::LockHeld(holder) => format!("waiting for the lock, held by {}", holder.identity),
            Event::Started(step) => format!("{}: {}", step.addon, step.action),
            Event::Progress { release, doing } => format!("{release}: {doing}"),
            Event::Finished { step, outcome, .. } => format!(
                "{}: {}",
                step.addon,
                if matches!(outcome, Outcome::Done) {
                    "done"
                } else {
                    "failed"
                }
            ),
        };
        let _ = writeln!(io::stderr(), "{}", Secrets::global().scrub(&line));
    }
}
