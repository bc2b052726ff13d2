//! `bctl plan`

use std::cell::Cell;
use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::fleet::FleetArgs;
use crate::engine::AfterFailure;
use crate::plan::{Intent, Removal};

/// Show what apply would do, object by object, and change nothing
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "diff",
    after_help = "Example:\n  bctl plan -f blueprint.yaml --cluster prod -o markdown"
)]
pub struct PlanArgs {
    #[command(flatten)]
    choices: PlanFlags,
    /// Exit with 2 if apply would change something, or there is drift that it would only report
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    fleet: FleetArgs,
}

/// The flags that shape a plan.
#[derive(Debug, Default, clap::Args)]
pub struct PlanFlags {
    /// Take over releases and objects that bctl, or this blueprint, does not own
    #[arg(long)]
    adopt: bool,
    /// Leave releases that are no longer in the blueprint
    #[arg(long)]
    no_prune: bool,
    /// Also delete the CRDs, volumes and Secrets that would be kept
    #[arg(long)]
    purge: bool,
    /// Render and compare even the addons whose inputs have not changed
    #[arg(long)]
    rerender: bool,
    /// Give this addon new passwords in place of those that its chart generated; may be repeated
    #[arg(long, value_name = "ADDON", value_delimiter = ',')]
    regenerate: Vec<String>,
}

impl PlanFlags {
    pub fn intent(&self, fleet: &FleetArgs) -> Intent {
        let Self {
            adopt,
            no_prune,
            purge,
            rerender,
            ref regenerate,
        } = *self;
        let removal = if no_prune {
            Removal::Nothing
        } else {
            Removal::Unwanted
        };
        Intent {
            selection: fleet.pick.selection(),
            removal,
            adopt,
            purge,
            rerender,
            regenerate: regenerate.clone(),
            ..Intent::default()
        }
    }
}

pub async fn run(args: PlanArgs, global: &Global) -> Result<ExitCode> {
    show(
        &args.fleet,
        args.choices.intent(&args.fleet),
        args.detailed_exitcode,
        global,
    )
    .await
}

pub async fn show(
    fleet: &FleetArgs,
    intent: Intent,
    detailed_exitcode: bool,
    global: &Global,
) -> Result<ExitCode> {
    let intent = Intent {
        diffs: global.diffs(),
        ..intent
    };
    let (has_changes, progress) = (Cell::new(false), global.progress());
    let code = fleet.each(global, AfterFailure::Stop, async |session, printer| {
        let plan = progress
            .during(&session.site, "planning", session.plan(&intent))
            .await?;
        has_changes.set(has_changes.get() || plan.finds_differences());
        printer.plan(&plan);
        Ok(true)
    });
    let code = code.await?;
    Ok(
        if code == ExitCode::SUCCESS && detailed_exitcode && has_changes.get() {
            ExitCode::from(2)
        } else {
            code
        },
    )
}
