//! What colours mean, and what each stream can show.

use console::{Style, Term, measure_text_width};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Changed,
    Warning,
    Bad,
    Alarm,
    /// Says where: a place in a file or an object.
    Guide,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Phrase {
    pub tone: Tone,
    pub text: String,
}

impl Tone {
    pub fn of(self, text: impl Into<String>) -> Phrase {
        Phrase {
            tone: self,
            text: text.into(),
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Medium {
    pub has_colour: bool,
    /// `None` off a terminal, where lines stay whole for grep.
    pub width: Option<usize>,
}

impl Medium {
    pub fn stdout() -> Self {
        Self::new(&Term::stdout(), console::colors_enabled())
    }

    pub fn stderr() -> Self {
        Self::new(&Term::stderr(), console::colors_enabled_stderr())
    }

    fn new(term: &Term, has_colour: bool) -> Self {
        let is_declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self {
            has_colour: has_colour && !is_declined,
            width: term.size_checked().map(|(_, columns)| columns.into()),
        }
    }

    pub fn fits(self, width: usize) -> bool {
        self.width.is_none_or(|most| width <= most)
    }

    /// `head` and then `text`, which a terminal gets broken between words, with later lines at `margin`.
    pub fn wrap(self, head: &str, margin: usize, text: &str) -> Vec<String> {
        let mut words = text.split(' ');
        let mut lines = Vec::new();
        let mut line = head.to_owned() + words.next().unwrap_or_default();
        let mut used = measure_text_width(&line);
        for word in words {
            let width = measure_text_width(word);
            if self.fits(used + 1 + width) {
                line.extend([" ", word]);
                used += 1 + width;
            } else {
                lines.push(std::mem::replace(&mut line, " ".repeat(margin) + word));
                used = margin + width;
            }
        }
        lines.push(line);
        lines
    }

    /// As much of a line as the terminal has room for.
    pub fn clip(self, line: &str) -> String {
        console::truncate_str(line, self.width.unwrap_or(usize::MAX), "…").into_owned()
    }

    pub fn paint(self, tone: Tone, text: &str) -> String {
        let style = Style::new().force_styling(self.has_colour && !text.is_empty());
        let style = match tone {
            Tone::Plain => style,
            Tone::Strong => style.bold(),
            Tone::Faint => style.dim(),
            Tone::Good => style.green(),
            Tone::Changed => style.yellow(),
            Tone::Warning => style.magenta(),
            Tone::Bad => style.red(),
            Tone::Alarm => style.red().bold(),
            Tone::Guide => style.cyan(),
        };
        style.apply_to(text).to_string()
    }
}
