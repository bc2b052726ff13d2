//! Plans every cluster before the first is changed.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::{StreamExt, stream};

use super::{FleetEvent, FleetRun, Member, Supervisor, Wave};
use crate::engine::Consent;
use crate::engine::run::check_consent;
use crate::engine::workspace::READS_AT_ONCE;
use crate::plan::{ActionKind, Plan};
use crate::resolve::Desired;

/// What a rollout keeps of a cluster's first plan. The one that is applied is made under its lock.
pub struct Forecast {
    pub desired: Desired,
    pub has_changes: bool,
    /// The addons that an apply would change or wait for.
    pub busy: BTreeSet<String>,
    /// Those that would get something new from the blueprint, unlike in a repair.
    pub updated: BTreeSet<String>,
    pub suspended: BTreeSet<String>,
    /// All but the suspended ones.
    pub followed: BTreeSet<String>,
}

impl Forecast {
    pub fn new(desired: Desired, plan: &Plan) -> Self {
        let addons = |counts: fn(ActionKind) -> bool| {
            plan.steps()
                .filter(|it| counts(it.kind()))
                .map(|it| it.addon.clone())
                .collect()
        };
        Self {
            desired,
            has_changes: plan.has_changes(),
            busy: addons(ActionKind::is_busy),
            updated: addons(|it| {
                matches!(
                    it,
                    ActionKind::Install
                        | ActionKind::Upgrade
                        | ActionKind::Move
                        | ActionKind::Remove
                )
            }),
            suspended: addons(|it| it == ActionKind::Suspended),
            followed: addons(|it| it != ActionKind::Suspended),
        }
    }
}

impl<'a, S: Supervisor> FleetRun<'a, S> {
    /// A cluster fails here for all that would stop its apply before any change.
    pub(super) async fn plan_all(&self, waves: &mut [Wave<'a>]) {
        let plan = async |member: &mut Member<'a>| match Box::pin(self.forecast(member)).await {
            Ok(forecast) => member.forecast = Some(forecast),
            Err(error) => self.fail(member, &error),
        };
        let members = waves.iter_mut().flat_map(|it| &mut it.members);
        stream::iter(members)
            .for_each_concurrent(READS_AT_ONCE.get(), plan)
            .await;
    }

    async fn forecast(&self, member: &Member<'a>) -> Result<Forecast> {
        let (session, intent) = (self.session(member).await?, self.order.intent);
        // The commit is the one that the files are from, whatever is checked out after a soak.
        let (plan, _) = tokio::join!(session.plan(intent), session.invoker.working_tree());
        let plan = plan?;
        self.check_expected(&plan)?;
        if !self.supervisor.can_ask() {
            check_consent(&plan, intent, Consent::NotAsked)?;
        }
        self.supervisor.fleet_event(FleetEvent::Planned(&plan));
        Ok(Forecast::new(session.desired, &plan))
    }
}
