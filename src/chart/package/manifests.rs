//! Plain manifests, and the chart that is generated to hold them.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use walkdir::WalkDir;

use super::archive::{Budget, Files};
use crate::chart::digest::ContentDigest;
use crate::chart::retry::DEADLINE;
use crate::error::{Diagnostic, Source};
use crate::object::{flatten, is_list};
use crate::yaml::{self, Duplicates};

/// Helm needs a version, and plain manifests have none.
pub const NO_VERSION: &str = "0.0.0";

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Prints the files as they are, so that their text is never a Go template.
const TEMPLATE: &str = "{{- range $path, $_ := .Files.Glob \"objects/*\" }}\n---\n{{ $.Files.Get $path }}\n{{- end }}\n";

/// Kubernetes objects, with every `List` replaced by its items.
#[derive(Debug, Default)]
pub struct ManifestObjects(Vec<Value>);

impl ManifestObjects {
    pub fn from_values(values: &[Value]) -> Result<Self> {
        let mut objects = Self::default();
        for (number, value) in (1..).zip(values) {
            objects
                .add(value.clone())
                .with_context(|| format!("object {number} of the manifest"))?;
        }
        Ok(objects)
    }

    /// `name` is what messages call the text.
    pub fn from_text(name: impl ToString, bytes: &[u8]) -> Result<Self> {
        let name = name.to_string();
        let text = std::str::from_utf8(bytes).with_context(|| format!("{name} is not text"))?;
        Self::from_sources(&name, [Ok(Source::new(&name, text))])
    }

    /// Reads a file, or the YAML and JSON files in and below a folder.
    pub fn from_files(root: &Path) -> Result<Self> {
        crate::confine::check(root)?;
        let name = root.display().to_string();
        ensure!(root.exists(), "the manifest {name} does not exist");
        let mut budget = Budget::default();
        let mut paths = Vec::new();
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
        let is_hidden = |path: &Path| {
            let name = path.file_name().unwrap_or_default();
            path != root && name.as_encoded_bytes().starts_with(b".")
        };
        for entry in walk.into_iter().filter_entry(|it| !is_hidden(it.path())) {
            let entry = match entry {
                // An editor's lock file is a hidden link to nowhere.
                Err(error) if error.path().is_some_and(is_hidden) => continue,
                entry => entry?,
            };
            let extension = entry.path().extension().and_then(|it| it.to_str());
            let wanted = entry.depth() == 0 || matches!(extension, Some("yaml" | "yml" | "json"));
            if entry.file_type().is_dir() {
                crate::confine::check(entry.path())?;
            } else if wanted && entry.file_type().is_file() {
                budget
                    .spend(entry.metadata()?.len())
                    .with_context(|| name.clone())?;
                paths.push(entry.into_path());
            }
        }
        Self::from_sources(&name, paths.iter().map(|path| Source::read(path)))
    }

    /// Builds a kustomization with `kustomize`, or else with `kubectl`.
    pub async fn from_kustomization(folder: &Path) -> Result<Self> {
        check_bases(folder, &mut Vec::new())?;
        let name = format!("the kustomization in {}", folder.display());
        let found = [("kustomize", "build"), ("kubectl", "kustomize")]
            .into_iter()
            .find_map(|(program, verb)| Some((which::which(program).ok()?, verb)));
        let Some((program, verb)) = found else {
            let fault = Diagnostic::new(format!("cannot build {name}"));
            bail!(fault.hint("put kustomize or kubectl on PATH"));
        };
        let mut command = tokio::process::Command::new(&program);
        command
            .arg(verb)
            .arg(std::path::absolute(folder)?)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = (tokio::time::timeout(DEADLINE, command.output()).await)
            .with_context(|| format!("{name} took too long to build"))?
            .with_context(|| format!("cannot run {}", program.display()))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "cannot build {name}: {}",
            complaint.trim()
        );
        Self::from_text(&name, &output.stdout)
    }

    fn from_sources(
        name: &str,
        sources: impl IntoIterator<Item = Result<Arc<Source>>>,
    ) -> Result<Self> {
        let mut objects = Self::default();
        for source in sources {
            let mut source = source?;
            if source.text().contains("Secret") {
                // So that an error names the line without quoting it.
                source = Source::secret(source.name(), source.text());
            }
            for document in yaml::load(&source, Duplicates::LastWins)? {
                objects
                    .add(document.to_value())
                    .with_context(|| document.span.to_string())?;
            }
        }
        if objects.0.is_empty() {
            let fault = Diagnostic::new(format!("{name} holds no objects"));
            bail!(fault.hint("to remove what the addon installed, set `enabled: false`"));
        }
        Ok(objects)
    }

    fn add(&mut self, value: Value) -> Result<()> {
        if is_list(&value) {
            return flatten(value)
                .into_iter()
                .try_for_each(|item| self.add(item));
        }
        if value["kind"] == "Kustomization" && value["metadata"]["name"].is_null() {
            let message = "a kustomization is built only when `path` names its folder";
            bail!(Diagnostic::new(message).hint("give that folder an addon of its own"));
        }
        for field in ["apiVersion", "kind", "metadata.name"] {
            let text = field.split('.').fold(&value, |it, key| &it[key]).as_str();
            let is_given = text.is_some_and(|text| !text.is_empty());
            ensure!(is_given, "a Kubernetes object needs `{field}`");
        }
        self.0.push(value);
        Ok(())
    }

    /// Covers what the objects say, but not comments, quoting or how they are spread over files.
    pub fn digest(&self) -> ContentDigest {
        ContentDigest::of_parts(self.0.iter().map(Value::to_string))
    }

    /// The files of a chart that installs the objects.
    ///
    /// They sit in a subchart, because Helm would copy the top chart's files into every release
    /// record, beside the manifest that already holds them.
    pub fn to_chart(&self) -> Result<Files> {
        let metadata =
            |name: &str| format!("apiVersion: v2\nname: {name}\nversion: {NO_VERSION}\n");
        let mut files = Files::new();
        let mut add = |path: &str, text: &str| files.insert(path.into(), text.as_bytes().into());
        add("Chart.yaml", &metadata("manifests"));
        add("charts/objects/Chart.yaml", &metadata("objects"));
        add("charts/objects/templates/objects.yaml", TEMPLATE);
        for (number, object) in self.0.iter().enumerate() {
            let is_crd = object["kind"] == "CustomResourceDefinition"
                && (object["apiVersion"].as_str())
                    .is_some_and(|api| api.starts_with("apiextensions.k8s.io/"));
            let folder = if is_crd { "crds" } else { "objects" };
            let path = format!("charts/objects/{folder}/{number:06}.yaml");
            add(&path, &text_for_helm(object)?);
        }
        Ok(files)
    }
}

