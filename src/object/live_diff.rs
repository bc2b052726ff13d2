//! Holds a live object against the fields that its manifest sets.

use json_patch::jsonptr::PointerBuf;
use serde_json::Value;

use super::managed_fields::{FieldWriter, writer_of};
use super::schema::merge_keys;
use super::{Object, quantity};

/// Below these keys are quantities, which the server or a controller may rewrite.
const QUANTITY_KEYS: [&str; 8] = [
    "resources",
    "hard",
    "capacity",
    "limits",
    "overhead",
    "sizeLimit",
    "divisor",
    "metrics",
];
/// Maps of users' text, in which an empty string is stored.
const TEXT_MAPS: [&str; 3] = ["data", "labels", "annotations"];
/// Flags that are on when they are left out, so that losing a `false` matters.
const ON_BY_DEFAULT: [&str; 4] = [
    "allowPrivilegeEscalation",
    "automountServiceAccountToken",
    "enableServiceLinks",
    "hostUsers",
];

/// One field that is not as the manifest sets it.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    /// For people: `spec.containers[app].image`.
    pub field: String,
    pub wanted: Value,
    /// `None` if the field is gone.
    pub live: Option<Value>,
    /// The pointer in the manifest.
    pub place: PointerBuf,
    /// The pointer in the live object, whose lists may be in another order. For a lost item, that of its list.
    pub live_place: PointerBuf,
    /// Who gave it its live value.
    pub writer: Option<FieldWriter>,
}

impl Difference {
    fn at(trail: &[Segment<'_>], wanted: &Value, found: Option<&Value>, live: &Value) -> Self {
        let at = places(trail);
        let mut difference = Self {
            field: at.field,
            wanted: wanted.clone(),
            live: found.cloned(),
            place: at.place,
            live_place: at.live_place,
            writer: None,
        };
        difference.writer = writer_of(live, &difference);
        difference
    }

    /// Whether a whole item is gone from a list that has keys.
    pub fn is_lost_item(&self) -> bool {
        self.place.count() != self.live_place.count()
    }

    /// Whether anyone but Helm gave it its live value.
    pub fn is_foreign(&self) -> bool {
        self.writer.as_ref().is_some_and(|it| !it.is_helm())
    }
}

/// Defaults, added fields and other spellings of the same value do not count.
pub fn differences(object: &Object, live: &Value) -> Vec<Difference> {
    let (comparison, mut found) = (Comparison::new(object), Vec::new());
    let mut compare = |trail: &[Segment<'_>], wanted: &Value, twin: Option<&Value>| {
        if !comparison.is_same(trail, wanted, twin) {
            found.push(Difference::at(trail, wanted, twin, live));
        }
    };
    comparison.visit(&object.value, Some(live), &mut Vec::new(), &mut compare);
    found
}

/// The lists and maps that a manifest ships empty or null, and that someone else has filled. They are no
/// differences, but applying the manifest could empty them.
pub fn filled(object: &Object, live: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    let mut compare = |trail: &[Segment<'_>], wanted: &Value, twin: Option<&Value>| {
        // Labels and annotations are shared, and nothing empties them.
        if is_hollow(wanted)
            && !twin.is_none_or(is_hollow)
            && keys_of(trail).all(|it| it != "metadata")
        {
            found.push(Difference::at(trail, wanted, twin, live));
        }
    };
    Comparison::new(object).visit(&object.value, Some(live), &mut Vec::new(), &mut compare);
    found.retain(Difference::is_foreign);
    found
}

/// Null, or a list or map with nothing in it.
pub(super) fn is_hollow(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => value.is_null(),
    }
}

/// The pointers in `live` to what `abandoned` added and `wanted` does not set, last first, ready for removal.
/// What a controller also holds is left to it.
pub fn leftovers(abandoned: &Object, wanted: &Value, whole: &Value) -> Vec<PointerBuf> {
    let comparison = Comparison::new(abandoned);
    let mut unset = Vec::new();
    comparison.visit(
        &abandoned.value,
        Some(wanted),
        &mut Vec::new(),
        &mut |trail, value, twin| {
            unset.extend((twin.is_none() && !value.is_null()).then(|| places(trail).place));
        },
    );
    let mut found = Vec::new();
    comparison.visit(
        &abandoned.value,
        Some(whole),
        &mut Vec::new(),
        &mut |trail, value, live| {
            let writer = || Difference::at(trail, value, live, whole).writer;
            let outermost =
                (1..=trail.len()).find(|depth| unset.contains(&places(&trail[..*depth]).place));
            if let Some(depth) = outermost.filter(|_| live == Some(value))
                && !writer().is_some_and(|it| it.is_controller())
            {
                // Others have entries in such a map too, as Helm has among the annotations.
                let is_shared =
                    matches!(trail[depth - 1], Segment::Key(key) if TEXT_MAPS.contains(&key));
                found.push(
                    places(&trail[..(depth + usize::from(is_shared)).min(trail.len())]).live_place,
                );
            }
        },
    );
    // The server would fill the field in again from its deprecated twin.
    let accounts = found
        .iter()
        .filter_map(|it| PointerBuf::parse(it.as_str().strip_suffix("Name")?).ok());
    let accounts = accounts.filter(|it| {
        it.as_str().ends_with("/spec/serviceAccount")
            && it.resolve(whole).is_ok()
            && it.resolve(wanted).is_err()
    });
    found.extend(Vec::from_iter(accounts));
    found.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
    found.dedup();
    found
}

