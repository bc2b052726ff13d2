//! Confirms that an object which differs from its manifest has drifted, and finds what puts it right.

use json_patch::jsonptr::Pointer;
use serde_json::{Value, json};

use super::DriftSubject;
use crate::cluster::{ApiError, Cluster};
use crate::object::managed_fields::is_as_written;
use crate::object::{
    AUTOSCALERS, Crd, Detail, Difference, Exemption, HELM_MANAGER, Object, ObjectId, REPLICAS,
    Read, differences, exemption_notes, filled, ownership, set_at,
};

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
    /// The fields that are left to controllers and webhooks.
    pub notes: Vec<String>,
}

impl DriftFindings {
    /// Takes out the differences that `stays` picks, and has the repairs leave those fields as they are.
    pub fn leave(
        &mut self,
        stays: impl Fn(&ObjectId, &Difference) -> bool,
    ) -> Vec<(ObjectId, Difference)> {
        let mut all = Vec::new();
        self.drift.retain_mut(|drift| {
            let left = Vec::from_iter(drift.differences.extract_if(.., |it| stays(&drift.id, it)));
            if let Some(Repair { object, patch }) = &mut drift.repair {
                object.take_live_values(&left);
                for (patch, it) in patch.iter_mut().zip([&left]) {
                    it.iter().for_each(|it| set_at(patch, &it.place, None));
                }
            }
            let remains = left.is_empty() || !drift.differences.is_empty();
            all.extend(left.into_iter().map(|it| (drift.id.clone(), it)));
            remains
        });
        all
    }
}

/// An object's differences as seen locally, which the server has yet to confirm.
pub struct DriftCandidate {
    repair: Object,
    live: Option<Value>,
    is_terminating: bool,
    differences: Vec<Difference>,
    exempt: Vec<(Exemption, Difference)>,
}

impl DriftCandidate {
    pub fn of_missing(object: &Object, subject: &DriftSubject, is_terminating: bool) -> Self {
        Self {
            repair: object
                .with_encoded_data()
                .merged(&ownership(&subject.release)),
            live: None,
            is_terminating,
            differences: Vec::new(),
            exempt: Vec::new(),
        }
    }

    pub fn of_present(
        object: &Object,
        subject: &DriftSubject,
        live: Value,
        ignored: &[&Pointer],
    ) -> Self {
        let mut candidate = Self::of_missing(object, subject, false);
        let repair = &mut candidate.repair;
        // What others added to a CRD is no drift, and objects may use it.
        if let Some(ours) = Crd::of(object).filter(|ours| !ours.covers(Crd(&live))) {
            repair.value_mut()["spec"]["versions"] =
                Crd(&live).extended_by(ours)["versions"].take();
        }
        // Helm was given an autoscaler's replicas, and the server would reset them if a repair left them out.
        let has_replicas = |it: &Object| it.value.pointer(REPLICAS.as_str()).is_some();
        if !has_replicas(object) && has_replicas(subject.payload.as_applied(object)) {
            repair.value_mut()["spec"]["replicas"] = live["spec"]["replicas"].clone();
        }
        let mut found = differences(repair, &live);
        // A map goes with its last key, which may be an ignored one.
        let is_gone = |place: &&&Pointer| {
            let mut gone = found.iter().filter(|it| it.live.is_none());
            gone.any(|it| place.starts_with(&it.place) && **place != it.place)
        };
        let gone = Vec::from_iter(ignored.iter().filter(is_gone));
        if !gone.is_empty() {
            gone.into_iter()
                .for_each(|place| set_at(repair.value_mut(), place, None));
            found = differences(repair, &live);
        }
        for difference in found {
            match Exemption::of(repair, &live, &difference, ignored)
                .filter(|it| subject.strictness.allows(it))
            {
                Some(exemption) => candidate.exempt.push((exemption, difference)),
                None => candidate.differences.push(difference),
            }
        }
        if !candidate.differences.is_empty() {
            candidate.exempt.extend(
                filled(repair, &live)
                    .into_iter()
                    .map(|it| (Exemption::Filled, it)),
            );
        }
        candidate.live = Some(live);
        candidate
    }

    /// The other exemptions are the user's own, or plain to see.
    fn notes(&self) -> Vec<String> {
        let is_notable = |it: &&(Exemption, Difference)| {
            matches!(it.0, Exemption::Controller(_) | Exemption::Admission)
        };
        exemption_notes(
            &self.repair.id,
            &Vec::from_iter(self.exempt.iter().filter(is_notable).cloned()),
        )
    }

    pub async fn confirm(mut self, cluster: &Cluster) -> DriftFindings {
        let mut findings = DriftFindings::default();
        let is_scaled = |(why, it): &(Exemption, Difference)| {
            matches!(why, Exemption::Controller(_)) && it.place == REPLICAS
        };
        if self.differences.iter().any(|it| it.place == REPLICAS)
            || self.exempt.iter().any(is_scaled)
        {
            let id = &self.repair.id;
            let autoscaler = autoscaler_of(cluster, id).await;
            if let Read::Unreadable(why) = &autoscaler {
                findings.unchecked.push(format!(
                    "the replicas of {id} were not checked for drift: {why}"
                ));
            }
            if !matches!(autoscaler, Read::Absent) {
                for scaled in self.exempt.iter_mut().filter(|it| is_scaled(it)) {
                    scaled.0 = Exemption::Autoscaled;
                }
                let replicas = self.differences.extract_if(.., |it| it.place == REPLICAS);
                self.exempt
                    .extend(replicas.map(|it| (Exemption::Autoscaled, it)));
            }
        }
        findings.notes = self.notes();
        if !self.stands() {
            return findings;
        }
        self.repair
            .take_live_values(self.exempt.iter().map(|(_, it)| it));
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
        found.retain(|it| !is_as_written(live, it));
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

async fn autoscaler_of(cluster: &Cluster, id: &ObjectId) -> Read<()> {
    let look = async {
        let apis = cluster.apis().await?;
        for resource in AUTOSCALERS
            .into_iter()
            .filter_map(|(group, kind)| apis.preferred(group, kind))
        {
            let scalers = cluster
                .objects_of(resource, id.namespace.as_deref(), Detail::Whole)
                .await?;
            if scalers.iter().any(|it| it.scales(id)) {
                return Ok(Read::Present(()));
            }
        }
        anyhow::Ok(Read::Absent)
    };
    look.await
        .unwrap_or_else(|error| Read::Unreadable(format!("{error:#}")))
}
