//! What cannot change in place is deleted and created.

use super::*;

on_both_helms!(
    a_job_is_recreated_and_again_by_a_rollback,
    plain_objects_are_recreated_with_what_others_added,
    nothing_is_deleted_before_the_hooks_have_passed,
    old_pods_serve_until_those_of_a_new_selector_are_ready,
    a_failed_change_of_selector_keeps_the_old_pods,
    an_interruption_needs_yes,
    an_immutable_field_may_leave_the_chart,
);

const SEED: &str = "Job/<ns>/seed";
const SITE: &str = "Deployment/<ns>/site";

fn a_job_is_recreated_and_again_by_a_rollback(w: &World) {
    apply(w, &[&job("job:1"), &config_map("1")], "");
    let (seed, settings) = (w.uid(SEED), w.uid("ConfigMap/<ns>/settings"));
    refused(w, &[&job("job:2"), &config_map("2")], "recreate: false")
        .says("Job/seed")
        .says("`recreate: false`");
    apply(w, &[&job("job:1"), &config_map("2")], "recreate: false");

    web(w, &[&job("job:2"), &config_map("2")], "");
    let change = result(w, "plan")["addons"][0]["changes"][0].take();
    assert_eq!(
        [&change["effect"], &change["why"]],
        ["recreate", "spec.template cannot change in place"]
    );
    assert_eq!(w.uid(SEED), seed);
    apply(w, &[&job("job:2"), &config_map("2")], "").says("recreated Job/seed");
    assert_eq!(container(w, SEED)["image"], "job:2");
    assert_eq!(w.object(SEED)["status"]["succeeded"], 1);
    w.bctl("rollback web").ok();
    assert_eq!(container(w, SEED)["image"], "job:1");
    assert_eq!(w.uid("ConfigMap/<ns>/settings"), settings);
}

fn an_immutable_field_may_leave_the_chart(w: &World) {
    for options in ["serverSide: false", "force: true"] {
        let class = |parameters| with(&storage_class(false), json!({"parameters": parameters}));
        let counted = with(&job("job:1"), json!({"spec": {"completions": 1}}));
        apply(w, &[&counted, &class(json!({"mode": "fast"}))], options);
        apply(w, &[&job("job:2"), &class(json!({}))], options);
        assert_eq!(container(w, SEED)["image"], "job:2");
        assert_eq!(w.object("StorageClass/<id>")["parameters"], Value::Null);
    }
}

fn plain_objects_are_recreated_with_what_others_added(w: &World) {
    let rbac = "rbac.authorization.k8s.io";
    let objects = |word: &str, address: Value| {
        [
            with(&config_map(word), json!({"immutable": true})),
            object(
                "v1",
                "Secret",
                "keys",
                json!({"immutable": true, "stringData": {"stays": "a", word: "b"}}),
            ),
            object(
                "v1",
                "Secret",
                "typed",
                json!({"type": format!("example.test/{word}"), "stringData": {"own": "a"}}),
            ),
            object(
                &format!("{rbac}/v1"),
                "RoleBinding",
                "team",
                json!({"roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": word}}),
            ),
            with(&storage_class(false), json!({"parameters": {"mode": word}})),
            service(json!({"clusterIP": address})),
        ]
    };
    apply(w, &objects("view", "None".into()).each_ref(), "");
    w.patch(
        "StorageClass/<id>",
        json!({"metadata": {"annotations": {"team": "sre"}}}),
    );
    w.patch("Secret/<ns>/typed", json!({"stringData": {"theirs": "b"}}));

    apply(w, &objects("edit", Value::Null).each_ref(), "");
    let keys = |name| {
        std::collections::BTreeSet::from_iter(
            w.object(name)["data"].as_object().unwrap().keys().cloned(),
        )
    };
    assert_eq!(w.object("ConfigMap/<ns>/settings")["data"]["value"], "edit");
    assert_eq!(
        keys("Secret/<ns>/keys"),
        ["edit".into(), "stays".into()].into()
    );
    assert_eq!(
        keys("Secret/<ns>/typed"),
        ["own".into(), "theirs".into()].into()
    );
    assert_eq!(w.object("RoleBinding/<ns>/team")["roleRef"]["name"], "edit");
    let class = w.object("StorageClass/<id>");
    assert_eq!(
        [
            &class["parameters"]["mode"],
            &class["metadata"]["annotations"]["team"]
        ],
        ["edit", "sre"]
    );
    assert_ne!(w.object("Service/<ns>/door")["spec"]["clusterIP"], "None");
}

