//! `bctl history`

use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::fleet::Fleet;
use super::input::BlueprintArgs;
use crate::blueprint::ClusterEntry;
use crate::engine::READS_AT_ONCE;
use crate::report::Format;

/// List the runs that changed something, newest first: when, who, from which commit, what, and how it ended
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl history --cluster prod\n  bctl history ingress -o json")]
pub struct HistoryArgs {
    /// Only this addon's changes; it need not be in the blueprint any more
    addon: Option<String>,
    /// The format of the result
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    input: BlueprintArgs,
}

pub async fn run(
    HistoryArgs {
        addon,
        output,
        input,
    }: HistoryArgs,
    global: &Global,
) -> Result<ExitCode> {
    let list_all = async |fleet: &Fleet<'_>| {
        let list = async |entry: &ClusterEntry| {
            let session = fleet.workspace.connect(entry).await?;
            fleet
                .printer
                .history(&session.site, &session.runs(addon.as_deref()).await?);
            Ok(true)
        };
        fleet.each(READS_AT_ONCE, list).await
    };
    Fleet::report(&input, global, global.printer(output), list_all).await
}
