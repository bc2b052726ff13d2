//! Charts, manifests and bases in Git repositories.

mod checkout;
mod remote;

use std::fmt;
use std::path::{Component, Path};
use std::sync::LazyLock;

use regex::Regex;

use super::Lock;
use super::remote::{anonymous, shown};
use crate::error::Diagnostic;

const DEFAULT_BRANCH: &str = "HEAD";

/// A branch, a tag or a commit of a repository.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GitRef {
    pub url: String,
    pub name: String,
}

/// A file or a folder there.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GitPath {
    pub source: GitRef,
    /// With no `.` or `..`, and empty for the root.
    pub path: String,
}

/// A commit's whole id.
#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct CommitId(String);

impl TryFrom<String> for CommitId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_id = matches!(text.len(), 40 | 64) && text.chars().all(|it| it.is_ascii_hexdigit());
        is_id
            .then(|| Self(text.to_lowercase()))
            .ok_or("a commit is 40 or 64 hexadecimal digits")
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl GitPath {
    /// Neither the URL nor the ref can then pass for an option, a refspec or a helper program.
    pub fn new(url: &str, name: Option<&str>, path: Option<&str>) -> Result<Self, Diagnostic> {
        static URL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:(?:https?|ssh|git)://(?:[^\s/@-][^\s/]*@)?[\w\[]\S*|(?:file://)?/.+|(?:\w[\w.-]*@)?\w[\w.-]*:(?:/?[\w~.]\S*))$").expect("the pattern is fixed")
        });
        static REF: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^\w[\w./+@=-]*$").expect("the pattern is fixed"));
        let name = name.unwrap_or(DEFAULT_BRANCH);
        if !URL.is_match(url) {
            let fault = Diagnostic::new(format!(
                "`{}` is not the URL of a Git repository",
                shown(url)
            ));
            return Err(fault.hint(
                "write one such as https://HOST/PATH.git, git@HOST:PATH.git or file:///PATH",
            ));
        } else if !REF.is_match(name) || name.contains("..") {
            return Err(Diagnostic::new(format!("`{name}` is not a valid ref"))
                .hint("name a tag, a branch or a whole commit"));
        }
        let mut parts = Vec::new();
        for part in Path::new(path.unwrap_or_default()).components() {
            match part {
                Component::Normal(part) => parts.push(part.to_string_lossy()),
                Component::CurDir => {}
                _ => {
                    return Err(Diagnostic::new(
                        "`path` must lead down from the root of the repository",
                    )
                    .hint("write it with no leading `/` and no `..`"));
                }
            }
        }
        Ok(Self {
            source: GitRef {
                url: url.trim_end_matches('/').into(),
                name: name.into(),
            },
            path: parts.join("/"),
        })
    }

    /// Names its content with no need to fetch it.
    pub(super) fn identity(&self, commit: &CommitId, lock: Option<&Lock>) -> String {
        let dependencies = lock
            .and_then(|it| it.dependencies(self))
            .into_iter()
            .flatten();
        format!(
            "git {commit}:{}{}",
            self.path,
            String::from_iter(dependencies.map(|it| format!(" {it}")))
        )
    }
}

impl GitRef {
    /// The repository's folder, if it is on this machine.
    pub fn local_path(&self) -> Option<&Path> {
        Some(Path::new(
            self.url.strip_prefix("file://").unwrap_or(&self.url),
        ))
        .filter(|it| it.is_absolute())
    }

    pub(super) fn commit(&self) -> Option<CommitId> {
        self.name.clone().try_into().ok()
    }

    /// The same with no login, fit to be written down.
    pub(super) fn anonymous(&self) -> Self {
        Self {
            url: anonymous(&self.url),
            name: self.name.clone(),
        }
    }
}

impl fmt::Display for GitRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.name, shown(&self.url))
    }
}
