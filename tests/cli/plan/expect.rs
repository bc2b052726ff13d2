//! `apply --expect` carries out the plan that was reviewed, or nothing.

use super::common::*;
use super::pending_apis::fed_by_a_secret;
use crate::support::*;

fn plan_id(w: &World, flags: &str) -> String {
    text(&result(w, &format!("plan {flags}"))["planId"]).to_owned()
}

#[track_caller]
fn assert_refuses(w: &World, id: &str, flags: &str) {
    w.bctl(&format!("apply --expect {id} {flags}"))
        .fails()
        .says("nothing was changed");
}

#[test]
fn any_change_since_the_plan_is_refused() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    w.config_chart("old");
    let old = "- {name: old, namespace: <ns>, chart: {path: charts/old}}";
    w.addons(&format!(
        "- {{name: web, namespace: <ns>, chart: {{path: charts/web}}}}\n{old}"
    ));
    w.bctl("apply").ok();
    w.edit("blueprint.yaml", old, "");
    let (id, blueprint) = (plan_id(w, ""), w.read("blueprint.yaml"));

    for flags in ["--set web.a=1", "--no-prune", "--purge", "--only web"] {
        assert_refuses(w, &id, flags);
    }
    for key in [
        "protect: true",
        "timeout: 1m",
        "releaseName: other",
        "enabled: false",
    ] {
        w.edit(
            "blueprint.yaml",
            "name: web,",
            &format!("name: web, {key},"),
        );
        assert_refuses(w, &id, "");
        w.write("blueprint.yaml", &blueprint);
    }
    w.edit("charts/web/values.yaml", "hello", "ahoy");
    assert_refuses(w, &id, "");
    w.edit("charts/web/values.yaml", "ahoy", "hello");
    w.patch(
        "ConfigMap/<ns>/web",
        json!({"data": {"greeting": "edited"}}),
    );
    assert_refuses(w, &id, "");
    w.patch("ConfigMap/<ns>/web", json!({"data": {"greeting": "hello"}}));
    assert_eq!(plan_id(w, ""), id);
    by_hand(w, "upgrade old charts/old");
    assert_refuses(w, &id, "");
    assert!(w.has("ConfigMap/<ns>/old"));

    let id = plan_id(w, "");
    w.write(
        "blueprint.yaml",
        &format!("# A comment is no change.\n{blueprint}"),
    );
    w.bctl(&format!("apply --expect {id}")).ok();
    assert!(!w.has("ConfigMap/<ns>/old"));
    assert_refuses(w, &id, "");
}

#[test]
fn a_step_that_is_put_off_counts_with_all_that_is_known_of_it() {
    let w = &World::new(HELM_4);
    fed_by_a_secret(w);
    let id = plan_id(w, "");
    for (file, old, new) in [
        ("blueprint.yaml", "colour: red", "colour: blue"),
        ("blueprint.yaml", "config.greeting", "config.other"),
        ("blueprint.yaml", "key: password", "key: another"),
        ("charts/app/values.yaml", "hello", "ahoy"),
    ] {
        w.edit(file, old, new);
        assert_refuses(w, &id, "");
        w.edit(file, new, old);
    }
    w.bctl(&format!("apply --expect {id}")).ok();
}

#[test]
fn plan_and_apply_may_use_different_accounts() {
    let w = &World::new(HELM_3);
    w.config_chart("web");
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web, values: {key: '${{ env(\"KEY\") }}'}}}");
    w.set_env("KEY", "first-9f3k");
    let reader = reader_of(w, "secrets, configmaps");
    let id = plan_id(w, &reader);
    assert_ne!(
        plan_id(w, ""),
        id,
        "an account that can read a UID keys the id with it"
    );
    w.bctl(&format!("apply --expect {id}"))
        .env("KEY", "other-7j2m")
        .fails();
    w.bctl(&format!("apply --expect {id}")).ok();

    // Only an account that may write can learn that the server drops this field.
    w.config_chart("web").template(
        "odd.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: odd}, misspelt: x}",
    );

    w.helm("uninstall web -n <ns>").ok();
    w.helm("install web charts/web -n <ns> --set key=first-9f3k")
        .ok();
    w.bctl("apply --adopt").ok();
    w.patch(
        "ConfigMap/<ns>/web",
        json!({"data": {"greeting": "edited"}}),
    );
    w.bctl(&format!("apply --expect {}", plan_id(w, &reader)))
        .ok();
    w.bctl(&format!("apply --expect {}", plan_id(w, &reader)))
        .ok();
    assert_eq!(w.object("ConfigMap/<ns>/web")["data"]["greeting"], "hello");
}
