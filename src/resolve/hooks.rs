//! An addon's hooks on one cluster, with their templates run.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::fields::FieldReader;
use crate::blueprint::part::AddonPart;
use crate::blueprint::{HookEvent, HookSpec, OnRemove};
use crate::error::{Diagnostic, Span};
use crate::yaml::{Node, from_node};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

/// One of the user's commands, for one event.
#[derive(Debug, Clone)]
pub struct CommandHook {
    pub event: HookEvent,
    pub command: String,
    pub args: Vec<String>,
    pub timeout: Duration,
    /// Where it is written, which gives the folder that it runs in.
    pub span: Span,
}

/// What the file says of an addon's removal.
#[derive(Debug, Clone)]
pub struct RemovalRules {
    /// `None` if the file does not say.
    pub on_remove: Option<OnRemove>,
    /// A fault counts only where there is a release to remove, since a disabled addon may use variables that its
    /// cluster lacks.
    pub hooks: Result<Vec<CommandHook>, Diagnostic>,
}

impl CommandHook {
    pub fn folder(&self) -> PathBuf {
        PathBuf::from(".").join(self.span.dir())
    }

    pub fn is_on_path(&self) -> bool {
        !self.command.contains('/')
    }

    /// The absolute path of what it runs.
    pub fn program(&self) -> Result<PathBuf, Diagnostic> {
        let wanted = if self.is_on_path() {
            PathBuf::from(&self.command)
        } else {
            self.folder().join(&self.command)
        };
        let found = which::which(&wanted)
            .ok()
            .and_then(|it| std::path::absolute(it).ok());
        if found.as_deref().is_some_and(has_crlf_interpreter) {
            let fault = Diagnostic::new(format!(
                "the hook's script `{}` has Windows line ends, so its `#!` line names no program",
                self.command
            ));
            return Err(fault.at(&self.span).hint(
                "save it with LF, and keep it so with `*.sh text eol=lf` in .gitattributes",
            ));
        }
        found.ok_or_else(|| {
            let (problem, hint) = match self.is_on_path() {
                false if wanted.exists() => {
                    ("is not executable", "run `chmod +x` on it, and commit that")
                }
                _ if self.command.contains(' ') => (
                    "was not found",
                    "a hook gets no shell, so put its arguments in `args`",
                ),
                false => ("does not exist", "its path is relative to this file"),
                true => (
                    "is not on PATH",
                    "install it, or for a script beside this file start with `./`",
                ),
            };
            Diagnostic::new(format!("the hook's command `{}` {problem}", self.command))
                .at(&self.span)
                .hint(hint)
        })
    }

    /// Equal for hooks that do the same, wherever the repository is checked out.
    pub fn identity(&self) -> (HookEvent, &str, &[String]) {
        (self.event, &self.command, &self.args)
    }
}

fn has_crlf_interpreter(program: &Path) -> bool {
    let mut line = Vec::new();
    let read = File::open(program)
        .and_then(|it| BufReader::new(it).take(256).read_until(b'\n', &mut line));
    read.is_ok() && line.starts_with(b"#!") && line.ends_with(b"\r\n")
}

/// Without its arguments, which may be secret.
impl fmt::Display for CommandHook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} hook {}", self.event, self.command)
    }
}

impl RemovalRules {
    pub(super) fn read(parts: &[Arc<AddonPart>], fields: &mut FieldReader) -> Self {
        Self {
            on_remove: fields.value(parts, |part| &part.on_remove),
            hooks: read(parts, &HookEvent::OF_REMOVAL, fields),
        }
    }

    /// Whether a removal would lose something if the addon's entry were gone.
    pub fn has_hooks(&self) -> bool {
        self.hooks.as_ref().map_or(true, |hooks| {
            hooks.iter().any(|it| it.event != HookEvent::Failure)
        })
    }
}

/// The hooks of all parts for these `events`, in the order in which they would run. Others are not evaluated.
pub(super) fn read(
    parts: &[Arc<AddonPart>],
    events: &[HookEvent],
    fields: &FieldReader,
) -> Result<Vec<CommandHook>, Diagnostic> {
    let may_be_wanted = |item: &&Node| {
        let written = item
            .get("events")
            .and_then(|it| from_node::<Vec<HookEvent>>(it).ok());
        written.is_none_or(|written| written.iter().any(|it| events.contains(it)))
    };
    let mut specs = Vec::new();
    for list in parts.iter().filter_map(|part| part.hooks.node()) {
        list.span.require_trust("bring hooks")?;
        if list.is_list() {
            for item in list.items().iter().filter(may_be_wanted) {
                specs.push((fields.evaluate::<HookSpec>(item)?.value, &item.span));
            }
        } else {
            specs.extend(
                fields
                    .evaluate::<Vec<HookSpec>>(list)?
                    .value
                    .into_iter()
                    .map(|it| (it, &list.span)),
            );
        }
    }
    let for_event = |&event| {
        specs
            .iter()
            .filter(move |(spec, _)| spec.events.contains(&event))
            .map(move |(spec, span)| CommandHook {
                event,
                command: spec.command.to_string(),
                args: spec.args.clone(),
                timeout: spec.timeout.map_or(DEFAULT_TIMEOUT, |it| it.0),
                span: (*span).clone(),
            })
    };
    Ok(events.iter().flat_map(for_event).collect())
}
