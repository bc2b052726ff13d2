//! Names that are valid and distinct.

use std::collections::{HashMap, HashSet};

use super::clusters::Clusters;
use super::draft::AddonDraft;

/// Leaves room for a number within the 63 characters of a name.
const MAX_STEM: usize = 58;

/// `wanted`, or if that is taken, `wanted` with a number.
pub(super) fn reserve(wanted: &str, separator: char, taken: &mut HashSet<String>) -> String {
    let (mut name, mut number) = (wanted.to_owned(), 1);
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{wanted}{separator}{number}");
    }
    name
}

/// A name for an addon or a cluster that is as near to `text` as the rules allow.
pub(super) fn reserve_valid(text: &str, taken: &mut HashSet<String>) -> String {
    let is_forbidden = |c: char| !c.is_ascii_alphanumeric() && !"._".contains(c);
    let mut name = text.replace(is_forbidden, "-");
    name.truncate(MAX_STEM);
    match name.trim_matches(['-', '.', '_']) {
        "" => reserve("unnamed", '-', taken),
        name => reserve(name, '-', taken),
    }
}

/// Each addon's name, which is distinct on its cluster. Those that want the same one get their namespace before it.
pub(super) fn of_addons(addons: &[AddonDraft], clusters: &Clusters) -> Vec<String> {
    // `web-staging` and `web-prod` are one addon.
    let stem = |addon: &AddonDraft| {
        let (name, cluster) = (addon.name.as_str(), clusters.name(&addon.cluster));
        let bare = (name.strip_suffix(&format!("-{cluster}")))
            .or(name.strip_prefix(&format!("{cluster}-")));
        bare.filter(|_| clusters.count() > 1)
            .unwrap_or(name)
            .to_owned()
    };
    let (mut seen, mut contested) = (HashSet::new(), HashSet::new());
    for addon in addons {
        if !seen.insert((&addon.cluster, stem(addon))) {
            contested.insert(stem(addon));
        }
    }
    let mut taken = HashMap::<_, HashSet<_>>::new();
    let name = |addon: &AddonDraft| {
        let (stem, taken) = (stem(addon), taken.entry(addon.cluster.clone()).or_default());
        match &addon.namespace {
            Some(namespace) if contested.contains(&stem) => {
                reserve_valid(&format!("{namespace}-{stem}"), taken)
            }
            _ => reserve_valid(&stem, taken),
        }
    };
    addons.iter().map(name).collect()
}
