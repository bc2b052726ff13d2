//! What stands between two stages: health, the soak, and suspensions.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::forecast::Forecast;
use super::{FleetEvent, FleetRun, Member, State, Supervisor, Wave};
use crate::engine::Session;
use crate::engine::workspace::READS_AT_ONCE;
use crate::error::Diagnostic;
use crate::plan::Intent;
use crate::release::{History, RunRecord, Soak};
use crate::resolve::Desired;
use crate::status::{AddonHealth, AddonStatus};

/// A soak is looked at this often, within the two limits.
const LOOKS: u32 = 20;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// A cluster that is being watched.
struct Watched<'w, 'a> {
    member: &'w Member<'a>,
    session: Session,
    /// That of its stage.
    soak: Duration,
    is_seen_healthy: bool,
}

/// A stage that tries no change to an addon must not pass it on.
pub fn require_tried(earlier: &[Wave<'_>], wave: &Wave<'_>) -> Result<()> {
    fn forecasts<'w>(wave: &'w Wave<'_>) -> impl Iterator<Item = &'w Forecast> {
        wave.members.iter().flat_map(|it| &it.forecast)
    }
    for (before, stage) in earlier.iter().filter_map(|it| Some((it, it.stage?))) {
        let is_held = |addon: &&String| {
            forecasts(before).any(|it| it.suspended.contains(*addon))
                && !forecasts(before).any(|it| it.followed.contains(*addon))
        };
        if let Some(addon) = forecasts(wave).flat_map(|it| &it.updated).find(is_held) {
            let stage = &**stage.name;
            let fault = Diagnostic::new(format!(
                "the later stages were not touched: `{addon}` is suspended in the stage `{stage}`, so its change is untried"
            ));
            bail!(fault.hint(format!("run `bctl resume {addon} --stage {stage}`, or leave it out with --only or --selector")));
        }
    }
    Ok(())
}

impl<'a, S: Supervisor> FleetRun<'a, S> {
    /// Returns once the last of the `passed` stages has served its soak, and all of them are healthy.
    pub(super) async fn watch(&self, passed: &[Wave<'a>], later: &[Wave<'a>]) -> Result<()> {
        let Some((current, stage)) = passed.last().and_then(|it| Some((it, it.stage?))) else {
            return Ok(());
        };
        let is_needed_later = later.iter().flat_map(|it| &it.members).any(Member::is_busy);
        if !is_needed_later && (stage.soak.is_zero() || self.has_served(current, stage.soak).await)
        {
            return Ok(());
        }
        let mut told = self.unhealthy.borrow().len();
        let applied = passed
            .iter()
            .flat_map(|wave| wave.members.iter().map(move |it| (wave, it)))
            .filter(|(_, it)| it.state.get() == State::Applied);
        let connect = async |(wave, member): (&Wave<'a>, _)| {
            let session = self
                .session(member)
                .await
                .map_err(|error| self.mark_unhealthy(member, error))
                .ok()?;
            Some(Watched {
                member,
                session,
                soak: wave.stage?.soak,
                is_seen_healthy: false,
            })
        };
        let mut watched: Vec<_> = stream::iter(applied)
            .map(connect)
            .buffered(READS_AT_ONCE.get())
            .filter_map(async |it| it)
            .collect()
            .await;
        let (start, mut is_announced) = (Instant::now(), false);
        loop {
            let look = async |it: &mut Watched<'_, 'a>| {
                self.look(it, start)
                    .await
                    .map_err(|error| self.mark_unhealthy(it.member, error))
                    .unwrap_or_default()
            };
            let left = stream::iter(&mut watched)
                .map(look)
                .buffer_unordered(READS_AT_ONCE.get())
                .fold(Duration::ZERO, async |a, b| a.max(b))
                .await;
            watched.retain(|it| it.member.state.get() == State::Applied);
            if left.is_zero() && is_needed_later {
                let check = async |it: &Watched<'_, 'a>| {
                    self.require_kept(it).await.unwrap_or_else(|error| {
                        self.mark_failed(it.member, "no longer has the change", error)
                    })
                };
                stream::iter(&watched)
                    .for_each_concurrent(READS_AT_ONCE.get(), check)
                    .await;
            }
            if let Some(wave) = passed.iter().find(|it| it.has_failed()) {
                let lead = if later.is_empty() {
                    ""
                } else {
                    "the later stages were not touched: "
                };
                let fault = Diagnostic::new(format!("{lead}{}", wave.failures("did not pass")));
                bail!(fault.hint("fix the cause and apply again, or go back with `bctl rollback --run ID`; `bctl history` has the id"));
            }
            self.unhealthy.borrow()[told..]
                .iter()
                .for_each(|it| self.supervisor.fleet_event(FleetEvent::Warned(it)));
            told = self.unhealthy.borrow().len();
            if left.is_zero() {
                return Ok(());
            } else if !std::mem::replace(&mut is_announced, true) {
                self.supervisor.fleet_event(FleetEvent::Soaking {
                    stage: &stage.name,
                    left,
                });
            }
            sleep(left.min((stage.soak / LOOKS).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))).await;
        }
    }

    /// Whether no cluster has any soak left. One that cannot be asked has.
    async fn has_served(&self, wave: &Wave<'a>, soak: Duration) -> bool {
        let has_served = async |member: &Member<'a>| match self.session(member).await {
            Ok(session) => {
                !member.is_busy()
                    && session
                        .soak_left(soak, self.order.intent)
                        .await
                        .is_ok_and(|it| it == Some(Duration::ZERO))
            }
            Err(_) => false,
        };
        let applied = wave
            .members
            .iter()
            .filter(|it| it.state.get() == State::Applied);
        stream::iter(applied)
            .map(has_served)
            .buffer_unordered(READS_AT_ONCE.get())
            .all(async |it| it)
            .await
    }

    /// Returns how much longer the cluster must be watched, and fails if it is unhealthy.
    async fn look(&self, watched: &mut Watched<'_, 'a>, start: Instant) -> Result<Duration> {
        let Watched {
            member,
            session,
            soak,
            is_seen_healthy,
        } = watched;
        // Read first, so that the last look comes after the end of the soak.
        let left = session.soak_left(*soak, self.order.intent).await?;
        let unhealthy = session.unhealthy(self.order.intent).await?;
        // With `wait: false` its apply did not wait, so here it gets its `timeout` to become ready.
        let is_starting = |row: &AddonStatus| {
            let options = session
                .desired
                .addons
                .iter()
                .find(|it| it.name == row.addon)
                .map(|it| &it.options);
            member
                .forecast
                .as_ref()
                .is_some_and(|it| it.busy.contains(&row.addon))
                && options.is_some_and(|it| !it.wait && start.elapsed() < it.timeout)
        };
        if !unhealthy.is_empty() {
            if !*is_seen_healthy && unhealthy.iter().all(is_starting) {
                return Ok(SHORTEST_PAUSE.max(*soak));
            }
            // Any change may be what broke it.
            session
                .edit_soaks(*soak, self.order.intent, &unhealthy, |_| Soak::Due)
                .await?;
            bail!(troubles(&unhealthy));
        }
        *is_seen_healthy = true;
        if left.is_none() {
            let now = Soak::HealthySince(session.cluster.now());
            session
                .edit_soaks(*soak, self.order.intent, &[], |it| {
                    if it == Soak::Due { now } else { it }
                })
                .await?;
        }
        Ok(left.unwrap_or(*soak))
    }

    /// Someone may have rolled the change back, or applied another, and then what stayed healthy is not this one.
    async fn require_kept(
        &self,
        Watched {
            member, session, ..
        }: &Watched<'_, 'a>,
    ) -> Result<()> {
        let now = Forecast::new(
            Desired::default(),
            &Box::pin(session.plan(&self.checking_intent())).await?,
        );
        let is_newly = |addon: &&String| {
            member
                .forecast
                .as_ref()
                .is_some_and(|it| !it.suspended.contains(*addon))
        };
        let lost = Vec::from_iter(
            now.updated
                .iter()
                .chain(now.suspended.iter().filter(is_newly))
                .map(String::as_str),
        );
        anyhow::ensure!(
            lost.is_empty(),
            "{} was rolled back, suspended or changed meanwhile",
            lost.join(", ")
        );
        Ok(())
    }

    /// For asking whether a cluster has the blueprint. New passwords would be a change however often they were applied.
    fn checking_intent(&self) -> Intent {
        Intent {
            applies: false,
            rerender: false,
            regenerate: Vec::new(),
            ..self.order.intent.clone()
        }
    }

    fn mark_unhealthy(&self, member: &Member<'a>, error: anyhow::Error) {
        self.mark_failed(member, "is not healthy", error);
    }

    fn mark_failed(&self, member: &Member<'a>, verdict: &str, error: anyhow::Error) {
        let fault = Diagnostic::from_error(error)
            .map_message(|it| format!("cluster {} {verdict}: {it}", member.entry.name));
        member.state.set(State::Failed);

        self.unhealthy.borrow_mut().push(fault);
    }

    /// For `--stage`. It only reads the earlier stages.
    pub(super) async fn require_earlier_stages(&self, wave: &Wave<'a>) -> Result<()> {
        let own = wave.members.first().and_then(|it| it.entry.stage);
        let entries = Vec::from_iter(
            self.workspace
                .blueprint
                .clusters
                .iter()
                .filter(|it| it.stage < own),
        );
        self.workspace
            .check_context(&[&entries[..], self.order.entries].concat())?;
        let intent = &self.checking_intent();
        let mut earlier = self.waves(&entries);
        for before in &mut earlier {
            let Some(stage) = before.stage else { continue };
            let check = async |member: &mut Member<'a>| {
                let why = Box::pin(self.require_done(member, intent, stage.soak))
                    .await
                    .err()?;
                member.state.set(State::Failed);
                Some(format!(
                    "\n  {}: {}",
                    member.entry.name,
                    Diagnostic::from_error(why).message()
                ))
            };
            let lines: String = stream::iter(&mut before.members)
                .map(check)
                .buffered(READS_AT_ONCE.get())
                .filter_map(async |it| it)
                .collect()
                .await;
            if before.has_failed() {
                let fault = Diagnostic::new(format!(
                    "nothing was changed: the stage `{}` comes first{lines}",
                    **stage.name
                ));
                bail!(fault.hint(format!("run this with `--stage {}` first", **stage.name)));
            }
        }
        require_tried(&earlier, wave)
    }

    async fn require_done(
        &self,
        member: &mut Member<'a>,
        intent: &Intent,
        soak: Duration,
    ) -> Result<()> {
        let session = self
            .workspace
            .session(member.entry, intent.demand())
            .await?;
        let (plan, unhealthy, left) = tokio::try_join!(
            session.plan(intent),
            session.unhealthy(intent),
            session.soak_left(soak, intent)
        )?;
        let forecast = member
            .forecast
            .insert(Forecast::new(session.desired, &plan));
        let left = Duration::from_secs(left.unwrap_or(soak).as_secs_f64().ceil() as u64);
        if forecast.has_changes || (unhealthy.is_empty() && !forecast.busy.is_empty()) {
            let pending = plan
                .steps()
                .filter(|it| it.kind().is_busy())
                .map(|it| format!("{} ({})", it.addon, it.kind()));
            let namespaces = plan.namespaces.iter().map(|it| it.object.id.to_string());
            bail!(
                "it is not applied: {}",
                Vec::from_iter(pending.chain(namespaces)).join(", ")
            );
        } else if !unhealthy.is_empty() {
            bail!("it is not healthy: {}", troubles(&unhealthy));
        } else if !left.is_zero() {
            bail!(
                "it has {} of its soak left",
                humantime::format_duration(left)
            );
        }
        Ok(())
    }
}

