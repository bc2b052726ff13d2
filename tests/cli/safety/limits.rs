//! Runaway input is refused, with the address space capped at 512 MB.

use std::io::Read;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;

fn refused(w: &World, says: &str) {
    w.sh(&format!("ulimit -v 524288; exec '{BCTL}' template"))
        .fails()
        .says(says);
}

fn with_values_file(text: &str) -> World {
    let w = World::offline(HELM_4);
    w.config_chart("web");
    w.addons("- {name: web, chart: {path: charts/web, valuesFrom: [{file: values.yaml}]}}");
    w.write_bytes("values.yaml", text);
    w
}

#[test]
fn a_huge_or_endless_file() {
    let w = with_values_file(&"# filler\n".repeat(2 << 20));
    refused(&w, "16 MiB");
    w.edit("blueprint.yaml", "values.yaml", "/dev/zero");
    refused(&w, "/dev/zero");
}

#[test]
fn deep_nesting() {
    refused(
        &with_values_file(&format!("a: {}", "[".repeat(100_000))),
        "values.yaml:1",
    );
}

#[test]
fn aliases_that_multiply() {
    let level = |n: usize| {
        format!(
            "a{}: &a{} [{}]\n",
            n + 1,
            n + 1,
            format!("*a{n}, ").repeat(9)
        )
    };
    refused(
        &with_values_file(&format!(
            "a0: &a0 x\n{}",
            String::from_iter((0..12).map(level))
        )),
        "alias",
    );
    refused(
        &with_values_file(&format!(
            "a: &a {}\nb: [{}]\n",
            "x".repeat(1 << 20),
            "*a, ".repeat(5000)
        )),
        "alias",
    );
}

#[test]
fn templates_that_run_away() {
    let doubling = "${% set ns = namespace(s='xxxxxxxx') %}${% for i in range(60) %}${% set ns.s = ns.s ~ ns.s %}${% endfor %}";
    let looping = "${% for i in range(99999) %}${% for j in range(99999) %}xxxxxxxx${% endfor %}${% endfor %}";
    let nesting = "${% set ns = namespace(l=[]) %}${% for i in range(99999) %}${% set ns.l = [[[[ns.l]]]] %}${% endfor %}${{ ns.l | string }}";
    for template in [
        nesting,
        doubling,
        looping,
        "${{ 'x' * 99999999999 }}",
        "${{ 'xxxxxxxx' | repeat(999999999) }}",
    ] {
        refused(
            &with_values_file(&format!("a: |\n  {template}\n")),
            "values.yaml:2",
        );
    }
}

#[test]
fn a_long_chain_of_extends() {
    let w = World::offline(HELM_4);
    for level in 0..50 {
        w.blueprint(&format!("extends: [base{}.yaml]", level + 1));
        w.write(&format!("base{level}.yaml"), &w.read("blueprint.yaml"));
    }
    w.blueprint("extends: [base0.yaml]");
    refused(&w, "20");
}

#[test]
fn an_archive_that_unpacks_to_too_much() {
    let w = World::offline(HELM_4);
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    let mut header = tar::Header::new_gnu();
    header.set_size(101 << 20);
    archive
        .append_data(&mut header, "web/zeros", std::io::repeat(0).take(101 << 20))
        .unwrap();
    w.write_bytes("web.tgz", archive.into_inner().unwrap().finish().unwrap());
    w.addons("- {name: web, chart: {path: web.tgz}}");
    refused(&w, "100 MiB");
}

#[test]
fn no_name_or_version_reaches_helm_as_a_flag() {
    let w = World::offline(HELM_4);
    w.config_chart("web");
    let helm = w.spy_on_helm();
    for addon in [
        "{name: --debug, chart: {path: charts/web}}",
        "{name: web, releaseName: --debug, chart: {path: charts/web}}",
        "{name: web, namespace: --debug, chart: {path: charts/web}}",
        "{name: web, chart: {repo: 'oci://127.0.0.1:1', name: --debug, version: 1.0.0}}",
        "{name: web, chart: {repo: 'oci://127.0.0.1:1', name: web, version: --debug}}",
    ] {
        w.addons(&format!("- {addon}"));
        w.bctl("template").fails().says("blueprint.yaml:8");
    }
    assert_eq!(helm.take(), [""; 0]);
}
