//! The kubeconfig context of the environment that a build is for, which the build does not name.

use indexmap::IndexSet;

use super::state::Helmfile;
use crate::error::Diagnostic;
use crate::import::draft::{Note, quoted};

/// The environment of a run without `--environment`, which needs no definition.
const DEFAULT: &str = "default";

pub(super) struct Environments(IndexSet<String>);

/// The environments name different contexts.
pub(super) struct Undecided;

impl Environments {
    pub fn new(states: &[Helmfile], chosen: Option<&str>) -> Result<Self, Diagnostic> {
        let defined = states.iter().flat_map(Helmfile::environments);
        let defined = IndexSet::from_iter(defined.map(|(name, _)| name));
        match chosen {
            None => Ok(Self(defined)),
            Some(name) if name == DEFAULT || defined.contains(name) => {
                Ok(Self([name.to_owned()].into()))
            }
            Some(name) => Err(
                Diagnostic::new(format!("the helmfile has no environment `{name}`"))
                    .suggest(name, defined.iter().map(String::as_str))
                    .hint("give `--environment` the name that `helmfile build` was given"),
            ),
        }
    }

    pub fn only(&self) -> Option<&str> {
        self.0
            .first()
            .filter(|_| self.0.len() == 1)
            .map(String::as_str)
    }

    /// The context that they all give the releases of one helmfile, if they give any.
    pub fn context<'a>(&self, state: &'a Helmfile) -> Result<Option<&'a str>, Undecided> {
        let of = |wanted: &String| state.environments().find(|(name, _)| name == wanted)?.1;
        let mut contexts = self.0.iter().map(of);
        let first = contexts.next().flatten();
        match contexts.all(|context| context == first) {
            true => Ok(first),
            false => Err(Undecided),
        }
    }

    /// What to do about a release whose context is [`Undecided`].
    pub fn todo(&self) -> String {
        format!(
            "its `kubeContext` depends on the environment; import again with `--environment` and one of {}",
            quoted(&self.0)
        )
    }

    /// A build for `default` looks the same as one for the environments that the helmfile defines.
    pub fn assumption(&self, states: &[Helmfile]) -> Option<Note> {
        let gives_context = |state| matches!(self.context(state), Ok(Some(_)));
        (!self.0.contains(DEFAULT) && states.iter().any(gives_context)).then(|| {
            Note::Remark(format!(
                "the `kubeContext` of the environment {} is carried over; if helmfile ran without `-e`, import again with `--environment {DEFAULT}`",
                quoted(&self.0)
            ))
        })
    }
}
