use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::input::BlueprintArgs;
use crate::blueprint::BaseCommits;
use crate::engine::Relocked;

/// Pin each chart's version and digest, and each Git ref's commit, in blueprint.lock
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
    let bases = if args.update.as_deref() == Some(&[]) {
        BaseCommits::Current
    } else {
        BaseCommits::LockedOrCurrent
    };
    let workspace = args
        .input
        .whole_workspace(global, bases, "a lock file")
        .await?;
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
