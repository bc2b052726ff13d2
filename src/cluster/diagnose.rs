//! Says why a workload is not ready: the pod, its reason and the latest event.

use futures::future::join_all;
use serde_json::Value;

use super::{ApiError, Cluster, Request, Snapshot, strings};
use crate::object::{
    Detail, Health, Live, Object, ObjectId, claim_names, condition, str_of, true_condition,
};

/// The reasons of the events with which a Job ends badly.
const JOB_FAILURES: [&str; 5] = [
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "PodFailurePolicy",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
];

impl Cluster {
    /// How the live twin of a manifest is doing. Of a Job that has deleted itself, only its events tell.
    pub async fn health(&self, object: &Object, live: &Live) -> Health {
        let cleans_up =
            object.is("batch", "Job") && !object.value["spec"]["ttlSecondsAfterFinished"].is_null();
        if !cleans_up || !matches!(live, Live::Absent) {
            return Health::of(&object.id, live);
        }
        let mut events = match self.events(&object.id).await {
            Ok(events) => events,
            Err(error) => {
                return Health::Progressing(format!(
                    "it is gone, and its events cannot be read: {error}"
                ));
            }
        };
        // Earlier Jobs had the same name.
        let version = |event: &&Value| {
            str_of(&event["involvedObject"]["resourceVersion"])
                .parse::<u64>()
                .ok()
        };
        let Some(uid) = events
            .iter()
            .max_by_key(version)
            .map(|it| it["involvedObject"]["uid"].clone())
        else {
            return Health::Ready;
        };
        events.retain(|it| it["involvedObject"]["uid"] == uid);
        match events
            .iter()
            .find(|it| JOB_FAILURES.contains(&str_of(&it["reason"])))
        {
            Some(failure) => Health::Failed(format!(
                "it failed, and has deleted itself: {}",
                str_of(&failure["message"])
            )),
            None if events.iter().any(|it| it["reason"] == "Completed") => Health::Ready,
            None => Health::Progressing("it is gone, and no event says how it ended".into()),
        }
    }

