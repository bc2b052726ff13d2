//! Makes text from a chart, Helm or the cluster fit to show. All of it passes through here on its way out.

use std::fmt::Display;

use super::{ErrorText, notice};
use crate::error::{Diagnostic, Diagnostics};
use crate::redact::{Name, Secrets};

/// Hides secrets, and spells out the characters that a terminal would obey.
#[derive(Debug, Clone)]
pub struct Sanitizer(Secrets);

impl Sanitizer {
    pub fn new(secrets: &Secrets, shows_secrets: bool) -> Self {
        Self(if shows_secrets {
            Secrets::default()
        } else {
            secrets.clone()
        })
    }

    /// For a message that may have several lines. Secrets go first, because one is known only by its own spelling.
    pub fn text(&self, text: impl Display) -> String {
        let text = self.0.redact(&text.to_string());
        Vec::from_iter(text.lines().map(printable)).join("\n")
    }

    /// For a message that must stay on one line.
    pub fn line(&self, text: impl Display) -> String {
        let text = self.0.redact(&text.to_string());
        printable(&Vec::from_iter(text.lines().map(str::trim)).join(" | "))
    }

    pub fn lines(&self, texts: impl IntoIterator<Item: Display>) -> Vec<String> {
        texts.into_iter().map(|text| self.line(text)).collect()
    }

    pub fn name(&self, name: Name<'_>) -> String {
        printable(&self.0.scrub_name(name))
    }

    /// For text that a program reads, which loses only its secrets.
    pub fn data(&self, text: &str) -> String {
        self.0.scrub(text)
    }

    pub fn error(&self, Diagnostics(faults): &Diagnostics) -> ErrorText {
        let hints = |it: &Diagnostic| it.hints().map(|hint| self.text(hint)).collect();
        let fault = |it: &Diagnostic| (self.text(it.cause()), hints(it));
        ErrorText(faults.iter().map(fault).collect())
    }

    /// Tells the user on stderr of something that is allowed, but probably not meant.
    pub fn warn(&self, warning: impl Display) {
        notice(&format!("warning: {}", self.text(warning)));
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

    #[test]
    fn spells_out_what_a_terminal_would_obey() {
        let sanitizer = Sanitizer::new(&Secrets::default(), false);
        let shown = sanitizer.text("a\x1b[2J\rb\r\n\u{9b}é\u{202e}");
        assert_eq!(shown, "a\\u001b[2J\\u000db\n\\u009bé\\u202e");
        assert_eq!(sanitizer.line("one\n  two"), "one | two");
    }

    #[test]
    fn a_secret_with_a_control_character_is_still_hidden() {
        let (secrets, secret) = (Secrets::default(), "bell\x07marker");
        let [hiding, showing] = [false, true].map(|shows| Sanitizer::new(&secrets, shows));
        secrets.add(secret);
        assert_eq!(hiding.line(format!("is {secret}")), "is (hidden)");
        assert_eq!(showing.line(secret), "bell\\u0007marker");
    }
}
