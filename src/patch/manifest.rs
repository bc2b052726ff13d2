//! One object on its way through: parsed only as far as needed, and rewritten only if it changed.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use super::annotations::{annotation, annotations_mut};
use super::outline;
use crate::object::{HOOK, Head, flatten, is_list};
use crate::yaml;

/// Helm 4 puts this on each document, and sorts the output back into files by it.
const FILENAME: &str = "postrenderer.helm.sh/postrender-filename";

pub(super) struct Manifest<'a> {
    /// The document, until the object changes. An item of a List has none.
    text: Option<Cow<'a, str>>,
    /// Null once a patch has deleted it.
    value: Arc<Value>,
    /// Whether `value` is the whole object, or only its head.
    whole: bool,
    /// The value of [`FILENAME`], which patches must neither see nor lose.
    filename: Option<Value>,
    changed: bool,
    is_in_hook_list: bool,
}

impl<'a> Manifest<'a> {
    /// The objects of one document: none if it is empty, and several if it is a List.
    pub fn read(text: &'a str) -> Result<Vec<Self>> {
        if let Some(head) =
            outline::head(text).filter(|head| !Head::of(head).kind.ends_with("List"))
        {
            return Ok(vec![Self::new(Some(text), head, false)]);
        }
        let value = parse(text)?;
        if value.is_null() {
            return Ok(Vec::new());
        }
        if !is_list(&value) {
            return Ok(vec![Self::new(Some(text), value, true)]);
        }
        let is_in_hook_list = annotation(&value, HOOK).is_some();
        let of_list = value["metadata"]["annotations"]
            .as_object()
            .into_iter()
            .flatten();
        let as_hook = Map::from_iter(
            of_list
                .filter(|(key, _)| key.starts_with(HOOK))
                .map(|(key, it)| (key.clone(), it.clone())),
        );
        let item = |mut item| {
            // Taken out of its List, an item must still say when it runs.
            if is_in_hook_list && let Some(own) = annotations_mut(&mut item) {
                own.extend(as_hook.clone());
            }
            Self {
                is_in_hook_list,
                ..Self::new(None, item, true)
            }
        };
        Ok(flatten(value).into_iter().map(item).collect())
    }

    fn new(text: Option<&'a str>, mut value: Value, whole: bool) -> Self {
        let filename = take_filename(&mut value);
        Self {
            text: text.map(Cow::Borrowed),
            value: value.into(),
            whole,
            filename,
            changed: false,
            is_in_hook_list: false,
        }
    }

    /// At least `apiVersion`, `kind` and `metadata`.
    pub fn head(&self) -> &Value {
        &self.value
    }

    /// The template that Helm 4 says the object came from.
    pub fn filename(&self) -> Option<&str> {
        self.filename.as_ref()?.as_str()
    }

    pub fn is_hook(&self) -> bool {
        annotation(&self.value, HOOK).is_some()
    }

    pub fn is_in_hook_list(&self) -> bool {
        self.is_in_hook_list
    }

