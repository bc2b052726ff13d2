//! `bctl purge`

use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::apply::{self, Approval, Pace};
use super::session::Fleet;
use crate::plan::{Intent, Removal};

/// Delete what earlier runs kept of an addon, such as volumes and CRDs; `status` lists it
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl purge grafana --dry-run\n  bctl purge grafana --yes")]
#[command(mut_arg("only", |arg| arg.hide(true).conflicts_with("addons")), mut_arg("selector", |arg| arg.hide(true).conflicts_with("addons")))]
pub struct Args {
    /// The addon's name; it need not be in the blueprint any more
    #[arg(value_name = "ADDON", required = true)]
    addons: Vec<String>,
    #[command(flatten)]
    approval: Approval,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    fleet: Fleet,
}

pub async fn run(args: Args, global: &Global) -> Result<ExitCode> {
    args.approval.require("purge")?;
    let mut intent = Intent {
        removal: Removal::Kept,
        purge: true,
        ..Intent::default()
    };
    intent.selection.only = args.addons;
    apply::carry_out(&args.fleet, intent, &args.approval, &args.pace, global).await
}
