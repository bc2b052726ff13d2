//! Text that stays the same when a secret changes is shown, though it spells the secret.

use super::common::*;
use crate::support::*;

const GRAFANA: &str = r#"
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: grafana, labels: {app: grafana}}
    spec:
      selector: {matchLabels: {app: grafana}}
      template:
        metadata: {labels: {app: grafana}}
        spec:
          containers:
            - name: grafana
              image: "grafana/grafana:{{ .Values.tag }}"
              args: ["--login={{ .Values.user }}"]
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: grafana-web}
    data: {grafana.ini: {{ .Values.user | quote }}, tag: "{{ .Values.tag }}"}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: "user-{{ .Values.user }}", labels: {app: grafana}}
"#;

fn grafana(w: &World, tag: u8, more: &str) {
    w.set_env("ADMIN", "grafana");
    w.addons(&format!(
        r#"
        - {{name: grafana, namespace: <ns>, chart: {{path: charts/grafana, values: {{tag: {tag}, user: '${{{{ env("ADMIN") }}}}'}}}}}}
        {more}
        "#
    ));
}

/// One side of the first addon's change to an object.
fn side<'a>(plan: &'a Value, name: &str, side: &str) -> &'a Value {
    let mut changes = items(&plan["addons"][0]["changes"]);
    let change = changes.find(|it| it["name"] == name);
    &change.unwrap_or_else(|| panic!("{name} is not in {plan:#}"))[side]
}

fn container<'a>(plan: &'a Value, which: &str) -> &'a Value {
    &side(plan, "grafana", which)["spec"]["template"]["spec"]["containers"][0]
}

#[track_caller]
fn run<'w>(w: &'w World, command: &str) -> Output<'w> {
    let output = w.bctl(command).ok();
    output.never_says("=grafana").never_says("user-grafana");
    output
}

