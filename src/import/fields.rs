//! Another tool's object, read so that no field can be dropped unnoticed.

use std::cell::RefCell;
use std::collections::HashSet;

use serde_json::Value;

use super::draft::{Note, quoted};
use crate::yaml::Node;

/// A map that remembers which of its fields were asked for. A path is keys joined by dots.
#[derive(Debug)]
pub(super) struct TrackedFields {
    node: Node,
    read: RefCell<HashSet<String>>,
}

impl TrackedFields {
    pub fn new(node: &Node) -> Self {
        Self {
            node: node.clone(),
            read: RefCell::default(),
        }
    }

    /// The field, unless it is absent or null. It counts as read, with all that is under it.
    pub fn get(&self, path: &str) -> Option<&Node> {
        self.ignore(&[path]);
        self.peek(path)
    }

    /// The same, but it does not count as read.
    pub fn peek(&self, path: &str) -> Option<&Node> {
        let found = path.split('.').try_fold(&self.node, Node::get);
        found.filter(|node| !node.is_null())
    }

    /// A scalar as it was written, unless it is empty.
    pub fn text(&self, path: &str) -> Option<&str> {
        self.get(path)?.text().filter(|text| !text.is_empty())
    }

    pub fn string(&self, path: &str) -> Option<String> {
        self.text(path).map(str::to_owned)
    }

    pub fn value(&self, path: &str) -> Value {
        self.get(path).map(Node::to_value).unwrap_or_default()
    }

    pub fn flag(&self, path: &str) -> Option<bool> {
        self.value(path).as_bool()
    }

    pub fn is_on(&self, path: &str) -> bool {
        self.flag(path) == Some(true)
    }

    pub fn items(&self, path: &str) -> &[Node] {
        self.get(path).map(Node::items).unwrap_or_default()
    }

    /// Whether the field is there and is not false, zero or empty.
    pub fn has(&self, path: &str) -> bool {
        self.get(path).is_some_and(is_set)
    }

    /// Counts fields as read that have no bearing on what is installed.
    pub fn ignore(&self, paths: &[&str]) {
        let mut read = self.read.borrow_mut();
        read.extend(paths.iter().map(|path| (*path).to_owned()));
    }

    /// Names the fields that say something and were never asked for. Any but the `harmless` ones may change what
    /// is installed. `whose` starts each sentence.
    pub fn left_out(&self, whose: &str, harmless: &[impl AsRef<str>]) -> Vec<Note> {
        let is_unread = |path: &&str| !self.read.borrow().contains(*path);
        let harmless = harmless.iter().map(AsRef::as_ref).filter(is_unread);
        let noted = Vec::from_iter(harmless.filter(|it| self.has(it)));
        let others = self.unread();
        let remark = (!noted.is_empty())
            .then(|| Note::Remark(format!("{whose}not needed: {}", quoted(noted))));
        let todo = (!others.is_empty()).then(|| {
            Note::Todo(format!(
                "{whose}not carried over, so check that you can do without: {}",
                quoted(others)
            ))
        });
        remark.into_iter().chain(todo).collect()
    }

    /// The same, where no field is harmless.
    pub fn all_left_out(&self, whose: &str) -> Vec<Note> {
        self.left_out(whose, &[""; 0])
    }

    pub fn unread(&self) -> Vec<String> {
        let mut unread = Vec::new();
        self.collect_unread("", &self.node, &mut unread);
        unread
    }

    fn collect_unread(&self, prefix: &str, map: &Node, unread: &mut Vec<String>) {
        let read = self.read.borrow();
        for (key, value) in map.entries() {
            let path = format!("{prefix}{}", key.key());
            let below = format!("{path}.");
            if read.contains(&path) {
                continue;
            }
            if value.is_map() && read.iter().any(|one| one.starts_with(&below)) {
                self.collect_unread(&below, value, unread);
            } else if is_set(value) {
                unread.push(path);
            }
        }
    }
}

fn is_set(node: &Node) -> bool {
    match node.text() {
        Some(text) => !node.is_null() && !matches!(text, "" | "false" | "0"),
        None => !node.items().is_empty() || node.entries().iter().any(|(_, it)| is_set(it)),
    }
}

/// Calls `visit` with the dotted path and the text of each string in a tree.
pub(super) fn each_string(path: &str, value: &Value, visit: &mut impl FnMut(&str, &str)) {
    match value {
        Value::String(text) => visit(path.trim_start_matches('.'), text),
        Value::Array(items) => (items.iter().enumerate())
            .for_each(|(index, item)| each_string(&format!("{path}[{index}]"), item, visit)),
        Value::Object(map) => {
            (map.iter()).for_each(|(key, item)| each_string(&format!("{path}.{key}"), item, visit));
        }
        _ => {}
    }
}
