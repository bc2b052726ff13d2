//! `bctl apply`

use std::num::NonZero;
use std::process::ExitCode;

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use super::plan::{self, Choices};
use super::session::{AfterFailure, Fleet, Session};
use super::{Global, confirm, signals};
use crate::apply::{Event, Interrupted, Operator, Slots};
use crate::plan::{Intent, Plan};

/// Make the cluster's addons equal to the blueprint
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "update",
    after_help = "Example:\n  bctl apply -f blueprint.yaml --cluster prod"
)]
pub struct Args {
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    approval: Approval,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    fleet: Fleet,
}

/// Whether a plan goes ahead.
#[derive(Debug, clap::Args)]
pub struct Approval {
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
pub struct Pace {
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

impl Pace {
    pub fn operator<'a>(
        &self,
        session: &'a Session,
        stop: &'a CancellationToken,
        events: &'a dyn Fn(Event<'_>),
    ) -> Operator<'a> {
        let Session {
            site,
            cluster,
            records,
            engine,
            ..
        } = session;
        Operator {
            owner: &site.owner,
            cluster,
            records,
            helm: &engine.helm,
            waits: !self.no_wait,
            stop,
            events,
            slots: Slots::new(self.concurrency),
        }
    }
}

impl Approval {
    /// For a command whose whole point is to delete.
    pub fn require(&self, command: &str) -> Result<()> {
        if !(self.yes || self.dry_run || confirm::can_ask()) {
            bail!(
                "{command} needs --yes when there is no terminal to ask on\nhint: see what it would remove with --dry-run"
            );
        }
        Ok(())
    }

    fn check_expected(&self, plan: &Plan<'_>) -> Result<()> {
        if !self.expect.is_empty() && !self.expect.iter().any(|id| plan.id.is(id)) {
            bail!(
                "nothing was changed: the plan is now {}, not {}\n\
                 hint: the blueprint, a chart, a release or the flags have changed since; run `bctl plan` and review it again",
                plan.id,
                self.expect.join(" or ")
            );
        }
        Ok(())
    }
}

pub async fn run(args: Args, global: &Global) -> Result<ExitCode> {
    carry_out(
        &args.fleet,
        args.choices.intent(&args.fleet),
        &args.approval,
        &args.pace,
        global,
    )
    .await
}

pub async fn carry_out(
    fleet: &Fleet,
    intent: Intent,
    approval: &Approval,
    pace: &Pace,
    global: &Global,
) -> Result<ExitCode> {
    if approval.dry_run {
        return plan::show(fleet, intent, false, global).await;
    }
    let intent = Intent {
        accepts_hazards: approval.yes,
        ..intent
    };
    let (stop, progress) = (signals::watch()?, global.progress());
    let code = fleet.each(
        global,
        AfterFailure::Stop,
        async |workspace, session, printer| {
            session.engine.helm.program()?;
            let events = |event: Event<'_>| progress.event(&session.site, event);
            let (planner, operator) = (
                session.planner(&intent),
                pace.operator(session, &stop, &events),
            );
            let approved = async {
                let plan = progress
                    .during(&session.site, "planning", planner.plan())
                    .await?;
                approval.check_expected(&plan)?;
                let asks = !approval.yes && confirm::can_ask() && plan.needs_confirmation();
                progress.plan(&plan, asks);
                if !approval.yes {
                    confirm::removals(&plan).await?;
                }
                anyhow::Ok(plan)
            };
            let work = async {
                operator
                    .apply(
                        &planner,
                        stop.run_until_cancelled(approved)
                            .await
                            .ok_or(Interrupted)??,
                    )
                    .await
            };
            let applied = operator
                .locked(
                    &workspace.blueprint.lock_namespace,
                    &session.site.owner,
                    *pace.lock_timeout,
                    work,
                )
                .await;
            progress.clear(&session.site);
            let applied = applied?;
            printer.applied(&applied);
            Ok(applied.is_success())
        },
    );
    code.await
}
