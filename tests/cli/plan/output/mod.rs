//! What plan, apply, status and images print.

mod formats;
mod images;
mod status;
mod streams;

use crate::support::*;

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
