//! Where two trees differ.

use std::collections::BTreeSet;

use json_patch::jsonptr::{PointerBuf, Token};
use serde_json::Value;

/// The outermost places at which two trees differ. Key order does not count, nor `1` against `1.0`.
pub fn differing(a: &Value, b: &Value) -> BTreeSet<PointerBuf> {
    let mut places = BTreeSet::new();
    collect(a, b, &mut PointerBuf::new(), &mut places);
    places
}

fn collect(a: &Value, b: &Value, at: &mut PointerBuf, places: &mut BTreeSet<PointerBuf>) {
    let mut descend = |token: Token<'_>, a: &Value, b: &Value| {
        at.push_back(token);
        collect(a, b, at, places);
        at.pop_back();
    };
    match (a, b) {
        _ if a == b => {}
        (Value::Object(left), Value::Object(right)) => {
            let keys = left
                .keys()
                .chain(right.keys().filter(|key| !left.contains_key(*key)));
            keys.for_each(|key| descend(key.into(), &a[key], &b[key]));
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            (0..left.len()).for_each(|index| descend(index.into(), &a[index], &b[index]));
        }
        (Value::Number(a), Value::Number(b)) if a.as_f64() == b.as_f64() => {}
        _ => places.extend([at.clone()]),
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
        let places = Vec::from_iter(differing(&a, &b));
        assert_eq!(places, ["/a~1b/1", "/gone", "/list", "/new"]);
    }
}
