//! Names that are valid and distinct.

use std::collections::{HashMap, HashSet};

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

/// Each addon's name. Those that want the same one get their namespace before it.
pub(super) fn of_addons(addons: &[AddonDraft]) -> Vec<String> {
    let mut wanted = HashMap::<&str, usize>::new();
    for addon in addons {
        *wanted.entry(&addon.name).or_default() += 1;
    }
    let mut taken = HashSet::new();
    let name = |addon: &AddonDraft| match &addon.namespace {
        Some(namespace) if wanted[addon.name.as_str()] > 1 => {
            reserve_valid(&format!("{namespace}-{}", addon.name), &mut taken)
        }
        _ => reserve_valid(&addon.name, &mut taken),
    };
    addons.iter().map(name).collect()
}
