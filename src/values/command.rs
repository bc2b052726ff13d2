//! Takes a program's output as a secret source.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tokio::process::Command;
use tokio::sync::Semaphore;

use super::Input;
use crate::error::Diagnostic;

/// Secret stores limit requests, and their programs are large.
static AT_ONCE: Semaphore = Semaphore::const_new(8);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourceCommand {
    pub program: String,
    pub args: Vec<String>,
    /// Where it runs. It is absolute.
    pub folder: PathBuf,
}

impl SourceCommand {
    /// Messages name neither its arguments nor its stdout, since either may be secret.
    pub async fn output(&self, timeout: Duration) -> Result<Input> {
        let (
            Self {
                program,
                args,
                folder,
            },
            _turn,
        ) = (self, AT_ONCE.acquire().await?);
        let mut command = Command::new(if program.contains('/') {
            folder.join(program)
        } else {
            program.into()
        });
        command
            .args(args)
            .current_dir(folder)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let Ok(output) = tokio::time::timeout(timeout, command.output()).await else {
            let fault = Diagnostic::new(format!(
                "`{program}` did not end within {}",
                humantime::format_duration(timeout)
            ));
            bail!(
                fault.hint(
                    "sign in first if it waits for that, or give the item a longer `timeout`"
                )
            );
        };
        let output = output.map_err(|error| {
            Diagnostic::new(format!("cannot run `{program}`: {error}")).hint(
                "`command` is a list, as in `[vault, kv, get, secret/app]`, and gets no shell",
            )
        })?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            Diagnostic::new(format!("`{program}` ended with {}\n{said}", output.status).trim_end())
        );
        ensure!(
            !output.stdout.trim_ascii().is_empty(),
            Diagnostic::new(format!("`{program}` printed nothing\n{said}").trim_end())
        );
        // Programs end their output with a line break, which is no part of a password.
        let text = [&b"\r\n"[..], b"\n"]
            .iter()
            .find_map(|end| output.stdout.strip_suffix(*end))
            .unwrap_or(&output.stdout);
        Input::secret(&format!("the output of `{program}`"), text.to_vec())
    }
}
