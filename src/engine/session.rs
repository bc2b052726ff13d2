//! One cluster and what it should have, and the loop that gets a decision its facts.

use std::rc::Rc;

use anyhow::Result;
use futures::future::join_all;

use super::invoker::Invoker;
use super::redact::{learn_all, redact};
use super::room::ROOM;
use crate::cluster::Cluster;
use crate::error::Diagnostics;
use crate::object::Read;
use crate::observe::{Observed, Observer, Queries};
use crate::plan::{Diffs, Facts, Goal, Intent, Needs, Plan, Site, Step, VersionStep, decide};
use crate::redact::Secrets;
use crate::release::{History, Records};
use crate::render::{ChartRenderer, RenderJob, Renderings};
use crate::resolve::{Addon, Desired};
use crate::status::{Overview, add_health, survey};

pub struct Session {
    pub site: Site,
    pub desired: Desired,
    pub(super) cluster: Cluster,
    pub(super) records: Records,
    pub(super) renderer: ChartRenderer,
    pub(super) lock_namespace: String,
    pub(super) invoker: Rc<Invoker>,
}

impl Session {
    pub(super) async fn answer<T>(&self, question: impl Fn(&Facts<'_>) -> Result<T>) -> Result<T> {
        let observer = Observer {
            owner: &self.site.owner,
            cluster: &self.cluster,
            records: &self.records,
        };
        let observe =
            async |queries, observed: &mut Observed| observer.observe(queries, observed).await;
        answer(
            &self.renderer,
            &self.desired.addons,
            Renderings::new(),
            observe,
            question,
        )
        .await
    }

    pub async fn status(&self, intent: &Intent) -> Result<Overview> {
        let intent = &intent.on(&self.desired);
        let goal = self.goal(intent);
        let mut overview = self.answer(|facts| survey(goal, facts)).await?;
        let shows_secrets = intent.diffs == Diffs::SecretsShown;
        add_health(&self.cluster, &mut overview, self.secrets(), shows_secrets).await?;
        Ok(overview)
    }

    /// What an apply would do. It changes nothing, and is safe to show.
    pub async fn plan(&self, intent: &Intent) -> Result<Plan> {
        let intent = &intent.on(&self.desired);
        let mut plan = self
            .answer(|facts| decide(self.goal(intent), facts))
            .await?;
        finish(&mut plan, self.goal(intent), &self.renderer).await;
        find_hook_programs(&mut plan, intent)?;
        if plan.has_changes() && !self.goal(intent).wants_nothing() {
            self.compare_commits(&mut plan).await?;
        }
        Ok(plan)
    }

    /// Of two queued pipelines, the older may well get the lock last.
    async fn compare_commits(&self, plan: &mut Plan) -> Result<()> {
        let unchecked = |why: &str| {
            format!("it was not checked whether a newer commit has been applied: {why}")
        };
        let tree = match self.invoker.working_tree().await {
            Ok(Some(tree)) => tree,
            Ok(None) => return Ok(()),
            Err(why) => {
                plan.warnings.push(unchecked(why));
                return Ok(());
            }
        };
        match self.stored_history().await? {
            Read::Present(History {
                commit: Some(last), ..
            }) if tree.is_older_than(&last).await? => {
                plan.hazards.push(format!(
                    "the commit {} is older than {}, which was applied last",
                    tree.commit.short_id(),
                    last.short_id()
                ));
            }
            Read::Unreadable(why) => plan.warnings.push(unchecked(&why)),
            Read::Present(_) | Read::Absent => {}
        }
        Ok(())
    }

    pub(super) fn goal<'a>(&'a self, intent: &'a Intent) -> Goal<'a> {
        Goal {
            site: &self.site,
            desired: &self.desired,
            intent,
        }
    }

    pub(super) fn secrets(&self) -> &Secrets {
        self.renderer.helm.secrets()
    }
}

/// A machine that only plans need not have the programs on PATH that the one which applies has.
fn find_hook_programs(plan: &mut Plan, intent: &Intent) -> Result<()> {
    let mut faults = Vec::new();
    for step in plan.steps_mut() {
        for (hook, fault) in step
            .hooks
            .iter()
            .filter_map(|it| Some((it, it.program().err()?)))
        {
            if hook.is_on_path() && !intent.applies {
                step.notes
                    .push(format!("the {hook} is not on this machine's PATH"));
            } else {
                faults.push(fault);
            }
        }
    }
    Ok(Diagnostics::check(Diagnostics::distinct(faults).0)?)
}

/// Asks a pure question until it lacks no fact. Each round reads and renders all that it lacked, at once.
pub(super) async fn answer<T>(
    renderer: &ChartRenderer,
    addons: &[Addon],
    mut rendered: Renderings,
    observe: impl AsyncFn(Queries, &mut Observed) -> Result<()>,
    question: impl Fn(&Facts<'_>) -> Result<T>,
) -> Result<T> {
    let (mut observed, mut room) = (Observed::default(), None);
    loop {
        let facts = Facts::new(&rendered, &observed);
        let (answer, apis) = (question(&facts), facts.apis.clone());
        let Some(Needs { queries, jobs }) = facts.into_needs() else {
            // An error may quote any revision that was read.
            return answer.inspect_err(|_| learn_all(&observed, renderer.helm.secrets()));
        };
        let render = async {
            let renders = |job: &RenderJob| matches!(job, RenderJob::Render(_));
            let count = jobs.values().filter(|it| it.iter().any(renders)).count();
            let reservation = match (&room, count) {
                (None, 1..) => Some(ROOM.reserve(count).await?),
                _ => None,
            };
            renderer.run(addons, jobs, &apis, &mut rendered).await;
            if let Some(reservation) = reservation {
                room = Some(reservation.resize(size_in_kib(&rendered)).await?);
            }
            Ok(())
        };
        tokio::try_join!(Box::pin(observe(queries, &mut observed)), render)?;
    }
}

fn size_in_kib(rendered: &Renderings) -> usize {
    let outputs = rendered
        .values()
        .filter_map(|it| it.outputs.first()?.1.as_ref().ok());
    outputs.map(|it| it.size(|_| true)).sum::<usize>() >> 10
}

/// Makes a plan safe to show, and for a reader adds the charts' own notes.
pub(super) async fn finish(plan: &mut Plan, goal: Goal<'_>, renderer: &ChartRenderer) {
    redact(
        plan.steps_mut().collect(),
        goal.intent.diffs,
        renderer.helm.secrets(),
    );
    let add_notes = async |(step, addon): (&mut Step, &Addon)| {
        let (Some(old), Some(new)) = (step.old_version(), step.new_release()) else {
            return;
        };
        let chart = &new.rendered.chart.chart;
        if old != chart.version()
            && VersionStep::between(old, chart.version()) != Some(VersionStep::Downgrade)
        {
            step.summary.change_notes = renderer.change_notes(addon, old, chart).await;
        }
    };
    join_all(
        plan.addons
            .iter_mut()
            .zip(goal.selected())
            .filter(|_| !goal.intent.applies)
            .map(add_notes),
    )
    .await;
}
