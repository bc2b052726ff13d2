//! One rule for when an addon is ready, and what a failure shows.

use super::*;

on_both_helms!(
    a_post_hook_waits_by_the_same_rule,
    a_later_apply_runs_the_hooks_that_are_owed,
    an_old_progress_deadline_is_no_failure,
    a_custom_resource_counts_once_it_says_how_it_is,
    wait_for_tests_a_field_of_each_object_and_ignore_health_exempts,
    a_failure_shows_the_log_without_its_secrets,
);

fn a_post_hook_waits_by_the_same_rule(w: &World) {
    w.apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: <id>}, provisioner: a.test/disk, volumeBindingMode: WaitForFirstConsumer}");
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: <id>, \
        accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    w.app_chart("web")
        .template("claim.yaml", claim)
        .hook("pre-install,post-upgrade");
    apply(w, "", "");
    let first = w.uid("Job/<ns>/web-hook");
    apply(w, "image: b", "");
    let second = w.uid("Job/<ns>/web-hook");
    assert_ne!(first, second);
    assert_settled(w);
    web(w, "fail: ImagePullBackOff", "onFailure: keep, timeout: 3s");
    w.bctl("apply")
        .fails()
        .says("Deployment/web")
        .says("ImagePullBackOff");
    assert_eq!(w.uid("Job/<ns>/web-hook"), second);
    assert_eq!(w.history("<ns>", "web").last().unwrap(), "3 failed");
}

fn a_later_apply_runs_the_hooks_that_are_owed(w: &World) {
    w.app_chart("web").hook("post-install");
    web(w, "fail: ImagePullBackOff", "");
    for values in ["fail: ImagePullBackOff", "fail: CrashLoopBackOff"] {
        web(w, values, "");
        let mut run = w.bctl("apply").spawn();
        run.wait_until_it_says("waiting for Deployment/web");
        run.signal(Signal::INT);
        run.wait().exited(1);
    }
    assert!(!w.has("Job/<ns>/web-hook"));
    w.kubectl("-n <ns> annotate pods --all sandbox.bctl.io/fail-")
        .ok();
    w.bctl("apply").ok();
    let hook = w.uid("Job/<ns>/web-hook");
    w.bctl("apply").ok();
    w.bctl("status").ok();
    assert_eq!(
        (w.uid("Job/<ns>/web-hook"), w.history("<ns>", "web").len()),
        (hook, 2)
    );
}

fn an_old_progress_deadline_is_no_failure(w: &World) {
    w.app_chart("web");
    w.edit(
        "charts/web/templates/deployment.yaml",
        "  selector:",
        "  progressDeadlineSeconds: 3\n  selector:",
    );
    web(w, "fail: ImagePullBackOff", "");
    w.bctl("apply").fails().says("it cannot become ready");
    web(w, "fail: ImagePullBackOff, config: {fix: a}", "");
    let mut run = w.bctl("apply").spawn();
    run.wait_until_it_says("waiting for Deployment/web");
    w.kubectl("-n <ns> annotate pods --all sandbox.bctl.io/fail-")
        .ok();
    run.wait().exited(0);
}

#[test]
fn a_daemon_set_may_lack_its_max_unavailable() {
    let w = &World::private(HELM_4);
    let daemon_set = "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}}, template: \
        {metadata: {labels: {a: b}, annotations: {sandbox.bctl.io/fail: Unschedulable}}, spec: {containers: [{name: a, image: a}]}}}}";
    w.chart("web").template("all.yaml", daemon_set);
    w.apply("{apiVersion: v1, kind: Node, metadata: {name: dead-1}}\n---\n{apiVersion: v1, kind: Node, metadata: {name: dead-2}}");
    web(w, "", "timeout: 2s");
    w.bctl("apply --no-wait").ok();
    eventually("there is a pod for each node", || {
        w.list("Pod", "<ns>", "").len() == 3
    });
    for (pod, is_ready) in w.list("Pod", "<ns>", "").iter().zip([false, true]) {
        let name = format!("Pod/<ns>/{}", pod["metadata"]["name"].as_str().unwrap());
        w.patch(
            &name,
            json!({"metadata": {"annotations": {"sandbox.bctl.io/fail": null}}}),
        );
        w.wait_for("DaemonSet/<ns>/web", |it| {
            it["status"]["numberAvailable"] == 1 + u8::from(is_ready)
        });
        w.bctl("apply").exits((!is_ready).into());
    }
    w.bctl("status").ok();
}

