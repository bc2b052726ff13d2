//! Downloads kept between runs.
//!
//! Every entry appears whole, by a rename, so runs share the folder with no lock. Whatever is
//! missing or damaged is downloaded again.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};
use std::{env, io};

use anyhow::{Result, anyhow};
use etcetera::BaseStrategy;
use tempfile::{NamedTempFile, TempDir};

use super::digest::ContentDigest;
use super::git::CommitId;
use crate::error::Diagnostic;

const FOLDER_VARIABLE: &str = "BCTL_CACHE_DIR";
/// An entry's time of modification is that of its last use.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// A file in the cache, whose content has been checked against its digest.
#[derive(Debug)]
pub struct Blob {
    pub path: PathBuf,
    pub digest: ContentDigest,
    pub bytes: Vec<u8>,
}

/// The body of an earlier response, and the ETag that revalidates it.
pub struct Response {
    pub etag: String,
    pub body: Vec<u8>,
}

/// Bundles have these names too, so they stay as they are.
#[derive(Clone, Copy)]
pub enum CacheEntry<'a> {
    Blob(ContentDigest),
    /// By a chart's identity.
    Version(&'a str),
    /// By its URL.
    Response(&'a str),
    /// These two go by a digest of the archive and its address.
    Provenance(ContentDigest),
    Cosign(ContentDigest),
    Pack(&'a CommitId),
    Checkout(&'a CommitId),
}

/// The default one lasts only for the run.
#[derive(Debug, Clone, Default)]
pub struct Cache(Arc<Place>);

#[derive(Debug, Default)]
struct Place {
    is_the_users: bool,
    /// Made on first use.
    folder: OnceLock<Result<Folder, Diagnostic>>,
}

#[derive(Debug)]
enum Folder {
    Pruned(PathBuf),
    /// It is only read.
    Fixed(PathBuf),
    Temporary(TempDir),
}

impl CacheEntry<'_> {
    fn name(self) -> String {
        match self {
            Self::Blob(digest) => format!("sha256-{}", digest.hex()),
            Self::Version(identity) => format!("version-{}", ContentDigest::of(identity).hex()),
            Self::Response(url) => format!("response-{}", ContentDigest::of(url).hex()),
            Self::Provenance(digest) => format!("provenance-{}", digest.hex()),
            Self::Cosign(digest) => format!("cosign-{}", digest.hex()),
            Self::Pack(commit) => format!("git-{commit}.pack"),
            Self::Checkout(commit) => format!("git-{commit}"),
        }
    }
}

impl Cache {
    /// The folder that the environment names.
    pub fn locate() -> Self {
        Self(Arc::new(Place {
            is_the_users: true,
            folder: OnceLock::new(),
        }))
    }

    pub fn fixed(folder: PathBuf) -> Self {
        Self(Arc::new(Place {
            is_the_users: false,
            folder: Ok(Folder::Fixed(folder)).into(),
        }))
    }

    /// Where it is, if it is there. That counts as a use.
    pub fn find(&self, entry: CacheEntry<'_>) -> Option<PathBuf> {
        let folder = self.folder().ok()?;
        let path = folder.path().join(entry.name());
        let file = File::open(&path).ok()?;
        if let Folder::Pruned(_) = folder {
            // A cache that cannot be written to cannot be pruned either.
            let _ = file.set_modified(SystemTime::now());
        }
        Some(path)
    }

    pub fn read(&self, entry: CacheEntry<'_>) -> Option<Vec<u8>> {
        fs::read(self.find(entry)?).ok()
    }

    pub fn blob(&self, digest: ContentDigest) -> Option<Blob> {
        let path = self.find(CacheEntry::Blob(digest))?;
        let bytes = fs::read(&path).ok()?;
        (ContentDigest::of(&bytes) == digest).then_some(Blob {
            path,
            digest,
            bytes,
        })
    }

    pub fn keep_blob(&self, bytes: Vec<u8>) -> Result<Blob> {
        let digest = ContentDigest::of(&bytes);
        Ok(Blob {
            path: self.keep(CacheEntry::Blob(digest), &[&bytes])?,
            digest,
            bytes,
        })
    }

    /// The digest that a chart's version had when it was last downloaded.
    pub fn digest_of(&self, identity: &str) -> Option<ContentDigest> {
        ContentDigest::parse(str::from_utf8(&self.read(CacheEntry::Version(identity))?).ok()?)
    }

    pub fn keep_digest_of(&self, identity: &str, digest: ContentDigest) -> Result<()> {
        self.keep(CacheEntry::Version(identity), &[digest.hex().as_bytes()])
            .map(drop)
    }

    pub fn response(&self, url: &str) -> Option<Response> {
        let stored = self.read(CacheEntry::Response(url))?;
        let mut parts = stored.splitn(3, |&byte| byte == b'\n');
        let (etag, length, body) = (parts.next()?, parts.next()?, parts.next()?);
        (length == body.len().to_string().as_bytes()).then(|| Response {
            etag: String::from_utf8_lossy(etag).into_owned(),
            body: body.to_vec(),
        })
    }

    pub fn keep_response(&self, url: &str, etag: &str, body: &[u8]) -> Result<()> {
        let head = format!("{etag}\n{}\n", body.len());
        self.keep(CacheEntry::Response(url), &[head.as_bytes(), body])
            .map(drop)
    }

    pub fn keep(&self, entry: CacheEntry<'_>, parts: &[&[u8]]) -> Result<PathBuf> {
        let folder = self.folder()?.path();
        self.write(entry, |file| {
            Ok(parts
                .iter()
                .try_for_each(|part| file.write_all(part))
                .map_err(|it| unwritable(folder, it))?)
        })
    }

    /// The file, which `fill` writes unless it is there.
    pub fn file_of(
        &self,
        entry: CacheEntry<'_>,
        fill: impl FnOnce(&mut NamedTempFile) -> Result<()>,
    ) -> Result<PathBuf> {
        self.find(entry).map_or_else(|| self.write(entry, fill), Ok)
    }

    /// The same for a folder, which no other run may share.
    pub fn folder_of(
        &self,
        entry: CacheEntry<'_>,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        if let Some(found) = self.find(entry) {
            return Ok(found);
        }
        let folder = self.folder()?.path();
        let path = folder.join(entry.name());
        fs::create_dir(&path).map_err(|it| unwritable(folder, it))?;
        if let Err(error) = fill(&path) {
            fs::remove_dir_all(&path)?;
            return Err(error);
        }
        Ok(path)
    }

    fn write(
        &self,
        entry: CacheEntry<'_>,
        fill: impl FnOnce(&mut NamedTempFile) -> Result<()>,
    ) -> Result<PathBuf> {
        let folder = self.folder()?.path();
        let (mut file, path) = (
            NamedTempFile::new_in(folder).map_err(|it| unwritable(folder, it))?,
            folder.join(entry.name()),
        );
        fill(&mut file)?;
        file.persist(&path)
            .map_err(|it| unwritable(folder, it.error))?;
        Ok(path)
    }

    fn folder(&self) -> Result<&Folder> {
        self.0
            .folder
            .get_or_init(|| self.0.make())
            .as_ref()
            .map_err(|fault| anyhow!(fault.clone()))
    }
}

impl Place {
    /// With no home folder to write to, as in a locked-down container, nothing is kept.
    fn make(&self) -> Result<Folder, Diagnostic> {
        // Private, as charts that needed a login are kept here.
        let create = |root: &Path| {
            let folder = path::absolute(root)?.join("charts");
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&folder)
                .map(|()| Folder::Pruned(folder))
        };
        if let Some(root) =
            env::var_os(FOLDER_VARIABLE).filter(|it| self.is_the_users && !it.is_empty())
        {
            return create(root.as_ref()).map_err(|it| unwritable(root.as_ref(), it));
        }
        let home = etcetera::choose_base_strategy()
            .ok()
            .filter(|_| self.is_the_users);
        let temporary = || {
            TempDir::with_prefix("bctl-cache-")
                .map(Folder::Temporary)
                .map_err(|it| unwritable(&env::temp_dir(), it))
        };
        home.and_then(|it| create(&it.cache_dir().join("bctl")).ok())
            .map_or_else(temporary, Ok)
    }
}

/// At the end of a run, so that all that it needed counts as used.
impl Drop for Place {
    fn drop(&mut self) {
        let Some(Ok(Folder::Pruned(folder))) = self.folder.get() else {
            return;
        };
        let is_unused = |it: &fs::DirEntry| {
            it.metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|used| used + KEPT_FOR < SystemTime::now())
        };
        for entry in folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter(is_unused)
        {
            // The next run tries again.
            let _ = fs::remove_file(entry.path());
        }
    }
}

impl Folder {
    fn path(&self) -> &Path {
        match self {
            Self::Pruned(path) | Self::Fixed(path) => path,
            Self::Temporary(folder) => folder.path(),
        }
    }
}

fn unwritable(folder: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot write to {}: {error}", folder.display())).hint(format!(
        "set {FOLDER_VARIABLE} to a folder that you can write to"
    ))
}
