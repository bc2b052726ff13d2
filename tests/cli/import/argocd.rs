//! Applications. No Argo CD runs here: `helm template` and kubectl do what it would.

use super::*;

fn application(metadata: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{{metadata}}}\nspec:\n{}",
        indent(spec, 2)
    )
}

/// Renders with these arguments, and applies the objects with Argo CD's annotation and field manager.
fn sync(w: &World, arguments: &str, apply_flags: &str) {
    let mut objects = w
        .helm(&format!("template -n <ns> {arguments}"))
        .ok()
        .documents();
    for object in &mut objects {
        object["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"] = "app:tracked".into();
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    w.kubectl(&format!(
        "apply -n <ns> --field-manager argocd-controller {apply_flags} -f -"
    ))
    .stdin(&list.to_string())
    .ok();
}

on_both_helms!(what_argo_cd_applied_is_adopted_with_the_same_uids);
fn what_argo_cd_applied_is_adopted_with_the_same_uids(w: &World) {
    let (repository, origin) = (w.repository(), World::bare());
    let _server = w.git_server(&origin, None);
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: web}, data: {key: {{ randAlphaNum 20 | b64enc }} }}";
    repository.publish(&w.app_chart("web").template("secret.yaml", secret));
    for world in [w, &origin] {
        world.write(
            "envs/web.yaml",
            &format!("config: {{from: file, text: '{BRACES}', wins: file}}"),
        );
        world.config_chart("db");
    }
    origin.write(
        "charts/db/values-prod.yaml",
        "config: {size: large, gone: soon}",
    );
    origin.tag("v1");
    w.create_namespace("<ns>");
    w.write("inline.yaml", "config: {wins: inline}");
    sync(
        w,
        r"web charts/web -f envs/web.yaml -f inline.yaml --set replicas=2,config.list=a\,b,config.app=web --set-string config.zip=01",
        "",
    );
    sync(
        w,
        &format!(
            "store charts/db -f {}/charts/db/values-prod.yaml",
            origin.dir.display()
        ),
        "--server-side",
    );
    let web = "
        destination: {server: 'https://kubernetes.default.svc', namespace: <ns>}
        syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [CreateNamespace=true]}
        ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}]
        sources:
          - {repoURL: '<git>', targetRevision: v1, ref: values}
          - repoURL: '<repo>'
            chart: web
            targetRevision: 1.0.0
            helm:
              valueFiles: [$values/envs/web.yaml]
              values: 'config: {wins: inline}'
              parameters:
                - {name: replicas, value: '2'}
                - {name: config.list, value: 'a,b'}
                - {name: config.app, value: $ARGOCD_APP_NAME}
                - {name: config.zip, value: '01', forceString: true}
    ";
    let db = "
        destination: {name: in-cluster, namespace: <ns>}
        source: {repoURL: '<git>', targetRevision: v1, path: charts/db, helm: {releaseName: store, valueFiles: [values.yaml, values-prod.yaml]}}
    ";
    let first = "name: db, annotations: {argocd.argoproj.io/sync-wave: '-1'}";
    w.write(
        "apps.yaml",
        &(application("name: web", web) + &application(first, db)),
    );

    let imported = w
        .bctl("import argocd apps.yaml --name <id> --secrets-file secrets.env")
        .ok();

    insta::allow_duplicates! { insta::assert_snapshot!("applications", imported.snapshot()) }
    keep(w, &imported);
    w.bctl("plan --adopt")
        .ok()
        .says("Argo CD applied these objects")
        .never_says("restarts")
        .never_says("and changes");
    adopts_in_place(
        w,
        &[
            "Deployment/<ns>/web",
            "ConfigMap/<ns>/web",
            "Secret/<ns>/web",
            "ConfigMap/<ns>/store",
        ],
    );
    // Argo CD's claim on a field must not outlast the chart's.
    w.edit("blueprint.yaml", "gone: soon", "other: one");
    w.edit("blueprint.yaml", "size: large", "size: small");
    w.bctl("apply --set web.config.from=null --regenerate web")
        .ok()
        .never_says("argocd-controller");
    assert!(
        !w.object("Secret/<ns>/web")
            .to_string()
            .contains("last-applied-configuration")
    );
    assert_eq!(
        w.object("ConfigMap/<ns>/store")["data"],
        json!({"greeting": "hello", "size": "small", "other": "one"})
    );
    assert_ne!(w.object("ConfigMap/<ns>/web")["data"]["from"], "file");
}

