//! The Git repositories that Applications name. Only their files tell a chart from manifests.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use crate::chart::{GitPath, GitRef, Supply};
use crate::import::fields::TrackedFields;
use crate::import::paths::relative;

pub(super) struct Repositories<'a> {
    /// The blueprint's folder.
    home: &'a Path,
    supply: Supply,
    roots: RefCell<HashMap<GitRef, Result<PathBuf, String>>>,
}

impl<'a> Repositories<'a> {
    pub fn new(home: &'a Path) -> Self {
        Self {
            home,
            supply: Supply::default(),
            roots: RefCell::default(),
        }
    }

    /// A checkout of a source's `repoURL` at its `targetRevision`.
    pub fn root(&self, source: &TrackedFields) -> Result<PathBuf> {
        let wanted = GitPath::new(
            source.text("repoURL").unwrap_or_default(),
            git_ref(source),
            None,
        )?;
        let fetch = || {
            let commit = self.supply.commit(&wanted.source)?;
            self.supply.check_out(&wanted, &commit, false)
        };
        let mut roots = self.roots.borrow_mut();
        let root = roots
            .entry(wanted.source.clone())
            .or_insert_with(|| fetch().map_err(|error| format!("{error:#}")));
        root.clone().map_err(|why| anyhow!(why))
    }

    /// How the blueprint names a repository's file, if it will be saved in a checkout that has the same.
    pub fn local_copy(&self, path: &str, content: &[u8]) -> Option<String> {
        let mut candidates = self.home.ancestors().map(|it| it.join(path));
        let same = candidates.find(|it| std::fs::read(it).is_ok_and(|own| own == content))?;
        Some(relative(&same, self.home).display().to_string())
    }
}

/// `None` is the default branch.
pub(super) fn git_ref(source: &TrackedFields) -> Option<&str> {
    let name = source.text("targetRevision").filter(|it| *it != "HEAD")?;
    Some(
        name.trim_start_matches("refs/heads/")
            .trim_start_matches("refs/tags/"),
    )
}
