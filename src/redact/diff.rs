//! Hides secrets in diffs and drift.

use std::collections::BTreeSet;

use json_patch::jsonptr::{Pointer, PointerBuf};
use serde_json::{Map, Value};

use super::public::{PublicText, Scrubber};
use super::{HIDDEN, Redaction, Secrets};
use crate::object::{Difference, ObjectId, differing, set_at, text_of};

/// Stands for a value that differs on every render.
pub const GENERATED: &str = "(generated)";
pub const GENERATED_ANEW: &str = "(generated anew)";
/// For a field that changes, although the password in it is the live one.
pub const GENERATED_KEPT: &str = "(changed, with the live password)";

/// What is known of the secrets in one addon's objects.
pub struct DiffRedactor<'a> {
    pub new: &'a Redaction,
    /// For those of each stored revision.
    pub old: &'a [Redaction],
    pub secrets: &'a Secrets,
}

impl DiffRedactor<'_> {
    /// Hides secrets on both sides, and still shows which of them change.
    pub fn change<'v>(
        &self,
        id: &ObjectId,
        mut before: Option<&'v mut Value>,
        mut after: Option<&'v mut Value>,
    ) {
        let Self { new, old, secrets } = *self;
        let sides = before.as_deref().zip(after.as_deref());
        let changed = sides.map(|(a, b)| differing(a, b)).unwrap_or_default();
        let mut places = BTreeSet::from_iter(self.secret_places(id).cloned());
        for side in before.iter().chain(&after).filter(|_| id.is_secret()) {
            for section in ["data", "stringData"] {
                let keys = side[section].as_object().into_iter().flat_map(Map::keys);
                places.extend(keys.map(|key| PointerBuf::from_tokens([section, key])));
            }
        }
        for side in before.iter_mut().chain(&mut after) {
            for place in &places {
                let text = side.pointer(place.as_str()).and_then(Value::as_str);
                if !matches!(text, Some(GENERATED | GENERATED_ANEW | GENERATED_KEPT)) {
                    set_at(side, place, Some(HIDDEN.into()));
                }
            }
        }
        let sides = old.iter().chain([new]);
        let spelt = sides.flat_map(|it| it.public.spelt.iter().cloned());
        let scrubber = Scrubber::new(secrets, spelt.collect());
        if let Some(before) = &mut before {
            // What both sides have is shown alike, or the diff would have a change that is none.
            scrubber.hide(before, Pointer::root(), &|place, text| {
                let same = after.as_ref().and_then(|it| it.pointer(place.as_str()));
                let spells = |it: &Value| text_of(it).is_some_and(|it| it == text);
                match same.is_some_and(|it| it.get(text).is_some() || spells(it)) {
                    true => new.public.covers(id, place),
                    false => old.iter().any(|old| old.public.covers(id, place)),
                }
            });
        }
        if let Some(after) = &mut after {
            scrubber.hide(after, Pointer::root(), &|place, _| {
                new.public.covers(id, place)
            });
        }
        let (Some(before), Some(after)) = (before, after) else {
            return;
        };
        let is_within = |outer: &&PointerBuf| changed.iter().any(|place| place.starts_with(outer));
        for place in changed.iter().chain(places.iter().filter(is_within)) {
            if let Some(Value::String(text)) = after.pointer_mut(place.as_str())
                && before
                    .pointer(place.as_str())
                    .is_some_and(|was| was == text)
            {
                *text = text.replace(HIDDEN, "(hidden, changed)");
            }
        }
    }

    /// Hides both the wanted and the live value of a secret field, since the live one may be its successor.
    /// Drift is from a stored object, or from a CRD in `crds/`, which is not stored.
    pub fn drift(&self, id: &ObjectId, differences: &mut [Difference], is_stored: bool) {
        let (secrets, unknown) = (self.secrets, PublicText::default());
        let side = if is_stored {
            self.old.first()
        } else {
            Some(self.new)
        };
        let public = side.map_or(&unknown, |side| &side.public);
        let scrubber = Scrubber::new(secrets, public.spelt.clone());
        for difference in differences {
            let at = &difference.place;
            let mut scrubbed = difference.wanted.clone();
            scrubber.hide(&mut scrubbed, at, &|place, _| public.covers(id, place));
            let is_data = id.is_secret()
                && !at.as_str().starts_with("/metadata")
                && at.as_str().to_lowercase().contains("data");
            let overlaps = |place: &PointerBuf| place.starts_with(at) || at.starts_with(place);
            let is_hidden =
                is_data || self.secret_places(id).any(overlaps) || scrubbed != difference.wanted;
            let shown = secrets.found_in(&difference.wanted.to_string());
            let for_live = secrets.except(&(&shown & &public.spelt));
            for value in difference.live.iter_mut().chain([&mut difference.wanted]) {
                if is_hidden {
                    *value = HIDDEN.into();
                }
                for_live.hide(value);
            }
            // The path names each list item on the way by one of its fields.
            let names_path = |place: &PointerBuf| {
                let item = place.parent().unwrap_or(place);
                at.starts_with(item) && item.back().is_some_and(|index| index.to_index().is_ok())
            };
            let is_public = public.covers(id, at.parent().unwrap_or(at))
                && !public.varying.of(id).any(names_path);
            difference.field = scrubber.of(is_public).scrub(&difference.field);
        }
    }

    fn secret_places(&self, id: &ObjectId) -> impl Iterator<Item = &PointerBuf> {
        let sides = self.old.iter().chain([self.new]);
        sides.flat_map(move |side| side.fields.of(id))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_shows_which_keys_change_and_no_value() {
        let mut before = json!({"stringData": {"a": "1", "b": "2", "c": "3"}});
        let mut after = json!({"stringData": {"a": "1", "b": "9"}});
        let redactor = DiffRedactor {
            new: &Redaction::default(),
            old: &[],
            secrets: &Secrets::default(),
        };
        let id = ObjectId::new("", "Secret", None, "s");
        redactor.change(&id, Some(&mut before), Some(&mut after));
        let all_hidden = json!({"a": HIDDEN, "b": HIDDEN, "c": HIDDEN});
        assert_eq!(before["stringData"], all_hidden);
        let one_changed = json!({"a": HIDDEN, "b": "(hidden, changed)"});
        assert_eq!(after["stringData"], one_changed);
    }
}
