//! The state of the templates that are running on this thread.
//!
//! minijinja hands no state to an object when it is read, and reading a var is just when it must
//! be computed and its secrecy noted. Templates never await, so a thread-local stack is enough.

use std::cell::RefCell;
use std::sync::Arc;

use super::engine::Yielded;
use super::secrecy::Secrecy;
use crate::secret::Secrets;
use crate::values::Scope;
use crate::yaml::{Diagnostic, Span};

/// How deep vars may refer to vars, and macros call macros.
pub(super) const MAX_NESTING: usize = 50;
/// How much the templates of one file or field may yield, in bytes.
const MAX_OUTPUT_BYTES: usize = 32 << 20;

/// One template that is running.
pub(in crate::values) struct Frame {
    pub scope: Scope,
    /// Where it is written.
    pub span: Span,
    pub secrecy: Secrecy,
    /// The first fault in a var that it read.
    pub fault: Option<Diagnostic>,
    /// The last name that it looked for in vain.
    pub missing: Option<Missing>,
    /// The result that is being written out.
    pub(super) yielding: Option<Yielded>,
}

/// A name that has no value.
pub(in crate::values) enum Missing {
    Key {
        name: String,
        among: Arc<super::Var>,
    },
    Variable(String),
}

#[derive(Default)]
struct Run {
    frames: Vec<Frame>,
    /// The names of the vars that are being computed, outermost first.
    computing: Vec<Arc<str>>,
    secrets: Vec<Arc<str>>,
    output_bytes: usize,
}

thread_local! {
    static RUN: RefCell<Run> = RefCell::default();
}

/// Runs templates with a fresh allowance, and makes the secrets that they yield known.
pub(super) fn publishing_secrets<T>(work: impl FnOnce() -> T) -> T {
    RUN.with_borrow_mut(|run| run.output_bytes = 0);
    let (result, secrets) = collecting_secrets(work);
    secrets
        .iter()
        .for_each(|secret| Secrets::global().add(secret));
    result
}

/// Keeps back the secrets that `work` yields, since `| public` may yet apply to them.
pub(super) fn collecting_secrets<T>(work: impl FnOnce() -> T) -> (T, Vec<Arc<str>>) {
    let before = RUN.with_borrow(|run| run.secrets.len());
    let result = work();
    (
        result,
        RUN.with_borrow_mut(|run| run.secrets.split_off(before)),
    )
}

pub(super) fn found_secrets(secrets: impl IntoIterator<Item = Arc<str>>) {
    RUN.with_borrow_mut(|run| run.secrets.extend(secrets));
}

pub(super) fn in_frame<T>(
    scope: &Scope,
    span: &Span,
    secrecy: Secrecy,
    work: impl FnOnce() -> T,
) -> T {
    let frame = Frame {
        scope: scope.clone(),
        span: span.clone(),
        secrecy,
        fault: None,
        missing: None,
        yielding: None,
    };
    RUN.with_borrow_mut(|run| run.frames.push(frame));
    let result = work();
    RUN.with_borrow_mut(|run| run.frames.pop());
    result
}

/// Looks at the innermost template. `look` must not read any template value.
pub(in crate::values) fn with_frame<T>(look: impl FnOnce(&mut Frame) -> T) -> Option<T> {
    RUN.with_borrow_mut(|run| run.frames.last_mut().map(look))
}

/// Computes a var, unless that leads back to itself or nests too deeply.
pub(super) fn computing<T>(
    name: &Arc<str>,
    work: impl FnOnce() -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    RUN.with_borrow_mut(|run| {
        if let Some(first) = run
            .computing
            .iter()
            .position(|other| Arc::ptr_eq(other, name))
        {
            let cycle = run.computing[first..].join(" → ");
            return Err(Diagnostic::new(format!(
                "vars form a cycle: {cycle} → {name}"
            )));
        }
        if run.computing.len() >= MAX_NESTING {
            return Err(Diagnostic::new(format!(
                "vars nest deeper than {MAX_NESTING} levels"
            )));
        }
        run.computing.push(Arc::clone(name));
        Ok(())
    })?;
    let result = work();
    RUN.with_borrow_mut(|run| run.computing.pop());
    result
}

/// Takes some bytes out of the allowance.
pub(super) fn spend(bytes: usize) -> Result<(), Diagnostic> {
    let spent = RUN.with_borrow_mut(|run| {
        run.output_bytes += bytes;
        run.output_bytes
    });
    if spent > MAX_OUTPUT_BYTES {
        let limit = MAX_OUTPUT_BYTES >> 20;
        return Err(Diagnostic::new(format!(
            "the templates here yield more than {limit} MiB"
        )));
    }
    Ok(())
}
