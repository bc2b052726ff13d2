//! The files of one commit, in the cache.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::remote::Workbench;
use super::{CommitId, GitPath, GitRef};
use crate::chart::Supply;
use crate::chart::cache::CacheEntry;
use crate::error::Diagnostic;
use crate::{confine, git};

impl Supply {
    /// The commit that this run takes: the ref itself, the locked one, or today's.
    pub fn commit(&self, source: &GitRef) -> Result<CommitId> {
        self.commit_offline(source)?
            .map_or_else(|| self.current_commit(source), Ok)
    }

    pub(in crate::chart) fn commit_offline(&self, source: &GitRef) -> Result<Option<CommitId>> {
        source
            .commit()
            .map(Ok)
            .or_else(|| Some(self.lock.as_ref()?.require_commit(source).cloned()))
            .transpose()
    }

    /// Where the file or folder is. Only what `is_trusted` may use what is on this machine.
    pub fn check_out(
        &self,
        wanted: &GitPath,
        commit: &CommitId,
        is_trusted: bool,
    ) -> Result<PathBuf> {
        let GitPath { source, path } = wanted;
        // What a bundle has is checked each time, and what the cache has must not make up for it.
        let root = match &self.bundle {
            Some(_) => self
                .temporary
                .folder_of(CacheEntry::Checkout(commit), |to| {
                    self.unpack(source, commit, to)
                }),
            None => self.cache.folder_of(CacheEntry::Checkout(commit), |to| {
                self.unpack(source, commit, to)
            }),
        };
        let root = root?.canonicalize()?;
        confine::add_checkout(&root, is_trusted);
        let found = root.join(path);
        confine::check(&found)?;
        ensure!(
            found.exists(),
            Diagnostic::new(format!("{source} has no `{path}`"))
                .hint("`path` starts at the root of the repository")
        );
        Ok(found)
    }

    /// The file that holds the commit as a pack.
    pub(in crate::chart) fn pack(&self, source: &GitRef, commit: &CommitId) -> Result<PathBuf> {
        match &self.bundle {
            Some(bundle) => Ok(bundle
                .files
                .find(CacheEntry::Pack(commit))
                .ok_or_else(|| bundle.lacks(source))?),
            None => self.cache.file_of(CacheEntry::Pack(commit), |file| {
                self.download_pack(source, commit, file.reopen()?)
            }),
        }
    }

    /// Git works out each object's id anew, so a pack cannot pass off other files as the commit's.
    fn unpack(&self, source: &GitRef, commit: &CommitId, to: &std::path::Path) -> Result<()> {
        let (pack, bench) = (
            self.pack(source, commit)?,
            Workbench::for_commit(Some(commit))?,
        );
        let unpack = || {
            git::stdout_of(
                bench
                    .git()
                    .args(["index-pack", "--stdin"])
                    .stdin(File::open(&pack)?)
                    .output(),
            )?;
            git::stdout_of(
                bench
                    .git()
                    .env("GIT_WORK_TREE", to)
                    .args(["read-tree", "--reset", "-u", &commit.0])
                    .output(),
            )
        };
        let unpacked = unpack()
            .with_context(|| format!("{} does not hold the commit {commit}", pack.display()));
        if unpacked.is_err() && self.bundle.is_none() {
            // The next run fetches it again.
            std::fs::remove_file(&pack)?;
        }
        unpacked.map(drop)
    }
}
