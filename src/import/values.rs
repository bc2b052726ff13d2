//! Values as Helm's command line takes them: files in order, and then single values.
//!
//! In a blueprint all of `valuesFrom` comes before `values`. So a file stays a file only while
//! nothing inline has come before it.

use serde_json::{Value, json};

use super::draft::AddonDraft;
use crate::error::{Diagnostic, Span};
use crate::template::escape;
use crate::values::{Assignment, KeyPath, Layers};
use crate::yaml::Node;

pub(super) struct ValuesDraft {
    layers: Layers,
    is_inline: bool,
    assignments: Vec<Assignment>,
    /// Each with the path of keys that gets its text.
    texts: Vec<(String, KeyPath)>,
}

impl ValuesDraft {
    /// `set_paths` are those that will be set one by one. An item of a list can only be set where the list is.
    pub fn new<'a>(mut set_paths: impl Iterator<Item = &'a str>) -> Self {
        Self {
            layers: Layers::default(),
            is_inline: set_paths.any(|it| it.contains('[')),
            assignments: Vec::new(),
            texts: Vec::new(),
        }
    }

    /// `--values`, of a file that the blueprint can name as `path`.
    pub fn add_file(
        &mut self,
        path: &str,
        documents: Vec<Node>,
        addon: &mut AddonDraft,
    ) -> Result<(), Diagnostic> {
        if self.is_inline {
            addon.remark(format!("`values` has a copy of {path}, since a file cannot come after inline values or under a `set` of a list's item"));
            return self.merge(documents);
        }
        let text = documents.first().map_or("", |it| it.span.source().text());
        let template = (escape(text) != text).then_some(false);
        addon
            .chart
            .add_source(json!({"file": path, "template": template}));
        Ok(())
    }

    pub fn merge(&mut self, documents: Vec<Node>) -> Result<(), Diagnostic> {
        self.is_inline = true;
        documents
            .into_iter()
            .try_for_each(|it| self.layers.merge(it))
    }

    /// `--set` or `--set-string`.
    pub fn set(&mut self, path: KeyPath, value: &Value) {
        // The whole input may count as secret. Which values are is guessed when the blueprint is written.
        let value = Node::from_value(value, &Span::named("set"));
        self.assignments.push(Assignment { path, value });
    }

    /// `--set-file`.
    pub fn set_file(&mut self, path: KeyPath, file: String) {
        self.texts.push((file, path));
    }

    /// `edit` gets the inline values before any is set singly.
    pub fn finish(
        self,
        addon: &mut AddonDraft,
        edit: impl FnOnce(&mut AddonDraft, &mut Value),
    ) -> Result<(), Diagnostic> {
        let (mut merged, mut layers) = (self.layers.finish(None)?.value, Layers::default());
        edit(addon, &mut merged);
        layers.merge(Node::from_value(&merged, &Span::named("values")))?;
        self.assignments.iter().for_each(|it| layers.set(it));
        addon.chart.values = layers.finish(None)?.value;
        for (path, number) in layers.whole_numbers() {
            let (place, values) = (path.pointer(), &mut addon.chart.values);
            let is_overridden = self.texts.iter().any(|(_, target)| *target == path);
            if !is_overridden && values.pointer(place.as_str()) == Some(&number.into()) {
                // An item of a list stays, to hold its place.
                if place.back().is_some_and(|it| it.to_index().is_err()) {
                    place.delete(values);
                }
                addon.chart.set.insert(path.to_string(), number.into());
            }
        }
        for (file, target) in self.texts {
            addon.unset_inline(&target.to_string());
            addon
                .chart
                .add_source(json!({"file": file, "targetPath": target.to_string()}));
        }
        Ok(())
    }
}
