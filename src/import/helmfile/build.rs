//! Runs `helmfile build`.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::error::{Diagnostic, Source};

/// What helmfile printed for one environment. A plain build names the values and secrets files, and one with
/// `--embed-values` has the rendered templates.
pub struct Build {
    pub environment: Option<String>,
    pub outputs: Vec<Arc<Source>>,
}

impl Build {
    pub fn run(file: &Path, environment: &str) -> Result<Self> {
        let output_of = |flags: &[&str]| {
            let output = Command::new("helmfile")
                .arg("--file")
                .arg(file)
                .args(["--environment", environment, "build"])
                .args(flags)
                .env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true")
                .stdin(Stdio::null())
                .output()
                .map_err(|error| {
                    Diagnostic::new(format!("cannot run `helmfile`: {error}"))
                        .hint("put it on PATH")
                })?;
            // It prints each file as it gets to it, so a failed build looks like a whole one.
            if !output.status.success() {
                let reason = String::from_utf8_lossy(&output.stderr);
                bail!(
                    "helmfile cannot build the environment `{environment}`:\n{}",
                    reason.trim()
                );
            }
            let text =
                String::from_utf8(output.stdout).context("helmfile's output is not UTF-8 text")?;
            Ok(Source::secret(
                format!("helmfile's build of `{environment}`"),
                text,
            ))
        };
        Ok(Self {
            environment: Some(environment.to_owned()),
            outputs: vec![output_of(&[])?, output_of(&["--embed-values"])?],
        })
    }
}
