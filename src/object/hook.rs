//! Helm's hooks.

use super::Object;

/// What Helm does with a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// Part of the release.
    Resource,
    /// Run as a hook.
    Hook,
    /// From a `crds/` folder, whatever its kind.
    Crd,
}

pub const HOOK: &str = "helm.sh/hook";

/// When a hook runs.
pub fn hook_events(hook: &Object) -> impl Iterator<Item = &str> {
    annotation(hook, HOOK).split(',').map(str::trim)
}

/// The hooks for an event, in the order in which Helm runs them.
pub fn hooks_for<'a>(hooks: &'a [Object], event: &str) -> Vec<&'a Object> {
    let mut hooks = Vec::from_iter(
        hooks
            .iter()
            .filter(|it| hook_events(it).any(|it| it == event)),
    );
    let weight = |hook: &Object| {
        annotation(hook, "helm.sh/hook-weight")
            .parse()
            .unwrap_or(0_i64)
    };
    hooks.sort_by_key(|it| (weight(it), &it.id.name));
    hooks
}

/// When a hook's object is deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeletePolicy {
    BeforeCreation,
    Succeeded,
    Failed,
}

impl DeletePolicy {
    /// Helm never deletes a CRD.
    pub fn is_on(self, hook: &Object) -> bool {
        let word = match self {
            Self::BeforeCreation => "before-hook-creation",
            Self::Succeeded => "hook-succeeded",
            Self::Failed => "hook-failed",
        };
        match annotation(hook, "helm.sh/hook-delete-policy") {
            _ if super::Crd::is(&hook.id) => false,
            "" => self == Self::BeforeCreation,
            policies => policies
                .split(',')
                .any(|it| it.trim().eq_ignore_ascii_case(word)),
        }
    }
}

impl Object {
    /// Whether, as a hook, it is waited for until it has ended.
    pub fn runs_to_completion(&self) -> bool {
        self.is("batch", "Job") || self.is("", "Pod")
    }

    /// Whether, as a hook, it is meant to be there afterwards.
    pub fn is_lasting_hook(&self) -> bool {
        let is_deployed =
            hook_events(self).any(|it| it.ends_with("-install") || it.ends_with("-upgrade"));
        is_deployed && !self.runs_to_completion() && !DeletePolicy::Succeeded.is_on(self)
    }
}

fn annotation<'a>(hook: &'a Object, key: &str) -> &'a str {
    super::str_of(&hook.value["metadata"]["annotations"][key])
}
