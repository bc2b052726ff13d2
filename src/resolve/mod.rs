//! A blueprint becomes the desired addons for one cluster.

mod addon;
mod check;
mod evaluate;
mod fields;
mod overrides;
mod reference;
mod selection;
mod sources;
#[cfg(test)]
mod tests;
mod values;

use std::collections::BTreeMap;

use anyhow::Result;

pub use addon::Addon;
pub use check::{Findings, check};
pub use overrides::Overrides;
pub use selection::Selection;
pub use sources::MissingSource;

use crate::blueprint::{Blueprint, ClusterEntry};
use crate::cluster::Cluster;
use crate::error::Diagnostics;

#[derive(Debug, Clone, Default)]
pub struct Desired {
    /// The entries of `spec.namespaces`, merged by name.
    pub namespaces: Vec<Namespace>,
    /// The enabled addons: each after its dependencies, and otherwise in the order of the file.
    pub addons: Vec<Addon>,
    /// The addons that are in the blueprint but must not be installed.
    pub disabled: Vec<Disabled>,
    pub says_no_addons: bool,
}

impl Desired {
    /// The names of all the addons, disabled ones too.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        let enabled = self.addons.iter().map(|addon| addon.name.as_str());
        enabled.chain(self.disabled.iter().map(|addon| addon.name.as_str()))
    }
}

/// A namespace whose labels and annotations are kept set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Namespace {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// An addon with `enabled: false`.
#[derive(Debug, Clone)]
pub struct Disabled {
    pub name: String,
    /// Its labels, so that a selector can choose it for removal.
    pub labels: BTreeMap<String, String>,
}

/// Evaluates the blueprint for one of its clusters. The error holds every fault that was found.
///
/// `cluster` is needed only for variables that come from a Secret or a ConfigMap. Values are left
/// to [`Addon::layers`], so that they cost nothing for an addon that is not chosen.
pub async fn desired(
    blueprint: &Blueprint,
    entry: &ClusterEntry,
    overrides: &Overrides,
    cluster: Option<&Cluster>,
) -> Result<Desired> {
    let mut mode = sources::ReadMode::Online(cluster);
    let inputs = sources::InputCache::default();
    let result = evaluate::evaluate(blueprint, entry, overrides, &inputs, &mut mode).await?;
    if result.faults.is_empty() {
        let addons = result.desired.addons.iter();
        addons.for_each(|addon| addon.add_names(&blueprint.secrets));
        Ok(Desired {
            says_no_addons: blueprint.says_no_addons,
            ..result.desired
        })
    } else {
        Err(Diagnostics::distinct(result.faults).into())
    }
}
