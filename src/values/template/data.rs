//! A template's values as data: nodes, JSON and text.

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};

use super::run::{self, with_frame};
use super::{Var, any_scalar, as_key, faults};
use crate::yaml::{Diagnostic, MAX_DEPTH, Node, Scalar, Span};

/// Roughly the memory that a key or value takes, apart from its text.
const NODE_BYTES: usize = 128;

/// Counts a new node against the limits on output.
pub(super) fn paid_for(node: Node, depth: usize) -> Result<Node, Error> {
    check_depth(depth)?;
    run::spend(NODE_BYTES + node.text().map_or(0, str::len)).map_err(faults::raise)?;
    Ok(node)
}

fn check_depth(depth: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        let message = format!("the result nests deeper than {MAX_DEPTH} levels");
        return Err(faults::raise(Diagnostic::new(message)));
    }
    Ok(())
}

/// A value as a node. The parts that are whole vars keep their secrecy.
pub(super) fn to_node(value: &Value, span: &Span, depth: usize) -> Result<Node, Error> {
    check_depth(depth)?;
    if let Some(var) = value.downcast_object::<Var>() {
        return var.to_node(span, depth);
    }
    let child = |value: &Value| to_node(value, span, depth + 1);
    let node = match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            let items = value.try_iter()?.checked().map(|item| child(&item?));
            Node::list(items.collect::<Result<Vec<_>, _>>()?, span)
        }
        ValueKind::Map => {
            let mut entries = Vec::new();
            for key in value.try_iter()? {
                let name = as_key(child(&key)?).map_err(faults::raise)?;
                entries.push((name, child(&value.get_item(&key)?)?));
            }
            Node::map(entries, span)
        }
        _ => scalar(value, span)?,
    };
    paid_for(node, depth)
}

fn scalar(value: &Value, span: &Span) -> Result<Node, Error> {
    let plain = |text: &str| Node::scalar(Scalar::plain(text), span);
    let refuse = |reason| Err(Error::new(ErrorKind::InvalidOperation, reason));
    match (value.kind(), value.as_str()) {
        (ValueKind::Undefined, _) => Err(ErrorKind::UndefinedError.into()),
        (ValueKind::None, _) => Ok(plain("null")),
        (ValueKind::Bool, _) => Ok(plain(if value.is_true() { "true" } else { "false" })),
        (ValueKind::Number, _) => match plain(&value.to_string()) {
            number if number.as_str().is_none() => Ok(Node::from_value(&number.to_value(), span)),
            _ => refuse("the result is infinite or not a number"),
        },
        (_, Some(text)) => Ok(Node::string(text, span)),
        (ValueKind::Invalid, _) => Err(faults::inside(value)),
        _ => refuse("the result is not data; a function needs `()` to be called"),
    }
}

/// A scalar as text: `true`, not `yes` or `True`.
pub(super) fn scalar_text(scalar: &Scalar) -> String {
    scalar
        .as_str()
        .map_or_else(|| scalar.value().to_string(), str::to_owned)
}

/// A node as text. A list or map is JSON.
pub(super) fn node_text(node: &Node) -> String {
    node.as_scalar()
        .map_or_else(|| node.to_value().to_string(), scalar_text)
}

/// A value as a node that a function goes on to change, so that its secrets count as read.
fn read_whole(value: &Value) -> Result<Node, Error> {
    let (node, parts) = run::collecting_secrets(|| to_node(value, &Span::default(), 0));
    let node = node?;
    if any_scalar(&node, &|leaf| leaf.span.is_secret()) {
        with_frame(|frame| frame.secrecy.read_derived(&node_text(&node), parts.into()));
    }
    Ok(node)
}

/// A value as JSON.
pub(in crate::values) fn to_json(value: &Value) -> Result<serde_json::Value, Error> {
    read_whole(value).map(|node| node.to_value())
}

/// A value as the text that stands for it inside a string.
pub(in crate::values) fn text_of(value: &Value) -> Result<String, Error> {
    match value.as_str() {
        Some(text) => Ok(text.to_owned()),
        None => read_whole(value).map(|node| node_text(&node)),
    }
}
