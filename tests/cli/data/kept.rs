//! What is kept is remembered, and stays whatever its mark looks like.

use super::*;

const LEDGER: &str = "PersistentVolumeClaim/<ns>/ledger";

fn kept(w: &World) -> Value {
    w.bctl("status -o json").ok().json()["clusters"][0]["kept"].take()
}

on_both_helms!(status_lists_it_an_install_takes_it_back_and_purge_deletes_it);
fn status_lists_it_an_install_takes_it_back_and_purge_deletes_it(w: &World) {
    chart_with(w, IN_CRDS, &widget_crd(&[])).template("claim.yaml", &claim("ledger").to_string());
    one_addon(w, "", "");
    w.bctl("apply").ok();
    let stateful = Stateful::new(w, &[LEDGER, CRD]);
    w.bctl("purge app --yes").ok().says("No changes");
    w.bctl("destroy --yes").ok();
    w.bctl("status")
        .run()
        .says("PersistentVolumeClaim/ledger")
        .says("widgets.<id>.test");
    w.bctl("plan")
        .ok()
        .says("takes back PersistentVolumeClaim/ledger, CustomResourceDefinition/");
    w.bctl("apply").ok();
    assert_eq!(kept(w), json!([]));
    stateful.assert_intact();

    w.addons("[]");
    w.bctl("apply").ok();
    w.bctl("purge app").fails().says("--yes");
    w.bctl("purge apq --yes").fails().says("`app`");
    w.bctl("purge app --dry-run").ok().says("purges");
    stateful.assert_intact();
    w.bctl("purge app --yes").ok();
    assert!(w.get(LEDGER).is_none() && w.get(CRD).is_none());
    assert_eq!(w.list("Secret", "<ns>", ""), [Value::Null; 0]);
}

/// The text here is format 1 of the record, and stays as it is.
#[test]
fn a_stored_record_opens_and_only_counts_for_the_very_same_objects() {
    let w = &World::new(HELM_4);
    w.addons("[]");
    for name in ["ledger", "successor"] {
        w.apply(&claim(name).to_string());
    }
    let entry = |name: &str, uid: &str| {
        format!(
            r#"{{"object":{{"group":"","kind":"PersistentVolumeClaim","namespace":"<ns>","name":"{name}"}},"uid":"{uid}","owner":null,"stateful":true}}"#
        )
    };
    let labels = json!({
        "bctl.io/kept": "true", "bctl.io/format": "1", "bctl.io/blueprint": "<id>", "bctl.io/cluster": "default", "bctl.io/addon": "app",
    });
    let name = bctl::release::Digest::of_text(
        &w.expand("bctl.io/blueprint=<id>,bctl.io/cluster=default,app"),
    );
    w.apply(&json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": format!("bctl.kept.v1.{name}"), "namespace": "<ns>", "labels": labels},
        "stringData": {"objects": format!("[{},{}]", entry("ledger", &w.uid(LEDGER)), entry("successor", "another"))},
    }).to_string());
    let ledger =
        json!({"group": "", "kind": "PersistentVolumeClaim", "namespace": w.ns, "name": "ledger"});
    assert_eq!(
        kept(w),
        json!([{"addon": "app", "namespace": w.ns, "objects": [ledger]}])
    );
    w.bctl("purge app --yes").ok();
    assert!(!w.has(LEDGER) && w.has("PersistentVolumeClaim/<ns>/successor"));
    assert_eq!(w.list("Secret", "<ns>", ""), [Value::Null; 0]);
}

on_both_helms!(what_is_reported_as_kept_or_deleted_is_so_whatever_the_policy_says);
fn what_is_reported_as_kept_or_deleted_is_so_whatever_the_policy_says(w: &World) {
    const POLICIES: [&str; 4] = ["Keep", " keep ", "retain", "delete"];
    let marked = |prefix: &str| {
        String::from_iter(POLICIES.iter().enumerate().map(|(index, policy)| {
            let metadata = json!({"name": format!("{prefix}{index}"), "annotations": {"helm.sh/resource-policy": policy}});
            format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}}}\n")
        }))
    };
    w.chart("app")
        .template("a.yaml", &only_if("early", &marked("a")))
        .template("b.yaml", &marked("b"));
    one_addon(w, "early: true", "");
    w.bctl("apply").ok();
    one_addon(w, "", "");
    for (command, prefix) in [("apply", "a"), ("destroy --yes", "b")] {
        let result = w.bctl(&format!("{command} -o json")).ok().json();
        let changes = result["clusters"][0]["addons"][0]["changes"]
            .as_array()
            .unwrap();
        assert_eq!(
            Value::from_iter(changes.iter().map(|it| it["effect"].clone())),
            json!(["keep", "keep", "keep", "delete"])
        );
        assert_eq!(
            [0, 1, 2, 3].map(|index| w.has(&format!("ConfigMap/<ns>/{prefix}{index}"))),
            [true, true, true, false]
        );
    }
}
