//! src/object/schema.txt is what the API server's OpenAPI says. `BCTL_UPDATE=1` rewrites it.

use std::collections::{BTreeMap, BTreeSet};

use http::Method;

use crate::support::*;

const HEADER: &str = "\
# Generated from the API server's OpenAPI: BCTL_UPDATE=1 cargo test --test cli is_current
#   cluster|namespaced GROUP/KIND TYPE
#   field TYPE NAME TYPE          a field that leads to a merged list
#   merge TYPE NAME TYPE KEY...   a merged list, its items' type, and their keys
";
/// Other tests add custom resources to the same server.
const BUILT_IN: [&str; 4] = [
    "io.k8s.api.",
    "io.k8s.apimachinery.",
    "io.k8s.apiextensions-apiserver.",
    "io.k8s.kube-aggregator.",
];

#[test]
fn the_merge_key_table_is_current() {
    let w = World::new(HELM_4);
    let mut openapi = Value::Null;
    eventually("the OpenAPI document is whole", || {
        openapi = w.request(Method::GET, "/openapi/v2", None).1;
        let names = || {
            openapi["definitions"]
                .as_object()
                .into_iter()
                .flat_map(|all| all.keys())
        };
        BUILT_IN
            .iter()
            .all(|prefix| names().any(|name| name.starts_with(prefix)))
    });
    assert_current("src/object/schema.txt", &table(&openapi));
}

fn table(openapi: &Value) -> String {
    let types = &openapi["definitions"];
    let kinds = kinds(openapi);
    let mut lines = BTreeSet::new();
    let merging = merging_types(types);
    let short = |name: &str| match merging.contains(name) {
        true => name
            .rsplit('.')
            .take(3)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .collect::<Vec<_>>()
            .join("."),
        false => "-".to_owned(),
    };
    let mut waiting = Vec::new();
    for (kind, (scope, name)) in kinds {
        lines.insert(format!("{scope} {kind} {}", short(name)));
        waiting.push(name);
    }
    while let Some(owner) = waiting.pop() {
        for (name, field) in fields(&types[owner]) {
            let inner = type_of(field);
            let place = format!("{} {name} {}", short(owner), short(inner));
            let line = match keys(field) {
                Some(keys) => format!("merge {place} {}", keys.join(" "))
                    .trim_end()
                    .to_owned(),
                None if merging.contains(inner) => format!("field {place}"),
                None => continue,
            };
            if lines.insert(line) {
                waiting.push(inner);
            }
        }
    }
    lines
        .into_iter()
        .fold(HEADER.to_owned(), |text, line| text + &line + "\n")
}

/// The scope and the type of each kind that can be created. Of several versions, the last is taken.
fn kinds(openapi: &Value) -> BTreeMap<String, (&'static str, &str)> {
    let mut paths = Vec::from_iter(openapi["paths"].as_object().unwrap());
    paths.sort_by_key(|(path, _)| *path);
    let mut kinds = BTreeMap::new();
    for (path, methods) in paths {
        let name = type_of(&methods["post"]["responses"]["200"]["schema"]);
        if is_built_in(name) && !path.contains("{name}") {
            let part = |key| {
                methods["post"]["x-kubernetes-group-version-kind"][key]
                    .as_str()
                    .unwrap()
            };
            let kind = format!("{}/{}", part("group"), part("kind"))
                .trim_start_matches('/')
                .to_owned();
            kinds.insert(
                kind,
                (
                    if path.contains("{namespace}") {
                        "namespaced"
                    } else {
                        "cluster"
                    },
                    name,
                ),
            );
        }
    }
    kinds
}

/// The types with a merged list somewhere in them.
fn merging_types(types: &Value) -> BTreeSet<&str> {
    let mut found = BTreeSet::new();
    loop {
        let merges = |(_, field)| keys(field).is_some() || found.contains(type_of(field));
        let all = types.as_object().unwrap().iter();
        let next = all
            .filter(|(_, schema)| fields(schema).any(merges))
            .map(|(name, _)| name.as_str())
            .collect();
        if next == found {
            return found;
        }
        found = next;
    }
}

fn is_built_in(name: &str) -> bool {
    BUILT_IN.iter().any(|prefix| name.starts_with(prefix))
}

fn fields(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn type_of(field: &Value) -> &str {
    let reference = field["$ref"].as_str().or(field["items"]["$ref"].as_str());
    reference
        .unwrap_or_default()
        .trim_start_matches("#/definitions/")
}

/// The keys of a merged list, chosen as kustomize chooses them.
fn keys(field: &Value) -> Option<Vec<&str>> {
    field["x-kubernetes-patch-strategy"]
        .as_str()?
        .split(',')
        .find(|strategy| *strategy == "merge")?;
    Some(match field["x-kubernetes-list-map-keys"].as_array() {
        Some(keys) => keys.iter().filter_map(Value::as_str).collect(),
        None => Vec::from_iter(field["x-kubernetes-patch-merge-key"].as_str()),
    })
}
