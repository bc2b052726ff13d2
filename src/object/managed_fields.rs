//! Reads who last wrote each field of a live object. Whoever changes a field takes it over.

use serde_json::{Map, Value};

use super::{Difference, HELM_MANAGER};

const FLUX_MANAGER: &str = "helm-controller";
/// How the managers of Argo CD begin.
const ARGO_CD: &str = "argocd";
/// How the managers begin through which people edit objects. The last three are what the server calls a browser, a
/// client with no name, and whoever wrote before it kept track.
const BY_HAND: [&str; 10] = [
    "kubectl",
    "k9s",
    "oc-",
    "kubecolor",
    "dashboard",
    "headlamp",
    "node-fetch",
    "Mozilla",
    "unknown",
    "before-first-apply",
];

/// The field manager that last wrote a field.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldWriter {
    pub manager: String,
    /// When it last changed any field of the object.
    pub time: Option<String>,
}

impl FieldWriter {
    pub fn is_helm(&self) -> bool {
        self.manager == HELM_MANAGER
    }

    pub fn is_controller(&self) -> bool {
        is_controller(&self.manager)
    }
}

/// Whether it is neither a person's tool, nor one that applies charts.
pub fn is_controller(manager: &str) -> bool {
    !matches!(manager, HELM_MANAGER | FLUX_MANAGER | "bctl" | "oc")
        && !BY_HAND
            .iter()
            .chain([&ARGO_CD])
            .any(|it| manager.starts_with(it))
}

pub fn is_written_by_argo_cd(live: &Value) -> bool {
    entries(live).any(|it| {
        it["manager"]
            .as_str()
            .is_some_and(|it| it.starts_with(ARGO_CD))
    })
}

/// Of those who share a field, a controller counts first, and Helm last.
pub(super) fn writer_of(live: &Value, difference: &Difference) -> Option<FieldWriter> {
    let writer = |entry: &Value| {
        Some(FieldWriter {
            manager: entry["manager"].as_str()?.into(),
            time: entry["time"].as_str().map(String::from),
        })
    };
    let holders = entries(live)
        .filter(|it| !difference.is_lost_item() && covers(&it["fieldsV1"], live, difference));
    holders
        .filter_map(writer)
        .max_by_key(|it| (it.is_controller(), !it.is_helm()))
}

/// The object's `managedFields` with Flux's given to Helm, if Flux has any. A field that both hold would
/// outlast the chart version that drops it.
pub fn flux_handed_to_helm(live: &Value) -> Option<Vec<Value>> {
    let (flux, mut all): (Vec<_>, Vec<_>) = entries(live)
        .cloned()
        .partition(|it| it["manager"] == FLUX_MANAGER);
    flux.first()?;
    for mut entry in flux {
        entry["manager"] = HELM_MANAGER.into();
        add_entry(&mut all, entry);
    }
    Some(all)
}

pub(super) fn entries(live: &Value) -> impl Iterator<Item = &Value> {
    live["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten()
}

/// The object's `managedFields`, each in the API version that it was read in.
pub fn in_served_version(live: &Value) -> Vec<Value> {
    let mut all = Vec::<Value>::new();
    for mut entry in entries(live).cloned() {
        entry["apiVersion"] = live["apiVersion"].clone();
        add_entry(&mut all, entry);
    }
    all
}

/// The server keeps only one of two entries with the same identity.
fn add_entry(all: &mut Vec<Value>, entry: Value) {
    let keys = ["manager", "operation", "apiVersion", "subresource"];
    match all
        .iter_mut()
        .find(|it| keys.iter().all(|key| it[key] == entry[key]))
    {
        Some(twin) => json_patch::merge(&mut twin["fieldsV1"], &entry["fieldsV1"]),
        None => all.push(entry),
    }
}

/// The field sets that a manager holds on a live object.
pub fn owned_fields<'a>(live: &'a Value, manager: &'a str) -> impl Iterator<Item = &'a Value> {
    entries(live)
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

/// Whether a live object's metadata shows that only Helm has written to the `spec` of this manifest.
pub fn has_helms_spec(live: &Value, manifest: &Value) -> bool {
    holds_all(
        live,
        HELM_MANAGER,
        &serde_json::json!({"spec": outline(&manifest["spec"])}),
    )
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

/// Whether a field has differed ever since Helm wrote it, so that the server or a webhook made it so.
pub fn is_as_written(live: &Value, difference: &Difference) -> bool {
    let is_untouched = live["metadata"]["generation"] == 1
        && difference.place.as_str().starts_with("/spec/")
        && owned_fields(live, HELM_MANAGER).any(|set| set.get("f:spec").is_some());
    // Nobody holds what the server allocates, such as the cluster IP that an empty string asks for.
    let is_allocated = difference.wanted == "" && difference.live.is_some();
    is_untouched
        || difference
            .writer
            .as_ref()
            .map_or(is_allocated, FieldWriter::is_helm)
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
pub(super) fn names(member: &str, item: &Value) -> bool {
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
        found.retain(|difference| !is_as_written(&live, difference));
        assert_eq!(
            Vec::from_iter(found.iter().map(|it| &it.field["spec.containers".len()..])),
            ["[app].workingDir", "[app].args", "[lost]"]
        );
    }
}
