//! CRDs come first, and an addon waits for another's pods only if it needs them.

use super::*;

on_both_helms!(
    addons_may_use_each_others_kinds,
    using_a_kind_never_waits_for_its_providers_pods,
    one_crd_may_be_in_both_folders
);

fn addons(w: &World, addons: &[&str]) {
    let line = |it: &&str| {
        format!(
            "- {{name: {it}, namespace: <ns>, chart: {{path: charts/{}}}}}\n",
            it.split(',').next().unwrap()
        )
    };
    w.addons(&String::from_iter(addons.iter().map(line)));
}

fn as_gadget(value: &Value) -> Value {
    serde_json::from_str(
        &value
            .to_string()
            .replace("widget", "gadget")
            .replace("Widget", "Gadget"),
    )
    .unwrap()
}

fn addons_may_use_each_others_kinds(w: &World) {
    addons(w, &["certs", "monitoring, dependsOn: [certs]"]);
    for (fields, spec) in [
        (&["size"][..], json!({"size": "S"})),
        (&["size", "colour"], json!({"colour": "red"})),
    ] {
        let (crd, one) = (widget_crd(fields), widget("one", spec.clone()));
        chart_of(w, "certs", &[&crd, &as_gadget(&one)]);
        chart_of(w, "monitoring", &[&one]).file("crds/gadget.yaml", &as_gadget(&crd).to_string());
        w.bctl("plan")
            .ok()
            .says("after the CRDs of monitoring")
            .says("after the CRDs of certs");
        w.bctl("apply").ok();
        assert_eq!(
            ["Widget", "Gadget"]
                .map(|it| w.object(&format!("{it}.<id>.test/<ns>/one"))["spec"].take()),
            [spec.clone(), spec]
        );
        assert_settled(w, "");
    }
}

fn using_a_kind_never_waits_for_its_providers_pods(w: &World) {
    let check = r#"{{ if not (.Capabilities.APIVersions.Has "<id>.test/v1") }}{{ fail "no widgets" }}{{ end }}"#;
    chart_of(
        w,
        "network",
        &[&widget("agent", json!({})), &workload("DaemonSet", "agent")],
    )
    .template("check.yaml", check);
    chart_of(
        w,
        "monitoring",
        &[
            &widget_crd(&[]),
            &with_pods(&workload("Deployment", "operator"), "fail", "Unschedulable"),
        ],
    );
    addons(w, &["network", "monitoring"]);
    for (command, text) in [
        ("template", "kind: Widget"),
        ("template --only network", "kind: Widget"),
        ("images", "app:1"),
    ] {
        w.bctl(command)
            .env("KUBECONFIG", w.path("none"))
            .ok()
            .says(text);
    }
    let run = w.bctl("apply").spawn();
    w.wait_for("DaemonSet/<ns>/agent", |it| {
        it["status"]["numberReady"] == 1
    });
    eventually("the operator has a pod", || {
        !uids(w, "Pod", "app=operator").is_empty()
    });
    w.kubectl("annotate pods -n <ns> -l app=operator sandbox.bctl.io/fail-")
        .ok();
    run.wait().exited(0);
    assert_settled(w, "");
}

fn one_crd_may_be_in_both_folders(w: &World) {
    chart_of(w, "templated", &[&widget_crd(&["size"])]);
    chart_of(w, "shipped", &[&widget("one", json!({"colour": "red"}))])
        .file("crds/widget.yaml", &widget_crd(&["colour"]).to_string());
    addons(w, &["templated", "shipped"]);
    w.bctl("apply").ok();
    w.apply(&widget("both", json!({"size": "L", "colour": "red"})).to_string());
    assert_settled(w, "");
}

/// A configuration `<id>-NAME` whose webhook checks these resources in `<ns>`.
fn webhook(name: &str, resource: &str, fields: Value) -> Value {
    let webhook = json!({
        "name": format!("{name}.example.test"), "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"name": name, "namespace": "<ns>"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "<ns>"}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": [resource]}],
    });
    object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        &format!("<id>-{name}"),
        json!({"webhooks": [with(&webhook, fields)]}),
    )
}

#[test]
fn an_addon_waits_for_a_webhook_that_would_be_called_for_its_objects() {
    let w = &World::new(HELM_4);
    chart_of(w, "user", &[&config_map("1")]);
    addons(w, &["user", "guard"]);
    for (resource, fields) in [
        ("services", json!({})),
        ("configmaps", json!({"failurePolicy": "Ignore"})),
        (
            "configmaps",
            json!({"objectSelector": {"matchExpressions": [{"key": "guarded", "operator": "Exists"}]}}),
        ),
        (
            "configmaps",
            json!({"namespaceSelector": {"matchLabels": {"team": "sre"}}}),
        ),
    ] {
        chart_of(w, "guard", &[&webhook("guard", resource, fields)]);
        assert_eq!(result(w, "plan")["addons"][0]["inferredAfter"], json!({}));
    }
    chart_of(
        w,
        "guard",
        &[
            &webhook("guard", "configmaps", json!({})),
            &with_pods(&workload("Deployment", "guard"), "fail", "Unschedulable"),
        ],
    );
    w.bctl("plan")
        .ok()
        .says("after guard: its webhook guard.example.test checks ConfigMap/settings");
    let mut run = w.bctl("apply").spawn();
    run.wait_until_it_says("waiting for Deployment/guard");
    assert!(!w.has("ConfigMap/<ns>/settings"));
    w.kubectl("annotate pods -n <ns> -l app=guard sandbox.bctl.io/fail-")
        .ok();
    run.wait().exited(0);
}

#[test]
fn a_cycle_of_waits_fails_the_plan_unless_one_addon_can_go_first() {
    let w = &World::new(HELM_4);
    chart_of(
        w,
        "one",
        &[&config_map("1"), &webhook("one", "services", json!({}))],
    );
    chart_of(
        w,
        "two",
        &[
            &service(json!({})),
            &webhook("two", "configmaps", json!({})),
        ],
    );
    addons(w, &["one", "two"]);
    w.bctl("plan")
        .fails()
        .says("cycle")
        .says("`one` waits for `two`: its webhook two.example.test")
        .says("`two` waits for `one`");
    addons(w, &["one", "two, dependsOn: [one]"]);
    w.bctl("plan").ok();

    // A Widget is of no use without the webhook of the addon that brings its kind.
    chart_of(w, "one", &[&widget("one", json!({}))]);
    chart_of(
        w,
        "two",
        &[&widget_crd(&[]), &webhook("two", "widgets", json!({}))],
    );
    w.bctl("plan")
        .fails()
        .says("`two` waits for `one`: `dependsOn` says so");
}
