//! `bctl bundle`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::input::BlueprintArgs;
use super::template::CapabilityArgs;
use crate::blueprint::BaseCommits;
use crate::engine::Bundled;
use crate::report::count;

/// Write all that the clusters download to a folder, with signatures, the lock file and the list of images
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  bctl bundle offline\n  bctl apply --bundle offline --cluster prod"
)]
pub struct BundleArgs {
    /// A new or empty folder, or an earlier bundle to replace
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Leave out the list of images, which takes the values' secrets
    #[arg(long)]
    no_images: bool,
    #[command(flatten)]
    capabilities: CapabilityArgs,
    #[command(flatten)]
    input: BlueprintArgs,
}

pub async fn run(args: BundleArgs, global: &Global) -> Result<ExitCode> {
    let workspace = args
        .input
        .whole_workspace(global, BaseCommits::Locked, "a bundle")
        .await?;
    let apis = (!args.no_images).then(|| args.capabilities.apis());
    let Bundled { downloads, images } = workspace.bundle(&args.folder, apis.as_ref()).await?;
    let images =
        String::from_iter(images.map(|it| format!(", and a list of {}", count(it, "image"))));
    writeln!(
        io::stdout(),
        "wrote {}: {}{images}",
        args.folder.display(),
        count(downloads, "download")
    )?;
    Ok(ExitCode::SUCCESS)
}
