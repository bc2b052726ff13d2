//! The cluster entries of an imported blueprint, and the selectors that choose among them.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::draft::{AddonDraft, ClusterDraft, KubeContext, Note, quoted, without_blanks};
use super::names;

/// The label that holds an entry's own name, since overrides select by labels.
const LABEL: &str = "cluster";

pub(super) struct Clusters(IndexMap<ClusterDraft, NamedCluster>);

struct NamedCluster {
    name: String,
    /// By addon.
    values_from: Map<String, Value>,
}

impl Clusters {
    pub fn of(addons: &[AddonDraft]) -> Self {
        let (mut clusters, mut taken) = (IndexMap::new(), HashSet::new());
        for AddonDraft { cluster, .. } in addons {
            let entry = || {
                let is_twin =
                    |it: &AddonDraft| it.cluster.name == cluster.name && it.cluster != *cluster;
                // A cloud's context is a path or an ARN, with the cluster's name at its end.
                let context = cluster.context.name().and_then(|it| it.rsplit('/').next());
                let wanted = match (&cluster.name, context) {
                    (Some(name), Some(context)) if addons.iter().any(is_twin) => {
                        format!("{name}-{context}")
                    }
                    (name, _) => name.as_deref().or(context).unwrap_or("default").to_owned(),
                };
                NamedCluster {
                    name: names::reserve_valid(&wanted, &mut taken),
                    values_from: Map::new(),
                }
            };
            clusters.entry(cluster.clone()).or_insert_with(entry);
        }
        Self(clusters)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn name(&self, cluster: &ClusterDraft) -> &str {
        &self.0[cluster].name
    }

    /// Gives a cluster its own list for an addon's `valuesFrom`, and returns the template that reads it.
    pub fn hold_values_from(
        &mut self,
        cluster: &ClusterDraft,
        addon: &str,
        sources: Value,
    ) -> String {
        self.0[cluster].values_from.insert(addon.into(), sources);
        format!("${{{{ vars.valuesFrom[\"{addon}\"] }}}}")
    }

    /// `spec.clusters`, which is empty if all goes to the current context.
    pub fn entries(&self) -> Vec<Value> {
        if self.0.keys().all(|it| *it == ClusterDraft::default()) {
            return Vec::new();
        }
        let entry = |(cluster, it): (&ClusterDraft, &NamedCluster)| {
            Value::from(without_blanks(json!({
                "name": it.name,
                "kubeContext": cluster.context.name(),
                "labels": (self.count() > 1).then(|| json!({LABEL: it.name})),
                "vars": without_blanks(json!({"valuesFrom": it.values_from})),
            })))
        };
        self.0.iter().map(entry).collect()
    }

    /// A listed entry never falls back on the current context.
    pub fn note(&self) -> Option<Note> {
        let lacks_context = |it: &ClusterDraft| it.context == KubeContext::Current;
        let names = quoted(
            self.0
                .keys()
                .filter(|it| lacks_context(it))
                .map(|it| self.name(it)),
        );
        (!names.is_empty() && !self.entries().is_empty()).then(|| {
            Note::Remark(format!(
                "these clusters need a `kubeContext`, or `--context` on each run: {names}"
            ))
        })
    }
}

pub(super) fn selector_for(names: &[&str]) -> String {
    match names {
        [only] => format!("{LABEL}={only}"),
        _ => format!("{LABEL} in ({})", names.join(", ")),
    }
}

pub(super) fn selector_for_others_than(names: &[&str]) -> String {
    match names {
        [only] => format!("{LABEL}!={only}"),
        _ => format!("{LABEL} notin ({})", names.join(", ")),
    }
}
