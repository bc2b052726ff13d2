//! Blueprints in Mirantis's format.

use super::world;
use crate::support::*;

fn write(w: &World, spec: &str) {
    let head = "apiVersion: blueprint.mirantis.com/v1alpha1\nkind: Blueprint\nmetadata:\n  name: <id>\nspec:\n";
    w.write("blueprint.yaml", &(head.to_owned() + &indent(spec, 2)));
}

#[test]
fn kinds_set_and_dependencies_are_understood() {
    let w = world();
    write(
        &w,
        r"
        kubernetes:
          provider: k0s
          infra: {hosts: [{role: single, ssh: {address: '${FOR_ANOTHER_TOOL}'}}]}
        resources: {certManagement: {}}
        components:
          core: {ingress: {enabled: false}}
          addons:
            - name: web
              kind: CHART
              dryRun: false
              chart:
                path: charts/web
                dependsOn: [db]
                values: |
                  image: {name: web, tag: old}
                  hosts: [a, b]
                set:
                  image.tag: new
                  hosts[1]: c
                  notes.example\.com/on: 'true'
                  replicas: 2
            - {name: db, kind: helm, chart: {path: charts/web}}
    ",
    );
    w.bctl("graph").ok().says("└── db\n    └── web");
    let expected = json!({
        "image": {"name": "web", "tag": "new"},
        "hosts": ["a", "c"],
        "notes": {"example.com/on": true},
        "replicas": 2,
    });
    assert_eq!(w.bctl("values web").ok().documents(), [expected]);
}

#[test]
fn variables_expand_as_data_and_only_in_these_files() {
    let w = world();
    let addons = "
        components:
          addons:
            - name: web # $IN_A_COMMENT
              enabled: ${WANTED:-true}
              chart:
                path: charts/web
                values: |
                  replicas: $COUNT
                  password: ${PASSWORD}
                  price: $$5
    ";
    write(&w, addons);
    w.set_env("COUNT", "3");
    w.bctl("validate")
        .fails()
        .says("`PASSWORD` is not set")
        .says("blueprint.yaml:14:");

    let password = "a: b\n# ${{ 1 + 1 }}";
    w.set_env("PASSWORD", password);
    let values = w.bctl("values web --show-secrets").ok().documents();
    assert_eq!(
        values,
        [json!({"replicas": 3, "password": password, "price": "$5"})]
    );
    w.bctl("values web").ok().never_says("a: b");
    w.bctl("graph")
        .env("WANTED", "false")
        .ok()
        .says("disabled: web");

    w.blueprint(&addons.replace("${WANTED:-true}", "true"));
    w.bctl("values web").ok().says("$COUNT").says("$$5");
}

#[test]
fn what_bctl_would_not_install_is_an_error_with_the_addon_to_write() {
    let w = world();
    write(&w, "
        resources:
          certManagement:
            clusterIssuers: [{name: own, spec: {selfSigned: {}}}]
        components:
          certificateAuthorities:
            issuers: [{name: older, namespace: web, spec: {ca: {secretName: root}}}]
          core:
            ingress: {enabled: true, provider: ingress-nginx, config: {controller: {replicaCount: 2}}}
          addons:
            - {name: web, dryRun: true, chart: {path: charts/web}}
    ");
    w.bctl("validate")
        .fails()
        .says("does not install `components.core`")
        .says("repo: https://kubernetes.github.io/ingress-nginx")
        .says("replicaCount: 2")
        .says("does not install `resources`")
        .says("kind: ClusterIssuer")
        .says("does not install `components.certificateAuthorities`")
        .says("kind: Issuer")
        .says("secretName: root")
        .says("`dryRun` can only be false");
}

#[test]
fn they_are_read_as_strictly_as_any_other() {
    let w = world();
    let addons = "[{name: web, chart: {path: charts/web}}]";
    for (spec, message) in [
        (
            format!("components: {{adons: {addons}}}"),
            "did you mean `addons`?",
        ),
        (
            format!("components: {{core: {{addons: {addons}}}}}"),
            "error: ",
        ),
        (
            format!("kubernetes: {{provider: kind, components: {{addons: {addons}}}}}"),
            "unknown field `components`",
        ),
        (
            format!("kubernetes: {{infra: {{components: {{addons: {addons}}}}}}}"),
            "not under `spec.components`",
        ),
        (
            "kubernetes: {provider: eks}".to_owned(),
            "unknown value `eks`",
        ),
        ("kubernetes:".to_owned(), "`spec` is empty"),
    ] {
        write(&w, &spec);
        w.bctl("validate").fails().says(message);
    }
}

#[test]
fn a_manifest_is_patched_on_the_kind_cluster_of_that_name() {
    let w = World::new(HELM_4);
    let repository = w.repository();
    repository.serve(
        "app.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {a: old}}\n",
    );
    write(
        &w,
        "
        kubernetes: {provider: kind}
        components:
          addons:
            - name: app
              kind: Manifest
              enabled: true
              namespace: <ns>
              manifest:
                url: <repo>/app.yaml
                failurePolicy: Retry
                timeout: 2m
                values:
                  images: [{name: unused, newTag: '2'}]
                  patches:
                    - patch: |
                        apiVersion: v1
                        kind: ConfigMap
                        metadata: {name: app}
                        data:
                          a: ${WORD}
    ",
    );
    w.set_env("WORD", "one: two");
    w.bctl("apply").fails().says("kind-<id>");

    let mut kubeconfig = w.plane().kubeconfig();
    kubeconfig["contexts"][0]["name"] = json!(w.expand("kind-<id>"));
    w.use_kubeconfig(&kubeconfig);
    w.bctl("apply").ok();
    assert_eq!(w.object("ConfigMap/<ns>/app")["data"]["a"], "one: two");

    w.edit("blueprint.yaml", "provider: kind", "provider: k0s");
    w.bctl("plan").fails().says("--context");
}
