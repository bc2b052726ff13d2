//! A draft becomes the text of a blueprint.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::clusters::{Clusters, selector_for, selector_for_others_than};
use super::draft::{AddonDraft, BlueprintDraft, ClusterDraft, Note, quoted, without_blanks};
use super::factor::{self, SharedPart};
use super::literal::{Destination, Literals, SecretValues, Variable};
use super::{defaults, names, order};
use crate::yaml::to_readable;

/// Fails every command, so that an unfinished addon cannot be applied by accident.
const UNFINISHED_ADDON: &str =
    "${{ fail(\"settle the TODO above this addon, then delete this line\") }}";
/// So does a key that no blueprint has.
const UNFINISHED_FILE: &str = "TODO: settle the TODOs above, then delete this line\n";

/// A blueprint, and what its user has yet to know.
#[derive(Debug)]
pub struct Imported {
    pub text: String,
    pub addons: usize,
    pub clusters: usize,
    /// Each note, with the addon that it is about. They are in the text too, as comments.
    pub notes: Vec<(Option<String>, Note)>,
    pub variables: Vec<Variable>,
}

struct Writer {
    literals: Literals,
    clusters: Clusters,
    /// The addons' names, by their cluster and what the other tool calls them.
    names: HashMap<(ClusterDraft, String), String>,
}

impl BlueprintDraft {
    pub fn write(mut self, name: &str, secret_values: SecretValues) -> Imported {
        order::chain_waves(&mut self.addons);
        let (defaults, clusters) = (
            defaults::hoist(&mut self.addons),
            Clusters::of(&self.addons),
        );
        let names = names::of_addons(&self.addons, &clusters);
        let ids = self
            .addons
            .iter()
            .map(|it| (it.cluster.clone(), it.id.clone()));
        self.notes.extend(clusters.note());
        let mut writer = Writer {
            literals: Literals::new(secret_values, self.secrets),
            clusters,
            names: ids.zip(names.iter().cloned()).collect(),
        };
        let to_vars = Destination {
            path: &["vars"],
            ..Destination::default()
        };
        let vars = writer.literals.template(to_vars, &self.vars.into(), false);
        let mut variants = IndexMap::<_, Vec<_>>::new();
        for (name, addon) in names.into_iter().zip(self.addons) {
            variants.entry(name).or_default().push(addon);
        }

        let mut notes = Vec::from_iter(self.notes.iter().map(|it| (None, it.clone())));
        let (addons, mut list, mut gap) = (variants.len(), String::new(), "");
        for (name, variants) in variants {
            let (entry, own_notes) = writer.entry(&name, variants);
            let entry = to_readable(&json!([entry]));
            list += gap;
            list += &indent(&(comments(&own_notes) + &entry), 6);
            // A block that keeps its final blank lines would take this one too.
            gap = if entry.contains("+\n") { "" } else { "\n" };
            notes.extend(own_notes.into_iter().map(|it| (Some(name.clone()), it)));
        }

        let mut text = format!("# Imported from {}.\n", self.origin) + &comments(&self.notes);
        if self.notes.iter().any(Note::is_todo) {
            text += UNFINISHED_FILE;
        }
        let head =
            json!({"apiVersion": "bctl/v1", "kind": "Blueprint", "metadata": {"name": name}});
        text += &(to_readable(&head) + "spec:\n");
        let settings = json!({"varsFrom": self.vars_from, "vars": vars, "clusters": writer.clusters.entries()});
        for (key, value) in without_blanks(settings) {
            text += &indent(&to_readable(&json!({key: value})), 2);
        }
        if !defaults.is_empty() {
            text += &format!(
                "  # As under {}. Delete a line to get bctl's own default.\n",
                self.origin
            );
            text += &indent(&to_readable(&json!({"defaults": defaults})), 2);
        }
        Imported {
            text: text + "  components:\n    addons:\n" + &list,
            addons,
            clusters: writer.clusters.count(),
            notes,
            variables: writer.literals.variables,
        }
    }
}

