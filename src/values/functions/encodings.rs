//! Sprig's functions for base64, digests, JSON and YAML.

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::Error;
use minijinja::value::Serde;
use sha2::{Digest, Sha256, Sha512};

use super::{Args, Function};
use crate::yaml;

pub(super) const FUNCTIONS: &[Function] = &[
    ("b64enc(_)", |args| {
        Ok(BASE64_STANDARD.encode(args.text(0)?).into())
    }),
    ("b64dec(_)", |args| {
        let bytes = BASE64_STANDARD.decode(args.text(0)?.replace(['\r', '\n'], ""));
        let bytes = bytes.map_err(|_| args.fault("the text is not base64"))?;
        Ok(String::from_utf8(bytes)
            .map_err(|_| args.fault("the result is not UTF-8 text"))?
            .into())
    }),
    ("sha256sum(_)", |args| {
        Ok(hex::encode(Sha256::digest(args.text(0)?)).into())
    }),
    ("sha512sum(_)", |args| {
        Ok(hex::encode(Sha512::digest(args.text(0)?)).into())
    }),
    ("toJson(_)", |args| Ok(sorted(args)?.to_string().into())),
    ("toPrettyJson(_)", |args| {
        Ok(format!("{:#}", sorted(args)?).into())
    }),
    ("toYaml(_)", |args| {
        let text = yaml::to_string(&sorted(args)?).map_err(|error| args.fault(error))?;
        Ok(text.trim_end_matches('\n').into())
    }),
    ("fromJson(_)", |args| {
        let value = serde_json::from_str::<serde_json::Value>(&parseable(args)?);
        Ok(Serde(value.map_err(|error| args.fault(error))?).into())
    }),
    ("fromYaml(_)", |args| {
        let documents = yaml::parse_documents(&parseable(args)?);
        let first = documents
            .map_err(|error| args.fault(error.message()))?
            .into_iter()
            .next();
        let value = first.unwrap_or_default();
        // Aliases can make the result far larger than the text.
        args.afford(value.to_string().len() * 16)?;
        Ok(Serde(value).into())
    }),
];

/// Keys are sorted, as in Go, so that a checksum does not depend on their order.
fn sorted(args: &Args<'_>) -> Result<serde_json::Value, Error> {
    let mut value = args.json(0)?;
    value.sort_all_objects();
    Ok(value)
}

fn parseable(args: &Args<'_>) -> Result<String, Error> {
    let text = args.text(0)?;
    args.afford(text.len() * 16)?;
    Ok(text)
}
