//! What becomes of objects that leave a release.

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::Value;

use crate::cluster::{Cluster, Detail, Live, Object, Request};
use crate::helm::ReleaseName;
use crate::patch::{ObjectId, holds_data};
use crate::release::holder;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fate {
    Deleted,
    /// It holds data, or the passwords to data. Only `--purge` deletes it.
    Precious,
    /// The chart or a person marked it to be kept.
    Marked,
    /// Another release has taken it over.
    Held(ReleaseName),
}

/// The fate of each leaving object that exists, and of the claims that its StatefulSets made.
pub async fn fates(
    cluster: &Cluster,
    release: &ReleaseName,
    leaving: &[&Object],
) -> Result<Vec<(ObjectId, Fate)>> {
    let sets = leaving
        .iter()
        .filter(|object| object.is("apps", "StatefulSet"));
    let (snapshot, claims) = tokio::try_join!(
        cluster.read(leaving.iter().copied(), Detail::Metadata),
        try_join_all(sets.map(|set| claims_of(cluster, set))),
    )?;
    let mut fates = Vec::new();
    for object in leaving {
        let live = match snapshot.get(&object.id) {
            Live::Present(live) => live,
            Live::Unknown(_) => Value::Null,
            Live::Missing => continue,
        };
        let fate = match holder(&live).filter(|holder| holder != release) {
            Some(other) => Fate::Held(other),
            None if holds_data(&object.id) => Fate::Precious,
            None if Object::is_marked_keep(&object.value) || Object::is_marked_keep(&live) => {
                Fate::Marked
            }
            None => Fate::Deleted,
        };
        fates.push((object.id.clone(), fate));
    }
    for (set, claims) in claims {
        let is_held = fates
            .iter()
            .any(|(id, fate)| id == set && matches!(fate, Fate::Held(_) | Fate::Marked));
        fates.extend(
            claims
                .into_iter()
                .filter(|_| !is_held)
                .map(|claim| (claim, Fate::Precious)),
        );
    }
    if fates
        .iter()
        .any(|(id, fate)| is_volume(id) && *fate == Fate::Precious)
    {
        let secrets = fates
            .iter_mut()
            .filter(|(id, fate)| id.is_secret() && !matches!(fate, Fate::Held(_)));
        secrets.for_each(|(_, fate)| *fate = Fate::Precious);
    }
    Ok(fates)
}

pub(super) fn is_volume(id: &ObjectId) -> bool {
    id.group.is_empty()
        && matches!(
            id.kind.as_str(),
            "PersistentVolumeClaim" | "PersistentVolume"
        )
}

async fn claims_of<'a>(
    cluster: &Cluster,
    set: &'a Object,
) -> Result<(&'a ObjectId, Vec<ObjectId>)> {
    let templates = set.value["spec"]["volumeClaimTemplates"]
        .as_array()
        .into_iter()
        .flatten();
    let prefixes: Vec<_> = templates
        .filter_map(|template| {
            Some(format!(
                "{}-{}-",
                template["metadata"]["name"].as_str()?,
                set.id.name
            ))
        })
        .collect();
    let Some(namespace) = set.id.namespace.as_ref().filter(|_| !prefixes.is_empty()) else {
        return Ok((&set.id, Vec::new()));
    };
    let request = Request::get(format!(
        "/api/v1/namespaces/{namespace}/persistentvolumeclaims"
    ));
    let claims: Vec<Value> = cluster.list(request, Detail::Metadata).await?;
    let is_ours = |name: &&str| {
        prefixes.iter().any(|prefix| {
            name.strip_prefix(prefix)
                .is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
        })
    };
    let names = claims
        .iter()
        .filter_map(|claim| claim["metadata"]["name"].as_str())
        .filter(is_ours);
    let id = |name: &str| ObjectId {
        group: String::new(),
        kind: "PersistentVolumeClaim".into(),
        namespace: Some(namespace.clone()),
        name: name.into(),
    };
    Ok((&set.id, names.map(id).collect()))
}
