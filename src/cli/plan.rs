//! `bctl plan`

use std::cell::Cell;
use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::session::{AfterFailure, Fleet};
use crate::plan::{Diffs, Intent, Removal};

/// Show what apply would do, object by object, and change nothing
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "diff",
    after_help = "Example:\n  bctl plan -f blueprint.yaml --cluster prod -o markdown"
)]
pub struct Args {
    #[command(flatten)]
    choices: Choices,
    /// Exit with 2 if apply would change something
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    fleet: Fleet,
}

/// The flags that shape a plan.
#[derive(Debug, Default, clap::Args)]
pub struct Choices {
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
}

impl Choices {
    pub fn intent(&self, fleet: &Fleet) -> Intent {
        let Self {
            adopt,
            no_prune,
            purge,
            rerender,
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
            ..Intent::default()
        }
    }
}

pub async fn run(args: Args, global: &Global) -> Result<ExitCode> {
    show(
        &args.fleet,
        args.choices.intent(&args.fleet),
        args.detailed_exitcode,
        global,
    )
    .await
}

pub async fn show(
    fleet: &Fleet,
    intent: Intent,
    detailed_exitcode: bool,
    global: &Global,
) -> Result<ExitCode> {
    let intent = Intent {
        diffs: if global.show_secrets {
            Diffs::SecretsShown
        } else {
            Diffs::SecretsHidden
        },
        ..intent
    };
    let (has_changes, progress) = (Cell::new(false), global.progress());
    let code = fleet.each(global, AfterFailure::Stop, async |_, session, printer| {
        let planner = session.planner(&intent);
        let plan = progress
            .during(&session.site, "planning", planner.plan())
            .await?;
        has_changes.set(has_changes.get() || plan.has_changes());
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
