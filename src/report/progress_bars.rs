//! The live rows at the foot of a terminal. A process has one terminal, so they are global.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use console::{Term, measure_text_width};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::style::{Medium, Tone};

const TICK: Duration = Duration::from_millis(100);
const TALLEST_ROW: usize = 3;
/// Where the later lines of a row start.
const MARGIN: usize = 6;
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

/// The bar's thread locks this to draw, so it is never held while calling the bar.
static CONTENT: Mutex<Content> = Mutex::new(Content {
    entries: BTreeMap::new(),
    next_key: 0,
    footer: String::new(),
    is_paused: false,
});
/// Exists only while there is something to draw.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

struct Content {
    entries: BTreeMap<usize, Entry>,
    next_key: usize,
    footer: String,
    is_paused: bool,
}

struct Entry {
    label: String,
    doing: String,
    since: Instant,
}

/// A row with a spinner and a clock, shown until it is dropped.
pub struct ProgressRow(usize);

impl ProgressRow {
    pub fn show(label: String, doing: String) -> Self {
        let since = Instant::now();
        Self(change(|content| {
            content.next_key += 1;
            let entry = Entry {
                label,
                doing,
                since,
            };
            content.entries.insert(content.next_key, entry);
            content.next_key
        }))
    }

    pub fn set(&self, doing: String) {
        if let Some(entry) = lock(&CONTENT).entries.get_mut(&self.0) {
            entry.doing = doing;
        }
    }
}

impl Drop for ProgressRow {
    fn drop(&mut self) {
        change(|content| content.entries.remove(&self.0));
    }
}

/// Keeps live progress off the terminal until it is dropped, so that a question stays in sight.
pub struct Pause(());

impl Pause {
    pub fn start() -> Self {
        change(|content| content.is_paused = true);
        Self(())
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        change(|content| content.is_paused = false);
    }
}

pub fn set_footer(footer: String) {
    lock(&CONTENT).footer = footer;
}

/// Writes a line to stderr, above any live progress. Nobody need be listening.
pub fn notice(line: &str) {
    let _ = above(|| io::stderr().write_all(format!("{line}\n").as_bytes()));
}

/// Takes the rows away while `write` runs.
pub fn above<T>(write: impl FnOnce() -> T) -> T {
    match &*lock(&BAR) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

fn change<T>(edit: impl FnOnce(&mut Content) -> T) -> T {
    let mut content = lock(&CONTENT);
    let result = edit(&mut content);
    let is_shown = !content.is_paused && !content.entries.is_empty();
    drop(content);
    let mut bar = lock(&BAR);
    if is_shown {
        bar.get_or_insert_with(start);
    } else if let Some(bar) = bar.take() {
        bar.finish_and_clear();
    }
    result
}

/// One bar draws all the rows: a bar for each would cost a thread for each, and outgrow the sanitizer.
fn start() -> ProgressBar {
    let draw = |_: &ProgressState, out: &mut dyn fmt::Write| {
        let most = usize::from(Term::stderr().size().0 / 2);
        let _ = out.write_str(&lock(&CONTENT).draw(most, Medium::stderr()));
    };
    let bar = ProgressBar::new_spinner();
    if let Ok(style) = ProgressStyle::with_template("{rows}") {
        bar.set_style(style.with_key("rows", draw));
    }
    bar.enable_steady_tick(TICK);
    bar
}

impl Content {
    fn draw(&self, most: usize, medium: Medium) -> String {
        let shown = || self.entries.values().take(most);
        let widths = shown().map(|entry| measure_text_width(&entry.label));
        let width = widths.max().unwrap_or_default();
        // Why an addon is stuck comes at the end of a long sentence, so it gets what room there is.
        let height = (most / self.entries.len().max(1)).clamp(1, TALLEST_ROW);
        let mut lines = Vec::from_iter(shown().flat_map(|entry| {
            let age = entry.since.elapsed();
            let frame = age.div_duration_f32(TICK) as usize % SPINNER.len();
            let head = format!(
                "  {} {}  {}  ",
                medium.paint(Tone::Guide, SPINNER[frame]),
                medium.paint(Tone::Strong, &format!("{:width$}", entry.label)),
                medium.paint(Tone::Faint, &format!("{:>3}s", age.as_secs())),
            );
            let mut lines = medium.wrap(&head, MARGIN, &entry.doing);
            let rest = lines.split_off(height.min(lines.len()) - 1);
            lines.push(
                rest.iter()
                    .skip(1)
                    .fold(rest[0].clone(), |all, it| all + " " + it.trim_start()),
            );
            lines.into_iter().map(|line| medium.clip(&line))
        }));
        if self.entries.len() > most {
            lines.push(format!("    and {} more", self.entries.len() - most));
        }
        if !self.footer.is_empty() {
            lines.push(medium.paint(Tone::Faint, &format!("    {}", self.footer)));
        }
        lines.join("\n")
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rows_fit_the_screen() {
        let entry = |key| Entry {
            label: format!("addon-{key}"),
            doing: "waiting ".repeat(20),
            since: Instant::now(),
        };
        let content = Content {
            entries: (0..50).map(|key| (key, entry(key))).collect(),
            next_key: 50,
            footer: String::new(),
            is_paused: false,
        };
        let medium = Medium {
            has_colour: true,
            width: Some(40),
        };
        let drawn = content.draw(3, medium);
        let widths = Vec::from_iter(drawn.lines().map(measure_text_width));
        assert_eq!(widths[..3], [40; 3]);
        assert_eq!(drawn.lines().nth(3), Some("    and 47 more"));
        assert_eq!(content.draw(100, medium).lines().count(), 100);
    }
}
