//! A StatefulSet with `whenScaled: Delete`, whose claims Kubernetes deletes as it is scaled down.

use super::*;

const SET: &str = "StatefulSet/<ns>/db";
const SECOND: &str = "PersistentVolumeClaim/<ns>/data-db-1";

fn scaled_to_two(w: &World) -> Stateful<'_> {
    let spec = "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
          {{ with .Values.size }}replicas: {{ . }}{{ end }}";
    with_failing_hook(w, w.chart("app"), "post-upgrade")
        .template("db.yaml", &stateful_set("db", spec));
    for size in ["size: 1", "size: 2"] {
        one_addon(w, size, "");
        w.bctl("apply").ok();
    }
    Stateful::new(w, &[SECOND])
}

/// Waits until the garbage collector has dealt with the claim of a pod that is scaled off.
fn assert_outlives_its_pod(w: &World, stateful: &Stateful<'_>) {
    assert_eq!(w.object(SET)["spec"]["replicas"], 1);
    w.wait_until_gone("Pod/<ns>/db-1");
    eventually("the claim is no longer the pod's", || {
        !w.object(SECOND)["metadata"]["ownerReferences"]
            .to_string()
            .contains("\"Pod\"")
    });
    stateful.assert_intact();
}

on_both_helms!(an_upgrade_keeps_the_claims_and_a_later_one_takes_them_back);
fn an_upgrade_keeps_the_claims_and_a_later_one_takes_them_back(w: &World) {
    let stateful = scaled_to_two(w);
    // A manifest that stops setting replicas scales down too.
    one_addon(w, "", "");
    w.bctl("apply")
        .ok()
        .says("kept PersistentVolumeClaim/data-db-1");
    assert_outlives_its_pod(w, &stateful);
    w.bctl("status").ok().says("data-db-1");
    one_addon(w, "size: 2", "");
    w.bctl("apply")
        .ok()
        .says("took back PersistentVolumeClaim/data-db-1");
    stateful.assert_intact();
    w.bctl("status").ok().never_says("data-db-1");
    one_addon(w, "size: 1", "");
    w.bctl("apply --purge").ok();
    assert!(!w.has(SECOND) && w.has("PersistentVolumeClaim/<ns>/data-db-0"));
}

on_both_helms!(a_rollback_keeps_the_claims);
fn a_rollback_keeps_the_claims(w: &World) {
    let stateful = scaled_to_two(w);
    w.bctl("rollback app").ok();
    assert_outlives_its_pod(w, &stateful);
}

on_both_helms!(a_repair_keeps_the_claims);
fn a_repair_keeps_the_claims(w: &World) {
    scaled_to_two(w);
    one_addon(w, "size: 1", "");
    w.bctl("apply --purge").ok();
    w.patch(&format!("{SET}/scale"), json!({"spec": {"replicas": 2}}));
    w.wait_for("Pod/<ns>/db-1", |_| true);
    let stateful = Stateful::new(w, &[SECOND]);
    w.bctl("apply")
        .ok()
        .says("kept PersistentVolumeClaim/data-db-1");
    assert_outlives_its_pod(w, &stateful);
}

on_both_helms!(replicas_are_not_repaired_while_the_autoscalers_cannot_be_read);
fn replicas_are_not_repaired_while_the_autoscalers_cannot_be_read(w: &World) {
    w.app_chart("app");
    one_addon(w, "", "");
    w.bctl("apply").ok();
    w.patch(
        "Deployment/<ns>/app/scale",
        json!({"spec": {"replicas": 3}}),
    );
    let replicas = || w.object("Deployment/<ns>/app")["spec"]["replicas"].take();
    let (proxy, lists) = (w.proxy(), |request: &Request| {
        request.path.contains("/horizontalpodautoscalers")
    });
    proxy.set_rule(move |request| {
        if lists(request) {
            Handling::Refuse(403)
        } else {
            Handling::Pass
        }
    });
    w.bctl("apply")
        .ok()
        .says("replicas of Deployment/app were not checked");
    assert_eq!(replicas(), 3);
    w.patch_as(
        "scaler",
        "Deployment/<ns>/app/scale",
        json!({"spec": {"replicas": 4}}),
    );
    w.bctl("apply")
        .ok()
        .says("replicas of Deployment/app were not checked");
    assert_eq!(replicas(), 4);
    w.patch(
        "Deployment/<ns>/app/scale",
        json!({"spec": {"replicas": 3}}),
    );
    proxy.fail_at_first(2, lists);
    w.bctl("apply").ok();
    assert_eq!(replicas(), 1);
}
