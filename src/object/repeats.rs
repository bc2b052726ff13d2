//! Lists that have two items with one key. A server-side apply refuses them, and a patch merges them wrongly.

use serde_json::Value;

use super::live_diff::are_twins;
use super::{Object, Schema, str_of};

impl Object {
    pub fn has_repeats(&self) -> bool {
        let mut has_any = false;
        repeats(&self.value, self.schema(), "", "", &mut |_, _| {
            has_any = true
        });
        has_any
    }

    /// Without the items that a later one makes pointless. It shares this one's memory if there are none.
    #[must_use]
    pub fn without_repeats(&self) -> Self {
        let mut pointless = Vec::new();
        repeats(
            &self.value,
            self.schema(),
            "",
            "",
            &mut |place, is_pointless| pointless.extend(is_pointless.then_some(place)),
        );
        let mut copy = self.clone();
        for (list, index) in pointless.into_iter().rev() {
            if let Some(Value::Array(items)) = copy.value_mut().pointer_mut(&list) {
                items.remove(index);
            }
        }
        copy
    }

    /// Whether, as a hook, it is one that Helm may fail to send.
    pub fn needs_plain_create(&self) -> bool {
        self.value["metadata"]["generateName"].is_string() || self.has_repeats()
    }
}

/// Calls `found` with the list and index of each item that has a later twin, and with whether it can go.
fn repeats(
    node: &Value,
    schema: Schema,
    name: &str,
    at: &str,
    found: &mut impl FnMut((String, usize), bool),
) {
    match node {
        _ if !schema.has_merged_lists() => {}
        Value::Object(fields) => {
            for (key, field) in fields {
                repeats(field, schema.field(key), key, &format!("{at}/{key}"), found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let later = &items[index + 1..];
                let is_twin = |keys: &[&str], it: &Value| {
                    if keys.is_empty() {
                        it == item
                    } else {
                        are_twins(keys, it, item)
                    }
                };
                if let Some(twin) = schema
                    .keys
                    .and_then(|keys| later.iter().position(|it| is_twin(keys, it)))
                {
                    // A variable counts for those after it that refer to it.
                    let reference = format!("$({})", str_of(&item["name"]));
                    let is_read = later[..=twin]
                        .iter()
                        .any(|it| str_of(&it["value"]).contains(&reference));
                    found(
                        (at.to_owned(), index),
                        !is_read && (name == "env" || later[twin] == *item),
                    );
                }
                repeats(item, schema, name, &format!("{at}/{index}"), found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(container: Value) -> Object {
        let value = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [container]}});
        Object::new(value, "default", &Default::default()).unwrap()
    }

    #[test]
    fn only_what_changes_nothing_is_dropped() {
        let env = |pairs: &[(&str, &str)]| {
            pod(
                json!({"env": Value::from_iter(pairs.iter().map(|(name, value)| json!({"name": name, "value": value})))}),
            )
        };
        let thrice = env(&[("A", "1"), ("B", "2"), ("A", "3"), ("A", "4")]).without_repeats();
        assert_eq!(thrice.value, env(&[("B", "2"), ("A", "4")]).value);

        let ports = |second| pod(json!({"ports": [{"containerPort": 53, "name": "dns"}, second]}));
        assert!(!ports(json!({"containerPort": 53, "protocol": "UDP"})).has_repeats());
        assert!(
            !ports(json!({"containerPort": 53, "name": "dns"}))
                .without_repeats()
                .has_repeats()
        );
        for needed in [
            env(&[("A", "1"), ("A", "$(A):2")]),
            env(&[("A", "1"), ("B", "$(A)"), ("A", "2")]),
            ports(json!({"containerPort": 53, "name": "other"})),
        ] {
            assert!(needed.without_repeats().has_repeats(), "{}", needed.value);
        }
    }
}
