//! Editing the nodes of a blueprint before they are read as types.

use crate::error::Span;
use crate::yaml::Node;

pub fn take(map: &mut Node, key: &str) -> Option<Node> {
    let value = map.get(key)?.clone();
    let rest = map.entries().iter().filter(|(name, _)| name.key() != key);
    *map = Node::map(rest.cloned(), &map.span);
    Some(value)
}

/// Sets a key of a map. A key that is there keeps its place.
pub fn put(map: &mut Node, key: &str, value: Node) {
    let mut entries = map.entries().to_vec();
    match entries.iter_mut().find(|(name, _)| name.key() == key) {
        Some(entry) => entry.1 = value,
        None => entries.push((Node::string(key, &value.span), value)),
    }
    *map = Node::map(entries, &map.span);
}

/// The tree without the entry or item that is written at `span`, if there is one.
pub fn prune(node: &Node, span: &Span) -> Option<Node> {
    let is_it = |node: &Node| node.span.range() == span.range();
    for (at, (key, value)) in node.entries().iter().enumerate() {
        let pruned = prune(value, span);
        if pruned.is_some() || is_it(key) || is_it(value) {
            let mut entries = node.entries().to_vec();
            entries.splice(at..=at, pruned.map(|value| (key.clone(), value)));
            return Some(Node::map(entries, &node.span));
        }
    }
    for (at, item) in node.items().iter().enumerate() {
        let pruned = prune(item, span);
        if pruned.is_some() || is_it(item) {
            let mut items = node.items().to_vec();
            items.splice(at..=at, pruned);
            return Some(Node::list(items, &node.span));
        }
    }
    None
}
