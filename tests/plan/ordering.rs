//! Which steps wait for which.

use crate::world::*;

#[test]
fn an_addon_waits_for_its_dependencies_that_are_selected() {
    let mut w = World::new();
    w.addons(&["app, dependsOn: [db]", "db"]);
    assert_eq!(actions(&w.plan()), ["db install", "app install after db"]);
    w.intent.selection.only = vec!["app".into()];
    assert_eq!(actions(&w.plan()), ["app install"]);
}

fn operator_and_user() -> World {
    let mut w = World::new();
    w.chart("operator", &[widget_crd(&[])])
        .chart("user", &[object("Widget", "w")]);
    w
}

#[test]
fn an_addon_waits_for_the_crds_of_its_kinds_and_not_for_their_addon() {
    let mut w = operator_and_user();
    assert!(
        w.addons(&["operator"]).plan().addons[0]
            .early_crds
            .templated
            .is_empty()
    );
    for (operator, action) in [
        ("operator", "operator install"),
        ("operator, dependsOn: [user]", "operator install after user"),
    ] {
        let plan = w.addons(&["user", operator]).plan();
        assert_eq!(actions(&plan), ["user install", action]);
        assert_eq!(plan.addons[0].crds_from, [(1, "operator".into())].into());
        assert_eq!(plan.addons[1].early_crds.templated[0].id.to_string(), CRD);
    }
}

#[test]
fn a_refusal_stands_unless_its_cause_changes_first() {
    let mut w = World::new();
    w.create(object("Namespace", DEFAULT));
    w.dry_runs.insert(
        "PersistentVolumeClaim/data",
        DryRun::Denied("exceeded quota: storage".into()),
    );
    let quota = with(
        object("ResourceQuota", "storage"),
        json!({"spec": {"hard": {"requests.storage": "9Gi"}}}),
    );
    w.chart("limits", &[quota]).chart("app", &[claim("data")]);
    w.addons(&["limits", "app"])
        .assert_refused("exceeded quota");
    let plan = w.addons(&["limits", "app, dependsOn: [limits]"]).plan();
    assert!(
        plan.addons[1]
            .unchecked
            .keys()
            .any(|why| why.contains("exceeded quota"))
    );
}

#[test]
fn a_chart_that_lacks_an_api_is_rendered_again_once_it_is_pending() {
    let mut w = operator_and_user();
    w.chart_with(
        "user",
        r#"Capabilities.APIVersions.Has "example.test/v1""#,
        &[],
        &[],
    );
    w.addons(&["user"]).apply().addons(&["user", "operator"]);
    // It renders the same with it, and so need not be rendered once the API is there.
    let plan = w.plan();
    assert_eq!(actions(&plan), ["user unchanged", "operator install"]);
    let Action::Unchanged(in_place) = &plan.addons[0].action else {
        panic!()
    };
    assert_ne!(
        in_place.labels.apis,
        w.releases[0].latest.revision_labels().unwrap().apis
    );
}

#[test]
fn an_addon_is_deferred_only_for_a_dependency_that_could_help() {
    let mut w = World::new();
    w.broken.insert("app", Some(Prerequisite::Object));
    w.addons(&["db", "app"]).assert_refused("broken");
    w.addons(&["db", "middle, dependsOn: [db]", "app, dependsOn: [middle]"]);
    assert_eq!(w.plan().addons[2].known_after(), ["db", "middle"]);
    w.broken.insert("app", None);
    w.assert_refused("broken");

    // An upgrade may make an object, but only an install starts an operator.
    w.addons(&["db"])
        .apply()
        .addons(&["db, force: true", "app, dependsOn: [db]"]);
    w.broken.insert("app", Some(Prerequisite::Api));
    w.assert_refused("broken");
    w.broken.insert("app", Some(Prerequisite::Object));
    assert_eq!(w.plan().addons[1].known_after(), ["db"]);
    w.addons(&["db", "app, dependsOn: [db]"])
        .assert_refused("broken");
}

#[test]
fn dependants_are_removed_first() {
    let mut w = World::new();
    w.addons(&["a", "b, dependsOn: [a]", "c, dependsOn: [b]"])
        .apply()
        .addons(&[]);
    assert_eq!(
        actions(&w.plan()),
        ["c remove", "b remove after c", "a remove after b"]
    );
}

#[test]
fn custom_resources_are_removed_before_their_operator_whatever_depends_on_says() {
    for operator in ["operator", "operator, dependsOn: [user]"] {
        let mut w = operator_and_user();
        w.addons(&[operator, "user"]).apply().addons(&[]);
        assert_eq!(
            actions(&w.plan()),
            ["user remove", "operator remove after user"]
        );
    }
}

#[test]
fn a_removal_that_begins_the_purge_goes_last_and_first_deletes_what_has_finalizers() {
    let mut w = operator_and_user();
    w.addons(&["operator", "other"]).apply().addons(&[]);
    w.create(object("Widget", "plain"));
    let held = w.create(with(
        object("Widget", "held"),
        json!({"metadata": {"finalizers": ["x"]}}),
    ));
    assert_eq!(actions(&w.plan()), ["operator remove", "other remove"]);
    w.intent.purge = true;
    let plan = w.plan();
    assert_eq!(
        actions(&plan),
        ["other remove", "operator remove after other"]
    );
    assert!(
        matches!(&plan.removals[1].action, Action::Remove { delete_first, .. } if *delete_first == [held])
    );
}
