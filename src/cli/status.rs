//! `bctl status`

use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::session::{AfterFailure, Fleet};
use crate::plan::{Diffs, Intent};

/// Show each addon's version, revision, health and drift; exit with 1 unless all are healthy
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl status --all-clusters")]
pub struct Args {
    #[command(flatten)]
    fleet: Fleet,
}

pub async fn run(Args { fleet }: Args, global: &Global) -> Result<ExitCode> {
    let diffs = if global.show_secrets {
        Diffs::SecretsShown
    } else {
        Diffs::Omitted
    };
    let intent = Intent {
        selection: fleet.pick.selection(),
        diffs,
        ..Intent::default()
    };
    let progress = global.progress();
    let code = fleet.each(global, AfterFailure::GoOn, async |_, session, printer| {
        let planner = session.planner(&intent);
        let overview = progress
            .during(&session.site, "looking", planner.overview())
            .await?;
        printer.overview(&overview);
        Ok(overview.is_healthy())
    });
    code.await
}
