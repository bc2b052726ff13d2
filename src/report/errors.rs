//! Errors, coloured as rustc colours its own.

use serde::{Serialize, Serializer};

use super::notice;
use super::style::{Medium, Phrase, Tone};

/// Faults that are fit to show: each one's cause, and its hints.
#[derive(Debug, Clone)]
pub struct ErrorText(pub(super) Vec<(String, Vec<String>)>);

impl ErrorText {
    pub fn print(&self) {
        notice(&self.paint(Medium::stderr()));
    }

    /// Puts words before the first cause.
    pub(super) fn led_by(mut self, words: &str) -> Self {
        if let Some((cause, _)) = self.0.first_mut() {
            cause.insert_str(0, words);
        }
        self
    }

    /// Its lines, for a place that says by itself that this is an error.
    pub(super) fn phrases(&self) -> Vec<Phrase> {
        let mut phrases = Vec::new();
        for (cause, hints) in &self.0 {
            let cause = if phrases.is_empty() {
                cause.clone()
            } else {
                format!("\nerror: {cause}")
            };
            phrases.extend(cause.lines().map(|line| Tone::Bad.of(line)));
            for hint in hints {
                phrases.push(Tone::Guide.of(format!("hint: {hint}")));
            }
        }
        phrases
    }

    fn paint(&self, medium: Medium) -> String {
        let fault = |(cause, hints): &(String, Vec<String>)| {
            let mut lines = cause.lines();
            let first = lines.next().unwrap_or_default();
            let first = medium.paint(Tone::Strong, &format!(" {first}"));
            let mut painted = vec![medium.paint(Tone::Alarm, "error:") + &first];
            painted.extend(lines.map(|line| paint_excerpt(line, medium)));
            let label = medium.paint(Tone::Guide, "hint:");
            painted.extend(hints.iter().map(|hint| format!("{label} {hint}")));
            painted.join("\n")
        };
        Vec::from_iter(self.0.iter().map(fault)).join("\n\n")
    }
}

impl Serialize for ErrorText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Vec::from_iter(self.phrases().into_iter().map(|it| it.text))
            .join("\n")
            .serialize(serializer)
    }
}

fn paint_excerpt(line: &str, medium: Medium) -> String {
    let after_number = line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit());
    let after_gutter = ["|", "-->"]
        .iter()
        .find_map(|mark| after_number.strip_prefix(mark));
    let Some(rest) = after_gutter else {
        return line.to_owned();
    };
    let gutter = &line[..line.len() - rest.len()];
    let is_underline = gutter.trim() == "|" && rest.trim_start().starts_with('^');
    let tone = if is_underline {
        Tone::Alarm
    } else {
        Tone::Plain
    };
    medium.paint(Tone::Guide, gutter) + &medium.paint(tone, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MESSAGE: &str = "unknown field\n --> b.yaml:7:5\n  |\n7 | adons:\n  | ^^^^^ this";

    #[test]
    fn colour_marks_the_parts_and_changes_no_text() {
        let coloured = Medium {
            has_colour: true,
            width: None,
        };
        let error = ErrorText(vec![(MESSAGE.into(), vec!["é".into()])]);
        let painted = error.paint(coloured);
        assert!(painted.contains("\x1b[36m7 |\x1b[0m adons:"), "{painted:?}");
        assert!(
            painted.contains("\x1b[31m\x1b[1m ^^^^^ this"),
            "{painted:?}"
        );
        let plain = error.paint(Medium::default());
        assert_eq!(plain, format!("error: {MESSAGE}\nhint: é"));
        assert_eq!(console::strip_ansi_codes(&painted), plain);
    }
}
