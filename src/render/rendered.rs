//! How an addon is rendered, and what comes of it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{ChartTraits, Lookups, PreparedChart};
use crate::chart::NO_VERSION;
use crate::object::{Api, Apis, Head, Object, ObjectId, Role};
use crate::patch::{Checked, Document, Job, images_of};
use crate::release::{Digest, document_with_live_values};
use crate::resolve::Addon;
use crate::yaml;

/// When Helm may ask the cluster, which takes up to four times as long.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ServerUse {
    #[default]
    Never,
    ForLookup,
    ForLookupOrCapabilities,
    /// By a dry run of the upgrade, which takes the right to make one.
    AsNextRevision,
}

/// When a chart is rendered once more, to see what comes out otherwise.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    AtOnce,
    /// So that a timestamp differs too.
    InAnotherSecond,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RenderOptions {
    pub is_upgrade: bool,
    pub server: ServerUse,
    /// APIs that the chart is to see although they are not served yet.
    pub pending: Vec<Api>,
    /// By name, the `spec` that a CRD of `templates/` gets, so that it drops nothing that others added.
    pub crd_specs: BTreeMap<String, Value>,
    pub repeat: Option<Repeat>,
    /// The keys of the values that are changed, to see whether the chart reads them.
    pub perturbed: Vec<Vec<String>>,
    /// Only its CRDs are wanted, so the chart may also see the APIs that Helm has built in.
    pub is_for_crds: bool,
    /// The state of what the chart looks up, as it was read before this rendering began.
    pub after_reading: Option<Digest>,
    /// `encryptAES` prints its key, and encrypts nothing.
    pub shows_cipher_keys: bool,
}

impl RenderOptions {
    /// The same for all options that give one rendering of such a chart.
    pub fn for_chart(self, traits: ChartTraits) -> Self {
        let server = match self.server {
            // The server knows nothing of pending APIs.
            _ if !self.pending.is_empty() => ServerUse::Never,
            ServerUse::ForLookup if traits.looks_up => ServerUse::ForLookupOrCapabilities,
            ServerUse::ForLookupOrCapabilities if traits.reads_cluster() => self.server,
            ServerUse::AsNextRevision => self.server,
            _ => ServerUse::Never,
        };
        let repeat = self.repeat.map(|it| {
            if traits.reads_clock {
                it
            } else {
                Repeat::AtOnce
            }
        });
        Self {
            server,
            repeat,
            ..self
        }
    }
}

/// An addon's final objects.
#[derive(Debug, Clone)]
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
    /// `None` if it is not known what the chart would look up.
    pub lookups: Option<Lookups>,

    /// What Helm's own rendering needs, if it needs anything.
    patches: Option<Job>,
    crd_digests: Arc<OnceLock<Vec<Digest>>>,
    /// The size of its release record, if that is too large. Clusters that share the rendering share this too.
    pub(super) oversize: Arc<OnceCell<Option<usize>>>,
    /// Random, for the hooks that have only a `generateName`.
    name_suffix: u32,
}

impl Rendered {
    /// In bytes of YAML, of the documents that count.
    pub fn size(&self, counts: impl Fn(&Document) -> bool) -> usize {
        let counted = self.documents.iter().filter(|it| counts(it));
        counted.map(|it| it.text.len()).sum()
    }

