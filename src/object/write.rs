//! An object on its way to the API server, and the server's answer to a dry run of it.

use json_patch::jsonptr::PointerBuf;
use serde_json::{Map, Value, json};

use super::{Object, Schema};

/// In the server's own words.
const UNKNOWN: &str = "unknown field";

/// How Helm sends an object that exists already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ApplyMethod {
    ServerSide,
    /// A patch from the stored manifest to the new one.
    ClientSide,
    Replace,
}

#[derive(Debug, Clone)]
pub struct Write {
    pub object: Object,
    /// As it was last applied.
    pub original: Option<Object>,
    /// `None` if it is created.
    pub live: Option<Object>,
    pub method: ApplyMethod,
}

#[derive(Debug, Clone)]
pub enum DryRun {
    Accepted,
    /// Only once these live fields, which the manifest does not set, are gone.
    AcceptedWithout(Vec<PointerBuf>),
    /// Only once its field managers name an API version that is served.
    StaleManagers,
    /// It is valid, but the live object cannot become it.
    Immutable(Vec<Cause>),
    Invalid(Vec<Cause>),
    /// By a policy, a quota or a webhook, or for lack of another object.
    Denied(String),
    /// The account may not make this write.
    Forbidden,
    /// A webhook with side effects takes no dry run.
    Unsupported(String),
    /// The server, or a webhook, gave no answer.
    Unanswered(String),
}

/// What is wrong with one field, or with the object if `field` is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub struct Cause {
    pub field: String,
    pub message: String,
}

impl Cause {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            message: message.into(),
        }
    }

    pub fn unknown_field(field: impl Into<String>) -> Self {
        Self::new(field, UNKNOWN)
    }

    pub fn is_unknown_field(&self) -> bool {
        self.message == UNKNOWN
    }

    /// Whether the field is fixed once the object is created.
    pub fn is_immutable(&self) -> bool {
        const WORDINGS: [&str; 5] = [
            "immutable",
            "may not change",
            "may not be changed",
            "cannot change",
            "updates to",
        ];
        WORDINGS.iter().any(|it| self.message.contains(it))
    }

    /// Whether another object has the address or the port.
    pub fn is_taken(&self) -> bool {
        self.message.contains("already allocated")
    }
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &*self.field {
            "" => f.write_str(&self.message),
            field => write!(f, "{field}: {}", self.message),
        }
    }
}

impl Object {
    /// The patch that sets all its fields, and deletes those that only `original` has. It is a strategic merge patch
    /// for a built-in kind, and a JSON merge patch for any other.
    pub fn patch_from(&self, original: &Self) -> Value {
        patch(
            &original.with_encoded_data().value,
            &self.value,
            self.schema(),
        )
    }

    pub(super) fn schema(&self) -> Schema {
        Schema::of(self.api_version(), &self.id.kind)
    }
}

fn patch(old: &Value, new: &Value, schema: Schema) -> Value {
    match (old, new, schema.keys) {
        (Value::Object(old), Value::Object(new), _) => {
            let dropped = old.keys().filter(|key| !new.contains_key(*key));
            let mut fields = Map::from_iter(dropped.map(|key| (key.clone(), Value::Null)));
            for (key, field) in new {
                let was = old.get(key).unwrap_or(&Value::Null);
                fields.insert(key.clone(), patch(was, field, schema.field(key)));
            }
            fields.into()
        }
        (_, Value::Array(new), Some([key, ..])) => {
            let old = old.as_array().map_or(&[][..], Vec::as_slice);
            // A patch goes by the first key alone, and would merge a TCP port with its UDP twin.
            let repeats = |items: &[Value]| {
                (1..items.len()).any(|at| items[..at].iter().any(|it| it[key] == items[at][key]))
            };
            if repeats(old) || repeats(new) {
                return new
                    .iter()
                    .cloned()
                    .chain([json!({"$patch": "replace"})])
                    .collect();
            }
            let twin = |item: &Value| old.iter().find(|it| it[key] == item[key]);
            let dropped = old
                .iter()
                .filter(|it| !it[key].is_null() && new.iter().all(|item| item[key] != it[key]));
            let set = new
                .iter()
                .map(|item| patch(twin(item).unwrap_or(&Value::Null), item, schema));
            set.chain(dropped.map(|it| json!({*key: it[key], "$patch": "delete"})))
                .collect()
        }
        _ => new.clone(),
    }
}

/// What becomes of the objects that a deleted one owns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum Propagation {
    Background,
    /// They go first.
    Foreground,
    /// They stay.
    Orphan,
}

/// One thing that an account may be allowed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Permission {
    pub namespace: Option<String>,
    pub group: String,
    pub resource: String,
    pub verb: &'static str,
    /// `None` for any object.
    pub name: Option<String>,
}
