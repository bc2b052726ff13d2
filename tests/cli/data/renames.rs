//! An addon, a release or a StatefulSet gets another name.

use super::*;

const SHARED: [&str; 4] = [
    "Service/<ns>/web",
    "Secret/<ns>/password",
    "PersistentVolumeClaim/<ns>/data",
    "ConfigMap/<ns>/settings",
];
const WORKLOAD: &str = "Deployment/<ns>/web";

/// The names are fixed. The selector, which cannot change, has the release's name, as in most charts.
const OBJECTS: &str = r#"
    {{- $old := lookup "v1" "Secret" .Release.Namespace "password" }}
    apiVersion: v1
    kind: Secret
    metadata: {name: password}
    data:
      password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $old }}
    ---
    apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec: {type: LoadBalancer, ports: [{port: 80}], selector: {release: {{ .Release.Name }} }}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data: { {{ .Release.Name }}: own }
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {release: {{ .Release.Name }} }}
      template:
        metadata: {labels: {release: {{ .Release.Name }} }}
        spec: {containers: [{name: web, image: example.test/web}]}
    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: farewell, annotations: {helm.sh/hook: pre-delete}}}
"#;

fn installed(w: &World) -> Stateful<'_> {
    with_failing_hook(w, w.config_chart("app"), "post-install")
        .template("objects.yaml", OBJECTS)
        .template("claim.yaml", &claim("data").to_string());
    one_addon(w, "", "");
    w.bctl("apply").ok();
    Stateful::new(w, &SHARED)
}

#[track_caller]
fn assert_all_is_of(w: &World, release: &str) {
    for name in SHARED.into_iter().chain([WORKLOAD]) {
        assert_eq!(holder_of(w, name), release, "{name}");
    }
    assert_eq!(
        w.object(SHARED[0])["spec"]["selector"],
        json!({"release": release})
    );
    assert_eq!(w.object(SHARED[3])["data"], json!({release: "own"}));
    assert_eq!(
        w.object(SHARED[3])["metadata"]["annotations"]["helm.sh/resource-policy"],
        Value::Null
    );
    assert_eq!(
        w.object(WORKLOAD)["spec"]["selector"]["matchLabels"]["release"],
        release
    );
}

on_both_helms!(objects_change_hands_in_place_wherever_kubernetes_allows);
fn objects_change_hands_in_place_wherever_kubernetes_allows(w: &World) {
    let stateful = installed(w);
    let password = w.object(SHARED[1])["data"].take();
    for (old, new, edit) in [
        ("app", "shop", "name: shop"),
        ("shop", "store", "name: shop, releaseName: store"),
    ] {
        w.addons(&format!(
            "- {{{edit}, namespace: <ns>, chart: {{path: charts/app}}}}"
        ));
        w.bctl("apply").ok();
        stateful.assert_intact();
        assert_all_is_of(w, new);
        assert!(w.history("<ns>", old).is_empty() && !w.has(&format!("ConfigMap/<ns>/{old}")));
        w.bctl("plan --detailed-exitcode").ok();
    }
    assert_eq!(w.object(SHARED[1])["data"], password);
    assert!(!w.has("ConfigMap/<ns>/farewell"), "a delete hook ran");
    w.bctl("status").ok().never_says("kept");
}

on_both_helms!(a_failed_rename_hands_them_back_in_place);
fn a_failed_rename_hands_them_back_in_place(w: &World) {
    let stateful = installed(w);
    one_addon(w, "hookFail: Error", "releaseName: shop");
    w.bctl("apply").fails().says("restored <ns>/app");
    stateful.assert_intact();
    assert_all_is_of(w, "app");
    assert!(w.history("<ns>", "shop").is_empty());
    w.bctl("destroy --yes").ok();
    assert!(!w.has(SHARED[0]) && !w.has(SHARED[3]));
}

on_both_helms!(starting_on_empty_volumes_needs_a_yes);
fn starting_on_empty_volumes_needs_a_yes(w: &World) {
    w.chart("app").template(
        "db.yaml",
        &stateful_set("{{ .Release.Name }}-{{ .Values.part }}", ""),
    );
    let named = |name: &str, part: &str| {
        w.addons(&format!("- {{name: {name}, namespace: <ns>, chart: {{path: charts/app, values: {{part: {part}}}}}}}"));
    };
    let sets = || {
        Value::from_iter(
            w.list("StatefulSet", "<ns>", "")
                .iter()
                .map(|it| it["metadata"]["name"].clone()),
        )
    };
    named("old", "db");
    w.bctl("apply").ok();
    let stateful = Stateful::new(w, &["PersistentVolumeClaim/<ns>/data-old-db-0"]);

    named("new", "db");
    w.bctl("apply")
        .fails()
        .says("--yes")
        .says("`releaseName: old`");
    named("new, releaseName: old", "db");
    w.bctl("apply").ok();
    named("new, releaseName: old", "store");
    w.bctl("apply")
        .fails()
        .says("data-old-db-0")
        .never_says("releaseName");
    assert_eq!(sets(), json!(["old-db"]));
    w.bctl("apply --yes").ok();
    assert_eq!(sets(), json!(["old-store"]));
    stateful.assert_intact();

    // Another chart is no rename.
    w.chart("other")
        .template("claim.yaml", &claim("other").to_string());
    w.addons("- {name: other, namespace: <ns>, chart: {path: charts/other}}");
    w.bctl("apply").ok();
}
