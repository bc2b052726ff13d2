//! Hides secrets in changes and drift, and records where they are.

use std::collections::BTreeSet;

use base64::prelude::*;
use serde_json::Value;

use super::{Change, Drift};
use crate::cluster::Object;
use crate::patch::ObjectId;
use crate::release::{Digest, Payload, Revision, Stamp};
use crate::render::{Fields, Generated, Kit, Recipe, Rendered, is_under, walk};
use crate::secret::{HIDDEN, Secrets};
use crate::yaml::pointer::escape;

const GENERATED: &str = "(generated)";
const GENERATED_ANEW: &str = "(generated anew)";

/// Longer than this, a run of letters is more likely a password than a word.
const LONGEST_WORD: usize = 8;
const LONGEST_PORT: usize = 5;

/// What a stamp records, so that a secret stays hidden once it is replaced or removed.
pub fn record(
    secrecy: &Digest,
    kit: &Kit<'_>,
    rendered: &Rendered,
    fields: &Fields,
) -> BTreeSet<Digest> {
    let mut recorded = BTreeSet::from([secrecy.clone()]);
    recorded.extend(kit.values.secret_paths.iter().map(|it| value_digest(it)));
    for (id, places) in fields {
        recorded.extend(places.iter().map(|place| field_digest(id, place)));
    }
    // One place is enough to learn a key from.
    let mut seen = BTreeSet::new();
    for object in rendered.objects.iter().chain(&rendered.hooks) {
        walk(&object.value, &mut |place, value| {
            let keys = keys_of(value).enumerate();
            let secret = keys.filter(|(_, key)| seen.insert(*key) && Secrets::global().is_in(key));
            recorded.extend(secret.map(|(index, _)| key_digest(&object.id, place, index)));
        });
    }
    recorded
}

/// In sorted order, which is the same however Helm stores the map.
fn keys_of(value: &Value) -> impl Iterator<Item = &String> {
    BTreeSet::from_iter(value.as_object().into_iter().flat_map(|map| map.keys())).into_iter()
}

/// Stands for which of an addon's inputs are secret. `None` if none is.
pub fn secrecy(recipe: &Recipe<'_>) -> Option<Digest> {
    let places = recipe.secret_places();
    (!places.is_empty()).then(|| Digest::of(&places.into()))
}

/// Whether the stamp was made while the same inputs were secret.
pub fn is_recorded(secrecy: Option<&Digest>, stamp: &Stamp) -> bool {
    secrecy.map_or(stamp.secrets.is_empty(), |it| stamp.secrets.contains(it))
}

fn value_digest(place: &str) -> Digest {
    Digest::of_text(&format!("values {place}"))
}

fn key_digest(id: &ObjectId, map: &str, index: usize) -> Digest {
    Digest::of_text(&format!("key {index} of {id} {map}"))
}

fn field_digest(id: &ObjectId, place: &str) -> Digest {
    Digest::of_text(&format!("{id} {place}"))
}

/// Adds a stored revision's secrets to those that all output is scrubbed of, and returns its secret fields.
pub fn learn_secrets(revision: &Revision, payload: &Payload) -> Fields {
    let objects = || payload.objects.iter().chain(&payload.hooks);
    learn_data(&Vec::from_iter(objects()));
    let mut fields = Fields::new();
    let Some(recorded) = revision
        .stamp()
        .map(|stamp| stamp.secrets)
        .filter(|places| !places.is_empty())
    else {
        return fields;
    };
    walk(&payload.values, &mut |place, value| {
        if recorded.contains(&value_digest(place)) {
            Secrets::global().add_value(value);
        }
    });
    for Object { id, value } in objects() {
        walk(value, &mut |place, value| {
            let keys = keys_of(value).enumerate();
            keys.filter(|(index, _)| recorded.contains(&key_digest(id, place, *index)))
                .for_each(|(_, key)| Secrets::global().add(key));
            if recorded.contains(&field_digest(id, place)) {
                // A list or map is recorded when a secret decides its shape, and most of it is not secret.
                Secrets::global().add(value.as_str().unwrap_or_default());
                fields
                    .entry(id.clone())
                    .or_default()
                    .insert(place.to_owned());
            }
        });
    }
    fields
}

/// The data of a release's Secrets is secret wherever else it lands.
pub fn learn_data(objects: &[&Object]) {
    for secret in objects.iter().filter(|object| object.is_secret()) {
        let texts = |section| {
            let entries = secret.value[section].as_object().into_iter().flatten();
            entries.filter_map(|(_, text): (_, &Value)| text.as_str())
        };
        let decode = |encoded: &str| {
            let bytes = BASE64_STANDARD.decode(encoded).ok();
            let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            text.unwrap_or_else(|| encoded.to_owned())
        };
        let plain = texts("stringData").map(String::from);
        for text in plain.chain(texts("data").map(decode)) {
            if !is_commonplace(text.trim(), objects) {
                Secrets::global().add(&text);
            }
        }
    }
}

