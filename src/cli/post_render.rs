use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::Global;
use crate::patch::Job;

/// Patch Helm's output, as a post-renderer
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A job that bctl prepared for its own run of Helm
    #[arg(long, hide = true, value_name = "FILE")]
    job: PathBuf,
}

pub async fn run(args: Args, _global: &Global) -> Result<ExitCode> {
    let output = run_job(&args.job).inspect_err(|error| {
        // Helm 4 drops a renderer's stderr.
        let _ = fs::write(args.job.with_added_extension("error"), format!("{error:#}"));
    })?;
    io::stdout().write_all(output.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn run_job(file: &Path) -> Result<String> {
    let json = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    serde_json::from_slice::<Job>(&json)?.run(&io::read_to_string(io::stdin())?)
}
