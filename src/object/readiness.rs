//! Whether a workload, a Job or a custom resource is ready.

use json_patch::jsonptr::Pointer;
use serde_json::Value;

use super::{Live, Object, ObjectId};

/// How a live object is doing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    Ready,
    /// Not yet, and what is lacking.
    Progressing(String),
    /// It will not become ready by itself.
    Failed(String),
}

impl Health {
    /// Whether objects of this kind take time to become ready.
    pub fn applies_to(object: &Object) -> bool {
        rule(&object.id).is_some()
    }

    pub fn of(id: &ObjectId, live: &Live) -> Self {
        let Some(rule) = rule(id) else {
            return Self::Ready;
        };
        match live {
            Live::Present(live) if id.kind != "Job" && Object::is_terminating(live) => {
                Self::Progressing("it is being deleted".into())
            }
            Live::Present(live) if id.group == "apps" && is_unobserved(live) => {
                Self::Progressing("its controller has not seen the change yet".into())
            }
            Live::Present(live) => rule(live),
            // A finished Job may be cleaned away.
            Live::Absent if id.kind == "Job" => Self::Ready,
            Live::Absent => Self::Progressing("it is missing".into()),
            Live::Unreadable(why) => Self::Progressing(why.clone()),
        }
    }

    /// By one of the object's conditions: `Ready`, or `Degraded=False`.
    pub fn by_condition(live: &Value, wanted: &str) -> Self {
        if Object::is_terminating(live) {
            return Self::Progressing("it is being deleted".into());
        }
        let (name, status) = wanted.split_once('=').unwrap_or((wanted, "True"));
        let Some(condition) = condition(live, name) else {
            return Self::Progressing(format!("it has no condition {name} yet"));
        };
        let is_stale = condition["observedGeneration"]
            .as_i64()
            .is_some_and(|seen| seen < count(&live["metadata"]["generation"]));
        match str_of(&condition["status"]) {
            _ if is_stale => Self::Progressing(format!("its condition {name} predates the change")),
            now if now.eq_ignore_ascii_case(status) => Self::Ready,
            now => Self::Progressing(
                format!("{name} is {now} {}", str_of(&condition["message"]))
                    .trim_end()
                    .into(),
            ),
        }
    }

    /// By a field, which must have this value, or with none any value at all.
    pub fn by_field(live: &Value, path: &Pointer, wanted: Option<&str>) -> Self {
        let found = live.pointer(path.as_str()).filter(|it| !it.is_null());
        let text = found.map(|it| it.as_str().map_or_else(|| it.to_string(), String::from));
        match (text, wanted) {
            (None, _) => Self::Progressing(format!("it has no {path} yet")),
            (Some(text), Some(wanted)) if text != wanted && live["kind"] == "Secret" => {
                Self::Progressing(format!("{path} has another value"))
            }
            (Some(text), Some(wanted)) if text != wanted => {
                Self::Progressing(format!("{path} is {text}, not {wanted}"))
            }
            _ => Self::Ready,
        }
    }

    /// For a hook, whose pod must have ended.
    pub fn of_hook(id: &ObjectId, live: &Live) -> Self {
        match (Self::of(id, live), live) {
            (Self::Ready, Live::Present(live))
                if id.kind == "Pod" && live["status"]["phase"] != "Succeeded" =>
            {
                Self::Progressing("it has not finished".into())
            }
            (health, _) => health,
        }
    }

    /// What is lacking, unless it is ready.
    pub fn complaint(&self) -> Option<&str> {
        match self {
            Self::Ready => None,
            Self::Progressing(why) | Self::Failed(why) => Some(why),
        }
    }
}

fn rule(id: &ObjectId) -> Option<fn(&Value) -> Health> {
    Some(match (id.group.as_str(), id.kind.as_str()) {
        ("apps", "Deployment") => deployment,
        ("apps", "StatefulSet") => stateful_set,
        ("apps", "DaemonSet") => daemon_set,
        ("apps", "ReplicaSet") => {
            |live| enough(&live["status"]["readyReplicas"], replicas(live), "ready")
        }
        ("batch", "Job") => job,
        ("", "Pod") => pod,
        _ if id.is_custom() => custom_resource,
        _ => return None,
    })
}

