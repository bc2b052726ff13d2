//! Feeds one addon's values to the layers, in the order of precedence.

use std::sync::Arc;

use anyhow::Result;

use super::fields::FieldReader;
use super::sources::{CheckedSource, InputCache, ReadMode};
use crate::blueprint::part::AddonPart;
use crate::cluster::Cluster;
use crate::error::{Diagnostic, Diagnostics};
use crate::template::Scope;
use crate::values::{Assignment, Layers};

#[derive(Debug, Clone)]
pub struct AddonValues {
    scope: Scope,
    inputs: InputCache,
    /// Each part with the items of its `valuesFrom`, the weakest first.
    parts: Vec<(Arc<AddonPart>, Vec<CheckedSource>)>,
    sets: Vec<Assignment>,
}

impl AddonValues {
    /// Works out where the values of `parts` come from, but reads none of them yet.
    pub fn new(
        parts: &[Arc<AddonPart>],
        sets: Vec<Assignment>,
        namespace: &str,
        fields: &mut FieldReader,
    ) -> Self {
        let parts = parts.iter().filter_map(|part| {
            let sources = fields.sources(&part.chart.as_ref()?.values_from, namespace);
            Some((Arc::clone(part), sources))
        });
        Self {
            parts: parts.collect(),
            scope: fields.scope.clone(),
            inputs: fields.inputs.clone(),
            sets,
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = &CheckedSource> {
        self.parts.iter().flat_map(|(_, sources)| sources)
    }

    /// The same, except that a Secret or a ConfigMap may be absent.
    pub fn lenient(&self) -> Self {
        let mut values = self.clone();
        for source in values.parts.iter_mut().flat_map(|(_, sources)| sources) {
            source.optional |= source.object().is_some();
        }
        values
    }

    /// Like [`Self::layers`], but fails with the faults.
    pub async fn checked_layers(&self, cluster: Option<&Cluster>) -> Result<Layers> {
        let mut faults = Vec::new();
        let mut mode = ReadMode::Online(cluster);
        let layers = self.layers(&mut mode, &mut faults).await;
        if faults.is_empty() {
            layers
        } else {
            Err(Diagnostics::distinct(faults).into())
        }
    }

    /// Reads the sources and runs the templates. A layer with a fault is left out and reported.
    pub async fn layers(
        &self,
        mode: &mut ReadMode<'_>,
        faults: &mut Vec<Diagnostic>,
    ) -> Result<Layers> {
        let (mut layers, scope) = (Layers::new(self.scope.secrets()), &self.scope);
        for (part, sources) in &self.parts {
            let Some(chart) = &part.chart else { continue };
            let add = |input: &_| layers.add_input(scope, input);
            self.inputs.read_each(sources, mode, faults, add).await?;
            if let Some(values) = &chart.values {
                faults.extend(layers.add_values(scope, values).err());
            }
            if let Some(set) = &chart.set {
                faults.extend(layers.add_set(scope, set).err());
            }
            if let Some(text) = &chart.templated_values {
                faults.extend(layers.add_templated(scope, &text.node).err());
            }
            if let Some(operations) = chart.values_patch.node() {
                faults.extend(layers.add_patch(scope, operations).err());
            }
        }
        self.sets.iter().for_each(|set| layers.set(set));
        Ok(layers)
    }
}
