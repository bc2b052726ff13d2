//! `bctl destroy`

use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::apply::{self, Approval, Pace};
use super::session::Fleet;
use crate::plan::{Intent, Removal};

/// Uninstall all that the blueprint owns, keeping CRDs, volumes and namespaces
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "reset",
    after_help = "Example:\n  bctl destroy -f blueprint.yaml --yes"
)]
pub struct Args {
    /// Also delete the CRDs, volumes and Secrets that would be kept, and those that earlier runs kept
    #[arg(long)]
    purge: bool,
    #[command(flatten)]
    approval: Approval,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    fleet: Fleet,
}

pub async fn run(
    Args {
        purge,
        approval,
        pace,
        fleet,
    }: Args,
    global: &Global,
) -> Result<ExitCode> {
    approval.require("destroy")?;
    let intent = Intent {
        selection: fleet.pick.selection(),
        removal: Removal::Everything,
        purge,
        ..Intent::default()
    };
    apply::carry_out(&fleet, intent, &approval, &pace, global).await
}
