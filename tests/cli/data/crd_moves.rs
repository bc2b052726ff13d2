//! CRDs under `templates/`, which plain Helm deletes, and moves between the two folders.

use super::*;

/// Installs the addon with its CRD at `path`.
fn installed<'w>(w: &'w World, path: &str) -> Stateful<'w> {
    chart_with(w, path, &widget_crd(&["a"]));
    one_addon(w, "", "");
    w.bctl("apply").ok();
    Stateful::widget(w)
}

on_both_helms!(a_templated_crd_outlives_removal_and_another_namespace_takes_it_back);
fn a_templated_crd_outlives_removal_and_another_namespace_takes_it_back(w: &World) {
    let stateful = installed(w, IN_TEMPLATES);
    w.bctl("destroy --yes").ok().says("widgets.<id>.test");
    stateful.assert_intact();

    chart_with(w, IN_TEMPLATES, &widget_crd(&["a", "b"]));
    w.edit("blueprint.yaml", "<ns>", "<ns>-new");
    w.bctl("apply").ok();
    stateful.assert_intact();
    assert_eq!(live_fields(w), ["a", "b"]);

    w.bctl("destroy --yes --purge").ok();
    w.wait_until_gone(CRD);
}

on_both_helms!(a_templated_crd_outlives_a_move_and_an_upgrade_that_drops_it);
fn a_templated_crd_outlives_a_move_and_an_upgrade_that_drops_it(w: &World) {
    let stateful = installed(w, IN_TEMPLATES);

    w.edit("blueprint.yaml", "<ns>", "<ns>-new");
    w.bctl("apply").ok();
    assert!(w.has("ConfigMap/<ns>-new/app"));
    stateful.assert_intact();

    w.config_chart("app");
    w.bctl("apply").ok().says("widgets.<id>.test");
    stateful.assert_intact();
}

on_both_helms!(a_crd_moves_into_templates_and_back);
fn a_crd_moves_into_templates_and_back(w: &World) {
    let stateful = installed(w, IN_CRDS);
    for (path, fields) in [(IN_TEMPLATES, &["a", "b"][..]), (IN_CRDS, &["a", "b", "c"])] {
        chart_with(w, path, &widget_crd(fields));
        w.bctl("apply").ok();
        stateful.assert_intact();
        assert_eq!(live_fields(w), fields);
        w.bctl("plan --detailed-exitcode").ok();
    }
}

/// A rollback deletes what only the failed revision has, unless the live object is marked.
fn a_move_that_fails_and_rolls_back(w: &World, from: &str, to: &str) {
    let stateful = installed(w, from);
    chart_with(w, to, &widget_crd(&["a"]));
    one_addon(w, "hookFail: Error", "");

    w.bctl("apply").fails();
    assert_eq!(w.history("<ns>", "app").last().unwrap(), "3 deployed");
    stateful.assert_intact();

    one_addon(w, "", "");
    w.bctl("apply").ok();
    stateful.assert_intact();
}

on_both_helms!(a_failed_move_into_templates_keeps_the_crd);
fn a_failed_move_into_templates_keeps_the_crd(w: &World) {
    a_move_that_fails_and_rolls_back(w, IN_CRDS, IN_TEMPLATES);
}

on_both_helms!(a_failed_move_out_of_templates_keeps_the_crd);
fn a_failed_move_out_of_templates_keeps_the_crd(w: &World) {
    a_move_that_fails_and_rolls_back(w, IN_TEMPLATES, IN_CRDS);
}

on_both_helms!(a_crd_that_was_never_marked_survives_its_move_out_of_templates);
fn a_crd_that_was_never_marked_survives_its_move_out_of_templates(w: &World) {
    chart_with(w, IN_TEMPLATES, &widget_crd(&["a"]));
    w.helm("install app charts/app -n <ns> --create-namespace")
        .ok();
    w.apply(&widget_crd(&["a"]).to_string());
    let stateful = Stateful::widget(w);

    chart_with(w, IN_CRDS, &widget_crd(&["a", "b"]));
    one_addon(w, "", "");
    w.bctl("apply --adopt").ok();

    stateful.assert_intact();
    assert_eq!(live_fields(w), ["a", "b"]);
}

on_both_helms!(a_crd_that_a_live_release_holds_is_not_taken_from_it);
fn a_crd_that_a_live_release_holds_is_not_taken_from_it(w: &World) {
    chart_with(w, IN_TEMPLATES, &widget_crd(&["a"]));
    w.helm("install theirs charts/app -n <ns> --create-namespace")
        .ok();
    one_addon(w, "", "");

    w.bctl("apply").fails().says("theirs");

    let annotations = &w.object(CRD)["metadata"]["annotations"];
    assert_eq!(annotations["meta.helm.sh/release-name"], "theirs");
}
