//! `kind: List`, which Helm takes apart.

use serde_json::Value;

use super::id::Head;

pub fn is_list(value: &Value) -> bool {
    let is_items = |items: &Value| items.is_array() || items.is_null();
    Head::of(value).kind.ends_with("List") && value.get("items").is_some_and(is_items)
}

/// The objects in a document: itself, or the items of a List at any depth.
pub fn flatten(mut document: Value) -> Vec<Value> {
    if !is_list(&document) {
        return Vec::from_iter((!document.is_null()).then_some(document));
    }
    let Value::Array(items) = document["items"].take() else {
        return Vec::new();
    };
    let head = Head::of(&document);
    let item_kind = head.kind.trim_end_matches("List");
    let typed = items.into_iter().map(|mut item| {
        // The items of a typed list, such as a RoleList, may leave their type out.
        if let Some(fields) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
            fields
                .entry("apiVersion")
                .or_insert(head.api_version.into());
            fields.entry("kind").or_insert(item_kind.into());
        }
        item
    });
    typed.flat_map(flatten).collect()
}
