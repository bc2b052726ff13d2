//! A blueprint file as it is written, down to its addons. These types serve both reading and the
//! JSON Schema, so their comments are what editors show.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::field::{AnyMap, Field, Unevaluated};
use super::names::{Annotations, Identifier, ImagePrefix, Labels, Line, NamespaceName, Url, Valid};
use super::part::{AddonPart, AddonSchema, DefaultsSchema};
use super::rollout::RolloutSpec;
use super::source::ValuesSources;
use crate::error::Diagnostic;
use crate::yaml::{Node, Spanned, from_node};

/// The addons that a Kubernetes cluster should have.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "bctl blueprint")]
pub struct BlueprintFile {
    /// The version of this format.
    #[serde(rename = "apiVersion")]
    _api_version: ApiVersion,
    /// The kind of document.
    #[serde(rename = "kind")]
    _kind: DocumentKind,
    /// Who owns the releases.
    pub metadata: Metadata,
    /// What to install, and where.
    pub spec: Spec,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
enum ApiVersion {
    #[serde(rename = "bctl/v1")]
    V1,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
enum DocumentKind {
    Blueprint,
}

/// The blueprint's identity. None of it is inherited through `extends`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Metadata {
    /// The owner of the releases. Two blueprints on one cluster need different names.
    pub name: Valid<Identifier>,
    /// The namespace that holds the run lock. Default: the first of `scope`, or `bctl-system`.
    pub namespace: Option<Valid<NamespaceName>>,
}

/// The addons and all that they are computed from.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("minProperties" = 1))]
pub struct Spec {
    /// Blueprints to build on, as paths or globs relative to this file, or in Git. Later ones win, and this file wins over all.
    pub extends: Option<Vec<BaseSpec>>,
    /// Variables for templates, read as `${{ vars.name }}`. One may be computed from others.
    pub vars: Option<Unevaluated<AnyMap>>,
    /// Sources of more variables. `vars` wins over them.
    #[serde(default)]
    pub vars_from: Field<ValuesSources>,
    /// The clusters that this blueprint serves. Default: one named `default`, at the current context.
    pub clusters: Option<Vec<ClusterSpec>>,
    /// More clusters, as paths or globs relative to this file. Each file holds one entry, or a list.
    pub clusters_from: Option<Vec<Spanned<Valid<Line>>>>,
    /// The stages in which an apply goes through the clusters.
    pub rollout: Option<RolloutSpec>,
    /// Namespaces whose labels and annotations are kept set.
    pub namespaces: Option<Vec<NamespaceSpec>>,
    /// For an account that is limited to some namespaces: look and act only in these.
    pub scope: Option<Vec<Valid<NamespaceName>>>,
    /// URL prefixes to replace when charts and manifests are downloaded.
    pub mirrors: Option<BTreeMap<Valid<Url>, Valid<Url>>>,
    /// Prefixes of container images to replace, such as `docker.io: registry.example.com/hub`.
    pub image_mirrors: Option<BTreeMap<Valid<ImagePrefix>, Valid<ImagePrefix>>>,
    /// Options, patches and values for every addon. An addon's own settings win.
    #[schemars(with = "Option<DefaultsSchema>")]
    pub defaults: Option<Unevaluated<AddonPart>>,
    /// What to install.
    pub components: Option<Components>,
}

/// A blueprint to build on.
#[derive(Debug, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Base")]
pub enum BaseSpec {
    Path(Spanned<Valid<Line>>),
    Git(Spanned<GitBaseSpec>),
}

/// A blueprint in a Git repository.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "GitBase")]
pub struct GitBaseSpec {
    /// The repository's URL.
    pub git: Valid<Line>,
    /// A tag, a branch or a whole commit. Default: the default branch.
    #[serde(rename = "ref")]
    #[schemars(extend("type" = ["string", "number"]))]
    pub git_ref: Option<Valid<Line>>,
    /// The file, or a folder that holds blueprint.yaml. Default: the root.
    pub path: Option<Valid<Line>>,
    /// Let it bring hooks and commands, and read local files and the environment. Default: false.
    #[serde(default)]
    pub trusted: bool,
}

impl<'de> Deserialize<'de> for BaseSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let node = Node::deserialize(deserializer)?;
        let read = if node.is_map() {
            from_node(&node).map(Self::Git)
        } else {
            from_node(&node).map(Self::Path)
        };
        read.map_err(|fault| de::Error::custom(fault.message()))
    }
}

/// A cluster that the blueprint serves, and the inputs that are particular to it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Cluster")]
pub struct ClusterSpec {
    /// The name for `--cluster` and `${{ cluster.name }}`. Releases belong to the blueprint and this name together.
    pub name: Spanned<Valid<Identifier>>,
    /// The kubeconfig context. An entry needs this, `uid` or `--context`.
    pub kube_context: Option<Valid<Line>>,
    /// The UID of the cluster's `kube-system` namespace. Any other cluster is refused.
    pub uid: Option<Valid<Line>>,
    /// Labels for `clusterSelector`, `--cluster-selector` and `${{ cluster.labels }}`.
    pub labels: Option<Labels>,
    /// Free text for `${{ cluster.annotations }}`.
    pub annotations: Option<Annotations>,
    /// Prefixes of container images to replace on this cluster, merged over `spec.imageMirrors`.
    pub image_mirrors: Option<BTreeMap<Valid<ImagePrefix>, Valid<ImagePrefix>>>,
    /// Variables for this cluster, merged over `spec.vars`.
    pub vars: Option<Unevaluated<AnyMap>>,
    /// Sources of more variables for this cluster. Its `vars` wins over them.
    #[serde(default)]
    pub vars_from: Field<ValuesSources>,
}

/// A namespace that is created if missing, and never deleted.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Namespace")]
pub struct NamespaceSpec {
    /// The namespace's name.
    pub name: Unevaluated<Valid<NamespaceName>>,
    /// Labels to keep set.
    #[serde(default)]
    pub labels: Field<Labels>,
    /// Annotations to keep set.
    #[serde(default)]
    pub annotations: Field<Annotations>,
}

/// What to install.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Components {
    /// The addons, each of which becomes one Helm release. One that leaves this list is removed.
    #[schemars(with = "Option<Vec<AddonSchema>>")]
    pub addons: Option<Vec<Unevaluated<AddonPart>>>,
}

impl Spec {
    /// Faults in the fields that are read later and hold no template.
    pub(super) fn faults(&self) -> Vec<Diagnostic> {
        let clusters = self.clusters.iter().flatten();
        let vars = clusters.map(|cluster| (&cluster.vars, &cluster.vars_from));
        let mut faults = Vec::new();
        for (vars, vars_from) in [(&self.vars, &self.vars_from)].into_iter().chain(vars) {
            let not_a_map = vars.as_ref().filter(|vars| !vars.node.is_map());
            faults.push(not_a_map.map(|vars| vars.node.mismatch("a map")));
            faults.push(vars_from.fault());
        }
        for namespace in self.namespaces.iter().flatten() {
            faults.extend([namespace.labels.fault(), namespace.annotations.fault()]);
        }
        faults.into_iter().flatten().collect()
    }
}
