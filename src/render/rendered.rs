//! How an addon is rendered, and what comes of it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use serde_json::Value;

use super::{ChartTraits, PreparedChart};
use crate::object::{Api, Apis, Object, Role};
use crate::patch::{Checked, Document, Job};
use crate::release::Digest;
use crate::resolve::Addon;

/// When Helm may ask the cluster, which takes up to four times as long.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ServerUse {
    #[default]
    Never,
    ForLookup,
    ForLookupOrCapabilities,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RenderOptions {
    pub is_upgrade: bool,
    pub server: ServerUse,
    /// APIs that the chart is to see although they are not served yet.
    pub pending: Vec<Api>,
    /// By name, the `spec` that a CRD of `templates/` gets, so that it drops nothing that others added.
    pub crd_specs: BTreeMap<String, Value>,
    /// Render once more, to see what comes out otherwise.
    pub is_repeat: bool,
}

impl RenderOptions {
    /// The same for all options that give one rendering of such a chart.
    pub fn for_chart(self, traits: ChartTraits) -> Self {
        let server = match self.server {
            // The server knows nothing of pending APIs.
            _ if !self.pending.is_empty() => ServerUse::Never,
            ServerUse::ForLookup if traits.looks_up => ServerUse::ForLookupOrCapabilities,
            ServerUse::ForLookupOrCapabilities if traits.reads_cluster() => self.server,
            _ => ServerUse::Never,
        };
        Self { server, ..self }
    }
}

/// An addon's final objects.
#[derive(Debug)]
pub struct Rendered {
    pub chart: Arc<PreparedChart>,
    /// As it was rendered in the end.
    pub options: RenderOptions,
    pub objects: Vec<Object>,
    pub hooks: Vec<Object>,
    /// From `crds/`.
    pub crds: Vec<Object>,
    /// All three, in Helm's order.
    pub documents: Vec<Document>,
    /// Only Helm's own validation finds a misspelt field in a `kind: List`.
    pub has_list: bool,
    /// What Helm's own rendering needs, if it needs anything.
    patches: Option<Job>,
    crd_digests: OnceLock<Vec<Digest>>,
}

impl Rendered {
    /// Patches what `helm template` printed.
    pub fn new(
        addon: &Addon,
        chart: Arc<PreparedChart>,
        options: RenderOptions,
        text: &str,
        apis: &Apis,
    ) -> Result<Self> {
        let job = Job::new(addon.post_renderers.clone(), &addon.namespace)
            .keep_data()
            .with_crd_specs(&options.crd_specs);
        let Checked {
            documents,
            for_helm,
        } = job.check(text, chart.helm.hooks())?;
        let (mut objects, mut hooks, mut crds) = (Vec::new(), Vec::new(), Vec::new());
        for Document { role, text, value } in &documents {
            let object = Object::new(value.clone(), &addon.namespace, apis);
            match (
                object.filter(|object| !object.api_version().is_empty()),
                role,
            ) {
                (Some(object), Role::Resource) => objects.push(object),
                (Some(object), Role::Hook) => hooks.push(object),
                (Some(object), Role::Crd) => crds.push(object),
                (None, Role::Hook) if value["metadata"]["generateName"].is_string() => {}
                (None, _) => {
                    let source = text
                        .lines()
                        .find_map(|line| line.strip_prefix("# Source: "));
                    bail!(
                        "an object in {} lacks `apiVersion`, `kind` or `metadata.name`",
                        source.unwrap_or("the chart")
                    );
                }
            }
        }
        let has_list = text
            .lines()
            .any(|line| line.starts_with("kind:") && line.contains("List"));
        Ok(Self {
            chart,
            options,
            objects,
            hooks,
            crds,
            documents,
            has_list,
            patches: for_helm,
            crd_digests: OnceLock::new(),
        })
    }

    pub fn is_from_server(&self) -> bool {
        self.options.server != ServerUse::Never
    }

    /// The release's objects, its hooks and its CRDs.
    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.crds.iter().chain(&self.objects).chain(&self.hooks)
    }

    pub fn without_hooks(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().chain(&self.crds)
    }

    pub fn crds_with_digests(&self) -> impl Iterator<Item = (&Object, &Digest)> {
        let digest_all = || self.crds.iter().map(|it| Digest::of(&it.value)).collect();
        self.crds
            .iter()
            .zip(self.crd_digests.get_or_init(digest_all))
    }

    /// The job for Helm's post-renderer, as JSON. If `is_final`, Helm gets exactly these objects. Otherwise its
    /// own are patched. It needs no job where its own must come out the same.
    pub fn post_render(&self, is_final: bool) -> Result<Option<String>> {
        let traits = self.chart.traits;
        let may_differ = self.patches.is_some() || traits.is_random || traits.reads_cluster();
        let planned = (is_final && may_differ)
            .then(|| Job::planned(&self.documents, self.chart.helm.hooks()));
        Ok(planned
            .as_ref()
            .or(self.patches.as_ref())
            .map(serde_json::to_string)
            .transpose()?)
    }
}
