//! `bctl rollback`

use std::cell::Cell;
use std::cmp::Reverse;
use std::num::NonZero;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::fleet::Fleet;
use super::incident::{self, CircumstanceArgs, IncidentArgs};
use super::{Global, confirm, signals};
use crate::apply::{Event, Interrupted};
use crate::blueprint::ClusterEntry;
use crate::engine::Intervention;
use crate::error::Diagnostic;
use crate::plan::{Intent, Plan};
use crate::report::Format;

/// Return an addon to an earlier revision, or undo a whole run, and suspend what went back
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  bctl rollback ingress --cluster prod\n  bctl rollback --run r3f9c2e1 --all-clusters"
)]
pub struct RollbackArgs {
    /// The addon's name; it need not be in the blueprint any more
    #[arg(required_unless_present = "run", conflicts_with_all = ["run", "dry_run", "yes", "output"])]
    addon: Option<String>,
    /// The revision, as `helm history` numbers it [default: the last good one before this]
    #[arg(long, value_name = "N", conflicts_with = "run")]
    revision: Option<u32>,
    /// Undo this run of `bctl history`: roll back what it upgraded, and uninstall what it installed
    #[arg(long, value_name = "RUN_ID")]
    run: Option<String>,
    /// With --run: show the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// With --run: do not ask before uninstalling, or going back to a revision that failed
    #[arg(short, long)]
    yes: bool,
    /// With --run: the format of the result
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    circumstances: CircumstanceArgs,
}

pub async fn run(args: RollbackArgs, global: &Global) -> Result<ExitCode> {
    if let Some(id) = &args.run {
        let undo = async |fleet: &Fleet<'_>| undo(&args, id.trim(), fleet, global).await;
        return Fleet::report(
            &args.circumstances.input,
            global,
            global.printer(args.output),
            undo,
        )
        .await;
    }
    let target = IncidentArgs {
        addon: args.addon.context("name an addon, or a run with --run")?,
        circumstances: args.circumstances,
    };
    incident::run(target, Intervention::RollBack(args.revision), global).await
}

/// One cluster after another, the last stage first. Those that the run did not change are left out.
async fn undo(args: &RollbackArgs, id: &str, fleet: &Fleet<'_>, global: &Global) -> Result<bool> {
    let CircumstanceArgs { reason, pace, .. } = &args.circumstances;
    let (stop, progress, is_found) = (signals::watch()?, global.progress(), Cell::new(false));
    let intent = &Intent {
        accepts_hazards: args.yes,
        ..Intent::default()
    };
    let undo_on = async |entry: &ClusterEntry| {
        anyhow::ensure!(!stop.is_cancelled(), Interrupted);
        let session = fleet
            .workspace
            .session_for_rollback(entry, |it| global.sanitizer().warn(it))
            .await?;
        if args.dry_run {
            let plan = session.plan_undo(id, intent).await?;
            is_found.set(is_found.get() || plan.inspect(|it| fleet.printer.plan(it)).is_some());
            return Ok(true);
        }
        let events = |event: Event<'_>| progress.event(&session.site, event);
        let review = async |plan: &Plan| confirm::review(plan, args.yes, &progress, global).await;
        let undone = session
            .undo(
                id,
                reason.as_deref(),
                intent,
                pace.run(&stop, &events),
                review,
            )
            .await;
        progress.clear(&session.site);
        let Some(undone) = undone? else {
            return Ok(true);
        };
        is_found.set(true);
        fleet.printer.applied(&undone);
        Ok(undone.is_success())
    };
    let mut entries = fleet.entries.to_vec();
    entries.sort_by_key(|it| Reverse(it.stage));
    let went_well = Fleet {
        entries: &entries,
        ..*fleet
    }
    .each(NonZero::<usize>::MIN, undo_on)
    .await?;
    if went_well && !is_found.get() {
        bail!(
            Diagnostic::new(format!("no chosen cluster has a run `{id}`"))
                .hint("`bctl history` lists the runs")
        );
    }
    Ok(went_well)
}
