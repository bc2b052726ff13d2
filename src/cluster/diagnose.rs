//! Says why a workload is not ready: the pod, its reason and the latest event.

use anyhow::Context;
use futures::future::join_all;
use serde_json::Value;

use super::{Cluster, Request, Snapshot, strings};
use crate::error::Diagnostic;
use crate::object::{Detail, Health, Live, Object, ObjectId, condition, str_of, true_condition};

impl Cluster {
    /// One line on each object that is not ready. What cannot be read is left out.
    pub async fn troubles<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Object>,
        snapshot: &Snapshot,
    ) -> Vec<String> {
        let lines = objects
            .into_iter()
            .map(|object| async { self.trouble(&object.id, &snapshot.get(&object.id)).await });
        join_all(lines).await.into_iter().flatten().collect()
    }

    /// What is lacking, unless the object exists and has the condition. With none, a workload must be ready.
    pub async fn unmet(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
        condition: Option<&str>,
    ) -> Option<String> {
        let look = async {
            let mut apis = self.apis().await?;
            if apis.named(kind).is_none() {
                apis = self.refresh_apis().await?;
            }
            let resource = apis
                .named(kind)
                .context("the cluster does not serve its kind")?;
            let live = self
                .get(&resource.path(Some(namespace), name))
                .await?
                .context("it does not exist")?;
            Ok(match (condition, ObjectId::of(&live)) {
                (Some(condition), _) => Health::by_condition(&live, condition),
                (None, Some(id)) => Health::of(&id, &Live::Present(live)),
                (None, None) => Health::Ready,
            })
        };
        let health = look.await.unwrap_or_else(|error: anyhow::Error| {
            Health::Progressing(Diagnostic::from_error(error).cause())
        });
        Some(format!("{kind}/{name}: {}", health.complaint()?))
    }

    async fn trouble(&self, id: &ObjectId, live: &Live) -> Option<String> {
        let mut parts = vec![format!("{id}: {}", Health::of(id, live).complaint()?)];
        if let (Live::Present(live), Some(namespace)) = (live, &id.namespace) {
            let pods = if id.kind == "Pod" {
                vec![live.clone()]
            } else {
                self.pods_of(live, namespace).await
            };
            let worst = pods
                .iter()
                .filter(|pod| is_unwell(pod))
                .max_by_key(|pod| (reason(pod).is_some(), created(pod)));
            if let Some(pod) = worst {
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
            if let Some(event) = self.latest_event(worst.unwrap_or(live), namespace).await {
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

    async fn latest_event(&self, subject: &Value, namespace: &str) -> Option<String> {
        let request = Request::get(format!("/api/v1/namespaces/{namespace}/events")).query(
            "fieldSelector",
            format!(
                "involvedObject.name={}",
                str_of(&subject["metadata"]["name"])
            ),
        );
        let events: Vec<Value> = self.list(request.dispensable(), Detail::Whole).await.ok()?;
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
