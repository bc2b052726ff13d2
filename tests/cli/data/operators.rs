//! Custom resources, the volumes that an operator makes for them, and their finalizers.

use super::*;

const DATABASE: &str = "Widget.<id>.test/<ns>/orders";
const VOLUME: &str = "PersistentVolumeClaim/<ns>/volume";
const PASSWORD: &str = "{apiVersion: v1, kind: Secret, metadata: {name: password}}";

fn database(w: &World) {
    w.apply(&widget_crd(&["size"]).to_string());
    let objects = format!("{}\n---\n{PASSWORD}\n", widget("orders", json!({})));
    w.config_chart("app")
        .template("database.yaml", &only_if("database", &objects));
    one_addon(w, "database: true", "");
    w.bctl("apply").ok();
}

on_both_helms!(a_resource_that_owns_a_claim_is_kept_listed_and_purged_like_one);
fn a_resource_that_owns_a_claim_is_kept_listed_and_purged_like_one(w: &World) {
    database(w);
    w.create_for(DATABASE, claim("volume"));
    let stateful = Stateful::new(w, &[DATABASE, VOLUME, "Secret/<ns>/password"]);
    w.addons("[]");
    w.bctl("apply")
        .ok()
        .says("Widget/orders")
        .says("PersistentVolumeClaim/volume");
    assert!(!w.has("ConfigMap/<ns>/app"));
    stateful.assert_intact();
    one_addon(w, "database: true", "");
    w.bctl("apply")
        .ok()
        .says("took back PersistentVolumeClaim/volume");
    stateful.assert_intact();
    w.bctl("status").ok().never_says("volume");
    w.bctl("destroy --yes --purge").ok();
    assert!(!w.has(DATABASE) && !w.has(VOLUME));
}

on_both_helms!(an_upgrade_keeps_a_resource_whose_claim_is_further_down);
fn an_upgrade_keeps_a_resource_whose_claim_is_further_down(w: &World) {
    database(w);
    w.create_for(DATABASE, widget("shard", json!({})));
    w.create_for("Widget.<id>.test/<ns>/shard", claim("volume"));
    let stateful = Stateful::new(w, &[DATABASE, VOLUME]);
    one_addon(w, "", "");
    let proxy = w.proxy();
    proxy.set_rule(|request| {
        if request.path.contains("/persistentvolumeclaims") {
            Handling::Refuse(403)
        } else {
            Handling::Pass
        }
    });
    w.bctl("apply")
        .fails()
        .says("cannot list persistentvolumeclaims");
    proxy.set_rule(|_| Handling::Pass);
    w.bctl("apply").ok().says("Widget/orders");
    stateful.assert_intact();
}

/// Runs a command while playing the operator, which can only take the finalizer off while its addon is there.
fn finalize_during(w: &World, command: &str) {
    set_finalizers(w, DATABASE, json!(["example.test/drain"]));
    let mut run = w.bctl(command).spawn();
    run.wait_until_it_says("waiting for Widget/orders to be deleted");
    assert!(w.has("ConfigMap/<ns>/operator"), "the operator went first");
    set_finalizers(w, DATABASE, Value::Null);
    run.wait().exited(0);
    assert!(w.get(DATABASE).is_none() && !w.has("ConfigMap/<ns>/operator"));
}

on_both_helms!(a_resource_goes_before_the_addon_that_brought_its_crd);
fn a_resource_goes_before_the_addon_that_brought_its_crd(w: &World) {
    let orders = only_if("database", &widget("orders", json!({})).to_string());
    w.config_chart("operator")
        .file(IN_CRDS, &widget_crd(&[]).to_string())
        .template("orders.yaml", &orders);
    w.chart("user").template("orders.yaml", &orders);
    let addon = |name: &str, has: bool| {
        format!(
            "- {{name: {name}, namespace: <ns>, chart: {{path: charts/{name}, values: {{database: {has}}}}}}}\n"
        )
    };
    let apart = addon("operator", false) + &addon("user", true);
    for (before, after) in [
        (&apart, "[]".to_owned()),
        (&apart, addon("user", false)),
        (&addon("operator", true), "[]".to_owned()),
    ] {
        w.addons(before);
        w.bctl("apply").ok();
        w.addons(&after);
        finalize_during(w, "apply");
    }

    w.addons(&apart);
    w.bctl("apply").ok();
    w.create_for(DATABASE, claim("volume"));
    finalize_during(w, "destroy --yes --purge");
    assert!(!w.has(VOLUME) && w.get(CRD).is_none());
}
