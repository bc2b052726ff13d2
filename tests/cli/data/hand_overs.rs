//! An object that has passed from one release to another, which plain Helm still deletes.

use super::*;

const SHARED: &str = "ConfigMap/<ns>/shared";
const TEMPLATE: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}";

/// The addon installs an object, and then the release `heir` takes it over.
fn handed_over(w: &World) -> Stateful<'_> {
    w.config_chart("app")
        .template("shared.yaml", &only_if("shared", TEMPLATE));
    w.chart("heir").template("shared.yaml", TEMPLATE);
    one_addon(w, "shared: true", "");
    w.bctl("apply").ok();
    w.helm("install heir charts/heir -n <ns> --take-ownership")
        .ok();
    Stateful::new(w, &[SHARED])
}

fn holder(w: &World) -> Value {
    holder_of(w, SHARED)
}

on_both_helms!(removal_leaves_it_even_with_purge);
fn removal_leaves_it_even_with_purge(w: &World) {
    let stateful = handed_over(w);
    w.bctl("destroy --yes --purge").ok();
    assert!(!w.has("ConfigMap/<ns>/app"));
    stateful.assert_intact();
    assert_eq!(holder(w), "heir");
}

on_both_helms!(an_upgrade_that_drops_it_leaves_it_to_its_holder);
fn an_upgrade_that_drops_it_leaves_it_to_its_holder(w: &World) {
    let stateful = handed_over(w);
    one_addon(w, "", "");
    w.bctl("apply").ok();
    stateful.assert_intact();
    assert_eq!(holder(w), "heir");

    w.helm("uninstall heir -n <ns>").ok();
    assert!(!w.has(SHARED));
}

on_both_helms!(a_renamed_addon_takes_over_the_data_of_the_old_one);
fn a_renamed_addon_takes_over_the_data_of_the_old_one(w: &World) {
    chart_with(w, IN_TEMPLATES, &widget_crd(&["a"])).template("shared.yaml", TEMPLATE);
    one_addon(w, "", "");
    w.bctl("apply").ok();
    let stateful = Stateful::widget(w);

    w.edit("blueprint.yaml", "name: app", "name: renamed");
    w.bctl("apply").ok();

    assert!(w.history("<ns>", "app").is_empty());
    assert_eq!(holder(w), "renamed");
    stateful.assert_intact();
}

on_both_helms!(a_crd_passes_between_addons_and_folders_even_with_purge);
fn a_crd_passes_between_addons_and_folders_even_with_purge(w: &World) {
    let give_to = |holder: &str, path: &str| {
        for name in ["one", "two"] {
            let chart = w.config_chart(name);
            if name == holder {
                chart.file(path, &widget_crd(&["a"]).to_string());
            }
        }
        w.bctl("apply --purge").ok();
    };
    w.addons(
        "
        - {name: one, namespace: <ns>, chart: {path: charts/one}}
        - {name: two, namespace: <ns>, chart: {path: charts/two}}
        ",
    );
    give_to("one", IN_TEMPLATES);
    let stateful = Stateful::widget(w);

    for (holder, path) in [("two", IN_TEMPLATES), ("one", IN_CRDS), ("two", IN_CRDS)] {
        give_to(holder, path);
        stateful.assert_intact();
    }

    w.bctl("destroy --yes --purge").ok();
    assert!(w.get(CRD).is_none());
}

on_both_helms!(purge_deletes_a_crd_that_still_names_a_former_release);
fn purge_deletes_a_crd_that_still_names_a_former_release(w: &World) {
    chart_with(w, IN_TEMPLATES, &widget_crd(&["a"]));
    one_addon(w, "", "releaseName: former");
    w.bctl("apply").ok();
    chart_with(w, IN_CRDS, &widget_crd(&["a"]));
    one_addon(w, "", "");
    w.bctl("apply").ok();

    w.bctl("destroy --yes --purge").ok();

    assert!(w.get(CRD).is_none());
}

on_both_helms!(purge_leaves_a_crd_of_the_crds_folder_that_another_release_holds);
fn purge_leaves_a_crd_of_the_crds_folder_that_another_release_holds(w: &World) {
    w.config_chart("theirs")
        .file(IN_TEMPLATES, &widget_crd(&["a"]).to_string());
    w.helm("install theirs charts/theirs -n <ns> --create-namespace")
        .ok();
    chart_with(w, IN_CRDS, &widget_crd(&["a"]));
    one_addon(w, "", "");
    w.bctl("apply").ok();
    let stateful = Stateful::widget(w);

    w.bctl("destroy --yes --purge").ok();

    stateful.assert_intact();
}

