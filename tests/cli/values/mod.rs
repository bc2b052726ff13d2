//! Layers, templates, sources and clusters, judged by what the chart gets to see.

mod clusters;
mod command;
mod examples;
mod oracle;
mod sources;
mod stores;
mod traps;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

/// A chart whose one ConfigMap holds all its values.
fn mirror_chart<'w>(w: &'w World, name: &str, defaults: &str) -> Chart<'w> {
    w.chart(name).values(defaults).template(
        "values.yaml",
        "
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: {{ .Release.Name }}
        data:
          values: {{ toJson .Values | b64enc }}
        ",
    )
}

/// The values in a mirror chart's ConfigMap.
fn mirrored(config_map: &Value) -> Value {
    let json = BASE64_STANDARD.decode(config_map["data"]["values"].as_str().unwrap());
    serde_json::from_slice(&json.unwrap()).unwrap()
}

/// The values that the mirror chart of each addon sees.
fn seen(command: Cmd<'_>) -> Vec<Value> {
    let documents = command.ok().documents();
    let config_maps = documents
        .iter()
        .filter(|object| object["kind"] == "ConfigMap");
    config_maps.map(mirrored).collect()
}
