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
    spec: {url: 'oci://registry.example.test/charts/dns', ref: {tag: 1.2.3_up1}, verify: {provider: cosign, matchOIDCIdentity: [{issuer: '^https://login$', subject: team}]}}
    ---
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: GitRepository
    metadata: {name: branch, namespace: flux-system}
    spec: {url: 'https://git.example.test/charts', ref: {branch: main}}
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
        dependsOn: [{name: dns, namespace: dns}]
        timeout: 10m0s
        install: {createNamespace: true}
        upgrade: {disableSchemaValidation: true, crds: CreateReplace, remediation: {retries: 3}}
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

    let chart = json!({"name": "dns", "repo": "oci://registry.example.test/charts", "version": "1.2.3+up1",
        "verify": {"cosign": {"identity": ".*(?:team).*", "issuer": "^https://login$"}}, "values": {"url": "${HOST}"}});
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
            here("test: {enable: true, filters: [{name: wipe, exclude: true}]}"),
            "`test.filters`",
        ),
        (
            here("test: {enable: true, ignoreFailures: true}"),
            "`test.ignoreFailures`",
        ),
        (here("serviceAccountName: tenant"), "`serviceAccountName`"),
        (
            here("install: {disableHooks: true}"),
            "`install.disableHooks`",
        ),
        (here("dependsOn: [{name: elsewhere}]"), "`dns/elsewhere`"),
        (here("upgrade: {force: true}"), "`force: true`"),
        (here("suspend: true"), "suspended"),
        (
            chart("sourceRef: {kind: GitRepository, name: branch}"),
            "pin `chart.ref`",
        ),
        (
            chart(
                "verify: {secretRef: {name: pub}}, sourceRef: {kind: HelmRepository, name: site}",
            ),
            "keys/pub.pub",
        ),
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
            "GitRepository `flux-system/git`",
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

#[test]
fn a_chart_from_git_is_upgraded_as_flux_would() {
    let (w, origin) = (&World::new(HELM_4), World::bare());
    let _server = w.git_server(&origin, None);
    let chart = origin.chart("app").template(
        "config.yaml",
        "
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: app}
        data: {db: {{ toJson .Values.db | quote }} }
    ",
    );
    origin.tag("v1");
    w.write_bytes("app.tgz", chart.package());
    w.helm("install app app.tgz -n <ns> --create-namespace --server-side=true")
        .ok();
    w.patch(
        "ConfigMap/<ns>/app",
        json!({"metadata": {"labels": {"added": "later"}}}),
    );
    let texts = json!({"a": "\"4815\"", "b": "'admin'", "c": "primary", "d": "5432", "e": "{x,true}", "f": "'kept'", "g": "48151623"});
    w.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db", "namespace": "<ns>"}, "stringData": texts}).to_string());
    let source = |key: &String| json!({"kind": "Secret", "name": "db", "valuesKey": key, "targetPath": format!("db.{key}"), "literal": key == "f"});
    let spec = json!({
        "chart": {"spec": {"chart": "./charts/app", "sourceRef": {"kind": "GitRepository", "name": "own"}}},
        "upgrade": {"force": true, "serverSideApply": "enabled"},
        "valuesFrom": Value::from_iter(texts.as_object().unwrap().keys().map(source)),
    });
    let git = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: own}, spec: {url: '<git>', ref: {tag: v1}}}\n";
    w.write(
        "flux.yaml",
        &(git.to_owned() + &release("name: app, namespace: <ns>", &spec.to_string())),
    );

    keep(
        w,
        w.bctl("import flux flux.yaml --name <id>")
            .ok()
            .says("TODOs: 0."),
    );
    w.bctl("apply --adopt").ok();

    let live = w.object("ConfigMap/<ns>/app");
    let expected = json!({"a": "4815", "b": "admin", "c": "primary", "d": 5432, "e": ["x", true], "f": "'kept'", "g": "48151623"});
    assert_eq!(live["data"]["db"], expected.to_string());
    assert_eq!(live["metadata"]["labels"]["added"], "later");
    w.bctl("plan --detailed-exitcode").ok();
}

