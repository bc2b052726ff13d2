//! Records on a revision where its secrets are, and learns them from one that is stored.

use std::collections::BTreeSet;

use base64::prelude::*;
use serde_json::{Value, json};

use super::replace;
use crate::cluster::Object;
use crate::patch::ObjectId;
use crate::plan::{Current, Reason, Step};
use crate::release::{Digest, Milestone, Payload, Revision, Salt, Stamp};
use crate::render::{
    Fields, Kit, PublicText, Recipe, Redaction, Rendered, suspect_fields, text_of, texts_at, walk,
};
use crate::secret::{Allowed, HIDDEN, LONGEST_WORD, Name, Secrets, Texts, guess};

const LONGEST_PORT: usize = 5;

/// What a stamp records, so that a secret stays hidden once it is replaced or removed.
pub fn record(
    secrecy: &Digest,
    kit: &Kit<'_>,
    rendered: &Rendered,
    Redaction { fields, public }: &Redaction,
    salt: &Salt,
) -> BTreeSet<Digest> {
    let secrets = Secrets::global();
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
            let secret = keys.filter(|(_, key)| seen.insert(*key) && secrets.is_in(key));
            recorded.extend(secret.map(|(index, _)| key_digest(&object.id, place, index)));
        });
        if let Some(places) = public.varying.get(&object.id)
            && !public.among(object, &public.spelt, secrets).is_empty()
        {
            let places = places
                .iter()
                .filter(|it| object.value.pointer(it).is_some());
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

/// Most releases have no such text, and this saves looking for its digests.
fn has_public_digest() -> Digest {
    Digest::of_text("public text spells a secret")
}

fn varying_digest(salt: &Salt, id: &ObjectId, place: &str) -> Digest {
    salt.digest(format!("varies {id} {place}").into())
}

/// Covers all of an object but the places that vary, so it is void for one that Helm stored otherwise.
fn public_digest<'a>(
    salt: &Salt,
    object: &Object,
    varying: impl Iterator<Item = &'a String>,
) -> Digest {
    let mut value = Some(object.value.clone());
    varying.for_each(|place| replace(&mut value, place, HIDDEN));
    salt.digest(json!(["public", value]))
}

/// Adds a stored revision's secrets to those that all output is scrubbed of, and returns how to show its objects.
pub fn learn_secrets(revision: &Revision, payload: &Payload) -> Redaction {
    let secrets = Secrets::global();
    let objects = || payload.objects.iter().chain(&payload.hooks);
    learn_data(&Vec::from_iter(objects()));
    let mut stored = (revision.stamp())
        .filter(|stamp| !stamp.secrets.is_empty())
        .map(|stamp| recall(&stamp, payload, secrets))
        .unwrap_or_default();
    if !revision.has(Milestone::Made) {
        add_fields(&mut stored.fields, guess_secrets(payload, secrets));
    }
    stored.public.add_names(objects(), secrets);
    let allowed = Allowed::Only(stored.public.spelt.clone());
    secrets.add_name(Name::chart(&payload.chart), allowed);
    stored
}

/// The same for a release that a step starts from.
pub fn learn_former(old: &Current, step: &Step<'_>) -> Redaction {
    let secrets = Secrets::global();
    let mut stored = learn_secrets(old.release.base(), &old.payload);
    if (step.reasons.iter()).any(|it| matches!(it, Reason::Adopted(Some(_)))) {
        add_fields(&mut stored.fields, guess_secrets(&old.payload, secrets));
    }
    // The blueprint may no longer have these names.
    let release = &old.release.name;
    let both = release.to_string();
    let names = [
        Name::namespace(&release.namespace),
        Name::release(&release.name),
        Name::release(&both),
    ];
    for name in names {
        secrets.add_name(name, Allowed::Only(stored.public.spelt.clone()));
    }
    stored
}

/// Reads back what [`record`] wrote.
fn recall(stamp: &Stamp, payload: &Payload, secrets: &Secrets) -> Redaction {
    let (recorded, salt) = (&stamp.secrets, &stamp.salt);
    let has_public = recorded.contains(&has_public_digest());
    let objects = || payload.objects.iter().chain(&payload.hooks);
    let (mut own, mut fields, mut varying) = (Vec::new(), Fields::new(), Fields::new());
    walk(&payload.values, &mut |place, value| {
        if recorded.contains(&value_digest(place)) {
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
                fields.entry(id.clone()).or_default().insert(place.into());
            }
            if has_public && recorded.contains(&varying_digest(salt, id, place)) {
                places.insert(place.to_owned());
            }
        });
        if has_public && recorded.contains(&public_digest(salt, object, places.iter())) {
            varying.insert(id.clone(), places);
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

fn add_fields(fields: &mut Fields, more: Fields) {
    for (id, places) in more {
        fields.entry(id).or_default().extend(places);
    }
}

/// The data of a release's Secrets is secret wherever else it lands.
pub fn learn_data(objects: &[&Object]) {
    let secrets = Secrets::global();
    for secret in objects.iter().filter(|object| object.is_secret()) {
        for section in ["stringData", "data"] {
            let entries = secret.value[section].as_object().into_iter().flatten();
            for (_, value) in entries {
                let Some(text) = value.as_str() else {
                    // The server refuses anything but a string, and quotes it.
                    secrets.add_value(value);
                    continue;
                };
                let bytes = BASE64_STANDARD
                    .decode(text)
                    .ok()
                    .filter(|_| section == "data");
                let decoded = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
                let text = decoded.as_deref().unwrap_or(text);
                if !is_commonplace(text.trim(), objects) {
                    secrets.add(text);
                }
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
