//! Parser events to trees: tags, aliases, merge keys and the limits on all of them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, StrInput, Tag};

use super::scalar::Reading;
use super::syntax::{self, Locate};
use super::{MAX_DEPTH, MAX_NODES, Style, dialect};
use crate::error::{Diagnostic, MAX_FILE_BYTES};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Duplicates {
    /// A mistake.
    Error,
    /// The later value, as in Helm.
    LastWins,
}

/// Where the text comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TextOrigin {
    /// A user's file. As in Helm 4, it means the same with or without a final newline.
    File,
    /// A string in a user's file.
    String,
    /// Manifests or an index. They have no size limit, so only what aliases add is bounded.
    Program,
}

pub(super) struct RawScalar<'a> {
    pub text: Cow<'a, str>,
    pub style: Style,
    pub reading: Reading,
    pub range: Range<usize>,
}

pub(super) trait ParsedTree: Clone {
    type Map: Default;

    fn scalar(scalar: RawScalar<'_>, locate: Locate<'_>) -> Self;
    fn list(items: Vec<Self>, range: Range<usize>, locate: Locate<'_>) -> Self;
    fn map(map: Self::Map, range: Range<usize>, locate: Locate<'_>) -> Self;
    /// Sets a key. Returns false if the key is not a scalar with a value.
    fn insert(map: &mut Self::Map, key: Self, value: Self) -> bool;
    /// Sets each key of a map, or of a list of maps. Returns false for anything else.
    fn merge(map: &mut Self::Map, from: Self) -> bool;
    fn is_null(&self) -> bool;
}

/// How much has been built, with aliases counted at their full size.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

struct Anchored<T> {
    tree: T,
    size: Size,
    height: usize,
}

pub(super) struct Reader<'a, T> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    origin: TextOrigin,
    duplicates: Duplicates,
    locate: Locate<'a>,
    anchors: HashMap<usize, Anchored<T>>,
    max_nodes: usize,
    built: Size,
    deepest: usize,
}

type Located<'a> = (Event<'a>, Range<usize>);

impl<'a, T: ParsedTree> Reader<'a, T> {
    pub fn new(
        text: &'a str,
        origin: TextOrigin,
        duplicates: Duplicates,
        locate: Locate<'a>,
    ) -> Self {
        let mut options = Options::default();
        options.set_emit_comments(false);
        options.block_scalar_eof_without_line_feed = origin != TextOrigin::File;
        let max_nodes = match origin {
            TextOrigin::File | TextOrigin::String => MAX_NODES,
            TextOrigin::Program => MAX_NODES + text.len() / 4,
        };
        Self {
            text,
            parser: Parser::new_from_str_with_options(text, options),
            origin,
            duplicates,
            locate,
            anchors: HashMap::new(),
            max_nodes,
            built: Size::default(),
            deepest: 0,
        }
    }

    /// Every document that is not empty.
    pub fn documents(mut self) -> Result<Vec<T>, Diagnostic> {
        // What a program prints has been through Helm's parser, or was written by its like.
        if self.origin != TextOrigin::Program {
            dialect::check_line_breaks(self.text, self.locate)?;
        }
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(documents),
                event if event.0.is_node() => {
                    let document = self.tree(event, 0)?;
                    if !document.is_null() {
                        documents.push(document);
                    }
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Located<'a>, Diagnostic> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.byte_range().unwrap_or_default())),
            Some(Err(error)) => Err(syntax::explain(&error, self.text, self.locate)),
            None => Err(Diagnostic::new("invalid YAML: the text ends too soon")),
        }
    }

    fn fault(&self, message: impl Into<String>, range: &Range<usize>) -> Diagnostic {
        Diagnostic::new(message).at(&(self.locate)(range.clone()))
    }

    fn refuse(&self, reason: Option<(&str, &str)>, range: &Range<usize>) -> Result<(), Diagnostic> {
        reason.map_or(Ok(()), |(cause, hint)| {
            Err(self.fault(cause, range).hint(hint))
        })
    }

