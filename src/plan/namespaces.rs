//! Plans the labels and annotations of `spec.namespaces`.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::{Facts, Goal, all};
use crate::object::managed_fields::owned_fields;
use crate::object::{Detail, Object, ObjectId};
use crate::resolve::Namespace;

#[derive(Debug)]
pub struct NamespaceChange {
    pub is_new: bool,
    /// By `labels.KEY` or `annotations.KEY`. `None` takes off what the blueprint no longer lists.
    pub settings: BTreeMap<String, Option<String>>,
    /// To be applied under the owner's own field manager.
    pub object: Object,
}

/// With a selection, only the namespaces that the selected addons are in count.
pub fn changes(goal: Goal<'_>, facts: &Facts<'_>) -> Result<Vec<NamespaceChange>> {
    let (selection, manager) = (&goal.intent.selection, goal.site.owner.slug());
    let is_whole =
        !goal.wants_nothing() && selection.only.is_empty() && selection.selector.is_none();
    let counts = |name: &str| is_whole || goal.selected().any(|addon| addon.namespace == name);
    let wanted = goal.desired.namespaces.iter().filter(|it| counts(&it.name));
    let changes = all(wanted.map(|it| change(facts, it, &manager)))?;
    Ok(changes.into_iter().flatten().collect())
}

fn change(facts: &Facts<'_>, wanted: &Namespace, manager: &str) -> Result<Option<NamespaceChange>> {
    let Namespace {
        name,
        labels,
        annotations,
    } = wanted;
    let id = ObjectId::of_namespace(name);
    let read = facts.live_by_id(&id, Detail::Metadata)?.clone();
    let live = read.known(format_args!("namespace {name}"))?;
    let (is_new, live) = (live.is_none(), live.map(|it| it.value).unwrap_or_default());
    let mut settings = BTreeMap::new();
    for (section, entries) in [("labels", labels), ("annotations", annotations)] {
        let unset = entries
            .iter()
            .filter(|(key, value)| live["metadata"][section][key] != **value);
        settings
            .extend(unset.map(|(key, value)| (format!("{section}.{key}"), Some(value.clone()))));
        let owned = owned_fields(&live, manager)
            .filter_map(|set| set["f:metadata"][format!("f:{section}")].as_object())
            .flatten();
        let unlisted = owned
            .filter_map(|(field, _)| field.strip_prefix("f:"))
            .filter(|key| !entries.contains_key(*key));
        settings.extend(unlisted.map(|key| (format!("{section}.{key}"), None)));
    }
    if !is_new && settings.is_empty() {
        return Ok(None);
    }
    let value = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels, "annotations": annotations}});
    Ok(Some(NamespaceChange {
        is_new,
        settings,
        object: Object::with_id(id, value),
    }))
}
