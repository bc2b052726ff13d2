//! Finds where an addon's secrets land, for those that a search for their text would miss.

use std::collections::BTreeSet;

use anyhow::{Error, anyhow};
use serde_json::Value;

use super::probe::{note, pairs};
use super::{Engine, Fields, Kit, Rendered, Setting, differing, walk};
use crate::cluster::Crd;
use crate::secret::{HIDDEN, MIN_SECRET_BYTES, Secrets};
use crate::yaml::pointer::escape;
use crate::yaml::{self, SecretScalar};

/// The length of the shortest checksum that charts make, in hex.
const CHECKSUM_DIGITS: usize = 32;

impl Engine {
    /// The fields that give a secret away even after its text is scrubbed, and those that hold one
    /// from a patch or an inline object.
    pub async fn secret_fields(
        &self,
        kit: &Kit<'_>,
        setting: Setting<'_>,
        real: &Rendered,
    ) -> Fields {
        let mut fields = self.fields_from_values(kit, setting, real).await;
        let planted = &kit.addon.planted;
        for object in real.all().filter(|_| !planted.is_empty()) {
            let places = scalars_where(&object.value, |place, text| {
                planted.iter().any(|secret| is_planted(secret, place, text))
            });
            note(&mut fields, object, places);
        }
        fields
    }

    /// They are the ones that change when the secrets do: a short secret, a checksum, a part of one.
    async fn fields_from_values(
        &self,
        kit: &Kit<'_>,
        setting: Setting<'_>,
        real: &Rendered,
    ) -> Fields {
        let (own, decoys, mut texts) = (Secrets::default(), Secrets::default(), Vec::new());
        let mut values = kit.values.value.clone();
        for path in &kit.values.secret_paths {
            if let Some(secret) = values.pointer_mut(path) {
                own.add_value(secret);
                disguise(secret, &mut texts);
                decoys.add_value(secret);
            }
        }
        let mut fields = Fields::new();
        if texts.is_empty() {
            return fields;
        }
        let setting = Setting {
            on_server: real.on_server,
            ..setting
        };
        let values = yaml::to_helm_json(&values);
        let decoy = self.render_with(kit, &values, setting).await.ok();
        for (object, twin) in pairs(real, decoy.as_ref().unwrap_or(real)) {
            let places = match twin.filter(|_| decoy.is_some()) {
                Some(twin) if twin.value == object.value => continue,
                Some(twin) => differing(
                    &scrubbed(&own, &object.value),
                    &scrubbed(&decoys, &twin.value),
                ),
                None if Crd::is(&object.id) => continue,
                // The chart refuses other values, so all that looks like one of them is hidden.
                None => scalars_where(&scrubbed(&own, &object.value), |_, text| {
                    is_checksum(text) || texts.iter().any(|secret| text.contains(secret))
                }),
            };
            note(&mut fields, object, places);
        }
        fields
    }
}

impl Kit<'_> {
    /// Hides the addon's very short secrets where an error quotes one as a word of its own.
    pub fn discreet(&self, error: Error) -> Error {
        let values = self.values.secret_paths.iter();
        let values = values.filter_map(|path| text_of(self.values.value.pointer(path)?));
        let planted = self
            .addon
            .planted
            .iter()
            .map(|it| it.scalar.text().to_owned());
        let short = Vec::from_iter(values.chain(planted).filter(|text| is_short(text)));
        let said = format!("{error:#}");
        match without_words(&said, &short) {
            hidden if hidden == said => error,
            hidden => anyhow!(hidden),
        }
    }
}

/// A number between dots or colons is a version or a position, and stays.
fn without_words(text: &str, words: &[String]) -> String {
    let is_border = |c: char| c.is_whitespace() || "\"'`\\,;=()[]{}".contains(c);
    let hide = |piece: &str| {
        let word = piece
            .trim_end_matches(is_border)
            .trim_end_matches(['.', ':']);
        if !word.is_empty() && words.iter().any(|secret| secret.trim() == word) {
            piece.replacen(word, HIDDEN, 1)
        } else {
            piece.to_owned()
        }
    };
    text.split_inclusive(is_border).map(hide).collect()
}

/// A short secret is known by the key that it was written under, so that it hides no other `1`.
fn is_planted(secret: &SecretScalar, place: &str, text: &str) -> bool {
    let written = secret.scalar.text();
    if text.contains(written) && Secrets::global().is_in(written) && !is_short(written) {
        return true;
    }
    let Some(key) = secret.keys.last().filter(|_| !written.is_empty()) else {
        return false;
    };
    let holds = text == written
        || (key == "image" && text.contains(written))
        || text_of(&secret.scalar.value()).is_some_and(|read| read == text);
    let is_key = |segment: &&str| *segment == key || segment.parse::<usize>().is_err();
    holds && place.rsplit('/').find(is_key) == Some(&escape(key))
}

fn is_short(text: &str) -> bool {
    text.trim().len() < MIN_SECRET_BYTES
}

fn is_checksum(text: &str) -> bool {
    text.len() >= CHECKSUM_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn scrubbed(secrets: &Secrets, value: &Value) -> Value {
    let mut value = value.clone();
    secrets.hide(&mut value);
    value
}

fn text_of(scalar: &Value) -> Option<String> {
    match scalar {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn scalars_where(tree: &Value, holds_secret: impl Fn(&str, &str) -> bool) -> BTreeSet<String> {
    let mut places = BTreeSet::new();
    walk(tree, &mut |place, node| {
        if text_of(node).is_some_and(|text| holds_secret(place, &text)) {
            places.insert(place.to_owned());
        }
    });
    places
}

/// Changes each scalar but keeps its shape, so that the chart's own checks are likely to pass. Collects the real texts.
fn disguise(value: &mut Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) if !text.is_empty() => {
            let next = |c| match c {
                'z' => 'a',
                'Z' => 'A',
                '9' => '1',
                'a'..='y' | 'A'..='Y' | '0'..='8' => char::from(c as u8 + 1),
                other if other.is_ascii() => other,
                _ => 'x',
            };
            let mut decoy: String = text.chars().map(next).collect();
            if decoy == *text {
                decoy.push('x');
            }
            texts.push(std::mem::replace(text, decoy));
        }
        Value::Number(number) => {
            texts.push(number.to_string());
            *value = number
                .as_i64()
                .map_or(1, |whole| whole.wrapping_add(1))
                .into();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| disguise(item, texts)),
        Value::Object(map) => map.values_mut().for_each(|item| disguise(item, texts)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::Scalar;

    #[test]
    fn a_short_secret_is_known_by_its_key_and_a_long_one_anywhere() {
        let secret = |text| SecretScalar {
            keys: vec!["data".into(), "a/b".into()],
            scalar: Scalar::string(text),
        };
        assert!(is_planted(&secret("1"), "/data/a~1b", "1"));
        assert!(is_planted(&secret("1"), "/spec/a~1b/0", "1"));
        assert!(!is_planted(&secret("1"), "/data/a~1b", "10"));
        assert!(!is_planted(&secret("1"), "/spec/replicas", "1"));
        assert!(!is_planted(&secret("true"), "/spec/tty", "true"));
        Secrets::global().add("hunter2");
        assert!(is_planted(&secret("hunter2"), "/spec/url", "u:hunter2@h"));
    }

    #[test]
    fn an_error_loses_short_secrets_and_keeps_its_positions() {
        assert_eq!(
            without_words("at (a.yaml:7:1) in 7.1: bad \"7\", pin=7.", &["7".into()]),
            "at (a.yaml:7:1) in 7.1: bad \"(hidden)\", pin=(hidden)."
        );
    }
}
