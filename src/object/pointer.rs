//! Places in objects, as JSON pointers.

use std::collections::{BTreeMap, BTreeSet};

use json_patch::jsonptr::{Pointer, PointerBuf, Token};
use serde_json::Value;

use super::ObjectId;

/// Some fields of some objects.
#[derive(Debug, Clone, Default)]
pub struct Fields(pub BTreeMap<ObjectId, BTreeSet<PointerBuf>>);

impl Fields {
    pub fn of(&self, id: &ObjectId) -> impl Iterator<Item = &PointerBuf> + use<'_> {
        self.0.get(id).into_iter().flatten()
    }

    pub fn add(&mut self, id: &ObjectId, places: impl IntoIterator<Item = PointerBuf>) {
        for place in places {
            self.0.entry(id.clone()).or_default().insert(place);
        }
    }

    pub fn extend(&mut self, other: Self) {
        for (id, places) in other.0 {
            self.add(&id, places);
        }
    }
}

/// Visits each node with its pointer, parents first.
pub fn walk<'a>(tree: &'a Value, visit: &mut impl FnMut(&Pointer, &'a Value)) {
    fn below<'a>(
        node: &'a Value,
        at: &mut PointerBuf,
        visit: &mut impl FnMut(&Pointer, &'a Value),
    ) {
        visit(at, node);
        let entries = node.as_object().into_iter().flatten();
        let fields = entries.map(|(key, it)| (Token::new(key), it));
        let items = node.as_array().into_iter().flatten().enumerate();
        for (token, child) in fields.chain(items.map(|(index, it)| (index.into(), it))) {
            at.push_back(token);
            below(child, at, visit);
            at.pop_back();
        }
    }
    below(tree, &mut PointerBuf::new(), visit);
}

/// Gives a manifest's field another value, or takes it out. A place that the manifest does not set stays unset.
pub fn set_at(manifest: &mut Value, place: &Pointer, value: Option<Value>) {
    match (manifest.pointer_mut(place.as_str()), value) {
        (Some(field), Some(value)) => *field = value,
        (Some(_), None) => drop(place.delete(manifest)),
        (None, _) => {}
    }
}

/// The key that a segment of a user's pointer stands for. As in kustomize, a stray `~` is itself.
pub fn key_of(segment: &str) -> String {
    Token::from_encoded(segment).map_or_else(|_| segment.into(), |it| it.decoded().into())
}

/// The text of a string or a number.
pub fn text_of(scalar: &Value) -> Option<String> {
    match scalar {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
