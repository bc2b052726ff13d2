//! `bctl destroy`

use std::process::ExitCode;

use anyhow::{Result, bail};

use super::apply::{self, Approval, Pace};
use super::session::Fleet;
use super::{Global, confirm};
use crate::plan::{Intent, Removal};

/// Uninstall all that the blueprint owns, keeping CRDs, volumes and namespaces
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "reset",
    after_help = "Example:\n  bctl destroy -f blueprint.yaml --yes"
)]
pub struct Args {
    /// Also delete the CRDs, volumes and Secrets that would be kept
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
    if !(approval.yes || approval.dry_run || confirm::can_ask()) {
        bail!(
            "destroy needs --yes when there is no terminal to ask on\nhint: see what it would remove with --dry-run"
        );
    }
    let intent = Intent {
        selection: fleet.pick.selection(),
        removal: Removal::Everything,
        purge,
        ..Intent::default()
    };
    apply::carry_out(&fleet, intent, &approval, &pace, global).await
}
