use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::Global;
use super::input::BlueprintArgs;
use crate::engine::Relocked;
use crate::error::Diagnostic;

/// Pin each chart's version and digest in blueprint.lock
///
/// Adds what the blueprint downloads for any of its clusters, and drops what it no longer does.
/// What is already locked stays as it is. Once the file exists, every command keeps to it.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl lock\n  bctl lock --update ingress")]
pub struct LockArgs {
    /// Move these addons, or all if none is named, to the newest versions that the blueprint allows
    #[arg(long, value_name = "ADDON", num_args = 0.., value_delimiter = ',')]
    update: Option<Vec<String>>,
    #[command(flatten)]
    input: BlueprintArgs,
}

pub async fn run(args: LockArgs, global: &Global) -> Result<ExitCode> {
    let workspace = args.input.workspace(global).await?;
    let blueprint = &workspace.blueprint;
    if args.input.entries_or_all(blueprint)?.len() < blueprint.clusters.len() {
        let fault = Diagnostic::new("a lock file covers every cluster of its blueprint");
        bail!(fault.hint("leave out `--cluster` and `--cluster-selector`"));
    }
    let Relocked { path, changes } = workspace.relock(args.update.as_deref()).await?;
    let path = path.display();
    let Some(changes) = changes else {
        writeln!(io::stdout(), "{path} is up to date")?;
        return Ok(ExitCode::SUCCESS);
    };
    for change in changes {
        writeln!(io::stdout(), "{change}")?;
    }
    writeln!(io::stdout(), "wrote {path}")?;
    Ok(ExitCode::SUCCESS)
}
