//! Plans in which one addon brings what another needs.

use super::common::*;
use crate::support::*;

const DATABASE: &str = "
    apiVersion: v1
    kind: Secret
    metadata: {name: db}
    stringData: {password: {{ .Values.password }}}
";

/// `app` takes its greeting from a Secret that `db` creates.
pub fn fed_by_a_secret(w: &World) {
    w.chart("db").template("secret.yaml", DATABASE);
    w.config_chart("app");
    w.addons(
        "
        - {name: db, namespace: <ns>, chart: {path: charts/db, values: {password: first-9f3k}}}
        - name: app
          namespace: <ns>
          dependsOn: [db]
          chart:
            path: charts/app
            valuesFrom: [{secretKeyRef: {name: db, key: password}, targetPath: config.greeting}]
            values: {config: {colour: red}}
        ",
    );
}

on_both_helms!(a_plan_on_an_empty_cluster_sees_coming_crds_and_writes_nothing);
fn a_plan_on_an_empty_cluster_sees_coming_crds_and_writes_nothing(w: &World) {
    let one = |name| widget(name, json!({"size": "L"}));
    let has = ".Capabilities.APIVersions.Has \"<id>.test/v1\"";
    w.chart("operator")
        .template("crd.yaml", &widget_crd(&["size"]).to_string());
    w.chart("user")
        .template("widget.yaml", &one("plain").to_string());
    w.chart("keen").template(
        "widget.yaml",
        &format!("{{{{ if {has} }}}}\n{}\n{{{{ end }}}}", one("keen")),
    );
    w.chart("strict").template(
        "widget.yaml",
        &format!(
            "{{{{ if not ({has}) }}}}{{{{ fail \"no widgets\" }}}}{{{{ end }}}}\n{}",
            one("strict")
        ),
    );
    w.blueprint(
        "
        namespaces: [{name: <ns>, labels: {team: sre}}]
        components:
          addons:
            - {name: user, namespace: <ns>, chart: {path: charts/user}}
            - {name: keen, namespace: <ns>, chart: {path: charts/keen}}
            - {name: operator, namespace: <ns>, chart: {path: charts/operator}}
            - {name: strict, namespace: <ns>, chart: {path: charts/strict}, dependsOn: [operator]}
        ",
    );
    let read_only = result(w, &format!("plan {}", reader(w)));
    let proxy = w.proxy();
    let plan = result(w, "plan");
    let mut writes = proxy.take_requests();
    writes.retain(|request| !request.starts_with("GET") && !request.contains("dryRun=All"));
    assert_eq!(writes, [""; 0]);
    assert_eq!(
        [&plan["planId"], &plan["addons"][0]],
        [&read_only["planId"], &read_only["addons"][0]]
    );
    let created = items(&plan["addons"]).map(|addon| text(&addon["changes"][0]["name"]));
    assert_eq!(
        Vec::from_iter(created),
        ["plain", "keen", &w.expand("widgets.<id>.test"), "strict"]
    );

    w.use_kubeconfig(&w.plane().kubeconfig());
    w.bctl(&format!("apply --expect {}", text(&plan["planId"])))
        .ok();
    assert_eq!(w.list("Widget.<id>.test", "<ns>", "").len(), 3);
    assert_settled(w, "");
}

on_both_helms!(values_from_a_secret_that_a_dependency_writes_are_known_after_it);
fn values_from_a_secret_that_a_dependency_writes_are_known_after_it(w: &World) {
    fed_by_a_secret(w);
    let greeting = || w.object("ConfigMap/<ns>/app")["data"]["greeting"].take();
    w.bctl("plan --detailed-exitcode")
        .exits(2)
        .says("known after db");
    w.bctl("apply").ok();
    assert_eq!(greeting(), "first-9f3k");
    assert_settled(w, "");

    w.edit("blueprint.yaml", "first-9f3k", "second-7j2m");
    w.bctl("plan").ok().says("known after db");
    w.bctl("apply").ok();
    assert_eq!(greeting(), "second-7j2m");

    // The dependant must not take a value that the same run repairs.
    w.patch(
        "Secret/<ns>/db",
        json!({"stringData": {"password": "tampered"}}),
    );
    assert_eq!(actions(&result(w, "apply")), ["db repair", "app unchanged"]);
    assert_eq!(greeting(), "second-7j2m");
    assert_settled(w, "");
}

#[test]
fn a_fault_that_no_dependency_can_cure_stops_the_plan() {
    let w = &World::new(HELM_4);
    fed_by_a_secret(w);
    w.edit("blueprint.yaml", "dependsOn: [db]", "dependsOn: []");
    w.bctl("apply")
        .fails()
        .says("Secret <ns>/db does not exist");

    fed_by_a_secret(w);
    w.edit("blueprint.yaml", "red", "'${{ vars.misspelt }}'");
    w.bctl("apply").fails().says("misspelt");

    w.config_chart("app").template(
        "broken.yaml",
        "{{ if .Capabilities.APIVersions.Has \"a/v1\" }}",
    );
    w.addons(
        "
        - {name: db, namespace: <ns>, chart: {path: charts/db, values: {password: x}}}
        - {name: app, namespace: <ns>, chart: {path: charts/app}, dependsOn: [db]}
        ",
    );
    w.bctl("apply").fails().says("parse error");
    assert!(!w.has("Namespace/<ns>"));
}
