//! A chart's `crds/` folder, which plain Helm never upgrades.

use super::*;

/// Like the Widget CRD, for another kind in its group.
fn crd_of(kind: &str) -> String {
    let crd = widget_crd(&["size"]).to_string().replace("Widget", kind);
    crd.replace("widget", &kind.to_lowercase())
}

on_both_helms!(the_crds_option_skips_creates_or_upgrades);
fn the_crds_option_skips_creates_or_upgrades(w: &World) {
    let chart = chart_with(w, IN_CRDS, &widget_crd(&["a"]));
    one_addon(w, "", "crds: skip");
    w.bctl("apply").ok();
    assert!(!w.has(CRD));

    one_addon(w, "", "crds: create");
    w.bctl("apply").ok();
    assert_eq!(live_fields(w), ["a"]);

    chart
        .file(IN_CRDS, &widget_crd(&["a", "b"]).to_string())
        .file("crds/gadgets.yaml", &crd_of("Gadget"));
    w.bctl("apply").ok();
    assert_eq!(live_fields(w), ["a"]);
    assert!(w.has("CRD/gadgets.<id>.test"));
    w.bctl("plan --detailed-exitcode").ok();

    one_addon(w, "", "");
    w.bctl("apply").ok();
    assert_eq!(live_fields(w), ["a", "b"]);
}

on_both_helms!(crds_come_from_every_file_of_enabled_subcharts_only);
fn crds_come_from_every_file_of_enabled_subcharts_only(w: &World) {
    let dependency = |name: &str, alias: &str| json!({"name": name, "version": "1.0.0", "alias": alias, "condition": format!("{alias}.enabled")});
    let chart = w.config_chart("app").describe(json!({"dependencies": [
        dependency("used", "one"),
        dependency("used", "two"),
        dependency("spare", "spare"),
    ]}));
    let role =
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: <id>}}";
    let documents = [&crd_of("Cog"), &crd_of("Bolt"), role].join("\n---\n");
    chart
        .subchart("used")
        .file("crds/nested/many.yml", &documents)
        .file("crds/one.json", &crd_of("Nut"))
        .file("crds/README.md", "Not: a: manifest");
    chart
        .subchart("spare")
        .file("crds/gadgets.yaml", &crd_of("Gadget"));

    one_addon(w, "spare: {enabled: false}", "");
    w.bctl("apply").ok();
    for plural in ["cogs", "bolts", "nuts"] {
        assert!(w.has(&format!("CRD/{plural}.<id>.test")), "{plural}");
    }
    assert!(w.has("ClusterRole/<id>"));
    assert!(!w.has("CRD/gadgets.<id>.test"));

    one_addon(w, "spare: {enabled: true}", "");
    w.bctl("apply").ok();
    assert!(w.has("CRD/gadgets.<id>.test"));
}

on_both_helms!(an_upgrade_may_bring_a_new_crd_and_use_it_at_once);
fn an_upgrade_may_bring_a_new_crd_and_use_it_at_once(w: &World) {
    let chart = w.config_chart("app");
    one_addon(w, "", "");
    w.bctl("apply").ok();

    chart
        .file(IN_CRDS, &widget_crd(&["size"]).to_string())
        .template(
            "widget.yaml",
            &widget("own", json!({"size": "s"})).to_string(),
        );
    w.bctl("plan").ok();
    assert!(!w.has(CRD));
    w.bctl("apply").ok();

    assert_eq!(w.object("Widget.<id>.test/<ns>/own")["spec"]["size"], "s");
}

on_both_helms!(a_crd_over_256_kib_that_helm_created_is_updated);
fn a_crd_over_256_kib_that_helm_created_is_updated(w: &World) {
    let large = |fields: &[&str], word: &str| {
        let mut crd = widget_crd(fields);
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        schema["description"] = word.repeat(100_000).into();
        crd
    };
    chart_with(w, IN_CRDS, &large(&["a"], "old"));
    w.helm("install app charts/app -n <ns> --create-namespace")
        .ok();
    let stateful = Stateful::widget(w);

    chart_with(w, IN_CRDS, &large(&["a", "b"], "new"));
    one_addon(w, "", "");
    w.bctl("apply --adopt").ok();

    assert_eq!(live_fields(w), ["a", "b"]);
    stateful.assert_intact();
}

on_both_helms!(a_record_over_1_mib_is_refused_before_anything_changes);
fn a_record_over_1_mib_is_refused_before_anything_changes(w: &World) {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..1_200_000).map(|_| random.alphanumeric()).collect();
    chart_with(w, IN_CRDS, &widget_crd(&["a"])).file("files/noise.txt", &noise);
    w.config_chart("small");
    w.addons(
        "
        - {name: small, namespace: <ns>, chart: {path: charts/small}}
        - {name: app, namespace: <ns>, chart: {path: charts/app}}
        ",
    );

    w.bctl("apply").fails().says("1 MiB");

    assert!(!w.has(CRD));
    assert!(!w.has("Namespace/<ns>"));
}

on_both_helms!(a_failed_upgrade_rolls_back_all_but_the_crds);
fn a_failed_upgrade_rolls_back_all_but_the_crds(w: &World) {
    chart_with(w, IN_CRDS, &widget_crd(&["a"]));
    one_addon(w, "", "");
    w.bctl("apply").ok();

    chart_with(w, IN_CRDS, &widget_crd(&["a", "b"]));
    one_addon(w, "hookFail: Error, config: {greeting: new}", "");
    w.bctl("apply").fails();

    assert_eq!(w.history("<ns>", "app").last().unwrap(), "3 deployed");
    assert_eq!(greeting(w), "hello");
    assert_eq!(live_fields(w), ["a", "b"]);
}

on_both_helms!(purge_deletes_a_crd_unless_another_addon_ships_it);
fn purge_deletes_a_crd_unless_another_addon_ships_it(w: &World) {
    chart_with(w, IN_CRDS, &widget_crd(&["a"]));
    let one = "- {name: one, namespace: <ns>, chart: {path: charts/app}}\n";
    let two = "- {name: two, namespace: <ns>, chart: {path: charts/app}, dependsOn: [one]}\n";
    w.addons(&[one, two].concat());
    w.bctl("apply").ok();
    let stateful = Stateful::widget(w);

    w.addons(one);
    w.bctl("apply --purge").ok();
    stateful.assert_intact();

    w.bctl("destroy --yes --purge").ok();
    w.wait_until_gone(CRD);
}

on_both_helms!(a_release_is_removed_even_if_the_crd_of_its_objects_has_gone);
fn a_release_is_removed_even_if_the_crd_of_its_objects_has_gone(w: &World) {
    w.apply(&widget_crd(&["a"]).to_string());
    w.config_chart("app")
        .template("widget.yaml", &widget("own", json!({})).to_string());
    one_addon(w, "", "");
    w.bctl("apply").ok();
    w.delete(CRD);

    w.bctl("destroy --yes").ok();

    assert!(!w.has("ConfigMap/<ns>/app"));
    assert!(w.history("<ns>", "app").is_empty());
}
