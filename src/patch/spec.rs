//! The file format: one item of `postRenderers`, as in a Flux HelmRelease.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Target;
use super::pattern::Pattern;
use crate::yaml::{Node, Spanned};

/// One pass over the rendered manifests.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PostRenderer {
    /// Patches and image rewrites, with kustomize's meaning.
    pub(super) kustomize: Kustomize,
}

/// Applied in this order: `patchesStrategicMerge`, `patches`, `patchesJson6902`, `images`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Kustomize {
    /// Partial objects, each merged into the object that it names.
    pub patches_strategic_merge: Option<Vec<Node>>,
    /// Strategic merge patches or JSON patches.
    pub patches: Option<Vec<Spanned<Patch>>>,
    /// JSON patches (RFC 6902).
    pub patches_json6902: Option<Vec<Spanned<Patch>>>,
    /// New names, tags or digests for images.
    pub images: Option<Vec<Spanned<Image>>>,
}

/// A patch, and the objects that it is for.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Patch {
    /// A partial object or a list of JSON patch operations, as a structure or as text.
    pub patch: Option<Node>,
    /// A file that holds the patch, instead of `patch`.
    pub path: Option<Node>,
    /// The objects to patch. Without it, a partial object names its own.
    pub target: Option<Spanned<Target>>,
    /// Whether the patch may match nothing.
    pub optional: Option<bool>,
}

/// A rewrite of every image of one name.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Image {
    /// The image's name as the chart writes it, registry included.
    pub name: Pattern,
    /// The name to use instead.
    #[serde(default)]
    pub new_name: String,
    /// The tag to use instead. On its own, it drops the old digest.
    #[serde(default)]
    pub new_tag: String,
    /// The digest to use instead. On its own, it drops the old tag.
    #[serde(default)]
    pub digest: String,
}

/// What a JSON patch operation does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    Add,
    Remove,
    Replace,
    Move,
    Copy,
    Test,
}
