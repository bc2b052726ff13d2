//! Records on a revision where its secrets are, and learns them from one that is stored.

use std::collections::BTreeSet;

use json_patch::jsonptr::{Pointer, PointerBuf};
use serde_json::{Value, json};

use crate::object::{Fields, Object, ObjectId, set_at, text_of, walk};
use crate::redact::{
    Allowed, HIDDEN, Name, PublicText, Redaction, Secrets, Texts, guess, learn_data,
    suspect_fields, texts_at,
};
use crate::release::{Digest, Payload, Revision, RevisionFlag, RevisionLabels, Salt};

/// What a revision's labels record, so that a secret stays hidden once it is replaced or removed.
pub fn secret_labels<'a>(
    value_paths: impl Iterator<Item = &'a str>,
    objects: impl Iterator<Item = &'a Object>,
    Redaction { fields, public }: &Redaction,
    salt: &Salt,
    secrets: &Secrets,
) -> BTreeSet<Digest> {
    let mut recorded = BTreeSet::from_iter(value_paths.map(value_digest));
    for (id, places) in &fields.0 {
        recorded.extend(places.iter().map(|place| field_digest(id, place)));
    }
    // One place is enough to learn a key from.
    let mut seen = BTreeSet::new();
    for object in objects {
        walk(&object.value, &mut |place, value| {
            let keys = keys_of(value).enumerate();
            let secret = keys.filter(|(_, key)| seen.insert(*key) && secrets.is_in(key));
            recorded.extend(secret.map(|(index, _)| key_digest(&object.id, place, index)));
        });
        if let Some(places) = public.varying.0.get(&object.id)
            && !public.among(object, &public.spelt, secrets).is_empty()
        {
            let places = places
                .iter()
                .filter(|it| object.value.pointer(it.as_str()).is_some());
            recorded.extend(
                places
                    .clone()
                    .map(|it| varying_digest(salt, &object.id, it)),
            );
            recorded.extend([public_digest(salt, object, places), has_public_digest()]);
        }
    }
    recorded
}

/// In sorted order, which is the same however Helm stores the map.
fn keys_of(value: &Value) -> impl Iterator<Item = &String> {
    BTreeSet::from_iter(value.as_object().into_iter().flat_map(|map| map.keys())).into_iter()
}

fn value_digest(place: &str) -> Digest {
    Digest::of_text(&format!("values {place}"))
}

fn key_digest(id: &ObjectId, map: &Pointer, index: usize) -> Digest {
    Digest::of_text(&format!("key {index} of {id} {map}"))
}

fn field_digest(id: &ObjectId, place: &Pointer) -> Digest {
    Digest::of_text(&format!("{id} {place}"))
}

/// Most releases have no such text, and this saves looking for its digests.
fn has_public_digest() -> Digest {
    Digest::of_text("public text spells a secret")
}

fn varying_digest(salt: &Salt, id: &ObjectId, place: &Pointer) -> Digest {
    salt.digest(format!("varies {id} {place}").into())
}

/// Covers all of an object but the places that vary, so it is void for one that Helm stored otherwise.
fn public_digest<'a>(
    salt: &Salt,
    object: &Object,
    varying: impl Iterator<Item = &'a PointerBuf>,
) -> Digest {
    let mut value = Value::clone(&object.value);
    varying.for_each(|place| set_at(&mut value, place, Some(HIDDEN.into())));
    salt.digest(json!(["public", value]))
}

/// Adds a stored revision's secrets to those that all output is scrubbed of, and returns how to show its objects.
/// Those of a revision that bctl did not make, or made for another owner, are also guessed.
pub fn learn_secrets(
    revision: &Revision,
    payload: &Payload,
    is_foreign: bool,
    secrets: &Secrets,
) -> Redaction {
    let objects = || payload.objects.iter().chain(&payload.hooks);
    learn_data(&Vec::from_iter(objects()), secrets);
    let labels = revision
        .revision_labels()
        .filter(|it| !it.secrets.is_empty());
    let mut stored = labels
        .map(|it| recall(&it, payload, secrets))
        .unwrap_or_default();
    if is_foreign || !revision.has(RevisionFlag::Made) {
        stored.fields.extend(guess_secrets(payload, secrets));
    }
    stored.public.add_names(objects(), secrets);
    let allowed = Allowed::Only(stored.public.spelt.clone());
    secrets.add_name(Name::chart(&payload.chart), allowed);
    stored
}

/// Reads back what [`secret_labels`] wrote.
fn recall(labels: &RevisionLabels, payload: &Payload, secrets: &Secrets) -> Redaction {
    let (recorded, salt) = (&labels.secrets, &labels.salt);
    let has_public = recorded.contains(&has_public_digest());
    let objects = || payload.objects.iter().chain(&payload.hooks);
    let (mut own, mut fields, mut varying) = (Vec::new(), Fields::default(), Fields::default());
    walk(&payload.values, &mut |place, value| {
        if recorded.contains(&value_digest(place.as_str())) {
            walk(value, &mut |_, scalar| own.extend(text_of(scalar)));
        }
    });
    for object @ Object { id, value } in objects() {
        let mut places = BTreeSet::new();
        walk(value, &mut |place, value| {
            let keys = keys_of(value).enumerate();
            keys.filter(|(index, _)| recorded.contains(&key_digest(id, place, *index)))
                .for_each(|(_, key)| secrets.add(key));
            if recorded.contains(&field_digest(id, place)) {
                fields.add(id, [place.to_buf()]);
            }
            if has_public && recorded.contains(&varying_digest(salt, id, place)) {
                places.insert(place.to_buf());
            }
        });
        if has_public && recorded.contains(&public_digest(salt, object, places.iter())) {
            varying.0.insert(id.clone(), places);
        }
    }
    own.extend(texts_at(objects(), &fields));
    own.iter().for_each(|text| secrets.add(text));
    let own = Texts::from_iter(own.iter().flat_map(|text| secrets.found_in(text)));
    let public = PublicText::new(objects(), varying, &own, secrets);
    Redaction { fields, public }
}

/// Nothing says which of someone else's values are secret, so those that look it are.
fn guess_secrets(payload: &Payload, secrets: &Secrets) -> Fields {
    let texts = guess::secrets_in(&payload.values);
    texts.iter().for_each(|text| secrets.add(text));
    suspect_fields(payload.objects.iter().chain(&payload.hooks), &texts)
}
