//! What plan, apply, status and images print.

mod formats;
mod images;
mod status;
mod streams;

use crate::support::*;

/// Snapshots an output, without what differs from run to run.
#[track_caller]
fn assert_snapshot(name: &str, output: &Output<'_>) {
    let filters = vec![
        (r"\b[0-9a-f]{24}\b", "<plan id>"),
        (r"\b\d+\.\ds\b", "<time>"),
        (r"\d{4}-\d\d-\d\dT[\d:]{8}Z", "<when>"),
    ];
    insta::with_settings!({filters => filters, prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, output.snapshot());
    });
}

/// A world whose blueprint has one addon, `web`: a ConfigMap with `config` as its data.
fn one_addon(config: Value) -> World {
    let w = World::new(HELM_4);
    w.config_chart("web");
    w.write("config.json", &json!({"config": config}).to_string());
    w.addons(
        "
        - name: web
          namespace: <ns>
          chart: {path: charts/web, valuesFrom: [{file: config.json, template: false}]}
        ",
    );
    w
}
