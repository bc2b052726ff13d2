//! Compares two objects line by line, as YAML in one key order.

use std::time::Duration;

use serde_json::Value;
use similar::{Algorithm, ChangeTag, DiffTag, TextDiff};

use crate::report::sanitize::printable;
use crate::report::style::{Phrase, Tone};
use crate::yaml;

const CONTEXT: usize = 3;
/// After this long the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(2);
/// These say what a map is, so they come before the alphabet.
const LEADING_KEYS: [&str; 4] = ["apiVersion", "kind", "metadata", "name"];

/// The changed lines with their context. Each run of them is headed by the place of its first change.
/// A line is cut to `width` around its change.
pub fn between(before: Option<&Value>, after: Option<&Value>, width: usize) -> Vec<Phrase> {
    let [old, new] = [before, after].map(|side| side.map(canonical).unwrap_or_default());
    let diff = TextDiff::configure()
        .algorithm(Algorithm::Patience)
        .timeout(PATIENCE)
        .diff_lines(&old, &new);
    let (mut trail, mut unread) = (Trail::default(), new.lines().enumerate().peekable());
    let mut lines = Vec::new();
    for hunk in diff.grouped_ops(CONTEXT) {
        let first_edit = hunk.iter().find(|op| op.tag() != DiffTag::Equal);
        if let Some(edit) = first_edit.filter(|_| hunk[0].new_range().start > 0) {
            let start = edit.new_range().start;
            while let Some((_, line)) = unread.next_if(|(number, _)| *number < start) {
                trail.pass(line);
            }
            let line = diff.iter_changes(edit).next().map_or("", |it| it.value());
            lines.push(Tone::Guide.of(printable(&trail.heading(line))));
        }
        for (op, change) in hunk
            .iter()
            .flat_map(|op| diff.iter_changes(op).map(move |it| (op, it)))
        {
            let (old_range, new_range) = (op.old_range(), op.new_range());
            let twin = match (change.old_index(), change.new_index()) {
                (Some(at), None) => new_range
                    .clone()
                    .nth(at - old_range.start)
                    .and_then(|it| diff.new_slice(it)),
                (None, Some(at)) => old_range
                    .clone()
                    .nth(at - new_range.start)
                    .and_then(|it| diff.old_slice(it)),
                _ => None,
            };
            let (tone, sign) = match change.tag() {
                ChangeTag::Equal => (Tone::Faint, ' '),
                ChangeTag::Delete => (Tone::Bad, '-'),
                ChangeTag::Insert => (Tone::Good, '+'),
            };
            let text = printable(&excerpt(
                change.value().trim_end_matches('\n'),
                twin.unwrap_or_default(),
                width,
            ));
            lines.push(tone.of(format!("{sign} {text}")));
        }
    }
    lines
}

/// At most about `width` characters of a text: from the start, or from just before it parts from its `twin`.
pub fn excerpt(text: &str, twin: &str, width: usize) -> String {
    let shared = text
        .bytes()
        .zip(twin.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    let shared = &text[..text.floor_char_boundary(shared)];
    if text.len() <= width || shared.len() < width * 3 / 4 {
        return console::truncate_str(text, width, "…").into_owned();
    }
    let earliest = text.floor_char_boundary(shared.len() - width / 4);
    let start = shared[earliest..]
        .find([',', ' '])
        .map_or(earliest, |at| earliest + at + 1);
    let margin = &text[..(text.len() - text.trim_start().len()).min(start)];
    format!(
        "{margin}…{}",
        console::truncate_str(&text[start..], width, "…")
    )
}

fn canonical(value: &Value) -> String {
    yaml::to_readable(&ordered(value))
}

fn ordered(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(ordered).collect(),
        Value::Object(map) => {
            let mut entries = Vec::from_iter(map);
            entries.sort_by_key(|(key, _)| (!LEADING_KEYS.contains(&key.as_str()), *key));
            let entries = entries.into_iter();
            entries.map(|(key, item)| (key, ordered(item))).collect()
        }
        scalar => scalar.clone(),
    }
}

/// The keys and list items that enclose a line of YAML, each with its depth.
#[derive(Default)]
struct Trail(Vec<(usize, String)>);

impl Trail {
    fn pass(&mut self, line: &str) {
        let (mut depth, mut text) = measure(line);
        self.0.retain(|(outer, _)| *outer < depth);
        if let Some(item) = text.strip_prefix("- ") {
            let name = item.strip_prefix("name: ").unwrap_or_default();
            self.0.push((depth, format!("[{name}]")));
            (depth, text) = (depth + 1, item);
        }
        let opener = text.trim_end_matches(['|', '-', '+', ' ']);
        if let Some(key) = opener.strip_suffix(':') {
            self.0.push((depth, format!(".{key}")));
        }
    }

    /// Says where `line`, which comes next, lies.
    fn heading(&self, line: &str) -> String {
        let (depth, _) = measure(line);
        let outer = self.0.iter().filter(|(outer, _)| *outer < depth);
        let path = String::from_iter(outer.map(|(_, step)| step.as_str()));
        match path.strip_prefix('.') {
            Some(path) => format!("@@ {path} @@"),
            None => "@@".to_owned(),
        }
    }
}

/// A line's depth and text. A list item lies deeper than a key in its column, and a blank line ends nothing.
fn measure(line: &str) -> (usize, &str) {
    match line.trim_start_matches(' ') {
        text if text.trim().is_empty() => (usize::MAX, ""),
        text => (
            line.len() - text.len() + usize::from(text.starts_with("- ")),
            text,
        ),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lines(before: &Value, after: &Value) -> Vec<String> {
        let lines = between(Some(before), Some(after), 200).into_iter();
        lines.map(|line| line.text).collect()
    }

    #[test]
    fn key_order_is_no_change() {
        let (one, other) = (json!([{"a": 1, "b": 2}]), json!([{"b": 2, "a": 1}]));
        assert_eq!(lines(&one, &other), [""; 0]);
    }

    #[test]
    fn a_hunk_says_where_it_is() {
        let pod = |last| {
            let app = json!({"a": 1, "b": 2, "c": {"x": 1, "y": 1, "z": 1, "zz": 1}, "d": last, "name": "app"});
            json!({"spec": {"containers": [{"name": "first", "env": {"x": 1}}, app]}})
        };
        let lines = lines(&pod(1), &pod(2));
        assert_eq!(lines[0], "@@ spec.containers[app] @@");
        assert_eq!(lines.len(), 6);
    }

    #[test]
    fn a_file_in_a_string_is_compared_line_by_line() {
        let file = |word| json!({"data": {"conf": format!("1\n2\n3\n4\n\t5 \n{word}\n")}});
        let lines = lines(&file("old"), &file("new"));
        assert_eq!(lines[0], "@@ data.conf @@");
        assert_eq!(lines[4..], ["-     old", "+     new"]);
    }
}
