//! Where the secrets are in a release's objects.

use std::collections::BTreeSet;

use base64::prelude::*;
use json_patch::jsonptr::{Pointer, PointerBuf};
use serde_json::Value;

use super::public::PublicText;
use super::{HIDDEN, LONGEST_WORD, Secrets};
use crate::object::{Crd, Fields, Object, text_of, walk};

const LONGEST_PORT: usize = 5;

/// The length of the shortest checksum that charts make, in hex.
const CHECKSUM_DIGITS: usize = 32;

#[derive(Debug, Default)]
pub struct Redaction {
    /// Hidden whole: they give a secret away even after its text is scrubbed, or hold one from a
    /// patch or an inline object.
    pub fields: Fields,
    pub public: PublicText,
}

/// Where there is no rendering to compare with: all that may have been made of these secrets.
pub fn suspect_fields<'a>(
    objects: impl IntoIterator<Item = &'a Object>,
    texts: &[String],
) -> Fields {
    let (whole, tokens, mut fields) = (Secrets::default(), Secrets::default(), Fields::default());
    for text in texts {
        whole.add(text);
        // A file or a URL shares pieces with ordinary fields.
        if !text.trim().contains('\n') && !text.contains("://") {
            tokens.add(text);
        }
    }
    let objects = objects.into_iter().filter(|object| !Crd::is(&object.id));
    for object in objects.filter(|_| !texts.is_empty()) {
        let places = scalars_where(&scrubbed(&whole, &object.value), |_, text| {
            let text = text.replace(HIDDEN, "\0");
            is_checksum(&text)
                || texts.iter().any(|secret| text.contains(secret))
                || tokens.redact(&text) != text
        });
        fields.add(&object.id, places);
    }
    fields
}

fn is_checksum(text: &str) -> bool {
    text.len() >= CHECKSUM_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn scrubbed(secrets: &Secrets, value: &Value) -> Value {
    let mut value = value.clone();
    secrets.hide(&mut value);
    value
}

pub fn scalars_where(
    tree: &Value,
    holds_secret: impl Fn(&Pointer, &str) -> bool,
) -> BTreeSet<PointerBuf> {
    let mut places = BTreeSet::new();
    walk(tree, &mut |place, node| {
        if text_of(node).is_some_and(|text| holds_secret(place, &text)) {
            places.insert(place.to_buf());
        }
    });
    places
}

/// The data of a release's Secrets is secret wherever else it lands.
pub fn learn_data(objects: &[&Object], secrets: &Secrets) {
    for secret in objects.iter().filter(|object| object.is_secret()) {
        // The server refuses anything but a string, and quotes it.
        entries(secret)
            .filter(|(_, _, value)| !value.is_string())
            .for_each(|(_, _, value)| secrets.add_value(value));
        data_texts(secret)
            .filter(|(_, text)| !is_commonplace(text.trim(), objects))
            .for_each(|(_, text)| secrets.add(&text));
    }
}

/// A Secret's keys with their texts, decoded where they are text in base64.
pub fn data_texts(secret: &Object) -> impl Iterator<Item = (&str, String)> {
    entries(secret).filter_map(|(section, key, value)| {
        let text = value.as_str()?;
        let bytes = BASE64_STANDARD
            .decode(text)
            .ok()
            .filter(|_| section == "data");
        let decoded = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        Some((key, decoded.unwrap_or_else(|| text.to_owned())))
    })
}

fn entries(secret: &Object) -> impl Iterator<Item = (&'static str, &str, &Value)> {
    ["stringData", "data"].into_iter().flat_map(|section| {
        let entries = secret.value[section].as_object().into_iter().flatten();
        entries.map(move |(key, value)| (section, key.as_str(), value))
    })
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
