//! Gives a rendering the passwords that the release already has.
//!
//! What differs between two renderings of the same inputs is random. Each random span that stood in the same place
//! before is a password, and gets its earlier value wherever it lands. Certificates, names and annotations stay new.

pub(super) mod ciphers;
mod spans;
mod spellings;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::*;
use json_patch::jsonptr::PointerBuf;
use serde_json::Value;

use self::spans::{counterparts, has_certificate, has_pem, random_spans};
use self::spellings::{decode, has_hash, spellings, swap, swap_hashes};
use super::Rendered;
use crate::object::{Fields, Head, Object, ObjectId, Role, differences, set_at, text_of, walk};

/// Objects that have the passwords to keep, each with its `stringData` encoded.
pub type Earlier = HashMap<ObjectId, Object>;

pub struct KeptPasswords {
    pub rendered: Arc<Rendered>,
    /// Those that hold one, or a checksum of one.
    pub fields: Fields,
}

/// A scalar that differs between the two renderings.
struct RandomField {
    /// Its position among the documents.
    document: usize,
    id: ObjectId,
    place: PointerBuf,
    /// Its path for people, in lower case.
    name: String,
    /// In each rendering, and decoded if `is_encoded`.
    texts: [String; 2],
    is_encoded: bool,
    /// What may have been its text before.
    earlier: Vec<String>,
}

struct Password {
    /// In each rendering.
    new: [String; 2],
    kept: String,
}

impl Rendered {
    /// `repeated` is the same inputs rendered again. `stored` tells whether what a checksum covers has changed.
    pub fn keep_passwords(
        &self,
        repeated: &Self,
        earlier: &Earlier,
        stored: &Earlier,
        cipher_keys: &[Vec<u8>],
    ) -> Result<KeptPasswords> {
        self.with_kept(repeated, earlier, Some(stored), cipher_keys)
    }

    /// For a chart that looks its passwords up: takes new ones from two renderings in which it found none.
    pub fn with_passwords_of(&self, offline: &Self, repeated: &Self) -> Result<Self> {
        let own = self.all().map(|it| (it.id.clone(), it.with_encoded_data()));
        let fields = offline
            .with_kept(repeated, &own.collect(), None, &[])?
            .fields;
        let mut values = BTreeMap::new();
        for (at, object) in self.identified() {
            let Some(twin) = offline.all().find(|it| it.id == object.id) else {
                continue;
            };
            for place in fields.of(&object.id) {
                let value = values
                    .entry(at)
                    .or_insert_with(|| Value::clone(&object.value));
                set_at(value, place, twin.value.pointer(place.as_str()).cloned());
            }
        }
        self.with_values(values)
    }

    fn with_kept(
        &self,
        repeated: &Self,
        earlier: &Earlier,
        stored: Option<&Earlier>,
        cipher_keys: &[Vec<u8>],
    ) -> Result<KeptPasswords> {
        let (mut random, names) = self.random_fields(repeated, earlier);
        // A password is surest where it stands alone in a Secret, and that is where it is rotated.
        random.sort_by_key(|it| (!it.id.is_secret(), it.texts[0].len()));
        let passwords = self.passwords(&random, &names, cipher_keys);
        let (mut values, mut fields) = (BTreeMap::new(), Fields::default());
        let mut set = |values: &mut BTreeMap<_, _>, field: &RandomField, text: &str| {
            let value = values
                .entry(field.document)
                .or_insert_with(|| Value::clone(&self.documents[field.document].value));
            field.write(value, text);
            fields.add(&field.id, [field.place.clone()]);
        };
        let mut checksums = Vec::new();
        for field in random.iter().filter(|_| !passwords.is_empty()) {
            match field.with(&passwords) {
                text if text != field.texts[0] => set(&mut values, field, &text),
                _ => checksums.extend(field.is_checksum().then_some(field)),
            }
        }
        let kept = self.with_values(values.clone())?;
        for field in &checksums {
            if let [before] = &field.earlier[..]
                && stored.is_none_or(|stored| !kept.must_restart(field, &random, stored))
            {
                set(&mut values, field, before);
            }
        }
        let rendered = self.with_values(values)?.into();
        Ok(KeptPasswords { rendered, fields })
    }

    /// Each object and hook, with its position among the documents.
    fn identified(&self) -> impl Iterator<Item = (usize, Object)> {
        let ids: HashMap<_, _> = self
            .all()
            .map(|it| (Arc::as_ptr(&it.value), &it.id))
            .collect();
        let documents = self
            .documents
            .iter()
            .enumerate()
            .filter(|(_, it)| it.role != Role::Crd);
        documents.map(move |(at, document)| {
            let head = Head::of(&document.value);
            let id = ids
                .get(&Arc::as_ptr(&document.value))
                .map(|id| ObjectId::clone(id));
            let id = id.unwrap_or_else(|| ObjectId::new(head.group(), head.kind, None, ""));
            (
                at,
                Object {
                    id,
                    value: document.value.clone(),
                },
            )
        })
    }

