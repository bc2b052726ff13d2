//! Cleans up after a run, even one that is killed.

use std::convert::Infallible;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

/// The watchdog removes the folder and kills its process group when its stdin closes, as it does when bctl ends.
/// A line with a number has it do so in that many seconds, unless another line comes first.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM TTIN TTOU
end() { command -p rm -rf -- "$1"; kill -s KILL 0; }
timer=
while read -r seconds; do
    [ -z "$timer" ] || kill -s KILL "$timer"
    timer=
    [ -z "$seconds" ] || { { command -p sleep "$seconds"; end "$1"; } & timer=$!; }
done
end "$1"
"#;
const HEARTBEAT: Duration = Duration::from_secs(2);
/// The lock of a run that stands still, as after SIGSTOP, lapses no sooner than 13 s after it stopped.
const SILENCE_SECONDS: &str = "11";

/// A private folder, and a process group for children that must not outlive bctl.
#[derive(Debug)]
pub struct Scratch {
    folder: TempDir,
    watchdog: Child,
    /// How many of its processes are changing a cluster.
    writers: AtomicUsize,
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
        Ok(Self {
            folder,
            watchdog,
            writers: AtomicUsize::new(0),
        })
    }

    /// For as long as this is polled, the group is killed if bctl stands still, since it could write without the lock.
    pub async fn heartbeat(&self) -> Infallible {
        struct Writer<'a>(&'a Scratch);
        impl Drop for Writer<'_> {
            fn drop(&mut self) {
                if self.0.writers.fetch_sub(1, Ordering::Relaxed) == 1 {
                    self.0.tell("");
                }
            }
        }
        self.writers.fetch_add(1, Ordering::Relaxed);
        let _writer = Writer(self);
        loop {
            self.tell(SILENCE_SECONDS);
            tokio::time::sleep(HEARTBEAT).await;
        }
    }

    fn tell(&self, seconds: &str) {
        if let Some(mut stdin) = self.watchdog.stdin.as_ref() {
            // It fails once the watchdog has killed the group, and then Helm's end is the error.
            let _ = stdin.write_all(format!("{seconds}\n").as_bytes());
        }
    }

    /// Asks the group to end. The watchdog takes no notice.
    pub fn terminate(&self) {
        // It can only fail if they have all ended.
        let _ = kill_process_group(Pid::from_child(&self.watchdog), Signal::TERM);
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The group is not the terminal's, so Ctrl-C reaches bctl alone, which decides how Helm stops.
    pub fn process_group(&self) -> i32 {
        self.watchdog.id().cast_signed()
    }
}

/// Does not leave it to the watchdog, so that the group is gone at once and a long run gathers no zombies.
impl Drop for Scratch {
    fn drop(&mut self) {
        if kill_process_group(Pid::from_child(&self.watchdog), Signal::KILL).is_ok() {
            // Its status can only say that it was killed.
            let _ = self.watchdog.wait();
        }
    }
}
