//! What an addon is made from, before and after its chart is fetched.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::chart::{Chart, Pinned};
use crate::helm::{Package, ReleaseName};
use crate::resolve::Addon;
use crate::values::{Layers, Merged};
use crate::yaml;

/// Enough to tell whether an addon has changed.
pub struct Recipe<'a> {
    pub addon: &'a Addon,
    pub layers: Layers,
    pub pinned: Pinned,
}

impl Recipe<'_> {
    /// Where its inputs hold secrets, in a form that tells only whether that has changed.
    pub fn secret_places(&self) -> Vec<String> {
        let values = self.layers.secrets();
        let inputs = [("values", &values), ("planted", &self.addon.object_secrets)];
        let mut places = Vec::new();
        for (input, secrets) in inputs {
            places.extend(
                secrets
                    .iter()
                    .map(|it| format!("{input}.{}", it.keys.join("."))),
            );
        }
        places.sort();
        places
    }
}

/// Enough to render an addon.
pub struct Kit<'a> {
    pub addon: &'a Addon,
    pub chart: Arc<Chart>,
    pub values: Merged,
    /// By name, the `spec` that a CRD of `templates/` gets, so that it drops nothing that others added.
    pub crd_specs: BTreeMap<String, Value>,
    pub(super) values_json: String,
    /// The keys in its values, patches and inline objects that are secret.
    pub(super) secret_keys: Vec<String>,
}

impl<'a> Kit<'a> {
    pub(super) fn new(recipe: &Recipe<'a>, chart: Arc<Chart>) -> Result<Self> {
        let defaults = recipe
            .layers
            .needs_defaults()
            .then(|| chart.defaults())
            .transpose()?;
        let values = recipe.layers.finish(defaults.as_ref())?;
        let in_values = recipe.layers.secrets();
        let keys = (in_values.iter().chain(&recipe.addon.object_secrets)).filter(|it| it.is_key);
        Ok(Self {
            secret_keys: keys.map(|it| it.scalar.text().to_owned()).collect(),
            addon: recipe.addon,
            chart,
            crd_specs: BTreeMap::new(),
            values_json: yaml::to_helm_json(&values.value),
            values,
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
