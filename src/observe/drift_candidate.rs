//! Confirms that an object which differs from its manifest has drifted, and finds what puts it right.

use base64::prelude::*;
use json_patch::jsonptr::Pointer;
use serde_json::{Value, json};

use crate::cluster::{ApiError, Cluster};
use crate::object::managed_fields::is_as_written;
use crate::object::{
    Crd, Detail, Difference, HELM_MANAGER, Object, ObjectId, Read, ReleaseName, differences,
    is_exempt, ownership, set_at,
};

const REPLICAS: &Pointer = Pointer::from_static("/spec/replicas");

/// One object that is not as released.
#[derive(Debug, Clone)]
pub struct Drift {
    pub id: ObjectId,
    /// None if the whole object is missing.
    pub differences: Vec<Difference>,
    /// It counts as missing, and can only be made again once its finalizers let it go.
    pub is_terminating: bool,
    /// `None` for a CRD from `crds/`, which is applied as a CRD.
    pub repair: Option<Repair>,
}

/// What puts an object right.
#[derive(Debug, Clone)]
pub struct Repair {
    /// To be applied as Helm.
    pub object: Object,
    /// A merge patch to send instead, where the server refuses to apply the object.
    pub patch: Option<Value>,
}

impl Drift {
    pub fn new(id: &ObjectId, differences: Vec<Difference>) -> Self {
        Self {
            id: id.clone(),
            differences,
            is_terminating: false,
            repair: None,
        }
    }

    /// All that tells this drift from another.
    pub fn evidence(&self) -> Value {
        let fields = self.differences.iter().map(|it| json!([it.field, it.live]));
        json!([self.id, Value::from_iter(fields)])
    }
}

/// What was found for one release.
#[derive(Debug, Clone, Default)]
pub struct DriftFindings {
    pub drift: Vec<Drift>,
    /// The differences before the dry run, which only an account that may write gets.
    pub evidence: Vec<Value>,
    /// What could not be read, and why.
    pub unchecked: Vec<String>,
}

/// A difference seen locally, which the server has yet to confirm.
pub struct DriftCandidate {
    repair: Object,
    live: Option<Value>,
    is_terminating: bool,
    differences: Vec<Difference>,
}

impl DriftCandidate {
    /// `None` if the live object is as the manifest sets it, apart from what is exempt.
    pub fn new(
        object: &Object,
        release: &ReleaseName,
        live: Option<Value>,
        exempt: &[&Pointer],
    ) -> Option<Self> {
        let mut repair = as_applied(object, release);
        let is_terminating = live.as_ref().is_some_and(Object::is_terminating);
        let live = live.filter(|_| !is_terminating);
        // What others added to a CRD is no drift, and objects may use it.
        if let Some((ours, theirs)) = Crd::of(object).zip(live.as_ref().map(Crd))
            && !ours.covers(theirs)
        {
            repair.value_mut()["spec"]["versions"] = theirs.extended_by(ours)["versions"].take();
        }
        let mut candidate = Self {
            repair,
            live,
            is_terminating,
            differences: Vec::new(),
        };
        candidate.compare();
        // A map goes with its last key, which may be an exempt one.
        let is_gone = |place: &&&Pointer| {
            let mut gone = candidate.differences.iter().filter(|it| it.live.is_none());
            gone.any(|it| place.starts_with(&it.place) && **place != it.place)
        };
        let gone = Vec::from_iter(exempt.iter().filter(is_gone));
        if !gone.is_empty() {
            gone.into_iter()
                .for_each(|place| set_at(candidate.repair.value_mut(), place, None));
            candidate.compare();
        }
        candidate.exempt(|place| is_exempt(object, exempt, place));
        candidate.stands().then_some(candidate)
    }

    pub async fn confirm(mut self, cluster: &Cluster) -> DriftFindings {
        let mut findings = DriftFindings::default();
        if self.differences.iter().any(|it| it.place == REPLICAS) {
            let id = &self.repair.id;
            let autoscaler = autoscaler_of(cluster, id).await;
            if let Read::Unreadable(why) = &autoscaler {
                findings.unchecked.push(format!(
                    "the replicas of {id} were not checked for drift: {why}"
                ));
            }
            if !matches!(autoscaler, Read::Absent) {
                self.exempt(|place| place == REPLICAS);
            }
        }
        if !self.stands() {
            return findings;
        }
        let mut drift = Drift {
            is_terminating: self.is_terminating,
            ..Drift::new(&self.repair.id, self.differences)
        };
        findings.evidence.push(drift.evidence());
        let patch = match &self.live {
            Some(live) => dry_run(cluster, &self.repair, live, &mut drift.differences).await,
            None => None,
        };
        if self.live.is_none() || !drift.differences.is_empty() {
            findings.drift.push(Drift {
                repair: Some(Repair {
                    object: self.repair,
                    patch,
                }),
                ..drift
            });
        }
        findings
    }

