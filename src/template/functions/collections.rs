//! Sprig's functions on lists and dicts. None changes its arguments.

use indexmap::{IndexMap, IndexSet};
use minijinja::value::ValueKind;
use minijinja::{Error, Value};

use super::call::{Call, CallResult, Function, is_nothing};
use crate::template::data::{text_of, to_json};
use crate::yaml::MAX_DEPTH;

pub(super) const FUNCTIONS: &[Function] = &[
    ("append(_, item)", |call| {
        Ok([&call.list(0)?, &call.values[1..]].concat().into())
    }),
    ("prepend(_, item)", |call| {
        Ok([&call.values[1..], &call.list(0)?].concat().into())
    }),
    ("concat(_, ...)", |call| {
        let lists = (0..call.values.len()).map(|index| call.list(index));
        Ok(lists.collect::<Result<Vec<_>, _>>()?.concat().into())
    }),
    ("rest(_)", |call| {
        Ok(call.list(0)?.into_iter().skip(1).collect())
    }),
    ("initial(_)", |call| {
        let mut items = call.list(0)?;
        items.pop();
        Ok(items.into())
    }),
    ("uniq(_)", |call| {
        let mut seen = IndexSet::new();
        let mut distinct = Vec::new();
        for item in call.list(0)? {
            if seen.insert(to_json(&item)?) {
                distinct.push(item);
            }
        }
        Ok(distinct.into())
    }),
    ("compact(_)", |call| {
        Ok(call.list(0)?.into_iter().filter(Value::is_true).collect())
    }),
    ("without(_, item, ...)", |call| {
        let items = call.list(0)?.into_iter();
        Ok(items
            .filter(|item| !call.values[1..].contains(item))
            .collect())
    }),
    ("has(item, _)", |call| {
        Ok(call.list(1)?.contains(call.value(0)).into())
    }),
    ("sortAlpha(_)", |call| {
        let mut texts = texts(call)?;
        texts.sort();
        Ok(texts.into())
    }),
    ("toStrings(_)", |call| Ok(texts(call)?.into())),
    ("keys(_)", |call| Ok(call.keys(call.value(0))?.into())),
    ("values(_)", |call| {
        Ok(entries(call, call.value(0), |_| true)?
            .into_values()
            .collect())
    }),
    ("hasKey(_, key)", |call| {
        Ok((!lookup(call)?.is_undefined()).into())
    }),
    ("get(_, key)", |call| {
        Ok(Some(lookup(call)?)
            .filter(|value| !value.is_undefined())
            .unwrap_or("".into()))
    }),
    ("set(_, key, value)", |call| {
        let mut entries = entries(call, call.value(0), |_| true)?;
        entries.insert(call.text(1)?, call.value(2).clone());
        Ok(Value::from_pairs(entries))
    }),
    ("pick(_, key, ...)", |call| {
        entries(call, call.value(0), |key| call.values[1..].contains(key)).map(Value::from_pairs)
    }),
    ("omit(_, key, ...)", omit),
    ("unset(_, key)", omit),
    ("dig(key, ..., default, _)", |call| {
        let (keys, rest) = call.values.split_at(call.values.len() - 2);
        let mut found = call.map(&rest[1])?.clone();
        for key in keys {
            found = found.get_item(key)?;
            if is_nothing(&found) {
                return Ok(rest[0].clone());
            }
        }
        Ok(found)
    }),
    ("merge(_, ...)", |call| merge_all(call, Winner::Earlier)),
    ("mergeOverwrite(_, ...)", |call| {
        merge_all(call, Winner::Later)
    }),
];

fn texts(call: &Call<'_>) -> Result<Vec<String>, Error> {
    call.list(0)?.iter().map(text_of).collect()
}

fn lookup(call: &Call<'_>) -> CallResult {
    call.map(call.value(0))?.get_item(call.value(1))
}

fn omit(call: &Call<'_>) -> CallResult {
    entries(call, call.value(0), |key| !call.values[1..].contains(key)).map(Value::from_pairs)
}

/// Reads only the values that are wanted, since another may be a secret.
fn entries(
    call: &Call<'_>,
    map: &Value,
    wanted: impl Fn(&Value) -> bool,
) -> Result<IndexMap<String, Value>, Error> {
    let keys = call.keys(map)?.into_iter().filter(wanted);
    keys.map(|key| Ok((text_of(&key)?, map.get_item(&key)?)))
        .collect()
}

#[derive(Clone, Copy)]
enum Winner {
    Earlier,
    Later,
}

fn merge_all(call: &Call<'_>, winner: Winner) -> CallResult {
    let first = call.map(call.value(0))?.clone();
    call.values[1..]
        .iter()
        .try_fold(first, |merged, next| merge(call, &merged, next, winner, 0))
}

fn merge(
    call: &Call<'_>,
    earlier: &Value,
    later: &Value,
    winner: Winner,
    depth: usize,
) -> CallResult {
    if depth > MAX_DEPTH {
        return Err(call.fault("the maps nest too deeply"));
    }
    let mut merged = entries(call, earlier, |_| true)?;
    for (key, value) in entries(call, later, |_| true)? {
        let value = match (merged.get(&key), winner) {
            (Some(kept), _) if kept.kind() == ValueKind::Map && value.kind() == ValueKind::Map => {
                merge(call, kept, &value, winner, depth + 1)?
            }
            (Some(_), Winner::Earlier) => continue,
            _ => value,
        };
        merged.insert(key, value);
    }
    Ok(Value::from_pairs(merged))
}
