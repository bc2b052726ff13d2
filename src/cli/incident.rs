//! `bctl suspend`, `resume` and `disown`, and `rollback` of one addon

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::apply::RunArgs;
use super::input::BlueprintArgs;
use super::{Global, signals};
use crate::apply::Event;
use crate::engine::{Intervened, Intervention};

#[derive(Debug, clap::Args)]
pub struct IncidentArgs {
    /// The addon's name; it need not be in the blueprint any more
    pub addon: String,
    #[command(flatten)]
    pub circumstances: CircumstanceArgs,
}

#[derive(Debug, clap::Args)]
pub struct CircumstanceArgs {
    /// Why, for `bctl history`
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    #[command(flatten)]
    pub pace: RunArgs,
    #[command(flatten)]
    pub input: BlueprintArgs,
}

pub async fn run(
    IncidentArgs {
        addon,
        circumstances,
    }: IncidentArgs,
    intervention: Intervention,
    global: &Global,
) -> Result<ExitCode> {
    let CircumstanceArgs {
        reason,
        pace,
        input,
    } = circumstances;
    let workspace = input.workspace(global).await?;
    let entries = input.entries(&workspace.blueprint)?;
    workspace.check_context(&entries)?;
    let (stop, progress) = (signals::watch()?, global.progress());
    for entry in entries {
        let session = match intervention {
            Intervention::RollBack(_) => {
                workspace
                    .session_for_rollback(entry, |it| global.sanitizer().warn(it))
                    .await?
            }
            _ => workspace.connect(entry).await?,
        };
        let events = |event: Event<'_>| progress.event(&session.site, event);
        let done = session
            .intervene(
                &addon,
                intervention,
                reason.as_deref(),
                pace.run(&stop, &events),
            )
            .await?;
        progress.clear(&session.site);
        let place = if entry.listed {
            format!("{}: ", entry.name)
        } else {
            String::new()
        };
        writeln!(
            io::stdout(),
            "{place}{}",
            what_holds(&addon, intervention, &done)
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

fn what_holds(
    addon: &str,
    intervention: Intervention,
    Intervened { release, revision }: &Intervened,
) -> String {
    let suspended = format!("apply leaves it alone until `bctl resume {addon}`");
    match (intervention, revision) {
        (_, Some(revision)) => {
            format!("{addon} is back at revision {revision}, and suspended: {suspended}")
        }
        (Intervention::Resume, _) => {
            format!("{addon} is resumed: the next apply makes it equal to the blueprint")
        }
        (Intervention::Disown, _) => format!(
            "{release} stays installed and is no longer this blueprint's: take {addon} out of the file"
        ),
        (Intervention::Suspend | Intervention::RollBack(_), _) => {
            format!("{addon} is suspended: {suspended}")
        }
    }
}
