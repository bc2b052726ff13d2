//! A copy of the repository as it was at a commit. The user's own checkout is only read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::confine::Confinement;
use crate::error::Diagnostic;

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
        let root = git(folder, None, &["rev-parse", "--show-toplevel"]).await?;
        let root = Path::new(OsStr::from_bytes(root.trim_ascii_end())).canonicalize()?;
        let ignored = git(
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
        let commit = git(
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
            Diagnostic::new(format!("Git has no commit `{reference}`"))
                .hint("fetch it first; a CI job's clone is often shallow")
        })?;
        let folder = tempfile::tempdir()?;
        let (root, index) = (
            folder.path().canonicalize()?.join("tree"),
            folder.path().join("index"),
        );
        std::fs::create_dir(&root)?;
        git(
            &self.root,
            Some(&index),
            &[
                "read-tree",
                "--no-sparse-checkout",
                str::from_utf8(commit.trim_ascii_end())?,
            ],
        )
        .await?;
        git(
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
        let entries = git(&self.root, Some(&index), &["ls-files", "-z", "--stage"]).await?;
        let submodules = paths(&entries).filter_map(|it| {
            Some(Path::new(
                it.to_str()?.strip_prefix("160000 ")?.split_once('\t')?.1,
            ))
        });
        for path in submodules.chain(self.ignored.iter().map(|it| it.components().as_path())) {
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

    pub fn confinement(&self, checkout: Option<&Checkout>) -> Confinement {
        Confinement {
            roots: [&self.root]
                .into_iter()
                .chain(checkout.map(|it| &it.root))
                .cloned()
                .collect(),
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

async fn git(folder: &Path, index: Option<&Path>, args: &[&str]) -> Result<Vec<u8>> {
    let mut command = tokio::process::Command::new("git");
    command
        .current_dir(folder)
        .args(["--no-optional-locks", "-c", "core.splitIndex=false"])
        .args(args)
        .stdin(Stdio::null());
    let output = command
        .envs(index.map(|it| ("GIT_INDEX_FILE", it)))
        .output()
        .await
        .context("cannot run git")?;
    ensure!(
        output.status.success(),
        "git: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(output.stdout)
}
