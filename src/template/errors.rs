//! A template's errors, told in terms of the user's file.

use minijinja::{Error, ErrorKind};

use super::functions;
use super::nesting::FUEL;
use super::run::{Missing, with_frame};
use super::syntax::place;
use super::var::Var;
use crate::error::{Diagnostic, Span};

pub(super) fn explain(error: &Error, text: &str, span: &Span) -> Diagnostic {
    let detail = error.detail().unwrap_or_default();
    let culprit = error
        .range()
        .and_then(|range| text.get(range))
        .unwrap_or(text);
    let diagnostic = match error.kind() {
        ErrorKind::UndefinedError => undefined(detail, culprit),
        ErrorKind::OutOfFuel => Diagnostic::new(format!("the template takes more than {} steps", *FUEL)),
        ErrorKind::UnknownFilter | ErrorKind::UnknownFunction => {
            let name = detail.trim_start_matches("filter ").split(' ').next().unwrap_or_default();
            Diagnostic::new(format!("unknown function `{name}`")).suggest(name, functions::names())
        }
        ErrorKind::SyntaxError if culprit == "." => Diagnostic::new(format!("invalid template: {detail}"))
            .hint("this is not a Go template: `.Values.x` is `vars.x`, and `.Release.Namespace` is `addon.namespace`"),
        ErrorKind::SyntaxError => Diagnostic::new(format!("invalid template: {detail}"))
            .hint("functions take brackets, as in `vars.name | trunc(63)`; `${{ '${{' }}` writes a literal `${{`"),
        kind if detail.is_empty() => Diagnostic::new(format!("the template failed: {kind}")),
        _ => Diagnostic::new(detail),
    };
    diagnostic.at(&place(text, span, error.range()))
}

fn undefined(detail: &str, culprit: &str) -> Diagnostic {
    let named = detail.split('`').nth(1);
    let missing = with_frame(|frame| frame.missing.take()).flatten();
    let fault = |name: &str| Diagnostic::new(format!("`{name}` is not defined"));
    match (named, missing) {
        (None, Some(Missing::Variable(name))) => {
            Diagnostic::new(format!("the environment variable `{name}` is not set")).hint(format!(
                "set it, or give a default: `env(\"{name}\", \"...\")`"
            ))
        }
        (_, Some(Missing::Key { name, among }))
            if named.is_none_or(|named| named.contains(&name) || named.ends_with("[...]")) =>
        {
            let among = among.downcast_object_ref::<Var>();
            fault(named.filter(|named| named.contains(&name)).unwrap_or(&name))
                .suggest(&name, among.into_iter().flat_map(Var::names))
                .hint("if it is optional, add `| default(...)`")
        }
        (Some("addon"), _) => {
            fault("addon").hint("it is known in an addon's values and patches, but not in vars")
        }
        (Some(name), _) if name.starts_with("env.") => {
            fault(name).hint("an environment variable is written `env(\"NAME\")`")
        }
        (Some(name), _) if !name.contains(['.', '[']) => fault(name).hint(format!(
            "a var is written `vars.{name}`, and a string needs quotes"
        )),
        (name, _) => fault(name.unwrap_or(culprit)),
    }
}
