//! Changes to a CRD that would strand or trim its objects.

use super::*;

/// The Widget CRD with these versions, of which the last is stored.
fn crd_with_versions(names: &[&str]) -> Value {
    let mut crd = widget_crd(&["a"]);
    let model = crd["spec"]["versions"][0].take();
    let version = |name: &&str| {
        let mut version = model.clone();
        version["name"] = (*name).into();
        version["storage"] = (Some(name) == names.last()).into();
        version
    };
    crd["spec"]["versions"] = names.iter().map(version).collect();
    crd
}

on_both_helms!(dropping_a_stored_version_is_refused_in_the_plan);
fn dropping_a_stored_version_is_refused_in_the_plan(w: &World) {
    chart_with(w, IN_CRDS, &crd_with_versions(&["v1"]));
    one_addon(w, "", "");
    w.bctl("apply").ok();
    let before = w.object(CRD);

    for path in [IN_CRDS, IN_TEMPLATES] {
        chart_with(w, path, &crd_with_versions(&["v2"]));
        for command in ["plan", "apply"] {
            let refusal = w.bctl(command).fails();
            refusal.says("widgets.<id>.test").says("stored").says("v1");
        }
    }

    assert_eq!(w.object(CRD), before);
    assert_eq!(w.history("<ns>", "app"), ["1 deployed"]);
}

on_both_helms!(a_dropped_field_is_named_in_the_plan);
fn a_dropped_field_is_named_in_the_plan(w: &World) {
    chart_with(w, IN_CRDS, &widget_crd(&["colour", "size"]));
    one_addon(w, "", "");
    w.bctl("apply").ok();

    chart_with(w, IN_CRDS, &widget_crd(&["size"]));
    w.bctl("plan").ok().says("spec.colour");
    assert_eq!(live_fields(w), ["colour", "size"]);
}

on_both_helms!(a_rollback_leaves_a_templated_crd_its_new_storage_version);
fn a_rollback_leaves_a_templated_crd_its_new_storage_version(w: &World) {
    let chart = |versions: &[&str]| {
        with_failing_hook(w, w.config_chart("app"), "post-upgrade")
            .file(IN_TEMPLATES, &crd_with_versions(versions).to_string())
    };
    chart(&["v1"]);
    one_addon(w, "", "");
    w.bctl("apply").ok();
    let stateful = Stateful::widget(w);

    chart(&["v1", "v2"]);
    one_addon(w, "hookFail: Error, config: {greeting: new}", "");
    w.bctl("apply").fails();

    assert_eq!(w.history("<ns>", "app").last().unwrap(), "3 deployed");
    assert_eq!(greeting(w), "hello");
    assert_eq!(w.object(CRD)["spec"]["versions"][1]["storage"], true);
    stateful.assert_intact();

    one_addon(w, "config: {greeting: new}", "");
    w.bctl("apply").ok();
    assert_eq!(greeting(w), "new");
    stateful.assert_intact();
}
