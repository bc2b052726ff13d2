mod functions;
mod fuzz;
mod layers;
mod secrecy;
mod templates;

use serde_json::Value;

use super::*;
use crate::yaml::{self, Diagnostic, Duplicates, Node, Source};

fn node(text: &str) -> Node {
    let source = Source::new("f.yaml", text);
    yaml::load(&source, Duplicates::Error).unwrap().remove(0)
}

fn scope_of(vars: Vars) -> Scope {
    let cluster = ClusterFacts {
        name: "prod".into(),
        labels: [("env".into(), "live".into())].into(),
        ..ClusterFacts::default()
    };
    Scope::new(vars, cluster).for_addon("web", "shop")
}

/// A scope with layers of vars.
fn scope(layers: &[&str]) -> Scope {
    let mut vars = Vars::default();
    layers
        .iter()
        .for_each(|layer| vars.add(&node(layer)).unwrap());
    scope_of(vars)
}

fn layers(scope: &Scope, chart: &str) -> Result<Layers, Diagnostic> {
    layers_of(scope, &node(chart))
}

/// Adds each of the fields of a `chart:`, in the order written.
fn layers_of(scope: &Scope, chart: &Node) -> Result<Layers, Diagnostic> {
    let mut layers = Layers::default();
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

/// The result of one bare expression, however awkward it would be to write in YAML.
fn expression(scope: &Scope, expression: &str) -> Result<Node, Diagnostic> {
    let text = format!("${{{{ {expression} }}}}");
    let span = yaml::Span::whole(&Source::new("f.yaml", &text));
    scope.render(&Node::scalar(yaml::Scalar::plain(&text), &span))
}

fn rendered(scope: &Scope, text: &str) -> Value {
    scope
        .render(&node(text))
        .unwrap_or_else(|fault| panic!("{fault}"))
        .to_value()
}
