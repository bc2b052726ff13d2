//! `bctl plan`

use std::cell::Cell;
use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::fleet::FleetArgs;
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
    #[command(flatten)]
    report: ReportFlags,
    #[command(flatten)]
    fleet: FleetArgs,
}

/// How a plan is reported.
#[derive(Debug, Default, Clone, Copy, clap::Args)]
pub struct ReportFlags {
    /// Show what each change means, and no diffs
    #[arg(long)]
    pub summary: bool,
    /// Exit with 2 if apply would change something, or there is drift that it would only report
    #[arg(long)]
    detailed_exitcode: bool,
}

impl ReportFlags {
    pub fn exit_code(self, code: ExitCode, has_changes: bool) -> ExitCode {
        if code == ExitCode::SUCCESS && self.detailed_exitcode && has_changes {
            ExitCode::from(2)
        } else {
            code
        }
    }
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
        args.report,
        global,
    )
    .await
}

pub async fn show(
    fleet: &FleetArgs,
    intent: Intent,
    report: ReportFlags,
    global: &Global,
) -> Result<ExitCode> {
    let intent = Intent {
        diffs: global.diffs(),
        ..intent
    };
    let (has_changes, progress) = (Cell::new(false), global.progress());
    let code = fleet.read_each(
        global,
        global.printer(fleet.output).summarizing(report.summary),
        intent.demand(),
        async |session, printer| {
            let plan = progress
                .during(&session.site, "planning", session.plan(&intent))
                .await?;
            has_changes.set(has_changes.get() || plan.finds_differences());
            printer.plan(&plan);
            Ok(true)
        },
    );
    Ok(report.exit_code(code.await?, has_changes.get()))
}
