//! An addon as it is written. The same fields make up an addon, an override and `defaults`, so
//! each of those is a [`AddonPart`], and an addon is a list of parts in which the later one wins.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use super::field::{AnyMap, Field, Unevaluated};
use super::names::{
    ChartName, ChartVersion, HelmReleaseName, Identifier, Labels, Line, NamespaceName, Url, Valid,
};
use super::options::{
    CrdPolicy, DriftPolicy, IgnoreDrift, IgnoreHealth, OnFailure, Timeout, WaitFor,
};
use super::source::ValuesSources;
use super::verify::VerifySpec;
use super::{HookSpec, OnRemove, place};
use crate::error::Diagnostic;
use crate::object::Selector;
use crate::patch::spec::PostRenderer;
use crate::values::PatchOperation;
use crate::yaml::{Node, Spanned};

/// What one place says about an addon.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AddonPart {
    /// The addon's name. An addon of the same name in an extended blueprint is merged under this one.
    pub name: Option<Spanned<Valid<Identifier>>>,
    /// A Kubernetes label selector over the cluster entry's labels, such as `env=prod`.
    #[serde(default, deserialize_with = "selector")]
    #[schemars(with = "String", !default)]
    pub cluster_selector: Option<Spanned<Selector>>,
    /// Optional, as it follows from `chart` or `manifest`.
    pub kind: Option<Spanned<AddonKind>>,
    /// False means not installed, so the addon is removed if present. Default: true.
    #[serde(default)]
    pub enabled: Field<bool>,
    /// The release's namespace, created if missing and never deleted. Default: `default`.
    #[serde(default)]
    pub namespace: Field<Valid<NamespaceName>>,
    /// The Helm release's name. Default: the addon's name.
    #[serde(default)]
    pub release_name: Field<Valid<HelmReleaseName>>,
    /// Labels for choosing addons with `--selector`.
    #[serde(default)]
    pub labels: Field<Labels>,
    /// Addons that must be ready first. A disabled one counts as met.
    #[serde(default)]
    pub depends_on: Field<Vec<Spanned<String>>>,
    /// The Helm chart and its values.
    pub chart: Option<ChartSpec>,
    /// Plain Kubernetes objects, instead of a chart.
    pub manifest: Option<ManifestSpec>,
    /// Patches for the rendered objects, in Flux's shape. They add to those of earlier layers.
    #[serde(default)]
    pub post_renderers: Field<Vec<PostRenderer>>,
    /// Partial addons, merged in order on the clusters that their selector matches.
    #[schemars(with = "Option<Vec<OverrideSchema>>")]
    pub overrides: Option<Vec<Unevaluated<AddonPart>>>,
    /// Whether the addon is done only when its workloads and Jobs are ready. Default: true.
    #[serde(default)]
    pub wait: Field<bool>,
    /// How long the addon may take, such as `90s` or `10m`. Default: `5m`.
    #[serde(default)]
    pub timeout: Field<Timeout>,
    /// More objects to wait for.
    #[serde(default)]
    pub wait_for: Field<Vec<WaitFor>>,
    /// Objects that need not be ready.
    #[serde(default)]
    pub ignore_health: Field<Vec<IgnoreHealth>>,
    /// What becomes of a failed upgrade. Default: `rollback`.
    #[serde(default)]
    pub on_failure: Field<OnFailure>,
    /// What is done with the chart's `crds/` folder. Default: `upgrade`.
    #[serde(default)]
    pub crds: Field<CrdPolicy>,
    /// What is done when live objects differ from the release. Default: `repair`.
    #[serde(default)]
    pub drift: Field<DriftPolicy>,
    /// Fields that may differ without counting as drift.
    #[serde(default)]
    pub ignore_drift: Field<Vec<IgnoreDrift>>,
    /// Refuse removal until an apply has set this to false. Default: false.
    #[serde(default)]
    pub protect: Field<bool>,
    /// Whether the chart's hooks run. Default: true.
    #[serde(default)]
    pub chart_hooks: Field<bool>,
    /// Run `helm test` after a change, as part of being ready. Default: false.
    #[serde(default)]
    pub test: Field<bool>,
    /// Whether Helm 4 applies server-side. Default: Helm's own choice.
    #[serde(default)]
    pub server_side: Field<bool>,
    /// How many revisions Helm keeps; 0 keeps all. Default: Helm's own.
    #[serde(default)]
    pub history_max: Field<u32>,
    /// Have Helm replace objects instead of patching them. Default: false.
    #[serde(default)]
    pub force: Field<bool>,
    /// Delete and create an object that cannot change in place, where no data is lost. Default: true.
    #[serde(default)]
    pub recreate: Field<bool>,
    /// Hold the values against the chart's `values.schema.json`. Default: true.
    #[serde(default)]
    pub schema_validation: Field<bool>,
    /// Your own commands, run when an apply changes the addon. They add to those of earlier layers.
    #[serde(default)]
    pub hooks: Field<Vec<HookSpec>>,
    /// What becomes of the release once the addon is disabled, deleted or destroyed. Default: `uninstall`.
    #[serde(default)]
    pub on_remove: Field<OnRemove>,
    /// Take over the release in its place, whoever owns it, as `--adopt` does. Default: false.
    #[serde(default)]
    pub adopt: Field<bool>,
}

