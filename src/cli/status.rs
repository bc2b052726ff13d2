//! `bctl status`

use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::fleet::FleetArgs;
use crate::plan::Intent;
use crate::resolve::Demand;

/// Show each addon's version, health and drift, for several clusters as a grid; exit with 1 unless all are healthy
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
    let code = fleet.read_each(
        global,
        global.printer(fleet.output),
        Demand::Settings,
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