#[test]
fn an_application_set_is_one_addon_on_several_clusters() {
    let w = World::bare();
    w.write("sets.yaml", r#"
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata: {name: ingress}
        spec:
          generators:
            - list:
                elements:
                  - {cluster: staging, url: 'https://10.0.0.1', replicas: 1, version: 2.0.0}
                  - {cluster: prod, url: 'https://10.0.0.2', replicas: 3, version: 1.0.0}
          template:
            metadata: {name: '{{cluster}}-ingress'}
            spec:
              destination: {server: '{{url}}', namespace: edge}
              source:
                repoURL: registry.example.test/charts
                chart: ingress
                targetRevision: '{{version}}'
                helm:
                  values: |
                    replicas: {{replicas}}
                    alert: '{{ $labels.pod }}'
        ---
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata: {name: agent, annotations: {argocd.argoproj.io/sync-wave: '1'}}
        spec:
          goTemplate: true
          generators:
            - clusters: {selector: {matchLabels: {tier: live}}, values: {site: '{{ index .metadata.labels "example.test/zone" }}'}}
          template:
            metadata: {name: 'agent-{{ .nameNormalized }}'}
            spec:
              destination: {name: '{{ .name }}', namespace: agent}
              ignoreDifferences: [{kind: ConfigMap, name: agent-*, jqPathExpressions: ['.data["a/b.yaml"]']}]
              source:
                repoURL: https://charts.example.test
                chart: agent
                helm: {releaseName: agent, skipCrds: true, valuesObject: {site: '{{ .values.site }}'}}
        ---
        apiVersion: v1
        kind: Secret
        metadata: {name: a, labels: {argocd.argoproj.io/secret-type: cluster}}
        stringData: {name: staging, server: 'https://10.0.0.1', config: '{"bearerToken": "hunter2"}'}
        ---
        apiVersion: v1
        kind: Secret
        metadata: {name: b, labels: {argocd.argoproj.io/secret-type: cluster, tier: live, example.test/zone: eu}}
        data: {name: cHJvZA==, server: aHR0cHM6Ly8xMC4wLjAuMg==}
    "#);

    let imported = w.bctl("import argocd sets.yaml").ok();

    insta::assert_snapshot!(imported.snapshot());
    keep(&w, &imported);
    w.bctl("validate").ok();
    assert_eq!(
        w.bctl("values ingress --cluster prod -o json").ok().json(),
        json!({"replicas": 3, "alert": "{{ $labels.pod }}"})
    );
}

#[test]
fn what_would_change_behaviour_blocks_the_blueprint() {
    let (w, origin) = (World::bare(), World::bare());
    let _server = w.git_server(&origin, None);
    origin.write(
        "plain/a.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
    );
    origin.write("deep/below/a.yaml", "{}");
    origin.write("root/a.yaml", &application("name: child", "{}"));
    origin.write(
        "hooked/a.yaml",
        "metadata: {annotations: {argocd.argoproj.io/hook: PreSync}}",
    );
    origin.commit();
    let with =
        |spec: &str| application("name: a", &format!("destination: {{namespace: x}}\n{spec}"));
    let chart = |helm: &str, more: &str| {
        with(&format!(
            "source: {{repoURL: 'https://charts.example.test', chart: a, helm: {{{helm}}}}}\n{more}"
        ))
    };
    let git = |rest: &str| with(&format!("source: {{repoURL: '<git>', {rest}}}"));
    let set = |generator: &str, name: &str| {
        let spec = format!(
            "goTemplate: true\ngenerators: [{generator}]\ntemplate: {{metadata: {{name: '{name}'}}, spec: {{destination: {{namespace: y}}, source: {{repoURL: r.test, chart: b}}}}}}"
        );
        chart("", "") + &application("name: b", &spec).replace("Application", "ApplicationSet")
    };
    w.write("app.yaml", &git("path: plain"));
    let plain = keep(&w, w.bctl("import argocd app.yaml").ok().says("TODOs: 0."));
    assert_eq!(
        addon(&plain, "a")["manifest"],
        json!({"git": w.expand("<git>"), "path": "plain"})
    );

    for (text, todo) in [
        (chart("valueFiles: [prod.yaml]", ""), "inside the chart"),
        (chart("kubeVersion: 1.30.0", ""), "`helm.kubeVersion`"),
        (
            chart("parameters: [{name: a, value: $ARGOCD_APP_REVISION}]", ""),
            "only Argo CD knows",
        ),
        (
            chart("", "syncPolicy: {syncOptions: [Replace=true]}"),
            "`Replace=true`",
        ),
        (
            chart(
                "",
                "ignoreDifferences: [{kind: X, jqPathExpressions: ['.a[] | select(.b)']}]",
            ),
            "JSON pointers",
        ),
        (git("path: deep"), "subfolders"),
        (git("path: root"), "the Applications that it makes"),
        (git("path: hooked"), "`helm.sh/hook`"),
        (git("path: plain, plugin: {name: own}"), "`plugin`"),
        (git("path: plain, targetRevision: lost"), "did not tell"),
        (set("{git: {repoURL: x}}", "b"), "not followed: `git`"),
        (set("{clusters: {}}", "b"), "no cluster is known"),
        (
            set("{list: {elements: [{a: B}]}}", "{{ .a | lower }}"),
            "`.a | lower`",
        ),
    ] {
        w.write("app.yaml", &text);
        keep(
            &w,
            w.bctl("import argocd app.yaml")
                .ok()
                .says(todo)
                .says("TODOs: 1."),
        );
        w.bctl("validate").fails().says("settle the TODO");
    }
    assert_eq!(
        w.bctl("import argocd")
            .stdin("{apiVersion: v1, kind: Secret}")
            .fails()
            .says("no Application")
            .stdout,
        ""
    );
}
