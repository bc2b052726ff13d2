//! How Helm reads the text after the `=` of `--set` and `--set-string`.

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SetFlag {
    Set,
    SetString,
}

impl SetFlag {
    /// As Flux reads the text for a `targetPath`: quotes around it choose `--set-string`, and are dropped.
    pub(super) fn by_quotes(text: &str) -> Value {
        match ['"', '\'']
            .iter()
            .any(|it| text.starts_with(*it) && text.ends_with(*it))
        {
            true => Self::SetString.value(text.trim_matches(['"', '\''])),
            false => Self::Set.value(text),
        }
    }

    /// A list if it is in braces. Any other comma is text.
    pub fn value(self, text: &str) -> Value {
        let Some(items) = text.strip_prefix('{').and_then(|it| it.strip_suffix('}')) else {
            return self.scalar(text);
        };
        let mut is_escaped = false;
        let ends_item = |c| {
            let ends = c == ',' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            ends
        };
        items.split(ends_item).map(|it| self.scalar(it)).collect()
    }

    /// A backslash stands for the character after it.
    pub fn scalar(self, text: &str) -> Value {
        let mut chars = text.chars();
        let unescaped = std::iter::from_fn(|| {
            chars
                .next()
                .and_then(|c| if c == '\\' { chars.next() } else { Some(c) })
        });
        let text = String::from_iter(unescaped);
        match self {
            Self::Set => super::key_path::typed(&text),
            Self::SetString => text.into(),
        }
    }
}
