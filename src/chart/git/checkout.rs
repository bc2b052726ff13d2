//! The files of one commit. Only its pack is cached, so each run checks it and unpacks it anew.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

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
        if self.bundle.is_none() {
            self.git_address(source)?;
        }
        let unpacked = self
            .temporary
            .folder_of(CacheEntry::Checkout(commit), |to| {
                let pack = self.pack(source, commit)?;
                match unpack(&pack, commit, to) {
                    // As with an archive, what is damaged in the cache is fetched again.
                    Err(_) if self.bundle.is_none() => {
                        fs::remove_file(pack)?;
                        unpack(&self.pack(source, commit)?, commit, to)
                    }
                    result => result,
                }
            });
        let root = unpacked?.canonicalize()?;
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
}

/// Git works out each object's id anew, so a pack cannot pass off other files as the commit's.
fn unpack(pack: &Path, commit: &CommitId, to: &Path) -> Result<()> {
    let bench = Workbench::for_commit(Some(commit))?;
    // The bytes that were committed, whatever `.gitattributes` and the user's settings would make of them.
    fs::create_dir(bench.path().join("info"))?;
    fs::write(
        bench.path().join("info/attributes"),
        "* -text -ident -filter -working-tree-encoding\n",
    )?;
    let (mut index, mut write) = (bench.git(), bench.git());
    index
        .args(["index-pack", "--stdin"])
        .stdin(File::open(pack)?);
    write
        .args(["read-tree", "--reset", "-u", &commit.0])
        .env("GIT_WORK_TREE", to);
    for mut command in [index, write] {
        git::stdout_of(command.output())
            .with_context(|| format!("{} does not hold the commit {commit}", pack.display()))?;
    }
    note_pointers(&to.canonicalize()?)
}

/// To take one for its content would lose files without a word.
fn note_pointers(root: &Path) -> Result<()> {
    const LFS: &[u8] = b"version https://git-lfs.github.com/spec/v1\noid ";
    for entry in WalkDir::new(root).min_depth(1) {
        let entry = entry?;
        let (kind, path) = (entry.file_type(), entry.path());
        // Git has no other empty folders.
        if kind.is_dir() && path.read_dir()?.next().is_none() {
            confine::add_pointer(
                path.into(),
                "a submodule, which bctl does not fetch; name its own repository in `git`",
            );
        } else if kind.is_file()
            && entry.metadata()?.len() < 200
            && fs::read(path)?.starts_with(LFS)
        {
            confine::add_pointer(
                path.into(),
                "in Git LFS, which bctl does not fetch; commit the file itself, or list it in .helmignore",
            );
        }
    }
    Ok(())
}
