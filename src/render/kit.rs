//! What an addon is made from, before and after its chart is fetched.

use std::sync::Arc;

use anyhow::Result;

use super::walk;
use crate::chart::{Chart, Manifests, Pinned, Reference};
use crate::helm::{Package, ReleaseName};
use crate::resolve::Addon;
use crate::secret::Secrets;
use crate::values::{Layers, Merged};
use crate::yaml;

/// Enough to tell whether an addon has changed.
pub struct Recipe<'a> {
    pub addon: &'a Addon,
    pub layers: Layers,
    pub pinned: Pinned,
    planted: Vec<String>,
}

impl<'a> Recipe<'a> {
    pub(super) fn new(addon: &'a Addon, layers: Layers, pinned: Pinned) -> Result<Self> {
        let mut planted = Vec::new();
        if !Secrets::global().is_empty() {
            let patches = serde_json::to_value(&addon.post_renderers)?;
            let objects = match &addon.chart {
                Reference::Manifests(Manifests::Objects(objects)) => objects.as_slice(),
                _ => &[],
            };
            for tree in objects.iter().chain([&patches]) {
                walk(tree, &mut |_, node| {
                    planted.extend(
                        node.as_str()
                            .filter(|text| Secrets::global().is_in(text))
                            .map(String::from),
                    )
                });
            }
        }
        Ok(Self {
            addon,
            layers,
            pinned,
            planted,
        })
    }
}

/// Enough to render an addon.
pub struct Kit<'a> {
    pub addon: &'a Addon,
    pub chart: Arc<Chart>,
    pub values: Merged,
    pub(super) values_json: String,
    /// The texts in patches and inline objects that hold a secret.
    pub(super) planted: Vec<String>,
}

impl<'a> Kit<'a> {
    pub(super) fn new(recipe: &Recipe<'a>, chart: Arc<Chart>) -> Result<Self> {
        let defaults = recipe
            .layers
            .needs_defaults()
            .then(|| chart.defaults())
            .transpose()?;
        let values = recipe.layers.finish(defaults.as_ref())?;
        Ok(Self {
            addon: recipe.addon,
            chart,
            values_json: yaml::to_helm_json(&values.value),
            values,
            planted: recipe.planted.clone(),
        })
    }

    pub fn release(&self) -> ReleaseName {
        self.addon.release()
    }

    pub fn package(&self) -> Package<'_> {
        Package {
            chart: self.chart.path(),
            values: &self.values_json,
        }
    }

    /// Whether the result may depend on live objects.
    pub fn looks_up(&self) -> bool {
        self.mentions("lookup ")
    }

    /// Whether the result may depend on the cluster's version or API list.
    pub fn reads_capabilities(&self) -> bool {
        self.mentions("Capabilities")
    }

    /// Whether the result may depend on the API list.
    pub fn reads_api_list(&self) -> bool {
        self.mentions("APIVersions")
    }

    /// Whether the result may depend on this API group being served.
    pub fn asks_about(&self, group: &str) -> bool {
        let asks_indirectly = || {
            ["Has .", "Has $", "Has ("]
                .iter()
                .any(|call| self.mentions(call))
        };
        self.reads_api_list()
            && (self.mentions(&format!("\"{group}/"))
                || (asks_indirectly() && self.mentions(group)))
    }

    pub(super) fn reads_clock(&self) -> bool {
        ["now |", "(now", "{{ now"]
            .iter()
            .any(|call| self.mentions(call))
    }

    /// Values count, since a chart can run them as templates.
    fn mentions(&self, text: &str) -> bool {
        self.chart.mentions(text) || self.values_json.contains(text)
    }
}
