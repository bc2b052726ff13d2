//! What a failed addon leaves, and what it holds back.

use super::*;

const TEST: &str = "
    apiVersion: v1
    kind: Pod
    metadata:
      name: {{ .Release.Name }}-test
      annotations: {helm.sh/hook: test, sandbox.bctl.io/fail: '{{ .Values.testFail }}'}
    spec:
      restartPolicy: Never
      containers: [{name: test, image: example.test/test}]
";

const JOB: &str = "
    {{- if .Values.broken }}
    apiVersion: batch/v1
    kind: Job
    metadata: {name: migrate}
    spec:
      backoffLimit: 0
      template:
        metadata: {annotations: {sandbox.bctl.io/fail: Error}}
        spec: {restartPolicy: Never, containers: [{name: job, image: example.test/job}]}
    {{- end }}
";

on_both_helms!(a_failed_upgrade_goes_back_and_holds_up_dependants_and_removals);
fn a_failed_upgrade_goes_back_and_holds_up_dependants_and_removals(w: &World) {
    w.config_chart("web").template("job.yaml", JOB);
    w.addons(
        "
        - {name: web, namespace: <ns>, chart: {path: charts/web}}
        - {name: old, namespace: <ns>, chart: {path: charts/web}}
        ",
    );
    w.bctl("apply").ok();
    w.addons(
        "
        - {name: web, namespace: <ns>, chart: {path: charts/web, values: {broken: true, config: {greeting: ahoy}}}}
        - {name: after, namespace: <ns>, chart: {path: charts/web}, dependsOn: [web]}
        - {name: beside, namespace: <ns>, chart: {path: charts/web}}
        ",
    );
    w.bctl("apply")
        .fails()
        .says("Job/migrate")
        .says("revision 1")
        .says("skipped");
    assert_eq!(w.history("<ns>", "web").last().unwrap(), "3 deployed");
    assert_eq!(greeting(w, "web"), "hello");
    assert!(!w.has("Job/<ns>/migrate") && !w.has("ConfigMap/<ns>/after"));
    assert!(w.has("ConfigMap/<ns>/beside") && w.has("ConfigMap/<ns>/old"));
}

on_both_helms!(keep_leaves_a_failure_and_a_later_rollback_skips_it);
fn keep_leaves_a_failure_and_a_later_rollback_skips_it(w: &World) {
    w.config_chart("web")
        .template("job.yaml", JOB)
        .hook("pre-upgrade");
    web(w, "", "");
    w.bctl("apply").ok();
    web(
        w,
        "broken: true, config: {greeting: ahoy}",
        "onFailure: keep",
    );
    w.bctl("apply").fails();
    assert_eq!(greeting(w, "web"), "ahoy");
    w.bctl("apply").fails().says("Job/migrate");
    assert_eq!(w.history("<ns>", "web").len(), 2);

    web(w, "hookFail: Error", "");
    w.bctl("apply").fails().says("web-hook").says("revision 1");
    assert_eq!(greeting(w, "web"), "hello");
}

on_both_helms!(a_failed_first_install_is_left_and_says_why);
fn a_failed_first_install_is_left_and_says_why(w: &World) {
    w.app_chart("web");
    web(w, "fail: ImagePullBackOff", "timeout: 4s");
    w.bctl("apply")
        .fails()
        .says("Deployment/web")
        .says("ImagePullBackOff")
        .says("latest event");
    assert!(w.has("Deployment/<ns>/web"));
    web(w, "", "");
    w.bctl("apply").ok();
    w.bctl("status").ok();
}

on_both_helms!(a_failed_rollback_reports_both_errors);
fn a_failed_rollback_reports_both_errors(w: &World) {
    w.config_chart("web").template("job.yaml", JOB);
    web(w, "", "");
    w.bctl("apply").ok();
    w.wrap_helm("[ $1 = rollback ] && { echo 'Error: no way back' >&2; exit 1; }");
    web(w, "broken: true", "");
    w.bctl("apply")
        .fails()
        .says("Job/migrate")
        .says("no way back");
}

on_both_helms!(a_failed_test_fails_the_change);
fn a_failed_test_fails_the_change(w: &World) {
    w.config_chart("web").template("test.yaml", TEST);
    web(w, "", "test: true");
    w.bctl("apply").ok();
    let pod = w.uid("Pod/<ns>/web-test");
    w.bctl("apply").ok();
    assert_eq!(w.uid("Pod/<ns>/web-test"), pod);

    web(w, "testFail: Error, config: {greeting: ahoy}", "test: true");
    w.bctl("apply").fails().says("web-test");
    assert_eq!(greeting(w, "web"), "hello");
}

on_both_helms!(what_was_never_seen_ready_is_waited_for_by_the_next_apply);
fn what_was_never_seen_ready_is_waited_for_by_the_next_apply(w: &World) {
    w.config_chart("web");
    web(
        w,
        "",
        "waitFor: [{kind: Pod, name: gate, condition: Ready}]",
    );
    w.bctl("apply --no-wait").ok();
    w.bctl("plan --detailed-exitcode").ok();

    let mut run = w.bctl("apply").spawn();
    run.wait_until_it_says("Pod/gate");
    w.apply("{apiVersion: v1, kind: Pod, metadata: {name: gate, namespace: <ns>}, spec: {containers: [{name: a, image: a}]}}");
    run.wait().exited(0);
    w.delete("Pod/<ns>/gate");
    w.bctl("apply").ok();
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);
}

on_both_helms!(a_kind_and_a_webhook_that_are_not_yet_served_are_waited_for);
fn a_kind_and_a_webhook_that_are_not_yet_served_are_waited_for(w: &World) {
    w.chart("web")
        .template("widget.yaml", &widget("one", json!({})).to_string());
    web(w, "", "");
    // The sandbox calls no webhooks, so this Helm fails once as it would on one.
    w.wrap_helm(&w.expand("[ $1 = install ] && mkdir <dir>/tried && { echo 'Error: failed calling webhook \"w\"' >&2; exit 1; }"));
    let mut run = w.bctl("apply").spawn();
    run.wait_until_it_says("waiting for the cluster to serve Widget");
    w.apply(&widget_crd(&[]).to_string());
    run.wait().exited(0).says("failed calling webhook");
    assert!(w.has("Widget.<id>.test/<ns>/one"));
}

#[test]
fn a_kind_that_no_crd_could_add_is_refused_at_once() {
    let w = World::new(HELM_4);
    for (api_version, kind, hint) in [
        ("v1", "Configmap", "ConfigMap in v1"),
        ("policy/v1beta1", "PodDisruptionBudget", "in policy/v1\n"),
    ] {
        w.chart("web").template(
            "object.yaml",
            &format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a}}}}\n"),
        );
        web(&w, "", "");
        w.bctl("apply").fails().says(hint);
    }
    assert!(!w.has("Namespace/<ns>"));
}

on_both_helms!(the_way_past_a_failing_delete_hook_keeps_the_data);
fn the_way_past_a_failing_delete_hook_keeps_the_data(w: &World) {
    w.config_chart("web")
        .template("claim.yaml", super::kills::CLAIM)
        .hook("pre-delete");
    web(w, "hookFail: Error", "");
    w.bctl("apply").ok();
    w.helm("upgrade web charts/web -n <ns> --reuse-values").ok();
    w.bctl("destroy --yes")
        .fails()
        .says("helm uninstall web -n <ns> --no-hooks");
    w.helm("uninstall web -n <ns> --no-hooks").ok();
    assert!(w.object("PersistentVolumeClaim/<ns>/data")["metadata"]["deletionTimestamp"].is_null());
}
