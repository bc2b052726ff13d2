//! One addon's entries for several clusters become layers, in which what they share stands once.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use crate::object::walk;
use crate::template::is_template;

/// Together they say which chart it is, so no layer may have only some of them.
const LOCATION: [&str; 5] = ["name", "repo", "git", "path", "url"];

/// Part of an addon, for the variants at these positions.
pub(super) struct SharedPart {
    pub holders: Vec<usize>,
    pub content: Value,
}

/// The least that a layer can set.
#[derive(PartialEq, Eq, Hash)]
struct Piece {
    keys: Vec<String>,
    value: Value,
    /// Whether it is an item of a list that layers add to.
    is_item: bool,
    /// What it must not come before. Variants share it only if they share that too.
    context: Value,
}

/// The most widely shared first. In that order, the parts of each variant add up to it.
pub(super) fn parts(variants: &[Value]) -> Vec<SharedPart> {
    let mut holders = IndexMap::<Piece, Vec<usize>>::new();
    for (at, variant) in variants.iter().enumerate() {
        let mut pieces = IndexSet::new();
        split(&mut Vec::new(), variant, &variant["chart"], &mut pieces);
        for piece in pieces {
            holders.entry(piece).or_default().push(at);
        }
    }
    let mut parts = IndexMap::<_, Value>::new();
    for (piece, holders) in holders {
        let part = parts.entry(holders).or_default();
        match (
            piece.keys.iter().fold(part, |it, key| &mut it[key]),
            piece.is_item,
        ) {
            (Value::Array(items), true) => items.push(piece.value),
            (place, true) => *place = json!([piece.value]),
            (place, false) => *place = piece.value,
        }
    }
    parts.sort_by_key(|holders, _| Reverse(holders.len()));
    let part = |(holders, content)| SharedPart { holders, content };
    parts.into_iter().map(part).collect()
}

fn split<'a>(
    keys: &mut Vec<&'a str>,
    value: &'a Value,
    chart: &Value,
    pieces: &mut IndexSet<Piece>,
) {
    let piece = |value: &Value, is_item, context| Piece {
        keys: keys.iter().map(|it| (*it).to_owned()).collect(),
        value: value.clone(),
        is_item,
        context,
    };
    match (&keys[..], value) {
        (
            [] | ["chart" | "labels"] | ["chart", "set"] | ["chart", "values", ..],
            Value::Object(map),
        ) if !map.is_empty() || keys.is_empty() => {
            for (key, value) in map {
                keys.push(key);
                split(keys, value, chart, pieces);
                keys.pop();
            }
        }
        (["dependsOn"], Value::Array(items)) => {
            pieces.extend(items.iter().map(|it| piece(it, true, Value::Null)));
        }
        (["postRenderers" | "hooks"] | ["chart", "valuesFrom"], Value::Array(items)) => {
            let in_turn = |(at, item)| piece(item, true, items[..at].into());
            pieces.extend(items.iter().enumerate().map(in_turn));
        }
        (["chart", "set", path], _) if path.contains('[') => {
            pieces.insert(piece(value, false, chart["values"].clone()));
        }
        (["chart", key], _) if LOCATION.contains(key) || matches!(*key, "version" | "ref") => {
            pieces.insert(piece(value, false, json!(LOCATION.map(|it| &chart[it]))));
        }
        _ => drop(pieces.insert(piece(value, false, Value::Null))),
    }
}

/// Whether some variant would get a values file after inline values that must win over it.
pub(super) fn reorders_values(parts: &[SharedPart]) -> bool {
    let has = |part: &SharedPart, key: &str| !part.content["chart"][key].is_null();
    parts.iter().enumerate().any(|(at, part)| {
        let overlaps = |it: &&SharedPart| it.holders.iter().any(|it| part.holders.contains(it));
        let mut earlier = parts[..at].iter().filter(overlaps);
        has(part, "valuesFrom") && earlier.any(|it| has(it, "values") || has(it, "set"))
    })
}

/// Texts that differ only by the name of each variant's cluster become one template.
pub(super) fn use_cluster_name(variants: &mut [Value], names: &[&str]) {
    let mut places = Vec::new();
    for first in variants.iter().take(1) {
        walk(first, &mut |place, it| {
            places.extend(it.is_string().then(|| place.to_buf()))
        });
    }
    for place in places {
        let texts = variants
            .iter()
            .map(|it| it.pointer(place.as_str())?.as_str());
        let Some(texts) = texts.collect::<Option<Vec<_>>>() else {
            continue;
        };
        if texts.iter().all(|it| *it == texts[0]) || texts.iter().any(|it| is_template(it)) {
            continue;
        }
        let general = |(text, name): (&&str, &&str)| text.replace(name, "${{ cluster.name }}");
        let templates: IndexSet<_> = texts.iter().zip(names).map(general).collect();
        if templates.len() == 1 {
            for text in variants
                .iter_mut()
                .filter_map(|it| it.pointer_mut(place.as_str()))
            {
                *text = templates[0].as_str().into();
            }
        }
    }
}
