//! Reads and writes the annotations of a manifest.

use serde_json::{Map, Value};

pub(super) fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    object["metadata"]["annotations"].get(key)
}

/// The map in `parent[key]`, made if it is absent or null.
pub(super) fn map_at<'a>(parent: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    let child = parent.as_object_mut()?.entry(key).or_insert(Value::Null);
    if child.is_null() {
        *child = Value::Object(Map::new());
    }
    child.is_object().then_some(child)
}

pub(super) fn annotations_mut(object: &mut Value) -> Option<&mut Map<String, Value>> {
    map_at(map_at(object, "metadata")?, "annotations")?.as_object_mut()
}

pub(super) fn drop_empty_annotations(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata")
        && metadata
            .get("annotations")
            .and_then(Value::as_object)
            .is_some_and(Map::is_empty)
    {
        metadata.shift_remove("annotations");
    }
}
