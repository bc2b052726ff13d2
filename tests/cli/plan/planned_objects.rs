//! What was planned is what is applied.

use super::common::*;
use crate::support::*;

on_both_helms!(
    helm_gets_the_planned_objects,
    a_lookup_sees_what_a_dependency_has_just_made,
    a_random_hook_agrees_with_the_objects,
    ways_to_wait_make_no_revision,
    a_failed_rendering_on_the_server_is_an_error,
);

const COPY: &str = r#"
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: copy}
    data: {greeting: {{ lookup "v1" "ConfigMap" .Release.Namespace "source" | dig "data" "greeting" "none" }}}
"#;

fn helm_gets_the_planned_objects(w: &World) {
    w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: source, namespace: <ns>}, data: {greeting: planned}}");
    let chart = w.chart("web").template("copy.yaml", COPY);
    chart.template("secret.yaml", RANDOM_SECRET);
    web(w, "");
    w.provide(KUBECTL);
    w.wrap_helm(&w.expand(
        r#"
        if [ "$1" = install ]; then
          kubectl -n <ns> patch configmap source -p '{"data": {"greeting": "later"}}' > /dev/null
          find "$TMPDIR" -type f -exec cat {} + > '<dir>/on-disk'
        fi
        "#,
    ));
    w.bctl("apply").ok();
    assert_eq!(
        w.object("ConfigMap/<ns>/source")["data"]["greeting"],
        "later"
    );
    assert_eq!(
        w.object("ConfigMap/<ns>/copy")["data"]["greeting"],
        "planned"
    );
    let manifest = w.helm("get manifest web -n <ns>").ok().documents();
    let password = manifest
        .iter()
        .find_map(|it| it["stringData"]["password"].as_str());
    assert!(
        !String::from_utf8_lossy(&std::fs::read(w.path("on-disk")).unwrap())
            .contains(password.unwrap())
    );
}

fn a_lookup_sees_what_a_dependency_has_just_made(w: &World) {
    w.config_chart("source");
    w.chart("web").template("copy.yaml", COPY);
    w.addons(
        "
        - {name: source, namespace: <ns>, chart: {path: charts/source}}
        - {name: web, namespace: <ns>, chart: {path: charts/web}, dependsOn: [source]}
        ",
    );
    w.create_namespace("<ns>");
    w.bctl("apply").ok();
    assert_eq!(w.object("ConfigMap/<ns>/copy")["data"]["greeting"], "hello");
}

#[test]
fn a_chart_that_is_rendered_again_at_its_turn_keeps_a_password_outside_any_namespace() {
    let w = &World::new(HELM_4);
    let class = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: <id>}, value: 1, description: a{{ randAlpha 20 }}}";
    let revision = "{apiVersion: v1, kind: ConfigMap, metadata: {name: r}, data: {r: r{{ .Release.Revision }}}}";
    let chart = w.chart("web").template("class.yaml", class);
    chart.template("revision.yaml", revision);
    web(w, "");
    let [first, second] = ["", "--set web.a=b"].map(|flags| {
        w.bctl(&format!("apply {flags}")).ok();
        w.object("PriorityClass.scheduling.k8s.io/<id>")["description"].take()
    });
    assert_eq!(w.object("ConfigMap/<ns>/r")["data"]["r"], "r2");
    assert_eq!(first, second);
}

fn a_random_hook_agrees_with_the_objects(w: &World) {
    let both = "
        {{ $token := randAlpha 12 }}
        {apiVersion: v1, kind: ConfigMap, metadata: {name: object}, data: {token: a{{ $token }}}}
        ---
        {apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}, data: {token: a{{ $token }}}}
    ";
    w.chart("web").template("both.yaml", both);
    web(w, "");
    w.bctl("apply").ok();
    assert_eq!(
        w.object("ConfigMap/<ns>/object")["data"],
        w.object("ConfigMap/<ns>/hook")["data"]
    );
}

fn ways_to_wait_make_no_revision(w: &World) {
    w.config_chart("web");
    web(w, "");
    w.bctl("apply").ok();
    web(
        w,
        "timeout: 7m\nwait: false\nwaitFor: [{kind: ConfigMap, name: web}]\nonFailure: keep\ntest: true\nhistoryMax: 2",
    );
    assert_settled(w, "");
    w.bctl("apply").ok();
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);
    // An uninstall goes by this label.
    let record = w.object("Secret/<ns>/sh.helm.release.v1.web.v1");
    assert_eq!(record["metadata"]["labels"]["bctl.io/timeout"], "420");
}

fn a_failed_rendering_on_the_server_is_an_error(w: &World) {
    let guard =
        r#"{{ if lookup "v1" "Namespace" "" "default" }}{{ fail "not on this cluster" }}{{ end }}"#;
    w.config_chart("web").template("guard.yaml", guard);
    web(w, "");
    for command in ["plan", "apply"] {
        w.bctl(command).fails().says("not on this cluster");
    }
    assert!(w.history("<ns>", "web").is_empty());
}
