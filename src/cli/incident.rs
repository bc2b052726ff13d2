//! `bctl suspend`, `resume`, `rollback` and `disown`

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::apply::Pace;
use super::input::Input;
use super::session::Workspace;
use super::{Global, signals};
use crate::apply::{Event, Incident};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The addon's name; it need not be in the blueprint any more
    addon: String,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    input: Input,
}

/// Return an addon to an earlier revision, and suspend it so that apply does not undo that
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl rollback ingress --cluster prod")]
pub struct RollbackArgs {
    /// The revision, as `helm history` numbers it [default: the last good one before this]
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    #[command(flatten)]
    target: Args,
}

#[derive(Debug, Clone, Copy)]
pub enum Deed {
    Suspend,
    Resume,
    RollBack(Option<u32>),
    Disown,
}

pub async fn roll_back(args: RollbackArgs, global: &Global) -> Result<ExitCode> {
    run(args.target, Deed::RollBack(args.revision), global).await
}

pub async fn run(
    Args { addon, pace, input }: Args,
    deed: Deed,
    global: &Global,
) -> Result<ExitCode> {
    let workspace = Workspace::open(&input, global).await?;
    let (stop, progress) = (signals::watch()?, global.progress());
    for entry in workspace.entries(&input)? {
        let session = workspace.connect(entry).await?;
        let events = |event: Event<'_>| progress.event(&session.site, event);
        let (operator, owner) = (pace.operator(&session, &stop, &events), &session.site.owner);
        let work = async {
            deed.on(&operator.incident(owner, &addon).await?, &addon)
                .await
        };
        let done = operator
            .locked(
                &workspace.blueprint.lock_namespace,
                owner,
                *pace.lock_timeout,
                work,
            )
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

impl Deed {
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
