use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::input::{BlueprintArgs, SelectionArgs};
use crate::report::{self, Format};

/// List the charts that have newer versions
///
/// CURRENT is what apply would use, ALLOWED is the newest that the blueprint's `version` allows,
/// and LATEST is the newest that is not a pre-release.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl outdated\n  bctl outdated --cluster prod -o json")]
pub struct OutdatedArgs {
    /// How to print the list
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Exit with 2 if anything is outdated
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    input: BlueprintArgs,
    #[command(flatten)]
    pick: SelectionArgs,
}

pub async fn run(args: OutdatedArgs, global: &Global) -> Result<ExitCode> {
    let workspace = args.input.workspace(global).await?;
    let entries = args.input.entries_or_all(&workspace.blueprint)?;
    let rows = workspace.outdated(&entries, &args.pick.selection()).await?;
    let text = report::outdated(&rows, workspace.blueprint.clusters.len() > 1, args.output)?;
    writeln!(io::stdout(), "{text}")?;
    let signals_change = args.detailed_exitcode && !rows.is_empty();
    Ok(if signals_change {
        ExitCode::from(2)
    } else {
        ExitCode::SUCCESS
    })
}