fn nothing_is_deleted_before_the_hooks_have_passed(w: &World) {
    let hook = as_hook(
        &with(&job("hook:1"), json!({"metadata": {"name": "migrate"}})),
        "pre-upgrade",
    );
    apply(w, &[&job("job:1"), &hook], "");
    let seed = w.uid(SEED);
    web(w, &[&job("job:2"), &with_pods(&hook, "fail", "Error")], "");
    w.bctl("apply").fails();
    assert_eq!(w.uid(SEED), seed);
    apply(w, &[&job("job:2"), &hook], "");
}

fn old_pods_serve_until_those_of_a_new_selector_are_ready(w: &World) {
    let site = workload("Deployment", "site");
    apply(w, &[&site], "");
    w.kubectl("scale deploy/site -n <ns> --replicas 2").ok();
    w.wait_for(SITE, |it| it["status"]["readyReplicas"] == 2);
    let old = uids(w, "Pod", "");

    let renamed = with_container(
        &selecting(&site, json!({"app": null, "name": "site"})),
        json!({"image": "app:2"}),
    );
    web(w, &[&with_pods(&renamed, "fail", "ImagePullBackOff")], "");
    w.bctl("plan")
        .ok()
        .says("recreates Deployment/site: spec.selector");
    w.bctl("apply --no-wait").ok();
    let found_by_a_service = uids(w, "Pod", "name=site");
    assert!(old.iter().all(|it| found_by_a_service.contains(it)));

    apply(w, &[&renamed], "");
    eventually("only the new pods are left", || {
        let pods = uids(w, "Pod", "");
        pods.len() == 2 && old.iter().all(|it| !pods.contains(it))
    });
    let live = w.object(SITE);
    let pods = &live["spec"]["template"]["metadata"];
    assert_eq!(
        [&pods["labels"], &pods["annotations"]],
        [&json!({"name": "site"}), &Value::Null]
    );
    assert!(
        !live["metadata"]["annotations"]
            .to_string()
            .contains("bctl.io")
    );
}

fn a_failed_change_of_selector_keeps_the_old_pods(w: &World) {
    let site = selecting(&workload("Deployment", "site"), json!({"generation": "a"}));
    apply(w, &[&site], "");
    let old = uids(w, "Pod", "");
    let broken = with_pods(
        &selecting(&site, json!({"generation": "b"})),
        "fail",
        "ImagePullBackOff",
    );
    web(
        w,
        &[&with(
            &broken,
            json!({"spec": {"progressDeadlineSeconds": 2}}),
        )],
        "",
    );
    w.bctl("apply").fails().says("rolled back to revision 1");
    eventually("only the old pod is left", || uids(w, "Pod", "") == old);
    assert_eq!(w.object(SITE)["spec"]["selector"], site["spec"]["selector"]);
}

fn an_interruption_needs_yes(w: &World) {
    let single = with(
        &workload("Deployment", "site"),
        json!({"spec": {"strategy": {"type": "Recreate"}}}),
    );
    let objects = |generation: &str, address: Value| {
        let [agent, site] = [&workload("DaemonSet", "agent"), &single]
            .map(|it| selecting(it, json!({"generation": generation})));
        [agent, site, service(json!({"clusterIP": address}))]
    };
    apply(w, &objects("a", Value::Null).each_ref(), "");
    web(w, &objects("b", "None".into()).each_ref(), "");
    w.bctl("plan").ok().says("recreates DaemonSet/agent");
    w.bctl("apply")
        .fails()
        .says("--yes")
        .says("DaemonSet/agent stops its pods")
        .says("Deployment/site stops its pods")
        .says("Service/door takes its address");
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);

    w.bctl("apply --yes").ok();
    assert_eq!(
        [
            uids(w, "Pod", "generation=a").len(),
            uids(w, "Pod", "generation=b").len()
        ],
        [0, 2]
    );
    assert_eq!(w.object("Service/<ns>/door")["spec"]["clusterIP"], "None");
    assert_settled(w, "");
}

#[test]
fn a_repair_recreates_what_someone_made_anew_with_another_selector() {
    let w = &World::new(HELM_4);
    let site = workload("Deployment", "site");
    apply(w, &[&site], "");
    w.delete(SITE);
    w.apply(
        &with(
            &selecting(&site, json!({"app": "other"})),
            json!({"metadata": {"namespace": "<ns>"}}),
        )
        .to_string(),
    );
    apply(w, &[&site], "").says("recreated Deployment/site");
    eventually("only its own pod is left", || {
        uids(w, "Pod", "") == uids(w, "Pod", "app=site")
    });
}
