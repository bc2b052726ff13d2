//! Live fields that a manifest does not set, and that may clash with those it does: the `rollingUpdate` that the
//! server filled in, or an `env` value set by hand. Helm removes such a field once it takes it for its own.

use json_patch::jsonptr::{Pointer, PointerBuf};
use serde_json::{Map, Value, json};

use super::live_diff::are_twins;
use super::managed_fields::{entries, names};
use super::{Cause, HELM_MANAGER, Object, Schema};

impl Object {
    /// The places in `live` of the fields that it does not set, and that are beside or within one that was refused.
    pub fn fields_near(&self, causes: &[Cause], live: &Value) -> Vec<PointerBuf> {
        let mut parents = Vec::new();
        for Cause { field, .. } in causes {
            let keys = Vec::from_iter(field.split('.').filter_map(|key| key.split('[').next()));
            parents.push(keys[..keys.len().saturating_sub(1)].join("."));
            parents.push(keys.join("."));
        }
        let mut found = Vec::new();
        let mut note = |parent: &str, place| {
            found.extend(parents.iter().any(|it| it == parent).then_some(place))
        };
        unset_fields(
            &self.value["spec"],
            &live["spec"],
            self.schema().field("spec"),
            "spec",
            Pointer::from_static("/spec"),
            &mut note,
        );
        found
    }

    /// Whether it gives any value to the field that is at this place in `live`.
    pub fn sets(&self, live: &Value, place: &Pointer) -> bool {
        fn is_set(manifest: &Value, live: &Value, place: &Pointer, schema: Schema) -> bool {
            match descend(live, place, schema) {
                None => !manifest.is_null(),
                Some((Descent::Field(key), field, schema, rest)) => {
                    is_set(&manifest[key], field, rest, schema)
                }
                Some((Descent::Item(keys), item, schema, rest)) => manifest
                    .as_array()
                    .into_iter()
                    .flatten()
                    .any(|it| are_twins(keys, it, item) && is_set(it, item, rest, schema)),
            }
        }
        is_set(&self.value, live, place, self.schema())
    }

    /// A copy that also sets these fields of `live`.
    #[must_use]
    pub fn with_fields_of(&self, live: &Value, places: &[PointerBuf]) -> Self {
        let mut copy = self.clone();
        for place in places {
            graft(copy.value_mut(), live, place, self.schema());
        }
        copy
    }

    /// The `managedFields` of this live object, with these fields held by Helm's apply alone.
    pub fn managers_yielding(&self, places: &[PointerBuf]) -> Vec<Value> {
        let mut all = Vec::from_iter(entries(&self.value).cloned());
        let mut held = json!({});
        for place in places {
            all.iter_mut()
                .for_each(|entry| forget(&mut entry["fieldsV1"], &self.value, place));
            json_patch::merge(&mut held, &field_set(&self.value, place, self.schema()));
        }
        match all
            .iter_mut()
            .find(|it| it["manager"] == HELM_MANAGER && it["operation"] == "Apply")
        {
            Some(helms) => json_patch::merge(&mut helms["fieldsV1"], &held),
            None => all.push(json!({
                "manager": HELM_MANAGER, "operation": "Apply", "apiVersion": self.api_version(),
                "fieldsType": "FieldsV1", "fieldsV1": held,
            })),
        }
        all
    }
}

/// `parent` is the dotted path of `at`, with no indexes.
fn unset_fields(
    wanted: &Value,
    live: &Value,
    schema: Schema,
    parent: &str,
    at: &Pointer,
    note: &mut impl FnMut(&str, PointerBuf),
) {
    match (wanted, live, schema.keys) {
        (Value::Object(_), Value::Object(fields), _) => {
            for (key, field) in fields {
                let place = at.with_trailing_token(key);
                match &wanted[key] {
                    Value::Null => note(parent, place),
                    wanted => unset_fields(
                        wanted,
                        field,
                        schema.field(key),
                        &format!("{parent}.{key}"),
                        &place,
                        note,
                    ),
                }
            }
        }
        (Value::Array(wanted), Value::Array(items), Some(keys @ [_, ..])) => {
            for (index, item) in items.iter().enumerate() {
                if let Some(twin) = wanted.iter().rfind(|it| are_twins(keys, it, item)) {
                    unset_fields(
                        twin,
                        item,
                        schema,
                        parent,
                        &at.with_trailing_token(index),
                        note,
                    );
                }
            }
        }
        _ => {}
    }
}

/// The first step of a pointer into `live`.
enum Descent<'a> {
    Field(String),
    /// With the keys of its list.
    Item(&'a [&'a str]),
}

/// Also gives the node that it leads to, that node's schema, and the rest of the pointer.
fn descend<'a>(
    live: &'a Value,
    place: &'a Pointer,
    schema: Schema,
) -> Option<(Descent<'a>, &'a Value, Schema, &'a Pointer)> {
    let (token, rest) = place.split_front()?;
    let key = token.decoded().into_owned();
    Some(match live {
        Value::Array(items) => (
            Descent::Item(schema.keys?),
            items.get(key.parse::<usize>().ok()?)?,
            schema,
            rest,
        ),
        _ => (
            Descent::Field(key.clone()),
            live.get(&key)?,
            schema.field(&key),
            rest,
        ),
    })
}

fn keys_of(item: &Value, keys: &[&str]) -> Value {
    Map::from_iter(
        keys.iter()
            .filter_map(|key| Some(((*key).to_owned(), item.get(key)?.clone()))),
    )
    .into()
}

fn graft(manifest: &mut Value, live: &Value, place: &Pointer, schema: Schema) {
    match descend(live, place, schema) {
        None => *manifest = live.clone(),
        Some((Descent::Field(key), field, schema, rest)) => {
            if !manifest.is_object() {
                *manifest = json!({});
            }
            graft(&mut manifest[key], field, rest, schema);
        }
        Some((Descent::Item(keys), item, schema, rest)) => {
            let mut items = manifest.as_array().cloned().unwrap_or_default();
            let at = items
                .iter()
                .rposition(|it| are_twins(keys, it, item))
                .unwrap_or_else(|| {
                    items.push(keys_of(item, keys));
                    items.len() - 1
                });
            graft(&mut items[at], item, rest, schema);
            *manifest = items.into();
        }
    }
}

fn field_set(live: &Value, place: &Pointer, schema: Schema) -> Value {
    let Some((descent, below, schema, rest)) = descend(live, place, schema) else {
        return json!({});
    };
    let member = match descent {
        Descent::Field(key) => format!("f:{key}"),
        Descent::Item(keys) => format!("k:{}", keys_of(below, keys)),
    };
    json!({member: field_set(below, rest, schema)})
}

fn forget(set: &mut Value, live: &Value, place: &Pointer) {
    let (Some(members), Some((token, rest))) = (set.as_object_mut(), place.split_front()) else {
        return;
    };
    let Some(below) = live.pointer(&format!("/{}", token.encoded())) else {
        return;
    };
    let field = format!("f:{}", token.decoded());
    members.retain(|member, inner| {
        if *member != field && !(live.is_array() && names(member, below)) {
            return true;
        }
        forget(inner, below, rest);
        !rest.is_root() && *inner != json!({})
    });
}
