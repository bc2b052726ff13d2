//! A blueprint touches only its own releases.

use crate::support::*;

on_both_helms!(two_blueprints_in_one_namespace_each_remove_only_their_own);
fn two_blueprints_in_one_namespace_each_remove_only_their_own(w: &World) {
    w.config_chart("app");
    w.addons("- {name: ours, namespace: <ns>, chart: {path: charts/app}}");
    w.write(
        "theirs.yaml",
        &w.read("blueprint.yaml").replace("ours", "theirs"),
    );
    w.edit("theirs.yaml", "name: <id>", "name: <id>-other");
    w.bctl("apply").ok();
    w.bctl("apply -f theirs.yaml").ok();
    assert!(w.has("ConfigMap/<ns>/ours"));

    w.addons("[]");
    w.bctl("apply").ok();

    assert!(!w.has("ConfigMap/<ns>/ours"));
    assert!(w.has("ConfigMap/<ns>/theirs"));
    assert_eq!(w.history("<ns>", "theirs"), ["1 deployed"]);
}

on_both_helms!(a_release_installed_by_hand_is_neither_upgraded_nor_removed);
fn a_release_installed_by_hand_is_neither_upgraded_nor_removed(w: &World) {
    w.config_chart("app");
    w.helm("install app charts/app -n <ns> --create-namespace --set config.greeting=theirs")
        .ok();
    w.addons("- {name: app, namespace: <ns>, chart: {path: charts/app}}");

    w.bctl("apply").fails().says("--adopt");
    w.bctl("destroy --yes").ok();

    assert_eq!(w.history("<ns>", "app"), ["1 deployed"]);
    assert_eq!(w.object("ConfigMap/<ns>/app")["data"]["greeting"], "theirs");
}
