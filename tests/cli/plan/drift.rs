//! What is drift, what is not, and how it is repaired.

use super::common::*;
use crate::support::*;

const SERVICE: &str = "
    apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec: {clusterIP: '', ports: [{name: http, port: 80, nodePort: 0}]}
";

on_both_helms!(repair_puts_back_what_was_stored_with_no_hook_revision_or_new_password);
fn repair_puts_back_what_was_stored_with_no_hook_revision_or_new_password(w: &World) {
    w.app_chart("web")
        .hook("pre-install,pre-upgrade,pre-rollback")
        .template("secret.yaml", RANDOM_SECRET)
        .template("service.yaml", SERVICE)
        .file("crds/widgets.yaml", &widget_crd(&["size"]).to_string())
        .template(
            "widget.yaml",
            &widget("big", json!({"size": "L"})).to_string(),
        );
    web(w, "");
    w.bctl("apply").ok();
    let (password, hook) = (
        w.object("Secret/<ns>/web")["data"].take(),
        w.uid("Job/<ns>/web-hook"),
    );

    w.delete("Secret/<ns>/web");
    w.patch(
        "Deployment/<ns>/web/scale",
        json!({"spec": {"replicas": 0}}),
    );
    w.patch(
        "ConfigMap/<ns>/web",
        json!({"data": {"greeting": null, "theirs": "stays"}}),
    );
    w.patch("Widget.<id>.test/<ns>/big", json!({"spec": {"size": "S"}}));
    // The edited port is another item, whose name clashes with the stored one's.
    w.patch(
        "Service/<ns>/web",
        json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]),
    );
    let expected = [
        "ConfigMap/web data.greeting",
        "Deployment/web spec.replicas",
        "Secret/web missing",
        "Service/web spec.ports[80]",
        "Widget/big spec.size",
    ];
    let helm = w.spy_on_helm();
    for command in ["plan", &format!("plan {}", reader(w)), "apply"] {
        let found = result(w, command);
        assert_eq!(actions(&found), ["web repair"], "{command}");
        assert_eq!(drift(&found), expected, "{command}");
    }

    assert_eq!(helm.take(), [""; 0]);
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);
    assert_eq!(w.uid("Job/<ns>/web-hook"), hook);
    assert_eq!(w.object("Secret/<ns>/web")["data"], password);
    assert_eq!(
        w.object("Deployment/<ns>/web")["status"]["readyReplicas"],
        1
    );
    assert_eq!(
        w.object("ConfigMap/<ns>/web")["data"],
        json!({"greeting": "hello", "theirs": "stays"})
    );
    assert_eq!(w.object("Widget.<id>.test/<ns>/big")["spec"]["size"], "L");
    assert_eq!(w.object("Service/<ns>/web")["spec"]["ports"][0]["port"], 80);
    assert_settled(w, "");

    // What was repaired is still Helm's to change.
    w.edit(
        "blueprint.yaml",
        "charts/web",
        "charts/web, values: {config: {greeting: null, new: x}}",
    );
    w.bctl("apply").ok();
    assert_eq!(
        w.object("ConfigMap/<ns>/web")["data"],
        json!({"new": "x", "theirs": "stays"})
    );
}

const LEFT_ALONE: &str = "
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, labels: null, creationTimestamp: null}
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}, annotations: {}}
        spec:
          hostNetwork: false
          automountServiceAccountToken: false
          dnsPolicy: ''
          tolerations: []
          containers:
            - name: app
              image: example.test/app
              env: [{name: EMPTY, value: ''}]
              ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]
              resources: {limits: {cpu: 0.5, memory: 1024Mi}}
    ---
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata: {name: <id>}
    webhooks:
      - name: check.example.test
        sideEffects: None
        admissionReviewVersions: [v1]
        clientConfig: {caBundle: Cg==, service: {name: web, namespace: <ns>}}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: <id>-all}
    aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: <id>}}]}
    rules: [{apiGroups: [''], resources: [nodes], verbs: [get]}]
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: <id>-part, labels: {part-of: <id>}}
    rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]
    ---
    apiVersion: batch/v1
    kind: Job
    metadata: {name: once}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: example.test/job}]}}}
";

