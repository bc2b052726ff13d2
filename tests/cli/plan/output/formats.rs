//! The three formats, through the binary.

use super::one_addon;
use crate::support::*;

const SERVICE: &str = "
    apiVersion: v1
    kind: Service
    metadata:
      name: web
      labels: {helm.sh/chart: web-{{ .Chart.Version }}}
    spec: {clusterIP: None}
";

const CLAIM: &str = "
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

const STANDING: &str = "
    - {name: dns, namespace: <ns>, chart: {path: charts/small}}
    - {name: idle, namespace: <ns>, chart: {path: charts/small}}
    - {name: frozen, namespace: <ns>, chart: {path: charts/small}}
";

#[test]
fn a_plan_with_every_kind_of_line() {
    let w = World::new(HELM_4);
    let blueprint = |head: &str, addons: &str| {
        let addons = indent(STANDING, 4) + &indent(addons, 4);
        w.blueprint(&format!("{head}\ncomponents:\n  addons:\n{addons}"));
    };
    w.config_chart("small");
    w.config_chart("db").template("claim.yaml", CLAIM);
    let web = w.app_chart("web").template("service.yaml", SERVICE);
    let web = web.file("crds/widget.yaml", &widget_crd(&["size"]).to_string());
    blueprint(
        "",
        "
        - {name: web, namespace: <ns>, chart: {path: charts/web}}
        - {name: db, namespace: <ns>, chart: {path: charts/db}}
        ",
    );
    w.bctl("apply").ok();
    w.bctl("suspend frozen").ok();
    w.patch(
        "ConfigMap/<ns>/dns",
        json!({"data": {"greeting": "edited"}}),
    );
    let fields = Vec::from_iter((0..30).map(|number| format!("field{number:02}")));
    let crd = widget_crd(&Vec::from_iter(fields.iter().map(String::as_str)));
    web.version("1.1.0")
        .file("crds/widget.yaml", &crd.to_string());
    blueprint(
        "namespaces: [{name: <ns>, labels: {team: sre}}]",
        "
        - {name: web, namespace: <ns>, chart: {path: charts/web, values: {image: 'example.test/app:2.0'}}}
        - {name: cache, namespace: <ns>, chart: {path: charts/small}}
        ",
    );

    assert_snapshot("plan_text", &w.bctl("plan --detailed-exitcode").exits(2));
    assert_snapshot("plan_markdown", &w.bctl("plan -o markdown").ok());
    assert_snapshot(
        "plan_json",
        &w.bctl("plan -o json --only cache --only dns --only db")
            .ok(),
    );
    assert_documented(&w.bctl("plan -o json").ok().json());
    w.bctl("plan -v")
        .ok()
        .says("= unchanged  idle")
        .says("+     helm.sh/chart: web-1.1.0")
        .says("field29:")
        .says("ConfigMap/db is deleted");

    assert_snapshot("apply_text", &w.bctl("apply -q").ok());
    assert_snapshot("apply_unchanged", &w.bctl("apply").ok());
}

#[test]
fn an_apply_that_fails_says_what_became_of_each_addon() {
    let w = World::new(HELM_4);
    w.config_chart("small");
    w.config_chart("web").template("refused.yaml", "{{ if .Values.broken }}{apiVersion: v1, kind: ConfigMap, metadata: {name: refused}}{{ end }}");
    // No dry run can foresee this.
    let proxy = w.proxy();
    proxy.set_rule(|it| {
        if is_helms(it) && it.method == "PATCH" && it.path.contains("/refused") {
            Handling::Refuse(403)
        } else {
            Handling::Pass
        }
    });
    w.addons(
        "
        - {name: web, namespace: <ns>, chart: {path: charts/web}}
        - {name: old, namespace: <ns>, chart: {path: charts/small}}
        ",
    );
    w.bctl("apply").ok();
    w.addons(
        "
        - {name: web, namespace: <ns>, chart: {path: charts/web, values: {broken: true}}}
        - {name: shop, namespace: <ns>, dependsOn: [web], chart: {path: charts/small}}
        ",
    );
    assert_snapshot("failure_text", &w.bctl("apply").fails());
    assert_snapshot("failure_markdown", &w.bctl("apply -q -o markdown").fails());
    let json = w.bctl("apply -q -o json").fails();
    assert_snapshot("failure_json", &json);
    assert_documented(&json.json());
}

#[test]
fn status_in_each_format() {
    let w = one_addon(json!({}));
    w.bctl("apply").ok();
    w.patch("ConfigMap/<ns>/web", json!({"data": {"greeting": null}}));
    assert_snapshot("status_text", &w.bctl("status").ok());
    assert_snapshot("status_markdown", &w.bctl("status -o markdown").ok());
    let json = w.bctl("status -o json").ok();
    assert_snapshot("status_json", &json);
    assert_documented(&json.json());
}

#[test]
fn an_error_is_in_the_document_and_on_stderr() {
    let w = World::bare();
    w.blueprint("components: {adons: []}");
    assert_snapshot("error_json", &w.bctl("plan -o json").fails());
    assert_snapshot("error_markdown", &w.bctl("plan -o markdown").fails());
}

#[test]
fn a_comment_stays_small_and_its_data_stays_data() {
    let hostile = "```\n</details> | @ops <img src=x>";
    let files = (0..50).map(|number| (format!("file{number}"), json!("é".repeat(600))));
    let mut config = Value::Object(files.collect());
    config["a"] = hostile.into();
    let w = one_addon(config);
    w.bctl("apply").ok();
    w.patch(
        "ConfigMap/<ns>/web",
        json!({"data": {"a": format!("{hostile}!")}}),
    );
    let table = w.bctl("plan -o markdown").ok();
    table
        .never_says("@ops")
        .never_says("<img")
        .never_says("```");

    w.edit("config.json", "é", "ü");
    w.edit("config.json", "src=x", "src=y");
    let comment = w.bctl("plan -v -o markdown").ok();
    assert!(
        (50_000..65_000).contains(&comment.stdout.len()),
        "{comment}"
    );
    comment
        .says("````diff\n")
        .says("\n````\n\n</details>")
        .says("Shortened");
}