    /// Also returns the random parts of objects' names, in each rendering.
    fn random_fields(
        &self,
        repeated: &Self,
        earlier: &Earlier,
    ) -> (Vec<RandomField>, Vec<[String; 2]>) {
        let (twins, mut fields, mut names) = (
            Vec::from_iter(repeated.identified()),
            Vec::new(),
            Vec::new(),
        );
        for (document, object) in self.identified() {
            // An object with a random name keeps its place in Helm's order.
            let twins = twins.iter().filter(|(at, it)| {
                it.id == object.id || (*at == document && it.id.kind == object.id.kind)
            });
            let Some((_, twin)) =
                twins.max_by_key(|(at, it)| (it.id == object.id, *at == document))
            else {
                continue;
            };
            if twin.value == object.value {
                continue;
            }
            let name = &object.id.name;
            names.extend(
                random_spans(name, &twin.id.name)
                    .into_iter()
                    .map(|[a, b]| [name[a].to_owned(), twin.id.name[b].to_owned()]),
            );
            for difference in differences(&object, &twin.value) {
                if let (Some(first), Some(second)) = (
                    text_of(&difference.wanted),
                    difference.live.as_ref().and_then(text_of),
                ) {
                    let mut field = RandomField {
                        document,
                        id: object.id.clone(),
                        place: difference.place,
                        name: difference.field.to_lowercase(),
                        texts: [first, second],
                        is_encoded: false,
                        earlier: Vec::new(),
                    };
                    field.read_earlier(&object, earlier.get(&object.id));
                    fields.push(field);
                }
            }
        }
        (fields, names)
    }

    fn passwords(
        &self,
        fields: &[RandomField],
        names: &[[String; 2]],
        cipher_keys: &[Vec<u8>],
    ) -> Vec<Password> {
        // A key goes with its certificate. With none around, it is a secret like any other.
        let renews_keys = fields.iter().any(|it| {
            random_spans(&it.texts[0], &it.texts[1])
                .into_iter()
                .any(|[span, _]| has_certificate(&it.texts[0][span]))
        });
        let pems = fields
            .iter()
            .map(|it| &it.texts[0])
            .filter(|it| renews_keys && has_pem(it));
        let renewed = Vec::from_iter(pems.flat_map(|it| spellings(it)));
        let mut passwords = Vec::<Password>::new();
        for field in fields
            .iter()
            .filter(|it| !it.is_metadata() && !it.is_checksum())
        {
            let [first, second] = field.swapped(&passwords);
            let spans = random_spans(&first, &second);
            let own = Vec::from_iter(spans.iter().map(|[it, _]| it.clone()));
            let found = Vec::from_iter(
                field
                    .earlier
                    .iter()
                    .map(|earlier| counterparts(&first, &own, earlier)),
            );
            for (at, [a, b]) in spans.into_iter().enumerate() {
                let new = [first[a].to_owned(), second[b].to_owned()];
                let is_anew = (renews_keys && has_pem(&new[0]))
                    || renewed.contains(&new[0])
                    || has_hash(&new[0])
                    || names
                        .iter()
                        .any(|[a, b]| new[0].contains(a) && new[1].contains(b))
                    || (self.chart.traits.reads_clock && is_time(&new, &first));
                // Outside a Secret nobody rotates it, so one of another length is something else.
                let fits = |it: &&str| {
                    field.id.is_secret()
                        || field.earlier.len() == 1 && has_pem(it)
                        || it.len() == new[0].len()
                        || it.parse::<u32>().is_ok()
                };
                let kept = found.iter().filter_map(|it| it[at]).find(fits);
                let kept = kept.filter(|it| !ciphers::is_outdated(&new, it, cipher_keys));
                if let Some(kept) =
                    kept.filter(|_| !is_anew && passwords.iter().all(|it| it.new != new))
                {
                    passwords.push(Password {
                        new,
                        kept: kept.to_owned(),
                    });
                }
            }
        }
        passwords
    }

