//! Finds what comes from an addon's secrets and what does not, by rendering it with dummy values.

use std::collections::BTreeSet;

use anyhow::{Error, anyhow};
use serde_json::Value;

use super::probe::{note, pairs};
use super::public::{places_with, texts_at};
use super::{Engine, Fields, Kit, PublicText, Rendered, Setting, differing, text_of, walk};
use crate::cluster::{Crd, Object};
use crate::patch::Renderer;
use crate::secret::{HIDDEN, MIN_SECRET_BYTES, Secrets, Texts};
use crate::yaml::pointer::escape;
use crate::yaml::{self, SecretScalar};

/// The length of the shortest checksum that charts make, in hex.
const CHECKSUM_DIGITS: usize = 32;

/// How to show a release's objects.
#[derive(Debug, Default)]
pub struct Redaction {
    /// Hidden whole: they give a secret away even after its text is scrubbed, or hold one from a
    /// patch or an inline object.
    pub fields: Fields,
    pub public: PublicText,
}

/// An addon's values with a dummy in place of each secret.
struct Dummy {
    values: Value,
    /// The secrets that were replaced.
    replaced: Vec<String>,
    /// Those and their dummies.
    both: Secrets,
}

impl Engine {
    /// Also tells the run's secrets what the chart makes of them, and which names are public.
    pub async fn redaction(
        &self,
        kit: &Kit<'_>,
        setting: Setting<'_>,
        real: &Rendered,
    ) -> Redaction {
        let (dummy, secrets) = (Dummy::of(kit), self.helm.secrets());
        let setting = Setting {
            on_server: real.on_server,
            ..setting
        };
        let rendered;
        let twins = if dummy.replaced.is_empty() {
            Some(real)
        } else {
            // A chart may refuse the dummies, and then nothing is known to be public.
            let values = yaml::to_helm_json(&dummy.values);
            rendered = self.render_with(kit, &values, setting).await.ok();
            rendered.as_ref()
        };
        let (mut fields, mut varying) = dummy.compare(real, twins);
        let planted = &kit.addon.object_secrets;
        let mut own = dummy.replaced.clone();
        own.extend(planted.iter().map(|it| it.scalar.text().to_owned()));
        let untraced = secrets.except(&dummy.traced(kit, twins, secrets, &own).0);
        for object in real.all().filter(|_| !planted.is_empty()) {
            let places = scalars_where(&object.value, |place, text| {
                (planted.iter()).any(|secret| is_planted(secret, place, text, &untraced))
            });
            note(&mut fields, object, places);
        }
        // The server may quote a checksum or a number that the chart made of a secret.
        for text in texts_at(real.all(), &fields) {
            secrets.add(&text);
            own.push(text);
        }
        let (traced, untraced) = dummy.traced(kit, twins, secrets, &own);
        for object in real.all() {
            if let Some(places) = varying.get_mut(&object.id) {
                places.extend(fields.get(&object.id).into_iter().flatten().cloned());
                places.extend(places_with(&object.value, &untraced, secrets).into_keys());
            }
        }
        let public = PublicText::new(real.all(), varying, &traced, secrets);
        public.add_names(real.all(), secrets);
        Redaction { fields, public }
    }
}

impl Dummy {
    fn of(kit: &Kit<'_>) -> Self {
        let (mut values, mut replaced) = (kit.values.value.clone(), Vec::new());
        let both = Secrets::default();
        for path in &kit.values.secret_paths {
            if let Some(secret) = values.pointer_mut(path) {
                both.add_value(secret);
                disguise(secret, &mut replaced);
                both.add_value(secret);
            }
        }
        Self {
            values,
            replaced,
            both,
        }
    }

    /// The fields that differ even when scrubbed (a short secret, a checksum, a part of one), and
    /// for each object that has a twin, all the places that differ.
    fn compare(&self, real: &Rendered, twins: Option<&Rendered>) -> (Fields, Fields) {
        let (mut fields, mut varying, mut alone) = (Fields::new(), Fields::new(), Vec::new());
        for (index, (object, namesake)) in pairs(real, twins.unwrap_or(real)).enumerate() {
            let namesake = namesake.filter(|_| twins.is_some());
            match namesake {
                Some(twin) if twin.value != object.value => {
                    let [a, b] = [object, twin].map(|it| scrubbed(&self.both, &it.value));
                    note(&mut fields, object, differing(&a, &b));
                }
                Some(_) => {}
                None => alone.push(object),
            }
            // An object that is named after a secret keeps its place in Helm's order.
            let in_place = || {
                let twins = twins?;
                twins.objects.iter().chain(&twins.hooks).nth(index)
            };
            let Some(twin) = namesake.or_else(in_place) else {
                continue;
            };
            let places = differing(&object.value, &twin.value);
            // A key that only one side has may be the secret, so its whole map counts.
            let widen = |place: String| match place.rsplit_once('/') {
                Some((map, _)) if twin.value.pointer(&place).is_none() => map.to_owned(),
                _ => place,
            };
            let places = places.into_iter().map(widen);
            varying.entry(object.id.clone()).or_default().extend(places);
        }
        fields.extend(suspect_fields(alone, &self.replaced));
        (fields, varying)
    }

