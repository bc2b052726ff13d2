//! Cleans up after a run, even one that is killed.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// The watchdog's stdin closes when bctl ends. It then removes the folder and kills its process group.
const WATCHDOG: &str =
    r#"trap '' HUP INT TERM; read -r _; command -p rm -rf -- "$1"; kill -s KILL 0"#;

/// A private folder, and a process group for children that must not outlive bctl.
#[derive(Debug)]
pub struct Scratch {
    folder: TempDir,
    watchdog: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("bctl-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()
            .context("cannot create a temporary folder")?;
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "bctl-watchdog"])
            .arg(folder.path())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start /bin/sh")?;
        Ok(Self { folder, watchdog })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The group is not the terminal's, so Ctrl-C reaches bctl alone, which decides how Helm stops.
    pub fn process_group(&self) -> i32 {
        self.watchdog.id().cast_signed()
    }
}
