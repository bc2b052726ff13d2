//! A blueprint becomes the desired addons for one cluster.

mod addon;
mod check;
mod evaluate;
mod fields;
mod hooks;
mod overrides;
mod reference;
mod selection;
mod sources;
#[cfg(test)]
mod tests;
mod values;

use std::collections::BTreeMap;

pub use addon::Addon;
use anyhow::Result;
pub use check::{Findings, check};
use futures::future::try_join_all;
pub use hooks::{CommandHook, RemovalRules};
pub use overrides::Overrides;
pub use selection::Selection;
pub use sources::MissingSource;

use self::sources::ReadMode;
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
    /// Those that variables come from.
    pub sops_files: Vec<std::path::PathBuf>,
}

impl Desired {
    /// The names of all the addons, disabled ones too.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        let enabled = self.addons.iter().map(|addon| addon.name.as_str());
        enabled.chain(self.disabled.iter().map(|addon| addon.name.as_str()))
    }

    /// The name, the labels and the rules for removal of each addon, disabled ones too.
    pub fn entries(
        &self,
    ) -> impl Iterator<Item = (&str, &BTreeMap<String, String>, &RemovalRules)> {
        let enabled = self
            .addons
            .iter()
            .map(|it| (it.name.as_str(), &it.labels, &it.removal));
        enabled.chain(
            self.disabled
                .iter()
                .map(|it| (it.name.as_str(), &it.labels, &it.removal)),
        )
    }

    /// `None` if the addon is not in the file.
    pub fn removal_of(&self, addon: &str) -> Option<&RemovalRules> {
        self.entries()
            .find(|(name, ..)| *name == addon)
            .map(|(.., rules)| rules)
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
    pub removal: RemovalRules,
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
    desired_with_secrets(blueprint, entry, overrides, Demand::Everything, cluster).await
}

/// Like [`desired`], and it runs no command that the `demand` does not call for.
pub async fn desired_with_secrets(
    blueprint: &Blueprint,
    entry: &ClusterEntry,
    overrides: &Overrides,
    demand: Demand<'_>,
    cluster: Option<&Cluster>,
) -> Result<Desired> {
    let (result, _) = meet_demand(
        blueprint,
        entry,
        overrides,
        demand,
        &mut ReadMode::Online(cluster),
    )
    .await?;
    finish(blueprint, result)
}

/// How much of the addons a command needs.
#[derive(Clone, Copy)]
pub enum Demand<'a> {
    /// Names, charts and options.
    Settings,
    /// Also the removal hooks of these.
    RemovalOf(&'a Selection),
    /// Also the values, patches, hooks and inline objects of these.
    ContentOf(&'a Selection),
    Everything,
}

impl Demand<'_> {
    pub fn includes(self, addon: &str, labels: &BTreeMap<String, String>) -> bool {
        match self {
            Self::Settings | Self::RemovalOf(_) => false,
            Self::ContentOf(selection) => selection.includes(addon, Some(labels)),
            Self::Everything => true,
        }
    }
}

/// Like [`desired`], with no sops and no cluster. `None` if what is demanded uses a variable that needs one.
pub async fn desired_without_secrets(
    blueprint: &Blueprint,
    entry: &ClusterEntry,
    overrides: &Overrides,
    demand: Demand<'_>,
) -> Result<Option<Desired>> {
    let (result, lacks_vars) = meet_demand(
        blueprint,
        entry,
        overrides,
        demand,
        &mut ReadMode::Offline(&mut Vec::new()),
    )
    .await?;
    (!lacks_vars).then(|| finish(blueprint, result)).transpose()
}

/// Evaluates, and runs each command of `varsFrom` that the demand turns out to need. Also says whether that still
/// lacks a variable.
async fn meet_demand(
    blueprint: &Blueprint,
    entry: &ClusterEntry,
    overrides: &Overrides,
    demand: Demand<'_>,
    mode: &mut ReadMode<'_>,
) -> Result<(evaluate::Evaluation, bool)> {
    let (inputs, widened) = (
        &sources::InputCache(blueprint.inputs.clone()),
        &mut Selection::default(),
    );
    let demand = match demand {
        // Only the settings say which addons these are.
        Demand::ContentOf(selection) if selection.with_dependencies => {
            *widened = selection.on(&Box::pin(meet_demand(
                blueprint,
                entry,
                overrides,
                Demand::Settings,
                mode,
            ))
            .await?
            .0
            .desired);
            Demand::ContentOf(widened)
        }
        demand => demand,
    };
    loop {
        let result = evaluate::evaluate(blueprint, entry, overrides, inputs, mode, demand).await?;
        let (has_unread_vars, mut faults) = (
            mode.passed_over() > 0 || !result.pending_commands.is_empty(),
            result.faults.clone(),
        );
        for addon in result
            .desired
            .addons
            .iter()
            .filter(|it| has_unread_vars && demand.includes(&it.name, &it.labels))
        {
            addon
                .values
                .layers(&mut ReadMode::Offline(&mut Vec::new()), &mut faults)
                .await?;
        }
        if let Demand::RemovalOf(selection) | Demand::ContentOf(selection) = demand {
            let chosen = result
                .desired
                .entries()
                .filter(|(name, labels, _)| selection.includes(name, Some(labels)));
            faults.extend(chosen.filter_map(|(.., rules)| rules.hooks.clone().err()));
        }
        faults.retain(needs_unread_var);
        let is_needed = |it: &&sources::CheckedSource| {
            it.pending_command(inputs)
                .is_some_and(|name| faults.iter().any(|fault| fault.message().contains(&name)))
        };
        let needed = Vec::from_iter(result.pending_commands.iter().filter(is_needed));
        if needed.is_empty() {
            return Ok((result, !faults.is_empty()));
        }
        let run = async |source| {
            let mut faults = Vec::new();
            inputs
                .read_each(
                    std::slice::from_ref(source),
                    &mut ReadMode::Online(None),
                    &mut faults,
                    |_| Ok(()),
                )
                .await?;
            anyhow::Ok(Diagnostics::check(faults)?)
        };
        try_join_all(needed.into_iter().map(run)).await?;
    }
}

fn needs_unread_var(fault: &crate::error::Diagnostic) -> bool {
    fault.message().contains(crate::template::UNREAD_VAR)
}

fn finish(blueprint: &Blueprint, result: evaluate::Evaluation) -> Result<Desired> {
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
