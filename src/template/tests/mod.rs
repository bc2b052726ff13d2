mod functions;
mod templates;

use serde_json::Value;

pub use functions::cases;

use super::*;
use crate::error::{Diagnostic, Source, Span};
use crate::redact::Secrets;
use crate::yaml::{self, Duplicates, Node};

pub fn function_names() -> impl Iterator<Item = &'static str> {
    super::functions::names()
}

pub fn node(text: &str) -> Node {
    let source = Source::new("f.yaml", text);
    yaml::load(&source, Duplicates::Error).unwrap().remove(0)
}

pub fn scope_of(vars: Vars) -> Scope {
    let cluster = ClusterFacts {
        name: "prod".into(),
        labels: [("env".into(), "live".into())].into(),
        ..ClusterFacts::default()
    };
    Scope::new(vars, cluster, &Secrets::default()).for_addon("web", "shop")
}

pub fn scope(layers: &[&str]) -> Scope {
    let mut vars = Vars::default();
    layers
        .iter()
        .for_each(|layer| vars.add(&node(layer)).unwrap());
    scope_of(vars)
}

/// The result of one bare expression, however awkward it would be to write in YAML.
pub fn expression(scope: &Scope, expression: &str) -> Result<Node, Diagnostic> {
    let text = format!("${{{{ {expression} }}}}");
    let span = Span::whole(&Source::new("f.yaml", &text));
    scope.render(&Node::scalar(yaml::Scalar::plain(&text), &span))
}

fn rendered(scope: &Scope, text: &str) -> Value {
    let result = scope.render(&node(text));
    result.unwrap_or_else(|fault| panic!("{fault}")).to_value()
}
