//! Trees to text.

use std::fmt::Write;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use serde_saphyr::{ser_options, to_string_with_options};

/// YAML that Helm and Kubernetes read back unchanged.
pub fn to_string(value: &impl Serialize) -> Result<String> {
    // Helm 4 fails on some block scalars, such as one that starts with a tab.
    let options = ser_options! { prefer_block_scalars: false };
    Ok(to_string_with_options(value, options)?)
}

/// YAML for people, with text of several lines as blocks.
pub fn to_readable(value: &Value) -> String {
    let options = ser_options! { folded_wrap_chars: usize::MAX };
    to_string_with_options(value, options).unwrap_or_else(|_| to_helm_json(value))
}

/// JSON that survives being read as YAML, which is what Helm does with a values file.
pub fn to_helm_json(value: &Value) -> String {
    let json = value.to_string();
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                let _ = write!(safe, "\\u{:04x}", u32::from(c));
            }
            _ => safe.push(c),
        }
    }
    // Helm 4 ignores a last line that fills its buffer exactly and has no newline.
    safe.push('\n');
    safe
}
