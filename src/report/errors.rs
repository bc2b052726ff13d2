//! Errors, coloured as rustc colours its own.

use std::fmt::Display;

use super::notice;
use super::screen::Screen;
use super::style::{Medium, Tone};

/// An error as the user sees it on stderr.
pub fn error(error: &anyhow::Error, shows_secrets: bool) -> String {
    let message = Screen { shows_secrets }.text(format_args!("{error:#}"));
    paint(&message, Medium::stderr())
}

/// Tells the user on stderr of something that is allowed, but probably not meant.
pub fn warn(warning: impl Display) {
    let hiding = Screen {
        shows_secrets: false,
    };
    notice(&format!("warning: {}", hiding.text(warning)));
}

/// `message` has been through a [`Screen`].
pub fn paint(message: &str, medium: Medium) -> String {
    let text = format!("error: {message}");
    Vec::from_iter(text.lines().map(|line| paint_line(line, medium))).join("\n")
}

fn paint_line(line: &str, medium: Medium) -> String {
    let two_tone = |head_tone, head: &str, tone, rest: &str| {
        medium.paint(head_tone, head) + &medium.paint(tone, rest)
    };
    if let Some(rest) = line.strip_prefix("error:") {
        return two_tone(Tone::Alarm, "error:", Tone::Strong, rest);
    }
    if let Some(rest) = line.strip_prefix("hint:") {
        return two_tone(Tone::Guide, "hint:", Tone::Plain, rest);
    }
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
    two_tone(Tone::Guide, gutter, tone, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MESSAGE: &str =
        "unknown field\n --> b.yaml:7:5\n  |\n7 | adons:\n  | ^^^^^ this\nhint: é";

    #[test]
    fn colour_marks_the_parts_and_changes_no_text() {
        let coloured = Medium {
            has_colour: true,
            width: None,
        };
        let painted = paint(MESSAGE, coloured);
        assert!(painted.contains("\x1b[36m7 |\x1b[0m adons:"), "{painted:?}");
        assert!(
            painted.contains("\x1b[31m\x1b[1m ^^^^^ this"),
            "{painted:?}"
        );
        let plain = paint(MESSAGE, Medium::default());
        assert_eq!(plain, format!("error: {MESSAGE}"));
        assert_eq!(console::strip_ansi_codes(&painted), plain);
    }
}
