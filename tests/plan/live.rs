//! Which live values an upgrade keeps, and which it shows as lost.

use crate::world::*;

/// Sets the key `mode` of the ConfigMap `c`, as this field manager.
fn set_mode(w: &mut World, manager: &str) {
    let fields = json!({"f:data": {"f:mode": {}}});
    let entry = json!({"manager": manager, "operation": "Update", "fieldsV1": fields});
    let patch = json!({"metadata": {"managedFields": [entry]}, "data": {"mode": "live"}});
    w.edit("ConfigMap/c", patch);
}

fn release(w: &mut World, mode: &str, version: &str) {
    let data = json!({"data": {"mode": mode, "version": version}});
    w.chart("a", &[with(config_map("c"), data)]);
}

#[test]
fn a_field_stays_a_controllers_until_the_chart_changes_it() {
    for (manager, addon, mode, is_kept) in [
        ("operator", "a", "chart", true),
        ("operator", "a", "other", false),
        ("operator", "a, drift: enforce", "chart", false),
        ("kubectl-edit", "a", "chart", false),
        ("kubectl-edit", "a, drift: ignore", "chart", false),
    ] {
        let mut w = World::new();
        release(&mut w, "chart", "1");
        w.addons(&[addon]).apply();
        set_mode(&mut w, manager);
        release(&mut w, mode, "2");
        let step = w.plan().addons.remove(0);
        let is_left = step.notes.iter().any(|it| it.contains("is left to"));
        let lost = step.drift.iter().flat_map(|it| &it.differences);
        let lost = Vec::from_iter(lost.map(|it| &*it.field));
        assert_eq!(is_left, is_kept, "{manager}, {addon}, {mode}");
        assert_eq!(lost, if is_kept { vec![] } else { vec!["data.mode"] });
    }
}

#[test]
fn a_claim_cannot_become_a_hook_that_is_deleted() {
    let mut w = World::new();
    w.chart("a", &[claim("data")]).addons(&["a"]).apply();
    let hook = json!({"metadata": {"annotations": {"helm.sh/hook": "pre-upgrade"}}});
    w.chart("a", &[with(claim("data"), hook)]);
    w.assert_refused("would be deleted since it has become a hook");
    assert_eq!(
        actions(&w.addons(&["a, chartHooks: false"]).plan()),
        ["a upgrade"]
    );
}
