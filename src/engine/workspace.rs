//! A blueprint with what all its clusters share, and the loop over them.

use std::num::NonZero;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::future::join_all;
use futures::{StreamExt, stream};

use super::invoker::Invoker;
use super::{Environment, Session};
use crate::blueprint::{Blueprint, ClusterEntry};
use crate::chart::Store;
use crate::cluster::{Access, Cluster};
use crate::error::{Diagnostic, Diagnostics};
use crate::helm::{Helm, KubeTarget};
use crate::object::Apis;
use crate::plan::Site;
use crate::release::{Owner, Records};
use crate::render::{
    ChartRenderer, Ensemble, Passwords, Rendered, Renderings, SharedRenderings, render_together,
};
use crate::resolve::{Addon, Demand, Desired, Overrides, Selection};

pub struct Workspace {
    pub environment: Environment,
    pub blueprint: Blueprint,
    pub overrides: Overrides,
    pub(super) helm: Helm,
    pub(super) store: Rc<Store>,
    renderings: Rc<SharedRenderings>,
    invoker: Rc<Invoker>,
}

/// How many clusters are read at once, unless the user says otherwise.
pub const READS_AT_ONCE: NonZero<usize> = NonZero::new(16).expect("it is not zero");

impl Workspace {
    pub async fn open(
        environment: Environment,
        blueprint: Blueprint,
        overrides: Overrides,
    ) -> Result<Self> {
        Self::with_helm(environment.helm().await?, environment, blueprint, overrides)
    }

    /// Another blueprint in the same run.
    pub(super) fn beside(&self, blueprint: Blueprint, overrides: Overrides) -> Result<Self> {
        Self::with_helm(
            self.helm.clone(),
            self.environment.clone(),
            blueprint,
            overrides,
        )
    }

    fn with_helm(
        helm: Helm,
        environment: Environment,
        blueprint: Blueprint,
        overrides: Overrides,
    ) -> Result<Self> {
        let store = Store::new(helm.clone(), blueprint.supply.clone());
        Ok(Self {
            invoker: Invoker::new(blueprint.path.clone()).into(),
            environment,
            blueprint,
            overrides,
            helm,
            store: Rc::new(store),
            renderings: Rc::default(),
        })
    }

    /// Runs `work` on each cluster, `at_once` of them together, whatever becomes of the others. Like it, returns
    /// whether all went well.
    pub async fn each(
        &self,
        entries: &[&ClusterEntry],
        at_once: NonZero<usize>,
        work: impl AsyncFn(&ClusterEntry) -> bool,
    ) -> Result<bool> {
        self.prepare_for(entries).await?;
        let visits = stream::iter(entries)
            .map(|it| Box::pin(work(it)))
            .buffer_unordered(at_once.get());
        Ok(visits
            .fold(true, async |so_far, went_well| so_far && went_well)
            .await)
    }

    pub(super) async fn prepare_for(&self, entries: &[&ClusterEntry]) -> Result<()> {
        self.check_context(entries)?;
        // The sandbox is started once, and not by each entry.
        self.environment.access().await.map(drop)
    }

    /// One context would send several entries to the same cluster.
    pub fn check_context(&self, entries: &[&ClusterEntry]) -> Result<()> {
        let chosen = entries.len();
        if chosen > 1 && self.environment.context.is_some() {
            let message = format!("--context names one cluster, and {chosen} are chosen");
            let hint = "give each entry a `kubeContext`, or choose one with --cluster";
            bail!(Diagnostic::new(message).hint(hint));
        }
        Ok(())
    }

    pub async fn session(&self, entry: &ClusterEntry, demand: Demand<'_>) -> Result<Session> {
        let session = self.connect(entry).await?;
        let desired = self.desired(entry, demand, &session).await?;
        Ok(Session { desired, ..session })
    }

    async fn desired(
        &self,
        entry: &ClusterEntry,
        demand: Demand<'_>,
        session: &Session,
    ) -> Result<Desired> {
        let cluster = &mut Some(session.cluster.clone());
        self.environment
            .desired(&self.blueprint, entry, &self.overrides, demand, cluster)
            .await
    }

    /// With the addons' settings if they can be had. An incident must not depend on them, so `warn` is told otherwise.
    pub async fn session_for_rollback(
        &self,
        entry: &ClusterEntry,
        warn: impl Fn(Diagnostic),
    ) -> Result<Session> {
        let session = self.connect(entry).await?;
        let desired = self.desired(entry, Demand::Settings, &session).await;
        let desired = desired.unwrap_or_else(|error| {
            warn(Diagnostic::new(format!(
                "the addons cannot be evaluated, so fields in `ignoreDrift` are rolled back too: {}",
                Diagnostics::of(&error).first_line()
            )));
            Desired::default()
        });
        Ok(Session { desired, ..session })
    }

