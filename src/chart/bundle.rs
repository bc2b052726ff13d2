//! A folder with all that a blueprint downloads, for a machine that reaches no repository.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::cache::{Blob, Cache, CacheEntry};
use super::git::{CommitId, GitRef};
use super::remote::{Remote, Resolved};
use super::{Lock, Store};
use crate::error::Diagnostic;

const FORMAT: u64 = 1;
const MARKER: &str = "bundle.json";
const FILES: &str = "files";
const LOCK: &str = "blueprint.lock";
const IMAGES: &str = "images.txt";

#[derive(Debug, Clone)]
pub struct Bundle {
    folder: PathBuf,
    pub files: Cache,
    pub lock: Lock,
}

impl Bundle {
    pub fn open(folder: &Path) -> Result<Self> {
        let no_bundle = || {
            Diagnostic::new(format!("{} is not a bundle", folder.display()))
                .hint("make one with `bctl bundle DIR`")
        };
        let marker = fs::read(folder.join(MARKER))
            .ok()
            .and_then(|it| serde_json::from_slice::<Value>(&it).ok())
            .ok_or_else(no_bundle)?;
        ensure!(
            marker["format"] == FORMAT,
            Diagnostic::new(format!("{} was written by a newer bctl", folder.display()))
                .hint("upgrade bctl")
        );
        let lock = Lock::beside(&folder.join(LOCK))?
            .ok_or_else(no_bundle)?
            .of_bundle();
        Ok(Self {
            folder: folder.into(),
            files: Cache::fixed(std::path::absolute(folder.join(FILES))?),
            lock,
        })
    }

    pub fn blob(&self, remote: &Remote, resolved: &Resolved) -> Result<Blob, Diagnostic> {
        let digest = resolved.digest.ok_or_else(|| self.lacks(remote))?;
        self.files
            .blob(digest)
            .ok_or_else(|| match self.files.find(CacheEntry::Blob(digest)) {
                Some(file) => Diagnostic::new(format!(
                    "{} is not {remote}: its digest is not the locked {digest}",
                    file.display()
                ))
                .hint("copy the bundle again"),
                None => self.lacks(remote),
            })
    }

    pub fn lacks(&self, what: impl Display) -> Diagnostic {
        let fault = Diagnostic::new(format!(
            "the bundle {} does not have {what}",
            self.folder.display()
        ));
        fault.hint("nothing else is read with --bundle; make it again from this blueprint with `bctl bundle`")
    }
}

impl Store {
    /// Writes all that its lock names, the `commits`, and the signatures that have been checked. Returns how many
    /// downloads that is.
    pub async fn write_bundle(
        &self,
        folder: &Path,
        commits: &[(GitRef, CommitId)],
        images: Option<&str>,
    ) -> Result<usize> {
        let lock = self.supply.lock.as_ref().context("a bundle needs a lock")?;
        let mut wanted = Vec::new();
        for digest in lock.digests() {
            let blob = self
                .supply
                .cache
                .blob(digest)
                .context("a download has left the cache")?;
            wanted.push(blob.path);
        }
        for (source, commit) in commits {
            wanted.push(self.supply.pack(source, commit)?);
        }
        wanted.sort();
        wanted.dedup();
        let downloads = wanted.len();
        wanted.extend(self.signatures.take());
        let write = || {
            clear(folder)?;
            fs::create_dir_all(folder.join(FILES))?;
            // First, so that one which was cut short can be replaced. It has no lock, and so does not open.
            fs::write(
                folder.join(MARKER),
                format!("{}\n", json!({"format": FORMAT})),
            )?;
            for file in wanted {
                // Not a copy, which would keep the cache's private permissions.
                fs::write(
                    folder
                        .join(FILES)
                        .join(file.file_name().unwrap_or_default()),
                    fs::read(&file)?,
                )?;
            }
            images
                .map(|it| fs::write(folder.join(IMAGES), it))
                .transpose()?;
            anyhow::Ok(fs::write(folder.join(LOCK), lock.to_text()?)?)
        };
        write().with_context(|| format!("cannot write the bundle {}", folder.display()))?;
        Ok(downloads)
    }
}

/// Takes away an earlier bundle, and refuses a folder that has anything else.
fn clear(folder: &Path) -> Result<()> {
    if !folder.exists() {
        return Ok(());
    }
    let is_free = folder.join(MARKER).exists() || folder.read_dir()?.next().is_none();
    ensure!(
        is_free,
        Diagnostic::new("it is neither empty nor a bundle").hint("name a new folder")
    );
    for path in [LOCK, IMAGES, FILES]
        .map(|it| folder.join(it))
        .iter()
        .filter(|it| it.exists())
    {
        if path.is_dir() {
            fs::remove_dir_all(path)?
        } else {
            fs::remove_file(path)?
        }
    }
    Ok(())
}
