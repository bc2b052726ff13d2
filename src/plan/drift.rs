//! Finds live objects that are missing, or differ in a field that their release sets.

use std::collections::BTreeSet;

use anyhow::Result;
use base64::prelude::*;
use futures::future::try_join_all;
use rayon::prelude::*;
use serde_json::Value;

use super::compare::{Difference, differences};
use crate::blueprint::IgnoreDrift;
use crate::cluster::{Cluster, Crd, Detail, Health, Live, Object, Request, Snapshot, owned_fields};
use crate::helm::ReleaseName;
use crate::patch::ObjectId;
use crate::release::{HELM_MANAGER, holder, ownership};

/// One object that is not as released.
#[derive(Debug, Clone)]
pub struct Drift {
    pub id: ObjectId,
    /// None if the whole object is missing.
    pub differences: Vec<Difference>,
    /// What to apply as Helm to put it right. `None` for a CRD from `crds/`, which is applied as a CRD.
    pub remedy: Option<Object>,
}

/// A release whose stored objects are held against the cluster.
#[derive(Debug, Clone, Copy)]
pub struct Subject<'a> {
    pub release: &'a ReleaseName,
    pub objects: &'a [Object],
    pub ignore: &'a [IgnoreDrift],
}

/// What was found for one subject.
#[derive(Debug, Default)]
pub struct Findings {
    pub drift: Vec<Drift>,
    /// Objects that could not be read, and why.
    pub unchecked: Vec<String>,
}

/// A difference seen locally, which the server has yet to confirm.
struct Suspicion {
    remedy: Object,
    live: Option<Value>,
    differences: Vec<Difference>,
}

/// Reads all the subjects' objects together and compares them here. The server is asked only about what differs.
pub async fn find_drift(cluster: &Cluster, subjects: &[Subject<'_>]) -> Result<Vec<Findings>> {
    let all = || subjects.iter().flat_map(|subject| subject.objects);
    let (snapshot, touched_crds) = tokio::try_join!(
        cluster.read(all().filter(|object| !Crd::is(&object.id)), Detail::Whole),
        read_touched_crds(
            cluster,
            all().filter(|object| Crd::is(&object.id)).collect()
        ),
    )?;
    let live = |object: &Object| match &touched_crds {
        _ if !Crd::is(&object.id) => Some(snapshot.get(&object.id)),
        (touched, snapshot) => touched
            .contains(&object.id)
            .then(|| snapshot.get(&object.id)),
    };
    let suspected: Vec<_> = subjects
        .par_iter()
        .map(|subject| suspect(subject, &live))
        .collect();
    try_join_all(suspected.into_iter().map(|(suspicions, unchecked)| async {
        let drift = try_join_all(
            suspicions
                .into_iter()
                .map(|suspicion| confirm(cluster, suspicion)),
        )
        .await?;
        Ok(Findings {
            drift: drift.into_iter().flatten().collect(),
            unchecked,
        })
    }))
    .await
}

/// Whoever changes a field takes it from Helm, so a CRD whose fields are all still Helm's needs no download.
async fn read_touched_crds(
    cluster: &Cluster,
    crds: Vec<&Object>,
) -> Result<(BTreeSet<ObjectId>, Snapshot)> {
    let metadata = cluster.read(crds.iter().copied(), Detail::Metadata).await?;
    let is_intact = |crd: &Object| {
        let Some(live) = metadata.get(&crd.id).present() else {
            return false;
        };
        let head = Object {
            id: crd.id.clone(),
            value: serde_json::json!({"metadata": crd.value["metadata"]}),
        };
        differences(&head, &live).is_empty()
            && holder(&live).is_some()
            && owns_spec(&live, &crd.value, HELM_MANAGER)
    };
    let touched: Vec<_> = crds.into_iter().filter(|crd| !is_intact(crd)).collect();
    let snapshot = cluster.read(touched.iter().copied(), Detail::Whole).await?;
    Ok((
        touched.into_iter().map(|crd| crd.id.clone()).collect(),
        snapshot,
    ))
}

/// Whether `manager` holds every field of the live object's `spec` that `wanted` sets.
pub(super) fn owns_spec(live: &Value, wanted: &Value, manager: &str) -> bool {
    fn owns(sets: &[&Value], wanted: &Value) -> bool {
        wanted
            .as_object()
            .into_iter()
            .flatten()
            .all(|(key, field)| {
                let below: Vec<_> = sets
                    .iter()
                    .filter_map(|set| set.get(format!("f:{key}")))
                    .collect();
                let is_unset = field.is_null()
                    || field == false
                    || field.as_array().is_some_and(Vec::is_empty);
                is_unset || key == "caBundle" || (!below.is_empty() && owns(&below, field))
            })
    }
    owns(
        &Vec::from_iter(owned_fields(live, manager).filter_map(|set| set.get("f:spec"))),
        &wanted["spec"],
    )
}

fn suspect(
    subject: &Subject<'_>,
    live: &impl Fn(&Object) -> Option<Live>,
) -> (Vec<Suspicion>, Vec<String>) {
    let (mut suspicions, mut unchecked) = (Vec::new(), Vec::new());
    for object in subject.objects {
        let exempt = exempt_places(subject.ignore, object, &subject.release.namespace);
        let Some(live) = live(object).filter(|_| !exempt.contains(&"")) else {
            continue;
        };
        if object.is("batch", "Job")
            && matches!(
                Health::of(&object.id, &live),
                Health::Ready | Health::Failed(_)
            )
        {
            continue;
        }
        match live {
            Live::Unknown(why) => {
                unchecked.push(format!("{} was not checked for drift: {why}", object.id))
            }
            Live::Missing => suspicions.push(Suspicion {
                remedy: as_applied(object, subject.release),
                live: None,
                differences: Vec::new(),
            }),
            Live::Present(live)
                if holder(&live).is_some_and(|holder| holder != *subject.release) => {}
            Live::Present(live) => {
                let remedy = as_applied(object, subject.release);
                let mut suspicion = Suspicion {
                    differences: differences(&remedy, &live),
                    remedy,
                    live: Some(live),
                };
                suspicion.excuse(|place| is_exempt(object, &exempt, place));
                if !suspicion.differences.is_empty() {
                    suspicions.push(suspicion);
                }
            }
        }
    }
    (suspicions, unchecked)
}

pub(super) fn exempt_places<'a>(
    ignore: &'a [IgnoreDrift],
    object: &Object,
    namespace: &str,
) -> Vec<&'a str> {
    let rules = ignore.iter().filter(|rule| {
        rule.target
            .as_ref()
            .is_none_or(|target| target.matches(&object.value, namespace))
    });
    rules
        .flat_map(|rule| &rule.paths)
        .map(String::as_str)
        .collect()
}

