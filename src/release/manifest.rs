//! Reads and rewrites the manifest that a record stores.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::object::{self, Apis, Object, flatten};
use crate::patch::RENDERED;
use crate::yaml;

#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    Leave,
    Replace(Value),
    /// The chart's object, and the one with live values that Helm is to apply.
    Carry {
        rendered: Value,
        applied: Value,
    },
    Drop,
}

/// A document that Helm applies as `applied`, and that bctl reads back as `rendered`. The way from one to the other is in
/// a comment, so that it is stored in the same write, and never reaches the cluster.
pub fn document_with_live_values(rendered: &Value, applied: &Value) -> Result<String> {
    let way_back = yaml::to_helm_json(&serde_json::to_value(json_patch::diff(applied, rendered))?);
    Ok(format!("{RENDERED}{way_back}{}", yaml::to_string(applied)?))
}

/// The objects that Helm was given with live values, as it was given them.
pub(super) fn objects_with_live_values(
    manifest: &str,
    namespace: &str,
    apis: &Apis,
) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for text in yaml::split_documents(manifest).filter(|text| way_back(text).is_some()) {
        objects.extend(applied_objects_in(text, namespace, apis)?);
    }
    Ok(objects)
}

fn way_back(document: &str) -> Option<&str> {
    let mut comments = document
        .lines()
        .take_while(|line| line.starts_with(['#', '-']));
    comments.find_map(|line| line.strip_prefix(RENDERED))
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
            Edit::Replace(value) => {
                *value == *object.value && !is_list(text) && way_back(text).is_none()
            }
            Edit::Carry { .. } | Edit::Drop => false,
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
    let text = match &edit {
        Edit::Leave => yaml::to_string(&object.value)?,
        Edit::Replace(value) => yaml::to_string(value)?,
        Edit::Carry { rendered, applied } => document_with_live_values(rendered, applied)?,
        Edit::Drop => return Ok(()),
    };
    if !manifest.is_empty() && !manifest.ends_with('\n') {
        manifest.push('\n');
    }
    manifest.push_str("---\n");
    manifest.push_str(&text);
    Ok(())
}

/// As the chart rendered them.
fn objects_in(document: &str, namespace: &str, apis: &Apis) -> Result<Vec<Object>> {
    let mut objects = applied_objects_in(document, namespace, apis)?;
    if let (Some(patch), [object]) = (way_back(document), &mut objects[..]) {
        json_patch::patch(
            object.value_mut(),
            &serde_json::from_str::<json_patch::Patch>(patch)?,
        )?;
    }
    Ok(objects)
}

fn applied_objects_in(document: &str, namespace: &str, apis: &Apis) -> Result<Vec<Object>> {
    // After a `...` line, what was cut out as one document may be several.
    let parse = || {
        yaml::parse_documents(document).map(|all| {
            <[Value; 1]>::try_from(all)
                .map_or_else(|all| json!({"kind": "List", "items": all}), |[only]| only)
        })
    };
    let value = yaml::interned(document, parse)?;
    let values = match object::is_list(&value) {
        true => flatten(Arc::unwrap_or_clone(value))
            .into_iter()
            .map(Arc::new)
            .collect(),
        false => vec![value],
    };
    Ok(values
        .into_iter()
        .filter_map(|it| Object::new(it, namespace, apis))
        .collect())
}

fn is_list(text: &str) -> bool {
    text.lines()
        .any(|line| line.starts_with("items:") || line.trim_start().starts_with("\"items\":"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Releases hold such comments, so the text here stays as it is.
    #[test]
    fn format_1_of_live_values_opens_whole_and_is_written_the_same() {
        let stored = "# bctl.io/rendered-v1: [{\"op\":\"replace\",\"path\":\"/spec/replicas\",\"value\":2}]\n\
            kind: A\nmetadata:\n  name: a\nspec:\n  replicas: 5\n";
        let (manifest, apis) = (format!("---\n# Source: a\n{stored}"), Apis::default());
        let rendered = objects(&manifest, "ns", &apis).unwrap().remove(0).value;
        let applied = objects_with_live_values(&manifest, "ns", &apis)
            .unwrap()
            .remove(0)
            .value;
        assert_eq!(
            [&rendered["spec"]["replicas"], &applied["spec"]["replicas"]],
            [2, 5]
        );
        assert_eq!(
            document_with_live_values(&rendered, &applied).unwrap(),
            stored
        );
    }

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
