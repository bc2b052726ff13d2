//! Applies a blueprint to several clusters: plans them all, and then changes them stage by stage.

mod forecast;
mod gate;

use std::cell::{Cell, RefCell};
use std::num::NonZero;
use std::time::Duration;

use anyhow::{Error, Result, bail};
use futures::{StreamExt, stream};

use self::forecast::Forecast;
use super::run::check_expected;
use super::workspace::READS_AT_ONCE;
use super::{Consent, Run, Session, Workspace};
use crate::apply::{Applied, Event};
use crate::blueprint::{ClusterEntry, Stage};
use crate::error::{Diagnostic, Diagnostics};
use crate::plan::{Intent, Plan, Site};
use crate::resolve::Desired;

/// What an apply is asked to do, and where.
pub struct FleetOrder<'a> {
    pub entries: &'a [&'a ClusterEntry],
    pub reach: Reach,
    /// How many clusters change at once, whatever their stage says.
    pub parallel: Option<NonZero<usize>>,
    pub intent: &'a Intent,
    /// If there are any ids, each plan must have one of them.
    pub expected: &'a [String],
    /// Its `events` are not used.
    pub run: Run<'a>,
}

/// How the clusters were chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    All,
    /// Those of one stage, which needs the earlier ones to be done.
    Stage,
    /// By name or label. They keep the order of their stages, and no other cluster is looked at.
    Chosen,
}