    /// Connects without evaluating the addons, which an incident must not depend on.
    pub async fn connect(&self, entry: &ClusterEntry) -> Result<Session> {
        let cluster = self.environment.connect(&self.blueprint, entry).await?;
        let Access {
            kubeconfig,
            context,
        } = cluster.access().clone();
        let helm = self.helm.aimed_at(KubeTarget {
            kubeconfig,
            context: context.clone(),
        });
        Ok(Session {
            site: Site {
                owner: self.owner(entry),
                context,
            },
            records: Records::new(&cluster)?,
            renderer: ChartRenderer {
                helm,
                ..self.renderer(Some(cluster.clone()))
            },
            desired: Desired::default(),
            lock_namespace: self.blueprint.lock_namespace.clone(),
            invoker: self.invoker.clone(),
            cluster,
        })
    }

    /// For work that needs a cluster only for values.
    pub async fn offline(
        &self,
        entry: &ClusterEntry,
        demand: Demand<'_>,
    ) -> Result<(Desired, ChartRenderer)> {
        let (blueprint, mut cluster) = (&self.blueprint, None);
        let desired = self
            .environment
            .desired(blueprint, entry, &self.overrides, demand, &mut cluster)
            .await?;
        if cluster.is_none()
            && desired
                .addons
                .iter()
                .any(|it| demand.includes(&it.name, &it.labels) && !it.cluster_sources().is_empty())
        {
            cluster = Some(self.environment.connect(blueprint, entry).await?);
        }
        Ok((desired, self.renderer(cluster)))
    }

    pub(super) fn renderer(&self, cluster: Option<Cluster>) -> ChartRenderer {
        ChartRenderer {
            helm: self.helm.clone(),
            store: self.store.clone(),
            shared: self.renderings.clone(),
            passwords: Passwords::Own,
            cluster,
        }
    }

    /// Renders the selected addons as for a first install. Fails with the faults of them all.
    pub async fn template(
        &self,
        entry: &ClusterEntry,
        selection: &Selection,
        apis: &Apis,
    ) -> Result<(Desired, Vec<(Addon, Arc<Rendered>)>)> {
        let (desired, renderer) = self.offline(entry, Demand::ContentOf(selection)).await?;
        let all = self.render(&desired, &renderer, selection, apis).await?;
        Ok((desired, all))
    }

    /// Each selected addon's name, with each image that it uses in an install or an upgrade.
    pub async fn images(
        &self,
        entry: &ClusterEntry,
        selection: &Selection,
        apis: &Apis,
    ) -> Result<(Desired, Vec<(String, String)>)> {
        let (desired, mut renderer) = self.offline(entry, Demand::ContentOf(selection)).await?;
        renderer.passwords = Passwords::Unused;
        let all = self.render(&desired, &renderer, selection, apis).await?;
        let images = all.iter().map(async |(addon, installed)| {
            let upgraded = renderer.as_upgrade(addon, installed, apis).await;
            let images = upgraded
                .iter()
                .chain([&**installed])
                .flat_map(|it| it.images(addon));
            Vec::from_iter(images.map(|it| (addon.name.clone(), it)))
        });
        Ok((desired, join_all(images).await.concat()))
    }

    async fn render(
        &self,
        desired: &Desired,
        renderer: &ChartRenderer,
        selection: &Selection,
        apis: &Apis,
    ) -> Result<Vec<(Addon, Arc<Rendered>)>> {
        self.helm.program()?;
        let selection = selection.on(desired);
        selection.check(desired.names())?;
        let is_chosen = |it: &&Addon| selection.includes(&it.name, Some(&it.labels));
        let chosen = || desired.addons.iter().filter(is_chosen);
        let ensemble = Ensemble {
            addons: &desired.addons,
            chosen: &Vec::from_iter(chosen()),
            apis,
            askers: &[],
            are_installed: false,
        };
        let (outputs, _) = render_together(renderer, ensemble, &mut Renderings::new()).await;
        let (mut all, mut faults) = (Vec::new(), Vec::new());
        for (addon, output) in chosen().zip(outputs) {
            match output {
                Ok(rendered) => all.push((addon.clone(), rendered)),
                Err(error) => faults.extend(addon.blame(error.faults)),
            }
        }
        Diagnostics::check(faults)?;
        Ok(all)
    }

    pub fn owner(&self, entry: &ClusterEntry) -> Owner {
        Owner {
            blueprint: self.blueprint.name.clone(),
            cluster: entry.name.clone(),
        }
    }
}
