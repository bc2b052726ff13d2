//! Strategic merge, in the order and with the list keys that kustomize uses.

use anyhow::{Result, bail};
use serde_json::{Map, Value};

use super::annotations::map_at;
use super::edit::{MergeEdit, MergeFields};
use crate::object::{Head, Schema};

/// Merges a patch into an object, which becomes null if the patch deletes it.
pub(super) fn apply(object: &mut Value, patch: &MergeEdit) -> Result<()> {
    let head = Head::of(object);
    let schema = Schema::of(head.api_version, head.kind);
    // With a target, the patch's own kind and name are placeholders.
    let type_fields = ["apiVersion", "kind"].map(|key| (key, object.get(key).cloned()));
    let name_fields = ["name", "namespace"].map(|key| (key, object["metadata"].get(key).cloned()));
    let top = Place {
        schema,
        name: "",
        parent: None,
    };
    *object = merge(object.take(), patch, &top)?.unwrap_or_default();
    restore(object, type_fields);
    if let Some(metadata) = map_at(object, "metadata") {
        restore(metadata, name_fields);
    }
    Ok(())
}

fn restore(map: &mut Value, fields: [(&str, Option<Value>); 2]) {
    let Value::Object(map) = map else { return };
    for (key, value) in fields {
        match value {
            Some(value) => map.insert(key.to_owned(), value),
            None => map.shift_remove(key),
        };
    }
}

struct Place<'a> {
    schema: Schema,
    name: &'a str,
    parent: Option<&'a Place<'a>>,
}

impl Place<'_> {
    fn path(&self) -> String {
        match self.parent {
            Some(parent) if parent.parent.is_some() => format!("{}.{}", parent.path(), self.name),
            _ => self.name.to_owned(),
        }
    }

    /// Whether this is a label or an annotation, which can only be text.
    fn is_metadata_text(&self) -> bool {
        self.parent.is_some_and(|map| {
            matches!(map.name, "labels" | "annotations")
                && map.parent.is_some_and(|owner| owner.name == "metadata")
        })
    }
}

/// What takes the place of `old`, which is null if there was nothing. `None` removes it.
fn merge(old: Value, edit: &MergeEdit, at: &Place) -> Result<Option<Value>> {
    Ok(Some(match (old, edit) {
        (_, MergeEdit::Null | MergeEdit::Delete(_)) => return Ok(None),
        (_, MergeEdit::Replace(inner)) => return merge(Value::Null, inner, at),
        (Value::Null, MergeEdit::Map(fields)) => merge_map(Value::Object(Map::new()), fields, at)?,
        (old @ Value::Object(_), MergeEdit::Map(fields)) => merge_map(old, fields, at)?,
        (Value::Null, MergeEdit::List(edits)) => merge_list(Vec::new(), edits, at)?,
        (Value::Array(items), MergeEdit::List(edits)) => merge_list(items, edits, at)?,
        (old @ (Value::Object(_) | Value::Array(_)), _)
        | (old, MergeEdit::Map(_) | MergeEdit::List(_)) => {
            let shape = match old {
                Value::Object(_) => "a map",
                Value::Array(_) => "a list",
                _ => "a scalar",
            };
            bail!(
                "`{}` is {shape} in the object, but not in the patch",
                at.path()
            )
        }
        (old, MergeEdit::Bare(value, _)) if !at.is_metadata_text() && !needs_quotes(&old) => {
            value.clone()
        }
        (_, MergeEdit::Text(text) | MergeEdit::Bare(_, text)) => text.as_str().into(),
    }))
}

/// Text such as `"1"` or `"true"` was quoted for a reason, so what replaces it is text too.
fn needs_quotes(old: &Value) -> bool {
    old.as_str()
        .is_some_and(|text| matches!(text, "" | "true" | "false") || text.parse::<f64>().is_ok())
}

fn merge_map(mut map: Value, fields: &MergeFields, at: &Place) -> Result<Value> {
    // A built-in object that is embedded in a custom resource merges as it does on its own.
    let schema = if at.schema.is_known() {
        at.schema
    } else {
        let head = Head::of(&map);
        Schema::of(head.api_version, head.kind)
    };
    if let Value::Object(map) = &mut map {
        for (name, edit) in fields {
            let place = Place {
                schema: schema.field(name),
                name,
                parent: Some(at),
            };
            let old = map.get_mut(name).map(Value::take).unwrap_or_default();
            match merge(old, edit, &place)? {
                Some(new) => map.insert(name.clone(), new),
                None => map.shift_remove(name),
            };
        }
    }
    Ok(map)
}

