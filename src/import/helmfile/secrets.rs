//! What helmfile's templates took from outside its files. A build has it in clear, under any key.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use super::state::Helmfile;
use crate::error::Source;
use crate::import::draft::{BlueprintDraft, Note};
use crate::import::literal::KnownSecret;
use crate::object::{text_of, walk};
use crate::redact::guess::is_sealed;
use crate::values::Sealed;
use crate::yaml::Node;

/// As in `/0/values/0/KEY`. Above that, a key such as `name` is the release's own field, and no fetched value.
const DEPTH_OF_VALUES: usize = 4;

/// `states` are all of one environment's, from both forms of its build.
pub(super) fn find(states: &[Helmfile], draft: &mut BlueprintDraft) -> Result<()> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\b(?:requiredEnv|env)\s+["`](\w+)["`]"#).expect("a valid pattern")
    });
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([\w.-]+)["']?:\s+[^\s{]*\{\{"#).expect("a valid pattern"));
    let (mut fetched_keys, mut secrets) = (HashSet::new(), Vec::new());
    let files = BTreeSet::from_iter(states.iter().flat_map(templates));
    for file in files.into_iter().filter(|it| it.is_file()) {
        let source = Source::read(&file)?;
        for name in VARIABLE
            .captures_iter(source.text())
            .map(|it| it[1].to_owned())
        {
            let value = std::env::var(&name);
            draft.secrets.extend(value.map(|text| KnownSecret {
                text,
                variable: Some(name),
            }));
        }
        let fetches =
            |line: &&str| line.contains("fetchSecretValue") || line.contains("expandSecretRefs");
        for line in source.text().lines().filter(fetches) {
            let keys = Vec::from_iter(KEY.captures_iter(line).map(|it| it[1].to_owned()));
            if keys.is_empty() {
                let name = file.file_name().unwrap_or_default().display();
                draft.notes.push(Note::Todo(format!("take out of this file the secrets that {name} fetches, and read them with a `command` in `valuesFrom`")));
            }
            fetched_keys.extend(keys);
        }
    }
    for state in states {
        secrets.extend(decrypted(state)?);
        for section in ["releases", "renderedvalues"].map(|it| state.fields.value(it)) {
            walk(&section, &mut |place, value| {
                let is_fetched = place
                    .tokens()
                    .any(|it| fetched_keys.contains(&*it.decoded()));
                secrets.extend(text_of(value).filter(|_| {
                    is_fetched && (place.count() >= DEPTH_OF_VALUES || section.is_object())
                }));
            });
        }
    }
    draft
        .secrets
        .extend(secrets.into_iter().map(|text| KnownSecret {
            text,
            variable: None,
        }));
    Ok(())
}

/// The helmfile, and the templates that it names.
fn templates(state: &Helmfile) -> Vec<std::path::PathBuf> {
    let mut files = vec![state.file.clone()];
    for section in ["releases", "environments", "bases"] {
        walk(&state.fields.value(section), &mut |_, it| {
            files.extend(
                it.as_str()
                    .filter(|it| it.ends_with(".gotmpl"))
                    .map(|it| state.locate(it)),
            );
        });
    }
    files
}

/// The values that came from its environments' sops files.
fn decrypted(state: &Helmfile) -> Result<Vec<String>> {
    let environments = state
        .fields
        .get("environments")
        .into_iter()
        .flat_map(Node::entries);
    let files = environments
        .filter_map(|(_, it)| it.get("secrets"))
        .flat_map(Node::items);
    let (values, mut secrets) = (state.fields.value("renderedvalues"), Vec::new());
    for file in files
        .filter_map(Node::text)
        .map(|it| state.locate(it))
        .filter(|it| it.is_file())
    {
        walk(&Sealed::read(&file)?.tree, &mut |place, sealed: &Value| {
            let plain = values
                .pointer(place.as_str())
                .filter(|_| sealed.as_str().is_some_and(is_sealed));
            secrets.extend(plain.and_then(text_of));
        });
    }
    Ok(secrets)
}