    fn grow(&mut self, by: Size, depth: usize, range: &Range<usize>) -> Result<(), Diagnostic> {
        self.built.nodes += by.nodes;
        self.built.bytes += by.bytes;
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(self.fault(syntax::too_deep(), range));
        }
        if self.built.nodes > self.max_nodes || self.built.bytes > self.text.len() + MAX_FILE_BYTES
        {
            return Err(self.fault("the YAML is too large", range).hint(format!(
                "with its aliases expanded, it may hold {} keys and values, and grow by {} MiB",
                self.max_nodes,
                MAX_FILE_BYTES >> 20
            )));
        }
        Ok(())
    }

    fn tree(&mut self, (event, range): Located<'a>, depth: usize) -> Result<T, Diagnostic> {
        let Some(anchor) = event.anchor_id() else {
            return self.content(event, range, depth);
        };
        self.refuse(dialect::of_anchor(self.text, range.start), &range)?;
        let (before, deepest) = (self.built, std::mem::take(&mut self.deepest));
        let tree = self.content(event, range.clone(), depth)?;
        let anchored = Anchored {
            tree: tree.clone(),
            size: Size {
                nodes: self.built.nodes - before.nodes,
                bytes: self.built.bytes - before.bytes,
            },
            height: self.deepest - depth,
        };
        // The copy that is kept for aliases takes memory too.
        self.grow(anchored.size, deepest, &range)?;
        self.anchors.insert(anchor, anchored);
        Ok(tree)
    }

    fn content(
        &mut self,
        event: Event<'a>,
        range: Range<usize>,
        depth: usize,
    ) -> Result<T, Diagnostic> {
        let bytes = event.scalar().map_or(0, |(text, _)| text.len());
        self.grow(Size { nodes: 1, bytes }, depth, &range)?;
        match event {
            Event::Scalar {
                value, style, tag, ..
            } => {
                let scalar = self.scalar(value, style, tag.as_deref(), range)?;
                Ok(T::scalar(scalar, self.locate))
            }
            Event::SequenceStart { .. } => self.list(range.start, depth),
            Event::MappingStart { .. } => self.map(range.start, depth),
            Event::Alias { anchor_id, .. } => {
                let Some(&Anchored { size, height, .. }) = self.anchors.get(&anchor_id) else {
                    return Err(self.fault("this alias is inside the value that it names", &range));
                };
                self.grow(size, depth + height, &range)?;
                Ok(self.anchors[&anchor_id].tree.clone())
            }
            _ => Err(self.fault("invalid YAML: expected a value", &range)),
        }
    }

    fn scalar(
        &self,
        mut text: Cow<'a, str>,
        style: ScalarStyle,
        tag: Option<&Tag>,
        range: Range<usize>,
    ) -> Result<RawScalar<'a>, Diagnostic> {
        let mut style = match style {
            ScalarStyle::Plain { .. } => Style::Plain,
            ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. } => Style::Quoted,
            _ => Style::Block,
        };
        if style == Style::Plain && range.is_empty() {
            // The parser spells a missing value `~`.
            text = Cow::Borrowed("");
        }
        if style == Style::Plain
            && self.origin != TextOrigin::Program
            && syntax::has_false_space(&text)
            && syntax::starts_line(self.text, range.start)
        {
            return Err(self
                .fault("a no-break space stands where YAML needs a space", &range)
                .hint(syntax::NO_BREAK_SPACE));
        }
        if style == Style::Plain {
            self.refuse(dialect::of_bare(self.text, &range), &range)?;
        }
        let typed = match tag.map(|tag| (tag.handle(), tag.suffix())) {
            None => style == Style::Plain,
            Some((CORE_TAGS, "null" | "bool" | "int" | "float")) => true,
            Some((CORE_TAGS, "binary")) => {
                let bytes = BASE64_STANDARD
                    .decode(text.split_whitespace().collect::<String>())
                    .ok();
                let decoded = bytes.and_then(|it| String::from_utf8(it).ok());
                text = Cow::Owned(decoded.ok_or_else(|| {
                    self.fault("a `!!binary` value must be UTF-8 text in base64", &range)
                        .hint("Helm would garble other bytes; leave out the tag to pass on the base64")
                })?);
                false
            }
            Some(_) => false,
        };
        let reading = if typed {
            Reading::of(&text).ok_or_else(|| {
                self.fault("Helm cannot read infinity or NaN", &range)
                    .hint("put it in quotes if it is text")
            })?
        } else {
            if style == Style::Plain {
                style = Style::Quoted;
            }
            Reading::String
        };
        Ok(RawScalar {
            text,
            style,
            reading,
            range,
        })
    }

    fn list(&mut self, start: usize, depth: usize) -> Result<T, Diagnostic> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, end) => {
                    return Ok(T::list(items, start..end.end, self.locate));
                }
                event => items.push(self.tree(event, depth + 1)?),
            }
        }
    }

    fn map(&mut self, start: usize, depth: usize) -> Result<T, Diagnostic> {
        let mut map = T::Map::default();
        let mut written = HashMap::new();
        loop {
            let (event, range) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(T::map(map, start..range.end, self.locate));
            }
            if let Some((key, ScalarStyle::Plain { .. })) = event.scalar()
                && event.tag().is_none_or(|it| it.suffix() != "str")
            {
                self.refuse(dialect::of_bare_key(key), &range)?;
            }
            let merges = is_merge_key(&event);
            if self.duplicates == Duplicates::Error
                && !merges
                && let Event::Scalar { value, .. } = &event
                && let Some(first) = written.insert(value.clone(), range.clone())
            {
                let first = (self.locate)(first).line();
                return Err(self
                    .fault(format!("the key `{value}` is written twice"), &range)
                    .label(format!("it is also on line {first}")));
            }
            let key = self.tree((event, range.clone()), depth + 1)?;
            let event = self.next()?;
            let value = self.tree(event, depth + 1)?;
            if merges {
                if !T::merge(&mut map, value) {
                    return Err(self.fault("`<<` needs a map, or a list of maps", &range));
                }
            } else if !T::insert(&mut map, key, value) {
                return Err(syntax::bad_key(range, self.text, self.locate));
            }
        }
    }
}

const CORE_TAGS: &str = "tag:yaml.org,2002:";

/// Helm 4 writes the key as `!!merge <<`.
fn is_merge_key(event: &Event<'_>) -> bool {
    match (event.scalar(), event.tag()) {
        (Some(("<<", style)), None) => matches!(style, ScalarStyle::Plain { .. }),
        (Some(("<<", _)), Some(tag)) => tag.parts() == (CORE_TAGS, "merge"),
        _ => false,
    }
}
