//! Accounts that may only read, or may not write all.

use super::*;

on_both_helms!(
    a_reader_is_checked_locally,
    a_missing_permission_is_found_before_anything_changes
);

fn a_reader_is_checked_locally(w: &World) {
    let (site, uploads) = (workload("Deployment", "site"), claim(json!({})));
    let set = with(
        &workload("StatefulSet", "db"),
        json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec("1Gi")}]}}),
    );
    apply(w, &[&site, &job("job:1"), &uploads, &set], "");
    let plan = format!("plan --detailed-exitcode {}", reader(w));
    let plan_of = |objects: &[&Value]| {
        web(w, objects, "");
        w.bctl(&plan)
    };
    plan_of(&[
        &with(&site, json!({"spec": {"replicas": 2}})),
        &job("job:1"),
    ])
    .exits(2)
    .says("may not make a dry run")
    .never_says("recreates");
    plan_of(&[&with(
        &site,
        json!({"spec": {"replicaCount": 2, "paused": "no", "strategy": {"type": "Rolling"}}}),
    )])
    .fails()
    .says("spec.replicaCount: unknown field")
    .says("spec.paused: must be of type boolean")
    .says("must be one of Recreate, RollingUpdate");
    plan_of(&[&claim(json!({"accessModes": ["ReadWriteMany"]}))])
        .fails()
        .says("uploads")
        .says("spec.accessModes");
    plan_of(&[&claim(claim_spec("2Gi"))])
        .fails()
        .says("allows no expansion");
    let larger = with(
        &set,
        json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec("2Gi")}]}}),
    );
    plan_of(&[&larger])
        .fails()
        .says("data-db-0")
        .says("allows no expansion");

    let output = plan_of(&[&site, &job("job:2"), &uploads, &set]).exits(2);
    output.says("recreates Job/seed: spec.template");
    w.bctl(&format!(
        "apply --expect {}",
        output.stdout.rsplit("PLAN_ID: ").next().unwrap()
    ))
    .ok();
    assert_eq!(container(w, "Job/<ns>/seed")["image"], "job:2");
}

fn a_missing_permission_is_found_before_anything_changes(w: &World) {
    let grant = |verbs: &str| {
        w.apply(&format!(
            "
            {{apiVersion: v1, kind: ServiceAccount, metadata: {{name: team, namespace: <ns>}}}}
            ---
            apiVersion: rbac.authorization.k8s.io/v1
            kind: Role
            metadata: {{name: team, namespace: <ns>}}
            rules:
              - {{apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch]}}
              - {{apiGroups: ['*'], resources: [leases, secrets, configmaps], verbs: ['*']}}
              - {{apiGroups: [''], resources: [services], verbs: [{verbs}]}}
            ---
            apiVersion: rbac.authorization.k8s.io/v1
            kind: RoleBinding
            metadata: {{name: team, namespace: <ns>}}
            roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: team}}
            subjects: [{{kind: ServiceAccount, name: team, namespace: <ns>}}]
        "
        ));
        let ask = format!(
            "auth can-i {} services -n <ns> --as system:serviceaccount:<ns>:team",
            verbs.rsplit(", ").next().unwrap()
        );
        eventually("the account has its rights", || {
            w.kubectl(&ask).run().code == Some(0)
        });
    };
    grant("get");
    let mut config = w.plane().kubeconfig();
    config["users"][0]["user"] =
        json!({"token": w.kubectl("create token team -n <ns>").ok().stdout.trim()});
    w.write_bytes("team.json", config.to_string());
    let apply = || w.bctl("apply --yes --kubeconfig team.json");
    chart_of(w, "first", &[&config_map("1")]);
    chart_of(w, "second", &[&service(json!({}))]);
    w.blueprint("
        scope: [<ns>]
        components:
          addons:
            - {name: first, namespace: <ns>, chart: {path: charts/first}}
            - {name: second, namespace: <ns>, chart: {path: charts/second}, dependsOn: [first], enabled: true}
    ");
    apply()
        .fails()
        .says("forbidden to")
        .says("services in <ns>");
    assert!(w.list("Secret", "<ns>", "owner=helm").is_empty() && !w.has("ConfigMap/<ns>/settings"));
    grant("create, patch");
    apply().ok();

    chart_of(w, "first", &[&config_map("2")]);
    w.edit("blueprint.yaml", "enabled: true", "enabled: false");
    apply().fails().says("delete services in <ns>");
    assert_eq!(w.history("<ns>", "first"), ["1 deployed"]);
    grant("delete");
    apply().ok();
    assert!(!w.has("Service/<ns>/door"));
}
