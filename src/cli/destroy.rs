//! `bctl destroy`

use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::apply::{self, ApprovalArgs, RunArgs};
use super::fleet::FleetArgs;
use crate::error::Diagnostic;
use crate::plan::{Intent, Removal};

/// Uninstall all that the blueprint owns, keeping CRDs, volumes and namespaces
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "reset",
    after_help = "Example:\n  bctl destroy -f blueprint.yaml --yes"
)]
#[command(mut_arg("with_dependencies", |arg| arg.hide(true)))]
pub struct DestroyArgs {
    /// Also delete the CRDs, volumes and Secrets that would be kept, and those that earlier runs kept
    #[arg(long)]
    purge: bool,
    #[command(flatten)]
    approval: ApprovalArgs,
    #[command(flatten)]
    pace: RunArgs,
    #[command(flatten)]
    fleet: FleetArgs,
}

pub async fn run(
    DestroyArgs {
        purge,
        approval,
        pace,
        fleet,
    }: DestroyArgs,
    global: &Global,
) -> Result<ExitCode> {
    if fleet.pick.selection().with_dependencies {
        let fault = Diagnostic::new(
            "destroy takes no --with-dependencies, since other addons may need them too",
        );
        anyhow::bail!(fault.hint("name each addon with --only"));
    }
    approval.require("destroy")?;
    let intent = Intent {
        selection: fleet.pick.selection(),
        removal: Removal::Everything,
        purge,
        ..Intent::default()
    };
    apply::carry_out(&fleet, intent, &approval, &pace, global).await
}
