//! RFC 6902 as kustomize does it: `replace` adds a missing key, and negative indexes count from the end.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::annotations::{annotations_mut, drop_empty_annotations};
use super::spec::Op;
use crate::error::{Diagnostic, nearest};
use crate::object::key_of;
use crate::yaml::{Node, from_node};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Operation {
    pub path: Pointer,
    pub action: JsonOp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum JsonOp {
    Add(Value),
    Replace(Value),
    Test(Value),
    Remove,
    Move(Pointer),
    Copy(Pointer),
}

/// The unescaped segments of a JSON pointer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Pointer(pub Vec<String>);

impl Operation {
    pub fn read(node: &Node) -> Result<Self, Diagnostic> {
        let missing = |key| Diagnostic::new(format!("this operation needs `{key}`")).at(&node.span);
        let needed = |key| node.get(key).ok_or_else(|| missing(key));
        let path = Pointer::read(needed("path")?)?;
        let value = || -> Result<Value, Diagnostic> {
            let value = needed("value")?;
            Ok(match (&path.0[..], value.to_value()) {
                ([.., owner, map, _], Value::Bool(_) | Value::Number(_))
                    if owner == "metadata" && (map == "labels" || map == "annotations") =>
                {
                    Value::String(from_node(value)?)
                }
                (_, value) => value,
            })
        };
        let action = match from_node(needed("op")?)? {
            Op::Add => JsonOp::Add(value()?),
            Op::Replace => JsonOp::Replace(value()?),
            Op::Test => JsonOp::Test(value()?),
            Op::Remove => JsonOp::Remove,
            Op::Move => JsonOp::Move(Pointer::read(needed("from")?)?),
            Op::Copy => JsonOp::Copy(Pointer::read(needed("from")?)?),
        };
        Ok(Self { path, action })
    }

    pub fn copies(&self) -> bool {
        matches!(self.action, JsonOp::Move(_) | JsonOp::Copy(_))
    }

    fn apply(&self, object: &mut Value) -> Result<()> {
        let path = &self.path.0[..];
        match &self.action {
            JsonOp::Add(value) => add(object, path, value.clone()),
            JsonOp::Replace(value) => {
                if is_map_key(object, path)? {
                    return add(object, path, value.clone());
                }
                *find(object, path)? = value.clone();
                Ok(())
            }
            JsonOp::Test(Value::Null)
                if is_map_key(object, path)? && find(object, path).is_err() =>
            {
                Ok(())
            }
            JsonOp::Test(value) => {
                ensure!(
                    find(object, path)? == value,
                    "the object has another value there"
                );
                Ok(())
            }
            JsonOp::Remove => remove(object, path).map(drop),
            JsonOp::Move(from) => {
                let value = remove(object, &from.0)?;
                add(object, path, value)
            }
            JsonOp::Copy(from) => {
                let value = find(object, &from.0)?.clone();
                add(object, path, value)
            }
        }
    }
}

pub(super) fn apply(object: &mut Value, operations: &[Operation]) -> Result<()> {
    // kustomize keeps annotations of its own on each object, so patches count on the map being there.
    annotations_mut(object);
    for (index, operation) in operations.iter().enumerate() {
        operation
            .apply(object)
            .with_context(|| format!("operation {} (at {})", index + 1, operation.path))?;
    }
    ensure!(
        object["kind"].is_string(),
        "the patch leaves no `kind`: to drop an object, use `$patch: delete`"
    );
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        let is_bare = |value: &&mut Value| value.is_boolean() || value.is_number();
        for value in annotations.values_mut().filter(is_bare) {
            *value = value.to_string().into();
        }
    }
    drop_empty_annotations(object);
    Ok(())
}

fn is_map_key(object: &mut Value, path: &[String]) -> Result<bool> {
    match path.split_last() {
        Some((_, parent)) => Ok(find(object, parent)?.is_object()),
        None => Ok(false),
    }
}

fn find<'a>(object: &'a mut Value, path: &[String]) -> Result<&'a mut Value> {
    path.iter()
        .try_fold(object, |parent, segment| match parent {
            Value::Array(items) => index(segment, items.len()).map(|index| &mut items[index]),
            Value::Object(map) => {
                if map.contains_key(segment) {
                    return Ok(&mut map[segment]);
                }
                let escaped = format!("{segment}/");
                let advice = if map.keys().any(|key| key.starts_with(&escaped)) {
                    " (a `/` inside a key is written `~1`)".to_owned()
                } else {
                    let near = nearest(segment, map.keys().map(String::as_str));
                    near.map(|key| format!(" (did you mean `{key}`?)"))
                        .unwrap_or_default()
                };
                bail!("the object has no `{segment}` there{advice}")
            }
            _ => Err(no_container(segment)),
        })
}

fn add(object: &mut Value, path: &[String], value: Value) -> Result<()> {
    let Some((last, parent)) = path.split_last() else {
        *object = value;
        return Ok(());
    };
    match find(object, parent)? {
        Value::Object(map) => drop(map.insert(last.clone(), value)),
        Value::Array(items) if last == "-" => items.push(value),
        Value::Array(items) => items.insert(index(last, items.len() + 1)?, value),
        _ => return Err(no_container(last)),
    }
    Ok(())
}

fn remove(object: &mut Value, path: &[String]) -> Result<Value> {
    let (last, parent) = path
        .split_last()
        .context("to drop a whole object, use `$patch: delete`")?;
    let removed = find(object, path)?.take();
    match find(object, parent)? {
        Value::Object(map) => drop(map.shift_remove(last)),
        Value::Array(items) => drop(items.remove(index(last, items.len())?)),
        _ => return Err(no_container(last)),
    }
    Ok(removed)
}

fn index(segment: &str, places: usize) -> Result<usize> {
    let number: isize = segment
        .parse()
        .map_err(|_| anyhow!("`{segment}` is not an index, and there is a list there"))?;
    let start = if number < 0 { places } else { 0 };
    let index = start.checked_add_signed(number).filter(|it| *it < places);
    index.with_context(|| format!("the list is too short for index {number}"))
}

fn no_container(segment: &str) -> anyhow::Error {
    anyhow!("the object has no map or list to hold `{segment}`")
}

impl Pointer {
    fn read(node: &Node) -> Result<Self, Diagnostic> {
        let text: String = from_node(node)?;
        let mut segments = text.split('/');
        if segments.next() != Some("") {
            let fault = Diagnostic::new(format!("the path `{text}` does not start with `/`"));
            let hint = "a path is a JSON pointer, such as `/spec/replicas`";
            return Err(fault.at(&node.span).hint(hint));
        }
        Ok(Self(segments.map(key_of).collect()))
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        json_patch::jsonptr::PointerBuf::from_tokens(&self.0).fmt(f)
    }
}
