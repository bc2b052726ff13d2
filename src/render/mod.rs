//! A desired addon becomes objects.

mod fields;
mod kit;
mod probe;
mod public;
mod secrecy;

use std::num::NonZero;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::future::join_all;
use tokio::sync::Semaphore;

pub use fields::{Fields, differing, is_under, text_of, walk};
pub use kit::{Kit, Recipe};
pub use probe::Generated;
pub use public::{PublicText, Scrubber, texts_at};
pub use secrecy::{Redaction, suspect_fields};

use crate::chart::{Chart, Store};
use crate::cluster::{Apis, Cluster, Object};
use crate::helm::{Helm, Major, Package, Rendering};
use crate::patch::{Checked, Hooks, Job, Role};
use crate::resolve::Addon;
use crate::values::Layers;
use crate::yaml::Diagnostics;

/// All that rendering needs. The cluster is for values that come from it.
pub struct Engine {
    pub helm: Helm,
    store: Rc<Store>,
    cluster: Option<Cluster>,
    /// Rendering is bound by the CPU.
    slots: Semaphore,
}

/// What a rendering knows of the cluster.
#[derive(Debug, Clone, Copy, Default)]
pub struct Setting<'a> {
    pub apis: Option<&'a Apis>,
    pub is_upgrade: bool,
    /// Let Helm ask the cluster, for `lookup` and exact capabilities.
    pub on_server: bool,
}

/// An addon's final objects.
#[derive(Debug)]
pub struct Rendered {
    pub objects: Vec<Object>,
    pub hooks: Vec<Object>,
    /// From `crds/`.
    pub crds: Vec<Object>,
    /// Each document's role and text, in Helm's order.
    pub texts: Vec<(Role, String)>,
    /// The job that gives the same objects in Helm's own run, as JSON.
    pub post_render: Option<String>,
    /// Only Helm's own validation finds a misspelt field in a `kind: List`.
    pub has_list: bool,
    pub on_server: bool,
}

