//! Keeps a template from nesting values without end, which minijinja compares, prints and frees by recursion.
//!
//! Only a `namespace()` can be changed once it is made, and nothing sees that happen. So the text must show that none
//! can come to hold itself, and a template with `set` runs on a stack that its fuel cannot fill.

use std::sync::LazyLock;

use minijinja::value::{ValueKind, ValueOrKwargs};
use minijinja::{Error, Value};
use regex::Regex;
use rustix::process::{Resource, getrlimit};

use super::run::with_frame;
use super::var::Var;
use crate::error::{Diagnostic, Span};
use crate::yaml::MAX_DEPTH;

/// A level takes two steps, and up to 1,400 bytes to print. Only what is used of a stack takes memory.
const STACK_BYTES_PER_STEP: u64 = 768;

/// The steps that a template may take, where 64 bytes of text count as one. Their stack takes address space, which `ulimit -v` may ration.
pub(super) static FUEL: LazyLock<u64> = LazyLock::new(|| {
    let address_space = getrlimit(Resource::As).current.unwrap_or(u64::MAX);
    (address_space / 16 / STACK_BYTES_PER_STEP).min(1_000_000)
});

pub(super) fn with_deep_stack<T>(text: &str, work: impl FnOnce() -> T) -> T {
    if !(text.contains("${%") && (text.contains("set") || text.contains("macro"))) {
        return work();
    }
    let size = (*FUEL * STACK_BYTES_PER_STEP) as usize;
    stacker::maybe_grow(size / 2, size, work)
}

/// A namespace that is assigned to must have one name, and be used only through its fields.
pub(super) fn check_namespaces(text: &str, span: &Span) -> Result<(), Diagnostic> {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        let string = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;
        [
            &format!(r"(?s)\$\{{%[-+ ]*raw.*?endraw|\$\{{%/\*.*?\*/%\}}|\$\{{%((?:{string}|.)*?)%\}}|\$\{{\{{((?:{string}|\{{[^{{}}]*\}}|.)*?)\}}\}}"),
            &format!("(?s){string}"),
            r"^[-+\s]*set\s+([^=|]*)",
            // A whole path, and what follows it.
            r"(\.\s*)?\b(\w+)((?:\s*\.\s*\w+)*)\s*(\(|\[|=\s*namespace\s*\(\s*(?:\)|\w+\s*=))?",
        ]
        .map(|it| Regex::new(it).expect("a valid pattern"))
    });
    if !text.contains("namespace") || !text.contains("set") {
        return Ok(());
    }
    let [tag, string, assignment, path] = &*PATTERNS;
    let tags = tag
        .captures_iter(text)
        .filter_map(|it| it.get(1).or(it.get(2)));
    let tags = Vec::from_iter(tags.map(|it| string.replace_all(it.as_str(), "0")));
    let targets = tags.iter().filter_map(|it| assignment.captures(it)?.get(1));
    for target in targets
        .flat_map(|it| path.captures_iter(it.as_str()))
        .filter(|it| !it[3].is_empty())
    {
        let uses = tags.iter().flat_map(|it| path.captures_iter(it));
        let mut uses = uses.filter(|it| it.get(1).is_none() && it[2] == target[2]);
        let is_safe = |found: regex::Captures| match (
            found[3].matches('.').count(),
            found.get(4).map(|it| it.as_str()),
        ) {
            (0, next) => next.is_some_and(|it| it != "("),
            (fields, next) => fields > 1 || next != Some("("),
        };
        if target[3].matches('.').count() > 1 || !uses.all(is_safe) {
            let name = &target[2];
            let fault = Diagnostic::new(format!("`{name}` could come to hold itself")).at(span);
            return Err(fault.hint(format!("make it with `set {name} = namespace(KEY=...)`, and use only its fields, as in `{name}.KEY`")));
        }
    }
    Ok(())
}

/// minijinja's own, noted for [`check_depth`].
pub(super) fn namespace(fields: Option<ValueOrKwargs>) -> Result<Value, Error> {
    let namespace = minijinja::functions::namespace(fields)?;
    with_frame(|frame| frame.namespaces.push(namespace.clone()));
    Ok(namespace)
}

/// For the end of a template, whether or not it used what it built.
pub(super) fn check_depth(span: &Span) -> Result<(), Diagnostic> {
    let namespaces = with_frame(|frame| std::mem::take(&mut frame.namespaces)).unwrap_or_default();
    let mut left = Vec::from_iter(namespaces.into_iter().map(|it| (it, 0)));
    // Parts may be shared, so that there is far more to look at than was built.
    let mut allowance = *FUEL as usize;
    while let Some((value, depth)) = left.pop() {
        if depth > MAX_DEPTH {
            return Err(
                Diagnostic::new(format!("a value nests deeper than {MAX_DEPTH} levels")).at(span),
            );
        }
        let is_built = matches!(value.kind(), ValueKind::Seq | ValueKind::Map)
            && value.downcast_object_ref::<Var>().is_none();
        let items = is_built
            .then(|| value.try_iter().ok())
            .flatten()
            .into_iter()
            .flatten();
        let child = |it: Value| match value.kind() {
            ValueKind::Map => value.get_item(&it).unwrap_or_default(),
            _ => it,
        };
        let known = left.len();
        left.extend(items.take(allowance).map(|it| (child(it), depth + 1)));
        allowance -= left.len() - known;
    }
    Ok(())
}