on_both_helms!(names_and_images_are_shown_through_a_releases_life);
fn names_and_images_are_shown_through_a_releases_life(w: &World) {
    w.chart("grafana").template("all.yaml", GRAFANA);
    let expected = |tag| json!({"name": "grafana", "image": format!("grafana/grafana:{tag}"), "args": ["--login=(hidden)"]});
    grafana(w, 1, "");
    let plan = result(w, "plan");
    assert_eq!(plan["addons"][0]["release"], "grafana");
    assert_eq!(container(&plan, "after"), &expected(1));
    assert_eq!(
        side(&plan, "grafana-web", "after")["data"],
        json!({"grafana.ini": "(hidden)", "tag": "1"})
    );
    let named = &side(&plan, "user-(hidden)", "after")["metadata"];
    assert_eq!(named["labels"]["app"], "grafana");
    run(w, "plan -o markdown").says("user-(hidden)");
    let applied = run(w, "apply -v");
    applied.says("helm install grafana ");
    for line in applied.all().lines().filter(|it| !it.contains("--labels")) {
        assert!(
            !line.replace("user-(hidden)", "").contains("(hidden)"),
            "{line}"
        );
    }

    let helm = w.spy_on_helm();
    assert_settled(w, "");
    assert_eq!(helm.take(), [""; 0]);

    let edited =
        json!({"name": "grafana", "image": "grafana/grafana:9", "args": ["--login=grafana", "-v"]});
    w.patch(
        "Deployment/<ns>/grafana",
        json!({"spec": {"template": {"spec": {"containers": [edited]}}}}),
    );
    for command in ["plan", "status"] {
        let said = w.bctl(command).run();
        said.says("Deployment/grafana: spec.template.spec.containers[grafana].image")
            .says(r#""grafana/grafana:9", not "grafana/grafana:1""#)
            .never_says("=grafana");
    }
    run(w, "apply");

    grafana(w, 2, "");
    let plan = result(w, "plan");
    assert_eq!(
        [container(&plan, "before"), container(&plan, "after")],
        [&expected(1), &expected(2)]
    );
    w.set_env("ADMIN", "kq7walrus");
    let plan = result(w, "plan");
    assert_eq!(container(&plan, "before"), &expected(1));
    assert_eq!(container(&plan, "after")["image"], "grafana/grafana:2");
    run(w, "plan -v").never_says("walrus");

    w.addons("[]");
    run(w, "plan -v")
        .says("Deployment/grafana")
        .says("ConfigMap/grafana-web")
        .says("grafana/grafana:1");
}

on_both_helms!(what_cannot_be_told_apart_stays_hidden);
fn what_cannot_be_told_apart_stays_hidden(w: &World) {
    let chart = w.chart("grafana").template("all.yaml", GRAFANA);
    w.config_chart("other");
    grafana(
        w,
        1,
        "- {name: other, namespace: <ns>, chart: {path: charts/other, values: {config: {as: grafana}}}}",
    );
    let plan = result(w, "apply");
    assert_eq!(actions(&plan), ["grafana install", "other install"]);
    w.edit("blueprint.yaml", "{as: grafana}", "{as: grafana, more: x}");
    let plan = result(w, "plan");
    assert_eq!(
        plan["addons"][1]["changes"][0]["after"]["data"]["as"],
        "(hidden)"
    );

    // The stored object is not the one that was rendered with dummy values.
    w.helm("upgrade grafana charts/grafana -n <ns> --reuse-values --set tag=5")
        .ok();
    let plan = result(w, "plan");
    assert_eq!(container(&plan, "before")["image"], "(hidden)/(hidden):5");
    assert_eq!(container(&plan, "before")["name"], "grafana");

    chart.template(
        "check.yaml",
        r#"{{ if ne .Values.user "grafana" }}{{ fail "no" }}{{ end }}"#,
    );
    run(w, "plan -v").never_says("grafana:1");
}

on_both_helms!(a_secret_that_arrives_by_another_way_too_stays_hidden);
fn a_secret_that_arrives_by_another_way_too_stays_hidden(w: &World) {
    w.create_namespace("<ns>");
    w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: source, namespace: <ns>}, data: {a: Lk7walrus}}");
    w.config_chart("web").template(
        "found.yaml",
        r#"
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: found}
        data: {{ (lookup "v1" "ConfigMap" .Release.Namespace "source").data | toJson }}
        "#,
    );
    w.set_env("FOUND", "Lk7walrus");
    w.set_env("KEY", "Ky7walrus");
    w.addons(r#"- {name: web, namespace: <ns>, chart: {path: charts/web, values: {a: '${{ env("FOUND") }}', b: '${{ env("KEY") }}', config: {'${{ env("KEY") }}': x}}}}"#);
    let plan = result(w, "plan");
    assert_eq!(
        side(&plan, "found", "after")["data"],
        json!({"a": "(hidden)"})
    );
    assert_eq!(side(&plan, "web", "after")["data"]["(hidden)"], "x");

    w.config_chart("web");
    w.addons(
        r#"
        - name: web
          namespace: <ns>
          chart: {path: charts/web, values: {a: '${{ env("KEY") }}'}}
          postRenderers:
            - kustomize: {patches: [{target: {kind: ConfigMap}, patch: [{op: add, path: '/data/${{ env("KEY") }}', value: x}]}]}
        "#,
    );
    assert_eq!(
        side(&result(w, "plan"), "web", "after")["data"]["(hidden)"],
        "x"
    );
}

on_both_helms!(a_secret_in_an_inline_object_or_a_patch_hides_only_its_field);
fn a_secret_in_an_inline_object_or_a_patch_hides_only_its_field(w: &World) {
    w.set_env("ADMIN", "grafana");
    w.addons(
        r#"
        - name: login
          namespace: <ns>
          manifest:
            objects:
              - {apiVersion: v1, kind: ConfigMap, metadata: {name: grafana-login}, data: {app: grafana, user: '${{ env("ADMIN") }}'}}
          postRenderers:
            - kustomize:
                patches:
                  - target: {kind: ConfigMap}
                    patch: [{op: add, path: /data/flag, value: '--login=${{ env("ADMIN") }}'}]
        "#,
    );
    let expected = json!({"app": "grafana", "user": "(hidden)", "flag": "(hidden)"});
    assert_eq!(
        side(&result(w, "plan"), "grafana-login", "after")["data"],
        expected
    );
    run(w, "apply");
    w.edit(
        "blueprint.yaml",
        "patch: [",
        "patch: [{op: copy, from: /data/user, path: /data/copy}, ",
    );
    let plan = result(w, "plan");
    assert_eq!(
        plan["addons"][0]["changes"][0]["after"]["data"]["copy"],
        "(hidden)"
    );
}