/// A word such as `admin`, a port, or a part of an object's name. Hiding these outside the Secret
/// would blot out the diff, and tell what the Secret holds.
fn is_commonplace(text: &str, objects: &[&Object]) -> bool {
    let is_named = |Object { id, .. }: &&Object| {
        id.name.contains(text) || id.kind == text || id.namespace.as_deref() == Some(text)
    };
    (text.len() <= LONGEST_WORD && text.bytes().all(|byte| byte.is_ascii_lowercase()))
        || (text.len() <= LONGEST_PORT && text.parse::<u16>().is_ok())
        || objects.iter().any(is_named)
}

/// Shows what differs on every render as such.
pub fn mark_generated(change: &mut Change, generated: &Generated) {
    let anew = if change.before.is_some() {
        GENERATED_ANEW
    } else {
        GENERATED
    };
    for place in generated.fields.get(&change.id).into_iter().flatten() {
        replace(&mut change.before, place, GENERATED);
        replace(&mut change.after, place, anew);
    }
}

/// Hides secrets on both sides, and still shows which of them change.
pub fn hide_change(change: &mut Change, fields: &Fields) {
    let changed = change.places();
    let mut places = fields.get(&change.id).cloned().unwrap_or_default();
    if change.id.is_secret() {
        for (section, secret) in ["data", "stringData"].into_iter().flat_map(|section| {
            change
                .before
                .iter()
                .chain(&change.after)
                .map(move |side| (section, side))
        }) {
            places.extend(
                secret[section]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(key, _)| format!("/{section}/{}", escape(key))),
            );
        }
    }
    for side in [&mut change.before, &mut change.after] {
        for place in &places {
            let is_placeholder = side
                .as_ref()
                .and_then(|side| side.pointer(place)?.as_str())
                .is_some_and(|text| text == GENERATED || text == GENERATED_ANEW);
            if !is_placeholder {
                replace(side, place, HIDDEN);
            }
        }
        side.iter_mut()
            .for_each(|side| Secrets::global().hide(side));
    }
    let (Some(before), Some(after)) = (&change.before, &mut change.after) else {
        return;
    };
    let is_within = |outer: &String| changed.iter().any(|place| is_under(place, outer));
    for place in changed
        .iter()
        .chain(places.iter().filter(|place| is_within(place)))
    {
        if let Some(Value::String(text)) = after.pointer_mut(place)
            && before.pointer(place).is_some_and(|was| was == text)
        {
            *text = text.replace(HIDDEN, "(hidden, changed)");
        }
    }
}

/// Hides both the wanted and the live value of a secret field, since the live one may be its successor.
pub fn hide_drift(drift: &mut Drift, fields: &Fields) {
    let secret_places = fields.get(&drift.id);
    for difference in &mut drift.differences {
        let overlaps = |place: &String| {
            is_under(place, &difference.place) || is_under(&difference.place, place)
        };
        let mut scrubbed = difference.wanted.clone();
        Secrets::global().hide(&mut scrubbed);
        let is_hidden = (drift.id.is_secret() && difference.place.starts_with("/data"))
            || secret_places.is_some_and(|places| places.iter().any(overlaps))
            || scrubbed != difference.wanted;
        for value in difference.live.iter_mut().chain([&mut difference.wanted]) {
            if is_hidden {
                *value = HIDDEN.into();
            }
            Secrets::global().hide(value);
        }
        difference.field = Secrets::global().scrub(&difference.field);
    }
}

fn replace(side: &mut Option<Value>, place: &str, text: &str) {
    if let Some(field) = side.as_mut().and_then(|side| side.pointer_mut(place)) {
        *field = text.into();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::patch::Role;
    use crate::plan::Effect;

    #[test]
    fn a_secret_shows_which_keys_change_and_no_value() {
        let secret = |data| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": data});
        let (before, after) = (
            secret(json!({"a": "1", "b": "2", "c": "3"})),
            secret(json!({"a": "1", "b": "9"})),
        );
        let id = ObjectId::of(&before).unwrap();
        let mut change = Change {
            id,
            role: Role::Resource,
            effect: Effect::Updated,
            before: Some(before),
            after: Some(after),
        };
        hide_change(&mut change, &Fields::new());
        assert_eq!(
            change.before.unwrap()["stringData"],
            json!({"a": HIDDEN, "b": HIDDEN, "c": HIDDEN})
        );
        assert_eq!(
            change.after.unwrap()["stringData"],
            json!({"a": HIDDEN, "b": "(hidden, changed)"})
        );
    }
}
