//! A StatefulSet is recreated around its pods and claims.

use super::*;

on_both_helms!(
    claims_grow_and_pods_stay,
    what_claims_cannot_follow_fails_the_plan,
    claims_outlast_a_new_selector,
    pods_get_a_claim_that_is_added
);

pub const DB: &str = "StatefulSet/<ns>/db";

/// It sets no replicas, and deletes its claims whenever it may.
pub fn database(claims: &[(&str, Value)]) -> Value {
    let template = |(name, spec): &(&str, Value)| json!({"metadata": {"name": name}, "spec": with(&json!({"storageClassName": "<id>"}), spec.clone())});
    with(
        &workload("StatefulSet", "db"),
        json!({"spec": {
            "volumeClaimTemplates": Value::from_iter(claims.iter().map(template)),
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete", "whenScaled": "Delete"},
        }}),
    )
}

pub fn of_size(size: &str) -> Value {
    database(&[("data", claim_spec(size))])
}

/// Scales it to two and restarts it, as a person would.
pub fn use_by_hand(w: &World) {
    w.patch(DB, json!({"spec": {"replicas": 2, "template": {"metadata": {"annotations": {"restartedAt": "now"}}}}}));
    w.wait_for(DB, |it| {
        it["status"]["readyReplicas"] == 2
            && it["status"]["updatedReplicas"] == 2
            && it["status"]["observedGeneration"] == 2
    });
}

pub fn state(w: &World) -> [Vec<Value>; 2] {
    [
        uids(w, "Pod", "app=db"),
        uids(w, "PersistentVolumeClaim", ""),
    ]
}

pub fn sizes(w: &World) -> Vec<Value> {
    w.list("PersistentVolumeClaim", "<ns>", "")
        .iter()
        .map(|it| it["spec"]["resources"]["requests"]["storage"].clone())
        .collect()
}

fn claims_grow_and_pods_stay(w: &World) {
    w.apply(&storage_class(true).to_string());
    apply(w, &[&of_size("1Gi")], "");
    use_by_hand(w);
    let before = state(w);

    web(w, &[&of_size("2Gi")], "");
    w.bctl("plan")
        .ok()
        .says("recreates StatefulSet/db: spec.volumeClaimTemplates")
        .says("data-db-1 grows to 2Gi");
    assert_eq!(sizes(w), ["1Gi", "1Gi"]);
    apply(w, &[&of_size("2Gi")], "");
    assert_eq!(sizes(w), ["2Gi", "2Gi"]);

    w.bctl("rollback web").ok();
    let spec = w.object(DB)["spec"].take();
    assert_eq!(
        spec["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"],
        "1Gi"
    );
    assert_eq!(
        spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"],
        "Delete"
    );
    w.bctl("resume web").ok();
    apply(
        w,
        &[&with(
            &of_size("2Gi"),
            json!({"spec": {"podManagementPolicy": "Parallel"}}),
        )],
        "",
    );
    assert_eq!(state(w), before);
}

fn what_claims_cannot_follow_fails_the_plan(w: &World) {
    w.apply(&storage_class(false).to_string());
    apply(w, &[&of_size("2Gi")], "");
    let before = (w.uid(DB), state(w));
    refused(w, &[&of_size("1Gi")], "")
        .says("StatefulSet/db")
        .says("data-db-0 cannot follow: a volume cannot shrink");
    refused(w, &[&of_size("3Gi")], "").says("must support resize");
    refused(
        w,
        &[&database(&[(
            "data",
            with(&claim_spec("2Gi"), json!({"storageClassName": "standard"})),
        )])],
        "",
    )
    .says("its storageClassName cannot change");
    web(w, &[&database(&[("renamed", claim_spec("2Gi"))])], "");
    w.bctl("apply")
        .fails()
        .says("leaves behind PersistentVolumeClaim/data-db-0")
        .says("--yes");
    assert_eq!((w.uid(DB), state(w)), before);
}

fn claims_outlast_a_new_selector(w: &World) {
    w.apply(&storage_class(false).to_string());
    apply(w, &[&of_size("1Gi")], "");
    use_by_hand(w);
    let [_, claims] = state(w);
    web(
        w,
        &[&selecting(&of_size("1Gi"), json!({"generation": "b"}))],
        "",
    );
    w.bctl("apply")
        .fails()
        .says("StatefulSet/db stops its pods")
        .says("--yes");
    w.bctl("apply --yes").ok();
    assert_eq!(uids(w, "Pod", "generation=b").len(), 2);
    assert_eq!(uids(w, "PersistentVolumeClaim", ""), claims);
    assert_settled(w, "");
}

fn pods_get_a_claim_that_is_added(w: &World) {
    w.apply(&storage_class(false).to_string());
    let two = |set: Value| with(&set, json!({"spec": {"replicas": 2}}));
    apply(w, &[&two(of_size("1Gi"))], "");
    let [_, claims] = state(w);
    let logging = two(database(&[
        ("data", claim_spec("1Gi")),
        ("logs", claim_spec("1Gi")),
    ]));
    apply(
        w,
        &[&with_container(
            &logging,
            json!({"volumeMounts": [{"name": "logs", "mountPath": "/logs"}]}),
        )],
        "",
    );
    for ordinal in 0..2 {
        assert!(
            w.object(&format!("Pod/<ns>/db-{ordinal}"))["spec"]["volumes"]
                .to_string()
                .contains(&format!("logs-db-{ordinal}"))
        );
    }
    assert_eq!(uids(w, "PersistentVolumeClaim", "")[..2], claims);
}
