//! Decides whether an object that differs from its manifest has drifted, and how to put it right.

use base64::prelude::*;
use json_patch::{PatchOperation, RemoveOperation, ReplaceOperation};
use serde_json::{Value, json};

use super::compare::{Difference, differences};
use super::{Drift, managers};
use crate::cluster::{ApiError, Cluster, Crd, Detail, Object, Read};
use crate::helm::ReleaseName;
use crate::patch::ObjectId;
use crate::release::{HELM_MANAGER, ownership};
use crate::render::is_under;
use crate::yaml::pointer::escape;

const REPLICAS: &str = "/spec/replicas";

/// A difference seen locally, which the server has yet to confirm.
pub struct Suspicion {
    remedy: Object,
    live: Option<Value>,
    is_terminating: bool,
    differences: Vec<Difference>,
}

impl Suspicion {
    /// `None` if the live object is as the manifest sets it, apart from what is exempt.
    pub fn new(
        object: &Object,
        release: &ReleaseName,
        live: Option<Value>,
        exempt: &[&str],
    ) -> Option<Self> {
        let mut remedy = as_applied(object, release);
        let is_terminating = live.as_ref().is_some_and(Object::is_terminating);
        let live = live.filter(|_| !is_terminating);
        // What others added to a CRD is no drift, and objects may use it.
        if let Some((ours, theirs)) = Crd::of(object).zip(live.as_ref().map(Crd))
            && !ours.covers(theirs)
        {
            remedy.value["spec"]["versions"] = theirs.extended_by(ours)["versions"].take();
        }
        let mut suspicion = Self {
            remedy,
            live,
            is_terminating,
            differences: Vec::new(),
        };
        suspicion.compare();
        // A map goes with its last key, which may be an exempt one.
        let is_gone = |place: &&&str| {
            let mut gone = suspicion.differences.iter().filter(|it| it.live.is_none());
            gone.any(|it| is_under(place, &it.place) && **place != it.place)
        };
        let gone = Vec::from_iter(exempt.iter().filter(is_gone));
        if !gone.is_empty() {
            gone.into_iter()
                .for_each(|place| carry(&mut suspicion.remedy.value, place, None));
            suspicion.compare();
        }
        suspicion.excuse(|place| is_exempt(object, exempt, place));
        suspicion.stands().then_some(suspicion)
    }

    /// What any account can see and the drift if there is any, and a note on what could not be checked.
    pub async fn confirm(
        mut self,
        cluster: &Cluster,
    ) -> (Option<(Value, Option<Drift>)>, Option<String>) {
        let mut note = None;
        if self.differences.iter().any(|it| it.place == REPLICAS) {
            let id = &self.remedy.id;
            let autoscaler = autoscaler_of(cluster, id).await;
            if let Read::Unreadable(why) = &autoscaler {
                note = Some(format!(
                    "the replicas of {id} were not checked for drift: {why}"
                ));
            }
            if !matches!(autoscaler, Read::Absent) {
                self.excuse(|place| place == REPLICAS);
            }
        }
        if !self.stands() {
            return (None, note);
        }
        let mut drift = Drift::without_remedy(&self.remedy.id, self.differences);
        drift.is_terminating = self.is_terminating;
        let evidence = drift.evidence();
        if let Some(live) = &self.live {
            ask_the_server(cluster, &self.remedy, live, &mut drift).await;
        }
        let is_drift = self.live.is_none() || !drift.differences.is_empty();
        drift.remedy = Some(self.remedy);
        (Some((evidence, is_drift.then_some(drift))), note)
    }

    fn stands(&self) -> bool {
        self.live.is_none() || !self.differences.is_empty()
    }

    fn compare(&mut self) {
        if let Some(live) = &self.live {
            self.differences = differences(&self.remedy, live);
        }
    }

    /// Drops differences, and has the remedy carry their live values: leaving a field out would reset it.
    fn excuse(&mut self, is_excused: impl Fn(&str) -> bool) {
        let excused = Vec::from_iter(self.differences.extract_if(.., |it| is_excused(&it.place)));
        for Difference { place, live, .. } in excused.into_iter().rev() {
            carry(&mut self.remedy.value, &place, live);
        }
    }
}

/// Gives a manifest the live state of one field.
pub fn carry(manifest: &mut Value, place: &str, live: Option<Value>) {
    let Ok(path) = place.parse() else { return };
    let operation = match live {
        Some(value) => PatchOperation::Replace(ReplaceOperation { path, value }),
        None => PatchOperation::Remove(RemoveOperation { path }),
    };
    // It fails only for a place that the manifest does not set, where there is nothing to do.
    let _ = json_patch::patch(manifest, &[operation]);
}

/// Drops the differences that a repair would leave as they are: defaults, dropped fields, a webhook's doing.
async fn ask_the_server(cluster: &Cluster, remedy: &Object, live: &Value, drift: &mut Drift) {
    let mut repaired = cluster.rehearse(remedy, None, HELM_MANAGER).await;
    // Helm 3 lets unknown fields and repeated keys through, and a list may clash with its edited items.
    let is_refused = repaired
        .as_ref()
        .is_err_and(|error| error.downcast_ref().is_some_and(ApiError::is_invalid));
    if is_refused {
        let patch = merge_patch(&remedy.value, &drift.differences);
        repaired = cluster.rehearse(remedy, Some(&patch), HELM_MANAGER).await;
    }
    let found = &mut drift.differences;
    match repaired {
        Ok(repaired) => {
            let left = differences(remedy, &repaired);
            found.retain(|it| {
                !left
                    .iter()
                    .any(|still| (&still.place, &still.live) == (&it.place, &it.live))
            });
            drift.patch = is_refused.then(|| merge_patch(&remedy.value, found));
        }
        // An account that may only read cannot rehearse.
        Err(_) => found.retain(|it| !managers::is_as_written(live, HELM_MANAGER, it)),
    }
}

/// Sets the differing fields. Such a patch can only replace a list whole.
fn merge_patch(remedy: &Value, differences: &[Difference]) -> Value {
    fn part(wanted: &Value, at: &str, differences: &[Difference]) -> Value {
        let is_concerned = |place: &str| {
            differences
                .iter()
                .any(|it| is_under(&it.place, place) || is_under(place, &it.place))
        };
        let Value::Object(fields) = wanted else {
            return wanted.clone();
        };
        let set = fields.iter().filter(|(_, field)| !field.is_null());
        set.filter_map(|(key, field)| {
            let place = format!("{at}/{}", escape(key));
            is_concerned(&place).then(|| (key.clone(), part(field, &place, differences)))
        })
        .collect()
    }
    part(remedy, "", differences)
}

/// Exempt by the user's rules, or because a controller fills the field in.
pub fn is_exempt(object: &Object, exempt: &[&str], place: &str) -> bool {
    exempt.iter().any(|outer| is_under(place, outer))
        || (place.ends_with("/caBundle") && !place.starts_with("/data/"))
        || (is_under(place, "/rules") && object.value["aggregationRule"].is_object())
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
            &json!({"data": Value::from_iter(encoded)}),
        );
    }
    applied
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