    /// A copy of the fields that [`Head`] reads.
    pub fn identity(&self) -> Value {
        let Head {
            api_version,
            kind,
            namespace,
            name,
        } = Head::of(&self.value);
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}})
    }

    /// Meaningful until the object changes.
    pub fn is_list_item(&self) -> bool {
        self.text.is_none()
    }

    pub fn is_deleted(&self) -> bool {
        self.value.is_null()
    }

    pub fn is_changed(&self) -> bool {
        self.changed
    }

    /// False only if the object surely lacks the word.
    pub fn may_mention(&self, word: &str) -> bool {
        self.text.as_ref().is_none_or(|text| text.contains(word))
    }

    pub fn whole(&mut self) -> Result<&Value> {
        if let (false, Some(text)) = (self.whole, &self.text) {
            self.value = yaml::interned(text, || parse(text))?;
            if self.filename.is_some() {
                take_filename(Arc::make_mut(&mut self.value));
            }
            self.whole = true;
        }
        Ok(&self.value)
    }

    /// Lets `change` at the whole object. It returns whether it did anything.
    pub fn edit(&mut self, change: impl FnOnce(&mut Value) -> Result<bool>) -> Result<()> {
        self.whole()?;
        if change(Arc::make_mut(&mut self.value))? {
            self.text = None;
            self.changed = true;
        }
        Ok(())
    }

    /// Sets an annotation: if it can, by adding a line and leaving every other byte alone.
    pub fn annotate(&mut self, key: &str, value: &str) -> Result<()> {
        let set = |object: &mut Value| {
            annotations_mut(object)
                .map(|annotations| annotations.insert(key.to_owned(), value.into()))
                .is_some()
        };
        if let Some(text) = self
            .text
            .as_ref()
            .and_then(|text| with_annotation(text, key, value))
            && let Some(mut head) = outline::head(&text)
        {
            take_filename(&mut head);
            let mut own = json!({"metadata": self.value["metadata"]});
            if set(&mut own) && head["metadata"] == own["metadata"] {
                let mut annotated = || {
                    let mut value = Arc::unwrap_or_clone(std::mem::take(&mut self.value));
                    set(&mut value);
                    anyhow::Ok(value)
                };
                self.value = match self.whole && self.filename.is_none() {
                    true => yaml::interned(&text, annotated)?,
                    false => annotated()?.into(),
                };
                self.text = Some(text.into());
                self.changed = true;
                return Ok(());
            }
        }
        self.edit(|object| {
            ensure!(set(object), "`metadata.annotations` is not a map");
            Ok(true)
        })
    }

    /// The object as a document that starts with `---`, and as far as it was parsed.
    /// If it has to be written anew, it gets the comments that `original` starts with.
    pub fn finish(mut self, original: &str) -> Result<(Cow<'a, str>, Arc<Value>)> {
        if let Some(text) = self.text {
            return Ok((text, self.value));
        }
        if let Some(filename) = self.filename
            && let Some(annotations) = annotations_mut(Arc::make_mut(&mut self.value))
        {
            annotations.insert(FILENAME.to_owned(), filename);
        }
        let lines = original.split_inclusive('\n');
        let lines = lines.filter(|line| line.trim_end() != "---");
        let comments: String = lines.take_while(|line| line.starts_with('#')).collect();
        let text = format!("---\n{comments}{}", yaml::to_string(&self.value)?);
        Ok((text.into(), self.value))
    }
}

pub(super) fn parse(text: &str) -> Result<Value> {
    let mut documents = yaml::parse_documents(text)?;
    ensure!(
        documents.len() <= 1,
        "two documents must have a `---` line between them"
    );
    Ok(documents.pop().unwrap_or_default())
}

fn take_filename(object: &mut Value) -> Option<Value> {
    let filename = annotation(object, FILENAME)?.clone();
    forget_filename(object);
    Some(filename)
}

/// If the annotations have an anchor, each alias of them has Helm's annotation too.
fn forget_filename(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(forget_filename),
        Value::Object(map) => {
            map.shift_remove(FILENAME);
            let only_helms = |annotations: &Map<_, _>| {
                annotations.len() == 1 && annotations.contains_key(FILENAME)
            };
            let annotations = map.get("annotations").and_then(Value::as_object);
            if annotations.is_some_and(only_helms) {
                map.shift_remove("annotations");
            }
            map.values_mut().for_each(forget_filename);
        }
        _ => {}
    }
}

/// A guess at the text with one more annotation, which the caller must verify.
fn with_annotation(text: &str, key: &str, value: &str) -> Option<String> {
    let metadata = outline::section(text, "metadata:")?;
    let mut end = metadata.start;
    // Where each line with content ends, its indentation, and its content.
    let mut lines = text[metadata].split_inclusive('\n').filter_map(|line| {
        end += line.len();
        let content = line.trim();
        let indent = line.len() - line.trim_start().len();
        (!content.is_empty() && !content.starts_with('#')).then_some((end, indent, content))
    });
    let (after_metadata, ..) = lines.next().filter(|line| line.2 == "metadata:")?;
    let lines: Vec<_> = lines.collect();
    let indent = lines.first()?.1;
    let is_heading = |line: &(_, _, _)| (line.1, line.2) == (indent, "annotations:");
    let (at, added) = match lines.iter().position(is_heading) {
        Some(found) => {
            let next = lines.get(found + 1).map(|line| line.1);
            let inner = next.filter(|inner| *inner > indent).unwrap_or(indent + 2);
            (lines[found].0, format!("{:inner$}{key}: {value}\n", ""))
        }
        None => (
            after_metadata,
            format!("{0:indent$}annotations:\n{0:indent$}  {key}: {value}\n", ""),
        ),
    };
    Some([&text[..at], &added, &text[at..]].concat())
}