/// One set of fields serves three places, and each place has a schema with its share of them.
macro_rules! schema_at {
    ($place:expr, $type:ident, $name:literal) => {
        pub(super) enum $type {}

        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                $name.into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                $place.schema::<AddonPart, ChartSpec>(generator)
            }
        }
    };
}

schema_at!(place::ADDON, AddonSchema, "Addon");
schema_at!(place::OVERRIDE, OverrideSchema, "Override");
schema_at!(place::DEFAULTS, DefaultsSchema, "Defaults");

/// A Helm chart: `name` with `repo`, or `path`, or `url`, or `git`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Chart")]
pub struct ChartSpec {
    /// The chart's name in `repo`.
    #[serde(default)]
    pub name: Field<Valid<ChartName>>,
    /// The repository's URL, or `oci://host/path` without the chart's name.
    #[serde(default)]
    pub repo: Field<Valid<Url>>,
    /// An exact version, a Helm range, or `latest` (the default). In a registry, `1.2.3@sha256:...` pins it.
    #[serde(default)]
    #[schemars(extend("type" = ["string", "number"]))]
    pub version: Field<Valid<ChartVersion>>,
    /// The URL of a Git repository that has the chart at `path`.
    #[serde(default)]
    pub git: Field<Valid<Line>>,
    /// With `git`: a tag, a branch or a whole commit. Default: the default branch.
    #[serde(default, rename = "ref")]
    pub git_ref: Field<Valid<Line>>,
    /// The signature that the chart must have.
    #[serde(default)]
    pub verify: Field<VerifySpec>,
    /// A chart folder or `.tgz`, relative to this file, or to the root of `git`.
    #[serde(default)]
    pub path: Field<Valid<Line>>,
    /// The URL of a chart's `.tgz`.
    #[serde(default)]
    pub url: Field<Valid<Url>>,
    /// Sources of values, merged in order under `values`.
    #[serde(default)]
    pub values_from: Field<ValuesSources>,
    /// Values, as a map or as YAML in a string. Keys and strings may hold `${{ }}` templates.
    #[schemars(extend("type" = ["object", "string", "null"]))]
    pub values: Option<Node>,
    /// Values as one template for the whole text, for `${% if %}` and `${% for %}`.
    pub templated_values: Option<Unevaluated<String>>,
    /// RFC 6902 operations on all the values so far, the chart's defaults included.
    #[serde(default)]
    pub values_patch: Field<Vec<PatchOperation>>,
    /// Single values by their paths, over `values`. They are read as by Helm's `--set`, so a whole number stays one.
    #[schemars(with = "Option<AnyMap>")]
    pub set: Option<Node>,
}

