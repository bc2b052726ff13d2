//! The forms that a secret takes on its way through Helm and Kubernetes.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;

use super::{MIN_INFIX_BYTES, MIN_SECRET_BYTES};

/// Whether a text is rare enough to be hidden wherever it occurs.
pub(super) fn is_distinctive(text: &str) -> bool {
    text.len() >= MIN_SECRET_BYTES && !matches!(text, "true" | "false" | "null")
}

/// Each text that would give the secret away.
pub(super) fn of(secret: &str) -> BTreeSet<String> {
    let whole = secret.trim();
    let mut spellings: BTreeSet<_> = lines(secret).chain([whole]).flat_map(escaped).collect();
    spellings.extend([secret, whole].map(|text| BASE64_STANDARD.encode(text)));
    spellings.extend((0..3).map(|offset| inside_base64(whole, offset)));
    spellings.extend(as_go_float(whole));
    spellings.retain(|spelling| is_distinctive(spelling));
    spellings
}

/// A block of text is indented anew wherever it lands, so each line stands for itself.
pub(super) fn lines(secret: &str) -> impl Iterator<Item = &str> {
    let lines = secret.lines().map(str::trim);
    lines.filter(|line| line.len() >= MIN_INFIX_BYTES && !is_structure(line))
}

/// What Go prints for the secret's bytes with `%v`, `%#v` and `%x`.
pub(super) fn as_go_bytes(secret: &str) -> [String; 3] {
    let each = |spell: fn(u8) -> String| Vec::from_iter(secret.bytes().map(spell));
    let decimal = each(|byte| byte.to_string()).join(" ");
    let literals = each(|byte| format!("{byte:#x}")).join(", ");
    [decimal, literals, hex::encode(secret)]
}

/// Whether a line of YAML or JSON is only a key, or a key and a flag, as many other texts have.
fn is_structure(line: &str) -> bool {
    line.split_once(':').is_some_and(|(key, value)| {
        let is_key_char = |c: char| c.is_ascii_alphabetic() || "_-\" ".contains(c);
        let flags = ["", "{", "[", "{}", "[]", "|", "true", "false", "null"];
        key.chars().all(is_key_char) && flags.contains(&value.trim().trim_end_matches(','))
    })
}

fn escaped(text: &str) -> [String; 5] {
    let quoted = Value::from(text).to_string();
    let json = &quoted[1..quoted.len() - 1];
    [
        text.to_owned(),
        json.to_owned(),
        json.replace('<', "\\u003c")
            .replace('>', "\\u003e")
            .replace('&', "\\u0026"),
        text.replace('\'', "''"),
        url::form_urlencoded::byte_serialize(text.as_bytes()).collect(),
    ]
}

/// The base64 digits that depend on the secret alone, when `offset` bytes precede it in a group.
fn inside_base64(secret: &str, offset: usize) -> String {
    let encoded = BASE64_STANDARD_NO_PAD.encode(" ".repeat(offset) + secret);
    encoded[(offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6].to_owned()
}

/// Helm's templates print the number 12345678 as `1.2345678e+07`.
fn as_go_float(text: &str) -> Option<String> {
    let is_scientific = |number: &f64| !(1e-4..1e6).contains(&number.abs()) && *number != 0.0;
    let number = text.parse().ok().filter(is_scientific)?;
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e')?;
    Some(format!("{digits}e{:+03}", exponent.parse::<i32>().ok()?))
}
