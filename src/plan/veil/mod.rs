//! Hides secrets in changes and drift.

mod stored;

use std::collections::BTreeSet;

use serde_json::Value;

pub use self::stored::{is_recorded, learn_data, learn_former, learn_secrets, record, secrecy};
use super::{Change, Drift};
use crate::patch::ObjectId;
use crate::render::{Generated, PublicText, Redaction, Scrubber, is_under, text_of};
use crate::secret::{HIDDEN, Secrets};
use crate::yaml::pointer::escape;

const GENERATED: &str = "(generated)";
const GENERATED_ANEW: &str = "(generated anew)";

/// Shows what differs on every render as such.
pub fn mark_generated(change: &mut Change, generated: &Generated) {
    let anew = if change.before.is_some() {
        GENERATED_ANEW
    } else {
        GENERATED
    };
    for place in generated.fields.get(&change.id).into_iter().flatten() {
        replace(&mut change.before, place, GENERATED);
        replace(&mut change.after, place, anew);
    }
}

/// Hides secrets on both sides, and still shows which of them change.
pub fn hide_change(change: &mut Change, new: &Redaction, old: &[Redaction], secrets: &Secrets) {
    let changed = change.places();
    let sides = || old.iter().chain([new]);
    let mut places = BTreeSet::from_iter(fields_of(&change.id, sides()).cloned());
    if change.id.is_secret() {
        for (section, secret) in ["data", "stringData"].into_iter().flat_map(|section| {
            change
                .before
                .iter()
                .chain(&change.after)
                .map(move |side| (section, side))
        }) {
            places.extend(
                secret[section]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(key, _)| format!("/{section}/{}", escape(key))),
            );
        }
    }
    for side in [&mut change.before, &mut change.after] {
        for place in &places {
            let is_placeholder = side
                .as_ref()
                .and_then(|side| side.pointer(place)?.as_str())
                .is_some_and(|text| text == GENERATED || text == GENERATED_ANEW);
            if !is_placeholder {
                replace(side, place, HIDDEN);
            }
        }
    }
    let spelt = sides().flat_map(|it| it.public.spelt.iter().cloned());
    let scrubber = Scrubber::new(secrets, spelt.collect());
    let (id, wanted) = (&change.id, change.after.as_ref());
    if let Some(before) = &mut change.before {
        // What both sides have is shown alike, or the diff would have a change that is none.
        scrubber.hide(before, "", &|place, text| {
            let same = wanted.and_then(|after| after.pointer(place));
            match same.is_some_and(|it| {
                it.get(text).is_some() || text_of(it).is_some_and(|it| it == text)
            }) {
                true => new.public.covers(id, place),
                false => old.iter().any(|old| old.public.covers(id, place)),
            }
        });
    }
    if let Some(after) = &mut change.after {
        scrubber.hide(after, "", &|place, _| new.public.covers(id, place));
    }
    let (Some(before), Some(after)) = (&change.before, &mut change.after) else {
        return;
    };
    let is_within = |outer: &String| changed.iter().any(|place| is_under(place, outer));
    for place in changed
        .iter()
        .chain(places.iter().filter(|place| is_within(place)))
    {
        if let Some(Value::String(text)) = after.pointer_mut(place)
            && before.pointer(place).is_some_and(|was| was == text)
        {
            *text = text.replace(HIDDEN, "(hidden, changed)");
        }
    }
}

/// Hides both the wanted and the live value of a secret field, since the live one may be its successor.
pub fn hide_drift(drift: &mut Drift, new: &Redaction, old: &[Redaction], secrets: &Secrets) {
    let (id, unknown) = (&drift.id, PublicText::default());
    let secret_places = Vec::from_iter(fields_of(id, old.iter().chain([new])));
    // Drift is from the stored objects, or from a CRD in `crds/`, which is not stored.
    let side = if drift.remedy.is_some() {
        old.first()
    } else {
        Some(new)
    };
    let public = side.map_or(&unknown, |side| &side.public);
    let scrubber = Scrubber::new(secrets, public.spelt.clone());
    for difference in &mut drift.differences {
        let at = &difference.place;
        let mut scrubbed = difference.wanted.clone();
        scrubber.hide(&mut scrubbed, at, &|place, _| public.covers(id, place));
        let is_hidden = (id.is_secret() && at.starts_with("/data"))
            || (secret_places.iter()).any(|place| is_under(place, at) || is_under(at, place))
            || scrubbed != difference.wanted;
        let shown = secrets.found_in(&difference.wanted.to_string());
        let for_live = secrets.except(&(&shown & &public.spelt));
        for value in difference.live.iter_mut().chain([&mut difference.wanted]) {
            if is_hidden {
                *value = HIDDEN.into();
            }
            for_live.hide(value);
        }
        // The path names each list item on the way by one of its fields.
        let names_path = |place: &String| {
            let item = place.rsplit_once('/').map_or("", |(item, _)| item);
            let index = item.rsplit('/').next().unwrap_or_default();
            is_under(at, item) && index.parse::<usize>().is_ok()
        };
        let is_public = public.covers(id, at.rsplit_once('/').map_or("", |(map, _)| map))
            && !public.varying.get(id).into_iter().flatten().any(names_path);
        difference.field = scrubber.of(is_public).scrub(&difference.field);
    }
}

fn fields_of<'a>(
    id: &'a ObjectId,
    sides: impl Iterator<Item = &'a Redaction>,
) -> impl Iterator<Item = &'a String> {
    sides.filter_map(|side| side.fields.get(id)).flatten()
}

fn replace(side: &mut Option<Value>, place: &str, text: &str) {
    if let Some(field) = side.as_mut().and_then(|side| side.pointer_mut(place)) {
        *field = text.into();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::patch::Role;
    use crate::plan::Effect;

    #[test]
    fn a_secret_shows_which_keys_change_and_no_value() {
        let secret = |data| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": data});
        let (before, after) = (
            secret(json!({"a": "1", "b": "2", "c": "3"})),
            secret(json!({"a": "1", "b": "9"})),
        );
        let id = ObjectId::of(&before).unwrap();
        let mut change = Change {
            id,
            role: Role::Resource,
            effect: Effect::Updated,
            before: Some(before),
            after: Some(after),
        };
        hide_change(&mut change, &Redaction::default(), &[], &Secrets::default());
        assert_eq!(
            change.before.unwrap()["stringData"],
            json!({"a": HIDDEN, "b": HIDDEN, "c": HIDDEN})
        );
        assert_eq!(
            change.after.unwrap()["stringData"],
            json!({"a": HIDDEN, "b": "(hidden, changed)"})
        );
    }
}
