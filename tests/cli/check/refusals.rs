//! What the cluster would refuse fails the plan, and nothing else does.

use super::*;

on_both_helms!(
    all_refusals_come_at_once_with_object_field_and_template,
    a_policy_speaks_before_anything_changes,
    what_the_plan_itself_changes_first_is_no_refusal,
    what_is_yet_to_come_is_validated_and_named,
    data_is_never_recreated,
);

fn all_refusals_come_at_once_with_object_field_and_template(w: &World) {
    let worker = workload("Deployment", "worker");
    let write = |value, port: u32, worker: &Value| {
        chart_of(w, "sound", &[&config_map(value)]);
        chart_of(w, "door", &[&service(json!({"ports": [{"port": port}]}))]);
        chart_of(w, "crew", &[worker]);
    };
    w.addons(
        &["sound", "door", "crew"]
            .map(|it| format!("- {{name: {it}, namespace: <ns>, chart: {{path: charts/{it}}}}}\n"))
            .concat(),
    );
    write("1", 80, &worker);
    w.bctl("apply").ok();

    write(
        "2",
        99999,
        &with(&worker, json!({"spec": {"nodeSelector": {"disk": "ssd"}}})),
    );
    for command in ["plan", "apply"] {
        let output = w.bctl(command).fails();
        output.says("Service/door (door/templates/service-door.yaml): spec.ports[0].port: Invalid value: 99999");
        output.says("Deployment/worker (crew/templates/deployment-worker.yaml): spec.nodeSelector: unknown field");
        assert!(output.all().lines().count() < 20, "{output}");
    }
    assert_eq!(w.history("<ns>", "sound"), ["1 deployed"]);

    // The server would quote the whole object.
    write(
        "2",
        81,
        &with_container(&worker, json!({"env": [{"name": "PORT", "value": 80}]})),
    );
    w.bctl("plan")
        .fails()
        .says("Deployment/worker")
        .says("string")
        .never_says("app:1");
}

const POLICY: &str = r#"
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: <id>}
    spec:
      matchConstraints: {resourceRules: [{apiGroups: [apps, batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: ['*']}]}
      validations: [{expression: "object.spec.template.spec.containers.all(it, it.image != 'app:latest')", message: pin your images}]
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: <id>}
    spec:
      policyName: <id>
      validationActions: [Deny]
      matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: <ns>}}}
"#;

fn a_policy_speaks_before_anything_changes(w: &World) {
    let pinned = workload("Deployment", "web");
    apply(w, &[&pinned, &job("app:1")], "");
    w.apply(POLICY);
    let latest = with_container(&pinned, json!({"image": "app:latest"}));
    web(w, &[&latest, &job("app:1")], "");
    eventually("the policy is in force", || {
        w.bctl("plan").run().code == Some(1)
    });

    refused(w, &[&latest, &job("app:1")], "")
        .says("Deployment/web")
        .says("pin your images");
    refused(
        w,
        &[
            &pinned,
            &as_hook(
                &with(&job("app:latest"), json!({"metadata": {"name": "later"}})),
                "post-upgrade",
            ),
        ],
        "",
    )
    .says("Job/later");
    // It is not deleted if it cannot be created.
    let seed = w.uid("Job/<ns>/seed");
    refused(w, &[&pinned, &job("app:latest")], "")
        .says("Job/seed")
        .says("pin your images");
    assert_eq!(w.uid("Job/<ns>/seed"), seed);
    apply(
        w,
        &[&with_container(&pinned, json!({"image": "app:2"}))],
        "",
    );
}

fn what_the_plan_itself_changes_first_is_no_refusal(w: &World) {
    let class = object(
        "scheduling.k8s.io/v1",
        "PriorityClass",
        "<id>",
        json!({"value": 5}),
    );
    let pod = object(
        "v1",
        "Pod",
        "probe",
        json!({"spec": {"priorityClassName": "<id>", "containers": [{"name": "main", "image": "app:1"}]}}),
    );
    apply(w, &[&config_map("1")], "");
    refused(w, &[&pod], "").says("no PriorityClass");
    web(w, &[&class, &pod], "");
    w.bctl("plan")
        .ok()
        .says("Pod/probe not checked in full: the plan first changes");

    // The field is new in the CRD, in the same upgrade.
    apply(
        w,
        &[&widget_crd(&["size"]), &widget("big", json!({"size": "L"}))],
        "",
    );
    let coloured = widget("big", json!({"size": "L", "colour": "red"}));
    refused(w, &[&widget_crd(&["size"]), &coloured], "").says("spec.colour: unknown field");
    refused(w, &[&widget_crd(&["size", "color"]), &coloured], "")
        .says("spec.colour: unknown field");
    apply(w, &[&widget_crd(&["size", "colour"]), &coloured], "");
    assert_eq!(
        w.object("Widget.<id>.test/<ns>/big")["spec"]["colour"],
        "red"
    );
}

