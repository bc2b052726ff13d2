//! Named text, and places in it.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};

use super::Diagnostic;

pub const MAX_FILE_BYTES: usize = 16 << 20;

/// Text that a user wrote, and the name that messages call it by.
pub struct Source {
    name: String,
    text: String,
    secret: bool,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// Reads a UTF-8 file. The cause of a failure to open it is an [`std::io::Error`].
    pub fn read(path: &Path) -> Result<Arc<Self>> {
        crate::confine::check(path)?;
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        Self::read_from(name, file)
    }

    pub fn read_from(name: String, reader: impl Read) -> Result<Arc<Self>> {
        let mut bytes = Vec::new();
        (reader
            .take(MAX_FILE_BYTES as u64 + 1)
            .read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
        if bytes.len() > MAX_FILE_BYTES {
            let message = format!("{name} is larger than {} MiB", MAX_FILE_BYTES >> 20);
            return Err(Diagnostic::new(message).into());
        }
        let text = String::from_utf8(bytes).map_err(|_| {
            Diagnostic::new(format!("{name} is not UTF-8 text"))
                .hint("save it as UTF-8; Windows PowerShell's `>` writes UTF-16")
        })?;
        Ok(Self::new(name, text))
    }

    /// Text under a name, which is a path if the text names other files.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Self::build(name.into(), text.into(), false)
    }

    /// Text that no message may quote. All that is read from it is secret.
    pub fn secret(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Self::build(name.into(), text.into(), true)
    }

    fn build(name: String, mut text: String, secret: bool) -> Arc<Self> {
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Arc::new(Self {
            name,
            text,
            secret,
            line_starts: OnceLock::new(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text, without a byte order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_secret(&self) -> bool {
        self.secret
    }

    /// The number of the line that holds a byte, and the byte at which that line starts.
    fn line_of(&self, offset: usize) -> (usize, usize) {
        let starts = self.line_starts.get_or_init(|| {
            let breaks = memchr::memchr_iter(b'\n', self.text.as_bytes());
            std::iter::once(0).chain(breaks.map(|at| at + 1)).collect()
        });
        let line = starts.partition_point(|&start| start <= offset);
        (line, starts[line - 1])
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Where something came from, and whether that makes it secret. Displays as `file:line`.
#[derive(Clone)]
pub struct Span {
    source: Arc<Source>,
    range: Range<usize>,
    secret: bool,
}

impl Span {
    pub fn new(source: &Arc<Source>, range: Range<usize>) -> Self {
        let end = source.text.floor_char_boundary(range.end);
        Self {
            source: Arc::clone(source),
            range: source.text.floor_char_boundary(range.start).min(end)..end,
            secret: source.secret,
        }
    }

    pub fn whole(source: &Arc<Source>) -> Self {
        Self::new(source, 0..source.text.len())
    }

    /// An origin that has no text, such as `--set`. It displays as the name alone.
    pub fn named(name: impl Into<String>) -> Self {
        Self::whole(&Source::new(name, ""))
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.range()]
    }

    /// The number of the first line, from 1.
    pub fn line(&self) -> usize {
        self.source.line_of(self.range.start).0
    }

    /// The folder that paths written here are relative to. Empty for the working directory.
    pub fn dir(&self) -> &Path {
        Path::new(&self.source.name)
            .parent()
            .unwrap_or(Path::new(""))
    }

    /// The file that a path written here means.
    pub fn locate(&self, path: impl AsRef<Path>) -> std::path::PathBuf {
        crate::confine::on_side_of(self.dir(), self.dir().join(path))
    }

    /// Fails if this is in a base from Git that is not trusted. `what` follows "may not".
    pub fn require_trust(&self, what: &str) -> Result<(), Diagnostic> {
        if crate::confine::is_trusted(self.dir()) {
            return Ok(());
        }
        let fault = Diagnostic::new(format!("a base from Git may not {what}")).at(self);
        Err(fault.hint("if you trust all who can write to that repository, add `trusted: true` to its entry in `extends`"))
    }

    pub fn is_secret(&self) -> bool {
        self.secret
    }

    /// The same place, as the origin of a value that is secret if `secret` is true.
    #[must_use]
    pub fn with_secrecy(&self, secret: bool) -> Self {
        Self {
            secret,
            ..self.clone()
        }
    }

    /// The whole of the first line, and the part of it that this covers.
    pub(super) fn first_line(&self) -> (&str, Range<usize>) {
        let (_, start) = self.source.line_of(self.range.start);
        let line = self.source.text[start..].lines().next().unwrap_or("");
        let within = |offset: usize| (offset - start).min(line.len());
        (line, within(self.range.start)..within(self.range.end))
    }
}

impl Default for Span {
    fn default() -> Self {
        Self::named("input")
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.source.text.is_empty() {
            return f.write_str(&self.source.name);
        }
        write!(f, "{}:{}", self.source.name, self.line())
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
