//! What differs on every render: passwords, certificates, timestamps.

use std::collections::{BTreeSet, HashMap};

use super::Rendered;
use crate::object::{Fields, Object, ObjectId, differing};

#[derive(Debug, Default)]
pub struct Generated {
    pub fields: Fields,
    /// Objects whose very name is random.
    pub objects: BTreeSet<ObjectId>,
}

impl Generated {
    /// Adds what differs between two renderings of the same inputs.
    pub fn add(&mut self, first: &Rendered, second: &Rendered) {
        for (object, twin) in pairs(first, second) {
            match twin {
                Some(twin) => self
                    .fields
                    .add(&object.id, differing(&object.value, &twin.value)),
                None => self.objects.extend([object.id.clone()]),
            }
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
