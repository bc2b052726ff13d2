//! Makes text from a chart, Helm or the cluster fit to show.

use std::fmt::Display;

use crate::secret::{Name, Secrets};

/// Hides secrets, and spells out the characters that a terminal would obey.
#[derive(Debug, Clone, Copy)]
pub struct Screen {
    pub shows_secrets: bool,
}

impl Screen {
    /// For text that may have several lines.
    pub fn text(self, text: impl Display) -> String {
        let text = self.scrub(text);
        Vec::from_iter(text.lines().map(printable)).join("\n")
    }

    /// For text that must stay on one line.
    pub fn line(self, text: impl Display) -> String {
        let text = self.scrub(text);
        printable(&Vec::from_iter(text.lines().map(str::trim)).join(" | "))
    }

    pub fn lines(self, texts: impl IntoIterator<Item: Display>) -> Vec<String> {
        texts.into_iter().map(|text| self.line(text)).collect()
    }

    /// For the name of an object, a release, a namespace or a chart.
    pub fn name(self, name: Name<'_>) -> String {
        match self.shows_secrets {
            true => printable(name.text),
            false => printable(&Secrets::global().scrub_name(name)),
        }
    }

    /// Comes first, because a secret is known only by its own spelling.
    fn scrub(self, text: impl Display) -> String {
        match self.shows_secrets {
            true => text.to_string(),
            false => Secrets::global().redact(&text.to_string()),
        }
    }
}

/// One line, with control characters and those that reorder text escaped as JSON would.
pub fn printable(line: &str) -> String {
    let mut shown = String::with_capacity(line.len());
    for c in line.chars() {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\t') {
            shown += &format!("\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    const HIDING: Screen = Screen {
        shows_secrets: false,
    };

    #[test]
    fn spells_out_what_a_terminal_would_obey() {
        assert_eq!(
            HIDING.text("a\x1b[2J\rb\r\n\u{9b}é\u{202e}"),
            "a\\u001b[2J\\u000db\n\\u009bé\\u202e"
        );
        assert_eq!(HIDING.line("one\n  two"), "one | two");
    }

    #[test]
    fn a_secret_with_a_control_character_is_still_hidden() {
        let secret = "screen\x07marker";
        Secrets::global().add(secret);
        assert_eq!(HIDING.line(format!("is {secret}")), "is (hidden)");
        let showing = Screen {
            shows_secrets: true,
        };
        assert_eq!(showing.line(secret), "screen\\u0007marker");
    }
}
