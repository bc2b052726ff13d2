//! Runs Helm with bctl as its post-renderer.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::io::Errno;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::process::Command;

use super::process::Invocation;
use super::{Helm, plugin};

const POLL: Duration = Duration::from_millis(4);

/// Where the post-renderer of a job leaves its error, since Helm 4 drops its stderr.
pub fn error_file(job: &Path) -> PathBuf {
    job.with_added_extension("error")
}

impl Helm {
    /// Returns the API server's warnings. The job holds secrets, so it goes through a named pipe and not a file.
    pub(super) async fn run_post_rendered(
        &self,
        mut call: Invocation<'_>,
        job: &str,
    ) -> Result<Vec<String>> {
        let pipe = self
            .scratch()?
            .join(format!("job-{:016x}", fastrand::u64(..)));
        let mut make = Command::new("/bin/sh");
        let made = make
            .args(["-c", r#"command -p mkfifo "$0""#])
            .arg(&pipe)
            .status()
            .await?;
        ensure!(made.success(), "cannot make the pipe {}", pipe.display());
        let bctl = env::current_exe().context("cannot find bctl's own program")?;
        if self.version().await?.needs_plugin() {
            call.env
                .push(("HELM_PLUGINS", self.plugins().await?.into()));
            call.env.push((plugin::EXE_VARIABLE, bctl.into()));
            call.flag("post-renderer", plugin::NAME);
        } else {
            call.flag("post-renderer", bctl);
        }
        call.flag("post-renderer-args", "post-render")
            .flag("post-renderer-args", format!("--job={}", pipe.display()));
        let result = tokio::select! {
            result = call.run_for_warnings(self) => result,
            Err(error) = feed(&pipe, job) => Err(error.context("cannot reach the post-renderer")),
        };
        result.map_err(|failure| {
            fs::read_to_string(error_file(&pipe)).map_or(failure, |said| anyhow!(said))
        })
    }

    async fn plugins(&self) -> Result<&PathBuf> {
        let write = || async {
            let folder = self.scratch()?.join("plugins");
            plugin::write(&folder)?;
            Ok(folder)
        };
        self.shared.plugins.get_or_try_init(write).await
    }
}

async fn feed(path: &Path, job: &str) -> Result<Infallible> {
    let mut sender = loop {
        match pipe::OpenOptions::new().open_sender(path) {
            // Nobody reads yet.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::NXIO) => {
                tokio::time::sleep(POLL).await
            }
            opened => break opened?,
        }
    };
    // A second reader would wait for ever.
    fs::remove_file(path)?;
    sender.write_all(job.as_bytes()).await?;
    drop(sender);
    std::future::pending().await
}
