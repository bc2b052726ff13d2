//! Several copies of one CRD, and changes that would erase what its objects hold.

use super::*;

/// Applies a second blueprint, whose addon `other` has a CRD with these fields.
fn apply_other<'w>(w: &'w World, path: &str, fields: &[&str]) -> Output<'w> {
    w.config_chart("other")
        .file(path, &widget_crd(fields).to_string());
    let blueprint = w
        .read("blueprint.yaml")
        .replace("name: app", "name: other")
        .replace("charts/app", "charts/other");
    w.write("other.yaml", &blueprint);
    w.edit("other.yaml", "name: <id>", "name: <id>-other");
    w.bctl("apply -f other.yaml").ok()
}

fn apply_own(w: &World, path: &str, fields: &[&str]) {
    chart_with(w, path, &widget_crd(fields));
    one_addon(w, "", "");
    w.bctl("apply").ok();
}

#[track_caller]
fn assert_settled_on(w: &World, fields: &[&str]) {
    assert_eq!(live_fields(w), fields);
    w.bctl("plan --detailed-exitcode").ok();
    w.bctl("plan --detailed-exitcode -f other.yaml").ok();
}

fn is_only_ever_extended(w: &World, own: &str, other: &str) {
    apply_own(w, own, &["backup", "size"]);
    apply_other(w, other, &["size"])
        .says("note: ")
        .says("widgets.<id>.test");
    assert!(w.has("ConfigMap/<ns>/other"));
    assert_settled_on(w, &["backup", "size"]);
    apply_other(w, other, &["size", "zone"]);
    assert_settled_on(w, &["backup", "size", "zone"]);
    w.bctl("apply --set app.config.greeting=ahoy").ok();
    w.bctl("apply").ok();
    assert_settled_on(w, &["backup", "size", "zone"]);
}

on_both_helms!(
    among_crds_folders,
    under_another_releases_templates,
    from_own_templates
);
fn among_crds_folders(w: &World) {
    is_only_ever_extended(w, IN_CRDS, IN_CRDS);
    let helm = w.spy_on_helm();
    w.bctl("plan").ok();
    assert_eq!(helm.take(), [""; 0]);
}
fn under_another_releases_templates(w: &World) {
    is_only_ever_extended(w, IN_TEMPLATES, IN_CRDS);
}
fn from_own_templates(w: &World) {
    is_only_ever_extended(w, IN_CRDS, IN_TEMPLATES);
}

on_both_helms!(two_copies_in_one_apply_give_a_crd_with_the_fields_of_both);
fn two_copies_in_one_apply_give_a_crd_with_the_fields_of_both(w: &World) {
    for name in ["one", "two"] {
        w.config_chart(name)
            .file(IN_CRDS, &widget_crd(&[name]).to_string());
    }
    w.addons("[{name: one, namespace: <ns>, chart: {path: charts/one}}, {name: two, namespace: <ns>, chart: {path: charts/two}}]");
    w.bctl("apply").ok();
    assert_eq!(live_fields(w), ["one", "two"]);
    w.bctl("plan --detailed-exitcode").ok();
}

on_both_helms!(a_plan_notices_that_its_crd_was_replaced);
fn a_plan_notices_that_its_crd_was_replaced(w: &World) {
    apply_own(w, IN_CRDS, &["backup", "size"]);
    w.delete(CRD);
    apply_other(w, IN_CRDS, &["size"]);
    assert_eq!(live_fields(w), ["size"]);
    w.bctl("plan --detailed-exitcode")
        .exits(2)
        .says("widgets.<id>.test");
    w.bctl("apply").ok();
    assert_settled_on(w, &["backup", "size"]);
}

on_both_helms!(
    dropping_a_used_field_from_the_crds_folder,
    dropping_a_used_field_from_templates
);
fn dropping_a_used_field_from_the_crds_folder(w: &World) {
    dropping_a_used_field_needs_purge(w, IN_CRDS);
}
fn dropping_a_used_field_from_templates(w: &World) {
    dropping_a_used_field_needs_purge(w, IN_TEMPLATES);
}

fn dropping_a_used_field_needs_purge(w: &World, path: &str) {
    apply_own(w, path, &["backup", "size", "spare"]);
    w.apply(&widget("stateful", json!({"backup": "nightly"})).to_string());
    apply_own(w, path, &["backup", "size"]);
    assert_eq!(live_fields(w), ["backup", "size"]);
    chart_with(w, path, &widget_crd(&["size"]));
    w.bctl("apply --yes")
        .fails()
        .says("spec.backup from <ns>/stateful")
        .says("--purge");
    assert_eq!(w.object(WIDGET)["spec"]["backup"], "nightly");
    w.bctl("apply --purge").ok().says("<ns>/stateful");
    assert_eq!(live_fields(w), ["size"]);
    assert!(w.has(WIDGET));
}
