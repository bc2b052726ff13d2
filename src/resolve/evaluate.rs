//! Evaluates a whole blueprint for one cluster: variables, then namespaces, addons and their order.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use super::addon::{self, EvaluatedAddon};
use super::fields::FieldReader;
use super::sources::{CheckedSource, InputCache, ReadMode};
use super::values::AddonValues;
use super::{Addon, Demand, Desired, Namespace, Overrides};
use crate::blueprint::names::{NamespaceName, Valid, strings};
use crate::blueprint::{Blueprint, ClusterEntry, Vertex, order};
use crate::error::Diagnostic;
use crate::template::{ClusterFacts, Scope, Vars};
use crate::values::Input;

/// The result of an evaluation. With any fault, `desired` is only good for finding more.
pub struct Evaluation {
    pub desired: Desired,
    pub faults: Vec<Diagnostic>,
    /// What templates saw outside any addon.
    pub scope: Scope,
    /// The values of addons that are too faulty to be in `desired`.
    pub faulty_values: Vec<AddonValues>,
    /// The commands of `varsFrom` that have not run, so that their variables are unread.
    pub pending_commands: Vec<CheckedSource>,
}

/// Faults of the blueprint's are in the result. An error is one of reading the cluster.
pub async fn evaluate(
    blueprint: &Blueprint,
    cluster: &ClusterEntry,
    overrides: &Overrides,
    inputs: &InputCache,
    mode: &mut ReadMode<'_>,
    demand: Demand<'_>,
) -> Result<Evaluation> {
    let mut fields = with_vars(blueprint, cluster, overrides, inputs, mode).await?;
    let scope = fields.scope.clone();
    let (mut desired, mut faulty_values) = (Desired::default(), Vec::new());
    // Without all of its variables, every use of one would be reported too.
    if fields.faults.is_empty() {
        desired.namespaces = namespaces(&mut fields);
        desired.sops_files = std::mem::take(&mut fields.sops_files);
        for state in addons(overrides, demand, &mut fields) {
            match state {
                EvaluatedAddon::Enabled(addon) => desired.addons.push(*addon),
                EvaluatedAddon::Disabled(addon) => desired.disabled.push(addon),
                EvaluatedAddon::Faulty(values) => faulty_values.extend(values),
            }
        }
        fields.faults.extend(shared_releases(&desired.addons));
    }
    Ok(Evaluation {
        desired,
        faults: fields.faults,
        scope,
        faulty_values,
        pending_commands: fields.pending_commands,
    })
}

async fn with_vars<'a>(
    blueprint: &'a Blueprint,
    cluster: &'a ClusterEntry,
    overrides: &Overrides,
    inputs: &'a InputCache,
    mode: &mut ReadMode<'_>,
) -> Result<FieldReader<'a>> {
    let scope_of = |mut vars: Vars| -> Result<Scope, Diagnostic> {
        overrides
            .vars
            .iter()
            .try_for_each(|var| var.add_to(&mut vars))?;
        let facts = ClusterFacts {
            name: cluster.name.clone(),
            labels: cluster.labels.clone(),
            annotations: cluster.annotations.clone(),
        };
        Ok(Scope::new(vars, facts, &blueprint.secrets))
    };
    // The items of `varsFrom` may use every variable that does not itself come from one.
    let mut inline = Vars::default();
    let mut maps = blueprint.vars_for(cluster).flat_map(|layer| &layer.inline);
    maps.try_for_each(|map| inline.add(map))?;
    let mut fields = FieldReader {
        scope: scope_of(inline)?,
        blueprint,
        cluster,
        inputs,
        object_secrets: Vec::new(),
        secret_settings: Vec::new(),
        sops_files: Vec::new(),
        pending_commands: Vec::new(),
        faults: Vec::new(),
    };
    let mut layers = blueprint.vars_for(cluster);
    if layers.any(|layer| layer.from.node().is_some()) {
        let mut vars = Vars::default();
        for layer in blueprint.vars_for(cluster) {
            for source in fields.sources(&layer.from, &blueprint.lock_namespace) {
                // It runs only once one of its variables turns out to be needed.
                if source.pending_command(inputs).is_some() {
                    source.add_unread(&mut vars);
                    fields.pending_commands.push(source);
                    continue;
                }
                let (passed_over, add) =
                    (mode.passed_over(), |input: &Input| input.add_to(&mut vars));
                inputs
                    .read_each(std::slice::from_ref(&source), mode, &mut fields.faults, add)
                    .await?;
                if mode.passed_over() > passed_over {
                    source.add_unread(&mut vars);
                } else if source.is_opaque() {
                    vars.add_stand_ins();
                }
                fields.sops_files.extend(source.sops_file().map(Into::into));
            }
            layer.inline.iter().try_for_each(|map| vars.add(map))?;
        }
        fields.scope = scope_of(vars)?;
    }
    Ok(fields)
}

