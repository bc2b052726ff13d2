//! Moves the options that most addons share to `defaults`.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::draft::{AddonDraft, duration_text};
use crate::blueprint::Options;

/// Returns `defaults`, and leaves each addon only the options in which it differs from them.
pub(super) fn hoist(addons: &mut [AddonDraft]) -> Map<String, Value> {
    let built_in = Options::default();
    let mut inherited = json!(built_in);
    inherited["timeout"] = duration_text(built_in.timeout).into();
    inherited["onRemove"] = "uninstall".into();

    let mut votes = IndexMap::<String, IndexMap<Value, usize>>::new();
    for (name, value) in addons.iter().flat_map(|addon| &addon.options) {
        let tally = votes.entry(name.clone()).or_default();
        *tally.entry(value.clone()).or_default() += 1;
    }
    let mut defaults = Map::new();
    for (name, tally) in votes {
        // An addon that says nothing must not inherit what the others say.
        let is_set_by_all = tally.values().sum::<usize>() == addons.len();
        let majority = tally
            .into_iter()
            .find(|(_, count)| count * 2 > addons.len());
        if let Some((value, _)) =
            majority.filter(|(value, _)| is_set_by_all && inherited[&name] != *value)
        {
            inherited[&name] = value.clone();
            defaults.insert(name, value);
        }
    }
    for addon in addons {
        addon
            .options
            .retain(|name, value| inherited[name] != *value);
    }
    defaults
}