/// Plain Kubernetes objects: one of `path`, `url`, `git` and `objects`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Manifest")]
pub struct ManifestSpec {
    /// The URL of a Git repository that has the objects at `path`.
    #[serde(default)]
    pub git: Field<Valid<Line>>,
    /// With `git`: a tag, a branch or a whole commit. Default: the default branch.
    #[serde(default, rename = "ref")]
    pub git_ref: Field<Valid<Line>>,
    /// A file, a folder or a kustomization, relative to this file, or to the root of `git`.
    #[serde(default)]
    pub path: Field<Valid<Line>>,
    /// The URL of a YAML file.
    #[serde(default)]
    pub url: Field<Valid<Url>>,
    /// The objects themselves. Keys and strings may hold `${{ }}` templates.
    #[serde(default)]
    pub objects: Field<Vec<Unevaluated<AnyMap>>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AddonKind {
    Chart,
    Manifest,
}

impl<'de> Deserialize<'de> for AddonKind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        match text.to_ascii_lowercase().as_str() {
            "helmaddon" | "helm" | "chart" => Ok(Self::Chart),
            "manifest" | "manifestaddon" => Ok(Self::Manifest),
            _ => Err(de::Error::unknown_variant(&text, Self::NAMES)),
        }
    }
}

impl AddonKind {
    const NAMES: &[&str] = &["HelmAddon", "Manifest", "chart", "manifest"];
}

impl JsonSchema for AddonKind {
    fn schema_name() -> Cow<'static, str> {
        "AddonKind".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": Self::NAMES})
    }
}

pub(super) fn selector<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Spanned<Selector>>, D::Error> {
    let Spanned { value: text, span } = Spanned::<String>::deserialize(deserializer)?;
    let value = text.parse().map_err(de::Error::custom)?;
    Ok(Some(Spanned { value, span }))
}

impl AddonPart {
    pub fn applies_to(&self, labels: &BTreeMap<String, String>) -> bool {
        let selector = self.cluster_selector.as_ref();
        selector.is_none_or(|selector| selector.matches(labels))
    }

    /// Faults in the fields that hold no template. They count even where the part is not in use,
    /// as in a disabled addon or an override for another cluster.
    pub(super) fn faults(&self) -> Vec<Diagnostic> {
        let mut faults = vec![
            self.enabled.fault(),
            self.namespace.fault(),
            self.release_name.fault(),
            self.labels.fault(),
            self.depends_on.fault(),
            self.post_renderers.fault(),
            self.wait.fault(),
            self.timeout.fault(),
            self.wait_for.fault(),
            self.ignore_health.fault(),
            self.on_failure.fault(),
            self.crds.fault(),
            self.drift.fault(),
            self.ignore_drift.fault(),
            self.protect.fault(),
            self.chart_hooks.fault(),
            self.test.fault(),
            self.server_side.fault(),
            self.history_max.fault(),
            self.force.fault(),
            self.recreate.fault(),
            self.schema_validation.fault(),
            self.hooks.fault(),
            self.on_remove.fault(),
            self.adopt.fault(),
        ];
        if let Some(chart) = &self.chart {
            faults.extend([
                chart.name.fault(),
                chart.repo.fault(),
                chart.version.fault(),
                chart.path.fault(),
                chart.url.fault(),
                chart.git.fault(),
                chart.git_ref.fault(),
                chart.verify.fault(),
                chart.values_from.fault(),
                chart.values_patch.fault(),
            ]);
        }
        if let Some(manifest) = &self.manifest {
            faults.extend([
                manifest.path.fault(),
                manifest.url.fault(),
                manifest.git.fault(),
                manifest.git_ref.fault(),
                manifest.objects.fault(),
            ]);
        }
        faults.into_iter().flatten().collect()
    }
}
