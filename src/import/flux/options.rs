//! How Flux installs and looks after a release, as an addon's options.
//!
//! Flux has one set for an install and one for an upgrade. An adopted release is only upgraded, so
//! that set wins, and a field of the other that says something else is reported as left out.

use serde_json::{Value, json};

use crate::import::draft::{AddonDraft, duration_text};
use crate::import::fields::TrackedFields;
use crate::yaml::Node;

/// Flux's own default for `maxHistory`.
const HISTORY: u32 = 5;

pub(super) fn read(spec: &TrackedFields, addon: &mut AddonDraft) {
    let upgrade = |key: &str| {
        let value = spec.value(&format!("upgrade.{key}"));
        let install = format!("install.{key}");
        if spec.peek(&install).is_some_and(|it| it.to_value() == value) {
            spec.ignore(&[&install]);
        }
        value
    };
    addon.set_option("wait", upgrade("disableWait") != true);
    let timeout = [upgrade("timeout"), spec.value("timeout"), "5m".into()];
    let timeout = timeout.iter().find_map(Value::as_str).unwrap_or_default();
    // A cluster spells ten minutes `10m0s`.
    let tidy = humantime::parse_duration(timeout).map(duration_text);
    addon.set_option("timeout", tidy.as_deref().unwrap_or(timeout));
    let on_failure = if rolls_back(spec) { "rollback" } else { "keep" };
    addon.set_option("onFailure", on_failure);
    addon.set_option("crds", crds(spec));
    let drift = match spec.text("driftDetection.mode") {
        Some("enabled") => "repair",
        Some("warn") => "report",
        _ => "ignore",
    };
    addon.set_option("drift", drift);
    addon.set_option("ignoreDrift", spec.value("driftDetection.ignore"));
    addon.set_option("chartHooks", upgrade("disableHooks") != true);
    addon.set_option("test", spec.is_on("test.enable"));
    addon.set_option(
        "schemaValidation",
        upgrade("disableSchemaValidation") != true,
    );
    // The values are the same in both, so they pass both checks or neither.
    if spec.is_on("install.disableSchemaValidation") {
        addon.set_option("schemaValidation", false);
    }
    if upgrade("disableWaitForJobs") == true {
        addon.set_option("ignoreHealth", json!([{"target": {"kind": "Job"}}]));
    }
    let history = spec.get("maxHistory").map(Node::to_value);
    addon.set_option("historyMax", history.unwrap_or(HISTORY.into()));
    let at_install = spec.flag("install.serverSideApply");
    let server_side = match spec.text("upgrade.serverSideApply") {
        Some("enabled") => Some(true),
        Some("disabled") => Some(false),
        _ => at_install,
    };
    addon.set_option("serverSide", server_side);
    // Flux ignores it under server-side apply.
    let forces = upgrade("force") == true;
    addon.set_option("force", forces && server_side == Some(false));
    if forces && server_side.is_none() {
        addon.todo("add `force: true` if `helm get metadata` shows client-side apply, where alone Flux heeds `upgrade.force`");
    }
}

fn rolls_back(spec: &TrackedFields) -> bool {
    let retries = spec.peek("upgrade.remediation.retries");
    let remediates = spec.flag("upgrade.remediation.remediateLastFailure");
    let remediates = remediates.unwrap_or(retries.is_some_and(|it| it.to_value() != 0));
    let strategy = "upgrade.remediation.strategy";
    if spec.peek(strategy).and_then(|it| it.text()) == Some("rollback") {
        spec.ignore(&[strategy]);
    }
    spec.text("upgrade.strategy.name") != Some("RetryOnFailure") && remediates
}

fn crds(spec: &TrackedFields) -> &'static str {
    let skips_at_install =
        spec.is_on("install.skipCRDs") | (spec.text("install.crds") == Some("Skip"));
    match spec.text("upgrade.crds") {
        Some("CreateReplace") => "upgrade",
        Some("Skip") | None if skips_at_install => "skip",
        _ => "create",
    }
}
