//! `bctl status`

use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::fleet::{FleetArgs, Purpose};
use crate::engine::AfterFailure;
use crate::plan::Intent;

/// Show each addon's version, revision, health and drift; exit with 1 unless all are healthy
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl status --all-clusters")]
pub struct StatusArgs {
    #[command(flatten)]
    fleet: FleetArgs,
}

pub async fn run(StatusArgs { fleet }: StatusArgs, global: &Global) -> Result<ExitCode> {
    let diffs = global.diffs();
    let intent = Intent {
        selection: fleet.pick.selection(),
        diffs,
        ..Intent::default()
    };
    let progress = global.progress();
    let code = fleet.each(
        global,
        Purpose {
            after_failure: AfterFailure::GoOn,
            renders: false,
            is_summary: false,
        },
        async |session, printer| {
            let overview = progress
                .during(&session.site, "looking", session.status(&intent))
                .await?;
            printer.overview(&overview);
            Ok(overview.is_healthy())
        },
    );
    code.await
}
