//! Takes each pod one step further. Every write comes back as a change, which prompts the next.

use std::time::Duration;

use anyhow::Result;
use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::pod_status::PodStage;
use super::{ApiClient, NODE, annotation, delete, meta, path_of, reference_to, set_status};

const FAIL: &str = "sandbox.bctl.io/fail";
const DELAY: &str = "sandbox.bctl.io/delay";

#[derive(Debug, PartialEq)]
enum Step {
    Bind,
    Enter { stage: PodStage, after: Duration },
    Remove,
}

pub async fn advance(api: &ApiClient, pod: &Value) -> Result<()> {
    match next_step(pod, Timestamp::now()) {
        None => {}
        Some(Step::Remove) => {
            delete(api, "pods", pod).await?;
        }
        Some(Step::Bind) => {
            // A DaemonSet's pod names its node.
            let terms = &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
            let named = terms["nodeSelectorTerms"][0]["matchFields"][0]["values"][0].as_str();
            let binding = json!({
                "metadata": {"name": meta(pod, "name"), "uid": meta(pod, "uid")},
                "target": {"kind": "Node", "name": named.unwrap_or(NODE)},
            });
            let path = format!("{}/binding", path_of("pods", pod));
            api.write(Method::POST, &path, &binding).await?;
        }
        Some(Step::Enter { stage, after }) => {
            tokio::time::sleep(after).await;
            let now = Timestamp::now();
            if set_status(api, "pods", pod, stage.status(pod, now)).await?
                && let Some((reason, message)) = stage.warning(pod)
            {
                warn(api, pod, reason, &message, now).await?;
            }
        }
    }
    Ok(())
}

fn next_step(pod: &Value, now: Timestamp) -> Option<Step> {
    if let Some(grace) = pod["metadata"]["deletionGracePeriodSeconds"].as_i64() {
        // With no grace left, only finalizers hold it.
        return (grace > 0).then_some(Step::Remove);
    }
    if matches!(
        pod["status"]["phase"].as_str(),
        Some("Succeeded" | "Failed")
    ) {
        return None;
    }
    let (goal, remaining) = match (goal(pod), remaining_delay(pod, now)) {
        (Ok(goal), Ok(remaining)) => (goal, remaining),
        (Err(fault), _) | (_, Err(fault)) => (PodStage::Misconfigured(fault), Duration::ZERO),
    };
    let (stage, after) = if goal == PodStage::Unschedulable {
        (goal, Duration::ZERO)
    } else if pod["spec"]["nodeName"].is_null() {
        return Some(Step::Bind);
    } else if remaining.is_zero() || PodStage::Starting.is_shown_by(pod) {
        (goal, remaining)
    } else {
        (PodStage::Starting, Duration::ZERO)
    };
    (!stage.is_shown_by(pod)).then_some(Step::Enter { stage, after })
}

/// Where the pod should end up.
fn goal(pod: &Value) -> Result<PodStage, String> {
    let runs_once = pod["spec"]["restartPolicy"] != "Always";
    match annotation(pod, FAIL).unwrap_or_default() {
        "" if runs_once => Ok(PodStage::Completed),
        "" => Ok(PodStage::Running),
        "Error" if runs_once => Ok(PodStage::Failed),
        "Error" | "CrashLoopBackOff" => Ok(PodStage::CrashLoopBackOff),
        "ImagePullBackOff" => Ok(PodStage::ImagePullBackOff),
        "Unschedulable" => Ok(PodStage::Unschedulable),
        other => Err(format!(
            "{FAIL} is `{other}`, not ImagePullBackOff, CrashLoopBackOff, Unschedulable or Error"
        )),
    }
}

