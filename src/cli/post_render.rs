use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::Global;
use crate::patch::{Job, Renderer};

/// Patch the manifests on stdin: a post-renderer for plain Helm
///
/// The file holds `postRenderers:`, or is a Flux HelmRelease, or is a blueprint with --addon.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  helm template web ./chart | bctl post-render -f patches.yaml")]
pub struct Args {
    /// The release's namespace, which Helm does not pass on [default: the addon's, or `default`]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// A job that bctl prepared for its own run of Helm
    #[arg(long, hide = true, value_name = "FILE", conflicts_with_all = ["namespace"])]
    job: Option<PathBuf>,
    /// The file of post-renderers
    #[arg(short, long, default_value = "blueprint.yaml")]
    file: PathBuf,
}

pub async fn run(args: Args, _global: &Global) -> Result<ExitCode> {
    let output = match filter(&args) {
        Ok(output) => output,
        // Helm 4 drops a renderer's stderr, so the error needs another way out.
        Err(error) => {
            let message = format!("{error:#}");
            if let Some(job) = &args.job {
                let _ = fs::write(job.with_added_extension("error"), &message);
            }
            return Err(error);
        }
    };
    io::stdout().write_all(output.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn filter(args: &Args) -> Result<String> {
    let namespace = args.namespace.as_deref();
    let job = match &args.job {
        Some(file) => read_job(file)?,
        None => Job::new(
            Renderer::read_file(&args.file)?,
            namespace.unwrap_or("default"),
        ),
    };
    ensure!(
        !io::stdin().is_terminal(),
        "post-render reads manifests from stdin\nhint: pipe `helm template` into it"
    );
    job.run(&io::read_to_string(io::stdin()).context("cannot read the manifests on stdin")?)
}

fn read_job(file: &Path) -> Result<Job> {
    let json = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(serde_json::from_slice(&json)?)
}
