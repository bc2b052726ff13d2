//! A draft becomes the text of a blueprint.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::draft::{AddonDraft, BlueprintDraft, KubeContext, Note, quoted, without_blanks};
use super::literal::{Literals, SecretValues, Variable};
use super::{defaults, names};
use crate::yaml::to_readable;

/// Fails every command, so that an unfinished addon cannot be applied by accident.
const UNFINISHED: &str = "${{ fail(\"settle the TODO above this addon, then delete this line\") }}";

/// A blueprint, and what its user has yet to know.
#[derive(Debug)]
pub struct Imported {
    pub text: String,
    pub addons: usize,
    /// Each note, with the addon that it is about. They are in the text too, as comments.
    pub notes: Vec<(Option<String>, Note)>,
    pub variables: Vec<Variable>,
}

/// The name of the cluster entry for each kubeconfig context, or for the lack of one.
type Clusters = IndexMap<KubeContext, String>;

struct Writer {
    literals: Literals,
    clusters: Clusters,
    /// The addons' names, by what the other tool calls them.
    names: HashMap<String, String>,
}

impl BlueprintDraft {
    pub fn write(mut self, name: &str, secret_values: SecretValues) -> Imported {
        let defaults = defaults::hoist(&mut self.addons);
        let names = names::of_addons(&self.addons);
        let ids = self.addons.iter().map(|addon| addon.id.clone());
        let mut writer = Writer {
            literals: Literals::new(secret_values),
            clusters: clusters(&self.addons),
            names: ids.zip(names.iter().cloned()).collect(),
        };

        let mut text = format!("# Imported from {}.\n", self.origin) + &comments(&self.notes);
        let head =
            json!({"apiVersion": "bctl/v1", "kind": "Blueprint", "metadata": {"name": name}});
        text += &to_readable(&head);
        text += "spec:\n";
        // A listed entry never falls back on the current context.
        if writer.clusters.keys().any(|it| *it != KubeContext::Current) {
            let entry = |(context, name): (&KubeContext, _)| {
                without_blanks(json!({"name": name, "kubeContext": context.name()}))
            };
            let entries: Vec<_> = writer.clusters.iter().map(entry).collect();
            text += &indent(&to_readable(&json!({"clusters": entries})), 2);
        }
        if !defaults.is_empty() {
            text += &format!(
                "  # As under {}. Delete a line to get bctl's own default.\n",
                self.origin
            );
            text += &indent(&to_readable(&json!({"defaults": defaults})), 2);
        }
        text += "  components:\n    addons:\n";

        let mut notes: Vec<_> = self.notes.into_iter().map(|note| (None, note)).collect();
        let mut gap = "";
        for (mut addon, name) in self.addons.into_iter().zip(&names) {
            let entry = to_readable(&json!([writer.entry(name, &mut addon)]));
            text += gap;
            text += &indent(&(comments(&addon.notes) + &entry), 6);
            // A block that keeps its final blank lines would take this one too.
            gap = if entry.contains("+\n") { "" } else { "\n" };
            notes.extend(addon.notes.into_iter().map(|it| (Some(name.clone()), it)));
        }
        Imported {
            text,
            addons: names.len(),
            notes,
            variables: writer.literals.variables,
        }
    }
}

impl Writer {
    fn entry(&mut self, name: &str, addon: &mut AddonDraft) -> Value {
        let depends_on = self.dependencies(addon);
        let known = self.literals.variables.len();
        let mut chart = without_blanks(json!(addon.chart));
        for (key, value) in &mut chart {
            let path = if key == "values" {
                &[name][..]
            } else {
                &[name, key]
            };
            *value = self.literals.template(path, value, false);
        }
        let mut template = |value: Value| self.literals.template(&[name], &value, false);
        let mut body = without_blanks(json!({
            "namespace": template(json!(addon.namespace)),
            "releaseName": (addon.release_name != name).then(|| template(json!(addon.release_name))),
            "labels": template(json!(addon.labels)),
            "dependsOn": depends_on,
        }));
        for (key, value) in &addon.options {
            body.insert(key.clone(), template(value.clone()));
        }
        body.extend(without_blanks(json!({
            "chart": chart,
            "manifest": addon.manifests.as_ref().map(|path| template(json!({"path": path}))),
            "postRenderers": template(json!(addon.post_renderers)),
        })));
        note_variables(addon, &self.literals.variables[known..]);

        let mut entry = without_blanks(json!({"name": name, "enabled": self.enabled(addon)}));
        entry.extend(body);
        entry.into()
    }

    fn enabled(&self, addon: &mut AddonDraft) -> Value {
        if addon.disabled {
            return false.into();
        }
        let condition = (self.clusters.len() > 1).then(|| {
            format!(
                "${{{{ cluster.name == \"{}\" }}}}",
                self.clusters[&addon.context]
            )
        });
        if !addon.notes.iter().any(|note| matches!(note, Note::Todo(_))) {
            return condition.into();
        }
        if let Some(condition) = condition {
            addon.todo(format!(
                "last, write `enabled: {condition}` in place of the line to delete"
            ));
        }
        UNFINISHED.into()
    }

    fn dependencies(&self, addon: &mut AddonDraft) -> Vec<String> {
        let is_known = |id: &&String| self.names.contains_key(*id);
        let (known, unknown): (Vec<_>, Vec<_>) = addon.needs.iter().partition(is_known);
        let names = known.into_iter().map(|id| self.names[id].clone()).collect();
        if !unknown.is_empty() {
            addon.remark(format!(
                "not in the input, so not in `dependsOn`: {}",
                quoted(unknown)
            ));
        }
        names
    }
}

fn note_variables(addon: &mut AddonDraft, variables: &[Variable]) {
    for (is_known, why) in [
        (true, "what looks secret is read from the environment"),
        (
            false,
            "what came from sops or a `ref+` address is read from the environment",
        ),
    ] {
        let chosen = variables.iter().filter(|it| it.value.is_some() == is_known);
        let names = quoted(chosen.map(|it| &it.name));
        if !names.is_empty() {
            addon.remark(format!("{why}: {names}"));
        }
    }
}

fn clusters(addons: &[AddonDraft]) -> Clusters {
    let (mut clusters, mut taken) = (Clusters::new(), HashSet::new());
    for addon in addons {
        // A cloud's context is a path or an ARN, with the cluster's name at its end.
        let last_part = addon.context.name().and_then(|it| it.rsplit('/').next());
        let name = || names::reserve_valid(last_part.unwrap_or("default"), &mut taken);
        clusters.entry(addon.context.clone()).or_insert_with(name);
    }
    clusters
}

fn comments(notes: &[Note]) -> String {
    notes.iter().map(|note| format!("# {note}\n")).collect()
}

fn indent(text: &str, width: usize) -> String {
    let margin = " ".repeat(width);
    let lines = text.split_inclusive('\n');
    lines
        .flat_map(|line| [if line == "\n" { "" } else { &margin }, line])
        .collect()
}
