//! `bctl graph`, `bctl schema` and `bctl init`.

use super::world;
use crate::support::*;

fn with_dependencies() -> World {
    let w = world();
    w.addons(
        "
        - {name: app, dependsOn: [db, ingress, old], chart: {path: charts/web}}
        - {name: certs, chart: {path: charts/web}}
        - {name: ingress, dependsOn: [certs], chart: {path: charts/web}}
        - {name: end, dependsOn: [certs], chart: {path: charts/web}}
        - {name: db, chart: {path: charts/web}}
        - {name: old, enabled: false, chart: {path: charts/web}}
    ",
    );
    w
}

#[test]
fn the_tree_shows_each_addon_once() {
    let w = with_dependencies();
    let expected = "\
<id>
├── db
└── certs
    ├── ingress
    │   └── app (also after db)
    └── end
disabled: old
";
    assert_eq!(w.bctl("graph").ok().stdout, w.expand(expected));
}

#[test]
fn the_flowchart_has_every_dependency() {
    let w = with_dependencies();
    let expected = r#"flowchart LR
  subgraph c0["<id>"]
    c0a0["db"]
    c0a1["certs"]
    c0a2["ingress"]
    c0a1 --> c0a2
    c0a3["app"]
    c0a0 --> c0a3
    c0a2 --> c0a3
    c0a4["end"]
    c0a1 --> c0a4
  end
"#;
    assert_eq!(w.bctl("graph -o mermaid").ok().stdout, w.expand(expected));
}

#[test]
fn the_committed_schema_is_current() {
    let w = World::bare();
    assert_current("docs/blueprint.schema.json", &w.bctl("schema").ok().stdout);
}

#[test]
fn init_names_the_starter_after_its_folder() {
    let w = World::bare();
    for (folder, name) in [("My_Edge", "my-edge"), ("no", "no"), ("007", "007")] {
        w.bctl(&format!("init -f {folder}/blueprint.yaml")).ok();
        let output = w.bctl(&format!("validate -f {folder}")).ok();
        output
            .says(&format!("{name} is valid"))
            .never_says("warning");
    }
}

#[test]
fn init_never_overwrites() {
    let w = World::bare();
    w.write("blueprint.yaml", "mine");
    w.bctl("init").fails().says("blueprint.yaml already exists");
    assert_eq!(w.read("blueprint.yaml"), "mine");
}

on_both_helms!(the_starter_applies_as_it_stands);
fn the_starter_applies_as_it_stands(w: &World) {
    w.bctl("init -f <ns>/blueprint.yaml").ok();
    w.bctl("apply -f <ns>/blueprint.yaml").ok();
    let message = &w.object("ConfigMap/<ns>/hello")["data"]["message"];
    assert_eq!(message, "Hello from the cluster default");
}

#[test]
fn graph_reads_variables_from_the_cluster() {
    let w = World::new(HELM_4);
    w.config_chart("web");
    w.blueprint(
        "
        varsFrom: [{configMapKeyRef: {name: site, namespace: <ns>}}]
        components:
          addons: [{name: web, enabled: '${{ vars.wanted }}', chart: {path: charts/web}}]
    ",
    );
    w.bctl("graph")
        .fails()
        .says("ConfigMap <ns>/site does not exist");
    w.create_namespace("<ns>");
    w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: <ns>}, data: {values.yaml: 'wanted: false'}}");
    w.bctl("graph").ok().says("disabled: web");
}

#[test]
fn a_typo_in_only_names_the_nearest_addon() {
    let w = World::new(HELM_4);
    w.config_chart("web");
    w.addons("- {name: grafana, namespace: <ns>, chart: {path: charts/web}}");
    for command in ["template", "plan"] {
        w.bctl(&format!("{command} --only grafna"))
            .fails()
            .says("did you mean `grafana`?");
    }
}
