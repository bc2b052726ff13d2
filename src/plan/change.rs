//! What a step does to each object.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::Fate;
use crate::cluster::Object;
use crate::helm::ReleaseName;
use crate::patch::{KEEP, ObjectId, Role, holds_data};
use crate::render::{Generated, differing};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    Created,
    Updated,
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
    pub(super) fn of(id: &ObjectId, fate: Fate, purge: bool) -> Self {
        match fate {
            Fate::Deleted => Self::Deleted,
            Fate::Precious if purge && id.kind != "Namespace" => Self::Purged,
            Fate::Precious | Fate::Marked => Self::Kept,
            Fate::Held(other) => Self::LeftTo(other),
        }
    }
}

/// One object's change.
#[derive(Debug, Clone)]
pub struct Change {
    pub id: ObjectId,
    pub role: Role,
    pub effect: Effect,
    /// With `after`, safe to show once the plan is made. Both are `None` unless diffs were asked for.
    pub before: Option<Value>,
    pub after: Option<Value>,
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

    pub(super) fn places(&self) -> BTreeSet<String> {
        self.before
            .as_ref()
            .zip(self.after.as_ref())
            .map(|(before, after)| differing(before, after))
            .unwrap_or_default()
    }

    /// Whether rendering the same inputs again would give this change too.
    pub(super) fn is_only(&self, generated: &Generated) -> bool {
        match self.effect {
            Effect::Created => generated.objects.contains(&self.id),
            Effect::Updated => generated
                .fields
                .get(&self.id)
                .is_some_and(|fields| self.places().is_subset(fields)),
            _ => generated.objects.iter().any(|id| id.kind == self.id.kind),
        }
    }
}

/// Holds two sets of objects against each other. Those that leave are `Deleted` until their fate is known.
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

/// Without bctl's keep mark, which a revision made by hand lacks.
fn shown(object: &Object) -> Value {
    let mut value = object.value.clone();
    if holds_data(&object.id) || object.is_secret() {
        Object::set_metadata(&mut value, "annotations", serde_json::json!({KEEP: null}));
        if value["metadata"]["annotations"]
            .as_object()
            .is_some_and(serde_json::Map::is_empty)
        {
            Object::set_metadata(&mut value, "annotations", Value::Null);
        }
    }
    value
}