impl Writer {
    /// `variants` are what the addon is on each cluster that has it.
    fn entry(
        &mut self,
        name: &str,
        mut variants: Vec<AddonDraft>,
    ) -> (Map<String, Value>, Vec<Note>) {
        let is_disabled = variants.iter().all(|it| it.disabled);
        variants.retain(|it| is_disabled || !it.disabled);
        let clusters = Vec::from_iter(
            variants
                .iter()
                .map(|it| self.clusters.name(&it.cluster).to_owned()),
        );
        let clusters = Vec::from_iter(clusters.iter().map(String::as_str));
        let plain = Vec::from_iter(variants.iter_mut().map(|it| self.body(name, it)));

        let known = self.literals.variables.len();
        let texts = Vec::from_iter(plain.iter().map(|it| json!(it).to_string()));
        let template = |(body, cluster): (Map<_, _>, &&str)| {
            let to = Destination {
                path: &[name],
                is_in_values: false,
                cluster,
                variants: &texts,
            };
            self.templates(to, body)
        };
        let mut bodies = Vec::from_iter(plain.into_iter().zip(&clusters).map(template));
        factor::use_cluster_name(&mut bodies, &clusters);
        let parts = self.parts(name, &variants, bodies);
        let mut notes = shared_notes(&variants, &clusters);
        notes.extend(notes_on(&self.literals.variables[known..]));

        let enabled = match notes.iter().any(Note::is_todo) {
            _ if is_disabled => json!(false),
            true => json!(UNFINISHED_ADDON),
            false => Value::Null,
        };
        let (mut entry, mut overrides) = (
            without_blanks(json!({"name": name, "enabled": enabled})),
            Vec::new(),
        );
        for SharedPart { holders, content } in parts {
            if holders.len() == variants.len() {
                entry.extend(without_blanks(content));
            } else {
                let selector =
                    selector_for(&Vec::from_iter(holders.iter().map(|at| clusters[*at])));
                let mut part = without_blanks(json!({"clusterSelector": selector}));
                part.extend(without_blanks(content));
                overrides.push(part.into());
            }
        }
        if !is_disabled && variants.len() < self.clusters.count() {
            overrides.push(
                json!({"clusterSelector": selector_for_others_than(&clusters), "enabled": false}),
            );
        }
        entry.extend(without_blanks(json!({"overrides": overrides})));
        (entry, notes)
    }

    /// All but its name, with no template in it yet.
    fn body(&self, name: &str, addon: &mut AddonDraft) -> Map<String, Value> {
        let depends_on = self.dependencies(addon);
        let mut body = without_blanks(json!({
            "namespace": addon.namespace,
            "releaseName": (addon.release_name != name).then_some(&addon.release_name),
            "labels": addon.labels,
            "dependsOn": depends_on,
        }));
        body.extend(addon.options.clone());
        body.extend(without_blanks(json!({
            "chart": without_blanks(json!(addon.chart)),
            "manifest": addon.manifest,
            "postRenderers": addon.post_renderers,
            "hooks": addon.hooks,
        })));
        body
    }

    /// Variables are named after the keys that a user would look for, so after no `chart` or `values`.
    fn templates(&mut self, addon: Destination<'_>, mut body: Map<String, Value>) -> Value {
        for (key, value) in &mut body {
            match value {
                Value::Object(chart) if key == "chart" => {
                    for (key, value) in chart {
                        let path = [addon.path, &[key]].concat();
                        let to = Destination {
                            path: if key == "values" { addon.path } else { &path },
                            is_in_values: matches!(key.as_str(), "values" | "set"),
                            ..addon
                        };
                        *value = self.literals.template(to, value, false);
                    }
                }
                _ => *value = self.literals.template(addon, value, false),
            }
        }
        body.into()
    }

    fn parts(
        &mut self,
        name: &str,
        variants: &[AddonDraft],
        mut bodies: Vec<Value>,
    ) -> Vec<SharedPart> {
        let parts = factor::parts(&bodies);
        if !factor::reorders_values(&parts) {
            return parts;
        }
        for (body, addon) in bodies.iter_mut().zip(variants) {
            let sources = &mut body["chart"]["valuesFrom"];
            let own = sources.as_array().cloned().unwrap_or_default();
            *sources = self
                .clusters
                .hold_values_from(&addon.cluster, name, own.into())
                .into();
        }
        factor::parts(&bodies)
    }

    fn dependencies(&self, addon: &mut AddonDraft) -> Vec<String> {
        let name_of = |id: &String| self.names.get(&(addon.cluster.clone(), id.clone()));
        let names = addon.needs.iter().filter_map(name_of).cloned().collect();
        let unknown = quoted(addon.needs.iter().filter(|it| name_of(it).is_none()));
        if !unknown.is_empty() {
            addon.todo(format!(
                "see that these are ready first, since they are not in the input for this cluster: {unknown}"
            ));
        }
        names
    }
}

/// Each once, with its clusters unless it is about them all.
fn shared_notes(variants: &[AddonDraft], clusters: &[&str]) -> Vec<Note> {
    let mut holders = IndexMap::<_, Vec<_>>::new();
    for (addon, cluster) in variants.iter().zip(clusters) {
        for note in &addon.notes {
            holders.entry(note).or_default().push(*cluster);
        }
    }
    let placed = |(note, mut holders): (&Note, Vec<&str>)| {
        holders.dedup();
        match holders.len() < clusters.len() {
            true => note.after(&format!("on {}, ", holders.join(", "))),
            false => note.clone(),
        }
    };
    holders.into_iter().map(placed).collect()
}

fn notes_on(variables: &[Variable]) -> impl Iterator<Item = Note> {
    let kinds = [
        (true, "what may be secret"),
        (false, "what came from sops or a `ref+` address"),
    ];
    kinds.into_iter().filter_map(|(is_known, what)| {
        let chosen = variables.iter().filter(|it| it.value.is_some() == is_known);
        let names = quoted(chosen.map(|it| &it.name));
        (!names.is_empty())
            .then(|| Note::Remark(format!("{what} is read from the environment: {names}")))
    })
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