#[derive(Clone, Copy)]
enum Segment<'a> {
    Key(&'a str),
    Item {
        index: usize,
        live_index: Option<usize>,
        name: Option<&'a Value>,
    },
}

struct Comparison<'a> {
    object: &'a Object,
    /// A built-in kind drops empty values when it is stored. A custom resource keeps them.
    is_built_in: bool,
}

impl<'a> Comparison<'a> {
    fn new(object: &'a Object) -> Self {
        let group = &object.id.group;
        Self {
            object,
            is_built_in: !group.contains('.') || group.ends_with(".k8s.io"),
        }
    }

    /// Calls `leaf` wherever the two trees can be taken apart no further.
    fn visit(
        &self,
        wanted: &'a Value,
        live: Option<&Value>,
        trail: &mut Vec<Segment<'a>>,
        leaf: &mut impl FnMut(&[Segment<'a>], &Value, Option<&Value>),
    ) {
        let mut children = Vec::new();
        match (wanted, live.filter(|live| !live.is_null())) {
            (Value::Object(fields), Some(Value::Object(live))) if !fields.is_empty() => {
                let set = fields.iter().filter(|(key, _)| !is_servers(trail, key));
                children.extend(set.map(|(key, field)| (Segment::Key(key), field, live.get(key))));
            }
            (Value::Array(items), Some(Value::Array(live_items))) if !items.is_empty() => {
                let keys = merge_keys(
                    self.object.api_version(),
                    &self.object.id.kind,
                    &Vec::from_iter(keys_of(trail)),
                );
                if keys.is_empty() && items.len() != live_items.len() {
                    return leaf(trail, wanted, live);
                }
                for (index, item) in items.iter().enumerate() {
                    let is_twin = |other: &Value| are_twins(keys, item, other);
                    let live_index = match keys {
                        [] => Some(index),
                        // Of two items with one key, the later one counts.
                        _ if items[index + 1..].iter().any(is_twin) => continue,
                        _ => live_items.iter().rposition(is_twin),
                    };
                    let name = keys.first().and_then(|key| item.get(key));
                    children.push((
                        Segment::Item {
                            index,
                            live_index,
                            name,
                        },
                        item,
                        live_index.map(|at| &live_items[at]),
                    ));
                }
            }
            (_, live) => leaf(trail, wanted, live),
        }
        for (segment, wanted, live) in children {
            trail.push(segment);
            self.visit(wanted, live, trail, leaf);
            trail.pop();
        }
    }

    fn is_same(&self, trail: &[Segment<'_>], wanted: &Value, live: Option<&Value>) -> bool {
        let is_users_text = keys_of(trail).any(|key| TEXT_MAPS.contains(&key));
        let is_typed = self.is_built_in && !is_users_text;
        match (wanted, live) {
            (_, None) => is_empty(keys_of(trail).last().unwrap_or_default(), wanted, is_typed),
            (Value::Null, _) | (Value::Object(_), Some(Value::Object(_))) => true,
            (Value::Array(items), Some(Value::Array(_))) => items.is_empty(),
            (Value::Number(a), Some(Value::Number(b))) if a.as_f64() == b.as_f64() => true,
            // The server fills these in.
            (Value::Number(port), _)
                if is_typed
                    && port.as_i64() == Some(0)
                    && keys_of(trail).last() == Some("nodePort") =>
            {
                true
            }
            (_, Some(live)) => {
                wanted == live
                    || (!is_users_text
                        && keys_of(trail).any(|key| QUANTITY_KEYS.contains(&key))
                        && quantity::are_equal(wanted, live))
            }
        }
    }
}

/// Fields that identify an object, or that only the server writes.
fn is_servers(trail: &[Segment<'_>], key: &str) -> bool {
    match trail {
        [] => matches!(key, "apiVersion" | "kind" | "status"),
        [Segment::Key("metadata")] => !matches!(key, "labels" | "annotations"),
        _ => false,
    }
}

fn is_empty(key: &str, value: &Value, zero_is_empty: bool) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields
            .iter()
            .all(|(key, field)| is_empty(key, field, zero_is_empty)),
        _ if ON_BY_DEFAULT.contains(&key) => false,
        _ => zero_is_empty && (value == "" || value == false || value == 0),
    }
}

/// Whether two items of a list with these merge keys stand for the same.
pub(super) fn are_twins(keys: &[&str], a: &Value, b: &Value) -> bool {
    keys.iter()
        .all(|key| key_value(a, key) == key_value(b, key))
}

/// The protocol is the one merge key with a default.
fn key_value<'a>(item: &'a Value, key: &str) -> Option<&'a Value> {
    item.get(key)
        .filter(|value| !(value.is_null() || (key == "protocol" && *value == "TCP")))
}

