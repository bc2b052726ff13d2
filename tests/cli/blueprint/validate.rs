//! `bctl validate`.

use super::{errors, world, write_base};
use crate::support::*;

#[test]
fn reports_every_fault_at_once_and_each_one_once() {
    let w = world();
    w.blueprint(
        "
        clusters:
          - {name: staging, kubeContext: s, vars: {size: 1}}
          - {name: prod, kubeContext: p}
        components:
          addons:
            - {name: a, namspace: x, timout: 1m, chart: {path: charts/web}}
            - {name: b, dependsOn: [a, z], chart: {path: charts/web}}
            - {name: c, chart: {path: charts/web, values: {n: '${{ vars.size }}'}}}
            - {name: d, drift: never, chart: {path: charts/web}}
            - {name: e, chart: {path: charts/web, valuesFrom: [{file: absent.yaml}]}}
    ",
    );
    let output = w.bctl("verify").fails();
    output
        .says("did you mean `namespace`?")
        .says("did you mean `timeout`?")
        .says("no addon named `z`")
        .says("vars.size")
        .says("only on the cluster prod")
        .says("unknown value `never`")
        .says("absent.yaml");
    assert_eq!(errors(&output), 6, "{output}");
    w.bctl("validate --cluster staging")
        .fails()
        .never_says("vars.size");
}

#[test]
fn stays_offline_and_lists_what_it_could_not_check() {
    let w = world();
    let repository = w.repository();
    w.write("secret.enc.yaml", "a: ENC[...]\n");
    w.addons(
        "
        - name: remote
          chart:
            name: web
            repo: <repo>
            valuesFrom:
              - secretKeyRef: {name: keys, key: values.yaml}
              - configMapKeyRef: {name: site, namespace: infra}
              - sops: secret.enc.yaml
            valuesPatch: [{op: remove, path: /from/the/secret}]
    ",
    );
    w.bctl("validate")
        .ok()
        .says("is valid")
        .says("Secret default/keys")
        .says("ConfigMap infra/site")
        .says("secret.enc.yaml")
        .says("of remote, not yet downloaded");
    assert_eq!(repository.take_requests(), Vec::<String>::new());
}

#[test]
fn variables_from_the_cluster_are_not_called_undefined() {
    let w = world();
    w.blueprint(
        "
        varsFrom: [{configMapKeyRef: {name: site, namespace: infra}}]
        components:
          addons:
            - {name: web, namespace: '${{ vars.team }}', chart: {path: charts/web}}
    ",
    );
    w.bctl("validate")
        .ok()
        .says("ConfigMap infra/site")
        .says("blueprint.yaml:9");
    w.edit("blueprint.yaml", "charts/web", "charts/absent");
    w.bctl("validate").fails().says("does not exist");
}

#[test]
fn warns_of_a_near_miss_of_a_chart_key() {
    let w = world();
    w.chart("app")
        .values("replicaCount: 1\nimage: {tag: a}\nannotations: {}\nport: 80\n")
        .template("a.yaml", "# {{ .Values.ports }}");
    w.addons(
        "
        - name: app
          chart:
            path: charts/app
            values:
              replicaCont: 2
              image: {tga: b}
              annotations: {anything: goes}
              ports: [used, by, a, template]
              unrelated: true
    ",
    );
    let output = w.bctl("validate").ok();
    output
        .says("blueprint.yaml:12:")
        .says("did you mean `replicaCount`?")
        .says("`image.tga`");
    assert_eq!(output.stderr.matches("warning: ").count(), 2, "{output}");
}

#[test]
fn checks_a_values_patch_against_a_chart_at_hand() {
    let w = world();
    w.chart("app").values("hosts: [a]\n");
    w.addons("- {name: app, chart: {path: charts/app, valuesPatch: [{op: add, path: /hosts/-, value: b}]}}");
    w.bctl("validate").ok();
    w.edit("blueprint.yaml", "/hosts/-", "/hots/-");
    w.bctl("validate").fails().says("blueprint.yaml:8:");
}

#[test]
fn warns_of_an_override_or_a_cluster_that_leads_nowhere() {
    let w = world();
    w.blueprint(
        "
        clusters: [{name: prod, labels: {env: prod}}]
        components:
          addons:
            - name: web
              chart: {path: charts/web}
              overrides: [{clusterSelector: env=prd, protect: true}]
    ",
    );
    w.bctl("validate")
        .ok()
        .says("matches none of the clusters")
        .says("neither `kubeContext` nor `uid`");
}

#[test]
fn warns_when_the_addon_to_disable_is_misspelt() {
    let w = world();
    write_base(
        &w,
        "base.yaml",
        "components: {addons: [{name: grafana, chart: {path: charts/web}}]}",
    );
    w.blueprint("extends: [base.yaml]\ncomponents: {addons: [{name: grafna, enabled: false}]}");
    w.bctl("validate").ok().says("did you mean `grafana`?");
}

#[test]
fn a_fault_that_many_addons_share_is_shown_once() {
    let w = world();
    let addons = ["a", "b"].map(|name| json!({"name": name, "chart": {"path": "charts/web"}}));
    let spec =
        json!({"defaults": {"timeout": "${{ vars.absent }}"}, "components": {"addons": addons}});
    w.blueprint(&spec.to_string());
    for command in ["validate", "graph"] {
        assert_eq!(errors(&w.bctl(command).fails()), 1);
    }
}

#[test]
fn a_typo_on_the_command_line_names_the_nearest() {
    let w = world();
    w.blueprint(
        "
        clusters:
          - {name: staging, kubeContext: s}
          - {name: prod, kubeContext: p, labels: {env: prod}}
        components: {addons: [{name: grafana, chart: {path: charts/web}}]}
    ",
    );
    w.bctl("validate --set grafna.a=1")
        .fails()
        .says("did you mean `grafana`?");
    w.bctl("validate --set grafana=1")
        .fails()
        .says("ADDON.PATH=VALUE");
    w.bctl("validate --cluster stagign")
        .fails()
        .says("did you mean `staging`?");
    w.bctl("validate --cluster-selector env=dev")
        .fails()
        .says("matches no cluster");
    w.bctl("graph")
        .fails()
        .says("several clusters: staging, prod")
        .says("--all-clusters");
    w.bctl("graph --cluster-selector env=prod")
        .ok()
        .says("prod")
        .never_says("staging");
}

#[test]
fn a_thousand_addons_in_a_chain_are_valid() {
    let w = world();
    let addon = |at: usize| {
        let after = at
            .checked_sub(1)
            .map(|at| format!("a{at}"))
            .unwrap_or_default();
        format!("- {{name: a{at}, dependsOn: [{after}], chart: {{path: charts/web}}}}\n")
    };
    w.addons(&(0..1000).rev().map(addon).collect::<String>());
    w.bctl("validate").ok().says("1000 addons");
}
