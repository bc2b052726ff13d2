//! `bctl apply`

use std::num::NonZero;
use std::process::ExitCode;

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use super::fleet::{FleetArgs, Purpose};
use super::plan::{self, PlanFlags};
use super::{Global, confirm, signals};
use crate::apply::Event;
use crate::engine::{Consent, Run};
use crate::error::Diagnostic;
use crate::plan::{Intent, Plan};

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
    #[command(flatten)]
    pace: RunArgs,
    #[command(flatten)]
    fleet: FleetArgs,
}

/// Whether a plan goes ahead.
#[derive(Debug, clap::Args)]
pub struct ApprovalArgs {
    /// Do not ask before uninstalling or purging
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
    /// The most Helm processes that change one cluster at once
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
    let intent = args.choices.intent(&args.fleet);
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
    let code = fleet.each(global, Purpose::of(&intent), async |session, printer| {
        let events = |event: Event<'_>| progress.event(&session.site, event);
        let review = async |plan: &Plan| {
            let asks = !approval.yes && confirm::can_ask() && plan.needs_confirmation();
            progress.plan(plan, asks);
            if asks {
                confirm::ask(plan, &global.sanitizer()).await
            } else {
                Ok(Consent::NotAsked)
            }
        };
        let applied = session
            .apply(&intent, &approval.expect, pace.run(&stop, &events), review)
            .await;
        progress.clear(&session.site);
        let applied = applied?;
        printer.applied(&applied);
        Ok(applied.is_success())
    });
    code.await
}