fn merge_list(items: Vec<Value>, edits: &[MergeEdit], at: &Place) -> Result<Value> {
    let literals = || edits.iter().map(|edit| literal(edit, at));
    match at.schema.keys {
        None => literals().collect(),
        Some([]) => {
            let mut set = Vec::new();
            for item in literals().chain(items.into_iter().map(Ok)) {
                let item = item?;
                if !set.contains(&item) {
                    set.push(item);
                }
            }
            Ok(set.into())
        }
        Some([key, second_key @ ..]) => {
            merge_keyed(items, edits, key, second_key.first().copied(), at)
        }
    }
}

/// An item of a list that is replaced whole.
fn literal(edit: &MergeEdit, at: &Place) -> Result<Value> {
    match edit {
        MergeEdit::Null => Ok(Value::Null),
        MergeEdit::Text(text) => Ok(text.as_str().into()),
        MergeEdit::Bare(value, _) => Ok(value.clone()),
        MergeEdit::Map(fields) => fields
            .iter()
            .map(|(name, edit)| Ok((name.clone(), literal(edit, at)?)))
            .collect(),
        MergeEdit::List(edits) => edits.iter().map(|edit| literal(edit, at)).collect(),
        MergeEdit::Replace(inner) => literal(inner, at),
        MergeEdit::Delete(_) => bail!(
            "`{}` has no merge key, so `$patch: delete` cannot pick an item: give the whole list, or use a JSON patch",
            at.path()
        ),
    }
}

fn merge_keyed(
    items: Vec<Value>,
    edits: &[MergeEdit],
    key: &str,
    second_key: Option<&str>,
    at: &Place,
) -> Result<Value> {
    // kustomize moves the items that a patch names to the front, unless two keys are in use.
    let in_place = second_key.is_some_and(|key| {
        items.iter().any(|item| item.get(key).is_some())
            || edits.iter().any(|edit| edit.field(key).is_some())
    });
    let (mut front, mut rest) = (Vec::new(), items);
    for edit in edits {
        let Some(wanted) = edit.field(key).and_then(MergeEdit::text) else {
            let list = at.path();
            bail!("each item of `{list}` in the patch needs `{key}`, which it is merged by")
        };
        let same_key = |item: &Value| reads(&item[key], wanted);
        let second = second_key.and_then(|key| {
            let candidates = front.iter().chain(&rest).filter(|item| same_key(item));
            Some((key, second_value(edit, key, candidates)?))
        });
        let is_named = |item: &Value| {
            same_key(item)
                && second
                    .as_ref()
                    .is_none_or(|(key, wanted)| second_of(item, key) == wanted)
        };
        let position = rest.iter().position(is_named).filter(|_| in_place);
        // Of items with the same key, Kubernetes heeds the last.
        let old = front
            .extract_if(.., |item| is_named(item))
            .chain(rest.extract_if(.., |item| is_named(item)))
            .last();
        match (merge(old.unwrap_or_default(), edit, at)?, position) {
            (Some(new), Some(position)) => rest.insert(position, new),
            (new, _) => front.extend(new),
        }
    }
    front.append(&mut rest);
    Ok(front.into())
}

fn reads(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string == text,
        other => text.parse::<Value>().is_ok_and(|parsed| parsed == *other),
    }
}

const DEFAULT_PROTOCOL: &str = "TCP";

fn second_of<'a>(item: &'a Value, key: &str) -> &'a str {
    item[key].as_str().unwrap_or(if key == "protocol" {
        DEFAULT_PROTOCOL
    } else {
        ""
    })
}

/// The second key of the item that an edit is for. If the edit has none: the TCP port, or else the first candidate.
fn second_value<'a>(
    edit: &MergeEdit,
    key: &str,
    candidates: impl Iterator<Item = &'a Value>,
) -> Option<String> {
    let given = edit.field(key).and_then(MergeEdit::text);
    let implied = candidates
        .map(|item| second_of(item, key))
        .min_by_key(|value| *value != DEFAULT_PROTOCOL);
    given.or(implied).map(str::to_owned)
}