fn what_is_yet_to_come_is_validated_and_named(w: &World) {
    refused(w, &[&service(json!({"ports": [{"port": 99999}]}))], "").says("99999");
    refused(
        w,
        &[&widget_crd(&["size"]), &widget("big", json!({"size": 3}))],
        "",
    )
    .says("spec.size: must be of type string");
    let elsewhere = with(
        &config_map("1"),
        json!({"metadata": {"namespace": "<ns>-b"}}),
    );
    refused(w, &[&elsewhere], "").says("the namespace <ns>-b does not exist");
    assert!(!w.has("Namespace/<ns>"));

    // The addon that is in that namespace comes last.
    w.chart("other");
    w.addons(
        "
        - {name: web, namespace: <ns>, chart: {path: charts/web}}
        - {name: other, namespace: <ns>-b, chart: {path: charts/other}, dependsOn: [web]}
    ",
    );
    let unchecked = result(w, "plan")["addons"][0]["unchecked"][0].take();
    assert_eq!(
        [&unchecked["why"], &unchecked["objects"][0]["name"]],
        [&w.expand("the namespace <ns>-b is yet to come"), "settings"]
    );
    w.bctl("apply").ok();
    assert!(w.has("ConfigMap/<ns>-b/settings"));
}

fn data_is_never_recreated(w: &World) {
    let mut crd = widget_crd(&["size"]);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["size"]
        ["x-kubernetes-validations"] =
        json!([{"rule": "self == oldSelf", "message": "is immutable"}]);
    let (big, uploads) = (widget("big", json!({"size": "L"})), claim(json!({})));
    apply(w, &[&crd, &big, &uploads], "");
    let names = [
        "PersistentVolumeClaim/<ns>/uploads",
        "Widget.<id>.test/<ns>/big",
        "CRD/widgets.<id>.test",
    ];
    let before = names.map(|it| w.uid(it));

    refused(w, &[&crd, &widget("big", json!({"size": "S"})), &claim(json!({"accessModes": ["ReadWriteMany"]}))], "")
        .says("PersistentVolumeClaim/uploads (web/templates/persistentvolumeclaim-uploads.yaml): spec.accessModes")
        .says("Widget/big (web/templates/widget-big.yaml): spec.size")
        .says("keep the old value");
    refused(
        w,
        &[&with(&crd, json!({"spec": {"scope": "Cluster"}})), &uploads],
        "",
    )
    .says("spec.scope");
    assert_eq!(names.map(|it| w.uid(it)), before);
}

#[test]
fn a_field_that_helm_3_let_through_is_refused_only_once_its_object_changes() {
    let w = &World::new(HELM_3);
    let slip = with(&service(json!({})), json!({"spec": {"replicas": 1}}));
    web(w, &[&slip, &config_map("1")], "");
    w.helm("install web charts/web -n <ns> --create-namespace")
        .ok();
    w.bctl("apply --adopt").ok();
    apply(w, &[&slip, &config_map("2")], "");
    refused(
        w,
        &[&with(&slip, json!({"spec": {"ports": [{"port": 81}]}}))],
        "",
    )
    .says("spec.replicas: unknown field");
}

#[test]
fn a_webhook_is_heard_and_one_that_takes_no_dry_run_is_named() {
    let w = &World::with_webhooks(HELM_4);
    let webhook = Webhook::start(
        |request| json!({"allowed": request["object"]["data"]["value"] != "bad", "status": {"message": "no bad values"}}),
    );
    apply(w, &[&config_map("1")], "");
    w.apply(&webhook.configuration("Validating", "UPDATE", "configmaps"));
    webhook.wait_until_called(w);
    refused(w, &[&config_map("bad")], "")
        .says("ConfigMap/settings")
        .says("no bad values");

    webhook.set_down(true);
    w.bctl("plan")
        .ok()
        .says("ConfigMap/settings not checked in full")
        .says("gate.<id>.test");
    webhook.set_down(false);
    apply(w, &[&config_map("2")], "");
}
