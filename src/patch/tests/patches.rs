//! What patches do where kustomize cannot be the judge: deliberate differences, and errors.

use anyhow::Result;
use serde_json::{Value, json};

use super::{WEB, assert_says, job, objects, renderer};
use crate::patch::Job;

fn patched(patch: &str, input: &str) -> Result<Value> {
    let patches = format!("patches: [{{target: {{name: web}}, patch: {patch}}}]");
    let output = job(&patches).run(input)?;
    Ok(objects(&output).remove(0))
}

fn pod(patch: &str) -> Result<Value> {
    Ok(patched(&format!("{{spec: {{template: {{spec: {patch}}}}}}}"), WEB)?["spec"]["template"]["spec"].take())
}

fn container(fields: &str) -> Value {
    pod(&format!("{{containers: [{{name: app, {fields}}}]}}")).unwrap()["containers"][0].take()
}

#[test]
fn a_port_without_a_protocol_is_tcp() {
    let udp = json!({"containerPort": 53, "protocol": "UDP"});
    let tcp = json!({"containerPort": 53});
    let named = container("ports: [{containerPort: 53, name: t}]");
    assert_eq!(
        named["ports"],
        json!([udp, {"containerPort": 53, "name": "t"}])
    );
    let without_tcp = container("ports: [{containerPort: 53, protocol: TCP, $patch: delete}]");
    assert_eq!(without_tcp["ports"], json!([udp]));
    let without_udp = container("ports: [{containerPort: 53, protocol: UDP, $patch: delete}]");
    assert_eq!(without_udp["ports"], json!([tcp]));
}

#[test]
fn one_item_can_be_replaced() {
    let replaced = container("$patch: replace, image: x");
    assert_eq!(replaced, json!({"name": "app", "image": "x"}));
}

#[test]
fn directives_never_reach_the_object() {
    let spec = pod("{tolerations: [{$patch: replace}, {key: b}], volumes: [{$patch: replace}, {name: v, x: null}]}").unwrap();
    assert_eq!(spec["tolerations"], json!([{"key": "b"}]));
    assert_eq!(spec["volumes"], json!([{"name": "v"}]));
}

#[test]
fn repeated_keys_stay_unless_the_patch_names_them() {
    let input = WEB.replace("{name: B, value: b}", "{name: A, value: last}");
    let env = |item: &str| {
        let patch = format!(
            "{{spec: {{template: {{spec: {{containers: [{{name: app, env: [{item}]}}]}}}}}}}}"
        );
        patched(&patch, &input).unwrap()["spec"]["template"]["spec"]["containers"][0]["env"].take()
    };
    assert_eq!(env("{name: C}").as_array().unwrap().len(), 3);
    assert_eq!(env("{name: A}"), json!([{"name": "A", "value": "last"}]));
}

#[test]
fn text_keeps_its_spelling() {
    let patch = "{metadata: {labels: {tier: null, v: 1.10}, annotations: {a: yes}}}";
    let expected = json!({"name": "web", "labels": {"v": "1.10"}, "annotations": {"a": "yes"}});
    assert_eq!(patched(patch, WEB).unwrap()["metadata"], expected);
    let octal = container("env: [{name: A, value: 0644}]");
    assert_eq!(octal["env"][0]["value"], "0644");
    let patch = "[{op: add, path: /metadata/annotations/a~1b, value: 1.10}]";
    let object = patched(patch, WEB).unwrap();
    assert_eq!(object["metadata"]["annotations"], json!({"a/b": "1.10"}));
}

#[test]
fn a_merge_that_cannot_be_done_says_where() {
    for (patch, phrase) in [
        (
            "{containers: {name: app}}",
            "`spec.template.spec.containers` is a list",
        ),
        ("{containers: [{image: x}]}", "needs `name`"),
        (
            "{tolerations: [{key: a, $patch: delete}]}",
            "`spec.template.spec.tolerations` has no merge key",
        ),
    ] {
        let phrases = ["cannot patch Deployment/web", phrase, "patches.yaml:1"];
        assert_says(pod(patch).unwrap_err(), &phrases);
    }
}

#[test]
fn a_json_patch_that_cannot_be_done_says_why() {
    let input = WEB.replace("tier:", "a.io/tier:");
    for (operation, phrase) in [
        (
            "op: remove, path: /spec/replica",
            "did you mean `replicas`?",
        ),
        ("op: add, path: /spec/a/b, value: 1", "has no `a`"),
        ("op: remove, path: /metadata/labels/a.io/tier", "`~1`"),
        (
            "op: replace, path: /spec/template/spec/containers/2, value: 1",
            "too short for index 2",
        ),
        (
            "op: remove, path: /spec/template/spec/containers/app",
            "`app` is not an index",
        ),
        ("op: test, path: /spec/replicas, value: 2", "another value"),
        ("op: copy, from: /spec/gone, path: /spec/x", "has no `gone`"),
        (
            "op: add, path: /spec/replicas/x, value: 1",
            "no map or list",
        ),
        ("op: replace, path: '', value: 1", "leaves no `kind`"),
    ] {
        let error = patched(&format!("[{{{operation}}}]"), &input).unwrap_err();
        assert_says(error, &[phrase, "Deployment/web"]);
    }
}

#[test]
fn each_miss_names_the_nearest_objects_and_its_line() {
    let others: String = (0..5)
        .map(|n| format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s{n}}}}}\n"))
        .collect();
    let error = job("
patches:
  - {target: {kind: Deployment, version: v1beta1}, patch: {a: b}}
  - {target: {name: web, labelSelector: tier=back}, patch: {a: b}}
  - patch: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: other}}
  - {target: {name: spare}, patch: {a: b}, optional: true}
")
    .run(&(others + WEB))
    .unwrap_err();
    assert!(!error.to_string().contains("spare"));
    assert_says(
        error,
        &[
            "{version: v1beta1, kind: Deployment}",
            "the nearest: Deployment/web (apps/v1, in apps);",
            "its labels do not match",
            "Deployment/web (apps/v1, in other)",
            "patches.yaml:3",
            "patches.yaml:4",
            "patches.yaml:5",
        ],
    );
}

#[test]
fn an_old_name_is_good_until_the_next_renderer() {
    let rename = "{target: {name: web}, patch: [{op: replace, path: /metadata/name, value: new}]}";
    let scale = "{target: {name: web}, patch: {spec: {replicas: 2}}}";
    let output = job(&format!("patches: [{rename}, {scale}]")).run(WEB);
    let object = &objects(&output.unwrap())[0];
    assert_eq!(object["metadata"]["name"], json!("new"));
    assert_eq!(object["spec"]["replicas"], json!(2));
    let apart = [rename, scale].map(|patch| renderer(&format!("patches: [{patch}]")).unwrap());
    assert_says(
        Job::new(apart.into(), "apps").run(WEB).unwrap_err(),
        &["an earlier patch changed or deleted Deployment/web"],
    );
}

#[test]
fn the_release_namespace_may_be_named_or_left_out() {
    let named = WEB.replace("name: web\n", "name: web\n  namespace: apps\n");
    for (input, namespace) in [(WEB, "apps"), (&named, "null")] {
        let patch = format!(
            "patchesStrategicMerge: [{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web, namespace: {namespace}}}, a: b}}]"
        );
        let mut expected = objects(input);
        expected[0]["a"] = json!("b");
        assert_eq!(objects(&job(&patch).run(input).unwrap()), expected);
    }
}