    /// A checksum over a random template is random itself, so what it covers is judged by the objects: those with
    /// random fields that the workload names, or all of those if it names none. Other objects that it names count
    /// too, unless its pods restart anyway.
    fn must_restart(
        &self,
        checksum: &RandomField,
        random: &[RandomField],
        stored: &Earlier,
    ) -> bool {
        let Some(workload) = self.all().find(|it| it.id == checksum.id) else {
            return true;
        };
        let mut texts = Vec::new();
        walk(&workload.value["spec"], &mut |place, node| {
            let is_label = place.as_str().contains("abels/");
            texts.extend(node.as_str().filter(|_| !is_label))
        });
        let is_named = |it: &&Object| texts.contains(&&*it.id.name);
        let has_changed = |object: &Object| {
            let (new, old) = (object.with_encoded_data(), stored.get(&object.id));
            old.is_none_or(|old| {
                ["data", "binaryData"]
                    .iter()
                    .any(|key| old.value[key] != new.value[key])
            })
        };
        let configuration = self
            .all()
            .filter(|it| it.is_secret() || it.is("", "ConfigMap"));
        let (generated, fixed): (Vec<_>, Vec<_>) =
            configuration.partition(|it| random.iter().any(|field| field.id == it.id));
        let names_none = !generated.iter().any(is_named);
        let restarts_anyway = stored.get(&workload.id).is_some_and(|old| {
            let is_random = |place: &PointerBuf| {
                random
                    .iter()
                    .any(|it| it.id == workload.id && it.place == *place)
            };
            differences(workload, &old.value)
                .iter()
                .any(|it| it.place.as_str().starts_with("/spec/template/") && !is_random(&it.place))
        });
        generated
            .iter()
            .filter(|it| names_none || is_named(it))
            .any(|it| has_changed(it))
            || (!restarts_anyway
                && fixed
                    .iter()
                    .filter(|it| is_named(it))
                    .any(|it| has_changed(it)))
    }
}

impl RandomField {
    fn read_earlier(&mut self, object: &Object, earlier: Option<&Object>) {
        let section = self
            .place
            .first()
            .map(|it| it.decoded().into_owned())
            .unwrap_or_default();
        if object.is_secret() && matches!(&*section, "data" | "stringData") {
            let key = self
                .place
                .back()
                .map(|it| it.decoded().into_owned())
                .unwrap_or_default();
            let before = earlier.and_then(|it| it.value["data"][&*key].as_str());
            let is_text = before.is_none_or(|it| decode(it).is_some());
            if let (true, [Some(first), Some(second)]) = (
                section == "data" && is_text,
                self.texts.each_ref().map(|it| decode(it)),
            ) {
                (self.texts, self.is_encoded) = ([first, second], true);
            }
            let is_plain = self.is_encoded || section == "stringData";
            self.earlier.extend(before.and_then(|it| {
                if is_plain {
                    decode(it)
                } else {
                    Some(it.to_owned())
                }
            }));
            return;
        }
        // A list without keys that has another length differs as a whole, and then any item that left it may be the one.
        let mut found = earlier
            .map(|it| differences(object, &it.value))
            .unwrap_or_default();
        found.retain(|it| self.place.starts_with(&it.place));
        for difference in &found {
            let mut current = Vec::new();
            walk(&difference.wanted, &mut |_, node| {
                current.extend(text_of(node))
            });
            let mut note = |_: &_, node: &Value| {
                self.earlier
                    .extend(text_of(node).filter(|it| !current.contains(it)))
            };
            difference
                .live
                .iter()
                .for_each(|live| walk(live, &mut note));
        }
    }

    fn is_metadata(&self) -> bool {
        self.place
            .tokens()
            .any(|it| it.encoded().ends_with("nnotations") || it.encoded() == "labels")
    }

    fn is_checksum(&self) -> bool {
        let (text, says) = (&self.texts[0], |words: &[&str]| {
            words.iter().any(|it| self.name.contains(it))
        });
        let is_meant = says(&["checksum", "hash", "digest", "sha256"])
            || (self.is_metadata() && text.len() >= 32);
        is_meant
            && !says(&["restart", "rollme"])
            && !self.id.is_secret()
            && text.bytes().all(|it| it.is_ascii_hexdigit())
    }

    /// Its text in each rendering, with the passwords swapped that are long enough to be found anywhere.
    fn swapped(&self, passwords: &[Password]) -> [String; 2] {
        [0, 1].map(|side| swap(&self.texts[side], &pairs(passwords, side)))
    }

    fn with(&self, passwords: &[Password]) -> String {
        let [mut first, second] = self.swapped(passwords);
        for [a, b] in random_spans(&first, &second).into_iter().rev() {
            if let Some(password) = passwords
                .iter()
                .find(|it| it.new == [&first[a.clone()], &second[b.clone()]])
            {
                first.replace_range(a, &password.kept);
            }
        }
        swap_hashes(&first, &pairs(passwords, 0), &self.earlier.join("\n"))
    }

    fn write(&self, object: &mut Value, text: &str) {
        let is_number = object
            .pointer(self.place.as_str())
            .is_some_and(Value::is_number);
        let value = match text.parse() {
            Ok(number) if is_number => Value::Number(number),
            _ if self.is_encoded => BASE64_STANDARD.encode(text).into(),
            _ => text.into(),
        };
        set_at(object, &self.place, Some(value));
    }
}

fn pairs(passwords: &[Password], side: usize) -> Vec<(&str, &str)> {
    passwords
        .iter()
        .map(|it| (&*it.new[side], &*it.kept))
        .collect()
}

/// Two times share their first digits, or the rest of their text.
fn is_time([first, second]: &[String; 2], text: &str) -> bool {
    first
        .chars()
        .all(|c| c.is_ascii_digit() || "TZm=:.+- ".contains(c))
        && (first != text || first.get(..5) == second.get(..5))
}
