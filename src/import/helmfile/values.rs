//! A release's `values`, `secrets`, `set` and `setString`, of which the later wins.
//!
//! In a blueprint all of `valuesFrom` comes before `values`. So a file stays a file only while
//! nothing inline has come before it.

use serde_json::{Value, json};

use super::release::HelmfileRelease;
use super::state::USAGE;
use crate::error::{Diagnostic, Span};
use crate::import::draft::{AddonDraft, quoted, without_blanks};
use crate::import::fields::{TrackedFields, each_string};
use crate::redact::guess;
use crate::template::escape;
use crate::values::{Assignment, KeyPath, Layers};
use crate::yaml::Node;

pub(super) fn read(release: &HelmfileRelease, addon: &mut AddonDraft) -> Result<(), Diagnostic> {
    let mut values = merged(release, addon)?;
    encrypted(release, addon, &mut values);

    let mut layers = Layers::default();
    layers.merge(Node::from_value(&values, &Span::named("values")))?;
    let mut files = Vec::new();
    for (key, is_typed) in [("set", true), ("setString", false)] {
        for entry in release.fields.items(key) {
            let fields = TrackedFields::new(entry);
            let name = fields.string("name").unwrap_or_default();
            let path = KeyPath::parse(&name).map_err(|fault| fault.at(&entry.span))?;
            // All of the build counts as secret. Which values are is guessed when the blueprint is written.
            let scalar = |node: &Node| {
                let value = as_helm_reads(node, is_typed).to_value();
                Node::from_value(&value, &Span::named(key))
            };
            let (value, file) = (fields.get("value"), fields.text("file"));
            let value = match (value, file, fields.items("values")) {
                (Some(value), ..) => scalar(value),
                (None, Some(file), _) => {
                    files.push((release.state.relocate(file), name));
                    continue;
                }
                // helmfile passes over an entry with an empty value.
                (None, None, []) => continue,
                (None, None, items) => Node::list(items.iter().map(scalar), &entry.span),
            };
            layers.set(&Assignment { path, value });
        }
    }
    addon.chart.values = layers.finish(None)?.value;
    for (path, number) in layers.whole_numbers() {
        let (place, values) = (path.pointer(), &mut addon.chart.values);
        let is_overridden = files.iter().any(|(_, target)| *target == path.to_string());
        if !is_overridden && values.pointer(place.as_str()) == Some(&number.into()) {
            // An item of a list stays, to hold its place.
            if place.back().is_some_and(|it| it.to_index().is_err()) {
                place.delete(values);
            }
            addon.chart.set.insert(path.to_string(), number.into());
        }
    }
    for (file, target) in files {
        addon.unset_inline(&target);
        addon
            .chart
            .add_source(json!({"file": file, "targetPath": target}));
    }
    if addon.manifests.is_some()
        && !without_blanks(json!(std::mem::take(&mut addon.chart))).is_empty()
    {
        addon.todo("helmfile gave values to these manifests; write them as `postRenderers`");
    }
    Ok(())
}

/// What Helm makes of a value that helmfile gives to `--set`, with its commas and braces escaped.
fn as_helm_reads(node: &Node, is_typed: bool) -> Node {
    let mut chars = node.text().unwrap_or_default().chars();
    let unescaped = std::iter::from_fn(|| {
        chars
            .next()
            .and_then(|c| if c == '\\' { chars.next() } else { Some(c) })
    });
    let text: String = unescaped.collect();
    match Assignment::new("key", &text, &node.span) {
        Ok(Assignment { value, .. }) if is_typed && !value.is_list() => value,
        _ => Node::string(&text, &node.span),
    }
}

