//! What happens during an apply, and how each step ends.

use std::time::Duration;

use crate::cluster::Holder;
use crate::helm::ReleaseName;
use crate::plan::{Plan, Step};

/// Free text in events and outcomes may quote Helm or the cluster, so it must be scrubbed of secrets before it is shown.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// Another run holds the lock, and this one waits.
    LockHeld(&'a Holder),
    /// Not sent for a step with nothing to do.
    Started(&'a Step<'a>),
    /// The same text may come many times.
    Progress {
        release: &'a ReleaseName,
        doing: &'a str,
    },
    /// The API server accepted an object, but warned of it.
    Warned {
        step: &'a Step<'a>,
        warning: &'a str,
    },
    /// Sent for each step that started.
    Finished {
        step: &'a Step<'a>,
        outcome: &'a Outcome,
        took: Duration,
    },
}

#[derive(Debug)]
pub enum Outcome {
    Done,
    Failed {
        error: String,
        aftermath: Aftermath,
    },
    Skipped(Skip),
    /// Stopped midway by a signal. The next apply picks it up.
    Interrupted,
}

/// Where a failure left the addon.
#[derive(Debug, PartialEq, Eq)]
pub enum Aftermath {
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
    Stranded(String),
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
pub struct Applied<'a> {
    /// Steps that were put off are replaced by what they turned out to be.
    pub plan: Plan<'a>,
    /// In the order of the steps.
    pub outcomes: Vec<Outcome>,
}

impl Outcome {
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done)
    }
}

impl Applied<'_> {
    pub fn is_success(&self) -> bool {
        self.outcomes.iter().all(Outcome::is_done)
    }
}

/// A failed step on its way to an outcome.
pub(super) struct Setback {
    pub error: anyhow::Error,
    pub aftermath: Aftermath,
}

impl<E: Into<anyhow::Error>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self {
            error: error.into(),
            aftermath: Aftermath::AsBefore,
        }
    }
}

impl From<Setback> for Outcome {
    fn from(Setback { error, aftermath }: Setback) -> Self {
        if error.is::<super::Interrupted>() {
            Self::Interrupted
        } else {
            Self::Failed {
                error: format!("{error:#}"),
                aftermath,
            }
        }
    }
}