#[test]
fn variables_come_from_the_kustomization_that_applies_the_file() {
    let w = World::bare();
    w.write("repo/sources.yaml", SOURCES);
    let kustomization = |path: &str, post_build: &str| {
        format!(
            "---\n{{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {{name: a, namespace: flux-system}}, spec: {{path: {path}, postBuild: {post_build}}}}}\n"
        )
    };
    let own = "{substitute: {ZONE: eu, COUNT: '3'}, substituteFrom: [{kind: ConfigMap, name: site}, {kind: Secret, name: site}]}";
    w.write(
        "repo/clusters.yaml",
        &(kustomization("./apps/prod", own)
            + &kustomization("./apps/test", "{substitute: {ZONE: us, OTHER: x}}")),
    );
    w.write("repo/settings.yaml", "
        {apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: flux-system}, data: {ZONE: loses, DOMAIN: example.test}}
        ---
        {apiVersion: v1, kind: Secret, metadata: {name: site, namespace: flux-system}, stringData: {TOKEN: 'ENC[AES256_GCM,data:x]'}}
    ");
    let spec = "
        chart: {kind: OCIRepository, spec: {url: 'oci://registry.example.test/dns', ref: {tag: '${COUNT}.0.0'}}}
        values:
          host: a.${ZONE}.${DOMAIN}
          replicas: ${COUNT}
          ${ZONE}/size: ${SIZE:=small}
          script: echo $${HOME} $PATH
          token: ${TOKEN}
          other: x-${OTHER}
    ";
    w.write(
        "repo/apps/prod/dns/release.yaml",
        &release("name: dns, namespace: dns", spec),
    );

    let imported = w.bctl("import flux repo").ok();

    let blueprint = keep(
        &w,
        imported.says("fills in for `${OTHER}`;").says("TODOs: 1."),
    );
    let expected = json!({
        "host": "a.eu.example.test", "replicas": 3, "eu/size": "small", "script": "echo ${HOME} $PATH",
        "token": "${{ vars.TOKEN | fromYaml }}", "other": "x-${{ vars.OTHER }}",
    });
    assert_eq!(addon(&blueprint, "dns")["chart"]["values"], expected);
    assert_eq!(addon(&blueprint, "dns")["chart"]["version"], "3.0.0");
    let key = json!({"name": "site", "namespace": "flux-system", "key": "TOKEN"});
    assert_eq!(
        blueprint["spec"]["varsFrom"],
        json!([{"secretKeyRef": key, "targetPath": "fromSecret.TOKEN"}])
    );
}

#[test]
fn a_variable_from_a_secret_is_filled_in_as_text_and_then_read_as_yaml() {
    let w = &World::new(HELM_4);
    let repository = w.repository();
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {all: {{ toJson .Values | quote }} }}";
    repository.publish(&w.chart("app").template("all.yaml", template));
    let texts = json!({"A": "p\\w0rd", "B": "{abc}", "C": "0.5\n", "D": "[a, b]"});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "site", "namespace": "<ns>"}, "stringData": texts}).to_string();
    w.apply(&secret);
    let others = "
        ---
        {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: own}, spec: {url: '<repo>'}}
        ---
        {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}, spec: {postBuild: {substituteFrom: [{kind: Secret, name: site}]}}}
    ";
    let spec = "chart: {spec: {chart: app, sourceRef: {name: own}}}\nvalues: {a: '${A}', b: 'u:${B}@h', c: '${C}', d: '${D}', e: 'x${C}x'}";
    w.write(
        "flux.yaml",
        &format!(
            "{secret}\n{}{}",
            w.expand(others),
            release("name: app", spec)
        ),
    );

    keep(
        w,
        w.bctl("import flux flux.yaml -n <ns> --name <id>")
            .ok()
            .never_says("w0rd"),
    );
    w.bctl("validate").ok();
    w.bctl("apply").ok();

    let expected =
        json!({"a": "p\\w0rd", "b": "u:{abc}@h", "c": 0.5, "d": ["a", "b"], "e": "x0.5x"});
    assert_eq!(
        w.object("ConfigMap/<ns>/app")["data"]["all"],
        expected.to_string()
    );
}
