//! Success means that the cluster is as planned.

use super::*;

on_both_helms!(
    dropped_fields_leave_the_cluster,
    an_adopted_custom_resource_gets_the_charts_spec,
    an_object_that_becomes_a_hook_stays_and_can_turn_back,
    a_deletion_that_fails_is_never_a_success,
    a_job_that_deletes_itself_is_judged_by_how_it_ended,
    a_rival_revision_during_the_wait_is_a_failure,
    adoption_takes_fields_from_flux,
);

const DROPPING: &str = "
    apiVersion: v1
    kind: Secret
    metadata: {name: db}
    stringData: {current: a{{ if .Values.all }}, revoked: b{{ end }}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          {{ if .Values.all }}serviceAccountName: mighty{{ end }}
          containers:
            - name: app
              image: example.test/app
              env: [{name: MODE, value: stock}{{ if .Values.all }}, {name: {{ .Values.all }}, value: custom}{{ end }}]
";

fn dropped_fields_leave_the_cluster(w: &World) {
    w.chart("web").template("all.yaml", DROPPING);
    for (extra, options) in [
        ("MODE", "serverSide: false"),
        (
            "DEBUG",
            if w.is_helm_4() {
                "serverSide: true"
            } else {
                ""
            },
        ),
    ] {
        apply(w, &format!("all: {extra}"), options);
        apply(w, "", options);
        assert_eq!(
            w.object("Secret/<ns>/db")["data"],
            json!({"current": "YQ=="})
        );
        assert_eq!(
            container(w)["env"],
            json!([{"name": "MODE", "value": "stock"}])
        );
        assert_eq!(
            w.object(DEPLOYMENT)["spec"]["template"]["spec"]["serviceAccountName"],
            Value::Null
        );
        assert_settled(w);
    }
}

fn an_adopted_custom_resource_gets_the_charts_spec(w: &World) {
    w.apply(&widget_crd(&["size"]).to_string());
    w.apply(&widget("big", json!({})).to_string());
    w.patch_as("terraform", WIDGET, json!({"spec": {"size": "small"}}));
    let uid = w.uid(WIDGET);
    w.chart("web").template(
        "widget.yaml",
        &widget("big", json!({"size": "large"})).to_string(),
    );
    web(w, "", "");
    w.bctl("plan --adopt").ok().says(r#"spec.size is "small""#);
    w.bctl("apply --adopt").ok();
    assert_eq!(
        (w.uid(WIDGET), w.object(WIDGET)["spec"]["size"].take()),
        (uid, json!("large"))
    );
    assert_settled(w);
}

fn an_object_that_becomes_a_hook_stays_and_can_turn_back(w: &World) {
    let object = |kind: &str, more: &str| {
        format!(
            "{{apiVersion: v1, kind: {kind}, {more} metadata: {{name: runner, annotations: {{ {{{{ .Values.{kind} }}}} }} }} }}"
        )
    };
    let claim = object(
        "PersistentVolumeClaim",
        "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}},",
    );
    w.config_chart("web")
        .template("account.yaml", &object("ServiceAccount", ""))
        .template("claim.yaml", &claim);
    for events in ["pre-upgrade", "pre-install"] {
        apply(w, "", "");
        apply(w, &format!("ServiceAccount: 'helm.sh/hook: {events}'"), "").never_says("deleted");
        assert!(w.has("ServiceAccount/<ns>/runner"), "{events}");
        assert_settled(w);
    }
    web(w, "PersistentVolumeClaim: 'helm.sh/hook: pre-upgrade'", "");
    w.bctl("apply").fails().says("holds data");
    assert!(w.has("PersistentVolumeClaim/<ns>/runner"));
}

fn a_deletion_that_fails_is_never_a_success(w: &World) {
    let dropped = "{{ if .Values.all }}{apiVersion: v1, kind: ConfigMap, metadata: {name: dropped, annotations: {helm.sh/resource-policy: delete}}}{{ end }}";
    w.config_chart("web").template("dropped.yaml", dropped);
    apply(w, "all: true", "");
    let proxy = w.proxy();
    let refuse = |whose: fn(&Request) -> bool| {
        proxy.set_rule(move |it| {
            match it.method == "DELETE" && it.path.contains("/dropped") && whose(it) {
                true => Handling::Refuse(403),
                false => Handling::Pass,
            }
        })
    };
    refuse(|_| true);
    web(w, "", "onFailure: keep");
    w.bctl("apply").fails().says("dropped");
    // Helm 4 fails on it, and Helm 3 only logs it.
    refuse(if w.is_helm_4() { |_| false } else { is_helms });
    w.bctl("apply").ok();
    assert!(!w.has("ConfigMap/<ns>/dropped"));

    // Helm's uninstall passes over an object with any resource policy.
    apply(w, "all: true", "");
    w.bctl("destroy --yes").ok();
    assert!(!w.has("ConfigMap/<ns>/dropped"));
}

fn a_job_that_deletes_itself_is_judged_by_how_it_ended(w: &World) {
    w.chart("web").hook("none");
    w.edit(
        "charts/web/templates/hook.yaml",
        "helm.sh/hook: none",
        "a: b",
    );
    w.edit(
        "charts/web/templates/hook.yaml",
        "backoffLimit: 0",
        "backoffLimit: 0\n  ttlSecondsAfterFinished: 0",
    );
    apply(w, "", "");
    w.wait_until_gone("Job/<ns>/web-hook");
    assert_settled(w);
    w.bctl("status").ok();

    web(w, "hookFail: Error", "");
    w.bctl("apply --no-wait").ok();
    w.wait_until_gone("Job/<ns>/web-hook");
    w.bctl("status")
        .fails()
        .says("Job/web-hook: it failed, and has deleted itself");
    w.bctl("apply").fails().says("Job/web-hook");
    web(w, "hookFail: Error, other: 1", "onFailure: keep");
    w.bctl("apply").fails().says("Job/web-hook");
    w.bctl("plan --detailed-exitcode").exits(2);
    w.wait_until_gone("Job/<ns>/web-hook");
    apply(w, "", "");
}

fn a_rival_revision_during_the_wait_is_a_failure(w: &World) {
    w.app_chart("web");
    apply(w, "", "");
    web(w, "fail: ImagePullBackOff", "");
    let mut run = w.bctl("apply").spawn();
    run.wait_until_it_says("waiting for Deployment/web");
    w.helm(&format!(
        "rollback web 1 -n <ns> {}",
        if w.is_helm_4() {
            "--force-conflicts"
        } else {
            ""
        }
    ))
    .ok();
    run.wait()
        .exited(1)
        .says("someone else changed the release");
    assert_eq!(
        w.history("<ns>", "web"),
        ["1 superseded", "2 superseded", "3 deployed"]
    );
    assert_ne!(
        w.object("Secret/<ns>/sh.helm.release.v1.web.v2")["metadata"]["labels"]["bctl.io/ready"],
        "2"
    );
}

fn adoption_takes_fields_from_flux(w: &World) {
    w.chart("web").template("all.yaml", DROPPING);
    w.helm("install web charts/web -n <ns> --create-namespace --set all=DEBUG")
        .ok();
    let manifest = w.helm("get manifest web -n <ns>").ok().stdout;
    w.kubectl("-n <ns> apply --server-side --field-manager helm-controller --force-conflicts -f -")
        .stdin(&manifest)
        .ok();
    web(w, "all: DEBUG", "");
    w.bctl("apply --adopt").ok();
    assert!(
        !w.object(DEPLOYMENT)["metadata"]["managedFields"]
            .to_string()
            .contains("helm-controller")
    );
    apply(w, "", "");
    assert_eq!(
        container(w)["env"],
        json!([{"name": "MODE", "value": "stock"}])
    );
    assert_settled(w);
}
