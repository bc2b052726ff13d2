//! How one addon is installed and looked after.

use std::time::Duration;

use json_patch::jsonptr::{Pointer, PointerBuf};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::names::{FieldPointer, Valid};
use crate::object::{Object, key_of};
use crate::patch::Target;

/// The options of one addon, with `defaults` and `overrides` applied.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// Whether the addon is done only when its workloads and Jobs are ready.
    pub wait: bool,
    /// How long it may take.
    pub timeout: Duration,
    /// More objects to wait for.
    pub wait_for: Vec<WaitFor>,
    /// What becomes of a failed upgrade.
    pub on_failure: OnFailure,
    /// What is done with the chart's `crds/` folder.
    pub crds: CrdPolicy,
    /// What is done when live objects differ from the release.
    pub drift: DriftPolicy,
    /// Fields that may differ.
    pub ignore_drift: Vec<IgnoreDrift>,
    /// Whether removal is refused.
    pub protect: bool,
    /// Whether the chart's hooks run.
    pub chart_hooks: bool,
    /// Whether `helm test` runs after a change.
    pub test: bool,
    /// Helm's `--server-side`; `None` leaves it to Helm.
    pub server_side: Option<bool>,
    /// Helm's `--history-max`; `None` leaves it to Helm.
    pub history_max: Option<u32>,
    /// Whether Helm replaces objects instead of patching them.
    pub force: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            wait: true,
            timeout: Duration::from_mins(5),
            wait_for: Vec::new(),
            on_failure: OnFailure::Rollback,
            crds: CrdPolicy::Upgrade,
            drift: DriftPolicy::Repair,
            ignore_drift: Vec::new(),
            protect: false,
            chart_hooks: true,
            test: false,
            server_side: None,
            history_max: None,
            force: false,
        }
    }
}

/// An object that must be ready before the addon counts as done.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitFor {
    /// The object's kind, such as `Certificate`.
    pub kind: String,
    /// The object's name.
    pub name: String,
    /// The object's namespace. Default: the addon's.
    pub namespace: Option<String>,
    /// The status condition that must be true, such as `Ready`. Default: the kind's usual readiness.
    pub condition: Option<String>,
}

/// What becomes of a failed upgrade.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    /// Return to the last good revision.
    Rollback,
    /// Leave the failed revision in place.
    Keep,
}

/// What is done with a chart's `crds/` folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CrdPolicy {
    /// Add missing CRDs and upgrade the others with the chart.
    Upgrade,
    /// Only add missing CRDs.
    Create,
    /// Leave `crds/` alone.
    Skip,
}

/// What is done when a live object differs from the release.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DriftPolicy {
    /// Put the stored object back.
    Repair,
    /// Show the difference and leave it.
    Report,
    /// Do not look.
    Ignore,
}

/// Fields that may differ from the release without counting as drift.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IgnoreDrift {
    /// The objects that this applies to. Default: all of the addon's.
    pub target: Option<Target>,
    /// The fields, as JSON pointers such as `/spec/replicas`.
    #[serde(deserialize_with = "pointers")]
    #[schemars(with = "Vec<String>")]
    pub paths: Vec<PointerBuf>,
}

/// The places in an object that these rules let differ.
pub fn exempt_places<'a>(
    rules: &'a [IgnoreDrift],
    object: &Object,
    namespace: &str,
) -> Vec<&'a Pointer> {
    let applies = |rule: &&IgnoreDrift| {
        rule.target
            .as_ref()
            .is_none_or(|it| it.matches(&object.value, namespace))
    };
    rules
        .iter()
        .filter(applies)
        .flat_map(|rule| &rule.paths)
        .map(PointerBuf::as_ptr)
        .collect()
}

fn pointers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PointerBuf>, D::Error> {
    let pointers = Vec::<Valid<FieldPointer>>::deserialize(deserializer)?;
    Ok(pointers
        .iter()
        .map(|it| PointerBuf::from_tokens(it.split('/').skip(1).map(key_of)))
        .collect())
}

/// A length of time with its unit, such as `90s`, `10m` or `1h30m`.
#[derive(Debug, Clone, Copy, JsonSchema)]
#[schemars(inline)]
pub struct Timeout(#[schemars(with = "String")] pub Duration);

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let sensible = Duration::from_secs(1)..=Duration::from_hours(24);
        match humantime::parse_duration(&text) {
            Ok(duration) if sensible.contains(&duration) => Ok(Self(duration)),
            _ => Err(de::Error::custom(format!(
                "`{text}` is not a valid timeout: write a time from `1s` to `24h` with its unit, such as `90s` or `10m`"
            ))),
        }
    }
}