/// Whoever follows an apply, and approves its plans.
pub trait Supervisor {
    fn step_event(&self, site: &Site, event: Event<'_>);
    fn fleet_event(&self, event: FleetEvent<'_>);
    /// Whether [`Self::review`] would ask about a hazard.
    fn can_ask(&self) -> bool;
    /// Called under the cluster's lock.
    fn review(&self, plan: &Plan) -> impl Future<Output = Result<Consent>>;
}

/// Each chosen cluster ends with one of `Applied`, `Failed` and `NotReached`.
pub enum FleetEvent<'a> {
    Evaluated(&'a Desired),
    /// Before any cluster is changed.
    Planned(&'a Plan),
    AllPlanned,
    StageStarted {
        stage: &'a str,
        changing: usize,
    },
    Soaking {
        stage: &'a str,
        left: Duration,
    },
    Warned(&'a Diagnostic),
    /// Nothing more happens on this cluster for now.
    Unlocked(&'a Site),
    Applied(&'a Applied),
    Failed(&'a ClusterEntry, &'a Error),
    NotReached(&'a ClusterEntry),
}

/// The clusters of one stage, or all of them where no stage counts.
struct Wave<'a> {
    stage: Option<&'a Stage>,
    members: Vec<Member<'a>>,
}

struct Member<'a> {
    entry: &'a ClusterEntry,
    /// `None` until it is planned, and if that fails.
    forecast: Option<Forecast>,
    state: Cell<State>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Waiting,
    Applied,
    Failed,
}

/// A cluster that had nothing to do has, by now, and must wait for its turn.
#[derive(Debug, thiserror::Error)]
#[error("the plan has changed")]
struct NoLongerIdle;

struct FleetRun<'a, S> {
    workspace: &'a Workspace,
    order: &'a FleetOrder<'a>,
    supervisor: &'a S,
    /// The clusters that were applied, and then found unhealthy.
    unhealthy: RefCell<Vec<Diagnostic>>,
}

impl Workspace {
    /// Returns whether all went well. An error is one that belongs to no single cluster's apply.
    pub async fn roll_out(
        &self,
        order: &FleetOrder<'_>,
        supervisor: &impl Supervisor,
    ) -> Result<bool> {
        self.prepare_for(order.entries).await?;
        let run = FleetRun {
            workspace: self,
            order,
            supervisor,
            unhealthy: RefCell::default(),
        };
        let mut waves = run.waves(order.entries);
        let result = run.through(&mut waves).await;
        let members = || waves.iter().flat_map(|it| &it.members);
        members()
            .filter(|it| it.state.get() == State::Waiting)
            .for_each(|it| supervisor.fleet_event(FleetEvent::NotReached(it.entry)));
        let mut faults = run.unhealthy.take();
        faults.extend(
            result
                .err()
                .into_iter()
                .flat_map(|it| Diagnostics::of(&it).0),
        );
        Diagnostics::check(faults)?;
        Ok(members().all(|it| it.state.get() == State::Applied))
    }
}

impl<'a, S: Supervisor> FleetRun<'a, S> {
    fn waves(&self, entries: &[&'a ClusterEntry]) -> Vec<Wave<'a>> {
        let member = |entry: &&'a ClusterEntry| Member {
            entry,
            forecast: None,
            state: State::Waiting.into(),
        };
        let stages = &self.workspace.blueprint.stages;
        if stages.is_empty() || self.order.intent.removal.wants_nothing() {
            return vec![Wave {
                stage: None,
                members: entries.iter().map(member).collect(),
            }];
        }
        let wave = |(at, stage)| Wave {
            stage: Some(stage),
            members: entries
                .iter()
                .filter(|it| it.stage == Some(at))
                .map(member)
                .collect(),
        };
        stages
            .iter()
            .enumerate()
            .map(wave)
            .filter(|it| !it.members.is_empty())
            .collect()
    }

    async fn through(&self, waves: &mut [Wave<'a>]) -> Result<()> {
        let FleetOrder {
            entries,
            reach,
            run,
            ..
        } = *self.order;
        let is_staged = waves.iter().any(|it| it.stage.is_some())
            && (waves.len() > 1 || reach != Reach::Chosen);
        if is_staged && !run.waits {
            let fault =
                Diagnostic::new("--no-wait cannot go with stages, which wait for each other");
            bail!(fault.hint("leave it out, or choose the clusters of one stage with --cluster or --cluster-selector"));
        }
        for (at, stage) in self
            .workspace
            .blueprint
            .stages
            .iter()
            .enumerate()
            .filter(|_| is_staged)
        {
            if self
                .workspace
                .blueprint
                .clusters
                .iter()
                .all(|it| it.stage != Some(at))
            {
                self.supervisor
                    .fleet_event(FleetEvent::Warned(&stage.has_no_cluster()));
            }
        }
        if let ([wave], [_], false) = (&*waves, entries, is_staged) {
            self.apply(wave, &wave.members[0], false).await;
            return Ok(());
        }
        self.unless_stopped(self.plan_all(waves)).await?;
        if let Some(wave) = waves.iter().find(|it| it.has_failed()) {
            bail!(
                "nothing was changed: {}",
                wave.failures("could not be planned")
            );
        }
        if reach == Reach::Stage && is_staged {
            self.unless_stopped(self.require_earlier_stages(&waves[0]))
                .await??;
        }
        self.supervisor.fleet_event(FleetEvent::AllPlanned);
        for (at, wave) in waves.iter().enumerate() {
            let (passed, later) = waves.split_at(at + 1);
            gate::require_tried(&waves[..at], wave)?;
            self.apply_wave(wave).await;
            if run.stop.is_cancelled() || wave.has_failed() {
                return match later {
                    [_, ..] if wave.has_failed() && !run.stop.is_cancelled() => bail!(
                        "the later stages were not touched: {}",
                        wave.failures("failed")
                    ),
                    _ => Ok(()),
                };
            }
            if is_staged && (reach != Reach::Chosen || !later.is_empty()) {
                self.unless_stopped(self.watch(passed, later)).await??;
            }
        }
        Ok(())
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let done = self
            .order
            .run
            .stop
            .run_until_cancelled(Box::pin(work))
            .await;
        done.ok_or_else(|| {
            Diagnostic::new("the rollout was interrupted")
                .hint("run this again to go on from here")
                .into()
        })
    }

    /// The clusters that have nothing to do take no turn.
    async fn apply_wave(&self, wave: &Wave<'a>) {
        let waiting = || {
            wave.members
                .iter()
                .filter(|it| it.state.get() == State::Waiting)
        };
        let changing = waiting().filter(|it| it.is_busy()).count();
        if let Some(stage) = wave.stage.filter(|_| changing > 0) {
            self.supervisor.fleet_event(FleetEvent::StageStarted {
                stage: &stage.name,
                changing,
            });
        }
        let turns = self
            .order
            .parallel
            .or(wave.stage.map(|it| it.parallel(wave.members.len())))
            .map_or(1, NonZero::get);
        for (at_once, only_if_idle) in [(READS_AT_ONCE.get(), true), (turns, false)] {
            let visit = async |member| {
                if !wave.has_failed() && !self.order.run.stop.is_cancelled() {
                    self.apply(wave, member, only_if_idle).await;
                }
            };
            stream::iter(waiting().filter(|it| !(only_if_idle && it.is_busy())))
                .for_each_concurrent(at_once, visit)
                .await;
        }
    }

    async fn apply(&self, wave: &Wave<'a>, member: &Member<'a>, only_if_idle: bool) {
        let FleetOrder { intent, run, .. } = *self.order;
        let work = async {
            let session = self.session(member).await?;
            let events = |event: Event<'_>| self.supervisor.step_event(&session.site, event);
            let review = async |plan: &Plan| {
                anyhow::ensure!(!(only_if_idle && plan.has_changes()), NoLongerIdle);
                self.check_expected(plan)?;
                self.supervisor.review(plan).await
            };
            let needs_history =
                member.forecast.is_some() && wave.stage.is_some_and(|it| !it.soak.is_zero());
            let applied = session
                .apply(
                    intent,
                    Run {
                        events: &events,
                        needs_history,
                        ..run
                    },
                    review,
                )
                .await;
            self.supervisor
                .fleet_event(FleetEvent::Unlocked(&session.site));
            applied
        };
        match Box::pin(work).await {
            Ok(applied) => {
                member.state.set(if applied.is_success() {
                    State::Applied
                } else {
                    State::Failed
                });
                self.supervisor.fleet_event(FleetEvent::Applied(&applied));
            }
            Err(error) if error.is::<NoLongerIdle>() => {}
            Err(error) => self.fail(member, &error),
        }
    }

    /// In a rollout, a cluster with nothing to change needs no id, since one that is done has another than it had.
    fn check_expected(&self, plan: &Plan) -> Result<()> {
        let is_rollout = self.order.entries.len() > 1 || self.order.reach == Reach::Stage;
        if is_rollout && !plan.has_changes() {
            Ok(())
        } else {
            check_expected(plan, self.order.expected)
        }
    }

    /// The blueprint is evaluated once, so that an edit during a soak cannot reach the later stages untried.
    async fn session(&self, member: &Member<'a>) -> Result<Session> {
        if let Some(forecast) = &member.forecast {
            return Ok(Session {
                desired: forecast.desired.clone(),
                ..self.workspace.connect(member.entry).await?
            });
        }
        let session = self
            .workspace
            .session(member.entry, self.order.intent.demand())
            .await?;
        self.supervisor
            .fleet_event(FleetEvent::Evaluated(&session.desired));
        Ok(session)
    }

    fn fail(&self, member: &Member<'a>, error: &Error) {
        member.state.set(State::Failed);
        self.supervisor
            .fleet_event(FleetEvent::Failed(member.entry, error));
    }
}

impl Member<'_> {
    fn is_busy(&self) -> bool {
        self.forecast
            .as_ref()
            .is_some_and(|it| !it.busy.is_empty() || it.has_changes)
    }
}

impl Wave<'_> {
    fn failed(&self) -> Vec<&str> {
        self.members
            .iter()
            .filter(|it| it.state.get() == State::Failed)
            .map(|it| it.entry.name.as_str())
            .collect()
    }

    fn max_failures(&self) -> usize {
        self.stage
            .map_or(0, |it| it.max_failures(self.members.len()))
    }

    fn has_failed(&self) -> bool {
        self.failed().len() > self.max_failures()
    }

    /// `prod-eu, prod-us failed, and the stage `prod` allows for 1`
    fn failures(&self, what_they_did: &str) -> String {
        let allowance = self.stage.map(|it| {
            format!(
                ", and `maxFailures` of the stage `{}` is {}",
                **it.name,
                self.max_failures()
            )
        });
        format!(
            "{} {what_they_did}{}",
            self.failed().join(", "),
            allowance.unwrap_or_default()
        )
    }
}
