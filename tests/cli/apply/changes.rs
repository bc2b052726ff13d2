//! What reaches the cluster when the blueprint changes, and when it does not.

use crate::support::*;

on_both_helms!(a_patch_adds_a_toleration_and_an_image_is_retagged);
fn a_patch_adds_a_toleration_and_an_image_is_retagged(w: &World) {
    w.app_chart("web");
    w.addons(
        "
        - name: web
          namespace: <ns>
          chart: {path: charts/web}
          postRenderers:
            - kustomize:
                patchesStrategicMerge:
                  - apiVersion: apps/v1
                    kind: Deployment
                    metadata: {name: web}
                    spec: {template: {spec: {tolerations: [{key: dedicated, operator: Exists}]}}}
                patchesJson6902:
                  - target: {version: v1, kind: ConfigMap, name: web}
                    patch: [{op: add, path: /data/enabled, value: 'on'}]
                images:
                  - {name: example.test/app, newTag: '2.10'}
        ",
    );
    w.bctl("apply").ok();

    let pod = &w.object("Deployment/<ns>/web")["spec"]["template"]["spec"];
    let toleration = json!({"key": "dedicated", "operator": "Exists"});
    assert_eq!(pod["tolerations"], json!([toleration]));
    assert_eq!(pod["containers"][0]["image"], "example.test/app:2.10");
    assert_eq!(
        w.object("ConfigMap/<ns>/web")["data"],
        json!({"greeting": "hello", "enabled": "on"})
    );
}

on_both_helms!(a_crd_follows_its_chart_and_outlives_it);
fn a_crd_follows_its_chart_and_outlives_it(w: &World) {
    let repo = w.repository();
    for (version, fields) in [("1.0.0", &["size"][..]), ("2.0.0", &["size", "colour"])] {
        let chart = w.config_chart("operator").version(version);
        repo.publish(&chart.file("crds/widgets.yaml", &widget_crd(fields).to_string()));
    }
    w.addons(
        "- {name: op, namespace: <ns>, chart: {name: operator, repo: '<repo>', version: 1.0.0}}",
    );
    let red = widget("red", json!({"colour": "red"}));
    w.bctl("apply").ok();
    let (status, answer) = w.try_apply(&red);
    assert!(
        status >= 400 && answer.to_string().contains("colour"),
        "{answer}"
    );

    w.edit("blueprint.yaml", "1.0.0", "2.0.0");
    w.bctl("apply").ok();
    w.apply(&red.to_string());

    w.addons("[]");
    w.bctl("apply").ok().says("widgets.<id>.test");
    assert!(!w.has("ConfigMap/<ns>/op"));
    assert!(w.has("CRD/widgets.<id>.test"));
    assert_eq!(w.object("Widget.<id>.test/<ns>/red")["spec"], red["spec"]);
}

on_both_helms!(one_templated_annotation_joins_the_charts_defaults);
fn one_templated_annotation_joins_the_charts_defaults(w: &World) {
    w.app_chart("web").values(
        "
        replicas: 1
        image: example.test/app
        podAnnotations: {prometheus.io/scrape: 'true', prometheus.io/port: '9090'}
        ",
    );
    w.blueprint(
        "
        vars: {lb: {algorithm: round_robin}}
        components:
          addons:
            - name: web
              namespace: <ns>
              chart:
                path: charts/web
                values: |
                  podAnnotations:
                    lb.example/name: ${{ cluster.name }}-${{ addon.name }}-${{ vars.lb.algorithm }}
        ",
    );
    w.bctl("apply").ok();
    assert_eq!(
        w.object("Deployment/<ns>/web")["spec"]["template"]["metadata"]["annotations"],
        json!({
            "prometheus.io/scrape": "true",
            "prometheus.io/port": "9090",
            "lb.example/name": "default-web-round_robin",
        })
    );
}

on_both_helms!(a_second_apply_starts_no_helm_downloads_nothing_and_writes_nothing);
fn a_second_apply_starts_no_helm_downloads_nothing_and_writes_nothing(w: &World) {
    let repo = w.repository();
    let crd = widget_crd(&["size"]).to_string();
    repo.publish(&w.app_chart("web").file("crds/widgets.yaml", &crd));
    w.config_chart("local");
    w.addons(
        "
        - name: web
          namespace: <ns>
          chart: {name: web, repo: '<repo>', version: 1.0.0, values: {replicas: 2}}
          postRenderers: [{kustomize: {images: [{name: example.test/app, newTag: v2}]}}]
        - {name: local, namespace: <ns>, chart: {path: charts/local}}
        ",
    );
    w.bctl("apply").ok();

    // As on a new CI runner.
    w.set_env("XDG_CACHE_HOME", w.path("empty-cache"));
    let (helm, proxy) = (w.spy_on_helm(), w.proxy());
    repo.take_requests();
    w.bctl("apply").ok().says("2 unchanged");
    w.bctl("plan --detailed-exitcode").ok();

    assert_eq!(helm.take(), [""; 0]);
    assert_eq!(repo.take_requests(), [""; 0]);
    let mut writes = proxy.take_requests();
    writes.retain(|request| !request.starts_with("GET") && !request.contains("/leases"));
    assert_eq!(writes, [""; 0]);
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);
}

on_both_helms!(a_value_that_is_dropped_returns_to_the_charts_default);
fn a_value_that_is_dropped_returns_to_the_charts_default(w: &World) {
    w.config_chart("app");
    let values = ", values: {config: {greeting: ahoy}}";
    w.addons(&format!(
        "- {{name: app, namespace: <ns>, chart: {{path: charts/app{values}}}}}"
    ));
    let helm = w.spy_on_helm();
    w.bctl("apply").ok();
    assert_eq!(w.object("ConfigMap/<ns>/app")["data"]["greeting"], "ahoy");
    assert!(!helm.take().concat().contains("ahoy"));

    w.edit("blueprint.yaml", values, "");
    w.bctl("apply").ok();
    assert_eq!(w.object("ConfigMap/<ns>/app")["data"]["greeting"], "hello");
}
