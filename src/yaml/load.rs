//! The two trees that text is read into: nodes with positions, and bare values.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::parse::{ParsedTree, RawScalar, Reader, TextOrigin};
use super::syntax::Locate;
use super::{Duplicates, Kind, Node, Scalar, from_node};
use crate::error::{Diagnostic, Source, Span};

/// Reads each document that is not empty.
pub fn load(source: &Arc<Source>, duplicates: Duplicates) -> Result<Vec<Node>, Diagnostic> {
    let locate = |range| Span::new(source, range);
    Reader::new(source.text(), TextOrigin::File, duplicates, &locate).documents()
}

/// Reads the first document of one of Helm's own files as a `T`, unless the file is empty.
pub fn load_first<T: DeserializeOwned>(source: &Arc<Source>) -> Result<Option<T>, Diagnostic> {
    let documents = load(source, Duplicates::LastWins)?;
    documents.first().map(from_node).transpose()
}

/// Reads text that is not a file of its own. `locate` says where a range of it came from.
pub fn load_text(
    text: &str,
    duplicates: Duplicates,
    locate: &dyn Fn(Range<usize>) -> Span,
) -> Result<Vec<Node>, Diagnostic> {
    Reader::new(text, TextOrigin::String, duplicates, locate).documents()
}

/// Reads each document that is not empty, quickly and without positions.
pub fn parse_documents(text: &str) -> Result<Vec<Value>, Diagnostic> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let locate = |range: Range<usize>| {
        let source = if document_at(text, range.start).contains("Secret") {
            Source::secret("YAML", text)
        } else {
            Source::new("YAML", text)
        };
        Span::new(&source, range)
    };
    Reader::new(text, TextOrigin::Program, Duplicates::LastWins, &locate).documents()
}

fn document_at(text: &str, offset: usize) -> &str {
    let mut end = 0;
    split_documents(text)
        .find(|document| {
            end += document.len();
            end >= offset
        })
        .unwrap_or(text)
}

/// Cuts text before each `---` line. The slices concatenate to the input.
pub fn split_documents(text: &str) -> impl Iterator<Item = &str> {
    let bytes = text.as_bytes();
    let mut start = 0;
    memchr::memmem::find_iter(bytes, "\n---")
        .map(|newline| newline + 1)
        .filter(|at| bytes.get(at + 3).is_none_or(u8::is_ascii_whitespace))
        .chain([text.len()])
        .map(move |end| &text[std::mem::replace(&mut start, end)..end])
        .filter(|document| !document.is_empty())
}

impl ParsedTree for Node {
    type Map = IndexMap<String, (Node, Node)>;

    fn scalar(raw: RawScalar<'_>, locate: Locate<'_>) -> Self {
        Self {
            kind: Kind::Scalar(Scalar::new(&raw.text, raw.style, raw.reading)),
            span: locate(raw.range),
        }
    }

    fn list(items: Vec<Self>, range: Range<usize>, locate: Locate<'_>) -> Self {
        Self::list(items, &locate(range))
    }

    fn map(map: Self::Map, range: Range<usize>, locate: Locate<'_>) -> Self {
        Self::map(map.into_values(), &locate(range))
    }

    fn insert(map: &mut Self::Map, key: Self, value: Self) -> bool {
        let valid = key.as_scalar().is_some() && !key.is_null();
        map.insert(key.key().into_owned(), (key, value));
        valid
    }

    fn merge(map: &mut Self::Map, from: Self) -> bool {
        let maps = if from.is_list() {
            from.items()
        } else {
            std::slice::from_ref(&from)
        };
        for (key, value) in maps.iter().rev().flat_map(Self::entries) {
            Self::insert(map, key.clone(), value.clone());
        }
        maps.iter().all(Self::is_map)
    }

    fn is_null(&self) -> bool {
        self.is_null()
    }
}

impl ParsedTree for Value {
    type Map = Map<String, Value>;

    fn scalar(raw: RawScalar<'_>, _: Locate<'_>) -> Self {
        raw.reading.to_value(raw.text)
    }

    fn list(items: Vec<Self>, _: Range<usize>, _: Locate<'_>) -> Self {
        Self::Array(items)
    }

    fn map(map: Self::Map, _: Range<usize>, _: Locate<'_>) -> Self {
        Self::Object(map)
    }

    fn insert(map: &mut Self::Map, key: Self, value: Self) -> bool {
        match key {
            Self::String(key) => map.insert(key, value),
            Self::Bool(_) | Self::Number(_) => map.insert(key.to_string(), value),
            _ => return false,
        };
        true
    }

    fn merge(map: &mut Self::Map, from: Self) -> bool {
        let maps = match from {
            Self::Array(maps) => maps,
            other => vec![other],
        };
        maps.into_iter().rev().all(|from| match from {
            Self::Object(from) => {
                map.extend(from);
                true
            }
            _ => false,
        })
    }

    fn is_null(&self) -> bool {
        self.is_null()
    }
}
