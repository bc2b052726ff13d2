//! HelmReleases. No Flux runs here: Helm installs what helm-controller would have.

use super::*;

const SOURCES: &str = "
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: HelmRepository
    metadata: {name: site, namespace: flux-system}
    spec: {url: 'https://charts.example.test/', interval: 1h, secretRef: {name: login}}
    ---
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: OCIRepository
    metadata: {name: dns, namespace: dns}
    spec: {url: 'oci://registry.example.test/charts/dns', ref: {tag: 1.2.3_up1}, verify: {provider: cosign}}
";

fn release(metadata: &str, spec: &str) -> String {
    let head = "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease";
    format!(
        "{head}\nmetadata: {{{metadata}}}\nspec:\n{}",
        indent(spec, 2)
    )
}

on_both_helms!(a_release_under_the_name_that_flux_gave_it_is_adopted_in_place);
fn a_release_under_the_name_that_flux_gave_it_is_adopted_in_place(w: &World) {
    let repository = w.repository();
    repository.publish(&w.config_chart("app"));
    let config = json!({"text": BRACES, "shared": "inline", "low": "map", "token": "hunter2", "merged": BRACES});
    w.write("values.json", &json!({"config": config}).to_string());
    w.helm("install <ns>-app charts/app -n <ns> --create-namespace -f values.json")
        .ok();
    w.apply(
        "
        {apiVersion: v1, kind: ConfigMap, metadata: {name: base, namespace: <ns>-flux}, data: {values.yaml: 'config: {shared: map, low: map}'}}
        ---
        {apiVersion: v1, kind: Secret, metadata: {name: login, namespace: <ns>-flux}, stringData: {token: hunter2}}
        ",
    );
    let spec = r#"
        targetNamespace: <ns>
        storageNamespace: <ns>
        chart:
          spec: {chart: app, version: 1.x, sourceRef: {kind: HelmRepository, name: site}}
        valuesFrom:
          - {kind: ConfigMap, name: base}
          - {kind: Secret, name: login, valuesKey: token, targetPath: config.token}
        values:
          config: {text: 'BRACES', shared: inline, token: ""}
        postRenderers:
          - kustomize:
              patches:
                - target: {kind: ConfigMap}
                  patch: |
                    - {op: add, path: /data/merged, value: 'BRACES'}
    "#;
    let source = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: site}, spec: {url: '<repo>'}}\n";
    w.write(
        "flux.yaml",
        &(source.to_owned() + &release("name: app", &spec.replace("BRACES", BRACES))),
    );

    keep(
        w,
        &w.bctl("import flux flux.yaml -n <ns>-flux --name <id> --secrets-file secrets.env")
            .ok(),
    );

    adopts_in_place(w, &["ConfigMap/<ns>/<ns>-app"]);
}

#[test]
fn a_folder_becomes_a_blueprint_that_behaves_as_flux_did() {
    let w = World::bare();
    w.write("flux/sources.yaml", SOURCES);
    w.write(
        "flux/namespace.yml",
        "{apiVersion: v1, kind: Namespace, metadata: {name: dns}}",
    );
    w.write(
        "flux/chart/templates/a.yaml",
        "{{- if .Values.a }}\na: b\n{{- end }}\n",
    );
    let dns = "
        chartRef: {kind: OCIRepository, name: dns}
        interval: 1h
        commonMetadata: {labels: {team: net}}
        values:
          env: [{name: API_TOKEN, value: hunter2}, {name: TZ, value: UTC}]
    ";
    let web = "
        releaseName: frontend
        chart:
          spec: {chart: web, version: '>=1.0', sourceRef: {kind: HelmRepository, name: site, namespace: flux-system}}
        dependsOn: [{name: dns, namespace: dns}, {name: elsewhere}]
        timeout: 10m0s
        serviceAccountName: deployer
        install: {createNamespace: true, disableHooks: true}
        upgrade: {crds: CreateReplace, remediation: {retries: 3}}
        test: {enable: true}
        driftDetection: {mode: enabled, ignore: [{paths: [/spec/replicas], target: {kind: Deployment}}]}
        valuesFrom: [{kind: Secret, name: web, optional: true}]
    ";
    let releases =
        release("name: dns, namespace: dns", dns) + &release("name: web, namespace: apps", web);
    w.write(
        "flux/releases.yaml",
        &format!("\u{feff}{}", releases.replace('\n', "\r\n")),
    );

    let imported = w.bctl("import flux flux").ok();

    insta::assert_snapshot!(imported.snapshot());
    keep(&w, &imported);
    w.bctl("validate").env("DNS_ENV_API_TOKEN", "value").ok();
}

