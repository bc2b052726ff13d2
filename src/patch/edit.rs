//! A strategic merge patch, with its directives read and checked.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Diagnostic;
use crate::yaml::{Kind, Node, from_node};

const DIRECTIVE: &str = "$patch";
/// Directives that only kubectl knows. kustomize would copy them into the object.
const UNSUPPORTED: [&str; 3] = [
    "$retainKeys",
    "$setElementOrder/",
    "$deleteFromPrimitiveList/",
];

pub(super) type MergeFields = IndexMap<String, MergeEdit>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum MergeEdit {
    Null,
    Text(String),
    /// A number or a boolean, and its spelling for a place that holds text.
    Bare(Value, String),
    Map(MergeFields),
    List(Vec<MergeEdit>),
    /// `$patch: replace`.
    Replace(Box<MergeEdit>),
    /// `$patch: delete`, with the fields that identify a list's item.
    Delete(MergeFields),
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum Directive {
    Merge,
    Replace,
    Delete,
}

impl MergeEdit {
    pub fn read(node: &Node) -> Result<Self, Diagnostic> {
        match &node.kind {
            Kind::Scalar(_) => Ok(match node.to_value() {
                Value::Null => Self::Null,
                Value::String(text) => Self::Text(text),
                value => Self::Bare(value, from_node(node)?),
            }),
            Kind::Map(entries) => {
                let mut fields = MergeFields::new();
                for (key, value) in entries.iter() {
                    let name = key.key();
                    if UNSUPPORTED.iter().any(|prefix| name.starts_with(prefix)) {
                        let fault =
                            Diagnostic::new(format!("the directive `{name}` is not supported"));
                        let hint = "use `$patch: replace`, `$patch: delete`, or a JSON patch";
                        return Err(fault.at(&key.span).hint(hint));
                    }
                    if name != DIRECTIVE {
                        fields.insert(name.to_string(), Self::read(value)?);
                    }
                }
                Ok(match node.get(DIRECTIVE).map(from_node).transpose()? {
                    None | Some(Directive::Merge) => Self::Map(fields),
                    Some(Directive::Replace) => Self::Replace(Box::new(Self::Map(fields))),
                    Some(Directive::Delete) => Self::Delete(fields),
                })
            }
            Kind::List(nodes) => {
                let (mut items, mut directive) = (Vec::new(), Directive::Merge);
                for item in nodes.iter() {
                    // An item with nothing but a directive speaks for the whole list.
                    match (&item.kind, item.get(DIRECTIVE)) {
                        (Kind::Map(entries), Some(word)) if entries.len() == 1 => {
                            directive = from_node(word)?
                        }
                        _ => items.push(Self::read(item)?),
                    }
                }
                Ok(match directive {
                    Directive::Merge => Self::List(items),
                    Directive::Replace => Self::Replace(Box::new(Self::List(items))),
                    Directive::Delete => Self::Delete(MergeFields::new()),
                })
            }
        }
    }

    /// The edit for a field of this map, whatever the map's directive.
    pub fn field(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Map(fields) | Self::Delete(fields) => fields.get(name),
            Self::Replace(inner) => inner.field(name),
            _ => None,
        }
    }

    /// A scalar as it was written.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Bare(_, text) => Some(text),
            _ => None,
        }
    }
}