fn a_custom_resource_counts_once_it_says_how_it_is(w: &World) {
    w.apply(&widget_crd_with_status().to_string());
    w.chart("web").template(
        "widget.yaml",
        &widget("big", json!({"size": "{{ .Values.size }}"})).to_string(),
    );
    let report = |generation: u8, name: &str, status: &str| {
        let status = json!({"observedGeneration": generation, "conditions": [{"type": name, "status": status}]});
        w.patch_as(
            "operator",
            &format!("{WIDGET}/status"),
            json!({"status": status}),
        );
    };
    apply(w, "size: S", "");
    report(1, "Ready", "True");
    web(w, "size: L", "onFailure: keep, timeout: 1s");
    w.bctl("apply")
        .fails()
        .says("Widget/big: its controller has not seen the change");
    for (name, status) in [("Ready", "False"), ("Stalled", "True")] {
        report(2, name, status);
        w.bctl("status").fails().says("Widget/big");
    }
    report(2, "Ready", "True");
    w.bctl("apply").ok();
    w.bctl("status").ok();
}

fn wait_for_tests_a_field_of_each_object_and_ignore_health_exempts(w: &World) {
    w.apply(&widget_crd_with_status().to_string());
    w.apply(&widget("foreign", json!({})).to_string());
    w.app_chart("web").template(
        "widgets.yaml",
        &format!(
            "{}\n---\n{}",
            widget("big", json!({})),
            widget("small", json!({}))
        ),
    );
    let report = |name: &str, members: u8| {
        w.patch_as(
            "operator",
            &format!("Widget.<id>.test/<ns>/{name}/status"),
            json!({"status": {"members": members}}),
        )
    };
    let options = "waitFor: [{kind: Widget, path: /status/members, value: 3}], ignoreHealth: [{target: {kind: Deployment}}], timeout: 2s";
    web(w, "fail: ImagePullBackOff", options);
    w.bctl("apply --no-wait").ok();
    report("big", 3);
    report("small", 2);
    w.bctl("apply")
        .fails()
        .says("Widget/small: /status/members is 2, not 3")
        .never_says("Widget/big");
    report("small", 3);
    w.bctl("apply").ok();
    w.bctl("status").ok();
    web(w, "", "waitFor: [{kind: Widget, value: 3}]");
    w.bctl("validate")
        .fails()
        .says("`value` needs a `path`")
        .says("blueprint.yaml:8");
}

fn a_failure_shows_the_log_without_its_secrets(w: &World) {
    w.apply("{apiVersion: v1, kind: Secret, metadata: {name: theirs, namespace: <ns>}, stringData: {key: Mounted-4711}}");
    w.app_chart("web").hook("pre-upgrade");
    w.edit(
        "charts/web/templates/deployment.yaml",
        "- name: app\n",
        "- name: app\n          envFrom: [{secretRef: {name: theirs}}]\n",
    );
    w.set_env("TOKEN", "Given-0815");
    web(
        w,
        r#"fail: Error, podAnnotations: {sandbox.bctl.io/log: 'no login with ${{ env("TOKEN") }} or Mounted-4711'}"#,
        "timeout: 4s",
    );
    let failure = w.bctl("apply").fails();
    failure
        .says("no login with (hidden)")
        .says("app exits with status 1")
        .never_says("Given-0815")
        .never_says("Mounted-4711");
    w.kubectl("-n <ns> logs deployment/web --tail 1")
        .ok()
        .says("app exits with status 1")
        .never_says("no login");

    web(w, "hookFail: Error", "onFailure: keep");
    w.bctl("apply").fails().says("hook exits with status 1");
    // The log is read before the hook is deleted.
    w.edit(
        "charts/web/templates/hook.yaml",
        "helm.sh/hook:",
        "helm.sh/hook-delete-policy: hook-failed\n    helm.sh/hook:",
    );
    w.bctl("apply").fails().says("hook exits with status 1");
    assert!(!w.has("Job/<ns>/web-hook"));
}
