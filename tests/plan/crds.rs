//! No CRD loses what its objects or another release need.

use crate::world::*;

fn with_crd(fields: &[&str]) -> World {
    let mut w = World::new();
    w.chart_with("a", "", &[widget_crd(fields)], &[])
        .addons(&["a"])
        .apply();
    w
}

fn fields_applied(step: &Step) -> Vec<String> {
    let crds = step.new_release().unwrap().crds.iter();
    let fields = crds.map(|it| &it.object.value["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]);
    fields
        .flat_map(|it| it.as_object().unwrap().keys().cloned())
        .collect()
}

#[test]
fn a_field_that_objects_use_is_dropped_only_with_purge() {
    let mut w = with_crd(&["size", "colour"]);
    w.chart_with("a", "", &[widget_crd(&["size"])], &[]);
    assert_eq!(
        w.plan().addons[0].summary.risks[0].details,
        ["v1.spec.colour"]
    );
    w.create(with(
        object("Widget", "w"),
        json!({"spec": {"colour": "red"}}),
    ));
    w.assert_refused("would erase spec.colour from default/w");
    w.intent.purge = true;
    assert!(w.plan().needs_confirmation());
}

#[test]
fn a_stored_version_is_never_dropped() {
    let mut w = with_crd(&[]);
    w.edit(CRD, json!({"status": {"storedVersions": ["v1"]}}));
    let next = json!({"spec": {"versions": [{"name": "v2", "served": true, "storage": true}]}});
    w.intent.purge = true;
    w.chart_with("a", "", &[with(widget_crd(&[]), next)], &[])
        .assert_refused("would drop the stored version v1");
}

#[test]
fn another_releases_crd_is_only_extended() {
    let mut w = with_crd(&["size", "colour"]);
    w.intent.selection.only = vec!["b".into()];
    w.chart_with("b", "", &[widget_crd(&["size"])], &[])
        .addons(&["a", "b"]);
    assert_eq!(fields_applied(&w.plan().addons[0]), [""; 0]);
    w.chart_with("b", "", &[widget_crd(&["shape"])], &[]);
    assert_eq!(
        fields_applied(&w.plan().addons[0]),
        ["size", "colour", "shape"]
    );
}

#[test]
fn copies_in_one_plan_are_united() {
    let mut w = World::new();
    w.chart_with("a", "", &[widget_crd(&["size"])], &[])
        .chart_with("b", "", &[widget_crd(&["shape"])], &[]);
    for step in w.addons(&["a", "b"]).plan().addons {
        assert_eq!(fields_applied(&step), ["size", "shape"]);
    }
}

#[test]
fn a_deleted_crd_is_repaired_and_one_that_another_ships_is_left_to_it() {
    let mut w = with_crd(&["size"]);
    w.chart_with("b", "", &[widget_crd(&["size"])], &[])
        .addons(&["a", "b"])
        .apply();
    w.intent.purge = true;
    assert_eq!(
        effects(&w.addons(&["b"]).plan()),
        [format!("LeftTo b {CRD}")]
    );
    w.live.clear();
    assert_eq!(actions(&w.plan()), ["b repair", "a remove"]);
}
