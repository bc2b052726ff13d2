//! How the layers of a blueprint combine.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::blueprint::{DriftPolicy, OnFailure};
use crate::chart::Reference;
use crate::redact::Secrets;

/// A folder with a blueprint for each `spec`, and any other files as they are.
fn folder(files: &[(&str, Value)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let mut content = content.clone();
        if path.ends_with("blueprint.yaml") {
            let metadata = json!({"name": "test"});
            content = json!({"apiVersion": "bctl/v1", "kind": "Blueprint", "metadata": metadata, "spec": content});
        }
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }
    folder
}

async fn resolved(folder: &tempfile::TempDir, vars: &[&str], sets: &[&str]) -> Desired {
    let owned = |texts: &[&str]| texts.iter().map(ToString::to_string).collect::<Vec<_>>();
    let overrides = Overrides::parse(&owned(vars), &owned(sets)).unwrap();
    let blueprint = Blueprint::load(folder.path(), &Secrets::default()).unwrap();
    desired(&blueprint, &blueprint.clusters[0], &overrides, None)
        .await
        .unwrap()
}

async fn values(addon: &Addon) -> Value {
    let layers = addon.layers(None).await.unwrap();
    layers.finish(None).unwrap().value
}

fn chart(more: Value) -> Value {
    let mut chart = json!({"name": "web", "repo": "https://charts.example"});
    json_patch::merge(&mut chart, &more);
    chart
}

fn tag(name: &str) -> Value {
    json!([{"kustomize": {"images": [{"name": name, "newTag": "1"}]}}])
}

