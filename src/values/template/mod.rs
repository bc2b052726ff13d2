//! Templates on parsed keys and strings. What an expression yields is data, never YAML text.

mod data;
mod engine;
mod escape;
mod faults;
mod run;
mod secrecy;
mod var;
mod whole_text;

use indexmap::IndexMap;

pub(super) use data::{text_of, to_json};
pub(super) use engine::FUEL;
pub use escape::escape;
pub(super) use run::{Missing, with_frame};
pub(super) use var::Var;
pub(super) use whole_text::render_documents;

use self::engine::Piece;
use super::Scope;
use crate::secret::MIN_SECRET_BYTES;
use crate::yaml::{Diagnostic, Kind, Node, Style};

/// Whether a key or string of the tree holds `${{` or `${%`.
pub fn has_templates(node: &Node) -> bool {
    any_scalar(node, &|scalar| scalar.text().is_some_and(is_template))
}

/// Whether the text holds an expression or a block.
pub fn is_template(text: &str) -> bool {
    text.contains("${{") || text.contains("${%")
}

fn any_scalar(node: &Node, test: &impl Fn(&Node) -> bool) -> bool {
    match &node.kind {
        Kind::Scalar(_) => test(node),
        Kind::List(items) => items.iter().any(|item| any_scalar(item, test)),
        Kind::Map(entries) => entries
            .iter()
            .any(|(key, value)| test(key) || any_scalar(value, test)),
    }
}

/// Whether a scalar is a template, or might be meant as one.
fn has_braces(scalar: &Node) -> bool {
    scalar
        .text()
        .is_some_and(|text| text.contains("{{") || text.contains("${%"))
}

pub(super) fn render_tree(scope: &Scope, node: &Node) -> Result<Node, Diagnostic> {
    if !any_scalar(node, &has_braces) {
        return Ok(node.clone());
    }
    run::publishing_secrets(|| map_scalars(node, &|scalar| render_scalar(scope, scalar)))
}

/// Rebuilds a tree with each scalar, keys included, replaced.
fn map_scalars(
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

fn as_key(key: Node) -> Result<Node, Diagnostic> {
    if key.as_scalar().is_none() || key.is_null() {
        return Err(key.mismatch("a string for a key"));
    }
    Ok(key)
}

fn render_scalar(scope: &Scope, node: &Node) -> Result<Node, Diagnostic> {
    let Some(text) = node.as_str().filter(|_| has_braces(node)) else {
        return Ok(node.clone());
    };
    faults::check_dollars(text, &node.span)?;
    if !is_template(text) {
        return Ok(node.clone());
    }
    let pieces = engine::evaluate(scope, text, &node.span)?;
    join(
        node,
        &pieces,
        text.starts_with("${{") && text.ends_with("}}"),
    )
}

/// What a scalar becomes: the value itself if it is one bare expression, and otherwise a string.
fn join(scalar: &Node, pieces: &[Piece<'_>], may_keep_type: bool) -> Result<Node, Diagnostic> {
    let bare = scalar
        .as_scalar()
        .is_some_and(|scalar| scalar.style() == Style::Plain);
    if let [Piece::Value(only)] = pieces
        && bare
        && may_keep_type
    {
        return map_scalars(&only.node, &|leaf| {
            let span = scalar.span.with_secrecy(leaf.span.is_secret());
            Ok(Node {
                span,
                kind: leaf.kind.clone(),
            })
        })
        .map(|node| match node.kind {
            Kind::Scalar(_) => node,
            kind => Node {
                kind,
                span: scalar.span.clone(),
            },
        });
    }
    let text: String = pieces.iter().map(Piece::text).collect();
    let (mut offset, mut secret, mut line_end) = (0, scalar.span.is_secret(), 0);
    for piece in pieces {
        secret |= piece.is_secret();
        // A secret that is too short to search for can still be found by the line around it.
        if piece.is_secret() && piece.text().len() < MIN_SECRET_BYTES && offset >= line_end {
            let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
            line_end = text[offset..]
                .find('\n')
                .map_or(text.len(), |newline| offset + newline);
            run::found_secrets([text[start..line_end].into()]);
        }
        offset += piece.text().len();
    }
    Ok(Node::string(&text, &scalar.span.with_secrecy(secret)))
}

/// Rebuilds a tree with each scalar that is not a key replaced.
fn map_values(node: &Node, replace: &impl Fn(&Node) -> Node) -> Node {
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
