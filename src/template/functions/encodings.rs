//! Sprig's functions for base64, digests, JSON and YAML.

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::Error;
use minijinja::value::Serde;
use sha2::{Digest, Sha256, Sha512};

use super::call::{Call, Function};
use crate::template::data::to_json;
use crate::yaml;

pub(super) const FUNCTIONS: &[Function] = &[
    ("b64enc(_)", |call| {
        Ok(BASE64_STANDARD.encode(call.text(0)?).into())
    }),
    ("b64dec(_)", |call| {
        let bytes = BASE64_STANDARD.decode(call.text(0)?.replace(['\r', '\n'], ""));
        let bytes = bytes.map_err(|_| call.fault("the text is not base64"))?;
        Ok(String::from_utf8(bytes)
            .map_err(|_| call.fault("the result is not UTF-8 text"))?
            .into())
    }),
    ("sha256sum(_)", |call| {
        Ok(hex::encode(Sha256::digest(call.text(0)?)).into())
    }),
    ("sha512sum(_)", |call| {
        Ok(hex::encode(Sha512::digest(call.text(0)?)).into())
    }),
    ("toJson(_)", |call| Ok(sorted(call)?.to_string().into())),
    ("toPrettyJson(_)", |call| {
        Ok(format!("{:#}", sorted(call)?).into())
    }),
    ("toYaml(_)", |call| {
        let text = yaml::to_string(&sorted(call)?).map_err(|error| call.fault(error))?;
        Ok(text.trim_end_matches('\n').into())
    }),
    ("fromJson(_)", |call| {
        let value = serde_json::from_str::<serde_json::Value>(&parseable(call)?);
        Ok(Serde(value.map_err(|error| call.fault(error))?).into())
    }),
    ("fromYaml(_)", |call| {
        let documents = yaml::parse_documents(&parseable(call)?);
        let documents = documents.map_err(|error| call.fault(error.message()))?;
        let first = documents.into_iter().next();
        let value = first.unwrap_or_default();
        // Aliases can make the result far larger than the text.
        call.charge(value.to_string().len() * 16)?;
        Ok(Serde(value).into())
    }),
];

/// Keys are sorted, as in Go, so that a checksum does not depend on their order.
fn sorted(call: &Call<'_>) -> Result<serde_json::Value, Error> {
    let mut value = to_json(call.value(0))?;
    value.sort_all_objects();
    Ok(value)
}

fn parseable(call: &Call<'_>) -> Result<String, Error> {
    let text = call.text(0)?;
    call.charge(text.len() * 16)?;
    Ok(text)
}
