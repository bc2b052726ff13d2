//! Does the jobs that a decision asks for: fetches charts, and chooses how each is rendered.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    AddonRenderings, Cached, Inspection, Passwords, PreparedChart, Prerequisite, RenderError,
    RenderInputs, RenderJob, RenderOptions, Rendered, Renderings, ServerUse, SharedRenderings,
};
use crate::chart::{ChangeNote, Chart, Pinned, Store};
use crate::cluster::Cluster;
use crate::error::Diagnostics;
use crate::helm::{Capabilities, Helm, HelmError, Package};
use crate::object::Apis;
use crate::patch::Renderer;
use crate::resolve::Addon;
use crate::values::{Layers, Merged};

/// How long a repository may take to give a chart's notes.
const PATIENCE: Duration = Duration::from_secs(10);

/// All that rendering needs. The cluster is for values that come from it.
pub struct ChartRenderer {
    pub helm: Helm,
    pub store: Rc<Store>,
    pub shared: Rc<SharedRenderings>,
    pub passwords: Passwords,
    pub cluster: Option<Cluster>,
}

impl ChartRenderer {
    /// Runs each addon's jobs, and adds their results to the cache.
    pub async fn run(
        &self,
        addons: &[Addon],
        mut jobs: HashMap<String, Vec<RenderJob>>,
        apis: &Apis,
        cache: &mut Renderings,
    ) {
        let runs = addons.iter().filter_map(|addon| {
            let (jobs, mut known) = (
                jobs.remove(&addon.name)?,
                cache.remove(&addon.name).unwrap_or_default(),
            );
            Some(async move {
                Box::pin(self.run_addon(addon, &jobs, apis, &mut known)).await;
                (addon.name.clone(), known)
            })
        });
        let results = join_all(runs).await;
        cache.extend(results);
    }

    async fn run_addon(
        &self,
        addon: &Addon,
        jobs: &[RenderJob],
        apis: &Apis,
        known: &mut AddonRenderings,
    ) {
        let cluster = self.cluster.as_ref();
        let inputs = match &known.inputs {
            Some(inputs) => inputs.clone(),
            None => self.inputs(addon, addon.layers(cluster)).await,
        };
        let (mut renders, mut inspections, mut needs_chart) = (Vec::new(), Vec::new(), false);
        for job in jobs {
            match job {
                RenderJob::Inputs => {}
                RenderJob::InputsSoFar => {
                    known.inputs_so_far =
                        Some(self.inputs(addon, addon.layers_so_far(cluster)).await)
                }
                RenderJob::Chart => needs_chart = true,
                RenderJob::Render(options) if renders.contains(&options) => {}
                RenderJob::Render(options) => renders.push(options),
                RenderJob::Inspect(rendered, salt) => inspections.push((rendered, salt)),
            }
        }
        if known.chart.is_none() && (needs_chart || !renders.is_empty()) {
            known.chart = Some(self.prepare(addon, inputs.clone(), apis).await);
        }
        if let (Ok(inputs), Some(Ok(chart))) = (&inputs, &known.chart) {
            let renders = renders.into_iter().map(async |options| {
                let options = options.clone().for_chart(chart.traits);
                (
                    options.clone(),
                    self.render(addon, chart, options, apis).await,
                )
            });
            let inspections = inspections.into_iter().map(async |(rendered, salt)| {
                let render = async |values: &str, options| {
                    self.template(addon, chart, values, options, apis).await
                };
                let inspection =
                    Inspection::of(addon, inputs, rendered, salt, self.helm.secrets(), render)
                        .await;
                (
                    rendered.clone(),
                    inspection.map(Arc::new).map_err(RenderError::from),
                )
            });
            let (outputs, inspections) = tokio::join!(join_all(renders), join_all(inspections));
            known.outputs.extend(outputs);
            known.inspections.extend(inspections);
        }
        known.inputs = Some(inputs);
    }

    /// An addon's values, and its chart's defaults if they are needed or `with_defaults`.
    pub async fn values(
        &self,
        addon: &Addon,
        with_defaults: bool,
    ) -> Result<(Merged, Option<Value>)> {
        let (layers, mut defaults) = (addon.layers(self.cluster.as_ref()).await?, None);
        if with_defaults || layers.needs_defaults() {
            defaults = Some(
                self.store
                    .fetch(&self.pin(addon).await?)
                    .await?
                    .defaults()?,
            );
        }
        Ok((layers.finish(defaults.as_ref())?, defaults))
    }

    /// None for a chart that cannot be had. If its addon is chosen, its rendering says why.
    pub(super) async fn crd_groups(&self, addon: &Addon) -> BTreeSet<String> {
        let chart = async { self.store.fetch(&self.store.pin(&addon.chart).await?).await };
        chart
            .await
            .map(|it| it.crd_groups().clone())
            .unwrap_or_default()
    }

    /// The same as an upgrade. `None` if the chart cannot tell the two apart, or refuses one with no cluster.
    pub async fn as_upgrade(
        &self,
        addon: &Addon,
        installed: &Rendered,
        apis: &Apis,
    ) -> Option<Rendered> {
        let (chart, options) = (
            &installed.chart,
            RenderOptions {
                is_upgrade: true,
                ..installed.options.clone()
            },
        );
        chart.traits.tells_upgrades.then_some(())?;
        self.share(addon, chart, &chart.values_json, options, apis)
            .await
            .ok()
    }