#[test]
fn the_list_that_kubectl_prints_is_read_from_stdin() {
    let w = World::bare();
    let spec = "{chartRef: {kind: OCIRepository, name: dns}, values: {url: '${HOST}'}}";
    let live = release(
        "name: dns, namespace: dns, uid: a, labels: {kustomize.toolkit.fluxcd.io/name: a}",
        spec,
    );
    let items = bctl::yaml::parse_documents(&(w.expand(SOURCES) + &live)).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();

    let blueprint = keep(&w, &w.bctl("import flux").stdin(&list).ok());

    let chart = json!({"name": "dns", "repo": "oci://registry.example.test/charts", "version": "1.2.3+up1", "values": {"url": "${HOST}"}});
    assert_eq!(
        addon(&blueprint, "dns"),
        &json!({"name": "dns", "namespace": "dns", "chart": chart})
    );
}

#[test]
fn what_would_change_a_release_blocks_the_blueprint() {
    let w = World::bare();
    w.write("sources.yaml", SOURCES);
    let here = |spec: &str| {
        release(
            "name: a, namespace: dns",
            &format!("chartRef: {{kind: OCIRepository, name: dns}}\n{spec}"),
        )
    };
    let chart = |spec: &str| {
        release(
            "name: a, namespace: flux-system",
            &format!("chart: {{spec: {{chart: a, {spec}}}}}"),
        )
    };
    for (text, todo) in [
        (
            here("targetNamespace: web"),
            "name=web-a) from the namespace dns to web",
        ),
        (here("values: {host: 'a.${DOMAIN:=x}'}"), "`${DOMAIN}`"),
        (
            here("kubeConfig: {secretRef: {name: b}}"),
            "another cluster",
        ),
        (
            here("values: {env: [a]}\nvaluesFrom: [{kind: Secret, name: b, targetPath: 'env[1]'}]"),
            "`env[1]`",
        ),
        (
            here("") + &release("name: a, namespace: dns", "values: {a: b}"),
            "also defines or patches",
        ),
        (here("").replace(", namespace: dns", ""), "--namespace"),
        (
            chart("sourceRef: {kind: HelmRepository, name: lost}"),
            "HelmRepository `flux-system/lost`",
        ),
        (
            chart("sourceRef: {kind: GitRepository, name: git}"),
            "GitRepository `git`",
        ),
        (
            chart("valuesFiles: [prod.yaml], sourceRef: {kind: HelmRepository, name: site}"),
            "`prod.yaml`",
        ),
    ] {
        w.write("release.yaml", &text);
        let imported = w.bctl("import flux sources.yaml release.yaml").ok();
        keep(&w, imported.says(todo).says("TODOs: 1."));
        w.bctl("validate").fails().says("settle the TODO");
    }
}

#[test]
fn input_with_no_release_is_an_error_rather_than_an_empty_blueprint() {
    let w = World::bare();
    w.write("sources.yaml", SOURCES);
    w.write("broken.yaml", "a: [\n");
    for (file, fault) in [
        ("sources.yaml", "no HelmRelease"),
        ("broken.yaml", "broken.yaml:"),
        ("absent", "cannot read"),
    ] {
        assert_eq!(
            w.bctl(&format!("import flux {file}"))
                .fails()
                .says(fault)
                .stdout,
            ""
        );
    }
}
