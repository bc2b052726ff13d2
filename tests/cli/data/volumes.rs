//! Volumes, the Secrets that unlock them, and namespaces that a chart makes.

use super::*;

const CLAIM: &str = "PersistentVolumeClaim/<ns>/data";
const PASSWORD: &str = "Secret/<ns>/password";
const EVERYTHING: [&str; 4] = [
    CLAIM,
    PASSWORD,
    "PersistentVolume/<id>",
    "Namespace/<ns>-jobs",
];

const STORAGE: &str = "
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    ---
    # Helm deletes the items of a List even when they are marked.
    apiVersion: v1
    kind: List
    items:
      - apiVersion: v1
        kind: PersistentVolume
        metadata: {name: <id>}
        spec:
          accessModes: [ReadWriteOnce]
          capacity: {storage: 1Gi}
          storageClassName: <id>
          hostPath: {path: /data}
    ---
    apiVersion: v1
    kind: Namespace
    metadata: {name: <ns>-jobs}
";

/// As database charts do it: made up once, and read back after that.
const SECRET: &str = r#"
    {{- $old := lookup "v1" "Secret" .Release.Namespace "password" }}
    apiVersion: v1
    kind: Secret
    metadata: {name: password}
    data:
      password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $old }}
"#;

const STATEFUL_SET: &str = "
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec:
      # With this, Kubernetes itself would delete the claims.
      persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
      selector: {matchLabels: {app: db}}
      template:
        metadata: {labels: {app: db}}
        spec: {containers: [{name: db, image: example.test/db}]}
      volumeClaimTemplates:
        - metadata: {name: data}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

/// The value `storage` switches on all that holds data, and `hookFail` fails an upgrade at its end.
fn database(w: &World) -> Chart<'_> {
    with_failing_hook(w, w.config_chart("app"), "post-install,post-upgrade")
        .template("storage.yaml", &only_if("storage", STORAGE))
        .template("secret.yaml", &only_if("storage", SECRET))
}

fn installed(w: &World) -> Stateful<'_> {
    database(w);
    one_addon(w, "storage: true", "");
    w.bctl("apply").ok();
    Stateful::new(w, &EVERYTHING)
}

/// Takes the marks off both the stored manifest and the live objects.
fn upgrade_by_hand(w: &World) {
    w.helm("upgrade app charts/app -n <ns> --set storage=true")
        .ok();
}

on_both_helms!(removal_lists_what_stays_a_later_install_takes_it_back_and_purge_deletes_it);
fn removal_lists_what_stays_a_later_install_takes_it_back_and_purge_deletes_it(w: &World) {
    let stateful = installed(w);
    let password = w.object(PASSWORD)["data"].take();

    w.addons("[]");
    w.bctl("apply")
        .ok()
        .says("PersistentVolumeClaim/data")
        .says("PersistentVolume/<id>")
        .says("Secret/password")
        .says("Namespace/<ns>-jobs");
    assert!(!w.has("ConfigMap/<ns>/app"));
    stateful.assert_intact();

    one_addon(w, "storage: true", "");
    w.bctl("apply").ok();
    stateful.assert_intact();
    assert_eq!(w.object(PASSWORD)["data"], password);

    w.bctl("destroy --yes --purge").ok();
    for name in [CLAIM, PASSWORD, "PersistentVolume/<id>"] {
        assert!(!w.has(name), "{name}");
    }
    assert!(w.has("Namespace/<ns>") && w.has("Namespace/<ns>-jobs"));
}

on_both_helms!(secrets_go_with_a_release_that_leaves_no_volume);
fn secrets_go_with_a_release_that_leaves_no_volume(w: &World) {
    w.config_chart("app").template("secret.yaml", SECRET);
    one_addon(w, "", "");
    w.bctl("apply").ok();
    assert!(w.has(PASSWORD));
    w.bctl("destroy --yes").ok();
    assert!(!w.has(PASSWORD));
}

on_both_helms!(the_claims_of_a_stateful_set_count_as_volumes);
fn the_claims_of_a_stateful_set_count_as_volumes(w: &World) {
    let claim = "PersistentVolumeClaim/<ns>/data-db-0";
    w.chart("app")
        .template("db.yaml", STATEFUL_SET)
        .template("secret.yaml", SECRET);
    one_addon(w, "", "");
    w.bctl("apply").ok();
    let stateful = Stateful::new(w, &[claim, PASSWORD]);

    w.bctl("destroy --yes").ok().says("data-db-0");
    w.wait_until_gone("Pod/<ns>/db-0");
    assert_eq!(w.object(claim)["metadata"]["ownerReferences"], Value::Null);
    stateful.assert_intact();

    w.bctl("apply").ok();
    w.bctl("destroy --yes --purge").ok();
    assert!(!w.has(claim) && !w.has(PASSWORD));
}

on_both_helms!(data_outlives_removal_after_an_upgrade_by_hand);
fn data_outlives_removal_after_an_upgrade_by_hand(w: &World) {
    let stateful = installed(w);
    upgrade_by_hand(w);
    w.bctl("destroy --yes").ok();
    assert!(!w.has("ConfigMap/<ns>/app"));
    stateful.assert_intact();
}

