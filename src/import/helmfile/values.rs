//! A release's `values`, `secrets`, `set` and `setString`, of which the later wins.
use serde_json::{Value, json};

use super::USAGE;
use super::release::HelmfileRelease;
use crate::error::Diagnostic;
use crate::import::draft::{AddonDraft, quoted, without_blanks};
use crate::import::fields::{TrackedFields, each_string};
use crate::import::values::ValuesDraft;
use crate::redact::guess;
use crate::values::{KeyPath, SetFlag};
use crate::yaml::{Node, Style};

const SETS: [(&str, SetFlag); 2] = [("set", SetFlag::Set), ("setString", SetFlag::SetString)];

pub(super) fn read(release: &HelmfileRelease, addon: &mut AddonDraft) -> Result<(), Diagnostic> {
    let sets = SETS.iter().flat_map(|(key, _)| release.fields.items(key));
    let mut draft = ValuesDraft::new(sets.filter_map(|it| it.get("name")?.text()));
    add_files(release, addon, &mut draft)?;
    for (key, flag) in SETS {
        for entry in release.fields.items(key) {
            let fields = TrackedFields::new(entry);
            let path = KeyPath::parse(fields.text("name").unwrap_or_default())
                .map_err(|fault| fault.at(&entry.span))?;
            // helmfile escapes commas and braces, so no value is a list.
            let scalar = |node: &Node| flag.scalar(node.text().unwrap_or_default());
            match (
                fields.get("value"),
                fields.text("file"),
                fields.items("values"),
            ) {
                (Some(value), ..) => draft.set(path, &scalar(value)),
                (None, Some(file), _) => draft.set_file(path, release.state.relocate(file)),
                // helmfile passes over an entry with an empty value.
                (None, None, []) => {}
                (None, None, items) => draft.set(path, &items.iter().map(scalar).collect()),
            }
        }
    }
    draft.finish(addon, |addon, values| encrypted(release, addon, values))?;
    if addon.manifest.is_some()
        && !without_blanks(json!(std::mem::take(&mut addon.chart))).is_empty()
    {
        addon.todo("helmfile gave values to these manifests; write them as `postRenderers`");
    }
    Ok(())
}

fn add_files(
    release: &HelmfileRelease,
    addon: &mut AddonDraft,
    draft: &mut ValuesDraft,
) -> Result<(), Diagnostic> {
    let entries = release.fields.items("values");
    let path_of = |entry: &Node| entry.as_str().map(|path| prefixed(release, path));
    let is_absent = |entry: &Node| path_of(entry).is_some_and(|path| is_absent(release, &path));
    let embedded = release.embedded.as_ref().map(|it| it.items("values"));
    let present = entries.iter().filter(|entry| !is_absent(entry)).count();
    let embedded = embedded.filter(|it| it.len() == present);
    let mut embedded = embedded.unwrap_or_default().iter();

    for entry in entries {
        let rendered = (!is_absent(entry)).then(|| embedded.next()).flatten();
        let path = path_of(entry);
        let on_disk = path.as_ref().and_then(|it| release.documents(it));
        let documents = match (&path, on_disk, rendered) {
            (None, ..) => {
                if release.embedded.is_none() {
                    note_respellings(entry, addon);
                }
                vec![entry.clone()]
            }
            (Some(path), Some(documents), _) if can_stay(&documents) => {
                draft.add_file(&release.state.relocate(path), documents, addon)?;
                continue;
            }
            (Some(_), Some(documents), _) => documents,
            (Some(path), None, Some(rendered)) => {
                addon.remark(format!("`values` has {path} as helmfile rendered it"));
                note_respellings(rendered, addon);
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
        draft.merge(documents)?;
    }
    Ok(())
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

/// `--embed-values` turns a file's bare `yes`, which is true to Helm, into text, and writes a bare date as a time.
fn note_respellings(values: &Node, addon: &mut AddonDraft) {
    let (mut booleans, mut dates) = (Vec::new(), Vec::new());
    each_string("", &values.to_value(), &mut |path, text| {
        if matches!(
            &*text.to_ascii_lowercase(),
            "yes" | "no" | "on" | "off" | "y" | "n"
        ) {
            booleans.push(path.to_owned());
        }
        let is_bare = |it: &Node| {
            it.as_scalar()
                .is_some_and(|it| it.text() == text && it.style() == Style::Plain)
        };
        if text.parse::<jiff::Timestamp>().is_ok() && values.find(&is_bare).is_some() {
            dates.push(path.to_owned());
        }
    });
    for (paths, advice) in [
        (
            booleans,
            "write true or false for these if a values file had them unquoted, since Helm read them so",
        ),
        (
            dates,
            "spell these as their values file does, since helmfile's build rewrites dates",
        ),
    ] {
        if !paths.is_empty() {
            addon.todo(format!("{advice}: {}", quoted(paths)));
        }
    }
}
