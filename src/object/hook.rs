//! Helm's hooks.

use super::Object;

/// What Helm does with a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
    let events = hook.value["metadata"]["annotations"][HOOK].as_str();
    events.unwrap_or_default().split(',').map(str::trim)
}