on_both_helms!(data_outlives_an_upgrade_that_drops_it_after_an_upgrade_by_hand);
fn data_outlives_an_upgrade_that_drops_it_after_an_upgrade_by_hand(w: &World) {
    let stateful = installed(w);
    upgrade_by_hand(w);

    one_addon(w, "", "");
    w.bctl("apply").ok().says("PersistentVolumeClaim/data");
    stateful.assert_intact();

    one_addon(w, "storage: true", "");
    w.bctl("apply").ok();
    stateful.assert_intact();
}

on_both_helms!(a_rollback_keeps_the_volumes_that_the_failed_upgrade_added);
fn a_rollback_keeps_the_volumes_that_the_failed_upgrade_added(w: &World) {
    database(w);
    one_addon(w, "", "");
    w.bctl("apply").ok();

    one_addon(w, "storage: true, hookFail: Error", "");
    w.bctl("apply").fails();

    assert_eq!(w.history("<ns>", "app").last().unwrap(), "3 deployed");
    for name in EVERYTHING {
        assert!(w.has(name), "{name}");
    }
}

on_both_helms!(a_rollback_takes_back_the_volumes_that_the_failed_upgrade_dropped);
fn a_rollback_takes_back_the_volumes_that_the_failed_upgrade_dropped(w: &World) {
    let stateful = installed(w);

    one_addon(w, "hookFail: Error, config: {greeting: new}", "");
    w.bctl("apply").fails();

    assert_eq!(w.history("<ns>", "app").last().unwrap(), "3 deployed");
    assert_eq!(greeting(w), "hello");
    stateful.assert_intact();
}

on_both_helms!(removal_keeps_what_only_a_failed_upgrade_by_hand_added);
fn removal_keeps_what_only_a_failed_upgrade_by_hand_added(w: &World) {
    database(w);
    one_addon(w, "", "");
    w.bctl("apply").ok();
    w.helm("upgrade app charts/app -n <ns> --set storage=true,hookFail=Error")
        .fails();
    let stateful = Stateful::new(w, &EVERYTHING);

    w.bctl("destroy --yes").ok();

    assert!(w.history("<ns>", "app").is_empty());
    stateful.assert_intact();
}

on_both_helms!(data_outlives_a_rollback_to_a_revision_with_no_marks);
fn data_outlives_a_rollback_to_a_revision_with_no_marks(w: &World) {
    database(w);
    w.helm("install app charts/app -n <ns> --create-namespace --set storage=true")
        .ok();
    let stateful = Stateful::new(w, &EVERYTHING);
    one_addon(w, "storage: true, config: {greeting: new}", "");
    w.bctl("apply --adopt").ok();
    w.helm("rollback app 1 -n <ns>").ok();

    one_addon(w, "", "");
    w.bctl("apply --adopt").ok();

    stateful.assert_intact();
}

on_both_helms!(a_move_that_leaves_volumes_behind_needs_a_yes);
fn a_move_that_leaves_volumes_behind_needs_a_yes(w: &World) {
    let stateful = installed(w);
    w.edit("blueprint.yaml", "<ns>", "<ns>-new");

    w.bctl("apply").fails().says("--yes");
    assert_eq!(w.history("<ns>", "app"), ["1 deployed"]);

    w.bctl("apply --yes").ok();
    assert!(w.history("<ns>", "app").is_empty());
    assert!(w.has("PersistentVolumeClaim/<ns>-new/data"));
    stateful.assert_intact();
}

on_both_helms!(a_failed_move_brings_the_old_release_back_with_its_data);
fn a_failed_move_brings_the_old_release_back_with_its_data(w: &World) {
    let stateful = installed(w);
    let (good, password) = (w.read("blueprint.yaml"), w.object(PASSWORD)["data"].take());
    one_addon(w, "storage: true, hookFail: Error", "");
    w.edit("blueprint.yaml", "<ns>", "<ns>-new");

    w.bctl("apply --yes").fails();

    assert!(w.history("<ns>-new", "app").is_empty());
    assert!(
        w.history("<ns>", "app")
            .last()
            .unwrap()
            .ends_with("deployed")
    );
    assert_eq!(greeting(w), "hello");
    assert_eq!(w.object(PASSWORD)["data"], password);
    stateful.assert_intact();

    w.write("blueprint.yaml", &good);
    w.bctl("apply").ok();
    stateful.assert_intact();
}

on_both_helms!(data_outlives_an_uninstall_by_hand);
fn data_outlives_an_uninstall_by_hand(w: &World) {
    installed(w);
    let stateful = Stateful::new(w, &[CLAIM, "PersistentVolume/<id>", "Namespace/<ns>-jobs"]);
    w.helm("uninstall app -n <ns>").ok();
    stateful.assert_intact();
}

#[test]
fn a_purge_is_not_done_while_a_volume_is_still_on_its_way_out() {
    let w = World::new(HELM_4);
    database(&w);
    one_addon(&w, "storage: true", "wait: false, timeout: 1s");
    w.bctl("apply").ok();
    let held = json!({"metadata": {"finalizers": ["example.test/in-use"]}});
    w.patch(CLAIM, held);

    w.bctl("destroy --yes --purge")
        .fails()
        .says("PersistentVolumeClaim/data is still being deleted");
}
