//! What a kubelet would report about a pod at each stage of its life.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::object::items;

const NO_NODE: &str = "0/1 nodes are available: the pod is marked to be unschedulable";

/// A state that the stand-in node can show a pod in.
#[derive(Debug, PartialEq)]
pub enum PodStage {
    Unschedulable,
    Starting,
    Running,
    Completed,
    Failed,
    ImagePullBackOff,
    CrashLoopBackOff,
    /// One of the sandbox's own annotations is wrong, in the way described.
    Misconfigured(String),
}

impl PodStage {
    /// The reason on the Ready condition, which is also how a stage is recognised.
    fn reason(&self) -> &'static str {
        match self {
            Self::Unschedulable => "Unschedulable",
            Self::Starting => "ContainerCreating",
            Self::Running => "Running",
            Self::Completed => "Completed",
            Self::Failed => "Error",
            Self::ImagePullBackOff => "ImagePullBackOff",
            Self::CrashLoopBackOff => "CrashLoopBackOff",
            Self::Misconfigured(_) => "CreateContainerConfigError",
        }
    }

    pub fn is_shown_by(&self, pod: &Value) -> bool {
        items(&pod["status"]["conditions"])
            .any(|condition| condition["type"] == "Ready" && condition["reason"] == self.reason())
    }

    /// The reason and message of the Event that comes with this stage.
    pub fn warning(&self, pod: &Value) -> Option<(&'static str, String)> {
        let container = &pod["spec"]["containers"][0];
        let (name, image) = (&container["name"], &container["image"]);
        Some(match self {
            Self::Starting | Self::Running | Self::Completed => return None,
            Self::Unschedulable => ("FailedScheduling", NO_NODE.to_owned()),
            Self::Failed => ("Failed", format!("Container {name} exited with status 1")),
            Self::ImagePullBackOff => ("BackOff", format!("Back-off pulling image {image}")),
            Self::CrashLoopBackOff => (
                "BackOff",
                format!("Back-off restarting failed container {name}"),
            ),
            Self::Misconfigured(fault) => ("Failed", fault.clone()),
        })
    }

    /// The pod's whole status at this stage.
    pub fn status(&self, pod: &Value, now: Timestamp) -> Value {
        let now = now.to_string();
        let condition = |kind: &str, holds: bool| {
            let status = if holds { "True" } else { "False" };
            json!({"type": kind, "status": status, "lastTransitionTime": now})
        };
        let mut ready = condition("Ready", *self == Self::Running);
        ready["reason"] = self.reason().into();
        if *self == Self::Unschedulable {
            let mut scheduled = condition("PodScheduled", false);
            scheduled["reason"] = self.reason().into();
            scheduled["message"] = NO_NODE.into();
            return json!({"conditions": [scheduled, ready]});
        }
        let statuses = |field: &str, stage: &Self| -> Vec<Value> {
            items(&pod["spec"][field])
                .map(|container| stage.container_status(pod, container, &now))
                .collect()
        };
        json!({
            "phase": self.phase(),
            "startTime": now,
            "conditions": [
                condition("PodScheduled", true),
                condition("Initialized", true),
                condition("ContainersReady", *self == Self::Running),
                ready,
            ],
            "initContainerStatuses": statuses("initContainers", &Self::Completed),
            "containerStatuses": statuses("containers", self),
        })
    }

    fn phase(&self) -> &'static str {
        match self {
            Self::Running | Self::CrashLoopBackOff => "Running",
            Self::Completed => "Succeeded",
            Self::Failed => "Failed",
            _ => "Pending",
        }
    }

    fn container_status(&self, pod: &Value, container: &Value, now: &str) -> Value {
        let reason = self.reason();
        let state = match self {
            Self::Running => json!({"running": {"startedAt": now}}),
            Self::Completed | Self::Failed => json!({"terminated": {
                "reason": reason,
                "exitCode": u8::from(*self == Self::Failed),
                "startedAt": now,
                "finishedAt": now,
            }}),
            _ => {
                let message = self.warning(pod).map(|(_, message)| message);
                json!({"waiting": {"reason": reason, "message": message}})
            }
        };
        json!({
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": *self == Self::Running,
            "started": *self == Self::Running,
            "restartCount": u8::from(*self == Self::CrashLoopBackOff),
            "state": state,
        })
    }
}
