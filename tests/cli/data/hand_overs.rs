//! An object that has passed from one release to another, which plain Helm still deletes.

use super::*;

const SHARED: &str = "ConfigMap/<ns>/shared";
const TEMPLATE: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}";

/// The addon installs an object, and then the release `heir` takes it over.
fn handed_over(w: &World) -> Precious<'_> {
    w.config_chart("app")
        .template("shared.yaml", &only_if("shared", TEMPLATE));
    w.chart("heir").template("shared.yaml", TEMPLATE);
    one_addon(w, "shared: true", "");
    w.bctl("apply").ok();
    w.helm("install heir charts/heir -n <ns> --take-ownership")
        .ok();
    Precious::new(w, &[SHARED])
}

fn holder(w: &World) -> Value {
    w.object(SHARED)["metadata"]["annotations"]["meta.helm.sh/release-name"].take()
}

on_both_helms!(removal_leaves_it_even_with_purge);
fn removal_leaves_it_even_with_purge(w: &World) {
    let precious = handed_over(w);
    w.bctl("destroy --yes --purge").ok();
    assert!(!w.has("ConfigMap/<ns>/app"));
    precious.assert_intact();
    assert_eq!(holder(w), "heir");
}

on_both_helms!(an_upgrade_that_drops_it_leaves_it_to_its_holder);
fn an_upgrade_that_drops_it_leaves_it_to_its_holder(w: &World) {
    let precious = handed_over(w);
    one_addon(w, "", "");
    w.bctl("apply").ok();
    precious.assert_intact();
    assert_eq!(holder(w), "heir");

    w.helm("uninstall heir -n <ns>").ok();
    assert!(!w.has(SHARED));
}

on_both_helms!(a_renamed_addon_takes_over_the_data_of_the_old_one);
fn a_renamed_addon_takes_over_the_data_of_the_old_one(w: &World) {
    chart_with(w, IN_TEMPLATES, &widget_crd(&["a"])).template("shared.yaml", TEMPLATE);
    one_addon(w, "", "");
    w.bctl("apply").ok();
    let precious = Precious::widget(w);

    w.edit("blueprint.yaml", "name: app", "name: renamed");
    w.bctl("apply").ok();

    assert!(w.history("<ns>", "app").is_empty());
    assert_eq!(holder(w), "renamed");
    precious.assert_intact();
}
