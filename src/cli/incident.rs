//! `bctl suspend`, `resume`, `rollback` and `disown`

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::apply::RunArgs;
use super::input::BlueprintArgs;
use super::{Global, signals};
use crate::apply::Event;
use crate::engine::Incident;

#[derive(Debug, clap::Args)]
pub struct IncidentArgs {
    /// The addon's name; it need not be in the blueprint any more
    addon: String,
    #[command(flatten)]
    pace: RunArgs,
    #[command(flatten)]
    input: BlueprintArgs,
}

/// Return an addon to an earlier revision, and suspend it so that apply does not undo that
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl rollback ingress --cluster prod")]
pub struct RollbackArgs {
    /// The revision, as `helm history` numbers it [default: the last good one before this]
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    #[command(flatten)]
    target: IncidentArgs,
}

#[derive(Debug, Clone, Copy)]
pub enum Intervention {
    Suspend,
    Resume,
    RollBack(Option<u32>),
    Disown,
}

pub async fn roll_back(args: RollbackArgs, global: &Global) -> Result<ExitCode> {
    run(args.target, Intervention::RollBack(args.revision), global).await
}

pub async fn run(
    IncidentArgs { addon, pace, input }: IncidentArgs,
    intervention: Intervention,
    global: &Global,
) -> Result<ExitCode> {
    let workspace = input.workspace(global).await?;
    let entries = input.entries(&workspace.blueprint)?;
    workspace.check_context(&entries)?;
    let (stop, progress) = (signals::watch()?, global.progress());
    for entry in entries {
        let session = workspace.connect(entry).await?;
        let events = |event: Event<'_>| progress.event(&session.site, event);
        let work = async |incident: Incident<'_>| intervention.on(&incident, &addon).await;
        let done = session
            .incident(&addon, pace.run(&stop, &events), work)
            .await?;
        progress.clear(&session.site);
        let place = if entry.listed {
            format!("{}: ", entry.name)
        } else {
            String::new()
        };
        writeln!(io::stdout(), "{place}{done}")?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Intervention {
    /// Does it, and says what holds now.
    async fn on(self, incident: &Incident<'_>, addon: &str) -> Result<String> {
        let suspended = format!("apply leaves it alone until `bctl resume {addon}`");
        Ok(match self {
            Self::Suspend => incident
                .set_suspended(true)
                .await
                .map(|()| format!("{addon} is suspended: {suspended}"))?,
            Self::Resume => incident.set_suspended(false).await.map(|()| {
                format!("{addon} is resumed: the next apply makes it equal to the blueprint")
            })?,
            Self::RollBack(to) => format!(
                "{addon} is back at revision {}, and suspended: {suspended}",
                incident.roll_back(to).await?
            ),
            Self::Disown => {
                incident.disown().await?;
                format!(
                    "{} stays installed and is no longer this blueprint's: take {addon} out of the file",
                    incident.release()
                )
            }
        })
    }
}
