//! A copy of the repository as it was at a commit. The user's own checkout is only read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::confine::Confinement;
use crate::error::Diagnostic;
use crate::git;

/// Git's modes for these.
const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

pub struct Repository {
    root: PathBuf,
    ignored: Vec<PathBuf>,
}

pub struct Checkout {
    pub reference: String,
    pub root: PathBuf,
    original: PathBuf,
    _folder: tempfile::TempDir,
}

impl Repository {
    /// The one that holds this file.
    pub async fn around(file: &Path) -> Result<Self> {
        let file = std::path::absolute(file)?;
        let folder = file
            .ancestors()
            .skip(1)
            .find(|it| it.is_dir())
            .unwrap_or(&file);
        let root = git::run(folder, None, &["rev-parse", "--show-toplevel"]).await?;
        let root = Path::new(OsStr::from_bytes(root.trim_ascii_end())).canonicalize()?;
        let ignored = git::run(
            &root,
            None,
            &[
                "ls-files",
                "-z",
                "--others",
                "--ignored",
                "--exclude-standard",
                "--directory",
            ],
        )
        .await?;
        Ok(Self {
            ignored: paths(&ignored).map(PathBuf::from).collect(),
            root,
        })
    }

    pub async fn check_out(&self, reference: &str) -> Result<Checkout> {
        let commit = git::run(
            &self.root,
            None,
            &[
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                &format!("{reference}^{{commit}}"),
            ],
        )
        .await;
        let commit = commit.map_err(|_| {
            Diagnostic::new(format!("Git has no commit `{reference}`")).hint(
                "name one commit, such as origin/main, and fetch it first if the clone is shallow",
            )
        })?;
        let folder = tempfile::tempdir()?;
        let (root, index) = (
            folder.path().canonicalize()?.join("tree"),
            folder.path().join("index"),
        );
        std::fs::create_dir(&root)?;
        git::run(
            &self.root,
            Some(&index),
            &[
                "read-tree",
                "--no-sparse-checkout",
                str::from_utf8(commit.trim_ascii_end())?,
            ],
        )
        .await?;
        git::run(
            &self.root,
            Some(&index),
            &[
                "checkout-index",
                "--all",
                &format!("--prefix={}/", root.display()),
            ],
        )
        .await?;
        // Submodules and ignored files, such as a chart's built dependencies, count as unchanged.
        let entries = git::run(&self.root, Some(&index), &["ls-files", "-z", "--stage"]).await?;
        let with_mode = |mode: &'static str| {
            paths(&entries).filter_map(move |it| {
                Some(Path::new(
                    it.to_str()?.strip_prefix(mode)?.split_once('\t')?.1,
                ))
            })
        };
        for link in with_mode(LINK).map(|it| root.join(it)) {
            if let Some(inner) = link
                .read_link()
                .ok()
                .and_then(|it| Some(root.join(it.strip_prefix(&self.root).ok()?)))
            {
                std::fs::remove_file(&link)?;
                std::os::unix::fs::symlink(inner, link)?;
            }
        }
        let ignored = self.ignored.iter().map(|it| it.components().as_path());
        for path in with_mode(SUBMODULE)
            .chain(ignored.filter(|it| !self.is_built_for_another_chart(it, &root)))
        {
            let link = root.join(path);
            let is_free = !link.exists() || std::fs::remove_dir(&link).is_ok();
            if is_free
                && link
                    .parent()
                    .is_some_and(|it| it.canonicalize().is_ok_and(|it| it.starts_with(&root)))
            {
                std::os::unix::fs::symlink(self.root.join(path), link)?;
            }
        }
        Ok(Checkout {
            reference: reference.into(),
            root,
            original: self.root.clone(),
            _folder: folder,
        })
    }

    /// Whether it is among the dependencies of a chart that names others at the `base`, which then builds its own.
    fn is_built_for_another_chart(&self, path: &Path, base: &Path) -> bool {
        let dependencies = |root: &Path, chart: &Path| {
            ["Chart.yaml", "Chart.lock", "requirements.yaml"].map(|file| {
                let text = std::fs::read_to_string(root.join(chart).join(file)).ok()?;
                Some(crate::yaml::parse_documents(&text).ok()?.first()?["dependencies"].clone())
            })
        };
        let mut charts = path
            .ancestors()
            .filter(|it| it.ends_with("charts"))
            .filter_map(Path::parent);
        charts.any(|it| {
            dependencies(base, it)
                .iter()
                .zip(dependencies(&self.root, it))
                .any(|(old, new)| old.is_some() && *old != new)
        })
    }

    pub fn confinement(&self, checkout: Option<&Checkout>) -> Confinement {
        Confinement {
            root: self.root.clone(),
            base: checkout.map(|it| it.root.clone()),
            ignored: self.ignored.iter().map(|it| self.root.join(it)).collect(),
        }
    }
}

impl Checkout {
    /// Where it has a file of the working tree, if it does.
    pub fn twin_of(&self, file: &Path) -> Option<PathBuf> {
        let folder = std::path::absolute(file)
            .ok()?
            .parent()?
            .canonicalize()
            .ok()?;
        Some(
            self.root
                .join(folder.strip_prefix(&self.original).ok()?)
                .join(file.file_name()?),
        )
        .filter(|it| it.exists())
    }

    /// A message about its files, which names them as Git does.
    pub fn name_files(&self, message: impl std::fmt::Display) -> String {
        message.to_string().replace(
            &format!("{}/", self.root.display()),
            &format!("{}:", self.reference),
        )
    }
}

fn paths(listed: &[u8]) -> impl Iterator<Item = &OsStr> {
    listed
        .split(|it| *it == 0)
        .filter(|it| !it.is_empty())
        .map(OsStr::from_bytes)
}
