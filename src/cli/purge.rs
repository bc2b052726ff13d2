//! `bctl purge`

use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::apply::{self, ApprovalArgs, RunArgs};
use super::fleet::FleetArgs;
use crate::plan::{Intent, Removal};

/// Delete what earlier runs kept of an addon, such as volumes and CRDs; `status` lists it
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl purge grafana --dry-run\n  bctl purge grafana --yes")]
#[command(mut_arg("only", |arg| arg.hide(true).conflicts_with("addons")), mut_arg("with_dependencies", |arg| arg.hide(true).conflicts_with("addons")),
    mut_arg("selector", |arg| arg.hide(true).conflicts_with("addons")))]
pub struct PurgeArgs {
    /// The addon's name; it need not be in the blueprint any more
    #[arg(value_name = "ADDON", required = true)]
    addons: Vec<String>,
    #[command(flatten)]
    approval: ApprovalArgs,
    #[command(flatten)]
    pace: RunArgs,
    #[command(flatten)]
    fleet: FleetArgs,
}

pub async fn run(args: PurgeArgs, global: &Global) -> Result<ExitCode> {
    args.approval.require("purge")?;
    let mut intent = Intent {
        removal: Removal::Kept,
        purge: true,
        ..Intent::default()
    };
    intent.selection.only = args.addons;
    apply::carry_out(&args.fleet, intent, &args.approval, &args.pace, global).await
}
