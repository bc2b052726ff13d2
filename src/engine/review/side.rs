//! One cluster's addons, in the working tree or at the base, and what has been rendered of them.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::released::{BaseAddon, Released};
use crate::blueprint::ClusterEntry;
use crate::engine::Workspace;
use crate::object::Apis;
use crate::release::{Owner, Salt};
use crate::render::{
    ChartRenderer, Ensemble, Passwords, RenderError, RenderJob, Renderings, render_together,
};
use crate::resolve;
use crate::resolve::{Addon, Desired};

pub struct Side {
    pub owner: Owner,
    pub desired: Arc<Desired>,
    pub renderer: ChartRenderer,
    pub cache: Renderings,
}

impl Side {
    pub async fn open(workspace: &Workspace, entry: &ClusterEntry) -> Result<Self> {
        Ok(Self {
            owner: workspace.owner(entry),
            desired: resolve::desired(&workspace.blueprint, entry, &workspace.overrides, None)
                .await?
                .into(),
            renderer: ChartRenderer {
                passwords: Passwords::Unused,
                ..workspace.renderer(None)
            },
            cache: Renderings::new(),
        })
    }

    pub async fn run(&mut self, jobs: HashMap<String, Vec<RenderJob>>, apis: &Apis) {
        self.renderer
            .run(&self.desired.addons, jobs, apis, &mut self.cache)
            .await;
    }

    /// Equal on both sides if the addon need not be rendered.
    pub fn identity(&self, addon: &Addon) -> Option<impl PartialEq + use<>> {
        let inputs = self
            .cache
            .get(&addon.name)?
            .inputs
            .as_ref()?
            .as_ref()
            .ok()?;
        Some((
            addon.name.clone(),
            addon.release(),
            inputs.digests(addon, &Salt::default()),
        ))
    }

    /// Imagines that it is applied. It renders the `changed` addons and what the charts of `head` ask about, and also
    /// gives the addons that fail.
    pub async fn release(
        mut self,
        changed: &[&Addon],
        head: &Self,
        apis: &Apis,
    ) -> (Released, Vec<(String, RenderError)>) {
        let askers = Vec::from_iter(head.cache.values().filter_map(|it| it.chart.clone()?.ok()));
        let ensemble = Ensemble {
            addons: &self.desired.addons,
            chosen: changed,
            apis,
            askers: &askers,
            are_installed: true,
        };
        let (outputs, brought) = render_together(&self.renderer, ensemble, &mut self.cache).await;
        let (mut rendered, mut failures) = (HashMap::new(), Vec::new());
        for (name, output) in changed.iter().map(|it| it.name.clone()).zip(outputs) {
            match output {
                Ok(output) => rendered.extend([(name, output)]),
                Err(error) => failures.push((name, error)),
            }
        }
        let inspections = rendered.iter().map(|(name, it)| {
            (
                name.clone(),
                vec![RenderJob::Inspect(it.clone(), Salt::default())],
            )
        });
        self.run(inspections.collect(), apis).await;

        let mut released = Released::new(apis.clone().with(brought));
        for namespace in &self.desired.namespaces {
            released.add_namespace(namespace, &self.owner);
        }
        for addon in &self.desired.addons {
            let known = self.cache.get(&addon.name);
            let inputs = known.and_then(|it| it.inputs.as_ref()?.as_deref().ok());
            let rendered = rendered
                .get(&addon.name)
                .and_then(|it| Some((it.clone(), known?.inspection(it)?.ok()?)));
            released.add_release(
                BaseAddon {
                    addon,
                    inputs,
                    rendered,
                },
                &self.owner,
            );
        }
        (released, failures)
    }
}