/// One that says nothing of itself is ready.
fn custom_resource(live: &Value) -> Health {
    if let Some(stalled) = true_condition(live, "Stalled") {
        return Health::Progressing(
            format!("it is stalled {}", str_of(&stalled["message"]))
                .trim_end()
                .into(),
        );
    }
    // Some operators write the generation as text, and some a hash in its place.
    let seen = &live["status"]["observedGeneration"];
    let seen = seen.as_i64().or_else(|| seen.as_str()?.parse().ok());
    if seen.is_some_and(|seen| seen < count(&live["metadata"]["generation"])) {
        return Health::Progressing("its controller has not seen the change yet".into());
    }
    match condition(live, "Ready") {
        Some(_) => Health::by_condition(live, "Ready"),
        None => Health::Ready,
    }
}

/// When a Deployment passed its progress deadline. It goes on saying so after a change, until its pod counts move.
pub fn stalled_since(live: &Value) -> Option<&Value> {
    let stalled =
        condition(live, "Progressing").filter(|it| it["reason"] == "ProgressDeadlineExceeded")?;
    Some(&stalled["lastUpdateTime"])
}

fn deployment(live: &Value) -> Health {
    let (status, wanted) = (&live["status"], replicas(live));
    if live["spec"]["paused"] == true {
        return Health::Ready;
    }
    if let Some(stalled) =
        condition(live, "Progressing").filter(|it| it["reason"] == "ProgressDeadlineExceeded")
    {
        return Health::Failed(str_of(&stalled["message"]).into());
    }
    match count(&status["replicas"]) - count(&status["updatedReplicas"]) {
        old @ 1.. => Health::Progressing(format!(
            "{old} of {} pods are still the old version",
            count(&status["replicas"])
        )),
        _ => enough(&status["availableReplicas"], wanted, "ready"),
    }
}

fn stateful_set(live: &Value) -> Health {
    let (status, strategy) = (&live["status"], &live["spec"]["updateStrategy"]);
    let to_update = if strategy["type"] == "OnDelete" {
        0
    } else {
        replicas(live) - count(&strategy["rollingUpdate"]["partition"])
    };
    match enough(&status["readyReplicas"], replicas(live), "ready") {
        Health::Ready => enough(&status["updatedReplicas"], to_update, "updated"),
        lacking => lacking,
    }
}

fn daemon_set(live: &Value) -> Health {
    let (status, wanted) = (
        &live["status"],
        count(&live["status"]["desiredNumberScheduled"]),
    );
    // One dead node must not fail every apply.
    let unavailable = &live["spec"]["updateStrategy"]["rollingUpdate"]["maxUnavailable"];
    let percent = unavailable
        .as_str()
        .and_then(|it| it.strip_suffix('%')?.parse::<i64>().ok());
    let unavailable = percent.map_or(count(unavailable), |percent| (wanted * percent + 99) / 100);
    match enough(&status["numberAvailable"], wanted, "ready") {
        Health::Progressing(_)
            if count(&status["numberAvailable"]) >= (wanted - unavailable).max(1) =>
        {
            enough(&status["updatedNumberScheduled"], wanted, "updated")
        }
        Health::Ready if live["spec"]["updateStrategy"]["type"] != "OnDelete" => {
            enough(&status["updatedNumberScheduled"], wanted, "updated")
        }
        health => health,
    }
}

fn job(live: &Value) -> Health {
    match true_condition(live, "Failed") {
        Some(failed) => Health::Failed(format!("it failed: {}", str_of(&failed["message"]))),
        None if true_condition(live, "Complete").is_some() || live["spec"]["suspend"] == true => {
            Health::Ready
        }
        None => Health::Progressing("it has not finished".into()),
    }
}

fn pod(live: &Value) -> Health {
    match str_of(&live["status"]["phase"]) {
        "Failed" => Health::Failed("it failed".into()),
        "Succeeded" => Health::Ready,
        _ if true_condition(live, "Ready").is_some() => Health::Ready,
        _ => Health::Progressing("it is not ready".into()),
    }
}

fn enough(have: &Value, wanted: i64, state: &str) -> Health {
    match count(have) {
        have if have >= wanted => Health::Ready,
        have => Health::Progressing(format!("{have} of {wanted} pods are {state}")),
    }
}

fn is_unobserved(live: &Value) -> bool {
    count(&live["status"]["observedGeneration"]) < count(&live["metadata"]["generation"])
}