fn remaining_delay(pod: &Value, now: Timestamp) -> Result<Duration, String> {
    let Some(text) = annotation(pod, DELAY).filter(|text| !text.is_empty()) else {
        return Ok(Duration::ZERO);
    };
    let delay = humantime::parse_duration(text)
        .map_err(|_| format!("{DELAY} is `{text}`, not a duration such as 30s"))?;
    let created = meta(pod, "creationTimestamp").parse().unwrap_or(now);
    let age = now.duration_since(created).try_into().unwrap_or_default();
    // The creation time is cut to whole seconds, and the delay must never fall short.
    Ok(delay
        .saturating_add(Duration::from_secs(1))
        .saturating_sub(age))
}

async fn warn(
    api: &ApiClient,
    pod: &Value,
    reason: &str,
    message: &str,
    now: Timestamp,
) -> Result<bool> {
    let event = json!({
        "metadata": {"generateName": format!("{}-", meta(pod, "name"))},
        "involvedObject": reference_to(pod),
        "type": "Warning",
        "reason": reason,
        "message": message,
        "source": {"component": "bctl-sandbox", "host": NODE},
        "count": 1,
        "firstTimestamp": now.to_string(),
        "lastTimestamp": now.to_string(),
    });
    let path = format!("/api/v1/namespaces/{}/events", meta(pod, "namespace"));
    api.write(Method::POST, &path, &event).await
}

#[cfg(test)]
mod tests {
    use super::*;

    const CREATED: &str = "2026-01-01T00:00:00Z";

    fn pod(restart_policy: &str, annotations: Value) -> Value {
        json!({
            "metadata": {"name": "p", "creationTimestamp": CREATED, "annotations": annotations},
            "spec": {"restartPolicy": restart_policy, "containers": [{"name": "c", "image": "i"}]},
            "status": {"phase": "Pending"},
        })
    }

    /// Plays the API server until the node has nothing more to do. Returns the stages entered.
    fn settle(pod: &mut Value) -> Vec<(PodStage, u64)> {
        let mut now: Timestamp = CREATED.parse().unwrap();
        let mut stages = Vec::new();
        while let Some(step) = next_step(pod, now) {
            match step {
                Step::Bind => pod["spec"]["nodeName"] = NODE.into(),
                Step::Enter { stage, after } => {
                    now = now.checked_add(after).unwrap();
                    let status = stage.status(pod, now);
                    json_patch::merge(&mut pod["status"], &status);
                    stages.push((stage, after.as_secs()));
                }
                Step::Remove => panic!("removed a live pod"),
            }
            assert!(stages.len() < 5, "never settles: {stages:?}");
        }
        stages
    }

    #[test]
    fn each_pod_settles_in_one_write() {
        for (policy, fail, stage) in [
            ("Always", "", PodStage::Running),
            ("Never", "", PodStage::Completed),
            ("OnFailure", "", PodStage::Completed),
            ("Never", "Error", PodStage::Failed),
            ("Always", "Error", PodStage::CrashLoopBackOff),
            ("Always", "ImagePullBackOff", PodStage::ImagePullBackOff),
            ("Always", "Unschedulable", PodStage::Unschedulable),
        ] {
            assert_eq!(settle(&mut pod(policy, json!({FAIL: fail}))), [(stage, 0)]);
        }
    }

    #[test]
    fn a_slow_pod_starts_and_then_waits() {
        let stages = settle(&mut pod("Always", json!({DELAY: "5s"})));
        assert_eq!(stages, [(PodStage::Starting, 0), (PodStage::Running, 6)]);
    }

    #[test]
    fn a_pod_recovers_when_the_annotation_goes() {
        for fail in ["Unschedulable", "ImagePullBackOff", "misspelt"] {
            let mut pod = pod("Always", json!({FAIL: fail}));
            settle(&mut pod);
            pod["metadata"]["annotations"] = json!({});
            assert_eq!(settle(&mut pod), [(PodStage::Running, 0)]);
        }
    }

    #[test]
    fn a_bad_annotation_never_passes_for_health() {
        for annotations in [json!({FAIL: "crash"}), json!({DELAY: "soon"})] {
            let stages = settle(&mut pod("Always", annotations));
            assert!(matches!(stages[..], [(PodStage::Misconfigured(_), 0)]));
        }
    }
}
