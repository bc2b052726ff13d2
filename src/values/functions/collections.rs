//! Sprig's functions on lists and dicts. None changes its arguments.

use indexmap::{IndexMap, IndexSet};
use minijinja::value::ValueKind;
use minijinja::{Error, Value};

use super::{Args, Function, Outcome, is_nothing, text_of, to_json};
use crate::yaml::MAX_DEPTH;

pub(super) const FUNCTIONS: &[Function] = &[
    ("append(_, item)", |args| {
        Ok(args
            .list(args.value(0))?
            .into_iter()
            .chain([args.value(1).clone()])
            .collect())
    }),
    ("prepend(_, item)", |args| {
        Ok([args.value(1).clone()]
            .into_iter()
            .chain(args.list(args.value(0))?)
            .collect())
    }),
    ("concat(_, ...)", |args| {
        let lists = args.values.iter().map(|list| args.list(list));
        Ok(lists
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .flatten()
            .collect())
    }),
    ("rest(_)", |args| {
        Ok(args.list(args.value(0))?.into_iter().skip(1).collect())
    }),
    ("initial(_)", |args| {
        let mut items = args.list(args.value(0))?;
        items.pop();
        Ok(items.into())
    }),
    ("uniq(_)", |args| {
        let mut seen = IndexSet::new();
        let mut distinct = Vec::new();
        for item in args.list(args.value(0))? {
            if seen.insert(to_json(&item)?) {
                distinct.push(item);
            }
        }
        Ok(distinct.into())
    }),
    ("compact(_)", |args| {
        Ok(args
            .list(args.value(0))?
            .into_iter()
            .filter(Value::is_true)
            .collect())
    }),
    ("without(_, item, ...)", |args| {
        let items = args.list(args.value(0))?.into_iter();
        Ok(items
            .filter(|item| !args.values[1..].contains(item))
            .collect())
    }),
    ("has(item, _)", |args| {
        Ok(args.list(args.value(1))?.contains(args.value(0)).into())
    }),
    ("sortAlpha(_)", |args| {
        let mut texts = texts(args)?;
        texts.sort();
        Ok(texts.into())
    }),
    ("toStrings(_)", |args| Ok(texts(args)?.into())),
    ("keys(_)", |args| Ok(args.keys(args.value(0))?.into())),
    ("values(_)", |args| {
        Ok(entries(args, args.value(0), |_| true)?
            .into_values()
            .collect())
    }),
    ("hasKey(_, key)", |args| {
        Ok((!lookup(args)?.is_undefined()).into())
    }),
    ("get(_, key)", |args| {
        Ok(Some(lookup(args)?)
            .filter(|value| !value.is_undefined())
            .unwrap_or("".into()))
    }),
    ("set(_, key, value)", |args| {
        let mut entries = entries(args, args.value(0), |_| true)?;
        entries.insert(args.text(1)?, args.value(2).clone());
        Ok(Value::from_pairs(entries))
    }),
    ("pick(_, key, ...)", |args| {
        entries(args, args.value(0), |key| args.values[1..].contains(key)).map(Value::from_pairs)
    }),
    ("omit(_, key, ...)", omit),
    ("unset(_, key)", omit),
    ("dig(key, ..., default, _)", |args| {
        let (keys, rest) = args.values.split_at(args.values.len() - 2);
        let mut found = args.map(&rest[1])?.clone();
        for key in keys {
            found = found.get_item(key)?;
            if is_nothing(&found) {
                return Ok(rest[0].clone());
            }
        }
        Ok(found)
    }),
    ("merge(_, ...)", |args| merge_all(args, Winner::Earlier)),
    ("mergeOverwrite(_, ...)", |args| {
        merge_all(args, Winner::Later)
    }),
];

fn texts(args: &Args<'_>) -> Result<Vec<String>, Error> {
    args.list(args.value(0))?.iter().map(text_of).collect()
}

fn lookup(args: &Args<'_>) -> Outcome {
    args.map(args.value(0))?.get_item(args.value(1))
}

fn omit(args: &Args<'_>) -> Outcome {
    entries(args, args.value(0), |key| !args.values[1..].contains(key)).map(Value::from_pairs)
}

/// Reads only the values that are wanted, since another may be a secret.
fn entries(
    args: &Args<'_>,
    map: &Value,
    wanted: impl Fn(&Value) -> bool,
) -> Result<IndexMap<String, Value>, Error> {
    let keys = args.keys(map)?.into_iter().filter(wanted);
    keys.map(|key| Ok((text_of(&key)?, map.get_item(&key)?)))
        .collect()
}

#[derive(Clone, Copy)]
enum Winner {
    Earlier,
    Later,
}

fn merge_all(args: &Args<'_>, winner: Winner) -> Outcome {
    let first = args.map(args.value(0))?.clone();
    args.values[1..]
        .iter()
        .try_fold(first, |merged, next| merge(args, &merged, next, winner, 0))
}

fn merge(args: &Args<'_>, earlier: &Value, later: &Value, winner: Winner, depth: usize) -> Outcome {
    if depth > MAX_DEPTH {
        return Err(args.fault("the maps nest too deeply"));
    }
    let mut merged = entries(args, earlier, |_| true)?;
    for (key, value) in entries(args, later, |_| true)? {
        let value = match (merged.get(&key), winner) {
            (Some(kept), _) if kept.kind() == ValueKind::Map && value.kind() == ValueKind::Map => {
                merge(args, kept, &value, winner, depth + 1)?
            }
            (Some(_), Winner::Earlier) => continue,
            _ => value,
        };
        merged.insert(key, value);
    }
    Ok(Value::from_pairs(merged))
}
