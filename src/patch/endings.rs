//! Before any post-renderer runs, Helm 4 cuts the final newline off a block scalar that ends a document.
//! The rendering made without one shows where those newlines belong.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use json_patch::jsonptr::Token;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ObjectId;
use super::manifest::Manifest;
use super::object::Head;

/// How an object is found again in Helm's own run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Key {
    id: Option<ObjectId>,
    /// For an object whose name differs each time, such as a Job named after the revision.
    slot: Slot,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Slot {
    template: String,
    kind: String,
    hook: bool,
    /// How many like it come before it.
    nth: usize,
}

/// Gives keys to the objects of one rendering, in order.
#[derive(Default)]
pub(super) struct Keys(HashMap<Slot, usize>);

impl Keys {
    pub fn next(&mut self, template: &str, manifest: &Manifest) -> Key {
        let kind = Head::of(manifest.head()).kind.to_owned();
        let mut slot = Slot {
            template: template.to_owned(),
            kind,
            hook: manifest.is_hook(),
            nth: 0,
        };
        let count = self.0.entry(slot.clone()).or_default();
        slot.nth = *count;
        *count += 1;
        Key {
            id: ObjectId::of(manifest.head()),
            slot,
        }
    }
}

/// A string that ends a document, and the newlines that end the string.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Ending {
    key: Key,
    pointer: String,
    newlines: usize,
}

/// The endings at risk in one object of the document `text`.
pub(super) fn find(key: &Key, object: &Value, text: &str) -> Vec<Ending> {
    let last_line = text
        .trim_end()
        .lines()
        .next_back()
        .unwrap_or_default()
        .trim_start();
    let found = strings_ending_with(object, last_line);
    found
        .into_iter()
        .map(|(pointer, newlines)| Ending {
            key: key.clone(),
            pointer,
            newlines,
        })
        .collect()
}

/// The last string in the text need not be the last in the tree: keys repeat, and maps are merged.
fn strings_ending_with(value: &Value, line: &str) -> Vec<(String, usize)> {
    let under = |token: &dyn Fn() -> String, child| {
        let mut found = strings_ending_with(child, line);
        found
            .iter_mut()
            .for_each(|(pointer, _)| *pointer = format!("/{}{pointer}", token()));
        found
    };
    match value {
        Value::String(text) if text.ends_with('\n') && text.trim_end().ends_with(line) => {
            vec![(String::new(), final_newlines(text))]
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(index, item)| under(&|| index.to_string(), item))
            .collect(),
        Value::Object(map) => map
            .iter()
            .flat_map(|(key, child)| under(&|| Token::new(key).encoded().to_owned(), child))
            .collect(),
        _ => Vec::new(),
    }
}

fn final_newlines(text: &str) -> usize {
    text.len() - text.trim_end_matches('\n').len()
}

/// Puts the newlines back in the objects that Helm 4 hands over. Helm 3's name no template, and are intact.
pub(super) fn restore<'a, 'b: 'a>(
    endings: &[Ending],
    manifests: impl Iterator<Item = &'a mut Manifest<'b>>,
) -> Result<()> {
    let mut keys = Keys::default();
    let keyed: Vec<_> = manifests
        .filter_map(|manifest| Some((keys.next(manifest.filename()?, manifest), manifest)))
        .collect();
    let present: HashSet<_> = keyed.iter().filter_map(|(key, _)| key.name()).collect();
    let (mut by_name, mut by_slot) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for ending in endings {
        match ending.key.name().filter(|name| present.contains(name)) {
            Some(name) => by_name.entry(name).or_default().push(ending),
            None => by_slot.entry(&ending.key.slot).or_default().push(ending),
        }
    }
    for (key, manifest) in keyed {
        let own = key
            .name()
            .and_then(|name| by_name.get(&name))
            .or(by_slot.get(&key.slot));
        for ending in own.into_iter().flatten() {
            manifest.edit(|object| Ok(ending.restore(object)))?;
        }
    }
    Ok(())
}

impl Key {
    /// A hook may have the same identity as an object of the release.
    fn name(&self) -> Option<(ObjectId, bool)> {
        Some((self.id.clone()?, self.slot.hook))
    }
}

impl Ending {
    fn restore(&self, object: &mut Value) -> bool {
        let Some(Value::String(text)) = object.pointer_mut(&self.pointer) else {
            return false;
        };
        let missing = self.newlines.saturating_sub(final_newlines(text));
        text.push_str(&"\n".repeat(missing));
        missing > 0
    }
}
