//! Reads and rewrites the manifest that a record stores.

use std::collections::HashSet;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::Value;

use crate::object::{Apis, Object, flatten};
use crate::yaml;

#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    Leave,
    Replace(Value),
    Drop,
}

pub(super) fn objects(manifest: &str, namespace: &str, apis: &Apis) -> Result<Vec<Object>> {
    let documents: Vec<_> = yaml::split_documents(manifest).collect();
    let read = |text: &&str| objects_in(text, namespace, apis);
    let objects: Vec<_> = documents.par_iter().map(read).collect::<Result<_>>()?;
    Ok(objects.into_iter().flatten().collect())
}

/// Edits objects, and appends those of `wanted` that are not there. Untouched documents keep their text.
///
/// An edited `kind: List` is taken apart, since Helm overlooks a keep mark on its items.
pub fn rewrite(
    manifest: &str,
    namespace: &str,
    apis: &Apis,
    edit: impl Fn(&Object) -> Edit,
    wanted: &[Object],
) -> Result<String> {
    let mut rewritten = String::with_capacity(manifest.len());
    let mut seen = HashSet::new();
    for text in yaml::split_documents(manifest) {
        let objects = objects_in(text, namespace, apis)?;
        seen.extend(objects.iter().map(|object| object.id.clone()));
        let edits: Vec<_> = objects
            .iter()
            .map(|object| (edit(object), object))
            .collect();
        let is_same = |(edit, object): &(Edit, &Object)| match edit {
            Edit::Leave => true,
            Edit::Replace(value) => *value == *object.value && !is_list(text),
            Edit::Drop => false,
        };
        if edits.iter().all(is_same) {
            rewritten.push_str(text);
        } else {
            edits
                .into_iter()
                .try_for_each(|(edit, object)| append(&mut rewritten, edit, object))?;
        }
    }
    let mut lacking = wanted
        .iter()
        .filter(|object| seen.insert(object.id.clone()));
    lacking.try_for_each(|object| append(&mut rewritten, edit(object), object))?;
    Ok(rewritten)
}

fn append(manifest: &mut String, edit: Edit, object: &Object) -> Result<()> {
    let object = match &edit {
        Edit::Leave => &*object.value,
        Edit::Replace(value) => value,
        Edit::Drop => return Ok(()),
    };
    if !manifest.is_empty() && !manifest.ends_with('\n') {
        manifest.push('\n');
    }
    manifest.push_str("---\n");
    manifest.push_str(&yaml::to_string(object)?);
    Ok(())
}

fn objects_in(document: &str, namespace: &str, apis: &Apis) -> Result<Vec<Object>> {
    let documents = yaml::parse_documents(document)?;
    let values = documents.into_iter().flat_map(flatten);
    let objects = values.filter_map(|value| Object::new(value, namespace, apis));
    Ok(objects.collect())
}

fn is_list(text: &str) -> bool {
    text.lines()
        .any(|line| line.starts_with("items:") || line.trim_start().starts_with("\"items\":"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_edited_documents_change_and_lists_come_apart() {
        let untouched = "---\n# Source: a\nkind: A\nmetadata: {name: a}\ndata: {mode: 0644}\n";
        let list = "---\nkind: List\nitems:\n- {kind: B, metadata: {name: b}}\n- {kind: C, metadata: {name: c}}\n";
        let apis = Apis::default();
        let edit = |object: &Object| {
            if object.id.kind == "B" {
                Edit::Drop
            } else {
                Edit::Leave
            }
        };
        let rewritten = rewrite(&[untouched, list].concat(), "ns", &apis, edit, &[]).unwrap();
        assert!(rewritten.starts_with(untouched) && !rewritten.contains("List"));
        let left = objects(&rewritten, "ns", &apis).unwrap();
        let names: Vec<_> = left.into_iter().map(|object| object.id.name).collect();
        assert_eq!(names, ["a", "c"]);
    }
}
