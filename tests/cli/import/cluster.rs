//! Releases that plain Helm installed.

use std::os::unix::fs::PermissionsExt;

use super::*;

on_both_helms!(what_helm_installed_is_adopted_in_place);
fn what_helm_installed_is_adopted_in_place(w: &World) {
    let repository = w.repository();
    repository.publish(&w.app_chart("web"));
    repository.publish(&w.app_chart("web").version("2.0.0"));
    let config = json!({
        "text": BRACES,
        "on": "no",
        "big": 1_000_000,
        "greeting": null,
        "password": 90_210_555,
        "file": "host = db\nurl = postgres://app:hunter2@db/app\n",
    });
    w.write(
        "values.json",
        &json!({"replicas": 2, "config": config}).to_string(),
    );
    w.helm("repo add site <repo>").ok();
    w.helm("install web site/web --version 1.0.0 -n <ns> --create-namespace -f values.json")
        .ok();
    w.helm("install gone site/web -n <ns>").ok();
    w.helm("uninstall gone -n <ns> --keep-history").ok();

    let imported = w
        .bctl("import cluster -n <ns> --name <id> --secrets-file secrets.env")
        .ok();

    imported
        .never_says("hunter2")
        .never_says("90210555")
        .says("host = db");
    imported.says("gone is left out: it is uninstalled");
    assert_eq!(
        w.path("secrets.env")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    keep(w, &imported);
    w.bctl("validate")
        .fails()
        .says("`WEB_CONFIG_FILE` is not set");
    adopts_in_place(w, &["Deployment/<ns>/web", "ConfigMap/<ns>/web"]);
    w.bctl("import cluster -n <ns>")
        .fails()
        .says("the blueprint `<id>` owns it");
}

#[test]
fn a_chart_of_unknown_origin_is_marked_to_fill_in() {
    let w = World::new(HELM_4);
    w.config_chart("app");
    w.helm("install app charts/app -n <ns> --create-namespace --set config.token=hunter2")
        .ok();
    w.helm("upgrade app charts/app -n <ns> --set config.no/slash=x")
        .fails();

    let imported = w.bctl("import cluster -n <ns> --show-secrets").ok();

    imported
        .says("app: TODO: fill in `chart.repo`")
        .says("revision 2 is failed");
    let chart =
        json!({"name": "app", "version": "1.0.0", "values": {"config": {"token": "hunter2"}}});
    assert_eq!(addon(&keep(&w, &imported), "app")["chart"], chart);
    w.bctl("validate").fails();

    w.write("secrets.env", "mine");
    w.bctl("import cluster -n <ns> --secrets-file secrets.env")
        .fails();
    assert_eq!(w.read("secrets.env"), "mine");
}

on_both_helms!(a_release_whose_records_flux_kept_elsewhere_is_adopted_once_they_are_copied);
fn a_release_whose_records_flux_kept_elsewhere_is_adopted_once_they_are_copied(w: &World) {
    let labelled = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, labels: {helm.toolkit.fluxcd.io/name: app}}}";
    let (repository, chart) = (w.repository(), w.chart("app").template("a.yaml", labelled));
    repository.publish(&chart);
    chart.version("1.0.0+0123456789ab");
    w.helm("repo add site <repo>").ok();
    w.helm("install app charts/app -n <ns> --create-namespace")
        .ok();
    let name = "sh.helm.release.v1.app.v1";
    let mut record = w.object(&format!("Secret/<ns>/{name}"));
    let labels = record["metadata"]["labels"].take();
    let mut copy_to = |namespace: &str| {
        record["metadata"] = json!({"name": name, "namespace": namespace, "labels": labels});
        w.apply(&record.to_string());
    };
    copy_to("<ns>-flux");
    w.delete(&format!("Secret/<ns>/{name}"));

    let imported = w
        .bctl("import cluster -n <ns>-flux --name <id> --secrets-file secrets.env")
        .ok();

    imported
        .says("TODO: Flux manages this release")
        .says("from the namespace <ns>-flux to <ns>");
    assert_eq!(
        addon(&keep(w, &imported), "app")["chart"]["version"],
        "1.0.0"
    );
    copy_to("<ns>");
    let settled = imported
        .stdout
        .split_inclusive('\n')
        .filter(|line| !line.contains("fail("));
    w.write_bytes("blueprint.yaml", settled.collect::<String>());
    adopts_in_place(w, &["ConfigMap/<ns>/app"]);
}

on_both_helms!(the_blueprint_keeps_to_the_context_that_was_imported);
fn the_blueprint_keeps_to_the_context_that_was_imported(w: &World) {
    w.use_contexts(&["staging", "prod"]);
    w.config_chart("web");
    w.helm("install web charts/web -n <ns> --create-namespace")
        .ok();

    let imported = w.bctl("import cluster -n <ns> --context prod").ok();

    assert_eq!(
        keep(w, &imported)["spec"]["clusters"],
        json!([{"name": "prod", "kubeContext": "prod"}])
    );
}

#[test]
fn what_only_names_a_secret_is_written_down() {
    let w = &World::new(HELM_4);
    w.config_chart("app");
    w.write(
        "values.yaml",
        "
        auth: {existingSecret: db-login, passwordSecretKey: password, userSecretKey: username}
        server: {certificateSecret: web-tls, signingKeys: 6h}
        admin: {password: p4f1c09}
    ",
    );
    w.helm("install app charts/app -n <ns> --create-namespace -f values.yaml")
        .ok();
    let imported = w.bctl("import cluster -n <ns>").ok();
    imported
        .never_says("p4f1c09")
        .says("variables to set: 1.")
        .says("certificateSecret: web-tls");
}
