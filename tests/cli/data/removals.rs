//! Removals that nobody meant, and deletions that do not finish.

use super::*;

const HELD: &str = "ConfigMap/<ns>/app";

on_both_helms!(removing_everything_needs_a_yes_unless_the_file_says_so);
fn removing_everything_needs_a_yes_unless_the_file_says_so(w: &World) {
    w.config_chart("app");
    let both = |more: &str| {
        let addon = |name| {
            format!("- {{name: {name}, namespace: <ns>, chart: {{path: charts/app}}, {more}}}\n")
        };
        w.addons(&(addon("dns") + &addon("ingress")));
    };
    let left = || {
        w.list("ConfigMap", "<ns>", "app.kubernetes.io/managed-by=Helm")
            .len()
    };
    both("");
    w.bctl("apply").ok();
    both("enabled: false");
    w.bctl("apply").fails().says("--yes");
    w.blueprint("components:");
    w.write("base.yaml", &w.read("blueprint.yaml"));
    for spec in [
        "components:",
        "components:\n  addons:",
        "extends: [base.yaml]\ncomponents: {addons: []}",
    ] {
        w.blueprint(spec);
        w.bctl("apply").fails().says("cut off").says("--yes");
    }
    assert_eq!(left(), 2);
    w.bctl("apply --yes").ok();
    assert_eq!(left(), 0);
    both("");
    w.bctl("apply").ok();
    w.addons("[]");
    w.bctl("apply").ok();
    assert_eq!(left(), 0);
}

on_both_helms!(the_next_apply_takes_up_a_removal_that_did_not_finish);
fn the_next_apply_takes_up_a_removal_that_did_not_finish(w: &World) {
    w.config_chart("app");
    one_addon(w, "", "timeout: 1s");
    w.bctl("apply").ok();
    set_finalizers(w, HELD, json!(["example.test/hold"]));
    w.addons("[]");
    w.bctl("apply --no-wait").ok();
    w.bctl("plan --detailed-exitcode").exits(2);
    w.bctl("status").fails().says("removal is not finished");
    w.bctl("apply")
        .fails()
        .says("ConfigMap/app is still being deleted")
        .says("example.test/hold");
    set_finalizers(w, HELD, Value::Null);
    w.bctl("apply").ok();
    assert!(w.get(HELD).is_none() && w.history("<ns>", "app").is_empty());
    w.bctl("plan --detailed-exitcode").ok();
}

on_both_helms!(an_object_that_is_being_deleted_is_made_again_once_it_is_gone);
fn an_object_that_is_being_deleted_is_made_again_once_it_is_gone(w: &World) {
    w.config_chart("app");
    one_addon(w, "", "");
    w.bctl("apply").ok();
    for (values, action) in [("", "repair"), ("config: {greeting: ahoy}", "upgrade")] {
        set_finalizers(w, HELD, json!(["example.test/hold"]));
        w.kubectl("delete configmap app -n <ns> --wait=false").ok();
        for drift in ["drift: ignore", ""] {
            one_addon(w, values, drift);
            w.bctl("status").fails().says("being deleted");
        }
        w.bctl("plan --detailed-exitcode").exits(2).says(action);
        let mut run = w.bctl("apply").spawn();
        run.wait_until_it_says("waiting for ConfigMap/app to be deleted");
        set_finalizers(w, HELD, Value::Null);
        run.wait().exited(0);
        assert!(w.has(HELD));
        w.bctl("status").ok();
    }
    assert_eq!(greeting(w), "ahoy");
}
