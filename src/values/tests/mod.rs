mod fuzz;
mod layers;
mod secrecy;

use serde_json::Value;

use super::*;
use crate::error::Diagnostic;
use crate::template::tests::{expression, node, scope, scope_of};
use crate::template::{Scope, Vars};
use crate::yaml::{self, Duplicates, Node};

fn layers(scope: &Scope, chart: &str) -> Result<Layers, Diagnostic> {
    layers_of(scope, &node(chart))
}

/// Adds each of the fields of a `chart:`, in the order written.
fn layers_of(scope: &Scope, chart: &Node) -> Result<Layers, Diagnostic> {
    let mut layers = Layers::new(scope.secrets());
    for (field, value) in chart.entries() {
        match field.key().trim_end_matches(char::is_numeric) {
            "values" => layers.add_values(scope, value)?,
            "templatedValues" => layers.add_templated(scope, value)?,
            "valuesPatch" => layers.add_patch(scope, value)?,
            _ => layers.set(&Assignment::parse(
                value.text().unwrap_or_default(),
                &value.span,
            )?),
        }
    }
    Ok(layers)
}
