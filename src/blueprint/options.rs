//! How one addon is installed and looked after.

use std::time::Duration;

use json_patch::jsonptr::{Pointer, PointerBuf};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::names::{FieldPointer, Valid};
use crate::object::{ApplyMethod, Object, Strictness, key_of};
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
    #[serde(skip)]
    pub wait_for: Vec<WaitFor>,
    /// Objects that need not be ready.
    pub ignore_health: Vec<IgnoreHealth>,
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
    /// Whether an object that cannot change in place is deleted and created.
    pub recreate: bool,
    /// Whether the values must meet the chart's `values.schema.json`.
    pub schema_validation: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            wait: true,
            timeout: Duration::from_mins(5),
            wait_for: Vec::new(),
            ignore_health: Vec::new(),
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
            recreate: true,
            schema_validation: true,
        }
    }
}

impl Options {
    /// How Helm is to send `objects`. A release keeps its method, unless the blueprint or the objects need another.
    pub fn apply_method(&self, was_server_side: bool, objects: &[Object]) -> ApplyMethod {
        match self.server_side {
            _ if self.force => ApplyMethod::Replace,
            Some(true) => ApplyMethod::ServerSide,
            None if was_server_side && !objects.iter().any(Object::has_repeats) => {
                ApplyMethod::ServerSide
            }
            _ => ApplyMethod::ClientSide,
        }
    }

    /// Whether `ignoreHealth` leaves the object to be judged.
    pub fn judges_health_of(&self, object: &Object, namespace: &str) -> bool {
        !self
            .ignore_health
            .iter()
            .any(|it| it.target.matches(&object.value, namespace))
    }
}

/// Objects that must be ready before the addon counts as done.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct WaitFor {
    /// The object's kind, such as `Certificate`.
    pub kind: String,
    /// The object's name. Default: each of the addon's objects of that kind.
    pub name: Option<String>,
    /// The object's namespace. Default: the addon's.
    pub namespace: Option<String>,
    /// The status condition that must be true, such as `Ready`. Default: the kind's usual readiness.
    pub condition: Option<String>,
    /// A field that must be set, as a JSON pointer such as `/status/phase`.
    #[serde(default, deserialize_with = "optional_pointer")]
    #[schemars(with = "Option<String>")]
    pub path: Option<PointerBuf>,
    /// The value that the field at `path` must have.
    #[schemars(extend("type" = ["string", "number", "boolean", "null"]))]
    pub value: Option<String>,
}

impl<'de> Deserialize<'de> for WaitFor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Self::deserialize(deserializer)? {
            Self {
                path: None,
                value: Some(_),
                ..
            } => Err(de::Error::custom(
                "`value` needs a `path`, such as `/status/phase`",
            )),
            Self {
                path: Some(_),
                condition: Some(_),
                ..
            } => Err(de::Error::custom(
                "give `condition` and `path` an item of `waitFor` each",
            )),
            wait_for => Ok(wait_for),
        }
    }
}

/// Objects that need not be ready for the addon to be.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IgnoreHealth {
    /// The objects, chosen as for a patch.
    pub target: Target,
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

/// What becomes of a release that the blueprint no longer wants.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnRemove {
    /// Uninstall it, keeping its data.
    Uninstall,
    /// Leave it installed, and take this blueprint's ownership off it.
    Disown,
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
    /// The same, even for a field that a controller or an admission webhook set.
    Enforce,
    /// Show the difference and leave it.
    Report,
    /// Do not look.
    Ignore,
}

impl DriftPolicy {
    pub fn repairs(self) -> bool {
        matches!(self, Self::Repair | Self::Enforce)
    }

    pub fn strictness(self) -> Strictness {
        match self {
            Self::Enforce => Strictness::Enforcing,
            _ => Strictness::Lenient,
        }
    }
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
    Ok(pointers.iter().map(|it| pointer(it)).collect())
}

fn optional_pointer<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<PointerBuf>, D::Error> {
    Ok(Option::<Valid<FieldPointer>>::deserialize(deserializer)?.map(|it| pointer(&it)))
}

fn pointer(text: &str) -> PointerBuf {
    PointerBuf::from_tokens(text.split('/').skip(1).map(key_of))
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
