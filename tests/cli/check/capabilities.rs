//! A plan renders a chart as the real run will.

use super::*;

on_both_helms!(
    a_charts_schema_can_be_skipped,
    empty_annotations_are_no_difference
);

#[test]
fn a_plan_sees_the_apis_and_the_version_that_the_real_run_sees() {
    let plane = ControlPlane::start();
    let admin = World::on(plane.clone(), HELM_4);
    admin.apply("
        apiVersion: apiregistration.k8s.io/v1
        kind: APIService
        metadata: {name: v1.usage.test}
        spec: {group: usage.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {name: none, namespace: default}}
    ");
    admin
        .kubectl("wait apiservice/v1.usage.test --for=condition=Available=False")
        .ok();
    for helm in [HELM_3_14, HELM_3, HELM_4] {
        let w = &World::on(plane.clone(), helm);
        // Kinds that are yet to come keep the cluster itself from rendering it.
        chart_of(w, "operator", &[&widget_crd(&[])]);
        chart_of(w, "web", &[&widget("one", json!({}))]).template("seen.yaml", r#"
            apiVersion: v1
            kind: ConfigMap
            metadata: {name: seen}
            data:
              version: {{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.KubeVersion.Minor }}
              found: "{{ len (lookup "apps/v1" "Deployment" .Release.Namespace "none") }}"
              {{- range list "policy/v1beta1" "policy/v1/PodDisruptionBudget" "usage.test/v1" "<id>.test/v1" }}
              {{ replace "/" "." . }}: {{ $.Capabilities.APIVersions.Has . | quote }}
              {{- end }}
        "#);
        w.addons(
            "
            - {name: web, namespace: <ns>, chart: {path: charts/web}}
            - {name: operator, namespace: <ns>, chart: {path: charts/operator}}
        ",
        );
        let planned = result(w, "plan")["addons"][0]["changes"][0]["after"]["data"].take();
        assert_eq!(
            [
                &planned["policy.v1beta1"],
                &planned["usage.test.v1"],
                &planned[w.expand("<id>.test.v1")]
            ],
            ["false", "false", "true"]
        );
        w.bctl("apply").ok();
        let mut seen = w.object("ConfigMap/<ns>/seen")["data"].take();
        // It is too old for this server's discovery, and so cannot tell which groups are stale.
        if helm == HELM_3_14 {
            seen["usage.test.v1"] = "false".into();
        }
        assert_eq!(seen, planned);
        assert_settled(w, "--rerender");
    }
}

fn a_charts_schema_can_be_skipped(w: &World) {
    w.config_chart("web").file(
        "values.schema.json",
        r#"{"type": "object", "additionalProperties": false}"#,
    );
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web}, schemaValidation: true}");
    w.bctl("plan").fails().says("schema");
    w.edit("blueprint.yaml", "true", "false");
    for greeting in ["installed", "upgraded"] {
        w.bctl(&format!("apply --set web.config.greeting={greeting}"))
            .ok();
        assert_eq!(w.object("ConfigMap/<ns>/web")["data"]["greeting"], greeting);
    }
    w.provide(HELM_3_14);
    w.bctl("plan").fails().says("needs Helm 3.16");
}

fn empty_annotations_are_no_difference(w: &World) {
    let empty = with(&config_map("1"), json!({"metadata": {"annotations": {}}}));
    web(w, &[], "");
    // The claim's keep mark takes a post-renderer.
    chart_of(w, "web", &[&empty, &claim(json!({}))]).template(
        "asks.yaml",
        r#"# {{ .Capabilities.APIVersions.Has "a/v1" }}"#,
    );
    w.bctl("apply").ok();
    w.apply(&widget_crd(&[]).to_string());
    assert_settled(w, "");
    assert_settled(w, "--rerender");
}
