//! Real admission and conversion webhooks, alive and dead.

use super::*;

on_both_helms!(with_webhooks:
    what_an_admission_webhook_set_stays_until_the_chart_changes_it,
    an_outage_runs_a_migration_once,
    a_dead_webhook_comes_with_the_command_that_gets_past_it,
    a_conversion_webhook_keeps_its_ca_bundle_and_is_waited_for,
);

fn what_an_admission_webhook_set_stays_until_the_chart_changes_it(w: &World) {
    let path = "/spec/template/spec/containers/0/image";
    let webhook = Webhook::admitting(move |object| {
        let image = format!("mirror/{}", object.pointer(path)?.as_str()?);
        Some(json!([{"op": "replace", "path": path, "value": image}]))
    });
    w.apply(&webhook.configuration("Mutating", "CREATE", "deployments"));
    webhook.wait_until_called(w);
    w.app_chart("web");
    for values in [
        "image: a",
        "image: a",
        "image: a, podAnnotations: {team: blue}",
        "image: a",
    ] {
        apply(w, values, "");
        assert_eq!(container(w)["image"], "mirror/a");
        assert_settled(w).says("image is left as an admission webhook set it");
    }
    apply(w, "image: b", "");
    assert_eq!(container(w)["image"], "b");
    assert_settled(w).never_says("webhook");
}

fn an_outage_runs_a_migration_once(w: &World) {
    w.config_chart("web").hook("pre-upgrade");
    apply(w, "", "historyMax: 2");
    let webhook = Webhook::admitting(|_| None);
    w.apply(&webhook.configuration("Validating", "UPDATE", "configmaps"));
    webhook.wait_until_called(w);
    webhook.set_down(true);
    web(w, "config: {greeting: ahoy}", "historyMax: 2");
    let helm = w.spy_on_helm();
    let mut run = w.bctl("apply").spawn();
    run.wait_until_it_says("waiting for the webhook gate.<id>.test to answer");
    let hook = w.uid("Job/<ns>/web-hook");
    webhook.set_down(false);
    run.wait().exited(0);
    assert_eq!(
        (data(w)["greeting"].take(), w.uid("Job/<ns>/web-hook")),
        (json!("ahoy"), hook)
    );
    assert_eq!(w.history("<ns>", "web"), ["1 superseded", "3 deployed"]);
    assert_eq!(
        helm.take()
            .iter()
            .filter(|it| it.starts_with("upgrade"))
            .count(),
        2
    );
    assert_settled(w);
}

/// Runs the kubectl command that a failure names.
fn follow_hint(w: &World, failure: &Output) {
    w.provide(KUBECTL);
    w.sh(failure
        .stdout
        .split('`')
        .find(|it| it.starts_with("kubectl "))
        .unwrap())
        .ok();
}

fn a_dead_webhook_comes_with_the_command_that_gets_past_it(w: &World) {
    let webhook = Webhook::admitting(|_| None);
    w.chart("gate").template(
        "gate.yaml",
        &webhook.configuration("Validating", "UPDATE", "configmaps"),
    );
    w.config_chart("web");
    w.addons("[{name: gate, namespace: <ns>, chart: {path: charts/gate}}, {name: web, namespace: <ns>, chart: {path: charts/web}}]");
    w.bctl("apply").ok();
    webhook.wait_until_called(w);
    // Other configurations have a webhook of the same name.
    let namesake = Webhook::admitting(|_| None).configuration("Validating", "CONNECT", "nothings");
    for name in ["a-<id>", "z-<id>"] {
        let renamed = namesake.replace(r#""<id>""#, &format!(r#""{name}""#));
        w.apply(&renamed);
    }
    webhook.set_down(true);
    web(w, "config: {greeting: ahoy}", "timeout: 1s");
    let failure = w.bctl("apply").fails();
    follow_hint(
        w,
        failure.says("the webhook gate.<id>.test does not answer"),
    );
    apply(w, "config: {greeting: ahoy}", "");
    assert_eq!(data(w)["greeting"], "ahoy");
    assert!(!w.has("ValidatingWebhookConfiguration/<id>"));
    assert_settled(w);
}

fn a_conversion_webhook_keeps_its_ca_bundle_and_is_waited_for(w: &World) {
    let webhook = Webhook::start(|request| {
        let mut objects = request["objects"].clone();
        objects
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|it| it["apiVersion"] = request["desiredAPIVersion"].clone());
        json!({"result": {"status": "Success"}, "convertedObjects": objects})
    });
    // The chart uses a version that is not the stored one, and ships another authority than the one that is injected.
    let mut crd = widget_crd(&["size"]);
    let mut stored = crd["spec"]["versions"][0].clone();
    (stored["name"], crd["spec"]["versions"][0]["storage"]) = ("v2".into(), false.into());
    crd["spec"]["versions"].as_array_mut().unwrap().push(stored);
    let placeholder = Webhook::admitting(|_| None).client_config["caBundle"].take();
    let client = json!({"url": webhook.client_config["url"], "caBundle": placeholder});
    crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
    crd["metadata"]["labels"] = json!({"size": "{{ .Values.size }}"});
    let widget = format!(
        "{{{{ with .Values.size }}}}{}{{{{ end }}}}",
        widget("big", json!({"size": "{{ . }}"}))
    );
    w.chart("web")
        .template("crd.yaml", &crd.to_string())
        .template("widget.yaml", &widget);
    apply(w, "", "");
    let injected =
        json!({"spec": {"conversion": {"webhook": {"clientConfig": webhook.client_config}}}});
    w.patch_as("cainjector", "CRD/widgets.<id>.test", injected);
    apply(w, "size: S", "");
    assert_settled(w);
    assert!(webhook.calls() > 0);

    webhook.set_down(true);
    web(w, "size: M", "");
    let mut run = w.bctl("apply").spawn();
    run.wait_until_it_says("waiting for the conversion webhook of Widget.<id>.test to answer");
    webhook.set_down(false);
    run.wait().exited(0);
    assert_eq!(w.object(WIDGET)["spec"]["size"], "M");

    webhook.set_down(true);
    web(w, "size: L", "timeout: 1s, onFailure: keep");
    let failure = w.bctl("apply").fails();
    follow_hint(
        w,
        failure.says("the conversion webhook of Widget.<id>.test does not answer"),
    );
    assert_eq!(w.object(WIDGET)["spec"]["size"], "M");
}