/// Exempt by the user's rules, or because a controller fills the field in.
pub(super) fn is_exempt(object: &Object, exempt: &[&str], place: &str) -> bool {
    let is_under = |parent: &str| {
        place
            .strip_prefix(parent)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    exempt.iter().copied().any(is_under)
        || (place.ends_with("/caBundle") && !place.starts_with("/data/"))
        || (is_under("/rules") && object.value["aggregationRule"].is_object())
}

/// The stored object with what Helm and the server add: the holder, and a Secret's text as data.
fn as_applied(object: &Object, release: &ReleaseName) -> Object {
    let mut applied = object.clone();
    json_patch::merge(&mut applied.value, &ownership(release));
    if object.is_secret()
        && let Some(Value::Object(texts)) = applied
            .value
            .as_object_mut()
            .and_then(|secret| secret.shift_remove("stringData"))
    {
        let encoded = texts.into_iter().map(|(key, text)| {
            (
                key,
                BASE64_STANDARD.encode(text.as_str().unwrap_or_default()),
            )
        });
        json_patch::merge(
            &mut applied.value,
            &serde_json::json!({"data": Value::from_iter(encoded)}),
        );
    }
    applied
}

impl Suspicion {
    /// Drops differences, and has the remedy carry their live values: leaving a field out would reset it.
    fn excuse(&mut self, is_excused: impl Fn(&str) -> bool) {
        let excused: Vec<_> = self
            .differences
            .extract_if(.., |difference| is_excused(&difference.place))
            .collect();
        for Difference { place, live, .. } in excused.into_iter().rev() {
            let Ok(path) = place.parse() else { continue };
            let operation = match live {
                Some(value) => json_patch::PatchOperation::Replace(json_patch::ReplaceOperation {
                    path,
                    value,
                }),
                None => json_patch::PatchOperation::Remove(json_patch::RemoveOperation { path }),
            };
            // The place was found in the remedy, so the operation applies.
            let _ = json_patch::patch(&mut self.remedy.value, &[operation]);
        }
    }
}

async fn confirm(cluster: &Cluster, mut suspicion: Suspicion) -> Result<Option<Drift>> {
    const REPLICAS: &str = "/spec/replicas";
    if suspicion
        .differences
        .iter()
        .any(|difference| difference.place == REPLICAS)
        && is_autoscaled(cluster, &suspicion.remedy.id).await
    {
        suspicion.excuse(|place| place == REPLICAS);
    }
    let Suspicion {
        remedy,
        live,
        mut differences,
    } = suspicion;
    if let Some(live) = live {
        // An empty string asks for the default, whatever that turned out to be.
        let could_be_default = |difference: &Difference| {
            difference.wanted == "" && difference.place.starts_with("/spec/")
        };
        if differences.is_empty() {
            return Ok(None);
        }
        match cluster.rehearse(&remedy, HELM_MANAGER).await {
            Ok(repaired) => differences
                .retain(|it| repaired.pointer(&it.live_place) != live.pointer(&it.live_place)),
            // An account that may only read cannot rehearse.
            Err(_) => differences.retain(|difference| !could_be_default(difference)),
        }
        if differences.is_empty() {
            return Ok(None);
        }
    }
    Ok(Some(Drift {
        id: remedy.id.clone(),
        differences,
        remedy: Some(remedy),
    }))
}

async fn is_autoscaled(cluster: &Cluster, id: &ObjectId) -> bool {
    let Some(namespace) = &id.namespace else {
        return false;
    };
    let lists = [
        ("autoscaling/v2", "horizontalpodautoscalers"),
        ("keda.sh/v1alpha1", "scaledobjects"),
    ];
    for (api_version, plural) in lists {
        let request = Request::get(format!(
            "/apis/{api_version}/namespaces/{namespace}/{plural}"
        ))
        .dispensable();
        let scalers: Vec<Value> = cluster
            .list(request, Detail::Whole)
            .await
            .unwrap_or_default();
        let mut targets = scalers
            .iter()
            .map(|scaler| &scaler["spec"]["scaleTargetRef"]);
        if targets.any(|target| {
            target["name"] == *id.name && target["kind"].as_str().unwrap_or("Deployment") == id.kind
        }) {
            return true;
        }
    }
    false
}
