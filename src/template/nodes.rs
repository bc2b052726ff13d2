//! Rebuilding YAML trees, and spelling their scalars.

use indexmap::IndexMap;

use crate::error::Diagnostic;
use crate::yaml::{Kind, Node, Scalar};

/// Rebuilds a tree with each scalar, keys included, replaced.
pub fn map_scalars(
    node: &Node,
    replace: &impl Fn(&Node) -> Result<Node, Diagnostic>,
) -> Result<Node, Diagnostic> {
    match &node.kind {
        Kind::Scalar(_) => replace(node),
        Kind::List(items) => {
            let items = items.iter().map(|item| map_scalars(item, replace));
            Ok(Node::list(
                items.collect::<Result<Vec<_>, _>>()?,
                &node.span,
            ))
        }
        Kind::Map(entries) => {
            let mut replaced = IndexMap::with_capacity(entries.len());
            for (key, value) in entries.iter() {
                let key = as_key(replace(key)?)?;
                replaced.insert(key.key().into_owned(), (key, map_scalars(value, replace)?));
            }
            Ok(Node::map(replaced.into_values(), &node.span))
        }
    }
}

pub(super) fn as_key(key: Node) -> Result<Node, Diagnostic> {
    if key.as_scalar().is_none() || key.is_null() {
        return Err(key.mismatch("a string for a key"));
    }
    Ok(key)
}

/// Rebuilds a tree with each scalar that is not a key replaced.
pub(super) fn map_values(node: &Node, replace: &mut impl FnMut(&Node) -> Node) -> Node {
    match &node.kind {
        Kind::Scalar(_) => replace(node),
        Kind::List(items) => Node::list(
            items.iter().map(|item| map_values(item, replace)),
            &node.span,
        ),
        Kind::Map(entries) => {
            let entry = |(key, value): &(Node, Node)| (key.clone(), map_values(value, replace));
            Node::map(entries.iter().map(entry), &node.span)
        }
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

pub(super) fn has_secret(node: &Node) -> bool {
    let is_secret = |it: &Node| it.as_scalar().is_some() && it.span.is_secret();
    node.find(&is_secret).is_some()
}