/// Adds the leading files of `values` to `valuesFrom`, and returns the rest merged.
fn merged(release: &HelmfileRelease, addon: &mut AddonDraft) -> Result<Value, Diagnostic> {
    let entries = release.fields.items("values");
    let path_of = |entry: &Node| entry.as_str().map(|path| prefixed(release, path));
    let is_absent = |entry: &Node| path_of(entry).is_some_and(|path| is_absent(release, &path));
    let embedded = release.embedded.as_ref().map(|it| it.items("values"));
    let present = entries.iter().filter(|entry| !is_absent(entry)).count();
    let embedded = embedded.filter(|it| it.len() == present);
    let mut embedded = embedded.unwrap_or_default().iter();

    // `set` can change one item of a list, which the blueprint can only do if it has the list.
    let sets = ["set", "setString"].map(|key| release.fields.items(key));
    let names = sets.into_iter().flatten().filter_map(|set| set.get("name"));
    let mut is_inline = names.filter_map(Node::text).any(|it| it.contains('['));
    let mut layers = Layers::default();
    for entry in entries {
        let rendered = (!is_absent(entry)).then(|| embedded.next()).flatten();
        let path = path_of(entry);
        let on_disk = path.as_ref().and_then(|it| release.documents(it));
        let documents = match (&path, on_disk, rendered) {
            (None, ..) => {
                if release.embedded.is_none() {
                    note_ambiguous_booleans(entry, addon);
                }
                vec![entry.clone()]
            }
            (Some(path), Some(documents), _) if !is_inline && can_stay(&documents) => {
                let text = documents.first().map_or("", |it| it.span.source().text());
                let template = (escape(text) != text).then_some(false);
                let source = json!({"file": release.state.relocate(path), "template": template});
                addon.chart.add_source(source);
                continue;
            }
            (Some(_), Some(documents), _) => documents,
            (Some(path), None, Some(rendered)) => {
                addon.remark(format!(
                    "`values` has {path} as helmfile rendered it for this environment"
                ));
                note_ambiguous_booleans(rendered, addon);
                vec![rendered.clone()]
            }
            (Some(path), None, None) => {
                if is_absent(entry) {
                    addon.remark(format!("{path} does not exist, so helmfile passed it over"));
                } else {
                    addon.todo(format!(
                        "add the values in {path}, which only helmfile can read; or run `{USAGE}`"
                    ));
                }
                continue;
            }
        };
        is_inline = true;
        for document in documents.into_iter().filter(|it| !it.is_null()) {
            layers.merge(document)?;
        }
    }
    Ok(layers.finish(None)?.value)
}

/// Adds `secrets` to `valuesFrom`. sops leaves keys readable, so those can be taken out of `values`.
fn encrypted(release: &HelmfileRelease, addon: &mut AddonDraft, values: &mut Value) {
    for entry in release.fields.items("secrets") {
        let Some(path) = entry.as_str().map(|path| prefixed(release, path)) else {
            addon.todo(format!("add `sops: FILE` to `valuesFrom`: this build does not name the file; or run `{USAGE}`"));
            continue;
        };
        match release.documents(&path) {
            Some(documents) if documents.iter().all(|it| it.get("sops").is_some()) => {
                documents
                    .iter()
                    .for_each(|it| remove_overridden(values, it));
                addon
                    .chart
                    .add_source(json!({"sops": release.state.relocate(&path)}));
            }
            _ if is_absent(release, &path) => {
                addon.remark(format!("{path} does not exist, so helmfile passed it over"))
            }
            _ => addon.todo(format!(
                "add the secrets in {path}, which is not a sops file that bctl can read"
            )),
        }
    }
}

/// Removes from `values` all that `winner` sets.
fn remove_overridden(values: &mut Value, winner: &Node) {
    let Value::Object(map) = values else { return };
    for (key, won) in winner.entries() {
        match map.get_mut(&*key.key()) {
            Some(inner) if inner.is_object() && won.is_map() => remove_overridden(inner, won),
            _ => drop(map.shift_remove(&*key.key())),
        }
    }
}

fn prefixed(release: &HelmfileRelease, path: &str) -> String {
    let prefix = release.fields.text("valuesPathPrefix").unwrap_or_default();
    format!("{prefix}{path}")
}

/// Whether the file is missing and helmfile was told to go on without it.
fn is_absent(release: &HelmfileRelease, path: &str) -> bool {
    let handler = (release.fields.text("missingFileHandler"))
        .or(release.state.fields.text("missingFileHandler"));
    let is_plain_path = !path.contains(['*', '?', '[', ':']);
    handler.is_some_and(|it| it != "Error") && is_plain_path && !release.state.locate(path).exists()
}

/// Whether a file means to bctl what it meant to helmfile, which fills in `ref+` addresses.
fn can_stay(documents: &[Node]) -> bool {
    let mut is_plain = true;
    for document in documents {
        each_string("", &document.to_value(), &mut |_, text| {
            is_plain &= !guess::is_sealed(text)
        });
    }
    is_plain
}

/// `--embed-values` turns a file's bare `yes`, which is true to Helm, into text.
fn note_ambiguous_booleans(values: &Node, addon: &mut AddonDraft) {
    let mut paths = Vec::new();
    each_string("", &values.to_value(), &mut |path, text| {
        if matches!(&*text.to_ascii_lowercase(), "yes" | "no" | "on" | "off") {
            paths.push(path.to_owned());
        }
    });
    if !paths.is_empty() {
        addon.remark(format!(
            "text here, but true or false to Helm if a values file had it unquoted: {}",
            quoted(paths)
        ));
    }
}
