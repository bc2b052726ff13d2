//! A plan that succeeds can be applied.

mod capabilities;
mod mutations;
mod order;
mod permissions;
mod recreation;
mod refusals;
mod sending;
pub mod stateful_sets;

pub use crate::plan::common::{assert_settled, reader, result};
use crate::support::*;

/// Writes `charts/NAME` anew, with a template for each object: `deployment-web.yaml`.
pub fn chart_of<'w>(w: &'w World, name: &str, objects: &[&Value]) -> Chart<'w> {
    objects.iter().fold(w.chart(name), |chart, object| {
        let [kind, name] = [&object["kind"], &object["metadata"]["name"]]
            .map(|it| it.as_str().unwrap_or("unnamed"));
        chart.template(
            &format!("{}-{name}.yaml", kind.to_lowercase()),
            &bctl::yaml::to_string(object).unwrap(),
        )
    })
}

/// One addon, `web`, of these objects. `options` holds further fields.
pub fn web(w: &World, objects: &[&Value], options: &str) {
    chart_of(w, "web", objects);
    w.addons(&format!(
        "- {{name: web, namespace: <ns>, timeout: 2m, chart: {{path: charts/web}}, {options}}}"
    ));
}

#[track_caller]
pub fn apply<'w>(w: &'w World, objects: &[&Value], options: &str) -> Output<'w> {
    web(w, objects, options);
    let output = w.bctl("apply").ok();
    assert_settled(w, "");
    output
}

/// Asserts that neither `plan` nor `apply --yes` goes ahead, and returns what the plan said.
#[track_caller]
pub fn refused<'w>(w: &'w World, objects: &[&Value], options: &str) -> Output<'w> {
    let history = w.history("<ns>", "web");
    web(w, objects, options);
    w.bctl("apply --yes").fails();
    assert_eq!(w.history("<ns>", "web"), history);
    w.bctl("plan").fails()
}

pub fn with(object: &Value, patch: Value) -> Value {
    let mut patched = object.clone();
    json_patch::merge(&mut patched, &patch);
    patched
}

pub fn object(api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
    with(
        &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}),
        fields,
    )
}

pub fn config_map(value: &str) -> Value {
    object(
        "v1",
        "ConfigMap",
        "settings",
        json!({"data": {"value": value}}),
    )
}

pub fn service(spec: Value) -> Value {
    object(
        "v1",
        "Service",
        "door",
        json!({"spec": with(&json!({"ports": [{"port": 80}]}), spec)}),
    )
}

pub fn claim_spec(size: &str) -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}})
}

pub fn claim(spec: Value) -> Value {
    object(
        "v1",
        "PersistentVolumeClaim",
        "uploads",
        json!({"spec": with(&claim_spec("1Gi"), spec)}),
    )
}

/// The StorageClass `<id>`.
pub fn storage_class(can_expand: bool) -> Value {
    object(
        "storage.k8s.io/v1",
        "StorageClass",
        "<id>",
        json!({"provisioner": "<id>.test/disk", "allowVolumeExpansion": can_expand}),
    )
}

/// Its name is also its pods' label `app`.
pub fn workload(kind: &str, name: &str) -> Value {
    let pod = json!({"terminationGracePeriodSeconds": 0, "containers": [{"name": "main", "image": "app:1"}]});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    object(
        "apps/v1",
        kind,
        name,
        json!({"spec": {"selector": {"matchLabels": {"app": name}}, "template": template}}),
    )
}

pub fn job(image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
    object(
        "batch/v1",
        "Job",
        "seed",
        json!({"spec": {"backoffLimit": 0, "template": {"spec": pod}}}),
    )
}

/// With a merge patch on its selector and its pods' labels.
pub fn selecting(workload: &Value, labels: Value) -> Value {
    with(
        workload,
        json!({"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}}),
    )
}

pub fn with_container(workload: &Value, patch: Value) -> Value {
    let container = with(
        &workload["spec"]["template"]["spec"]["containers"][0],
        patch,
    );
    with(
        workload,
        json!({"spec": {"template": {"spec": {"containers": [container]}}}}),
    )
}

/// With `sandbox.bctl.io/fail` or `sandbox.bctl.io/delay` on its pods.
pub fn with_pods(workload: &Value, what: &str, how: &str) -> Value {
    with(
        workload,
        json!({"spec": {"template": {"metadata": {"annotations": {format!("sandbox.bctl.io/{what}"): how}}}}}),
    )
}

pub fn as_hook(object: &Value, events: &str) -> Value {
    with(
        object,
        json!({"metadata": {"annotations": {"helm.sh/hook": events}}}),
    )
}

pub fn container(w: &World, workload: &str) -> Value {
    w.object(workload)["spec"]["template"]["spec"]["containers"][0].take()
}

/// Of the objects of a kind in `<ns>` that are not being deleted.
pub fn uids(w: &World, kind: &str, selector: &str) -> Vec<Value> {
    let present = w
        .list(kind, "<ns>", selector)
        .into_iter()
        .filter(|it| it["metadata"]["deletionTimestamp"].is_null());
    present.map(|it| it["metadata"]["uid"].clone()).collect()
}