on_both_helms!(what_the_server_and_controllers_do_is_not_drift);
fn what_the_server_and_controllers_do_is_not_drift(w: &World) {
    w.chart("web")
        .template("all.yaml", LEFT_ALONE)
        .template("service.yaml", SERVICE);
    web(w, "");
    w.bctl("apply").ok();
    w.wait_for("ClusterRole/<id>-all", |role| {
        role["rules"][0]["resources"][0] == "pods"
    });
    w.delete("Job/<ns>/once");
    w.patch(
        "Deployment/<ns>/web",
        json!([
            {"op": "replace", "path": "/spec/replicas", "value": 2},
            {"op": "add", "path": "/metadata/labels/team", "value": "sre"},
            {"op": "add", "path": "/spec/template/spec/containers/0", "value": {"name": "proxy", "image": "example.test/proxy"}},
        ]),
    );
    w.patch(
        "ValidatingWebhookConfiguration/<id>",
        json!([{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": "Y2E="}]),
    );
    assert_settled(w, "");
    assert_settled(w, &reader(w));

    // A repair for another reason leaves all that as it is.
    let flag = "/spec/template/spec/automountServiceAccountToken";
    w.patch(
        "Deployment/<ns>/web",
        json!([{"op": "remove", "path": flag}]),
    );
    w.patch(
        "ValidatingWebhookConfiguration/<id>",
        json!([{"op": "replace", "path": "/webhooks/0/clientConfig/service/name", "value": "other"}]),
    );
    assert_eq!(drift(&result(w, "apply")).len(), 2);
    let deployment = w.object("Deployment/<ns>/web");
    assert_eq!(deployment.pointer(flag), Some(&json!(false)));
    assert_eq!(deployment["spec"]["replicas"], 2);
    assert_eq!(
        items(&deployment["spec"]["template"]["spec"]["containers"]).count(),
        2
    );
    let client = &w.object("ValidatingWebhookConfiguration/<id>")["webhooks"][0]["clientConfig"];
    assert_eq!(
        [&client["caBundle"], &client["service"]["name"]],
        ["Y2E=", "web"]
    );
    assert!(!w.has("Job/<ns>/once"));
}

#[test]
fn what_only_helm_3_accepts_is_no_drift_and_can_be_repaired() {
    let w = &World::new(HELM_3);
    w.app_chart("web");
    w.edit(
        "charts/web/templates/deployment.yaml",
        "- name: app\n",
        "- name: app\n          misspelt: x\n          env: [{name: A, value: old}, {name: A, value: new}]\n",
    );
    web(w, "");
    w.helm("install web charts/web -n <ns> --create-namespace")
        .ok();
    w.bctl("apply --adopt").ok();
    assert_settled(w, "");
    assert_settled(w, &reader(w));

    w.patch(
        "Deployment/<ns>/web/scale",
        json!({"spec": {"replicas": 0}}),
    );
    assert_eq!(drift(&result(w, "apply")), ["Deployment/web spec.replicas"]);
    assert_eq!(w.object("Deployment/<ns>/web")["spec"]["replicas"], 1);
    w.delete("Deployment/<ns>/web");
    assert_eq!(drift(&result(w, "apply")), ["Deployment/web missing"]);
    assert_settled(w, "");
}

on_both_helms!(drift_can_be_reported_ignored_or_exempt);
fn drift_can_be_reported_ignored_or_exempt(w: &World) {
    w.config_chart("web").values("config: {a: one, b: two}");
    web(w, "drift: report");
    w.bctl("apply").ok();
    let data = || w.object("ConfigMap/<ns>/web")["data"].take();
    let edited = json!({"a": "mine", "b": "mine"});
    w.patch("ConfigMap/<ns>/web", json!({"data": edited}));
    w.bctl("plan --detailed-exitcode").exits(2);
    for command in ["plan", "status", "apply"] {
        assert_eq!(
            drift(&result(w, command)),
            ["ConfigMap/web data.a", "ConfigMap/web data.b"]
        );
    }

    web(w, "drift: ignore");
    assert_eq!(drift(&result(w, "apply")), [""; 0]);
    assert_eq!(data(), edited);

    web(
        w,
        "ignoreDrift: [{target: {kind: ConfigMap}, paths: [/data/a]}, {target: {kind: Secret}, paths: [/data]}]",
    );
    assert_eq!(drift(&result(w, "apply")), ["ConfigMap/web data.b"]);
    assert_eq!(data(), json!({"a": "mine", "b": "two"}));

    w.patch("ConfigMap/<ns>/web", json!({"data": null}));
    w.bctl("apply").ok();
    assert_eq!(data(), json!({"b": "two"}));
    assert_settled(w, "");
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);
}

on_both_helms!(an_upgrade_repairs_a_custom_resource_too);
fn an_upgrade_repairs_a_custom_resource_too(w: &World) {
    w.apply(&widget_crd(&["size"]).to_string());
    w.config_chart("web").template(
        "widget.yaml",
        &widget("big", json!({"size": "L"})).to_string(),
    );
    web(w, "");
    w.bctl("apply").ok();
    w.patch("Widget.<id>.test/<ns>/big", json!({"spec": {"size": "S"}}));
    let applied = result(w, "apply --set web.config.greeting=hi");
    assert_eq!(actions(&applied), ["web upgrade"]);
    assert_eq!(drift(&applied), ["Widget/big spec.size"]);
    assert_eq!(w.object("Widget.<id>.test/<ns>/big")["spec"]["size"], "L");
}

#[test]
fn what_an_account_may_not_read_is_named_and_is_not_drift() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    web(w, "");
    w.bctl("apply").ok();
    let reader = reader_of(w, "secrets");
    for command in ["plan --detailed-exitcode", "status"] {
        w.bctl(&format!("{command} {reader}"))
            .ok()
            .says("ConfigMap/web was not checked for drift");
    }
}
