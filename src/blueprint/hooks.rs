//! The user's own commands, which run around an addon's changes.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::names::{Line, Valid};
use super::options::Timeout;

/// A command that runs, with no shell, when an apply changes the addon.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Hook")]
pub struct HookSpec {
    /// When it runs.
    #[serde(deserialize_with = "at_least_one")]
    #[schemars(length(min = 1))]
    pub events: Vec<HookEvent>,
    /// A program on PATH, or a path relative to this file. It runs in this file's folder.
    pub command: Valid<Line>,
    /// Its arguments, each passed as it is.
    #[serde(default)]
    #[schemars(extend("items" = {"type": ["string", "number", "boolean"]}))]
    pub args: Vec<String>,
    /// How long it may take. Default: `5m`.
    pub timeout: Option<Timeout>,
}

/// When a hook runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum HookEvent {
    /// Before an install, upgrade, move or repair. A failure stops the addon.
    PreApply,
    /// After those, as the last part of being ready.
    PostApply,
    /// Before an uninstall. A failure stops it.
    PreRemove,
    /// Once the addon's objects are gone.
    PostRemove,
    /// After any of those has failed.
    Failure,
}

impl HookEvent {
    pub const OF_APPLY: [Self; 3] = [Self::PreApply, Self::PostApply, Self::Failure];
    pub const OF_REMOVAL: [Self; 3] = [Self::PreRemove, Self::PostRemove, Self::Failure];
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

fn at_least_one<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<HookEvent>, D::Error> {
    let events = Vec::deserialize(deserializer)?;
    if events.is_empty() {
        return Err(de::Error::custom(
            "a hook needs an event, such as `preApply`",
        ));
    }
    Ok(events)
}
