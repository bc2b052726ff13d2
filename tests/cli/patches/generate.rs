//! Seeded objects, and patches for them that avoid the differences listed in docs/patches.md.

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// The structure of a part of an object.
pub enum Shape {
    Text,
    Number,
    Image,
    Fields(&'static [(&'static str, Shape)]),
    /// A list that is merged by this key.
    Keyed(&'static str, &'static Shape),
    /// A list that is merged by this key and `protocol`.
    Ports(&'static str),
    /// A list that is replaced whole.
    Atomic(&'static Shape),
    /// A list of words that is merged.
    Set,
}
use Shape::*;

const WORDS: [&str; 8] = [
    "a",
    "b",
    "on",
    "0644",
    "1e3",
    "two\nlines\n",
    "x: y #z",
    "é ~/",
];
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
pub const IMAGES: [&str; 3] = ["app", "r.test/app", "r.test:5000/team/db"];

const TEXTS: Shape = Fields(&[("a", Text), ("b", Text), ("c.test/d", Text)]);
const CONTAINER: Shape = Fields(&[
    ("image", Image),
    ("args", Atomic(&Text)),
    ("env", Keyed("name", &Fields(&[("value", Text)]))),
    ("ports", Ports("containerPort")),
    (
        "volumeMounts",
        Keyed("mountPath", &Fields(&[("name", Text)])),
    ),
    (
        "resources",
        Fields(&[("limits", TEXTS), ("requests", TEXTS)]),
    ),
]);
const POD: Shape = Fields(&[
    ("containers", Keyed("name", &CONTAINER)),
    ("initContainers", Keyed("name", &CONTAINER)),
    (
        "volumes",
        Keyed("name", &Fields(&[("secret", TEXTS), ("configMap", TEXTS)])),
    ),
    (
        "hostAliases",
        Keyed("ip", &Fields(&[("hostnames", Atomic(&Text))])),
    ),
    ("tolerations", Atomic(&TEXTS)),
    ("nodeSelector", TEXTS),
]);
const WORKLOAD: Shape = Fields(&[
    ("replicas", Number),
    (
        "template",
        Fields(&[("metadata", Fields(&[("finalizers", Set)])), ("spec", POD)]),
    ),
]);
const PORT: Shape = Fields(&[("name", Text), ("nodePort", Number)]);

/// An `apiVersion`, a kind and the shape of its `spec`.
pub static KINDS: [(&str, &str, Shape); 6] = [
    ("apps/v1", "Deployment", WORKLOAD),
    ("apps/v1", "StatefulSet", WORKLOAD),
    (
        "batch/v1",
        "CronJob",
        Fields(&[("jobTemplate", Fields(&[("spec", WORKLOAD)]))]),
    ),
    ("v1", "Pod", POD),
    (
        "v1",
        "Service",
        Fields(&[("ports", Ports("port")), ("selector", TEXTS)]),
    ),
    (
        "example.test/v1",
        "Widget",
        Fields(&[
            ("containers", Atomic(&CONTAINER)),
            ("size", Number),
            ("more", TEXTS),
        ]),
    ),
];

pub struct Generator {
    pub rng: Rng,
    /// Whether every port has a protocol, or none has.
    protocols: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            protocols: !seed.is_multiple_of(3),
        }
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    pub fn one_in(&mut self, n: u8) -> bool {
        self.rng.u8(..n) == 0
    }

    fn some_of<T>(&mut self, mut options: Vec<T>) -> Vec<T> {
        self.rng.shuffle(&mut options);
        options.truncate(self.rng.usize(..4));
        options
    }

    /// The keys of a few items of a merged list, and the shape of the rest of each.
    fn keys(&mut self, list: &Shape) -> (Vec<Value>, &'static Shape) {
        let (keys, item) = match *list {
            Keyed(key, item) => (NAMES.map(|name| json!({key: name})), item),
            Ports(key) if self.protocols => {
                let ports = [(53, "TCP"), (53, "UDP"), (80, "TCP"), (443, "UDP")];
                (
                    ports.map(|(port, protocol)| json!({key: port, "protocol": protocol})),
                    &PORT,
                )
            }
            Ports(key) => ([53, 80, 443, 8080].map(|port| json!({key: port})), &PORT),
            _ => unreachable!("not a list with keys"),
        };
        (self.some_of(keys.into()), item)
    }

    pub fn value(&mut self, shape: &Shape) -> Value {
        match shape {
            Text => self.pick(&WORDS).into(),
            Number => self.rng.u8(..).into(),
            Image => [
                self.pick(&IMAGES),
                self.pick(&["", ":1.0", "@sha256:aa", ":2@sha256:bb"]),
            ]
            .concat()
            .into(),
            Fields(fields) => {
                let mut map = Map::new();
                for (name, shape) in *fields {
                    if !self.one_in(6) {
                        map.insert(name.to_string(), self.value(shape));
                    }
                }
                map.into()
            }
            Keyed(..) | Ports(_) => {
                let (keys, item) = self.keys(shape);
                keys.into_iter()
                    .map(|key| joined(key, self.value(item)))
                    .collect()
            }
            Atomic(item) => (0..self.rng.u8(..3)).map(|_| self.value(item)).collect(),
            Set => self.some_of(NAMES.into()).into(),
        }
    }

    /// A strategic merge patch for `old`. Only where `old` is sure to be there does it use `$patch` on a list.
    pub fn patch(&mut self, shape: &Shape, old: &Value) -> Value {
        match shape {
            Fields(fields) => {
                let mut map = Map::new();
                for (name, shape) in *fields {
                    let is_map = matches!(shape, Fields(_));
                    let patch = match self.rng.u8(..20) {
                        0..4 => continue,
                        4 => Value::Null,
                        5 if is_map => json!({"$patch": "delete"}),
                        6 if is_map => joined(json!({"$patch": "replace"}), self.value(shape)),
                        _ => self.patch(shape, &old[name]),
                    };
                    map.insert(name.to_string(), patch);
                }
                map.into()
            }
            Keyed(..) | Ports(_) if old.is_array() && self.one_in(8) => {
                let directive = json!({"$patch": self.pick(&["replace", "delete"])});
                [directive]
                    .into_iter()
                    .chain(self.value(shape).as_array().unwrap().clone())
                    .collect()
            }
            Keyed(..) | Ports(_) => {
                let (keys, item) = self.keys(shape);
                let patch_item = |key: Value| {
                    let found = old
                        .as_array()
                        .into_iter()
                        .flatten()
                        .find(|old| joined((*old).clone(), key.clone()) == **old);
                    let patch = if self.one_in(4) {
                        json!({"$patch": "delete"})
                    } else {
                        self.patch(item, found.unwrap_or(&Value::Null))
                    };
                    joined(key, patch)
                };
                keys.into_iter().map(patch_item).collect()
            }
            _ => self.value(shape),
        }
    }

    /// A JSON patch operation that can be done on the object's `spec`.
    pub fn operation(&mut self, object: &Value) -> Value {
        let (path, found) = self.place(object);
        // A map, since kustomize looks for names inside the items of lists that it knows.
        let value = self.value(&TEXTS);
        let (op, last) = match found {
            Value::Array(items) if items.is_empty() => {
                ("add", self.pick(&["-", "0", "-1"]).to_owned())
            }
            Value::Array(items) => {
                let length = items.len() as isize;
                (
                    self.pick(&["add", "replace", "remove"]),
                    self.rng.isize(-length..length).to_string(),
                )
            }
            Value::Object(_) => (
                self.pick(&["add", "replace"]),
                self.pick(&["a", "new~1key~0"]).to_owned(),
            ),
            _ => {
                let op = self.pick(&["move", "copy", "test", "remove"]);
                return match op {
                    "move" | "copy" => json!({"op": op, "from": path, "path": "/moved"}),
                    _ => json!({"op": op, "path": path, "value": found}),
                };
            }
        };
        json!({"op": op, "path": format!("{path}/{last}"), "value": value})
    }

    fn place<'a>(&mut self, object: &'a Value) -> (String, &'a Value) {
        let (mut path, mut at) = ("/spec".to_owned(), &object["spec"]);
        loop {
            let children: Vec<_> = match at {
                Value::Object(map) => map
                    .iter()
                    .map(|(key, child)| (key.replace('/', "~1"), child))
                    .collect(),
                Value::Array(items) => items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| (index.to_string(), item))
                    .collect(),
                _ => Vec::new(),
            };
            if children.is_empty() || self.one_in(5) {
                return (path, at);
            }
            let (segment, child) = self.pick(&children);
            (path, at) = (format!("{path}/{segment}"), child);
        }
    }
}

/// One map with the fields of two.
pub fn joined(mut first: Value, second: Value) -> Value {
    let Value::Object(second) = second else {
        unreachable!("not a map")
    };
    first.as_object_mut().unwrap().extend(second);
    first
}