    fn stands(&self) -> bool {
        self.live.is_none() || !self.differences.is_empty()
    }

    fn compare(&mut self) {
        if let Some(live) = &self.live {
            self.differences = differences(&self.repair, live);
        }
    }

    /// Drops differences, and has the repair carry their live values: leaving a field out would reset it.
    fn exempt(&mut self, is_exempt: impl Fn(&Pointer) -> bool) {
        let exempt = Vec::from_iter(self.differences.extract_if(.., |it| is_exempt(&it.place)));
        for Difference { place, live, .. } in exempt.into_iter().rev() {
            set_at(self.repair.value_mut(), &place, live);
        }
    }
}

/// Drops the differences that a repair would leave as they are: defaults, dropped fields, a webhook's doing.
/// Returns the merge patch to repair with, if the server refuses an apply.
async fn dry_run(
    cluster: &Cluster,
    repair: &Object,
    live: &Value,
    found: &mut Vec<Difference>,
) -> Option<Value> {
    let mut repaired = cluster.dry_run(repair, None, HELM_MANAGER).await;
    // Helm 3 lets unknown fields and repeated keys through, and a list may clash with its edited items.
    let is_refused = repaired
        .as_ref()
        .is_err_and(|error| error.downcast_ref().is_some_and(ApiError::is_invalid));
    if is_refused {
        let patch = merge_patch(&repair.value, Pointer::root(), found);
        repaired = cluster.dry_run(repair, Some(&patch), HELM_MANAGER).await;
    }
    let Ok(repaired) = repaired else {
        // An account that may only read gets no dry run.
        found.retain(|it| !is_as_written(live, HELM_MANAGER, it));
        return None;
    };
    let left = differences(repair, &repaired);
    found.retain(|it| {
        !left
            .iter()
            .any(|still| (&still.place, &still.live) == (&it.place, &it.live))
    });
    is_refused.then(|| merge_patch(&repair.value, Pointer::root(), found))
}

/// Sets the differing fields below `at`. Such a patch can only replace a list whole.
fn merge_patch(wanted: &Value, at: &Pointer, differences: &[Difference]) -> Value {
    let Value::Object(fields) = wanted else {
        return wanted.clone();
    };
    let part = |(key, field): (&String, &Value)| {
        let place = at.with_trailing_token(key);
        let is_concerned = differences
            .iter()
            .any(|it| it.place.starts_with(&place) || place.starts_with(&it.place));
        (is_concerned && !field.is_null())
            .then(|| (key.clone(), merge_patch(field, &place, differences)))
    };
    fields.iter().filter_map(part).collect()
}

/// The stored object with what Helm and the server add: the holder, and a Secret's text as data.
fn as_applied(object: &Object, release: &ReleaseName) -> Object {
    let mut patch = ownership(release);
    if object.is_secret() {
        for (key, text) in object.value["stringData"].as_object().into_iter().flatten() {
            patch["data"][key] = BASE64_STANDARD
                .encode(text.as_str().unwrap_or_default())
                .into();
        }
        patch["stringData"] = Value::Null;
    }
    object.merged(&patch)
}

async fn autoscaler_of(cluster: &Cluster, id: &ObjectId) -> Read<()> {
    let look = async {
        let apis = cluster.apis().await?;
        let kinds = [
            ("autoscaling", "HorizontalPodAutoscaler"),
            ("keda.sh", "ScaledObject"),
        ];
        for resource in kinds
            .into_iter()
            .filter_map(|(group, kind)| apis.preferred(group, kind))
        {
            let scalers = cluster
                .objects_of(resource, id.namespace.as_deref(), Detail::Whole)
                .await?;
            let mut targets = scalers.iter().map(|it| &it.value["spec"]["scaleTargetRef"]);
            if targets.any(|it| {
                it["name"] == *id.name && it["kind"].as_str().unwrap_or("Deployment") == id.kind
            }) {
                return Ok(Read::Present(()));
            }
        }
        anyhow::Ok(Read::Absent)
    };
    look.await
        .unwrap_or_else(|error| Read::Unreadable(format!("{error:#}")))
}
