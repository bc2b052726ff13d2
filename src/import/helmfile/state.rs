//! One helmfile, as `helmfile build` prints it.

use std::path::{Path, PathBuf};

use crate::import::draft::Note;
use crate::import::fields::TrackedFields;
use crate::import::paths::relative;

use crate::yaml::Node;

/// Settings of a release that are for helmfile's other commands, or for what bctl does in its own way.
pub const HARMLESS: [&str; 17] = [
    "apiVersions",
    "kubeVersion",
    "diffArgs",
    "templateArgs",
    "suppressDiff",
    "suppressOutputLineRegex",
    "description",
    "cleanupOnFail",
    "forceConflicts",
    "deleteWait",
    "deleteTimeout",
    "waitRetries",
    "disableValidation",
    "disableValidationOnInstall",
    "disableOpenAPIValidation",
    "insecureSkipTLSVerify",
    "plainHttp",
];

/// What bctl takes from `helm repo add` and `helm registry login`.
const ACCESS: [&str; 9] = [
    "username",
    "password",
    "certFile",
    "keyFile",
    "caFile",
    "passCredentials",
    "skipTLSVerify",
    "plainHttp",
    "registryConfig",
];

/// The comment before each document, which alone has the file's whole path.
const SOURCE: &str = "#  Source: ";

/// What helmfile has already worked into the releases, or needs only for its own running.
const IGNORED: [&str; 19] = [
    "apiVersions",
    "kubeVersion",
    "missingFileHandlerConfig",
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
        // For a file of `helmfile.d`, the comment has its folder twice.
        let named = fields.text("filepath").unwrap_or_default();
        let file = home.join(
            announced
                .filter(|_| Path::new(named).is_relative())
                .unwrap_or(named),
        );
        Self {
            fields,
            file,
            home: home.to_owned(),
        }
    }

    /// What to sort by. helmfile prints the files of `helmfile.d` in any order, and older ones applied them by name.
    pub fn turn(&self) -> Option<PathBuf> {
        self.fields
            .text("filepath")
            .map(PathBuf::from)
            .filter(|it| it.is_absolute())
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
            let name = repository.text("name").unwrap_or_default();
            if ACCESS.iter().filter(|it| repository.has(it)).count() > 0 {
                notes.push(Note::Remark(format!(
                    "give the login and TLS settings of the repository `{name}` to `helm repo add` or `helm registry login`"
                )));
            }
            notes.extend(repository.all_left_out(&format!("of the repository `{name}`, ")));
        }
        // With no release of its own, nothing gets its defaults.
        if self.fields.items("releases").is_empty() {
            self.fields.ignore(&["helmDefaults"]);
        }
        let whose = format!("of {}, ", relative(&self.file, &self.home).display());
        notes.extend(
            self.fields
                .left_out(&whose, &HARMLESS.map(|it| format!("helmDefaults.{it}"))),
        );
        notes
    }
}
