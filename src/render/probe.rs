//! Learns what a chart does by rendering it again.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;

use super::{Engine, Fields, Kit, Rendered, Setting, differing};
use crate::cluster::Object;
use crate::patch::ObjectId;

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

    /// What is random while `lookup` finds nothing. It was so at the install, and is stored so.
    pub async fn generated_at_first(
        &self,
        kit: &Kit<'_>,
        setting: Setting<'_>,
    ) -> Result<Generated> {
        let setting = Setting {
            is_upgrade: false,
            on_server: false,
            ..setting
        };
        let first = self.render(kit, setting).await?;
        self.generated(kit, setting, &first).await
    }
}

impl Generated {
    /// Adds what another probe found.
    pub fn extend(&mut self, other: Self) {
        self.objects.extend(other.objects);
        for (id, places) in other.fields {
            self.fields.entry(id).or_default().extend(places);
        }
    }
}

/// Each object of `left`, with its twin in `right`.
pub(super) fn pairs<'a>(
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

pub(super) fn note(fields: &mut Fields, object: &Object, places: BTreeSet<String>) {
    if !places.is_empty() {
        fields.entry(object.id.clone()).or_default().extend(places);
    }
}
