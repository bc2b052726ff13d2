//! Finds live objects that are missing, or differ in a field that their release sets.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;
use json_patch::jsonptr::Pointer;
use rayon::prelude::*;
use serde_json::json;

use super::DriftFindings;
use super::drift_candidate::DriftCandidate;
use crate::blueprint::{IgnoreDrift, exempt_places};
use crate::cluster::{Cluster, Snapshot};
use crate::object::managed_fields::has_helms_spec;
use crate::object::{
    Crd, Detail, Health, Live, Object, ObjectId, ReleaseName, Strictness, differences, holder,
};
use crate::release::Payload;

/// A release whose stored objects are held against the cluster.
#[derive(Debug, Clone)]
pub struct DriftSubject {
    pub release: ReleaseName,
    pub payload: Arc<Payload>,
    pub ignore: Vec<IgnoreDrift>,
    pub strictness: Strictness,
}

/// Reads all the subjects' objects together and compares them here. The server is asked only about what differs.
pub async fn find_drift(
    cluster: &Cluster,
    subjects: &[DriftSubject],
) -> Result<Vec<DriftFindings>> {
    let (crds, others): (Vec<_>, Vec<_>) = subjects
        .iter()
        .flat_map(|it| &it.payload.objects)
        .partition(|it| Crd::is(&it.id));
    let (snapshot, (touched, crds)) = tokio::try_join!(
        cluster.read(others, Detail::Whole),
        read_touched_crds(cluster, crds)
    )?;
    let live = |Object { id, .. }: &Object| match Crd::is(id) {
        true => touched.contains(id).then(|| crds.get(id)),
        false => Some(snapshot.get(id)),
    };
    let candidates: Vec<_> = subjects
        .par_iter()
        .map(|subject| candidates(subject, &live))
        .collect();
    let findings = candidates.into_iter().map(async |(candidates, mut all)| {
        for found in join_all(candidates.into_iter().map(|it| it.confirm(cluster))).await {
            all.evidence.extend(found.evidence);
            all.unchecked.extend(found.unchecked);
            all.notes.extend(found.notes);
            all.drift.extend(found.drift);
        }
        all
    });
    Ok(join_all(findings).await)
}

/// Whoever changes a field takes it from Helm, so a CRD whose fields are all still Helm's needs no download.
async fn read_touched_crds(
    cluster: &Cluster,
    mut crds: Vec<&Object>,
) -> Result<(BTreeSet<ObjectId>, Snapshot)> {
    let metadata = cluster.read(crds.iter().copied(), Detail::Metadata).await?;
    let is_intact = |crd: &Object| {
        let Live::Present(live) = metadata.get(&crd.id) else {
            return false;
        };
        let head = Object::with_id(crd.id.clone(), json!({"metadata": crd.value["metadata"]}));
        differences(&head, &live).is_empty()
            && holder(&live).is_some()
            && !Object::is_terminating(&live)
            && has_helms_spec(&live, &crd.value)
    };
    crds.retain(|crd| !is_intact(crd));
    let snapshot = cluster.read(crds.iter().copied(), Detail::Whole).await?;
    Ok((
        crds.into_iter().map(|crd| crd.id.clone()).collect(),
        snapshot,
    ))
}

fn candidates(
    subject: &DriftSubject,
    live: &impl Fn(&Object) -> Option<Live>,
) -> (Vec<DriftCandidate>, DriftFindings) {
    let (mut candidates, mut findings) = (Vec::new(), DriftFindings::default());
    for object in &subject.payload.objects {
        let exempt = exempt_places(&subject.ignore, object, &subject.release.namespace);
        let Some(live) = live(object).filter(|_| !exempt.contains(&Pointer::root())) else {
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
            Live::Unreadable(why) => findings
                .unchecked
                .push(format!("{} was not checked for drift: {why}", object.id)),
            Live::Present(live)
                if holder(&live).is_some_and(|holder| holder != subject.release) => {}
            Live::Present(live) if !Object::is_terminating(&live) => {
                candidates.push(DriftCandidate::of_present(object, subject, live, &exempt));
            }
            Live::Present(_) => candidates.push(DriftCandidate::of_missing(object, subject, true)),
            Live::Absent => candidates.push(DriftCandidate::of_missing(object, subject, false)),
        }
    }
    (candidates, findings)
}
