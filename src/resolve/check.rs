//! Checks a blueprint for each of its clusters with no network, and says what that leaves open.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::sources::{InputCache, ReadMode};
use super::{Addon, Demand, Overrides, evaluate};
use crate::blueprint::part::AddonPart;
use crate::blueprint::{Blueprint, ClusterEntry};
use crate::chart::{Chart, Manifests, Reference, Store};
use crate::error::{Diagnostic, Diagnostics};

/// What checking found. Each thing is there once, however many clusters and addons share it.
#[derive(Debug, Default)]
pub struct Findings {
    /// What would make a command fail.
    pub faults: Vec<Diagnostic>,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<Diagnostic>,
    /// What could not be checked offline, and why.
    pub unchecked: Vec<String>,
}

pub async fn check(
    blueprint: &Blueprint,
    clusters: &[&ClusterEntry],
    overrides: &Overrides,
    store: &Store,
) -> Result<Findings> {
    let mut checker = Checker {
        store,
        inputs: InputCache(blueprint.inputs.clone()),
        charts: HashMap::new(),
        warnings: likely_mistakes(blueprint, clusters),
        unread: Vec::new(),
        not_downloaded: IndexSet::new(),
    };
    let mut faults = IndexMap::new();
    for cluster in clusters {
        for fault in checker.cluster(blueprint, cluster, overrides).await? {
            let (_, seen_on) = faults
                .entry(fault.identity())
                .or_insert((fault, IndexSet::new()));
            seen_on.insert(cluster.name.as_str());
        }
    }
    let faults = faults.into_values().map(|(fault, on)| {
        let names: Vec<_> = on.into_iter().collect();
        match names.len() {
            count if count == clusters.len() => fault,
            1 => fault.hint(format!("this error is only on the cluster {}", names[0])),
            _ => fault.hint(format!(
                "this error is only on the clusters {}",
                some_of(&names)
            )),
        }
    });

    let mut unchecked: IndexSet<_> = checker.unread.into_iter().collect();
    if !checker.not_downloaded.is_empty() {
        let names: Vec<_> = checker.not_downloaded.iter().map(String::as_str).collect();
        let names = some_of(&names);
        unchecked.insert(format!(
            "the chart or manifests of {names}, not yet downloaded"
        ));
    }
    Ok(Findings {
        faults: faults.collect(),
        warnings: Diagnostics::distinct(checker.warnings).0,
        unchecked: unchecked.into_iter().collect(),
    })
}

fn some_of(names: &[&str]) -> String {
    const SHOWN: usize = 8;
    match names.split_at_checked(SHOWN) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

struct OfflineChart {
    chart: Arc<Chart>,
    defaults: Value,
}

type Lookup = Result<Option<Rc<OfflineChart>>, Diagnostic>;

struct Checker<'a> {
    store: &'a Store,
    inputs: InputCache,
    charts: HashMap<Reference, Lookup>,
    warnings: Vec<Diagnostic>,
    unread: Vec<String>,
    not_downloaded: IndexSet<String>,
}

impl Checker<'_> {
    async fn cluster(
        &mut self,
        blueprint: &Blueprint,
        cluster: &ClusterEntry,
        overrides: &Overrides,
    ) -> Result<Vec<Diagnostic>> {
        let mode = &mut ReadMode::Offline(&mut self.unread);
        let result = evaluate::evaluate(
            blueprint,
            cluster,
            overrides,
            &self.inputs,
            mode,
            Demand::Everything,
        )
        .await?;
        let mut faults = result.faults;
        self.unread.extend(
            result
                .pending_commands
                .iter()
                .map(|it| format!("the output of the command at {}", it.span)),
        );
        faults.extend(result.scope.check_vars());
        for values in &result.faulty_values {
            values
                .layers(&mut ReadMode::Offline(&mut self.unread), &mut faults)
                .await?;
        }
        for addon in &result.desired.addons {
            self.addon(addon, &mut faults).await?;
        }
        let places = faults
            .extract_if(.., |it| super::needs_unread_var(it))
            .filter_map(|it| it.span().cloned());
        self.unread
            .extend(places.map(|span| format!("{span}, which uses a variable from there")));
        Ok(faults)
    }

    async fn addon(&mut self, addon: &Addon, faults: &mut Vec<Diagnostic>) -> Result<()> {
        // The machine that applies may have other programs than this one.
        let scripts = addon
            .hooks
            .iter()
            .chain(addon.removal.hooks.iter().flatten())
            .filter(|it| !it.is_on_path());
        faults.extend(scripts.filter_map(|it| it.program().err()));
        let known = (self.unread.len(), faults.len());
        let mut mode = ReadMode::Offline(&mut self.unread);
        let layers = addon.values.layers(&mut mode, faults).await?;
        let is_whole = (self.unread.len(), faults.len()) == known;
        match self.chart(&addon.chart).await {
            Ok(Some(offline)) => match layers.finish(Some(&offline.defaults)) {
                Ok(merged) => {
                    let is_known = |key: &str| reads_key(&offline.chart, key);
                    self.warnings
                        .extend(merged.likely_typos(&offline.defaults, is_known));
                }
                // A patch may well be aimed at a layer that is missing here.
                Err(fault) => faults.extend(is_whole.then_some(fault)),
            },
            Ok(None) if is_local(&addon.chart) => {}
            Ok(None) => _ = self.not_downloaded.insert(addon.name.clone()),
            Err(fault) => faults.push(fault.or_at(&addon.span)),
        }
        Ok(())
    }

    async fn chart(&mut self, reference: &Reference) -> Lookup {
        if let Some(lookup) = self.charts.get(reference) {
            return lookup.clone();
        }
        let lookup = async {
            self.store.check(reference).await?;
            let Some(chart) = self.store.offline(reference) else {
                return Ok(None);
            };
            let defaults = chart.defaults()?;
            Ok(Some(Rc::new(OfflineChart { chart, defaults })))
        };
        let lookup = lookup.await.map_err(Diagnostic::from_error);
        self.charts.insert(reference.clone(), lookup.clone());
        lookup
    }
}

