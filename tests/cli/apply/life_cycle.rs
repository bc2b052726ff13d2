//! An addon comes, moves and goes.

use crate::support::*;

const CLUSTER_ROLE: &str = "
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: {{ .Release.Name }}-<id>
";

const INGRESS: &str = "
    {{- if .Values.ingress.enabled }}
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: {{ .Release.Name }}
    spec:
      defaultBackend: {service: {name: {{ .Release.Name }}, port: {number: 80}}}
    {{- end }}
";

on_both_helms!(an_addon_from_a_repository_lands_moves_and_goes);
fn an_addon_from_a_repository_lands_moves_and_goes(w: &World) {
    let chart = w
        .app_chart("grafana")
        .version("6.58.7")
        .values("{replicas: 1, image: example.test/grafana, ingress: {enabled: false}}")
        .template("role.yaml", CLUSTER_ROLE)
        .template("ingress.yaml", INGRESS);
    let repo = w.repository();
    repo.publish(&chart);
    w.addons(
        r#"
        - name: my-grafana
          enabled: true
          kind: HelmAddon
          namespace: <id>-monitoring
          chart:
            name: grafana
            repo: <repo>
            version: 6.58.7
            values: "ingress:\n  enabled: true\n"
        "#,
    );
    let is_in = |namespace: &str| {
        assert_eq!(w.history(namespace, "my-grafana"), ["1 deployed"]);
        assert!(w.has(&format!("Ingress/{namespace}/my-grafana")));
        let deployment = w.object(&format!("Deployment/{namespace}/my-grafana"));
        assert_eq!(deployment["status"]["readyReplicas"], 1);
        let owner = &w.object("ClusterRole/my-grafana-<id>")["metadata"]["annotations"];
        assert_eq!(owner["meta.helm.sh/release-namespace"], w.expand(namespace));
    };
    let has_left = |namespace: &str| {
        assert!(w.history(namespace, "my-grafana").is_empty());
        assert!(!w.has(&format!("Ingress/{namespace}/my-grafana")));
        assert!(!w.has(&format!("Deployment/{namespace}/my-grafana")));
        assert!(w.has(&format!("Namespace/{namespace}")));
    };

    w.bctl("apply -f blueprint.yaml").ok();
    is_in("<id>-monitoring");

    w.edit("blueprint.yaml", "monitoring", "monitoring2");
    w.bctl("update --config blueprint.yaml").ok();
    is_in("<id>-monitoring2");
    has_left("<id>-monitoring");

    w.blueprint("components:");
    w.bctl("apply").ok();
    has_left("<id>-monitoring");
    has_left("<id>-monitoring2");
    assert!(!w.has("ClusterRole/my-grafana-<id>"));
}

on_both_helms!(of_two_addons_from_one_chart_only_the_deleted_one_goes);
fn of_two_addons_from_one_chart_only_the_deleted_one_goes(w: &World) {
    w.config_chart("app");
    let one = "- {name: one, namespace: <ns>, chart: {path: charts/app}}\n";
    w.addons(&(one.to_owned() + &one.replace("one", "two")));
    w.bctl("apply").ok();
    let kept = w.object("ConfigMap/<ns>/one");
    assert!(w.has("ConfigMap/<ns>/two"));

    w.addons(one);
    w.bctl("apply").ok();

    assert!(!w.has("ConfigMap/<ns>/two"));
    assert!(w.history("<ns>", "two").is_empty());
    assert_eq!(w.object("ConfigMap/<ns>/one"), kept);
    assert_eq!(w.history("<ns>", "one"), ["1 deployed"]);
}

on_both_helms!(a_disabled_addon_goes_and_destroy_takes_the_rest);
fn a_disabled_addon_goes_and_destroy_takes_the_rest(w: &World) {
    w.config_chart("app");
    w.addons(
        "
        - {name: one, namespace: <ns>, chart: {path: charts/app}}
        - {name: two, namespace: <ns>, chart: {path: charts/app}, enabled: true}
        ",
    );
    w.bctl("apply").ok();

    w.edit("blueprint.yaml", "enabled: true", "enabled: false");
    w.bctl("apply").ok();
    assert!(!w.has("ConfigMap/<ns>/two"));

    w.bctl("destroy").fails().says("--yes");
    assert!(w.has("ConfigMap/<ns>/one"));
    w.bctl("destroy --yes").ok();
    assert!(!w.has("ConfigMap/<ns>/one"));
    assert!(w.list("Secret", "<ns>", "owner=helm").is_empty());
    assert!(w.has("Namespace/<ns>"));
}

on_both_helms!(an_addon_waits_for_its_dependency_and_others_do_not);
fn an_addon_waits_for_its_dependency_and_others_do_not(w: &World) {
    w.app_chart("slow");
    w.config_chart("app");
    w.addons(
        "
        - {name: after, namespace: <ns>, chart: {path: charts/app}, dependsOn: [slow]}
        - {name: slow, namespace: <ns>, chart: {path: charts/slow, values: {delay: 1h}}}
        - {name: beside, namespace: <ns>, chart: {path: charts/app}}
        ",
    );
    let apply = w.bctl("apply").spawn();
    eventually("only the slow pod is awaited", || {
        w.history("<ns>", "beside") == ["1 deployed"] && w.list("Pod", "<ns>", "").len() == 1
    });
    assert!(w.history("<ns>", "after").is_empty());

    w.kubectl("annotate pods --all -n <ns> sandbox.bctl.io/delay-")
        .ok();
    apply.wait().exited(0).never_says("\x1b");
    assert_eq!(w.history("<ns>", "after"), ["1 deployed"]);
}

on_both_helms!(a_chart_with_no_objects_installs_with_or_without_a_patch);
fn a_chart_with_no_objects_installs_with_or_without_a_patch(w: &World) {
    w.chart("empty");
    w.chart("quiet").template("off.yaml", "# switched off\n");
    w.addons(
        "
        - {name: plain, namespace: <ns>, chart: {path: charts/empty}}
        - name: patched
          namespace: <ns>
          chart: {path: charts/empty}
          postRenderers: &retag [{kustomize: {images: [{name: app, newTag: v2}]}}]
        - {name: comments, namespace: <ns>, chart: {path: charts/quiet}, postRenderers: *retag}
        ",
    );
    w.bctl("apply").ok();
    for release in ["plain", "patched", "comments"] {
        assert_eq!(w.history("<ns>", release), ["1 deployed"]);
    }
}

#[test]
fn the_oldest_supported_helm_installs_patches_upgrades_and_removes() {
    let w = World::new(HELM_3_14);
    w.app_chart("web");
    w.addons(
        "
        - name: web
          namespace: <ns>
          chart: {path: charts/web}
          postRenderers: [{kustomize: {images: [{name: example.test/app, newTag: v2}]}}]
        ",
    );
    w.bctl("apply").ok();
    w.edit("blueprint.yaml", "v2", "v3");
    w.bctl("apply").ok();
    let pod = &w.object("Deployment/<ns>/web")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["image"], "example.test/app:v3");

    w.bctl("destroy --yes").ok();
    assert!(!w.has("Deployment/<ns>/web"));
}
