//! Plans the labels and annotations of `spec.namespaces`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::json;

use crate::cluster::{Apis, Cluster, Object, owned_fields};
use crate::resolve::Namespace;

/// A namespace to create, or whose metadata to set.
#[derive(Debug)]
pub struct NamespaceChange {
    pub is_new: bool,
    /// By `labels.KEY` or `annotations.KEY`. `None` takes off what the blueprint no longer lists.
    pub settings: BTreeMap<String, Option<String>>,
    /// To be applied under the owner's own field manager.
    pub object: Object,
}

pub async fn plan(
    cluster: &Cluster,
    wanted: &Namespace,
    manager: &str,
) -> Result<Option<NamespaceChange>> {
    let Namespace {
        name,
        labels,
        annotations,
    } = wanted;
    let live = cluster
        .namespace(name)
        .await
        .with_context(|| format!("cannot read namespace {name}"))?;
    let is_new = live.is_none();
    let live = live.unwrap_or_default();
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
    let apis: &Apis = &*cluster.apis().await?;
    Ok(
        Object::new(value, name, apis).map(|object| NamespaceChange {
            is_new,
            settings,
            object,
        }),
    )
}