fn is_local(reference: &Reference) -> bool {
    matches!(
        reference,
        Reference::Manifests(Manifests::Path(_) | Manifests::Objects(_))
    )
}

/// Looks for the key with what may follow it, or `replicaCoun` would be found in `replicaCount`.
fn reads_key(chart: &Chart, key: &str) -> bool {
    let mut ends = " .:|)}\"\r\n".chars();
    chart.mentions(key) && ends.any(|end| chart.mentions(&format!("{key}{end}")))
}

/// What is allowed, but leads nowhere.
fn likely_mistakes(blueprint: &Blueprint, clusters: &[&ClusterEntry]) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    if blueprint.addons.is_empty() {
        let warning = Diagnostic::new("the blueprint has no addons");
        warnings.push(warning.hint("applying it removes all that it owns"));
    }
    for cluster in clusters {
        if cluster.listed && cluster.kube_context.is_none() && cluster.uid.is_none() {
            let message = format!(
                "the cluster `{}` has neither `kubeContext` nor `uid`",
                cluster.name
            );
            warnings.push(Diagnostic::new(message).hint("it can be reached only with `--context`"));
        }
    }
    for addon in blueprint.addons.iter().filter(|addon| !addon.faulty) {
        let mut parts = addon.all_parts();
        let is_for_removal =
            |part: &AddonPart| part.on_remove.node().is_some() || part.hooks.node().is_some();
        if parts
            .all(|part| part.chart.is_none() && part.manifest.is_none() && !is_for_removal(part))
        {
            let names = blueprint.addons.iter().map(|other| other.name.as_str());
            let name = &addon.name;
            let warning = Diagnostic::new(format!("no file gives `{name}` a chart or a manifest"));
            let others = names.filter(|other| other != name);
            warnings.push(warning.at(&addon.span).suggest(name, others));
        }
    }
    for (at, stage) in blueprint.stages.iter().enumerate() {
        match blueprint
            .clusters
            .iter()
            .filter(|it| it.stage == Some(at))
            .count()
        {
            0 => warnings.push(stage.has_no_cluster()),
            all if stage.max_failures(all) >= all && at + 1 < blueprint.stages.len() => {
                let warning = Diagnostic::new(format!(
                    "the rollout goes on even if every cluster of the stage `{}` fails",
                    **stage.name
                ));
                warnings.push(warning.at(&stage.name.span).hint("lower its `maxFailures`"));
            }
            _ => {}
        }
    }
    // A base's overrides may be for the clusters of others, and so may those of a file with none.
    if blueprint.clusters.iter().any(|cluster| cluster.listed) {
        let own_file = blueprint.path.display().to_string();
        let overrides = blueprint.addons.iter().flat_map(|addon| &addon.overrides);
        let idle = overrides
            .flat_map(|part| &part.cluster_selector)
            .filter(|selector| {
                let matches = |cluster: &ClusterEntry| selector.matches(&cluster.labels);
                selector.span.source().name() == own_file && !blueprint.clusters.iter().any(matches)
            });
        warnings.extend(idle.map(|selector| {
            Diagnostic::new("this override matches none of the clusters").at(&selector.span)
        }));
    }
    warnings
}