#[tokio::test]
async fn the_later_layer_wins_and_some_keys_accumulate() {
    let base = json!({
        "clusters": [{"name": "prod", "kubeContext": "p", "labels": {"env": "prod"}}],
        "defaults": {"timeout": "1m", "wait": false, "postRenderers": tag("a")},
        "namespaces": [{"name": "web", "labels": {"a": "1", "b": "1"}}],
        "components": {"addons": [
            {
                "name": "web", "namespace": "old", "drift": "report", "dependsOn": ["db"],
                "labels": {"a": "1", "b": "1"}, "chart": chart(json!({"version": "1"})),
                "postRenderers": tag("b"),
                "overrides": [{"clusterSelector": "env=prod", "onFailure": "keep", "postRenderers": tag("d")}],
            },
            {"name": "db", "chart": chart(json!({}))},
            {"name": "old", "chart": chart(json!({}))},
        ]},
    });
    let own = json!({
        "extends": ["base", "./base/blueprint.yaml"],
        "clusters": [{"name": "prod", "labels": {"region": "eu"}}],
        "defaults": {"timeout": "2m", "drift": "ignore"},
        "namespaces": [{"name": "web", "labels": {"b": "2"}}],
        "components": {"addons": [
            {
                "name": "web", "namespace": "web", "onFailure": "rollback", "dependsOn": ["old", "db"],
                "labels": {"b": "2"}, "chart": {"version": "2"}, "postRenderers": tag("c"),
                "overrides": [{"clusterSelector": "region=us", "namespace": "unmatched"}],
            },
            {"name": "old", "enabled": false},
        ]},
    });
    let folder = folder(&[("base/blueprint.yaml", base), ("blueprint.yaml", own)]);
    let desired = resolved(&folder, &[], &[]).await;

    assert_eq!(desired.names().collect::<Vec<_>>(), ["db", "web", "old"]);
    let web = &desired.addons[1];
    assert_eq!(web.namespace, "web");
    assert_eq!(web.depends_on, ["db"]);
    assert_eq!(json!(web.labels), json!({"a": "1", "b": "2"}));
    assert_eq!(web.labels, desired.namespaces[0].labels);
    assert!(matches!(&web.chart, Reference::Repository { version: Some(it), .. } if it == "2"));
    let options = &web.options;
    assert_eq!(options.timeout, Duration::from_mins(2));
    assert!(!options.wait);
    assert_eq!(options.drift, DriftPolicy::Report);
    assert_eq!(options.on_failure, OnFailure::Keep);
    let renderers = web.post_renderers.iter().map(|it| json!(it).to_string());
    assert_eq!(renderers.len(), 4);
    for (renderer, name) in renderers.zip(["a", "b", "c", "d"]) {
        assert!(
            renderer.contains(&format!(r#""name":"{name}""#)),
            "{renderer}"
        );
    }
}

#[tokio::test]
async fn vars_follow_their_order_and_are_computed_last() {
    // Each layer sets its own key and those of all later layers, so each key names its winner.
    let layers = [
        "baseFile",
        "base",
        "file",
        "own",
        "clusterFile",
        "cluster",
        "flag",
    ];
    let vars = |layer: &str| {
        let keys = layers.iter().skip_while(|key| **key != layer);
        json!({"at": keys.map(|key| (*key, layer)).collect::<Value>()})
    };
    let mut base_vars = vars("base");
    base_vars["computed"] = json!("${{ vars.at.flag }}-${{ cluster.name }}");
    let template = |key| format!("${{{{ vars.at.{key} }}}}");
    let shown: Value = layers.iter().map(|key| (*key, template(key))).collect();
    let base = json!({"vars": base_vars, "varsFrom": [{"file": "vars.yaml"}]});
    let own = json!({
        "extends": ["base"], "vars": vars("own"), "varsFrom": [{"file": "vars.yaml"}],
        "clusters": [{"name": "prod", "vars": vars("cluster"), "varsFrom": [{"file": "${{ cluster.name }}.yaml"}]}],
        "components": {"addons": [
            {"name": "web", "releaseName": "${{ vars.computed }}", "chart": chart(json!({"values": shown}))},
        ]},
    });
    let folder = folder(&[
        ("base/blueprint.yaml", base),
        ("base/vars.yaml", vars("baseFile")),
        ("blueprint.yaml", own),
        ("vars.yaml", vars("file")),
        ("prod.yaml", vars("clusterFile")),
    ]);
    let web = &resolved(&folder, &["at.flag=flag"], &[]).await.addons[0];
    let expected: Value = layers.iter().map(|key| (*key, *key)).collect();
    assert_eq!(values(web).await, expected);
    assert_eq!(web.release_name, "flag-prod");
}

#[tokio::test]
async fn within_one_layer_files_come_first_and_the_patch_last() {
    let chart = chart(json!({
        "valuesPatch": [{"op": "replace", "path": "/d", "value": "patch"}],
        "templatedValues": "{c: templated, d: templated}",
        "values": {"b": "values", "c": "values", "d": "values"},
        "valuesFrom": [{"file": "a.yaml", "template": false}, {"file": "absent.yaml", "optional": true}],
    }));
    let spec = json!({"components": {"addons": [{"name": "web", "chart": chart}]}});
    let file = json!({"a": "${{ file }}", "b": "file", "c": "file", "d": "file"});
    let folder = folder(&[("blueprint.yaml", spec), ("a.yaml", file)]);
    let expected = json!({"a": "${{ file }}", "b": "values", "c": "templated", "d": "patch"});
    let desired = resolved(&folder, &[], &[]).await;
    assert_eq!(values(&desired.addons[0]).await, expected);
}

#[tokio::test]
async fn a_later_layer_may_swap_the_source_and_paths_follow_their_file() {
    let addons = |addons: Value| json!({"addons": addons});
    let base = json!({"components": addons(json!([
        {"name": "a", "chart": chart(json!({"version": "1"}))},
        {"name": "b", "chart": {"path": "chart"}},
    ]))});
    let own = json!({"extends": ["base"], "components": addons(json!([{"name": "a", "chart": {"path": "fork"}}]))});
    let folder = folder(&[
        ("base/blueprint.yaml", base),
        ("base/chart/Chart.yaml", json!({})),
        ("blueprint.yaml", own),
        ("fork/Chart.yaml", json!({})),
    ]);
    let desired = resolved(&folder, &[], &[]).await;
    let chart_at = |path| Reference::Path(folder.path().join(path));
    assert_eq!(desired.addons[0].chart, chart_at("fork"));
    assert_eq!(desired.addons[1].chart, chart_at("base/chart"));
}

#[tokio::test]
async fn a_disabled_addon_needs_none_of_its_variables() {
    let addon = json!({
        "name": "web", "enabled": "${{ vars.wanted }}", "namespace": "${{ vars.absent }}",
        "labels": {"of": "${{ addon.name }}"}, "chart": chart(json!({"version": "${{ vars.absent }}"})),
    });
    let folder = folder(&[("blueprint.yaml", json!({"components": {"addons": [addon]}}))]);
    let desired = resolved(&folder, &["wanted=false"], &[]).await;
    assert!(desired.addons.is_empty());
    assert_eq!(desired.disabled[0].labels["of"], "web");
}

#[tokio::test]
async fn set_goes_to_the_addon_with_the_longest_fitting_name() {
    let addons = ["web", "web.eu"].map(|name| json!({"name": name, "chart": chart(json!({}))}));
    let folder = folder(&[("blueprint.yaml", json!({"components": {"addons": addons}}))]);
    let desired = resolved(&folder, &[], &["web.eu.a=1", "web.us.a=2"]).await;
    assert_eq!(values(&desired.addons[0]).await, json!({"us": {"a": 2}}));
    assert_eq!(values(&desired.addons[1]).await, json!({"a": 1}));
}

#[tokio::test]
async fn a_version_keeps_its_text_even_through_a_variable() {
    let folder = folder(&[]);
    let text = "{apiVersion: bctl/v1, kind: Blueprint, metadata: {name: test}, spec: {
        vars: {version: 1.10},
        components: {addons: [
          {name: a, chart: {name: web, repo: 'https://charts.example', version: 1.10}},
          {name: b, chart: {name: web, repo: 'https://charts.example', version: '${{ vars.version }}'}}]}}}";
    fs::write(folder.path().join("blueprint.yaml"), text).unwrap();
    for addon in resolved(&folder, &[], &[]).await.addons {
        let Reference::Repository { version, .. } = addon.chart else {
            panic!("not a repository")
        };
        assert_eq!(version.as_deref(), Some("1.10"), "{}", addon.name);
    }
}
