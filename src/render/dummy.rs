//! Finds what comes from an addon's secrets and what does not, by rendering it with dummy values.

use anyhow::Result;
use json_patch::jsonptr::{Pointer, PointerBuf, Token};
use serde_json::Value;

use super::generated::pairs;
use super::{PreparedChart, Rendered};
use crate::object::{Fields, differing, text_of};
use crate::patch::Renderer;
use crate::redact::{
    PublicText, Redaction, Secrets, Texts, is_short, places_with, scalars_where, scrubbed,
    suspect_fields, texts_at,
};
use crate::resolve::Addon;
use crate::yaml::{self, SecretScalar};

/// An addon's values with a dummy in place of each secret.
struct Dummy {
    values: Value,
    /// The secrets that were replaced.
    replaced: Vec<String>,
    /// Those and their dummies.
    both: Secrets,
}

/// Also tells `secrets` what the chart makes of them, and which names are public.
pub(super) async fn redaction(
    addon: &Addon,
    real: &Rendered,
    looked_up: Fields,
    secrets: &Secrets,
    render: impl AsyncFn(&str) -> Result<Rendered>,
) -> Redaction {
    let dummy = Dummy::of(&real.chart);
    let rendered;
    let twins = if dummy.replaced.is_empty() {
        Some(real)
    } else {
        // A chart may refuse the dummies, and then nothing is known to be public.
        let values = yaml::to_helm_json(&dummy.values);
        rendered = render(&values).await.ok();
        rendered.as_ref()
    };
    let (mut fields, mut varying) = dummy.compare(real, twins);
    fields.extend(looked_up);
    let written_secrets = &addon.object_secrets;
    let mut own = dummy.replaced.clone();
    own.extend(written_secrets.iter().map(|it| it.scalar.text().to_owned()));
    let untraced = secrets.except(&dummy.traced(addon, &real.chart, twins, secrets, &own).0);
    for object in real.all().filter(|_| !written_secrets.is_empty()) {
        let places = scalars_where(&object.value, |place, text| {
            (written_secrets.iter()).any(|secret| is_written_secret(secret, place, text, &untraced))
        });
        fields.add(&object.id, places);
    }
    // The server may quote a checksum or a number that the chart made of a secret.
    for text in texts_at(real.all(), &fields) {
        secrets.add(&text);
        own.push(text);
    }
    let (traced, untraced) = dummy.traced(addon, &real.chart, twins, secrets, &own);
    for object in real.all() {
        if let Some(places) = varying.0.get_mut(&object.id) {
            places.extend(fields.of(&object.id).cloned());
            places.extend(places_with(&object.value, &untraced, secrets).into_keys());
        }
    }
    let public = PublicText::new(real.all(), varying, &traced, secrets);
    public.add_names(real.all(), secrets);
    Redaction { fields, public }
}

impl Dummy {
    fn of(chart: &PreparedChart) -> Self {
        let (mut values, mut replaced) = (chart.values.value.clone(), Vec::new());
        let both = Secrets::default();
        for path in &chart.values.secret_paths {
            if let Some(secret) = values.pointer_mut(path.as_str()) {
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
        let (mut fields, mut varying, mut alone) =
            (Fields::default(), Fields::default(), Vec::new());
        for (index, (object, namesake)) in pairs(real, twins.unwrap_or(real)).enumerate() {
            let namesake = namesake.filter(|_| twins.is_some());
            match namesake {
                Some(twin) if twin.value != object.value => {
                    let [a, b] = [object, twin].map(|it| scrubbed(&self.both, &it.value));
                    fields.add(&object.id, differing(&a, &b));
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
            let widen = |place: PointerBuf| match place.parent() {
                Some(map) if twin.value.pointer(place.as_str()).is_none() => map.to_buf(),
                _ => place,
            };
            varying
                .0
                .entry(object.id.clone())
                .or_default()
                .extend(places.into_iter().map(widen));
        }
        fields.extend(suspect_fields(alone, &self.replaced));
        (fields, varying)
    }

    /// Splits the secrets in `own` into those that reach the objects only by ways that were
    /// followed, and the rest.
    fn traced(
        &self,
        addon: &Addon,
        chart: &PreparedChart,
        twins: Option<&Rendered>,
        secrets: &Secrets,
        own: &[String],
    ) -> (Texts, Texts) {
        let copies = addon.post_renderers.iter().any(Renderer::copies);
        let astray = (addon.object_secrets.iter()).filter(|it| copies || it.keys.is_empty());
        let others = (addon.secret_settings.iter().chain(&chart.secret_keys)).map(String::as_str);
        let astray = Texts::from_iter(
            (others.chain(astray.map(|it| it.scalar.text()))).flat_map(|it| secrets.found_in(it)),
        );
        // `lookup` or a patch's path can bring the real secret whatever the values are, so then
        // the text needs a public source.
        let has_source = |twins: &Rendered, text: &str| {
            (addon.post_renderers.is_empty() && !(twins.is_from_server() && chart.traits.looks_up))
                || chart.chart.mentions(text)
                || twins.all().any(|object| object.id.name.contains(text))
                || !scalars_where(&self.values, |_, value| value.contains(text)).is_empty()
        };
        let own = Texts::from_iter(own.iter().flat_map(|text| secrets.found_in(text)));
        own.into_iter().partition(|secret| {
            !astray.contains(secret) && twins.is_some_and(|it| has_source(it, secret.trim()))
        })
    }
}

/// A short secret is known by the key that it was written under, so that it hides no other `1`.
fn is_written_secret(
    secret: &SecretScalar,
    place: &Pointer,
    text: &str,
    secrets: &Secrets,
) -> bool {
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
    let is_key =
        |token: &Token<'_>| token.decoded() == **key || token.encoded().parse::<usize>().is_err();
    holds
        && place
            .tokens()
            .filter(is_key)
            .last()
            .is_some_and(|token| token.decoded() == **key)
}

/// Changes each scalar but keeps its shape, so that the chart's own checks are likely to pass. Collects the real texts.
pub(super) fn disguise(value: &mut Value, texts: &mut Vec<String>) {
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
        let is_written_secret = |secret: &_, place, text| {
            is_written_secret(secret, Pointer::from_static(place), text, &secrets)
        };
        assert!(is_written_secret(&secret("1"), "/data/a~1b", "1"));
        assert!(is_written_secret(&secret("1"), "/spec/a~1b/0", "1"));
        assert!(!is_written_secret(&secret("1"), "/data/a~1b", "10"));
        assert!(!is_written_secret(&secret("1"), "/spec/replicas", "1"));
        assert!(!is_written_secret(&secret("true"), "/spec/tty", "true"));
        secrets.add("hunter2");
        assert!(is_written_secret(
            &secret("hunter2"),
            "/spec/url",
            "u:hunter2@h"
        ));
    }
}
