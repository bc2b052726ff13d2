//! One item of `valuesFrom` or `varsFrom`, as it is written.

use schemars::JsonSchema;
use serde::Deserialize;

use super::names::{Line, NamespaceName, ObjectName, Valid};
use crate::yaml::Spanned;

/// The list in `valuesFrom` or `varsFrom`.
pub type ValuesSources = Vec<Spanned<ValuesSource>>;

/// A source of values: one of `file`, `sops`, `command`, `secretKeyRef` and `configMapKeyRef`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ValuesSource {
    /// A YAML file, relative to this one.
    pub file: Option<Valid<Line>>,
    /// A file encrypted with sops, relative to this one. Its values are secret.
    pub sops: Option<Valid<Line>>,
    /// A program and its arguments, run with no shell in this file's folder. Its output is secret.
    #[schemars(extend("items" = {"type": ["string", "number", "boolean"]}))]
    pub command: Option<Vec<String>>,
    /// How long the `command` may take. Default: `1m`.
    pub timeout: Option<super::options::Timeout>,
    /// A key of a Secret in the cluster. Its values are secret.
    pub secret_key_ref: Option<KeyRef>,
    /// A key of a ConfigMap in the cluster.
    pub config_map_key_ref: Option<KeyRef>,
    /// Set the source's whole text at this path, such as `ingress.domain`, instead of merging it as YAML.
    pub target_path: Option<Valid<Line>>,
    /// Read the text for `targetPath` as Flux does: as a value of `--set`, or as a string if it is in quotes. Default: false.
    #[serde(default)]
    pub typed: bool,
    /// Whether the source may be absent. Default: false.
    #[serde(default)]
    pub optional: bool,
    /// Whether templates run in a `file`. Default: true. No other source is ever a template.
    pub template: Option<bool>,
}

/// A key of a Secret or a ConfigMap.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRef {
    /// The object's name.
    pub name: Valid<ObjectName>,
    /// The object's namespace. Default: the addon's, or for `varsFrom` the one that holds the run lock.
    pub namespace: Option<Valid<NamespaceName>>,
    /// The key in its data. Default: `values.yaml`.
    pub key: Option<Valid<Line>>,
}
