//! A template's values as data: nodes, JSON and text.

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};

use super::nodes::{as_key, has_secret, node_text};
use super::run::{self, charge_for, check_depth, failure, with_frame};
use super::var::Var;
use crate::error::Span;
use crate::yaml::{Node, Scalar};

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
                let name = as_key(child(&key)?).map_err(run::raise)?;
                entries.push((name, child(&value.get_item(&key)?)?));
            }
            Node::map(entries, span)
        }
        _ => scalar(value, span)?,
    };
    charge_for(node, depth)
}

fn scalar(value: &Value, span: &Span) -> Result<Node, Error> {
    let plain = |text: &str| Node::scalar(Scalar::plain(text), span);
    let refuse = |reason: &str| Err(failure(reason.to_owned()));
    match (value.kind(), value.as_str()) {
        (ValueKind::Undefined, _) => Err(ErrorKind::UndefinedError.into()),
        (ValueKind::None, _) => Ok(plain("null")),
        (ValueKind::Bool, _) => Ok(plain(if value.is_true() { "true" } else { "false" })),
        (ValueKind::Number, _) => match plain(&value.to_string()) {
            number if number.as_str().is_none() => Ok(Node::from_value(&number.to_value(), span)),
            _ => refuse("the result is infinite or not a number"),
        },
        (_, Some(text)) => Ok(Node::string(text, span)),
        (ValueKind::Invalid, _) => refuse(&value.to_string()),
        _ => refuse("the result is not data; a function needs `()` to be called"),
    }
}

/// A value as a node that a function goes on to change, so that its secrets count as read.
fn read_whole(value: &Value) -> Result<Node, Error> {
    let (node, parts) = run::collecting_secrets(|| to_node(value, &Span::default(), 0));
    let node = node?;
    if has_secret(&node) {
        with_frame(|frame| frame.secrecy.read_derived(&node_text(&node), parts.into()));
    }
    Ok(node)
}

pub(super) fn to_json(value: &Value) -> Result<serde_json::Value, Error> {
    read_whole(value).map(|node| node.to_value())
}

pub(super) fn text_of(value: &Value) -> Result<String, Error> {
    match value.as_str() {
        Some(text) => Ok(text.to_owned()),
        None => read_whole(value).map(|node| node_text(&node)),
    }
}