fn replicas(live: &Value) -> i64 {
    live["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn count(field: &Value) -> i64 {
    field.as_i64().unwrap_or_default()
}

pub fn str_of(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

/// None for anything but a list.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

pub fn condition<'a>(live: &'a Value, name: &str) -> Option<&'a Value> {
    live["status"]["conditions"]
        .as_array()?
        .iter()
        .find(|condition| str_of(&condition["type"]).eq_ignore_ascii_case(name))
}

pub fn true_condition<'a>(live: &'a Value, name: &str) -> Option<&'a Value> {
    condition(live, name).filter(|condition| condition["status"] == "True")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn health(api_version: &str, kind: &str, spec: Value, status: Value) -> Health {
        let live = json!({
            "apiVersion": api_version, "kind": kind, "metadata": {"name": "x", "generation": 2}, "spec": spec, "status": status,
        });
        Health::of(&ObjectId::of(&live).unwrap(), &Live::Present(live))
    }

    #[test]
    fn old_pods_do_not_make_a_rollout_ready() {
        let of = |status| health("apps/v1", "Deployment", json!({"replicas": 1}), status);
        let unseen = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
        let surging = json!({"observedGeneration": 2, "replicas": 2, "updatedReplicas": 1, "availableReplicas": 1});
        let done = json!({"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
        assert_ne!(of(unseen), Health::Ready);
        assert_ne!(of(surging), Health::Ready);
        assert_eq!(of(done), Health::Ready);
    }

    #[test]
    fn a_partition_limits_what_must_be_updated() {
        let status = json!({"observedGeneration": 2, "readyReplicas": 3, "updatedReplicas": 1});
        let of = |partition| {
            let spec = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": partition}}});
            health("apps/v1", "StatefulSet", spec, status.clone())
        };
        assert_eq!(of(2), Health::Ready);
        assert_eq!(of(0), Health::Progressing("1 of 3 pods are updated".into()));
    }

    #[test]
    fn a_daemon_set_may_lack_its_max_unavailable_once_all_pods_are_updated() {
        for (unavailable, [desired, updated, available], is_ready) in [
            (json!(1), [3, 3, 2], true),
            (json!(1), [3, 1, 2], false),
            (json!(1), [3, 3, 1], false),
            (json!(1), [1, 1, 0], false),
            (json!("25%"), [5, 5, 3], true),
            (json!("100%"), [5, 5, 0], false),
            (json!(1), [0, 0, 0], true),
        ] {
            let spec =
                json!({"updateStrategy": {"rollingUpdate": {"maxUnavailable": unavailable}}});
            let status = json!({
                "observedGeneration": 2, "desiredNumberScheduled": desired,
                "updatedNumberScheduled": updated, "numberAvailable": available,
            });
            assert_eq!(
                health("apps/v1", "DaemonSet", spec, status.clone()) == Health::Ready,
                is_ready,
                "{status}"
            );
        }
    }

    #[test]
    fn a_custom_resource_is_ready_unless_it_says_otherwise() {
        let saying = |name, status| json!({"conditions": [{"type": name, "status": status}]});
        for (status, is_ready) in [
            (json!(null), true),
            (saying("Ready", "True"), true),
            (saying("Synced", "False"), true),
            (json!({"observedGeneration": "7d9f6c"}), true),
            (saying("Ready", "False"), false),
            (saying("Stalled", "True"), false),
            (json!({"observedGeneration": 1}), false),
            (json!({"observedGeneration": "1"}), false),
        ] {
            assert_eq!(
                health("a.test/v1", "Db", json!({}), status.clone()) == Health::Ready,
                is_ready,
                "{status}"
            );
        }
    }

    #[test]
    fn a_failed_job_is_final() {
        let status =
            json!({"conditions": [{"type": "Failed", "status": "True", "message": "limit"}]});
        assert_eq!(
            health("batch/v1", "Job", json!({}), status),
            Health::Failed("it failed: limit".into())
        );
    }

    #[test]
    fn a_condition_must_be_about_the_current_generation() {
        let live = |seen| json!({"metadata": {"generation": 2}, "status": {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": seen}]}});
        assert_eq!(Health::by_condition(&live(2), "ready"), Health::Ready);
        assert_ne!(Health::by_condition(&live(1), "Ready"), Health::Ready);
        assert_ne!(Health::by_condition(&live(2), "Ready=False"), Health::Ready);
    }
}
