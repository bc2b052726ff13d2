//! `bctl apply`

use std::num::NonZero;
use std::process::ExitCode;

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use super::fleet::{Fleet, FleetArgs};
use super::plan::{self, PlanFlags};
use super::{Global, confirm, signals};
use crate::apply::Event;
use crate::engine::{Consent, FleetEvent, FleetOrder, Run, Supervisor};
use crate::error::Diagnostic;
use crate::plan::{Intent, Plan, Site};
use crate::report::Progress;

/// Make the cluster's addons equal to the blueprint
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "update",
    after_help = "Example:\n  bctl apply -f blueprint.yaml --cluster prod"
)]
pub struct ApplyArgs {
    #[command(flatten)]
    choices: PlanFlags,
    #[command(flatten)]
    approval: ApprovalArgs,
    /// If any addon fails on a cluster, undo all that the run changed there
    #[arg(long)]
    atomic: bool,
    #[command(flatten)]
    pace: RunArgs,
    #[command(flatten)]
    fleet: FleetArgs,
}

/// Whether a plan goes ahead.
#[derive(Debug, clap::Args)]
pub struct ApprovalArgs {
    /// Do not ask before uninstalling, purging, or applying an older commit
    #[arg(short, long)]
    pub yes: bool,
    /// Show the plan and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Refuse unless the plan still has this id; give one for each cluster
    #[arg(long, value_name = "PLAN_ID", value_delimiter = ',')]
    expect: Vec<String>,
}

/// How much a run waits for, and how much it does at once.
#[derive(Debug, clap::Args)]
pub struct RunArgs {
    /// Do not wait for readiness; the next apply does
    #[arg(long)]
    no_wait: bool,
    /// The most Helm processes and hooks that work on one cluster at once
    #[arg(long, value_name = "N", default_value = "8")]
    concurrency: NonZero<u16>,
    /// How long to wait for another run to finish
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    pub lock_timeout: humantime::Duration,
}

impl RunArgs {
    pub fn run<'a>(&self, stop: &'a CancellationToken, events: &'a dyn Fn(Event<'_>)) -> Run<'a> {
        Run {
            waits: !self.no_wait,
            needs_history: false,
            concurrency: self.concurrency,
            lock_timeout: *self.lock_timeout,
            stop,
            events,
        }
    }
}

impl ApprovalArgs {
    /// For a command whose whole point is to delete.
    pub fn require(&self, command: &str) -> Result<()> {
        if !(self.yes || self.dry_run || confirm::can_ask()) {
            let message = format!("{command} needs --yes when there is no terminal to ask on");
            bail!(Diagnostic::new(message).hint("see what it would remove with --dry-run"));
        }
        Ok(())
    }
}

pub async fn run(args: ApplyArgs, global: &Global) -> Result<ExitCode> {
    let intent = Intent {
        is_atomic: args.atomic,
        ..args.choices.intent(&args.fleet)
    };
    carry_out(&args.fleet, intent, &args.approval, &args.pace, global).await
}

pub async fn carry_out(
    fleet: &FleetArgs,
    intent: Intent,
    approval: &ApprovalArgs,
    pace: &RunArgs,
    global: &Global,
) -> Result<ExitCode> {
    if approval.dry_run {
        return plan::show(fleet, intent, plan::ReportFlags::default(), global).await;
    }
    let intent = Intent {
        accepts_hazards: approval.yes,
        applies: true,
        ..intent
    };
    let (stop, progress) = (signals::watch()?, global.progress());
    let roll_out = async |chosen: &Fleet<'_>| {
        let order = FleetOrder {
            entries: chosen.entries,
            reach: fleet.input.reach(),
            parallel: fleet.parallel_clusters,
            intent: &intent,
            expected: &approval.expect,
            run: pace.run(&stop, &|_| {}),
        };
        chosen
            .workspace
            .roll_out(
                &order,
                &Console {
                    chosen,
                    fleet,
                    progress: &progress,
                    global,
                    yes: approval.yes,
                },
            )
            .await
    };
    Fleet::report(&fleet.input, global, global.printer(fleet.output), roll_out).await
}

/// The user, who reads the progress and answers questions.
struct Console<'a> {
    chosen: &'a Fleet<'a>,
    fleet: &'a FleetArgs,
    progress: &'a Progress,
    global: &'a Global,
    yes: bool,
}

impl Supervisor for Console<'_> {
    fn step_event(&self, site: &Site, event: Event<'_>) {
        self.progress.event(site, event);
    }

    fn fleet_event(&self, event: FleetEvent<'_>) {
        let Self {
            chosen,
            progress,
            global,
            ..
        } = self;
        match event {
            FleetEvent::Evaluated(desired) => self.fleet.warn_of_idle_selector(desired, global),
            FleetEvent::Planned(plan) => progress.forecast(plan),
            FleetEvent::AllPlanned => {
                progress.show_forecasts(&Vec::from_iter(chosen.entries.iter().map(|it| &*it.name)))
            }
            FleetEvent::StageStarted { stage, changing } => progress.stage_started(stage, changing),
            FleetEvent::Soaking { stage, left } => progress.soaking(stage, left),
            FleetEvent::Warned(fault) => global.sanitizer().warn(fault),
            FleetEvent::Unlocked(site) => progress.clear(site),
            FleetEvent::Applied(applied) => chosen.printer.applied(applied),
            FleetEvent::Failed(entry, error) => chosen.failure(entry, error),
            FleetEvent::NotReached(entry) => {
                chosen.printer.not_reached(&chosen.workspace.owner(entry))
            }
        }
    }

    fn can_ask(&self) -> bool {
        confirm::can_ask()
    }

    async fn review(&self, plan: &Plan) -> Result<Consent> {
        confirm::review(plan, self.yes, self.progress, self.global).await
    }
}
