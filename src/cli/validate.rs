use std::io::{self, Write};
use std::process::ExitCode;

use super::Global;
use super::input::BlueprintArgs;
use crate::blueprint::Blueprint;
use crate::chart::Store;
use crate::error::Diagnostics;
use crate::helm::Helm;
use crate::report::{count, notice};
use crate::resolve;
use crate::resolve::Findings;

/// Check the blueprint for every cluster, offline, and report all errors at once
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "verify",
    after_help = "Example:\n  bctl validate\n  bctl validate -f fleet.yaml --cluster prod"
)]
pub struct ValidateArgs {
    /// The format of the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ValidationFormat,
    #[command(flatten)]
    input: BlueprintArgs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum ValidationFormat {
    Text,
    Json,
}

pub async fn run(
    ValidateArgs { output, input }: ValidateArgs,
    global: &Global,
) -> anyhow::Result<ExitCode> {
    let (sanitizer, mut out) = (global.sanitizer(), io::stdout());
    let only_faults = |error| {
        (
            String::new(),
            Findings {
                faults: Diagnostics::of(&error).0,
                ..Findings::default()
            },
        )
    };
    let (verdict, findings) = check(&input, global).await.unwrap_or_else(only_faults);
    if output == ValidationFormat::Json {
        writeln!(out, "{}", crate::report::validation(&findings, &sanitizer)?)?;
    }
    for warning in findings
        .warnings
        .iter()
        .filter(|_| output == ValidationFormat::Text)
    {
        sanitizer.warn(warning);
        notice("");
    }
    Diagnostics::check(findings.faults)?;
    if output == ValidationFormat::Text {
        writeln!(out, "{verdict}")?;
        for unchecked in findings.unchecked {
            writeln!(out, "not checked: {}", sanitizer.text(unchecked))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Also gives what to say if there is no fault.
async fn check(input: &BlueprintArgs, global: &Global) -> anyhow::Result<(String, Findings)> {
    let (blueprint, faults) = Blueprint::inspect(
        &input.file,
        &global.secrets,
        global.environment().sourcing(),
    );
    let Some(blueprint) = blueprint else {
        return Err(Diagnostics::distinct(faults).into());
    };
    let clusters = input.entries_or_all(&blueprint)?;

    let helm = Helm::new(global.helm.clone(), &global.secrets);
    let store = Store::new(helm, blueprint.supply.clone());
    let overrides = input.overrides()?;
    let found = resolve::check(&blueprint, &clusters, &overrides, &store).await?;
    let findings = Findings {
        warnings: overrides
            .misspelt_vars(&blueprint)
            .chain(found.warnings)
            .filter(|_| faults.is_empty())
            .collect(),
        faults: Diagnostics::distinct([faults, found.faults].concat()).0,
        unchecked: found.unchecked,
    };
    let (addons, clusters) = (
        count(blueprint.addons.len(), "addon"),
        count(clusters.len(), "cluster"),
    );
    Ok((
        format!("{} is valid: {addons}, {clusters}", blueprint.name),
        findings,
    ))
}