fn namespaces(fields: &mut FieldReader) -> Vec<Namespace> {
    let mut merged = IndexMap::<String, Namespace>::new();
    for written in &fields.blueprint.namespaces {
        let name = fields.note(fields.evaluate::<Valid<NamespaceName>>(&written.name.node));
        let labels = fields.read(&written.labels).unwrap_or_default().value;
        let annotations = fields.read(&written.annotations).unwrap_or_default().value;
        let Some(name) = name else { continue };
        fields.check_scope(&name, &name.span);
        let namespace = merged.entry(name.to_string()).or_default();
        namespace.name = name.value.into();
        namespace.labels.extend(strings(labels));
        namespace.annotations.extend(strings(annotations));
    }
    merged.into_values().collect()
}

/// Every addon, each after its dependencies.
fn addons(
    overrides: &Overrides,
    demand: Demand<'_>,
    fields: &mut FieldReader,
) -> Vec<EvaluatedAddon> {
    let entries = &fields.blueprint.addons;
    let mut sets = HashMap::<_, Vec<_>>::new();
    for set in overrides.sets(fields.blueprint) {
        if let Some((name, set)) = fields.note(set) {
            sets.entry(name).or_default().push(set);
        }
    }
    let (mut states, mut dependencies) = (Vec::new(), Vec::new());
    let mut enabled = HashSet::new();
    for entry in entries {
        let sets = sets.remove(entry.name.as_str()).unwrap_or_default();
        let (state, names) = addon::evaluate(entry, sets, demand, fields);
        if let EvaluatedAddon::Enabled(_) = state {
            enabled.insert(&entry.name);
        }
        states.push(Some(state));
        dependencies.push(names);
    }
    let vertices: Vec<Vertex> = (entries.iter().zip(&dependencies))
        .map(|(entry, names)| (entry.name.as_str(), names.as_slice()))
        .collect();
    let ordered = order(&vertices, &mut fields.faults)
        .into_iter()
        .filter_map(|at| {
            let mut state = states[at].take()?;
            if let EvaluatedAddon::Enabled(addon) = &mut state {
                let names: IndexSet<_> = dependencies[at].iter().map(|name| &name.value).collect();
                let names = names.into_iter().filter(|name| enabled.contains(name));
                addon.depends_on = names.cloned().collect();
            }
            Some(state)
        });
    ordered.collect()
}

/// Two addons on one release would overwrite each other on every apply.
fn shared_releases(addons: &[Addon]) -> Vec<Diagnostic> {
    let mut holders = HashMap::new();
    let clashes = addons.iter().filter_map(|addon| {
        let (name, release) = (&addon.name, addon.release().to_string());
        let other = holders.insert(release.clone(), name)?;
        let message = format!("`{other}` and `{name}` are both the release {release}");
        let hint = "give one of them another `releaseName` or `namespace`";
        Some(Diagnostic::new(message).at(&addon.span).hint(hint))
    });
    clashes.collect()
}
