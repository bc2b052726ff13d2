//! Places in objects, as JSON pointers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::patch::ObjectId;
use crate::yaml::pointer::escape;

/// Some fields of some objects.
pub type Fields = BTreeMap<ObjectId, BTreeSet<String>>;

/// Whether `place` is `outer`, or lies below it.
pub fn is_under(place: &str, outer: &str) -> bool {
    place
        .strip_prefix(outer)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The outermost places at which two trees differ. Key order does not count, nor `1` against `1.0`.
pub fn differing(a: &Value, b: &Value) -> BTreeSet<String> {
    let mut places = BTreeSet::new();
    if a != b {
        collect(a, b, "", &mut places);
    }
    places
}

fn collect(a: &Value, b: &Value, at: &str, places: &mut BTreeSet<String>) {
    let mut descend = |segment: &str, a: &Value, b: &Value| {
        if a != b {
            collect(a, b, &format!("{at}/{}", escape(segment)), places);
        }
    };
    match (a, b) {
        (Value::Object(left), Value::Object(right)) => {
            let keys = left
                .keys()
                .chain(right.keys().filter(|key| !left.contains_key(*key)));
            keys.for_each(|key| descend(key, &a[key], &b[key]));
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            left.iter()
                .zip(right)
                .enumerate()
                .for_each(|(index, (a, b))| descend(&index.to_string(), a, b));
        }
        (Value::Number(a), Value::Number(b)) if a.as_f64() == b.as_f64() => {}
        _ => places.extend([at.to_owned()]),
    }
}

/// Visits each node with its pointer, parents first.
pub fn walk<'a>(tree: &'a Value, visit: &mut impl FnMut(&str, &'a Value)) {
    fn below<'a>(node: &'a Value, at: &str, visit: &mut impl FnMut(&str, &'a Value)) {
        visit(at, node);
        match node {
            Value::Object(map) => map
                .iter()
                .for_each(|(key, child)| below(child, &format!("{at}/{}", escape(key)), visit)),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(index, child)| below(child, &format!("{at}/{index}"), visit)),
            _ => {}
        }
    }
    below(tree, "", visit);
}

/// The text of a string or a number.
pub fn text_of(scalar: &Value) -> Option<String> {
    match scalar {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_changed_added_and_dropped_places() {
        let a = json!({"same": 1, "a/b": [1, 2], "gone": {"x": 1}, "list": [1]});
        let b = json!({"list": [1, 2], "new": 0, "a/b": [1, 3], "same": 1.0});
        assert_eq!(
            Vec::from_iter(differing(&a, &b)),
            ["/a~1b/1", "/gone", "/list", "/new"]
        );
    }
}
