//! A template's errors, told in terms of the user's file.

use std::ops::Range;
use std::sync::LazyLock;

use minijinja::{Error, ErrorKind, Value};
use regex::Regex;

use super::engine::FUEL;
use super::run::{Missing, with_frame};
use crate::values::functions;
use crate::yaml::{Diagnostic, Placement, Span};

/// Stops the running template with a fault that minijinja's own error could not carry.
pub(super) fn raise(fault: Diagnostic) -> Error {
    with_frame(|frame| {
        frame.fault.get_or_insert(fault);
    });
    ErrorKind::InvalidOperation.into()
}

/// The error that an invalid value stands for.
pub(super) fn inside(value: &Value) -> Error {
    Error::new(ErrorKind::InvalidOperation, value.to_string())
}

/// A pattern for the start of an expression that can only be meant for bctl.
pub(super) const OUR_NAMES: &str = r"vars[.\[]|cluster\.(?:name|labels|annotations)|addon\.name";

/// Refuses `{{ vars.x }}`, which would otherwise reach the cluster as it is.
pub(super) fn check_dollars(text: &str, span: &Span) -> Result<(), Diagnostic> {
    static TAGS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(&format!(
            r"(?s)\$\{{%[-+ ]*raw.*?(?:endraw|$)|\$\{{\{{.*?(?:\}}\}}|$)|(\{{\{{[- ]*(?:{OUR_NAMES}))"
        ))
        .ok()
    });
    let bare = |(at, _)| !text[..at].ends_with('$');
    let ours = ["vars", "cluster.", "addon."]
        .iter()
        .any(|name| text.contains(name));
    if !ours || !text.match_indices("{{").any(bare) {
        return Ok(());
    }
    match TAGS.iter().flat_map(|tags| tags.captures_iter(text)).find_map(|tag| tag.get(1)) {
        Some(slip) => Err(Diagnostic::new("this expression has no `$` before its `{{`")
            .at(&place(text, span, Some(slip.range())))
            .hint("write `${{ ... }}`; if it is meant for another tool, put it between `${% raw %}` and `${% endraw %}`")),
        None => Ok(()),
    }
}

/// minijinja compiles `a + b + c` and `elif` by recursion, so a long chain would overflow the stack.
pub(super) fn check_chains(text: &str, span: &Span) -> Result<(), Diagnostic> {
    const MAX_LINKS: usize = 500;
    if text.len() < MAX_LINKS {
        return Ok(());
    }
    let inside = |open, close| {
        text.split(open)
            .skip(1)
            .filter_map(move |rest| Some(rest.split_once(close)?.0))
    };
    let operators = |tag: &str| {
        let words = tag
            .split_whitespace()
            .filter(|word| matches!(*word, "and" | "or" | "if" | "is"));
        words.count()
            + tag
                .matches(['.', '|', '~', '+', '-', '*', '/', '%', '(', '['])
                .count()
    };
    let branches = inside("${%", "%}")
        .filter(|tag| tag.contains("elif"))
        .count();
    let mut tags = inside("${{", "}}").chain(inside("${%", "%}"));
    if branches > MAX_LINKS || tags.any(|tag| operators(tag) > MAX_LINKS) {
        let message = format!("the template chains more than {MAX_LINKS} operators or `elif`s");
        return Err(Diagnostic::new(message)
            .at(span)
            .hint("move parts of it into vars"));
    }
    Ok(())
}

fn place(text: &str, span: &Span, range: Option<Range<usize>>) -> Span {
    range.map_or_else(
        || span.clone(),
        |range| Placement::new(text, span).span(range),
    )
}

pub(super) fn explain(error: &Error, text: &str, span: &Span) -> Diagnostic {
    let detail = error.detail().unwrap_or_default();
    let culprit = error
        .range()
        .and_then(|range| text.get(range))
        .unwrap_or(text);
    let diagnostic = match error.kind() {
        ErrorKind::UndefinedError => undefined(detail, culprit),
        ErrorKind::OutOfFuel => Diagnostic::new(format!("the template takes more than {FUEL} steps")),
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
            fault(named.filter(|named| named.contains(&name)).unwrap_or(&name))
                .suggest(&name, among.names())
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