impl Engine {
    pub fn new(helm: Helm, store: Rc<Store>, cluster: Option<Cluster>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            helm,
            store,
            cluster,
            slots: Semaphore::new(cores + 1),
        }
    }

    /// An addon's values, before they meet its chart.
    pub async fn layers(&self, addon: &Addon) -> Result<Layers> {
        addon.layers(self.cluster.as_ref()).await
    }

    /// An addon's chart.
    pub async fn chart(&self, addon: &Addon) -> Result<Arc<Chart>> {
        self.store.fetch(&self.store.pin(&addon.chart).await?).await
    }

    /// Reads an addon's inputs, which for an exact version takes no download and no Helm.
    pub async fn recipe<'a>(&self, addon: &'a Addon) -> Result<Recipe<'a>> {
        let (layers, pinned) = tokio::try_join!(
            addon.layers(self.cluster.as_ref()),
            self.store.pin(&addon.chart)
        )?;
        Ok(Recipe {
            addon,
            layers,
            pinned,
        })
    }

    /// The inputs without the Secrets and ConfigMaps that do not exist yet.
    pub async fn recipe_so_far<'a>(&self, addon: &'a Addon) -> Result<Recipe<'a>> {
        let layers = addon.layers_so_far(self.cluster.as_ref()).await?;
        let pinned = self.store.pin(&addon.chart).await?;
        Ok(Recipe {
            addon,
            layers,
            pinned,
        })
    }

    /// Fetches the chart and merges the values.
    pub async fn kit<'a>(&self, recipe: &Recipe<'a>) -> Result<Kit<'a>> {
        // Every kit goes to Helm, whose version can be learnt while the chart downloads.
        let (chart, _) = tokio::try_join!(self.store.fetch(&recipe.pinned), self.helm.major())?;
        Kit::new(recipe, chart)
    }

    /// Renders addons as for a first install. Fails with the faults of them all.
    pub async fn render_all<'a>(
        &self,
        addons: impl Iterator<Item = &'a Addon>,
        apis: &Apis,
    ) -> Result<Vec<(&'a Addon, Rendered)>> {
        let render = async |addon| {
            let setting = Setting {
                apis: Some(apis),
                ..Setting::default()
            };
            self.render(&self.kit(&self.recipe(addon).await?).await?, setting)
                .await
        };
        let (mut all, mut faults) = (Vec::new(), Vec::new());
        for (addon, rendered) in
            join_all(addons.map(async |addon| (addon, render(addon).await))).await
        {
            match rendered {
                Ok(rendered) => all.push((addon, rendered)),
                Err(error) => faults.extend(addon.blame(error).0),
            }
        }
        if faults.is_empty() {
            Ok(all)
        } else {
            Err(Diagnostics(faults).into())
        }
    }

    /// Renders and patches. Helm refuses to render on the server while a kind is not served, so that falls back.
    pub async fn render(&self, kit: &Kit<'_>, setting: Setting<'_>) -> Result<Rendered> {
        if setting.on_server
            && let Ok(text) = self.template(kit, &kit.values_json, setting).await
        {
            return self.finish(kit, text, setting).await;
        }
        let setting = Setting {
            on_server: false,
            ..setting
        };
        self.render_with(kit, &kit.values_json, setting).await
    }

    async fn render_with(
        &self,
        kit: &Kit<'_>,
        values: &str,
        setting: Setting<'_>,
    ) -> Result<Rendered> {
        self.finish(kit, self.template(kit, values, setting).await?, setting)
            .await
    }

    async fn template(&self, kit: &Kit<'_>, values: &str, setting: Setting<'_>) -> Result<String> {
        let api_versions = Vec::from_iter(setting.apis.map(Apis::capabilities).unwrap_or_default());
        let rendering = Rendering {
            kube_version: setting
                .apis
                .map(|apis| apis.version.as_str())
                .filter(|version| !version.is_empty()),
            api_versions: &api_versions,
            on_server: setting.on_server,
            is_upgrade: setting.is_upgrade,
            // A dummy value is not among the words that a schema allows.
            skips_schema: values != kit.values_json,
        };
        let _slot = self.slots.acquire().await?;
        self.helm
            .template(
                &kit.release(),
                Package {
                    chart: kit.chart.path(),
                    values,
                },
                rendering,
            )
            .await
            .map_err(|error| kit.discreet(error, &[]))
    }

    async fn finish(&self, kit: &Kit<'_>, text: String, setting: Setting<'_>) -> Result<Rendered> {
        let namespace = &kit.addon.namespace;
        let hooks = if self.helm.major().await? == Major::Four {
            Hooks::Patchable
        } else {
            Hooks::Unpatchable
        };
        let has_list = text
            .lines()
            .any(|line| line.starts_with("kind:") && line.contains("List"));
        let job = Job::new(kit.addon.post_renderers.clone(), namespace)
            .keep_data()
            .with_crd_specs(&kit.crd_specs);
        let Checked {
            documents,
            for_helm,
        } = tokio::task::spawn_blocking(move || job.check(&text, hooks)).await??;
        let mut rendered = Rendered {
            objects: Vec::new(),
            hooks: Vec::new(),
            crds: Vec::new(),
            texts: Vec::new(),
            post_render: for_helm.as_ref().map(serde_json::to_string).transpose()?,
            has_list,
            on_server: setting.on_server,
        };
        let no_apis = Apis::default();
        for document in documents {
            let is_named_later = document.value["metadata"]["generateName"].is_string();
            let object = Object::new(document.value, namespace, setting.apis.unwrap_or(&no_apis));
            match (
                object.filter(|object| !object.api_version().is_empty()),
                document.role,
            ) {
                (Some(object), Role::Resource) => rendered.objects.push(object),
                (Some(object), Role::Hook) => rendered.hooks.push(object),
                (Some(object), Role::Crd) => rendered.crds.push(object),
                (None, Role::Hook) if is_named_later => {}
                (None, _) => {
                    let source = document
                        .text
                        .lines()
                        .find_map(|line| line.strip_prefix("# Source: "));
                    bail!(
                        "an object in {} lacks `apiVersion`, `kind` or `metadata.name`",
                        source.unwrap_or("the chart")
                    );
                }
            }
            rendered.texts.push((document.role, document.text));
        }
        Ok(rendered)
    }
}

impl Rendered {
    /// The release's objects, its hooks and its CRDs.
    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.crds.iter().chain(&self.objects).chain(&self.hooks)
    }

    /// Whether a hook runs on any of these events, such as `post-install`.
    pub fn has_hook(&self, events: &[&str]) -> bool {
        self.hooks
            .iter()
            .any(|hook| hook_events(hook).any(|event| events.contains(&event)))
    }
}

/// When a hook runs.
pub fn hook_events(hook: &Object) -> impl Iterator<Item = &str> {
    hook.value["metadata"]["annotations"]["helm.sh/hook"]
        .as_str()
        .unwrap_or_default()
        .split(',')
        .map(str::trim)
}