/// kustomize keeps files to their kustomization's folder, but takes another kustomization from anywhere.
fn check_bases(path: &Path, seen: &mut Vec<PathBuf>) -> Result<()> {
    crate::confine::check(path)?;
    let (Some(file), Ok(real)) = (
        KUSTOMIZATIONS
            .iter()
            .map(|it| path.join(it))
            .find(|it| it.is_file()),
        path.canonicalize(),
    ) else {
        return Ok(());
    };
    if seen.contains(&real) {
        return Ok(());
    }
    seen.push(real);
    let documents = yaml::load(&Source::read(&file)?, Duplicates::LastWins)?;
    let lists = [
        "resources",
        "bases",
        "components",
        "generators",
        "transformers",
        "validators",
    ];
    for item in documents
        .iter()
        .flat_map(|it| lists.iter().filter_map(|key| it.get(key)))
        .flat_map(yaml::Node::items)
    {
        let written = item.text().unwrap_or_default();
        check_bases(
            &item.span.locate(
                written
                    .split_once("file://")
                    .map_or(written, |(_, local)| local),
            ),
            seen,
        )?;
    }
    Ok(())
}

/// The folder to build, if `path` is a kustomization's folder or file.
pub fn kustomization(path: &Path) -> Option<PathBuf> {
    KUSTOMIZATIONS.iter().find_map(|name| match path.parent() {
        Some(folder) if path.ends_with(name) && path.is_file() => Some(Path::new(".").join(folder)),
        _ => path.join(name).is_file().then(|| path.to_owned()),
    })
}

fn text_for_helm(object: &Value) -> Result<String> {
    // Helm deletes these words from whatever a template prints. An escape gets them past it.
    const DELETED: &str = "<no value>";
    let text = yaml::to_string(object)?;
    Ok(if text.contains(DELETED) {
        yaml::to_helm_json(object).replace(DELETED, "\\u003cno value>")
    } else {
        text
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";

    fn read(text: &str) -> Result<ManifestObjects> {
        ManifestObjects::from_text("m.yaml", text.as_bytes())
    }

    #[test]
    fn the_digest_ignores_how_the_text_was_saved() {
        let expected = read(PLAIN).unwrap().digest();
        for text in [
            &format!("\u{feff}---\n# note\n{PLAIN}---\n").replace('\n', "\r\n"),
            r#"{"kind": "List", "items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}]}"#,
        ] {
            assert_eq!(read(text).unwrap().digest(), expected, "{text}");
        }
        let renamed = read(&PLAIN.replace(": a", ": b")).unwrap();
        assert_ne!(renamed.digest(), expected);
    }

    #[test]
    fn what_is_not_an_object_is_refused_with_its_line() {
        let error = read(&format!("{PLAIN}---\nreplicas: 2\n")).unwrap_err();
        let message = format!("{error:#}");
        assert_eq!(message, "m.yaml:6: a Kubernetes object needs `apiVersion`");
        let error = read("# nothing\n").unwrap_err();
        assert!(error.to_string().contains("holds no objects"));
    }
}