impl Session {
    /// Those that this rollout answers for. A suspended addon is in other hands.
    async fn unhealthy(&self, intent: &Intent) -> Result<Vec<AddonStatus>> {
        let mut addons = Box::pin(self.status(intent)).await?.addons;
        addons.retain(|it| {
            it.health != AddonHealth::Healthy && !it.is_suspended && it.unwanted.is_none()
        });
        Ok(addons)
    }

    /// The most that any selected addon has left. `None` if one's has not begun.
    async fn soak_left(&self, soak: Duration, intent: &Intent) -> Result<Option<Duration>> {
        if soak.is_zero() {
            return Ok(Some(soak));
        }
        let (soaks, is_selected, now) = (
            self.known_history().await?.soaks,
            self.selector(intent),
            self.cluster.now(),
        );
        Ok(soaks
            .iter()
            .filter(|(addon, _)| is_selected(addon))
            .try_fold(Duration::ZERO, |most, (_, state)| match state {
                Soak::Due => None,
                Soak::HealthySince(since) => Some(most.max(
                    soak.saturating_sub(now.duration_since(*since).try_into().unwrap_or_default()),
                )),
            }))
    }

    /// Changes the soak of each selected addon that has one. The `unhealthy` get one.
    async fn edit_soaks(
        &self,
        soak: Duration,
        intent: &Intent,
        unhealthy: &[AddonStatus],
        edit: impl Fn(Soak) -> Soak,
    ) -> Result<()> {
        let is_selected = self.selector(intent);
        let edit_all = |History { soaks, .. }: &mut History| {
            soaks.extend(unhealthy.iter().map(|it| (it.addon.clone(), Soak::Due)));
            soaks
                .iter_mut()
                .filter(|(addon, _)| is_selected(addon))
                .for_each(|(_, it)| *it = edit(*it));
        };
        if !soak.is_zero() {
            self.records
                .edit_history(&self.site.owner, &self.lock_namespace, edit_all)
                .await?;
        }
        Ok(())
    }

    fn selector(&self, intent: &Intent) -> impl Fn(&str) -> bool {
        let intent = intent.on(&self.desired);
        move |addon| addon == RunRecord::NAMESPACES || self.goal(&intent).selects_name(addon)
    }
}

fn troubles(addons: &[AddonStatus]) -> String {
    let line = |it: &AddonStatus| {
        format!(
            "{}: {}",
            it.addon,
            it.troubles
                .first()
                .map_or("it is not installed", String::as_str)
        )
    };
    Vec::from_iter(addons.iter().map(line)).join("; ")
}