fn keys_of<'a>(trail: &[Segment<'a>]) -> impl Iterator<Item = &'a str> {
    trail.iter().filter_map(|segment| match segment {
        Segment::Key(key) => Some(*key),
        Segment::Item { .. } => None,
    })
}

#[derive(Default)]
struct Places {
    field: String,
    place: PointerBuf,
    live_place: PointerBuf,
}

fn places(trail: &[Segment<'_>]) -> Places {
    let mut at = Places::default();
    for segment in trail {
        match segment {
            Segment::Key(key) => {
                at.field += &if at.field.is_empty() {
                    (*key).to_owned()
                } else {
                    format!(".{key}")
                };
                at.place.push_back(*key);
                at.live_place.push_back(*key);
            }
            Segment::Item {
                index,
                live_index,
                name,
            } => {
                let name = name.map_or_else(
                    || index.to_string(),
                    |name| name.as_str().map_or_else(|| name.to_string(), String::from),
                );
                at.field += &format!("[{name}]");
                at.place.push_back(*index);
                live_index
                    .iter()
                    .for_each(|index| at.live_place.push_back(*index));
            }
        }
    }
    at
}

#[cfg(test)]
mod tests {

    use serde_json::json;

    use super::*;
    use crate::object::Apis;

    fn pod(container: Value) -> Object {
        let value = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": container}});
        Object::new(value, "ns", &Apis::default()).unwrap()
    }

    fn fields(wanted: Value, live: Value) -> Vec<String> {
        differences(&pod(wanted), &pod(live).value)
            .into_iter()
            .map(|difference| difference.field)
            .collect()
    }

    #[test]
    fn what_the_server_does_is_no_difference() {
        let wanted = json!([{
            "name": "app", "tty": false, "args": [], "securityContext": {},
            "env": [{"name": "A", "value": "old"}, {"name": "A", "value": ""}],
            "ports": [{"containerPort": 53}],
            "resources": {"limits": {"cpu": 0.5}},
        }]);
        let live = json!([{"name": "sidecar"}, {
            "name": "app", "imagePullPolicy": "Always",
            "env": [{"name": "A"}],
            "ports": [{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53, "protocol": "TCP"}],
            "resources": {"limits": {"cpu": "500m"}},
        }]);
        assert_eq!(fields(wanted, live), [""; 0]);
    }

    #[test]
    fn changed_and_lost_fields_are_named() {
        let wanted = json!([{"name": "app", "image": "a", "args": ["x"], "env": [{"name": "N", "value": "1"}, {"name": "B"}]}]);
        let live = json!([{"name": "app", "image": "b", "args": ["x", "y"], "env": [{"name": "N", "value": "1.0"}]}]);
        let expected = ["image", "args", "env[N].value", "env[B]"]
            .map(|field| format!("spec.containers[app].{field}"));
        assert_eq!(fields(wanted, live), expected);
    }

    #[test]
    fn leftovers_spare_the_annotations_of_others() {
        let with = |annotations| {
            let mut object = pod(json!([]));
            object.value_mut()["metadata"]["annotations"] = annotations;
            object
        };
        let live = with(json!({"old": "1", "theirs": "2"})).value;
        assert_eq!(
            leftovers(&with(json!({"old": "1"})), &pod(json!([])).value, &live),
            ["/metadata/annotations/old"]
        );
    }

    #[test]
    fn leftovers_are_what_only_the_abandoned_revision_set() {
        let abandoned = pod(
            json!([{"name": "app", "tty": true, "workingDir": "/a", "env": [{"name": "A"}, {"name": "BAD"}]}]),
        );
        let wanted = pod(json!([{"name": "app", "env": [{"name": "A"}]}]));
        let live = pod(
            json!([{"name": "app", "tty": true, "workingDir": "/mine", "env": [{"name": "BAD"}, {"name": "A"}]}]),
        );
        assert_eq!(
            leftovers(&abandoned, &wanted.value, &live.value),
            ["/spec/containers/0/env/0", "/spec/containers/0/tty"]
        );
    }
}