    /// Splits the secrets in `own` into those that reach the objects only by ways that were
    /// followed, and the rest.
    fn traced(
        &self,
        kit: &Kit<'_>,
        twins: Option<&Rendered>,
        secrets: &Secrets,
        own: &[String],
    ) -> (Texts, Texts) {
        let addon = kit.addon;
        let copies = addon.post_renderers.iter().any(Renderer::copies);
        let astray = (addon.object_secrets.iter()).filter(|it| copies || it.keys.is_empty());
        let others = (addon.secret_settings.iter().chain(&kit.secret_keys)).map(String::as_str);
        let astray = Texts::from_iter(
            (others.chain(astray.map(|it| it.scalar.text()))).flat_map(|it| secrets.found_in(it)),
        );
        // `lookup` or a patch's path can bring the real secret whatever the values are, so then
        // the text needs a public source.
        let has_source = |twins: &Rendered, text: &str| {
            (addon.post_renderers.is_empty() && !(twins.on_server && kit.looks_up()))
                || kit.chart.mentions(text)
                || twins.all().any(|object| object.id.name.contains(text))
                || !scalars_where(&self.values, |_, value| value.contains(text)).is_empty()
        };
        let own = Texts::from_iter(own.iter().flat_map(|text| secrets.found_in(text)));
        own.into_iter().partition(|secret| {
            !astray.contains(secret) && twins.is_some_and(|it| has_source(it, secret.trim()))
        })
    }
}

/// Where there is no rendering to compare with: all that may have been made of these secrets.
pub fn suspect_fields<'a>(
    objects: impl IntoIterator<Item = &'a Object>,
    texts: &[String],
) -> Fields {
    let (whole, tokens, mut fields) = (Secrets::default(), Secrets::default(), Fields::new());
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
        note(&mut fields, object, places);
    }
    fields
}

impl Kit<'_> {
    /// Hides the addon's very short secrets where an error quotes one as a word of its own.
    /// A number in the data of one of the Secrets among `objects` is one too.
    pub fn discreet(&self, error: Error, objects: &[Object]) -> Error {
        let secrets = objects.iter().filter(|object| object.is_secret());
        let data = secrets.flat_map(|it| [&it.value["data"], &it.value["stringData"]]);
        let data = data
            .filter_map(Value::as_object)
            .flat_map(|map| map.values());
        let numbers = data.filter(|it| it.is_number()).filter_map(text_of);
        let values = self.values.secret_paths.iter();
        let values = values.filter_map(|path| text_of(self.values.value.pointer(path)?));
        let planted = self
            .addon
            .object_secrets
            .iter()
            .map(|it| it.scalar.text().to_owned());
        let short = Vec::from_iter(
            values
                .chain(planted)
                .chain(numbers)
                .filter(|text| is_short(text)),
        );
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
        // Go and JSON put a field's name right before its value.
        let (field, word) = match word.split_once(':') {
            Some((name, value)) if name.chars().all(char::is_alphabetic) => (name.len() + 1, value),
            _ => (0, word),
        };
        let is_secret = |secret: &String| secret.trim().eq_ignore_ascii_case(word);
        if !word.is_empty() && words.iter().any(is_secret) {
            [&piece[..field], HIDDEN, &piece[field + word.len()..]].concat()
        } else {
            piece.to_owned()
        }
    };
    text.split_inclusive(is_border).map(hide).collect()
}

/// A short secret is known by the key that it was written under, so that it hides no other `1`.
fn is_planted(secret: &SecretScalar, place: &str, text: &str, secrets: &Secrets) -> bool {
    let written = secret.scalar.text();
    if text.contains(written) && secrets.is_in(written) && !is_short(written) {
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
            let mut dummy: String = text.chars().map(next).collect();
            if dummy == *text {
                dummy.push('x');
            }
            texts.push(std::mem::replace(text, dummy));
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
            is_key: false,
        };
        let secrets = Secrets::default();
        let is_planted = |secret: &_, place, text| is_planted(secret, place, text, &secrets);
        assert!(is_planted(&secret("1"), "/data/a~1b", "1"));
        assert!(is_planted(&secret("1"), "/spec/a~1b/0", "1"));
        assert!(!is_planted(&secret("1"), "/data/a~1b", "10"));
        assert!(!is_planted(&secret("1"), "/spec/replicas", "1"));
        assert!(!is_planted(&secret("true"), "/spec/tty", "true"));
        secrets.add("hunter2");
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