    /// The notes of an addon's chart for the versions after `old`, up to its own. The index may be out of reach.
    pub async fn change_notes(&self, addon: &Addon, old: &str, chart: &Chart) -> Vec<ChangeNote> {
        let listed = tokio::time::timeout(
            PATIENCE,
            self.store
                .change_notes_between(&addon.chart, old, chart.version()),
        )
        .await;
        match listed {
            Ok(Ok(notes)) if !notes.is_empty() => notes,
            _ => chart.about().change_notes(),
        }
    }

    async fn inputs(
        &self,
        addon: &Addon,
        layers: impl Future<Output = Result<Layers>>,
    ) -> Cached<RenderInputs> {
        let (layers, pinned) = tokio::try_join!(layers, self.pin(addon))?;
        Ok(Arc::new(RenderInputs::new(addon, layers, pinned)?))
    }

    /// Even an addon that has not changed is verified, since its keys may have.
    pub async fn pin(&self, addon: &Addon) -> Result<Pinned> {
        let pinned = self.store.pin(&addon.chart).await?;
        if let Some(signer) = &addon.signer {
            Box::pin(self.store.verify(&addon.chart, &pinned, signer)).await?;
        }
        Ok(pinned)
    }

    async fn prepare(
        &self,
        addon: &Addon,
        inputs: Cached<RenderInputs>,
        apis: &Apis,
    ) -> Cached<PreparedChart> {
        let inputs = inputs?;
        let (chart, helm) =
            tokio::try_join!(self.store.fetch(&inputs.pinned), self.helm.version())?;
        Ok(Arc::new(PreparedChart::new(
            addon, &inputs, chart, helm, apis,
        )?))
    }

    async fn render(
        &self,
        addon: &Addon,
        chart: &Arc<PreparedChart>,
        options: RenderOptions,
        apis: &Apis,
    ) -> Cached<Rendered> {
        let perturbed = (!options.perturbed.is_empty())
            .then(|| super::unread::perturbed(&chart.values.value, &options.perturbed));
        let (traits, values) = (
            chart.traits,
            perturbed.as_ref().unwrap_or(&chart.values_json),
        );

        let rendered = match self
            .template(addon, chart, values, options.clone(), apis)
            .await
        {
            // The chart did render, and the plan has checks of its own for what Helm then refused.
            Err(error)
                if options.server == ServerUse::ForLookupOrCapabilities
                    && HelmError::is(&error, HelmError::is_cluster_not_ready) =>
            {
                self.template(
                    addon,
                    chart,
                    values,
                    RenderOptions {
                        server: ServerUse::Never,
                        ..options
                    },
                    apis,
                )
                .await
            }
            rendered => rendered,
        };
        rendered.map(Arc::new).map_err(|error| {
            // Most large charts look something up. With no later try in a cluster, that must not excuse each failure.
            let may_lack_object = traits.looks_up
                && (self.cluster.is_some() || chart.chart.looks_up_in(&format!("{error:#}")));
            let missing = match HelmError::is(&error, HelmError::is_broken_chart) {
                false if may_lack_object => Some(Prerequisite::Object),
                false if traits.reads_api_list => Some(Prerequisite::Api),
                _ => None,
            };
            RenderError {
                faults: Diagnostics::of(&chart.redact(error, &[])),
                missing,
            }
        })
    }

    async fn template(
        &self,
        addon: &Addon,
        chart: &Arc<PreparedChart>,
        values: &str,
        options: RenderOptions,
        apis: &Apis,
    ) -> Result<Rendered> {
        // With no cluster to look in, an upgrade would find its own passwords missing.
        let options = match self.cluster {
            Some(_) => options,
            None => RenderOptions {
                is_upgrade: false,
                server: ServerUse::Never,
                ..options
            },
        };
        self.share(addon, chart, values, options, apis).await
    }

    async fn share(
        &self,
        addon: &Addon,
        chart: &Arc<PreparedChart>,
        values: &str,
        options: RenderOptions,
        apis: &Apis,
    ) -> Result<Rendered> {
        let apis = apis.clone().with(options.pending.iter().cloned());
        let is_alike = options.is_for_crds || chart.renders_alike_offline(&apis);
        let capabilities = match options.server {
            ServerUse::Never if apis.is_complete && !is_alike => Capabilities::Exactly(&apis),
            ServerUse::Never => Capabilities::AtLeast(&apis),
            ServerUse::ForLookupOrCapabilities if is_alike && !chart.traits.looks_up => {
                Capabilities::AtLeast(&apis)
            }
            _ => Capabilities::OfTheCluster,
        };
        let render = async || {
            self.run_helm(addon, chart, values, options.clone(), capabilities, &apis)
                .await
        };
        if matches!(capabilities, Capabilities::OfTheCluster) {
            return render().await;
        }
        let Package {
            chart: archive,
            whole_numbers,
            skips_schema,
            ..
        } = chart.package();
        let patches = Vec::from_iter(addon.post_renderers.iter().map(Renderer::fingerprint));
        let inputs = json!([
            [
                archive.to_string_lossy(),
                addon.namespace,
                addon.release().name,
                format!("{options:?} {apis:?}")
            ],
            [values, chart.values_json],
            whole_numbers,
            skips_schema,
            patches,
            // A rollout may take hours.
            chart
                .traits
                .reads_clock
                .then(|| Timestamp::now().as_second() / 60),
        ]);
        let may_be_random = chart.traits.is_random && self.passwords == Passwords::Own;
        let rendered = self.shared.get(&inputs, may_be_random, render).await?;
        Ok(rendered.for_chart(chart.clone()))
    }
}
