//! Reads who last wrote each field of a live object. Whoever changes a field takes it over.

use serde_json::{Map, Value};

use super::Difference;

/// The field sets that a manager holds on a live object.
pub fn owned_fields<'a>(live: &'a Value, manager: &'a str) -> impl Iterator<Item = &'a Value> {
    let entries = live["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    entries
        .filter(move |entry| entry["manager"] == manager)
        .map(|entry| &entry["fieldsV1"])
}

/// The keys that a manifest sets, down to its scalars and lists. `None` if it sets nothing.
pub fn outline(manifest: &Value) -> Option<Value> {
    match manifest {
        Value::Object(fields) => {
            let set = fields.iter().filter(|(key, _)| *key != "caBundle");
            let set = Map::from_iter(set.filter_map(|(key, it)| Some((key.clone(), outline(it)?))));
            (!set.is_empty()).then(|| set.into())
        }
        Value::Null | Value::Bool(false) => None,
        _ if manifest == "" || manifest.as_array().is_some_and(Vec::is_empty) => None,
        _ => Some(1.into()),
    }
}

/// Whether `manager` holds every field of an outline.
pub fn holds_all(live: &Value, manager: &str, outline: &Value) -> bool {
    fn holds(sets: &[&Value], outline: &Value) -> bool {
        let fields = outline.as_object().into_iter().flatten();
        fields
            .filter(|(_, field)| !field.is_null())
            .all(|(key, field)| {
                let below =
                    Vec::from_iter(sets.iter().filter_map(|set| set.get(format!("f:{key}"))));
                !below.is_empty() && holds(&below, field)
            })
    }
    holds(&Vec::from_iter(owned_fields(live, manager)), outline)
}

/// Whether a field has differed ever since `manager` wrote it, so that the server or a webhook made it so.
pub fn is_as_written(live: &Value, manager: &str, difference: &Difference) -> bool {
    let is_lost_item = difference.place.count() != difference.live_place.count();
    let entries = live["metadata"]["managedFields"].as_array();
    let mut holders = entries
        .into_iter()
        .flatten()
        .filter(|entry| covers(&entry["fieldsV1"], live, difference))
        .peekable();
    let is_untouched = live["metadata"]["generation"] == 1
        && difference.place.as_str().starts_with("/spec/")
        && owned_fields(live, manager).any(|set| set.get("f:spec").is_some());
    // Nobody holds what the server allocates, such as the cluster IP that an empty string asks for.
    let is_accounted_for =
        holders.peek().is_some() || (difference.wanted == "" && difference.live.is_some());
    is_untouched
        || (!is_lost_item && is_accounted_for && holders.all(|it| it["manager"] == manager))
}

fn covers(mut set: &Value, mut live: &Value, difference: &Difference) -> bool {
    for segment in difference.live_place.tokens() {
        let Some(members) = set.as_object() else {
            return false;
        };
        // Some lists and maps are held only as a whole. A map that lost its keys looks the same.
        if members.is_empty() {
            return live.is_array() || difference.live.is_some();
        }
        (set, live) = match (live, segment.encoded().parse::<usize>()) {
            (Value::Array(_), Ok(index)) => {
                let member = members.iter().find(|(name, _)| names(name, &live[index]));
                (member.map_or(&Value::Null, |(_, set)| set), &live[index])
            }
            _ => {
                let key = segment.decoded();
                (&set[format!("f:{key}")], &live[&*key])
            }
        };
    }
    set.is_object()
}

/// Whether a member such as `k:{"name":"app"}` stands for this item.
fn names(member: &str, item: &Value) -> bool {
    let keys = member.strip_prefix("k:");
    let keys = keys.and_then(|keys| serde_json::from_str::<Map<String, Value>>(keys).ok());
    keys.is_some_and(|keys| keys.iter().all(|(key, value)| item[key] == *value))
}

#[cfg(test)]
mod tests {

    use serde_json::json;

    use super::*;
    use crate::object::{Apis, Object, differences};

    #[test]
    fn tells_what_the_server_did_from_what_a_person_did() {
        let wanted = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {
            "containers": [{"name": "app", "image": "a", "workingDir": "/a", "args": ["x"]}, {"name": "lost"}],
        }});
        let holding = |manager, fields| json!({"manager": manager, "fieldsV1": {"f:spec": {"f:containers": {r#"k:{"name":"app"}"#: fields}}}});
        let live = json!({
            "metadata": {"managedFields": [
                holding("helm", json!({"f:image": {}})),
                holding("kubectl", json!({"f:workingDir": {}})),
            ]},
            "spec": {"containers": [{"name": "proxy"}, {"name": "app", "image": "mirror/a", "workingDir": "/b"}]},
        });
        let mut found = differences(&Object::new(wanted, "ns", &Apis::default()).unwrap(), &live);
        found.retain(|difference| !is_as_written(&live, "helm", difference));
        assert_eq!(
            Vec::from_iter(found.iter().map(|it| &it.field["spec.containers".len()..])),
            ["[app].workingDir", "[app].args", "[lost]"]
        );
    }
}
