//! What happens during an apply, and how each step ends.

use std::time::Duration;

use crate::cluster::LeaseHolder;
use crate::error::Diagnostics;
use crate::object::ReleaseName;
use crate::plan::{Plan, Step};

/// Free text in events and outcomes may quote Helm or the cluster, so it must be scrubbed of secrets before it is shown.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// Another run holds the lock, and this one waits.
    LockHeld(&'a LeaseHolder),
    /// The lock is taken, and the plan is being made.
    Planning,
    /// Not sent for a step with nothing to do.
    Started(&'a Step),
    /// The same text may come many times.
    Progress {
        release: &'a ReleaseName,
        doing: &'a str,
    },
    /// A line from one of the blueprint's hooks.
    Printed { addon: &'a str, line: &'a str },
    /// The API server accepted an object, but warned of it.
    Warned { addon: &'a str, warning: &'a str },
    /// Sent for each step that started.
    Finished {
        step: &'a Step,
        outcome: &'a Outcome,
        took: Duration,
    },
}

#[derive(Debug)]
pub enum Outcome {
    Done,
    Failed {
        error: Diagnostics,
        recovery: Recovery,
    },
    Skipped(Skip),
    /// Stopped midway by a signal. The next apply picks it up.
    Interrupted,
}

/// Where a failure left the addon.
#[derive(Debug)]
pub enum Recovery {
    /// Helm made no revision.
    AsBefore,
    /// Left as it failed, for inspection.
    Left,
    RolledBack {
        to: u32,
    },
    /// The move was undone, and these releases are back.
    Restored(Vec<ReleaseName>),
    /// The way back failed too, with this error.
    Stranded(Diagnostics),
}

/// Why a step did not start.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Skip {
    /// This addon's step, which had to come first, did not succeed.
    After(String),
    /// Nothing is removed once anything has failed.
    EarlierFailure,
    Interrupted,
}

/// A plan, and how each of its steps ended.
pub struct Applied {
    /// Deferred steps are replaced by what they turned out to be.
    pub plan: Plan,
    /// In the order of the steps.
    pub outcomes: Vec<Outcome>,
    /// Its name in the history of runs, if it is there.
    pub run_id: Option<String>,
    /// The way back, after an atomic run has failed.
    pub undo: Option<Box<Applied>>,
}

impl Outcome {
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done)
    }
}

impl Applied {
    pub fn is_success(&self) -> bool {
        self.outcomes.iter().all(Outcome::is_done)
    }
}

/// A failed step on its way to an outcome.
pub struct StepError {
    pub error: anyhow::Error,
    pub recovery: Recovery,
}

impl StepError {
    pub fn left(error: anyhow::Error) -> Self {
        Self {
            error,
            recovery: Recovery::Left,
        }
    }

    /// After a try to undo the step.
    pub fn recovered(error: anyhow::Error, recovery: anyhow::Result<Recovery>) -> Self {
        Self {
            error,
            recovery: recovery.unwrap_or_else(|it| Recovery::Stranded(Diagnostics::of(&it))),
        }
    }
}

impl<E: Into<anyhow::Error>> From<E> for StepError {
    fn from(error: E) -> Self {
        Self {
            error: error.into(),
            recovery: Recovery::AsBefore,
        }
    }
}

impl From<StepError> for Outcome {
    fn from(StepError { error, recovery }: StepError) -> Self {
        if error.is::<super::Interrupted>() {
            Self::Interrupted
        } else {
            Self::Failed {
                error: Diagnostics::of(&error),
                recovery,
            }
        }
    }
}
