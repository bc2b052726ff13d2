//! Several environments of a helmfile become one blueprint.

use fastrand::Rng;

use super::*;

const HELMFILE_TEXT: &str = "
    environments:
      staging: {kubeContext: stage-eu, values: [{replicas: 1, version: 2.0.0, password: first-Secret1}]}
      prod: {kubeContext: prod-eu, values: [{replicas: 3, version: 1.0.0, password: other-Secret2}]}
    ---
    repositories: [{name: site, url: '<repo>'}]
    releases:
      - name: web
        namespace: <ns>-{{ .Environment.Name }}
        chart: site/web
        version: {{ .Values.version }}
        needs: [db]
        values:
          - values/common.yaml
          - values/{{ .Environment.Name }}.yaml
          - replicas: {{ .Values.replicas }}
            config: {shared: inline, password: {{ .Values.password }}, token: same-Secret3}
      - name: db
        namespace: <ns>-{{ .Environment.Name }}
        chart: ./charts/db
        values:
          {{- if eq .Environment.Name \"prod\" }}
          - values/prod.yaml
          {{- end }}
          - config: {shared: inline}
      - name: debug
        namespace: <ns>-staging
        chart: ./charts/db
        installed: {{ eq .Environment.Name \"staging\" }}
";

on_both_helms!(the_adoption_of_two_environments_changes_no_object_in_either);
fn the_adoption_of_two_environments_changes_no_object_in_either(w: &World) {
    provide_helmfile(w);
    w.use_contexts(&["stage-eu", "prod-eu"]);
    let repository = w.repository();
    repository.publish(&w.app_chart("web"));
    repository.publish(
        &w.app_chart("web")
            .version("2.0.0")
            .values("{image: 'example.test/app:2.0'}"),
    );
    w.config_chart("db");
    for name in ["common", "staging", "prod"] {
        w.write(
            &format!("values/{name}.yaml"),
            &format!("config: {{from: {name}, shared: {name}}}"),
        );
    }
    w.write("helmfile.yaml.gotmpl", HELMFILE_TEXT);
    // The two contexts are one cluster here, where production's sync uninstalls `debug`.
    for environment in ["prod", "staging"] {
        w.tool(HELMFILE, &format!("-e {environment} sync")).ok();
    }
    let objects = || {
        let all = ["<ns>-staging", "<ns>-prod"]
            .into_iter()
            .flat_map(|it| [w.list("ConfigMap", it, ""), w.list("Deployment", it, "")].concat());
        Vec::from_iter(all.map(|it| {
            json!([
                it["metadata"]["uid"],
                it["metadata"]["labels"],
                it["spec"],
                it["data"]
            ])
        }))
    };
    let before = objects();

    let imported = w.bctl("import helmfile --file helmfile.yaml.gotmpl -e staging -e prod --name <id> --secrets-file secrets.env").ok();

    insta::allow_duplicates! { insta::assert_snapshot!("two_environments", imported.snapshot()) }
    keep(w, &imported);
    with_secrets(w, "apply --adopt --all-clusters").ok();
    assert_eq!((objects(), before.len()), (before, 7));
    with_secrets(w, "plan --all-clusters --detailed-exitcode").ok();
}

fn any_values(rng: &mut Rng, environment: &str, depth: u8) -> Value {
    let entry = |key: &str| {
        let value = match rng.u8(..if depth == 0 { 6 } else { 10 }) {
            0 => return None,
            1 | 2 => json!("same"),
            3 => json!(format!("in-{environment}")),
            4 => [json!(null), json!({}), json!([1, 2]), json!([environment])][rng.usize(..4)]
                .clone(),
            5 => json!(rng.u8(..2)),
            _ => any_values(rng, environment, depth - 1),
        };
        Some((key.to_owned(), value))
    };
    ["a", "b"].into_iter().filter_map(entry).collect()
}

/// Each environment alone is imported with no factoring, which other tests hold against helmfile.
#[test]
fn each_cluster_gets_what_its_environment_gets_alone() {
    let (w, rng) = (
        &World::bare(),
        &mut Rng::with_seed(setting("BCTL_TEST_SEED", 1)),
    );
    let environments = ["dev", "stage", "prod"];
    w.script("helmfile", "cat \"$4.build\"");
    w.provide(HELM_4);
    let all_values = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}, data: {chart: '{{ .Chart.Name }}', all: {{ toJson .Values | quote }} }}";
    for name in ["one", "two"] {
        w.chart(name).template("all.yaml", all_values);
    }
    for name in ["x", "y"].iter().chain(&environments) {
        w.write(
            &format!("{name}.yaml"),
            &any_values(rng, name, 2).to_string(),
        );
    }
    for environment in environments {
        let release = |number| {
            let mut values = Vec::from_iter(
                ["x", environment, "y"]
                    .iter()
                    .filter(|_| rng.u8(..4) > 0)
                    .map(|it| json!(format!("{it}.yaml"))),
            );
            values.push(any_values(rng, environment, 2));
            let set = Vec::from_iter(
                ["a.a", "b[1]"]
                    .iter()
                    .filter(|_| rng.u8(..3) == 0)
                    .map(|it| json!({"name": it, "value": 7})),
            );
            let patch = |text: &&str| json!({"target": {"kind": "ConfigMap"}, "patch": [{"op": "add", "path": "/data/last", "value": text}]});
            let patches = Vec::from_iter(["p", "q", "r"].iter().filter(|_| rng.bool()).map(patch));
            let chart = if rng.u8(..5) == 0 {
                "./charts/two"
            } else {
                "./charts/one"
            };
            json!({"name": format!("r{number}"), "namespace": "x", "chart": chart, "installed": rng.u8(..6) > 0, "values": values, "set": set, "jsonPatches": patches})
        };
        let build = json!({"filepath": "helmfile.yaml", "environments": {environment: {}}, "releases": Value::from_iter((0..12).map(release))});
        w.write(&format!("{environment}.build"), &build.to_string());
    }

    keep(
        w,
        &w.bctl("import helmfile -f helmfile.yaml -e dev,stage,prod")
            .ok(),
    );

    for environment in environments {
        let alone = w
            .bctl(&format!(
                "import helmfile -f helmfile.yaml -e {environment}"
            ))
            .ok()
            .stdout;
        let expected = w.bctl("template -f -").stdin(&alone).ok().documents();
        assert!(expected.len() > 5);
        assert_eq!(
            w.bctl(&format!("template --cluster {environment}"))
                .ok()
                .documents(),
            expected,
            "{}",
            w.read("blueprint.yaml")
        );
    }
}
