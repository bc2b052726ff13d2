//! Helm 4 rewrites YAML before any post-renderer runs, and changes some block scalars as it does:
//! one that ends a document loses its final newline, and a folded one gains blank lines.
//! The rendering made without a post-renderer shows what their white space should be.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::manifest::Manifest;
use crate::object::{Head, ObjectId, walk};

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

/// A string at risk. Only its white space is noted: its words may be secret, or differ each time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Block {
    key: Key,
    pointer: String,
    final_newlines: usize,
    /// If it may be folded: the white space before, between and after its words.
    gaps: Vec<String>,
}

pub(super) fn find(key: &Key, object: &Value, text: &str) -> Vec<Block> {
    // The last string in the text need not be the last in the tree: keys repeat, and maps are merged.
    let last_line = text
        .trim_end()
        .lines()
        .next_back()
        .unwrap_or_default()
        .trim_start();
    let is_last = |string: &str| string.ends_with('\n') && string.trim_end().ends_with(last_line);
    let has_folded =
        memchr::memchr_iter(b'>', text.as_bytes()).any(|at| opens_folded_block(text, at));
    let may_be_folded = |string: &str| {
        has_folded
            && string.contains('\n')
            && (string.ends_with("\n\n")
                || string.lines().any(|line| line.starts_with([' ', '\t'])))
    };
    let block = |(pointer, string): (String, &str)| Block {
        key: key.clone(),
        pointer,
        final_newlines: final_newlines(string),
        gaps: if may_be_folded(string) {
            words(string).map(|(gap, _)| gap.to_owned()).collect()
        } else {
            Vec::new()
        },
    };
    let mut blocks = Vec::new();
    walk(object, &mut |place, node| {
        let at_risk = node.as_str().filter(|it| is_last(it) || may_be_folded(it));
        blocks.extend(at_risk.map(|string| block((place.to_string(), string))));
    });
    blocks
}

fn opens_folded_block(text: &str, at: usize) -> bool {
    let rest =
        text[at + 1..].trim_start_matches(|c: char| c.is_ascii_digit() || "+- \t".contains(c));
    text[..at].ends_with(char::is_whitespace) && rest.starts_with(['\n', '\r', '#'])
}

/// Each word with the white space before it. The last word is empty.
fn words(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let (gap, text) = text.split_at(text.len() - text.trim_ascii_start().len());
        let end = text.find(|c: char| c.is_ascii_whitespace());
        let (word, after) = text.split_at(end.unwrap_or(text.len()));
        rest = (!word.is_empty()).then_some(after);
        Some((gap, word))
    })
}

fn final_newlines(text: &str) -> usize {
    text.len() - text.trim_end_matches('\n').len()
}

/// Puts the white space back in the objects that Helm 4 hands over. Helm 3's name no template, and are intact.
pub(super) fn restore<'a, 'b: 'a>(
    blocks: &[Block],
    manifests: impl Iterator<Item = &'a mut Manifest<'b>>,
) -> Result<()> {
    let mut keys = Keys::default();
    let keyed: Vec<_> = manifests
        .filter_map(|manifest| Some((keys.next(manifest.filename()?, manifest), manifest)))
        .collect();
    let present: HashSet<_> = keyed.iter().filter_map(|(key, _)| key.name()).collect();
    let (mut by_name, mut by_slot) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for block in blocks {
        match block.key.name().filter(|name| present.contains(name)) {
            Some(name) => by_name.entry(name).or_default().push(block),
            None => by_slot.entry(&block.key.slot).or_default().push(block),
        }
    }
    for (key, manifest) in keyed {
        let named = key.name().and_then(|name| by_name.get(&name));
        let own = named.or(by_slot.get(&key.slot));
        for block in own.into_iter().flatten() {
            manifest.edit(|object| Ok(block.restore(object)))?;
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

impl Block {
    fn restore(&self, object: &mut Value) -> bool {
        let Some(Value::String(text)) = object.pointer_mut(&self.pointer) else {
            return false;
        };
        let right = self.refolded(text).unwrap_or_else(|| {
            let missing = self.final_newlines.saturating_sub(final_newlines(text));
            format!("{text}{}", "\n".repeat(missing))
        });
        std::mem::replace(text, right) != *text
    }

    /// The text with its noted white space, if only line breaks differ.
    fn refolded(&self, text: &str) -> Option<String> {
        if words(text).count() != self.gaps.len() {
            return None;
        }
        let restore = |((found, word), gap): ((&str, &str), &String)| {
            let alike = found.trim_matches('\n') == gap.trim_matches('\n')
                || (found, gap.as_str()) == (" ", "\n");
            alike.then(|| format!("{gap}{word}"))
        };
        words(text).zip(&self.gaps).map(restore).collect()
    }
}