    /// Patches what `helm template` printed.
    pub fn new(
        addon: &Addon,
        chart: Arc<PreparedChart>,
        options: RenderOptions,
        text: &str,
        apis: &Apis,
    ) -> Result<Self> {
        let mut job = Job::new(addon.post_renderers.clone(), &addon.namespace)
            .keep_data()
            .with_crd_specs(&options.crd_specs);
        if options.server == ServerUse::AsNextRevision {
            job = job.allowing_misses();
        }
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
                    let source = source_of(text);
                    bail!(
                        "an object in {} lacks `apiVersion`, `kind` or `metadata.name`",
                        source.unwrap_or("the chart")
                    );
                }
            }
        }

        Ok(Self {
            lookups: (!chart.traits.looks_up).then(Lookups::default),
            chart,
            options,
            objects,
            hooks,
            crds,
            documents,
            patches: for_helm,
            crd_digests: Arc::default(),
            oversize: Arc::default(),
            name_suffix: name_suffix(),
        })
    }

    /// For another cluster, whose `chart` has the same values.
    pub(super) fn for_chart(self, chart: Arc<PreparedChart>) -> Self {
        Self {
            chart,
            name_suffix: name_suffix(),
            ..self
        }
    }

    /// The file of the chart that an object came from.
    pub fn template_of(&self, id: &ObjectId) -> Option<&str> {
        let is_it = |it: &Document| {
            let (metadata, head) = (&it.value["metadata"], Head::of(&it.value));
            let is_named = metadata["generateName"]
                .as_str()
                .map_or(head.name == id.name, |it| id.name.starts_with(it));
            is_named
                && head.kind == id.kind
                && head
                    .namespace
                    .zip(id.namespace.as_deref())
                    .is_none_or(|(a, b)| a == b)
        };
        // A file of `crds/` is named only before its first document.
        // That of plain manifests is bctl's own.
        let at = self
            .documents
            .iter()
            .position(is_it)
            .filter(|_| self.chart.chart.version() != NO_VERSION)?;
        self.documents[..=at]
            .iter()
            .rev()
            .find_map(|it| source_of(&it.text))
    }

    pub fn is_from_server(&self) -> bool {
        self.options.server != ServerUse::Never
    }

    pub fn has_unevaluated_lookups(&self) -> bool {
        self.chart.traits.looks_up && !self.is_from_server()
    }

    /// The release's objects, its hooks and its CRDs.
    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.crds.iter().chain(&self.objects).chain(&self.hooks)
    }

    /// Those of its objects, and of the hooks that would run. One may come more than once.
    pub fn images(&self, addon: &Addon) -> impl Iterator<Item = String> {
        let counts = |it: &&Document| {
            it.role == Role::Resource || (it.role == Role::Hook && addon.options.chart_hooks)
        };
        self.documents
            .iter()
            .filter(counts)
            .flat_map(|it| images_of(&it.value))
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

    /// A copy in which the documents at these positions have other values.
    pub(super) fn with_values(&self, values: BTreeMap<usize, Value>) -> Result<Self> {
        let mut edited = self.clone();
        for (at, value) in values {
            let (document, value) = (&mut edited.documents[at], Arc::new(value));
            let objects = edited.objects.iter_mut().chain(&mut edited.hooks);
            objects
                .filter(|it| Arc::ptr_eq(&it.value, &document.value))
                .for_each(|it| it.value = value.clone());
            document.text = (source_comment(document) + &yaml::to_string(&value)?).into();
            document.value = value;
        }
        Ok(edited)
    }

    /// The hooks as they are created, so each with a name.
    pub fn named_hooks(&self, namespace: &str, apis: &Apis) -> Vec<Object> {
        let named = |(at, document): (usize, &Document)| {
            let mut value = document.value.clone();
            if let (None, Some(prefix)) = (
                value["metadata"]["name"].as_str(),
                value["metadata"]["generateName"].as_str(),
            ) {
                let name = format!("{prefix:.57}{:05x}", self.name_suffix + at as u32);
                Arc::make_mut(&mut value)["metadata"]["name"] = name.into();
            }
            Object::new(value, namespace, apis)
        };
        self.documents
            .iter()
            .filter(|it| it.role == Role::Hook)
            .enumerate()
            .filter_map(named)
            .collect()
    }

    /// The job, as JSON, with which the post-renderer patches Helm's own rendering.
    pub fn patches_for_helm(&self) -> Result<Option<String>> {
        Ok(self
            .patches
            .as_ref()
            .map(serde_json::to_string)
            .transpose()?)
    }

    /// The job with which it gives Helm exactly `applied`: these objects, some of them with live values. There is none
    /// where Helm's own must come out the same.
    pub fn objects_for_helm(&self, applied: &[Object]) -> Result<Option<String>> {
        let pairs = self.objects.iter().zip(applied);
        let carrying =
            Vec::from_iter(pairs.filter(|(own, applied)| !Arc::ptr_eq(&own.value, &applied.value)));
        let traits = self.chart.traits;
        if carrying.is_empty()
            && self.patches.is_none()
            && !traits.varies()
            && !traits.reads_cluster()
        {
            return Ok(None);
        }
        let mut documents = self.documents.clone();
        for document in &mut documents {
            if let Some((own, applied)) = carrying
                .iter()
                .find(|(own, _)| Arc::ptr_eq(&own.value, &document.value))
            {
                document.text = (source_comment(document)
                    + &document_with_live_values(&own.value, &applied.value)?)
                    .into();
            }
        }
        Ok(Some(serde_json::to_string(&Job::planned(
            &documents,
            self.chart.helm.hooks(),
        ))?))
    }
}

fn name_suffix() -> u32 {
    fastrand::u32(..0xf0000)
}

fn source_of(document: &str) -> Option<&str> {
    document
        .lines()
        .find_map(|line| line.strip_prefix("# Source: "))
}

fn source_comment(document: &Document) -> String {
    document
        .text
        .split_inclusive('\n')
        .take(1)
        .filter(|line| line.starts_with("# Source: "))
        .collect()
}
