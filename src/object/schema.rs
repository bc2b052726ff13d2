//! What the API server's OpenAPI says of the built-in kinds: their scope, and their lists' merge keys.

use std::collections::HashMap;
use std::sync::LazyLock;

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("schema.txt")));

/// The file's stand-in for a field whose type has no merged list in it.
const NO_TYPE: &str = "-";

type Index<T> = HashMap<&'static str, HashMap<&'static str, T>>;

#[derive(Default)]
struct Table {
    /// By group, then kind.
    kinds: Index<BuiltIn>,
    /// By type, then field name.
    fields: Index<Field>,
}

struct BuiltIn {
    cluster_wide: bool,
    type_name: &'static str,
}

struct Field {
    /// For a list, the type of its items.
    type_name: &'static str,
    /// Only a merged list has these. One of scalars has an empty set.
    keys: Option<Vec<&'static str>>,
}

impl Table {
    fn parse(text: &'static str) -> Self {
        let mut table = Self::default();
        for line in text.lines() {
            match *line.split(' ').collect::<Vec<_>>() {
                [scope @ ("cluster" | "namespaced"), kind, type_name] => {
                    let cluster_wide = scope == "cluster";
                    let (group, kind) = kind.split_once('/').unwrap_or(("", kind));
                    let built_in = BuiltIn {
                        cluster_wide,
                        type_name,
                    };
                    table.kinds.entry(group).or_default().insert(kind, built_in);
                }
                [
                    how @ ("field" | "merge"),
                    owner,
                    name,
                    type_name,
                    ref keys @ ..,
                ] => {
                    let keys = (how == "merge").then(|| keys.to_vec());
                    let fields = table.fields.entry(owner).or_default();
                    fields.insert(name, Field { type_name, keys });
                }
                _ => {}
            }
        }
        table
    }
}

pub(super) fn is_built_in(group: &str) -> bool {
    TABLE.kinds.contains_key(group)
}

/// A place in an object. The default is one that the table knows nothing about.
#[derive(Debug, Clone, Copy, Default)]
pub struct Schema {
    type_name: Option<&'static str>,
    /// If the list here is merged, and not replaced: the fields that identify an item.
    pub keys: Option<&'static [&'static str]>,
}

impl Schema {
    /// The top of an object. Every version of a kind is taken to merge alike.
    pub fn of(api_version: &str, kind: &str) -> Self {
        let built_in = built_in(split_api_version(api_version).0, kind);
        Self {
            type_name: built_in.map(|kind| kind.type_name),
            keys: None,
        }
    }

    pub fn is_known(self) -> bool {
        self.type_name.is_some()
    }

    /// Whether there is one here or below.
    pub(super) fn has_merged_lists(self) -> bool {
        self.keys.is_some() || self.type_name.is_some_and(|it| it != NO_TYPE)
    }

    /// A field of the map here, or of each item of the list here.
    pub fn field(self, name: &str) -> Self {
        let Some(owner) = self.type_name else {
            return Self::default();
        };
        match TABLE.fields.get(owner).and_then(|fields| fields.get(name)) {
            Some(field) => Self {
                type_name: Some(field.type_name),
                keys: field.keys.as_deref(),
            },
            None => Self {
                type_name: Some(NO_TYPE),
                keys: None,
            },
        }
    }
}

fn built_in(group: &str, kind: &str) -> Option<&'static BuiltIn> {
    TABLE.kinds.get(group)?.get(kind)
}

pub(super) fn is_cluster_wide(group: &str, kind: &str) -> bool {
    built_in(group, kind).is_some_and(|kind| kind.cluster_wide)
}

/// The fields that identify an item of the list at `path` (field names, no indexes).
/// There are none for a list of scalars, for one that is replaced whole, and in a custom resource.
pub fn merge_keys(api_version: &str, kind: &str, path: &[&str]) -> &'static [&'static str] {
    let list = path
        .iter()
        .fold(Schema::of(api_version, kind), |at, name| at.field(name));
    list.keys.unwrap_or_default()
}

/// The group and the version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_found_at_any_depth() {
        let keys = |api_version, kind, path: &str| {
            merge_keys(api_version, kind, &path.split('.').collect::<Vec<_>>())
        };
        assert_eq!(keys("v1", "Service", "spec.ports"), ["port", "protocol"]);
        let env = "spec.jobTemplate.spec.template.spec.containers.env";
        assert_eq!(keys("batch/v1beta1", "CronJob", env), ["name"]);
        assert!(keys("v1", "Pod", "spec.tolerations").is_empty());
        assert!(keys("serving.knative.dev/v1", "Service", "spec.ports").is_empty());
    }
}
