use std::io::{self, Write};
use std::process::ExitCode;

use super::Global;
use super::input::BlueprintArgs;
use crate::blueprint::Blueprint;
use crate::chart::{Lock, Store};
use crate::error::Diagnostics;
use crate::helm::Helm;
use crate::report::{count, notice};
use crate::resolve;

/// Check the blueprint for every cluster, offline, and report all faults at once
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "verify",
    after_help = "Example:\n  bctl validate\n  bctl validate -f fleet.yaml --cluster prod"
)]
pub struct ValidateArgs {
    #[command(flatten)]
    input: BlueprintArgs,
}

pub async fn run(
    ValidateArgs { input }: ValidateArgs,
    global: &Global,
) -> anyhow::Result<ExitCode> {
    let (blueprint, mut faults) = Blueprint::inspect(&input.file, &global.secrets);
    let Some(blueprint) = blueprint else {
        return Err(Diagnostics::distinct(faults).into());
    };
    let clusters = input.entries_or_all(&blueprint)?;
    let lock = Lock::beside(&blueprint.path)?;
    let helm = Helm::new(global.helm.clone(), &global.secrets);
    let store = Store::new(helm, blueprint.mirrors.clone(), lock)?;
    let overrides = input.overrides()?;
    let findings = resolve::check(&blueprint, &clusters, &overrides, &store).await?;

    let sanitizer = global.sanitizer();
    if faults.is_empty() {
        for warning in overrides.misspelt_vars(&blueprint).chain(findings.warnings) {
            sanitizer.warn(warning);
            notice("");
        }
    }
    faults.extend(findings.faults);
    if !faults.is_empty() {
        return Err(Diagnostics::distinct(faults).into());
    }
    let mut out = io::stdout();
    let addons = count(blueprint.addons.len(), "addon");
    let clusters = count(clusters.len(), "cluster");
    writeln!(out, "{} is valid: {addons}, {clusters}", blueprint.name)?;
    for unchecked in findings.unchecked {
        writeln!(out, "not checked: {}", sanitizer.text(unchecked))?;
    }
    Ok(ExitCode::SUCCESS)
}
