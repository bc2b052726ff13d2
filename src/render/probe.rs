//! Learns what a chart does by rendering it again.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::{Engine, Fields, Kit, Rendered, Setting, differing, walk};
use crate::cluster::Object;
use crate::patch::ObjectId;
use crate::secret::Secrets;
use crate::yaml;

/// What differs on every render.
#[derive(Debug, Default)]
pub struct Generated {
    pub fields: Fields,
    /// Objects whose very name is random.
    pub objects: BTreeSet<ObjectId>,
}

impl Engine {
    /// Renders a second time, and notes what came out otherwise.
    pub async fn generated(
        &self,
        kit: &Kit<'_>,
        setting: Setting<'_>,
        first: &Rendered,
    ) -> Result<Generated> {
        if kit.reads_clock() {
            // A timestamp only differs in another second.
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let second = self
            .render_with(
                kit,
                &kit.values_json,
                Setting {
                    on_server: first.on_server,
                    ..setting
                },
            )
            .await?;
        let mut generated = Generated::default();
        for (object, twin) in pairs(first, &second) {
            match twin {
                Some(twin) => note(
                    &mut generated.fields,
                    object,
                    differing(&object.value, &twin.value),
                ),
                None => generated.objects.extend([object.id.clone()]),
            }
        }
        Ok(generated)
    }

    /// The fields that give a secret away even after its text is scrubbed, and those that hold one from a patch.
    ///
    /// They are the ones that change when the secrets do: a short secret, a checksum, a part of one.
    pub async fn secret_fields(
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
        if !texts.is_empty() {
            let setting = Setting {
                on_server: real.on_server,
                ..setting
            };
            let decoy = self
                .render_with(kit, &yaml::to_helm_json(&values), setting)
                .await
                .ok();
            for (object, twin) in pairs(real, decoy.as_ref().unwrap_or(real)) {
                let places = match twin.filter(|_| decoy.is_some()) {
                    Some(twin) if twin.value == object.value => continue,
                    Some(twin) => differing(
                        &scrubbed(&own, &object.value),
                        &scrubbed(&decoys, &twin.value),
                    ),
                    // The chart refuses other values, so all that looks like one of them is hidden.
                    None => scalars_where(&scrubbed(&own, &object.value), |text| {
                        texts.iter().any(|secret| text.contains(secret))
                    }),
                };
                note(&mut fields, object, places);
            }
        }
        for object in real.all().filter(|_| !kit.planted.is_empty()) {
            note(
                &mut fields,
                object,
                scalars_where(&object.value, |text| {
                    kit.planted.iter().any(|secret| text.contains(secret))
                }),
            );
        }
        fields
    }
}

fn pairs<'a>(
    left: &'a Rendered,
    right: &'a Rendered,
) -> impl Iterator<Item = (&'a Object, Option<&'a Object>)> {
    let pair = |left: &'a [Object], right: &'a [Object]| {
        let twins: HashMap<_, _> = right.iter().map(|object| (&object.id, object)).collect();
        left.iter()
            .map(move |object| (object, twins.get(&object.id).copied()))
    };
    pair(&left.objects, &right.objects)
        .chain(pair(&left.hooks, &right.hooks))
        .chain(pair(&left.crds, &right.crds))
}

fn note(fields: &mut Fields, object: &Object, places: BTreeSet<String>) {
    if !places.is_empty() {
        fields.entry(object.id.clone()).or_default().extend(places);
    }
}

fn scrubbed(secrets: &Secrets, value: &Value) -> Value {
    let mut value = value.clone();
    secrets.hide(&mut value);
    value
}

fn scalars_where(tree: &Value, holds_secret: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let mut places = BTreeSet::new();
    walk(tree, &mut |at, node| {
        let found = match node {
            Value::String(text) => holds_secret(text),
            Value::Number(number) => holds_secret(&number.to_string()),
            _ => false,
        };
        places.extend(found.then(|| at.to_owned()));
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
