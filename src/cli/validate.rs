use std::io::{self, Write};
use std::process::ExitCode;

use super::Global;
use super::input::Input;
use crate::blueprint::Blueprint;
use crate::chart::{Lock, Store};
use crate::helm::Helm;
use crate::report::{notice, warn};
use crate::resolve;
use crate::secret::Secrets;
use crate::yaml::Diagnostics;

/// Check the blueprint for every cluster, offline, and report all faults at once
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "verify",
    after_help = "Example:\n  bctl validate\n  bctl validate -f fleet.yaml --cluster prod"
)]
pub struct Args {
    #[command(flatten)]
    input: Input,
}

pub async fn run(Args { input }: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let (blueprint, mut faults) = Blueprint::inspect(&input.file, Secrets::global());
    let Some(blueprint) = blueprint else {
        return Err(Diagnostics::distinct(faults).into());
    };
    let clusters = input.entries_or_all(&blueprint)?;
    let lock = Lock::beside(&blueprint.path)?;
    let store = Store::new(
        Helm::new(global.helm.clone(), Secrets::global()),
        blueprint.mirrors.clone(),
        lock,
    )?;
    let overrides = input.overrides()?;
    let findings = resolve::check(&blueprint, &clusters, &overrides, &store).await?;

    let scrub = |text: String| Secrets::global().redact(&text);
    if faults.is_empty() {
        for warning in overrides.misspelt_vars(&blueprint).chain(findings.warnings) {
            warn(warning);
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
        writeln!(out, "not checked: {}", scrub(unchecked))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
