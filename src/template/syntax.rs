//! What shows in a template's text before it runs: whether it is one, and the usual mistakes.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Diagnostic, Span};
use crate::yaml::{Node, Placement};

/// Whether a key or string of the tree holds `${{` or `${%`.
pub fn has_templates(node: &Node) -> bool {
    node.find(&|it| it.text().is_some_and(is_template))
        .is_some()
}

pub fn is_template(text: &str) -> bool {
    text.contains("${{") || text.contains("${%")
}

/// Whether a scalar is a template, or might be meant as one.
pub(super) fn has_braces(scalar: &Node) -> bool {
    scalar
        .text()
        .is_some_and(|text| text.contains("{{") || text.contains("${%"))
}

/// A template that yields exactly `text`. Other tools' braces need no escape, and get none.
pub fn escape(text: &str) -> Cow<'_, str> {
    static OPENINGS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(&format!(r"(\$\{{[{{%])|(\{{\{{)([- ]*(?:{OUR_NAMES}))")).ok());
    match &*OPENINGS {
        Some(openings) => openings.replace_all(text, "$${{ '${1}${2}' }}${3}"),
        None => text.into(),
    }
}

/// A pattern for the start of an expression that can only be meant for bctl.
const OUR_NAMES: &str = r"vars[.\[]|cluster\.(?:name|labels|annotations)|addon\.name";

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
        Some(tag) => Err(Diagnostic::new("this expression has no `$` before its `{{`")
            .at(&place(text, span, Some(tag.range())))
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

/// Where a range of the template `text` stands in its file.
pub(super) fn place(text: &str, span: &Span, range: Option<Range<usize>>) -> Span {
    range.map_or_else(
        || span.clone(),
        |range| Placement::new(text, span).span(range),
    )
}
