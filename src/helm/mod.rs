//! The only place that starts Helm or knows how Helm 3 and 4 differ.

mod commands;
mod discovery;
mod error;
pub mod home;
pub mod plugin;
mod post_renderer;
mod process;
mod requests;
mod version;
mod warnings;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
pub use commands::{Capabilities, Deploy, HelmFlags, Package, Verb};
pub use error::HelmError;
pub use post_renderer::error_file;
pub use process::withhold_overrides;
pub use requests::RequestLog;
use tokio::sync::OnceCell;
pub use version::HelmVersion;

use self::process::Invocation;
use crate::error::Diagnostic;
use crate::redact::Secrets;
use crate::scratch::Scratch;

/// A handle on the Helm program. Nothing is looked up or started until it is needed.
#[derive(Debug, Clone)]
pub struct Helm {
    shared: Arc<Shared>,
    target: KubeTarget,
    echo: Option<fn(&str)>,
    secrets: Secrets,
}

#[derive(Debug, Clone, Default)]
pub struct KubeTarget {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

#[derive(Debug, Default)]
struct Shared {
    requested: Option<PathBuf>,
    program: OnceLock<PathBuf>,
    version: OnceCell<HelmVersion>,
    scratch: OnceLock<Scratch>,
    plugins: OnceCell<PathBuf>,
}

impl Helm {
    pub fn new(program: Option<PathBuf>, secrets: &Secrets) -> Self {
        Self {
            shared: Arc::new(Shared {
                requested: program,
                ..Shared::default()
            }),
            target: KubeTarget::default(),
            echo: None,
            secrets: secrets.clone(),
        }
    }

    pub fn aimed_at(&self, target: KubeTarget) -> Self {
        Self {
            target,
            ..self.clone()
        }
    }

    /// Has `echo` show each command line. Command lines hold no values.
    pub fn echoing(self, echo: Option<fn(&str)>) -> Self {
        Self { echo, ..self }
    }

    /// What must not be echoed, or stand in an address among Helm's arguments.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Finds the program without starting it.
    pub fn program(&self) -> Result<&Path> {
        if let Some(found) = self.shared.program.get() {
            return Ok(found);
        }
        let requested = self.shared.requested.as_deref();
        let name = requested.unwrap_or(Path::new("helm"));
        let found = which::which(name).map_err(|_| {
            anyhow!(Diagnostic::new(format!("Helm was not found: there is no program `{}`", name.display())).hint("install Helm 3.14 or later (https://helm.sh/docs/intro/install/), or name it with --helm PATH"))
        })?;
        Ok(self.shared.program.get_or_init(|| found))
    }

    pub async fn version(&self) -> Result<HelmVersion> {
        let ask = || async { HelmVersion::parse(&self.run(["version", "--short"]).await?) };
        self.shared.version.get_or_try_init(ask).await.copied()
    }

    /// Runs Helm and returns its stdout.
    pub async fn run(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        Invocation::new(args).run(self).await
    }

    /// Runs Helm with `folder` as its cache of indexes, and the `repositories.yaml` in it as its list.
    pub async fn run_with_repositories(
        &self,
        folder: &Path,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<String> {
        let mut call = Invocation::new(args);
        call.flag("repository-config", folder.join("repositories.yaml"))
            .flag("repository-cache", folder);
        call.run(self).await
    }

    /// A private folder that is removed when bctl ends, however it ends.
    pub fn scratch(&self) -> Result<&Path> {
        Ok(self.guarded()?.path())
    }

    fn guarded(&self) -> Result<&Scratch> {
        if let Some(scratch) = self.shared.scratch.get() {
            return Ok(scratch);
        }
        let scratch = Scratch::new()?;
        Ok(self.shared.scratch.get_or_init(|| scratch))
    }
}
