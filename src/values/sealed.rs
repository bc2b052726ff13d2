//! What a sops file shows without its key: the keys, and whether a value has changed.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Input;
use crate::error::Source;
use crate::object::walk;
use crate::yaml;

pub struct Sealed {
    name: String,
    /// With the values still encrypted. A text, for a file that is neither YAML nor JSON.
    pub tree: Value,
}

impl Sealed {
    pub fn read(path: &Path) -> Result<Self> {
        let source = Source::read(path)?;
        let documents = yaml::parse_documents(source.text()).unwrap_or_default();
        anyhow::ensure!(
            source.text().contains("ENC["),
            "{} is not encrypted with sops",
            source.name()
        );
        let mut tree = Value::from(source.text());
        for document in documents.iter().filter(|it| it["sops"].is_object()) {
            json_patch::merge(&mut tree, document);
            json_patch::merge(&mut tree, &json!({"sops": null}));
        }
        Ok(Self {
            name: source.name().into(),
            tree,
        })
    }

    /// Each encrypted value by its dotted path. sops leaves it as it is while its plain text stays.
    pub fn values(&self) -> BTreeMap<String, &Value> {
        let mut values = BTreeMap::new();
        walk(&self.tree, &mut |place, value| {
            if !value.is_object() && !value.is_array() {
                values.insert(
                    Vec::from_iter(place.tokens().map(|it| it.decoded().into_owned())).join("."),
                    value,
                );
            }
        });
        values
    }

    /// The file with a value of the right type for each, which changes whenever the real one does. A flag is off.
    pub fn stand_in(&self) -> Result<Input> {
        fn unseal(value: &Value) -> Value {
            match value {
                Value::Object(fields) => fields.iter().map(|(key, it)| (key, unseal(it))).collect(),
                Value::Array(items) => items
                    .iter()
                    .filter(|it| !it.as_str().is_some_and(|it| it.ends_with("type:comment]")))
                    .map(unseal)
                    .collect(),
                Value::String(text) if text.contains("ENC[") => {
                    let digest = Sha256::digest(text);
                    match text.rsplit("type:").next() {
                        Some("bool]") => false.into(),
                        Some("int]" | "float]") => {
                            (10_000 + u16::from_be_bytes([digest[0], digest[1]]) / 2).into()
                        }
                        _ => format!("s{:.31}", hex::encode(digest)).into(),
                    }
                }
                plain => plain.clone(),
            }
        }
        Input::secret(
            &self.name,
            yaml::to_string(&unseal(&self.tree))?.into_bytes(),
        )
    }
}
