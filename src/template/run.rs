//! The state of the templates that are running on this thread.
//!
//! minijinja hands no state to an object when it is read, and reading a var is just when it must
//! be computed and its secrecy noted. Templates never await, so a thread-local stack is enough.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use minijinja::{Error, ErrorKind, Value};

use super::secrecy::Secrecy;
use crate::error::{Diagnostic, Span};
use crate::redact::Secrets;
use crate::yaml::{MAX_DEPTH, Node};

/// How deep vars may refer to vars, and macros call macros.
pub(super) const MAX_NESTING: usize = 50;
/// How much the templates of one file or field may yield, in bytes.
const MAX_OUTPUT_BYTES: usize = 32 << 20;

/// Runs the template of the var with the given name, and returns the result and its secrets.
/// A var is a template that reads vars, so the engine needs this way back to whoever called it.
pub(super) type RenderVar =
    Rc<dyn Fn(&Arc<str>, &Node) -> Result<(Node, Vec<Arc<str>>), Diagnostic>>;

pub(super) struct Frame {
    pub render_var: RenderVar,
    pub span: Span,
    pub secrecy: Secrecy,
    /// The first fault in a var that it read.
    pub fault: Option<Diagnostic>,
    /// The last name that it looked for in vain.
    pub missing: Option<Missing>,
    /// The result that is being written out.
    pub yielding: Option<Yielded>,
    pub namespaces: Vec<Value>,
}

/// The result of an expression, and the text that stands for it inside a string.
#[derive(Clone)]
pub(super) struct Yielded {
    pub node: Node,
    pub text: String,
}

pub(super) enum Missing {
    Key { name: String, among: Value },
    Variable(String),
}

#[derive(Default)]
struct Run {
    frames: Vec<Frame>,
    /// The names of the vars that are being computed, outermost first.
    computing: Vec<Arc<str>>,
    secrets: Vec<Arc<str>>,
    output_bytes: usize,
    /// How often a template has read something that a review cannot know.
    guesses: usize,
}

thread_local! {
    static RUN: RefCell<Run> = RefCell::default();
}

/// Runs templates with a fresh allowance, and makes the secrets that they yield known.
pub(super) fn publishing_secrets<T>(known: &Secrets, work: impl FnOnce() -> T) -> T {
    RUN.with_borrow_mut(|run| run.output_bytes = 0);
    let (result, secrets) = collecting_secrets(work);
    secrets.iter().for_each(|secret| known.add(secret));
    result
}

/// Keeps back the secrets that `work` yields, since `| public` may yet apply to them.
pub(super) fn collecting_secrets<T>(work: impl FnOnce() -> T) -> (T, Vec<Arc<str>>) {
    let before = RUN.with_borrow(|run| run.secrets.len());
    let result = work();
    let secrets = RUN.with_borrow_mut(|run| run.secrets.split_off(before));
    (result, secrets)
}

pub(super) fn note_guess() {
    RUN.with_borrow_mut(|run| run.guesses += 1);
}

/// Also says whether `work` read something that a review cannot know, whatever it then made of that.
pub(super) fn watching_guesses<T>(work: impl FnOnce() -> T) -> (T, bool) {
    let before = RUN.with_borrow(|run| run.guesses);
    (work(), RUN.with_borrow(|run| run.guesses) > before)
}

pub(super) fn found_secrets(secrets: impl IntoIterator<Item = Arc<str>>) {
    RUN.with_borrow_mut(|run| run.secrets.extend(secrets));
}

pub(super) fn in_frame<T>(
    render_var: RenderVar,
    text: &str,
    span: &Span,
    work: impl FnOnce() -> T,
) -> T {
    let frame = Frame {
        render_var,
        span: span.clone(),
        secrecy: Secrecy::new(text),
        fault: None,
        missing: None,
        yielding: None,
        namespaces: Vec::new(),
    };
    RUN.with_borrow_mut(|run| run.frames.push(frame));
    let result = work();
    RUN.with_borrow_mut(|run| run.frames.pop());
    result
}

/// Looks at the innermost template. `look` must not read any template value.
pub(super) fn with_frame<T>(look: impl FnOnce(&mut Frame) -> T) -> Option<T> {
    RUN.with_borrow_mut(|run| run.frames.last_mut().map(look))
}

/// Computes a var, unless that leads back to itself or nests too deeply.
pub(super) fn computing<T>(
    name: &Arc<str>,
    work: impl FnOnce() -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    RUN.with_borrow_mut(|run| {
        let is_same = |other| Arc::ptr_eq(other, name);
        if let Some(first) = run.computing.iter().position(is_same) {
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

/// Roughly the memory that a key or value takes, apart from its text.
const NODE_BYTES: usize = 128;

/// Counts a new node against the limits on output.
pub(super) fn charge_for(node: Node, depth: usize) -> Result<Node, Error> {
    check_depth(depth)?;
    spend(NODE_BYTES + node.text().map_or(0, str::len)).map_err(raise)?;
    Ok(node)
}

pub(super) fn check_depth(depth: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        let message = format!("the result nests deeper than {MAX_DEPTH} levels");
        return Err(raise(Diagnostic::new(message)));
    }
    Ok(())
}

/// Stops the running template with a fault that minijinja's own error could not carry.
pub(super) fn raise(fault: Diagnostic) -> Error {
    with_frame(|frame| {
        frame.fault.get_or_insert(fault);
    });
    ErrorKind::InvalidOperation.into()
}

pub(super) fn failure(message: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, message)
}
