//! One cluster and what it should have, and the loop that gets a decision its facts.

use anyhow::Result;

use super::redact::{learn_all, redact};
use crate::cluster::Cluster;
use crate::observe::{Observed, Observer};
use crate::plan::{Diffs, Facts, Goal, Intent, Needs, Plan, Site, decide};
use crate::redact::Secrets;
use crate::release::Records;
use crate::render::{ChartRenderer, Renderings};
use crate::resolve::Desired;
use crate::status::{Overview, add_health, survey};

pub struct Session {
    pub site: Site,
    pub desired: Desired,
    pub(super) cluster: Cluster,
    pub(super) records: Records,
    pub(super) renderer: ChartRenderer,
    pub(super) lock_namespace: String,
}

impl Session {
    /// Asks a pure question until it lacks no fact. Each round reads and renders all that it lacked, at once.
    pub(super) async fn answer<T>(&self, question: impl Fn(&Facts<'_>) -> Result<T>) -> Result<T> {
        let observer = Observer {
            owner: &self.site.owner,
            cluster: &self.cluster,
            records: &self.records,
        };
        let (mut rendered, mut observed) = (Renderings::new(), Observed::default());
        loop {
            let facts = Facts::new(&rendered, &observed);
            let (answer, apis) = (question(&facts), facts.apis.clone());
            let Some(Needs { queries, jobs }) = facts.into_needs() else {
                // An error may quote any revision that was read.
                return answer.inspect_err(|_| learn_all(&observed, self.secrets()));
            };
            let render = async {
                self.renderer
                    .run(&self.desired.addons, jobs, &apis, &mut rendered)
                    .await;
                Ok(())
            };
            tokio::try_join!(Box::pin(observer.observe(queries, &mut observed)), render)?;
        }
    }

    pub async fn status(&self, intent: &Intent) -> Result<Overview> {
        let goal = self.goal(intent);
        let mut overview = self.answer(|facts| survey(goal, facts)).await?;
        let shows_secrets = intent.diffs == Diffs::SecretsShown;
        add_health(&self.cluster, &mut overview, self.secrets(), shows_secrets).await?;
        Ok(overview)
    }

    /// What an apply would do. It changes nothing, and is safe to show.
    pub async fn plan(&self, intent: &Intent) -> Result<Plan> {
        let mut plan = self
            .answer(|facts| decide(self.goal(intent), facts))
            .await?;
        redact(plan.steps_mut().collect(), intent.diffs, self.secrets());
        Ok(plan)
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
