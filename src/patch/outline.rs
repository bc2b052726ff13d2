//! Reading a document's identity without parsing the rest, which in a CRD may be a megabyte.

use std::ops::Range;

use memchr::memmem;
use serde_json::Value;

use crate::yaml;

/// `apiVersion`, `kind` and `metadata` of a document in the usual block style. `None` for any other.
pub(super) fn head(text: &str) -> Option<Value> {
    let is_content =
        |line: &&str| !matches!(line.trim_end(), "" | "---") && !line.trim_start().starts_with('#');
    text.lines()
        .find(is_content)
        .filter(|line| line.starts_with(char::is_alphabetic))?;
    let mut head = String::new();
    for key in ["apiVersion:", "kind:", "metadata:"] {
        head.push_str(&text[section(text, key)?]);
        if !head.ends_with('\n') {
            head.push('\n');
        }
    }
    yaml::parse_documents(&head).ok()?.pop()
}

/// The lines of a top-level key and its value, if exactly one line starts with `key`.
pub(super) fn section(text: &str, key: &str) -> Option<Range<usize>> {
    let needle = format!("\n{key}");
    let later = memmem::find_iter(text.as_bytes(), &needle).map(|newline| newline + 1);
    let mut starts = text.starts_with(key).then_some(0).into_iter().chain(later);
    let start = starts.next().filter(|_| starts.next().is_none())?;
    let mut lines = text[start..].split_inclusive('\n');
    let first = lines.next()?;
    let rest = lines.take_while(|line| line.starts_with([' ', '\t', '#', '\r', '\n']));
    Some(start..start + first.len() + rest.map(str::len).sum::<usize>())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_head_is_parsed() {
        let text = "---\r\nspec: [not: {yaml\r\nmetadata:\r\n# c\r\n\r\n  name: a\r\n  kind: b\r\napiVersion: v1\r\nkind: Pod";
        let expected =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "kind": "b"}});
        assert_eq!(head(text), Some(expected));
    }

    #[test]
    fn anything_unusual_is_left_to_the_parser() {
        for text in [
            r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}"#,
            "  apiVersion: v1\n  kind: Pod\n  metadata: {name: a}\n",
            "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nkind: Job\n",
            "--- |\napiVersion: v1\nkind: Pod\nmetadata: {name: a}\n",
            "x: &x {name: a}\napiVersion: v1\nkind: Pod\nmetadata: *x\n",
        ] {
            assert_eq!(head(text), None, "{text}");
        }
    }
}