/// `giver` and `taker`, which have the object when `to` names them, and `gate`, which `taker` depends on.
/// The addon `failing` fails after its upgrade.
fn give(w: &World, to: &str, failing: &str) {
    let addon = |name: &str, needs: &str| {
        let fails = if name == failing {
            "hookFail: Error"
        } else {
            ""
        };
        let values = format!("shared: {}, round: {to}, {fails}", name == to);
        format!(
            "- {{name: {name}, namespace: <ns>, dependsOn: [{needs}], chart: {{path: charts/app, values: {{{values}}}}}}}\n"
        )
    };
    w.addons(
        &[
            addon("gate", ""),
            addon("giver", ""),
            addon("taker", "gate"),
        ]
        .concat(),
    );
}

fn given(w: &World) -> Stateful<'_> {
    with_failing_hook(w, w.config_chart("app"), "post-upgrade")
        .template("shared.yaml", &only_if("shared", TEMPLATE));
    give(w, "giver", "");
    w.bctl("apply").ok();
    Stateful::new(w, &[SHARED])
}

on_both_helms!(an_object_stays_with_its_giver_until_its_receiver_is_applied);
fn an_object_stays_with_its_giver_until_its_receiver_is_applied(w: &World) {
    let stateful = given(w);
    for failing in ["gate", "taker"] {
        give(w, "taker", failing);
        w.bctl("apply").fails();
        stateful.assert_intact();
        assert_eq!(holder(w), "giver", "after {failing} failed");
        w.bctl("status").run().says("ConfigMap/shared");
    }
    give(w, "taker", "");
    w.bctl("apply").ok();
    stateful.assert_intact();
    assert_eq!(holder(w), "taker");
    assert_eq!(
        w.object(SHARED)["metadata"]["annotations"]["helm.sh/resource-policy"],
        Value::Null
    );
    w.bctl("destroy --yes").ok();
    assert!(!w.has(SHARED));
}

on_both_helms!(a_hand_over_that_is_called_off_leaves_an_ordinary_object);
fn a_hand_over_that_is_called_off_leaves_an_ordinary_object(w: &World) {
    let stateful = given(w);
    give(w, "taker", "gate");
    w.bctl("apply").fails();
    give(w, "giver", "");
    w.bctl("apply").ok();
    stateful.assert_intact();
    give(w, "nobody", "");
    w.bctl("apply").ok();
    assert!(!w.has(SHARED));
}

on_both_helms!(a_rollback_does_not_delete_an_object_that_was_adopted);
fn a_rollback_does_not_delete_an_object_that_was_adopted(w: &World) {
    with_failing_hook(w, w.config_chart("app"), "post-upgrade")
        .template("shared.yaml", &only_if("shared", TEMPLATE));
    one_addon(w, "", "");
    w.bctl("apply").ok();
    w.apply(&TEMPLATE.replace("shared", "shared, namespace: <ns>"));
    let stateful = Stateful::new(w, &[SHARED]);
    one_addon(w, "shared: true, hookFail: Error", "");
    w.bctl("apply --adopt").fails().says("rolled back");
    stateful.assert_intact();
}

on_both_helms!(an_object_whose_holder_cannot_be_read_is_not_deleted);
fn an_object_whose_holder_cannot_be_read_is_not_deleted(w: &World) {
    let stateful = handed_over(w);
    let proxy = w.proxy();
    let reads = |request: &Request| {
        request.method == "GET" && request.path.contains("/configmaps") && !is_helms(request)
    };
    proxy.set_rule(move |request| {
        if reads(request) {
            Handling::Refuse(403)
        } else {
            Handling::Pass
        }
    });
    w.addons("[]");
    w.bctl("apply").fails().says("cannot read ConfigMap/");
    stateful.assert_intact();
    proxy.fail_at_first(3, reads);
    w.bctl("apply").ok();
    stateful.assert_intact();
    assert!(!w.has("ConfigMap/<ns>/app"));
}
