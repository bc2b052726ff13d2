//! Runs the user's own `git`, and asks it which commit a blueprint is from.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// It is stored in the history of runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    /// The committer's, which a rebase renews.
    pub time: Timestamp,
}

/// What is checked out.
#[derive(Debug)]
pub struct WorkingTree {
    pub commit: Commit,
    folder: PathBuf,
}

impl Commit {
    pub fn short_id(&self) -> String {
        self.id.chars().take(7).collect()
    }
}

impl WorkingTree {
    /// `None` if the file is in no repository, or in one with no commit.
    pub async fn around(file: &Path) -> Result<Option<Self>> {
        // A pipe has no folder.
        let Some(folder) = file
            .canonicalize()
            .ok()
            .and_then(|it| Some(it.parent()?.to_owned()))
        else {
            return Ok(None);
        };
        if !folder.ancestors().any(|it| it.join(".git").exists()) {
            return Ok(None);
        }
        Ok(find(&folder, "HEAD")
            .await?
            .map(|commit| Self { commit, folder }))
    }

    pub async fn is_dirty(&self) -> Result<bool> {
        Ok(!run(&self.folder, None, &["status", "--porcelain"])
            .await?
            .is_empty())
    }

    /// Whether it is an ancestor of `other`. Where the clone lacks the commits that would tell, their times do.
    pub async fn is_older_than(&self, other: &Commit) -> Result<bool> {
        let (own, folder) = (&self.commit, &self.folder);
        let is_earlier = own.time < other.time;
        // The id comes from the cluster.
        ensure!(
            other.id.chars().all(|it| it.is_ascii_hexdigit()),
            "`{}` is not a commit",
            other.id
        );
        if own.id == other.id || find(folder, &other.id).await?.is_none() {
            return Ok(is_earlier);
        }
        let is_ancestor = async |earlier: &Commit, later: &Commit| {
            let range = format!("{}..{}", later.id, earlier.id);
            run(folder, None, &["rev-list", "-1", &range, "--"])
                .await
                .map(|it| it.is_empty())
        };
        let shallow = run(folder, None, &["rev-parse", "--is-shallow-repository"]);
        let (is_behind, is_ahead, shallow) =
            tokio::try_join!(is_ancestor(own, other), is_ancestor(other, own), shallow)?;
        Ok(is_behind || (!is_ahead && shallow.trim_ascii() == b"true" && is_earlier))
    }
}

async fn find(folder: &Path, revision: &str) -> Result<Option<Commit>> {
    let line = run(
        folder,
        None,
        &[
            "rev-list",
            "-1",
            "--timestamp",
            "--ignore-missing",
            revision,
            "--",
        ],
    )
    .await?;
    let Some((seconds, id)) = str::from_utf8(&line)?.trim().split_once(' ') else {
        return Ok(None);
    };
    Ok(Some(Commit {
        id: id.into(),
        time: Timestamp::from_second(seconds.parse()?)?,
    }))
}

/// Returns its stdout. With an `index`, the repository's own is left alone.
pub async fn run(folder: &Path, index: Option<&Path>, args: &[&str]) -> Result<Vec<u8>> {
    let mut command = tokio::process::Command::from(command(folder));
    stdout_of(
        command
            .args(args)
            .envs(index.map(|it| ("GIT_INDEX_FILE", it)))
            .output()
            .await,
    )
}

pub fn command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(folder)
        .args(["--no-optional-locks", "-c", "core.splitIndex=false"])
        .stdin(Stdio::null());
    command
}

pub fn stdout_of(output: io::Result<Output>) -> Result<Vec<u8>> {
    let output = output.context("cannot run git")?;
    ensure!(
        output.status.success(),
        "git: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(output.stdout)
}
