//! Gives an object a form that Helm can send, and that means the same.

use serde_json::{Value, json};

use super::Rollout;
use crate::object::{Object, holder, is_volume};

pub(super) fn sendable(rollout: Rollout<'_>, object: Object, live: Option<&Value>) -> Object {
    let base = rollout.from.first();
    let earlier = base.and_then(|base| base.objects.iter().find(|it| it.id == object.id));
    let applied = base
        .zip(earlier)
        .map(|(base, earlier)| base.as_applied(earlier));
    let has_same_spec = |it: &Object| it.value["spec"] == object.value["spec"];
    // Once a stored manifest has the server's fields, a patch would take them off again.
    let is_replaced =
        rollout.options.force || applied.is_some_and(|it| holder(&it.value).is_some());
    match live {
        Some(live)
            if is_replaced
                && (is_volume(&object.id)
                    || (object.is("batch", "Job") && earlier.is_some_and(has_same_spec))) =>
        {
            onto_live(&object, earlier, live)
        }
        // Dropping a repeat would restart pods that have no other reason to.
        Some(_) if applied.is_some_and(|it| has_same_spec(it) && it.has_repeats()) => object,
        // The server stores no empty map, and then takes one for a change of this immutable field.
        _ if object.is("storage.k8s.io", "StorageClass")
            && object.value["parameters"] == json!({}) =>
        {
            object.merged(&json!({"parameters": null}))
        }
        _ => object.without_repeats(),
    }
}

/// Replacing a claim or a Job with its manifest fails on the immutable fields that the server has filled in.
fn onto_live(object: &Object, earlier: Option<&Object>, live: &Value) -> Object {
    let metadata = Value::from_iter(
        ["labels", "annotations", "finalizers", "ownerReferences"]
            .map(|key| (key, live["metadata"][key].clone())),
    );
    let mut patch = object.patch_from(earlier.unwrap_or(object));
    if !is_volume(&object.id) {
        patch["spec"] = json!({});
    }
    // Others have entries in these too.
    for section in ["labels", "annotations"] {
        if !patch["metadata"][section].is_object() {
            let dropped = earlier
                .into_iter()
                .filter_map(|it| it.value["metadata"][section].as_object())
                .flatten();
            patch["metadata"][section] = dropped.map(|(key, _)| (key, Value::Null)).collect();
        }
    }
    Object::named(object.id.clone())
        .merged(&json!({"metadata": metadata, "spec": live["spec"]}))
        .merged(&patch)
}
