//! The text of a release that stays the same when its secrets change, and so did not come from them.

use std::collections::BTreeMap;

use json_patch::jsonptr::{Pointer, PointerBuf};
use serde_json::Value;

use crate::object::{Fields, Object, ObjectId, text_of, walk};
use crate::redact::{Allowed, Name, Secrets, Texts, rename_keys};

#[derive(Debug, Default)]
pub struct PublicText {
    /// For each object of which it is known, the places that change with the secrets.
    pub varying: Fields,
    /// The release's own secrets that the other places spell too, such as the user name `grafana`.
    pub spelt: Texts,
}

impl PublicText {
    /// `own` are the secrets that `varying` accounts for.
    pub fn new<'a>(
        objects: impl Iterator<Item = &'a Object>,
        varying: Fields,
        own: &Texts,
        secrets: &Secrets,
    ) -> Self {
        let mut public = Self {
            varying,
            spelt: Texts::new(),
        };
        let spelt = objects.flat_map(|object| public.among(object, own, secrets));
        // A file is found by any one of its lines, which does not make the others public.
        public.spelt = spelt.filter(|it| !it.trim().contains('\n')).collect();
        public
    }

    /// Whether the value at a place is public, and the keys if it is a map.
    pub fn covers(&self, id: &ObjectId, place: &Pointer) -> bool {
        self.varying.0.contains_key(id)
            && !self.varying.of(id).any(|outer| place.starts_with(outer))
    }

    /// Those of `texts` that an object's public places spell.
    pub fn among(&self, object: &Object, texts: &Texts, secrets: &Secrets) -> Texts {
        let places = places_with(&object.value, texts, secrets).into_iter();
        let public = places.filter(|(place, _)| self.covers(&object.id, place));
        public.flat_map(|(_, found)| found).collect()
    }

    /// Keeps the objects' names and images readable in messages.
    pub fn add_names<'a>(&self, objects: impl Iterator<Item = &'a Object>, secrets: &Secrets) {
        for Object { id, value } in objects {
            let add = |name: Name<'_>, place: &Pointer| {
                let allowed = match self.covers(id, place) {
                    true => self.spelt.clone(),
                    false => Texts::new(),
                };
                secrets.add_name(name, Allowed::Only(allowed));
            };
            let places = [
                "/apiVersion",
                "/kind",
                "/metadata/namespace",
                "/metadata/name",
            ];
            let places = places.map(Pointer::from_static);
            for (name, place) in Name::of_object(id).into_iter().zip(places) {
                add(name, place);
            }
            if self.spelt.is_empty() {
                continue;
            }
            walk(value, &mut |place, node| {
                if let Some(image) = node.as_str().filter(|_| place.as_str().ends_with("/image")) {
                    if self.covers(id, place) {
                        add(Name::new("image", image), place);
                    }
                    // A workload's pods are named after it.
                    let prefix = format!("pod {}-", id.name);
                    let place = Pointer::from_static("/metadata/name");
                    add(Name::new("pod", &prefix), place);
                }
            });
        }
    }
}

/// Scrubs objects, and leaves in their public places the secrets that those spell anyway.
pub struct Scrubber<'a> {
    all: &'a Secrets,
    /// `None` if public text spells no secret, as is usual.
    rest: Option<Secrets>,
}

impl<'a> Scrubber<'a> {
    pub fn new(all: &'a Secrets, spelt: Texts) -> Self {
        let rest = (!spelt.is_empty()).then(|| all.except(&spelt));
        Self { all, rest }
    }

    /// What to hide in a text.
    pub fn of(&self, is_public: bool) -> &Secrets {
        self.rest.as_ref().filter(|_| is_public).unwrap_or(self.all)
    }

    /// `is_public` is given a scalar's place and text, or a map's place and one of its keys.
    pub fn hide(
        &self,
        value: &mut Value,
        place: &Pointer,
        is_public: &impl Fn(&Pointer, &str) -> bool,
    ) {
        match value {
            _ if self.rest.is_none() => self.all.hide(value),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.hide(item, &place.with_trailing_token(index), is_public);
                }
            }
            Value::Object(map) => {
                for (key, item) in map.iter_mut() {
                    self.hide(item, &place.with_trailing_token(key), is_public);
                }
                rename_keys(map, |key| self.of(is_public(place, key)).scrub(key));
            }
            _ => {
                let text = text_of(value).unwrap_or_default();
                self.of(is_public(place, &text)).hide(value);
            }
        }
    }
}

/// The scalars, and the maps by their keys, that spell some of `texts`.
pub fn places_with(tree: &Value, texts: &Texts, secrets: &Secrets) -> BTreeMap<PointerBuf, Texts> {
    let mut places = BTreeMap::new();
    if !texts.is_empty() {
        walk(tree, &mut |place, node| {
            let keys = node.as_object().into_iter().flat_map(|map| map.keys());
            let written = keys.cloned().chain(text_of(node));
            let found = written.flat_map(|text| secrets.found_in(&text));
            let found = Texts::from_iter(found.filter(|secret| texts.contains(secret)));
            places.extend((!found.is_empty()).then(|| (place.to_buf(), found)));
        });
    }
    places
}

/// A list or map is among the fields when a secret decides its shape. Most of it is not secret, so it is left out.
pub fn texts_at<'a>(objects: impl Iterator<Item = &'a Object>, fields: &Fields) -> Vec<String> {
    let of = |object: &'a Object| {
        let places = fields.of(&object.id);
        places.filter_map(|place| text_of(object.value.pointer(place.as_str())?))
    };
    objects.flat_map(of).collect()
}
