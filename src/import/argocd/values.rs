//! A source's `valueFiles`, then `valuesObject` or `values`, then `parameters`, of which the later wins.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail, ensure};
use regex::{Captures, Regex};

use super::repositories::Repositories;
use crate::error::Source;
use crate::import::draft::AddonDraft;
use crate::import::fields::TrackedFields;
use crate::import::objects::InputObject;
use crate::import::paths::in_repository;
use crate::import::values::ValuesDraft;
use crate::values::{KeyPath, SetFlag};
use crate::yaml::{self, Duplicates, Node};

pub(super) struct HelmSource<'a> {
    pub application: &'a InputObject,
    pub source: &'a TrackedFields,
    /// All of the application's, to which `$NAME/` refers.
    pub sources: &'a [TrackedFields],
    pub repositories: &'a Repositories<'a>,
}

struct FetchedFile {
    content: Arc<Source>,
    /// How the blueprint names it, if it can.
    local: Option<String>,
}

impl HelmSource<'_> {
    pub fn read(&self, addon: &mut AddonDraft) -> Result<()> {
        let singles = ["helm.parameters", "helm.fileParameters"].map(|it| self.source.items(it));
        let mut draft = ValuesDraft::new(
            singles
                .into_iter()
                .flatten()
                .filter_map(|it| it.get("name")?.text()),
        );
        self.add_files(&mut draft, addon)?;
        let inline = [
            self.source.get("helm.valuesObject"),
            self.source.get("helm.values"),
        ];
        match inline.into_iter().flatten().next() {
            Some(text) if text.as_str().is_some() => {
                match yaml::load_embedded(text, Duplicates::LastWins) {
                    Ok(documents) => draft.merge(documents)?,
                    // It may be a tag of an ApplicationSet, which has its own TODO.
                    Err(fault) => addon.todo(format!(
                        "add the values at {}, which cannot be read: {}",
                        text.span,
                        fault.message()
                    )),
                }
            }
            Some(map) => draft.merge(vec![map.clone()])?,
            None => {}
        }
        let [parameters, files] = singles;
        let mut parameters =
            Vec::from_iter(parameters.iter().map(|it| (it, TrackedFields::new(it))));
        parameters.sort_by_key(|(_, it)| it.is_on("forceString"));
        for (node, parameter) in parameters {
            let flag = if parameter.is_on("forceString") {
                SetFlag::SetString
            } else {
                SetFlag::Set
            };
            let text = self.expand(parameter.text("value").unwrap_or_default(), addon);
            draft.set(path_of(node)?, &flag.value(&text));
        }
        for node in files {
            let written = node.get("path").and_then(Node::text).unwrap_or_default();
            match self
                .fetch(written, addon)
                .and_then(|it| it.context("it does not exist"))
            {
                Ok(FetchedFile {
                    local: Some(file), ..
                }) => draft.set_file(path_of(node)?, file),
                Ok(file) => draft.set(path_of(node)?, &file.content.text().into()),
                Err(error) => addon.todo(format!(
                    "add {written} to `valuesFrom`, with a `targetPath`: {error:#}"
                )),
            }
        }
        Ok(draft.finish(addon, |_, _| {})?)
    }

    fn add_files(&self, draft: &mut ValuesDraft, addon: &mut AddonDraft) -> Result<()> {
        let may_be_missing = self.source.is_on("helm.ignoreMissingValueFiles");
        let listed = self
            .source
            .items("helm.valueFiles")
            .iter()
            .filter_map(Node::text);
        // Those are the chart's defaults.
        for written in listed.skip_while(|it| matches!(*it, "values.yaml" | "./values.yaml")) {
            let documents = |file: &FetchedFile| yaml::load(&file.content, Duplicates::LastWins);
            let read = self.fetch(written, addon).and_then(|file| {
                ensure!(file.is_some() || may_be_missing, "it does not exist");
                file.map(|it| Ok((documents(&it)?, it.local))).transpose()
            });
            match read {
                Ok(Some((documents, Some(path)))) => draft.add_file(&path, documents, addon)?,
                Ok(Some((documents, None))) => {
                    addon.remark(format!("`values` has a copy of {written}; to keep it a file, import in a checkout of its repository"));
                    draft.merge(documents)?;
                }
                Ok(None) => addon.remark(format!(
                    "{written} does not exist, so Argo CD passed it over"
                )),
                Err(error) => addon.todo(format!(
                    "add {written} to `valuesFrom`, in its place among the others: {error:#}"
                )),
            }
        }
        Ok(())
    }

    /// `None` if its repository has no such file.
    fn fetch(&self, written: &str, addon: &mut AddonDraft) -> Result<Option<FetchedFile>> {
        let referred = written
            .strip_prefix('$')
            .and_then(|it| it.split_once('/'))
            .and_then(|(name, path)| {
                Some((
                    self.sources
                        .iter()
                        .find(|it| it.text("ref") == Some(name))?,
                    "",
                    path,
                ))
            });
        let own = (
            self.source,
            self.source.text("path").unwrap_or_default(),
            written,
        );
        let (source, folder, path) = referred.unwrap_or(own);
        if path.contains("://") || path.contains(['*', '?', '[']) {
            bail!("bctl reads no values from a URL or a glob");
        }
        let is_packaged = source.has("chart")
            || source
                .text("repoURL")
                .is_some_and(|it| it.starts_with("oci://"));
        ensure!(
            !is_packaged,
            "it is inside the chart, so copy it out of `helm pull --untar`"
        );
        let path = in_repository(folder, &self.expand(path, addon));
        let file = self.repositories.root(source)?.join(&path);
        crate::confine::check(&file)?;
        if !file.exists() {
            return Ok(None);
        }
        let text = std::fs::read_to_string(&file)?;
        Ok(Some(FetchedFile {
            local: self.repositories.local_copy(&path, text.as_bytes()),
            content: Source::new(path, text),
        }))
    }

    /// Fills in Argo CD's build environment, in which any other variable is empty.
    fn expand(&self, text: &str, addon: &mut AddonDraft) -> String {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$(?:\{([^}]+)\}|(\$|\d|[A-Za-z_]\w*))").expect("a valid pattern")
        });
        let (spec, source) = (&self.application.spec, self.source);
        let fill = |found: &Captures| {
            let value = match found.get(1).or(found.get(2)).map_or("", |it| it.as_str()) {
                "$" => Some("$"),
                "ARGOCD_APP_NAME" => Some(self.application.name.as_str()),
                "ARGOCD_APP_NAMESPACE" => spec.text("destination.namespace"),
                "ARGOCD_APP_PROJECT_NAME" => spec.text("project"),
                "ARGOCD_APP_SOURCE_PATH" => source.text("path"),
                "ARGOCD_APP_SOURCE_REPO_URL" => source.text("repoURL"),
                "ARGOCD_APP_SOURCE_TARGET_REVISION" => source.text("targetRevision"),
                name if name.starts_with("ARGOCD_") || name.starts_with("KUBE_") => {
                    addon.todo(format!(
                        "write a var in place of `${name}`, which only Argo CD knows"
                    ));
                    Some(&found[0])
                }
                _ => None,
            };
            value.unwrap_or_default().to_owned()
        };
        VARIABLE.replace_all(text, fill).into_owned()
    }
}

fn path_of(parameter: &Node) -> Result<KeyPath> {
    let name = parameter
        .get("name")
        .and_then(Node::text)
        .unwrap_or_default();
    Ok(KeyPath::parse(name).map_err(|fault| fault.at(&parameter.span))?)
}
