//! Blueprints that build on others.

use super::{errors, world, write_base};
use crate::support::*;

#[test]
fn values_follow_the_order_of_the_layers() {
    let w = world();
    // Each layer sets its own key and those of all later layers, so each key names its winner.
    let layers = [
        "baseDefaults",
        "defaults",
        "base",
        "own",
        "baseOverride",
        "override",
        "set",
    ];
    let chart = |layer: &str| {
        let keys = layers.iter().skip_while(|key| **key != layer);
        let values: Value = keys.map(|key| (*key, layer)).collect();
        json!({"values": values})
    };
    let spec = |defaults, own, over| {
        let overrides = json!([
            {"clusterSelector": "env=prod", "chart": chart(over)},
            {"clusterSelector": "env=test", "chart": {"values": {"unmatched": true}}},
        ]);
        json!({
            "defaults": {"chart": chart(defaults)},
            "components": {"addons": [{"name": "web", "chart": chart(own), "overrides": overrides}]},
        })
    };
    let mut base = spec("baseDefaults", "base", "baseOverride");
    base["components"]["addons"][0]["chart"]["path"] = json!("../charts/web");
    write_base(&w, "base/blueprint.yaml", &base.to_string());
    let mut own = spec("defaults", "own", "override");
    own["extends"] = json!(["base"]);
    own["clusters"] = json!([{"name": "prod", "kubeContext": "prod", "labels": {"env": "prod"}}]);
    w.blueprint(&own.to_string());

    let values = w.bctl("values web --set web.set=set").ok().documents();
    let expected: Value = layers.iter().map(|layer| (*layer, *layer)).collect();
    assert_eq!(values, [expected]);
}

#[test]
fn a_fault_in_a_base_names_that_file() {
    let w = world();
    w.blueprint("extends: [base/a.yaml]");
    w.bctl("validate")
        .fails()
        .says("cannot read base/a.yaml")
        .says("blueprint.yaml:6:");
    write_base(&w, "base/a.yaml", "compnents: {}");
    w.bctl("validate").fails().says("base/a.yaml:5:3");
    w.write("base/a.yaml", "");
    w.bctl("validate").fails().says("base/a.yaml is empty");
}

#[test]
fn a_base_is_not_lost_to_a_cut_or_a_slip() {
    let w = world();
    write_base(
        &w,
        "base.yaml",
        "components: {addons: [{name: web, chart: {path: charts/web}}]}",
    );
    w.blueprint("vars: {a: 1}\nextends:");
    w.bctl("validate").fails().says("`extends` is empty");
    w.blueprint("vars:\n  a: 1\n  extends: [base.yaml]");
    w.bctl("validate")
        .fails()
        .says("this `extends` is under `vars`");
}

#[test]
fn a_cycle_is_shown() {
    let w = world();
    w.blueprint("extends: [a.yaml]");
    write_base(&w, "a.yaml", "extends: [charts/../blueprint.yaml]");
    let cycle = "cycle: blueprint.yaml → a.yaml → blueprint.yaml";
    w.bctl("validate").fails().says(cycle).says("a.yaml:5:");
}

#[test]
fn depth_is_limited_and_a_base_reached_twice_is_read_once() {
    let w = world();
    for level in 0..21 {
        let next = format!("{}.yaml", level + 1);
        write_base(
            &w,
            &format!("{level}.yaml"),
            &format!("extends: [{next}, {next}, {next}]"),
        );
    }
    write_base(
        &w,
        "21.yaml",
        "components: {addons: [{name: web, chart: {path: charts/web}}]}",
    );
    w.bctl("graph -f 1.yaml").ok().says("web");
    w.bctl("graph -f 0.yaml")
        .fails()
        .says("more than 20 levels deep");
}

/// Writes a base with these bases of its own, and the addon `cache` with these fields on line 6.
fn write_cache(w: &World, path: &str, extends: &str, fields: &str) {
    let addon = format!("{{name: cache, namespace: <ns>, {fields}}}");
    let extends = match extends {
        "" => "vars: {}".to_owned(),
        bases => format!("extends: [{bases}]"),
    };
    write_base(
        w,
        path,
        &format!("{extends}\ncomponents: {{addons: [{addon}]}}"),
    );
}

const CHART: &str = "chart: {path: charts/web}";

on_both_helms!(two_addons_of_one_name_are_not_merged);
fn two_addons_of_one_name_are_not_merged(w: &World) {
    let greeting = || w.object("ConfigMap/<ns>/cache")["data"]["greeting"].take();
    w.config_chart("web");
    w.blueprint("extends: [a.yaml, b.yaml]");
    let chart = "chart: {path: charts/web, values: {config: {greeting: team-a}}}";
    write_cache(w, "a.yaml", "", chart);
    write_cache(w, "b.yaml", "", CHART);
    for command in ["validate", "apply"] {
        w.bctl(command)
            .fails()
            .says("`cache`")
            .says("a.yaml:6")
            .says("b.yaml:6")
            .says("have b.yaml extend a.yaml");
    }
    assert!(!w.has("ConfigMap/<ns>/cache"));

    write_cache(w, "b.yaml", "a.yaml", CHART);
    w.bctl("apply").ok();
    assert_eq!(greeting(), "team-a");

    write_cache(
        w,
        "b.yaml",
        "",
        "chart: {values: {config: {greeting: overlay}}}",
    );
    w.bctl("apply").ok();
    assert_eq!(greeting(), "overlay");
}

#[test]
fn every_kind_of_source_clashes_at_any_depth() {
    let w = world();
    // A source in a file that builds on both would still get the values of both.
    write_cache(&w, "blueprint.yaml", "left.yaml, right.yaml", CHART);
    write_base(&w, "left.yaml", "extends: [a.yaml]");
    write_base(&w, "right.yaml", "extends: [b.yaml]");
    write_cache(&w, "a.yaml", "", CHART);
    for source in [
        "chart: {name: redis, repo: 'https://charts.example.test'}",
        "chart: {url: 'https://charts.example.test/redis.tgz'}",
        "manifest: {path: charts}",
        "manifest: {url: 'https://charts.example.test/redis.yaml'}",
        "manifest: {objects: []}",
        "overrides: [{clusterSelector: env=prod, chart: {path: charts/web}}]",
    ] {
        write_cache(&w, "b.yaml", "", source);
        let output = w.bctl("validate").fails();
        assert_eq!(errors(output.says("a.yaml:6").says("b.yaml:6")), 1);
    }
}

#[test]
fn a_shared_base_is_no_clash() {
    let w = world();
    let chart = "chart: {name: redis, repo: 'https://charts.example.test'}";
    write_cache(&w, "base.yaml", "", chart);
    write_base(&w, "middle.yaml", "extends: [base.yaml]");
    write_cache(&w, "a.yaml", "base.yaml", "wait: false");
    write_cache(&w, "b.yaml", "middle.yaml", chart);
    let pinned = "chart: {repo: 'https://mirror.example.test', version: 1.0.0}";
    write_cache(&w, "pins.yaml", "", pinned);
    for bases in ["a.yaml, b.yaml, pins.yaml", "b.yaml, a.yaml, base.yaml"] {
        w.blueprint(&format!("extends: [{bases}]"));
        w.bctl("validate").ok();
    }

    // Each now replaces the base's chart, unaware of the other.
    write_cache(&w, "a.yaml", "base.yaml", CHART);
    w.bctl("validate").fails().says("b.yaml and a.yaml each");
}
