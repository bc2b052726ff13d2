//! Finds live objects that are missing, or differ in a field that their release sets.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::future::join_all;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::compare::{Difference, differences};
use super::suspicion::Suspicion;
use super::{Current, managers};
use crate::blueprint::{IgnoreDrift, Options};
use crate::cluster::{Cluster, Crd, Detail, Health, Live, Object, Snapshot};
use crate::helm::ReleaseName;
use crate::patch::ObjectId;
use crate::release::{HELM_MANAGER, holder};

/// One object that is not as released.
#[derive(Debug, Clone)]
pub struct Drift {
    pub id: ObjectId,
    /// None if the whole object is missing.
    pub differences: Vec<Difference>,
    /// It counts as missing, and can only be made again once its finalizers let it go.
    pub is_terminating: bool,
    /// What to apply as Helm to put it right. `None` for a CRD from `crds/`, which is applied as a CRD.
    pub remedy: Option<Object>,
    /// A merge patch to send instead, where the server refuses to apply the remedy.
    pub patch: Option<Value>,
}

impl Drift {
    /// For an object from `crds/`.
    pub(super) fn without_remedy(id: &ObjectId, differences: Vec<Difference>) -> Self {
        Self {
            id: id.clone(),
            differences,
            is_terminating: false,
            remedy: None,
            patch: None,
        }
    }

    /// All that tells this drift from another.
    pub(super) fn evidence(&self) -> Value {
        let fields = self.differences.iter().map(|it| json!([it.field, it.live]));
        json!([self.id, Value::from_iter(fields)])
    }
}

/// A release whose stored objects are held against the cluster.
#[derive(Debug, Clone, Copy)]
pub struct Subject<'a> {
    pub release: &'a ReleaseName,
    pub objects: &'a [Object],
    pub ignore: &'a [IgnoreDrift],
}

impl<'a> Subject<'a> {
    pub(super) fn of(current: &'a Current, options: &'a Options) -> Self {
        Self {
            release: &current.release.name,
            objects: &current.payload.objects,
            ignore: &options.ignore_drift,
        }
    }
}

/// What was found for one subject.
#[derive(Debug, Default)]
pub struct Findings {
    pub drift: Vec<Drift>,
    /// The differences before the server had its say, which only an account that may write gets.
    pub(super) evidence: Vec<Value>,
    /// Objects that could not be read, and why.
    pub unchecked: Vec<String>,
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
    let findings = suspected
        .into_iter()
        .map(async |(suspicions, mut unchecked)| {
            let mut verdicts = Vec::new();
            for (verdict, note) in
                join_all(suspicions.into_iter().map(|it| it.confirm(cluster))).await
            {
                verdicts.extend(verdict);
                unchecked.extend(note);
            }
            let (evidence, drift): (Vec<_>, Vec<_>) = verdicts.into_iter().unzip();
            Findings {
                drift: drift.into_iter().flatten().collect(),
                evidence,
                unchecked,
            }
        });
    Ok(join_all(findings).await)
}

/// Whoever changes a field takes it from Helm, so a CRD whose fields are all still Helm's needs no download.
async fn read_touched_crds(
    cluster: &Cluster,
    crds: Vec<&Object>,
) -> Result<(BTreeSet<ObjectId>, Snapshot)> {
    let metadata = cluster.read(crds.iter().copied(), Detail::Metadata).await?;
    let is_intact = |crd: &Object| {
        let Live::Present(live) = metadata.get(&crd.id) else {
            return false;
        };
        let head = Object {
            id: crd.id.clone(),
            value: json!({"metadata": crd.value["metadata"]}),
        };
        differences(&head, &live).is_empty()
            && holder(&live).is_some()
            && !Object::is_terminating(&live)
            && managers::holds_all(
                &live,
                HELM_MANAGER,
                &json!({"spec": managers::outline(&crd.value["spec"])}),
            )
    };
    let touched: Vec<_> = crds.into_iter().filter(|crd| !is_intact(crd)).collect();
    let snapshot = cluster.read(touched.iter().copied(), Detail::Whole).await?;
    Ok((
        touched.into_iter().map(|crd| crd.id.clone()).collect(),
        snapshot,
    ))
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
            Live::Unreadable(why) => {
                unchecked.push(format!("{} was not checked for drift: {why}", object.id))
            }
            Live::Present(live)
                if holder(&live).is_some_and(|holder| holder != *subject.release) => {}
            Live::Present(live) => {
                suspicions.extend(Suspicion::new(object, subject.release, Some(live), &exempt))
            }
            Live::Absent => {
                suspicions.extend(Suspicion::new(object, subject.release, None, &exempt))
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
