//! What a step does to each object.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use json_patch::jsonptr::PointerBuf;
use serde_json::{Value, json};

use crate::object::{
    Fields, KEEP, Object, ObjectId, ReleaseName, Role, differing, holds_data, set_at,
};
use crate::redact::{GENERATED, GENERATED_ANEW, GENERATED_KEPT};
use crate::render::Generated;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    Created,
    Updated,
    /// It exists, and the release takes it over.
    Adopted,
    /// It is deleted and created, for this reason.
    Recreated(String),
    /// For a hook: no longer run.
    Deleted,
    /// It leaves the release and stays in the cluster.
    Kept,
    /// It holds data, and `--purge` deletes it.
    Purged,
    /// Another release holds it now.
    LeftTo(ReleaseName),
}

impl Effect {
    /// Whether the object leaves its release, and no other is known to take it.
    pub fn is_departure(&self) -> bool {
        matches!(self, Self::Deleted | Self::Kept | Self::Purged)
    }
}

/// One object's change.
#[derive(Debug, Clone)]
pub struct Change {
    pub id: ObjectId,
    pub role: Role,
    pub effect: Effect,
    /// With `after`, safe to show once the plan is redacted. Both are then `None` unless diffs were asked for.
    pub before: Option<Arc<Value>>,
    pub after: Option<Arc<Value>>,
}

impl Change {
    /// For an object whose text does not matter.
    pub(super) fn bare(id: ObjectId, role: Role, effect: Effect) -> Self {
        Self {
            id,
            role,
            effect,
            before: None,
            after: None,
        }
    }

    fn places(&self) -> BTreeSet<PointerBuf> {
        let sides = self.before.as_ref().zip(self.after.as_ref());
        sides
            .map(|(before, after)| differing(before, after))
            .unwrap_or_default()
    }

    /// Whether rendering the same inputs again would give this change too.
    pub(super) fn is_only(&self, generated: &Generated) -> bool {
        match self.effect {
            Effect::Created => generated.objects.contains(&self.id),
            Effect::Updated => generated
                .fields
                .0
                .get(&self.id)
                .is_some_and(|it| self.places().is_subset(it)),
            _ => generated.objects.iter().any(|id| id.kind == self.id.kind),
        }
    }

    /// Shows what differs on every render as such.
    pub(super) fn mark(&mut self, generated: &Generated, kept: &Fields) {
        let changed = self.places();
        for place in generated.fields.of(&self.id) {
            let anew = match kept.of(&self.id).any(|it| it == place) {
                _ if !changed
                    .iter()
                    .any(|it| it.starts_with(place) || place.starts_with(it)) =>
                {
                    GENERATED
                }
                true => GENERATED_KEPT,
                false => GENERATED_ANEW,
            };
            for (side, text) in self
                .before
                .iter_mut()
                .zip([GENERATED])
                .chain(self.after.iter_mut().zip([anew]))
            {
                set_at(Arc::make_mut(side), place, Some(text.into()));
            }
        }
    }
}

/// Holds two sets of objects against each other. Those that leave are `Deleted` until their retention is known.
pub fn between<'a>(
    old: impl IntoIterator<Item = &'a Object>,
    new: impl IntoIterator<Item = &'a Object>,
    role: Role,
) -> Vec<Change> {
    let old: Vec<_> = old.into_iter().collect();
    let by_id: HashMap<_, _> = old
        .iter()
        .rev()
        .map(|object| (&object.id, *object))
        .collect();
    let mut seen = HashSet::new();
    let mut changes = Vec::new();
    for object in new {
        seen.insert(&object.id);
        let twin = by_id.get(&object.id);
        if twin.is_some_and(|twin| twin.value == object.value) {
            continue;
        }
        let effect = if twin.is_some() {
            Effect::Updated
        } else {
            Effect::Created
        };
        let change = Change {
            id: object.id.clone(),
            role,
            effect,
            before: twin.map(|twin| shown(twin)),
            after: Some(shown(object)),
        };
        if twin.is_none() || !change.places().is_empty() {
            changes.push(change);
        }
    }
    let leaving = old.into_iter().filter(|object| seen.insert(&object.id));
    changes.extend(leaving.map(|object| Change {
        before: Some(shown(object)),
        ..Change::bare(object.id.clone(), role, Effect::Deleted)
    }));
    changes
}

/// Without bctl's keep mark, which a revision made by hand lacks, or empty annotations, which Helm 4 drops on the way
/// to a post-renderer.
fn shown(object: &Object) -> Arc<Value> {
    let may_be_marked = holds_data(&object.id) || object.is_secret();
    let patch = match object.value["metadata"]["annotations"].as_object() {
        Some(all) if all.keys().all(|key| may_be_marked && key == KEEP) => Value::Null,
        Some(all) if may_be_marked && all.contains_key(KEEP) => json!({KEEP: null}),
        _ => return object.value.clone(),
    };
    object
        .merged(&json!({"metadata": {"annotations": patch}}))
        .value
}
