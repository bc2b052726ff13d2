//! One helmfile, as `helmfile build` prints it.

use std::path::{Component, Path, PathBuf};

use crate::import::draft::{Note, left_out};
use crate::import::fields::TrackedFields;
use crate::yaml::Node;

pub const USAGE: &str = "(helmfile build; helmfile build --embed-values) | bctl import helmfile";

/// The comment before each document, which alone has the file's whole path.
const SOURCE: &str = "#  Source: ";

/// What helmfile has already worked into the releases, or needs only for its own running.
const IGNORED: [&str; 16] = [
    "helmBinary",
    "kustomizeBinary",
    "values",
    "bases",
    "helmfiles",
    "templates",
    "defaultInherit",
    "commonLabels",
    "namespace",
    "kubeContext",
    "lockFilePath",
    "renderedvalues",
    "missingFileHandler",
    "helmDefaults.createNamespace",
    "helmDefaults.skipDeps",
    "helmDefaults.skipRefresh",
];

pub(super) struct Helmfile {
    pub fields: TrackedFields,
    /// The helmfile, from which its paths start.
    pub file: PathBuf,
    /// The folder that the blueprint's paths start from.
    home: PathBuf,
}

impl Helmfile {
    pub fn new(document: &Node, home: &Path) -> Self {
        let fields = TrackedFields::new(document);
        fields.ignore(&IGNORED);
        let before = &document.span.source().text()[..document.span.range().start];
        let earlier = before.lines().rev();
        let mut preamble = earlier.take_while(|line| !line.starts_with("---"));
        let announced = preamble.find_map(|line| line.strip_prefix(SOURCE));
        let file = home.join(announced.or(fields.text("filepath")).unwrap_or_default());
        Self {
            fields,
            file,
            home: home.to_owned(),
        }
    }

    /// Where a path in the helmfile leads.
    pub fn locate(&self, path: &str) -> PathBuf {
        self.file.with_file_name("").join(path)
    }

    /// A path in the helmfile, as the blueprint writes it.
    pub fn relocate(&self, path: &str) -> String {
        if Path::new(path).is_absolute() {
            return path.to_owned();
        }
        relative(&self.locate(path), &self.home)
            .display()
            .to_string()
    }

    /// The name of each environment that it defines, with its context.
    pub fn environments(&self) -> impl Iterator<Item = (String, Option<&str>)> {
        let defined = self.fields.get("environments").into_iter();
        defined.flat_map(Node::entries).map(|(name, environment)| {
            let context = environment.get("kubeContext").and_then(Node::text);
            (name.key().to_string(), context)
        })
    }

    pub fn repository(&self, name: &str) -> Option<String> {
        let repositories = self.fields.items("repositories");
        let mut all = repositories.iter().map(TrackedFields::new);
        let found = all.find(|repository| repository.text("name") == Some(name))?;
        let url = found.text("url")?.trim_end_matches('/');
        let scheme = if found.is_on("oci") && !url.contains("://") {
            "oci://"
        } else {
            ""
        };
        Some(format!("{scheme}{url}"))
    }

    /// What was not carried over, once the releases have been read.
    pub fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for repository in self.fields.items("repositories") {
            let repository = TrackedFields::new(repository);
            repository.ignore(&["url", "oci"]);
            let whose = format!(
                "bctl takes logins and TLS settings from `helm repo add` and `helm registry login`; of the repository `{}`, ",
                repository.text("name").unwrap_or_default()
            );
            notes.extend(left_out(&whose, &repository.unread()));
        }
        let whose = format!("of {}, ", relative(&self.file, &self.home).display());
        notes.extend(left_out(&whose, &self.fields.unread()));
        notes
    }
}

/// The way from the folder `base` to `path`. Both are absolute.
fn relative(path: &Path, base: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    let pairs = base.components().zip(&parts);
    let shared = pairs.take_while(|(a, b)| a == *b).count();
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(parts.into_iter().skip(shared)).collect();
    if way.as_os_str().is_empty() {
        ".".into()
    } else {
        way
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_start_from_the_blueprint() {
        for (path, expected) in [
            ("/repo/ops/./charts/a", "charts/a"),
            ("/repo/ops/helmfile.d/../v.yaml", "v.yaml"),
            ("/repo/charts/a", "../charts/a"),
            ("/repo/ops/.", "."),
        ] {
            assert_eq!(
                relative(Path::new(path), Path::new("/repo/ops")),
                Path::new(expected)
            );
        }
    }
}
