//! `bctl images`

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::template::OfflineArgs;
use crate::engine::Workspace;

/// List every container image that the addons use, once each; -v adds the addons that use it
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl images --all-clusters")]
pub struct ImagesArgs {
    #[command(flatten)]
    offline: OfflineArgs,
}

pub async fn run(args: ImagesArgs, global: &Global) -> Result<ExitCode> {
    let mut users = BTreeMap::<String, BTreeSet<String>>::new();
    let each = args
        .offline
        .each(global, Workspace::images, |_, (addon, image)| {
            users
                .entry(global.sanitizer().data(&image))
                .or_default()
                .insert(addon);
            Ok(())
        });
    each.await?;
    let mut out = io::stdout().lock();
    for (image, addons) in users {
        match global.verbose {
            true => writeln!(out, "{image}\t{}", Vec::from_iter(addons).join(","))?,
            false => writeln!(out, "{image}")?,
        }
    }
    Ok(ExitCode::SUCCESS)
}
