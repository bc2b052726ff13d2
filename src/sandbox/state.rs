//! The sandbox's private folder, and how to tell whether anything still runs from it.
//!
//! No process id is ever trusted. Every process of a sandbox inherits one locked file, the
//! lifeline: the sandbox is alive exactly while that lock is held, which no reboot or crash can
//! fake, and it ends itself when the file is deleted.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The supervisor's own log.
pub const LOG: &str = "sandbox.log";
const LIFELINE: &str = "lifeline";

/// The folder that holds one sandbox's data, credentials and logs.
#[derive(Debug)]
pub struct StateDir {
    dir: PathBuf,
}

impl StateDir {
    /// Always a subfolder, so that `down` never deletes a folder that the user named.
    pub fn locate() -> Result<Self> {
        let dir = super::cache_folder("BCTL_SANDBOX_DIR", "sandbox")?.join("control-plane");
        Ok(Self { dir })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Appears only once the sandbox is ready.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join("kubeconfig")
    }

    /// Keeps every other `up` and `down` waiting until the result is dropped.
    pub fn take_turn(&self) -> Result<File> {
        lock(&self.dir.with_extension("lock"))
    }

    pub fn is_alive(&self) -> Result<bool> {
        match File::open(self.dir.join(LIFELINE)) {
            Ok(file) => Lifeline(file).is_held(),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", self.dir.display())),
        }
    }

    /// Makes the folder anew, and returns the locked lifeline for the supervisor to inherit.
    pub fn reset(&self) -> Result<File> {
        self.remove()?;
        DirBuilder::new().mode(0o700).create(&self.dir)?;
        lock(&self.dir.join(LIFELINE))
    }

    /// Tells the sandbox to end.
    pub fn cut_lifeline(&self) -> Result<Lifeline> {
        let path = self.dir.join(LIFELINE);
        let file = File::open(&path)?;
        fs::remove_file(path)?;
        Ok(Lifeline(file))
    }

    pub fn remove(&self) -> Result<()> {
        if self.dir.exists() {
            fs::remove_dir_all(&self.dir)
                .with_context(|| format!("cannot remove {}", self.dir.display()))?;
        }
        Ok(())
    }

    /// Writes a file that only this user can read, and that is never seen half written.
    pub fn write(&self, name: impl AsRef<Path>, text: &str) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(text.as_bytes())?;
        file.persist(self.dir.join(name))?;
        Ok(())
    }

    pub fn append_to(&self, name: &str) -> io::Result<File> {
        open_private(&self.dir.join(name))
    }

    /// The last lines of a log, for an error message.
    pub fn log_tail(&self, name: &str) -> String {
        let log = fs::read_to_string(self.dir.join(name)).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(10)..].join("\n")
    }
}

/// An open handle on the file whose lock shows that the sandbox is alive.
pub struct Lifeline(File);

impl Lifeline {
    /// The supervisor's handle, which it was given as stdin.
    pub fn inherited() -> Result<Self> {
        Ok(Self(io::stdin().as_fd().try_clone_to_owned()?.into()))
    }

    pub fn is_cut(&self) -> Result<bool> {
        Ok(self.0.metadata()?.nlink() == 0)
    }

    pub fn is_held(&self) -> Result<bool> {
        match self.0.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

/// Waits for an exclusive lock on `path`, which lasts until every copy of the handle is closed.
pub fn lock(path: &Path) -> Result<File> {
    let locked = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = open_private(path)?;
        file.lock()?;
        io::Result::Ok(file)
    };
    locked().with_context(|| format!("cannot lock {}", path.display()))
}

fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
}
