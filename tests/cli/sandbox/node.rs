//! The stand-in node, together with the real controllers.

use crate::support::*;

const FAIL: &str = "sandbox.bctl.io/fail";

fn pod_template(app: &str, restart_policy: &str, annotations: Value) -> Value {
    json!({
        "metadata": {"labels": {"app": app}, "annotations": annotations},
        "spec": {
            "restartPolicy": restart_policy,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "initContainers": [{"name": "init", "image": "example.test/init"}],
            "containers": [{"name": "app", "image": "example.test/app"}],
        },
    })
}

fn create(w: &World, api_version: &str, kind: &str, name: &str, mut object: Value) {
    let head = json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "namespace": "<ns>"},
    });
    json_patch::merge(&mut object, &head);
    w.apply(&object.to_string());
}

fn create_workload(w: &World, kind: &str, name: &str, mut spec: Value) {
    spec["selector"] = json!({"matchLabels": {"app": name}});
    spec["template"] = pod_template(name, "Always", json!({}));
    create(w, "apps/v1", kind, name, json!({"spec": spec}));
}

fn create_pod(w: &World, name: &str, annotations: Value) {
    create(
        w,
        "v1",
        "Pod",
        name,
        pod_template(name, "Always", annotations),
    );
}

fn has_condition(object: &Value, kind: &str) -> bool {
    let mut conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions.any(|condition| condition["type"] == kind && condition["status"] == "True")
}

#[test]
fn workloads_become_ready_and_roll_out() {
    let w = World::new(HELM_4);
    create_workload(&w, "Deployment", "web", json!({"replicas": 3}));
    create_workload(&w, "StatefulSet", "db", json!({"replicas": 2}));
    create_workload(&w, "DaemonSet", "agent", json!({}));
    let workloads = ["deployment/web", "statefulset/db", "daemonset/agent"].join(" ");
    let rolled_out = format!("rollout status -n <ns> {workloads}");
    w.kubectl(&rolled_out).ok();

    w.kubectl(&format!(
        "set image -n <ns> {workloads} app=example.test/new"
    ))
    .ok();
    w.kubectl(&rolled_out).ok();

    eventually("only the six new pods are left", || {
        let pods = w.list("Pod", "<ns>", "");
        let is_new = |pod: &Value| pod["spec"]["containers"][0]["image"] == "example.test/new";
        pods.len() == 6
            && pods
                .iter()
                .all(|pod| is_new(pod) && has_condition(pod, "Ready"))
    });
}

#[test]
fn a_claim_is_bound_and_its_volume_goes_with_it() {
    let w = World::new(HELM_4);
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    create(
        &w,
        "v1",
        "PersistentVolumeClaim",
        "data",
        json!({"spec": spec}),
    );
    let name = "PersistentVolumeClaim/<ns>/data";
    let claim = w.wait_for(name, |claim| claim["status"]["phase"] == "Bound");
    let volume = claim["spec"]["volumeName"].as_str().unwrap();
    let volume = format!("PersistentVolume/{volume}");
    assert_eq!(w.object(&volume)["spec"]["capacity"]["storage"], "1Gi");

    w.delete(name);
    w.wait_until_gone(&volume);
}

#[test]
fn a_load_balancer_gets_an_address() {
    let w = World::new(HELM_4);
    let spec = json!({"type": "LoadBalancer", "ports": [{"port": 80}]});
    create(&w, "v1", "Service", "edge", json!({"spec": spec}));
    w.wait_for("Service/<ns>/edge", |service| {
        service["status"]["loadBalancer"]["ingress"][0]["hostname"] == "sandbox.invalid"
    });
}

#[test]
fn jobs_complete_or_fail_as_marked() {
    let w = World::new(HELM_4);
    for (name, fail) in [("good", ""), ("bad", "Error")] {
        let template = pod_template(name, "OnFailure", json!({FAIL: fail}));
        let job = json!({"spec": {"backoffLimit": 0, "template": template}});
        create(&w, "batch/v1", "Job", name, job);
    }
    w.wait_for("Job/<ns>/good", |job| has_condition(job, "Complete"));
    w.wait_for("Job/<ns>/bad", |job| has_condition(job, "Failed"));
}

#[test]
fn a_marked_pod_fails_with_an_event_until_the_mark_goes() {
    let w = World::new(HELM_4);
    let waiting = "/status/containerStatuses/0/state/waiting/reason";
    for (fail, shown_at, message) in [
        ("ImagePullBackOff", waiting, "pulling image"),
        ("CrashLoopBackOff", waiting, "restarting failed container"),
        ("Unschedulable", "/status/conditions/0/reason", "0/1 nodes"),
    ] {
        let name = fail.to_lowercase();
        create_pod(&w, &name, json!({FAIL: fail}));
        eventually("there is an event", || {
            w.list("Event", "<ns>", "").iter().any(|event| {
                event["involvedObject"]["name"] == name
                    && event["message"].as_str().unwrap().contains(message)
            })
        });
        let name = format!("Pod/<ns>/{name}");
        let pod = w.object(&name);
        assert_eq!(pod.pointer(shown_at).unwrap(), fail);
        assert!(!has_condition(&pod, "Ready"));

        w.patch(&name, json!({"metadata": {"annotations": null}}));
        w.wait_for(&name, |pod| has_condition(pod, "Ready"));
    }
}

#[test]
fn a_slow_pod_holds_up_no_other() {
    let w = World::new(HELM_4);
    create_pod(&w, "slow", json!({"sandbox.bctl.io/delay": "1h"}));
    create_pod(&w, "quick", json!({"sandbox.bctl.io/delay": "100ms"}));
    w.wait_for("Pod/<ns>/quick", |pod| has_condition(pod, "Ready"));
    assert_eq!(w.object("Pod/<ns>/slow")["status"]["phase"], "Pending");
    w.delete("Pod/<ns>/slow");
}