    /// One line on each object that is not ready. What cannot be read is left out.
    pub async fn troubles<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Object>,
        snapshot: &Snapshot,
    ) -> Vec<String> {
        let lines = objects
            .into_iter()
            .map(async |object| self.trouble(object, &snapshot.get(&object.id)).await);
        join_all(lines).await.into_iter().flatten().collect()
    }

    async fn trouble(&self, object: &Object, live: &Live) -> Option<String> {
        let mut parts = vec![format!(
            "{}: {}",
            object.id,
            self.health(object, live).await.complaint()?
        )];
        if let Live::Present(live) = live {
            let worst = self.worst_pod(&object.id, live).await;
            if let Some(pod) = &worst {
                let reason = reason(pod).unwrap_or_else(|| "not ready".into());
                parts.push(format!(
                    "pod {}: {reason}",
                    str_of(&pod["metadata"]["name"])
                ));
            }
            parts.extend(
                true_condition(live, "ReplicaFailure")
                    .map(|failure| str_of(&failure["message"]).to_owned()),
            );
            let subject = worst.and_then(|pod| ObjectId::of(&pod));
            if let Some(event) = self
                .latest_event(subject.as_ref().unwrap_or(&object.id))
                .await
            {
                // A pod's reason often quotes its latest event.
                let quoted = format!(" ({event})");
                parts
                    .iter_mut()
                    .for_each(|part| *part = part.replace(&quoted, ""));
                parts.push(format!("latest event: {event}"));
            }
        }
        Some(parts.join("; "))
    }

    /// The pod that says most about why a workload is not ready.
    pub(super) async fn worst_pod(&self, id: &ObjectId, live: &Value) -> Option<Value> {
        let pods = match &*id.kind {
            _ if id.is_custom() => return None,
            "Pod" => vec![live.clone()],
            _ => self.pods_of(live, id.namespace.as_deref()?).await,
        };
        let mut worst = pods
            .iter()
            .filter(|pod| is_unwell(pod))
            .max_by_key(|pod| (reason(pod).is_some(), created(pod)))?
            .clone();
        // The items of a list have no kind.
        worst["kind"] = "Pod".into();
        Some(worst)
    }

    /// The pods of a StatefulSet that are on another revision than it wants, and are not ready. Kubernetes waits for
    /// such a pod for ever. One that may just be slow to start counts only if `is_overdue`.
    pub async fn stuck_pods(&self, id: &ObjectId, set: &Value, is_overdue: bool) -> Vec<ObjectId> {
        let (status, strategy) = (&set["status"], &set["spec"]["updateStrategy"]);
        if strategy["type"] == "OnDelete"
            || status["observedGeneration"] != set["metadata"]["generation"]
        {
            return Vec::new();
        }
        let first = strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0)
            + set["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
        let namespace = id.namespace.as_deref().unwrap_or_default();
        let stuck = |pod: &Value| {
            let (name, revision) = (
                pod["metadata"]["name"].as_str()?,
                &pod["metadata"]["labels"]["controller-revision-hash"],
            );
            let ordinal: u64 = name
                .strip_prefix(&id.name)?
                .strip_prefix('-')?
                .parse()
                .ok()?;
            let is_broken = reason(pod).is_some_and(|it| {
                !it.starts_with("ContainerCreating") && !it.starts_with("PodInitializing")
            });
            let is_stuck = is_unwell(pod)
                && (is_broken || is_overdue || *revision != status["currentRevision"]);
            (is_stuck && ordinal >= first && *revision != status["updateRevision"])
                .then(|| ObjectId::new("", "Pod", Some(namespace), name))
        };
        let pods = self.pods_of(set, namespace).await;
        let stuck = Vec::from_iter(pods.iter().filter_map(stuck));
        // The controller cannot add a claim to a pod, and goes no further than the first that lacks one.
        let lacks_claim = |pod: &&Value| {
            let volumes = || pod["spec"]["volumes"].as_array().into_iter().flatten();
            claim_names(&set["spec"]).iter().any(|name| {
                volumes().all(|it| it["name"] != *name || it["persistentVolumeClaim"].is_null())
            })
        };
        let is_whole = set["spec"]["replicas"] == pods.len()
            && pods
                .iter()
                .all(|it| !Object::is_terminating(it) && true_condition(it, "Ready").is_some());
        let names = pods
            .iter()
            .filter(|_| is_whole)
            .filter(lacks_claim)
            .map(|it| str_of(&it["metadata"]["name"]));
        let first = names
            .min_by_key(|it| (it.len(), *it))
            .map(|name| ObjectId::new("", "Pod", Some(namespace), name));
        stuck.into_iter().chain(first).collect()
    }

    async fn pods_of(&self, workload: &Value, namespace: &str) -> Vec<Value> {
        let selector: Vec<_> = strings(&workload["spec"]["selector"]["matchLabels"])
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        if selector.is_empty() {
            return Vec::new();
        }
        let request = Request::get(format!("/api/v1/namespaces/{namespace}/pods"))
            .query("labelSelector", selector.join(","));
        self.list(request.dispensable(), Detail::Whole)
            .await
            .unwrap_or_default()
    }

    async fn events(&self, id: &ObjectId) -> Result<Vec<Value>, ApiError> {
        let namespace = id.namespace.as_deref().unwrap_or("default");
        let about = format!(
            "involvedObject.kind={},involvedObject.name={}",
            id.kind, id.name
        );
        let request = Request::get(format!("/api/v1/namespaces/{namespace}/events"))
            .query("fieldSelector", about);
        self.list(request.dispensable(), Detail::Whole).await
    }

    async fn latest_event(&self, id: &ObjectId) -> Option<String> {
        let events = self.events(id).await.ok()?;
        let latest = events.iter().max_by_key(|event| {
            (
                event["type"] == "Warning",
                event["lastTimestamp"]
                    .as_str()
                    .unwrap_or_else(|| created(event)),
            )
        })?;
        Some(str_of(&latest["message"]).trim().to_owned())
    }
}

fn is_unwell(pod: &Value) -> bool {
    true_condition(pod, "Ready").is_none()
        && pod["status"]["phase"] != "Succeeded"
        && pod["metadata"]["deletionTimestamp"].is_null()
}

fn created(object: &Value) -> &str {
    str_of(&object["metadata"]["creationTimestamp"])
}

fn reason(pod: &Value) -> Option<String> {
    let unscheduled =
        condition(pod, "PodScheduled").filter(|scheduled| scheduled["status"] == "False");
    let containers = ["initContainerStatuses", "containerStatuses"]
        .into_iter()
        .flat_map(|list| pod["status"][list].as_array().into_iter().flatten());
    let stuck = containers.flat_map(|container| {
        [
            &container["state"]["waiting"],
            &container["state"]["terminated"],
        ]
    });
    let cause = unscheduled
        .into_iter()
        .chain(stuck)
        .find(|state| !matches!(str_of(&state["reason"]), "" | "Completed"))?;
    Some(match str_of(&cause["message"]).trim() {
        "" => str_of(&cause["reason"]).to_owned(),
        message => format!("{} ({message})", str_of(&cause["reason"])),
    })
}
