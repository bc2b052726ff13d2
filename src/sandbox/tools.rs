//! Programs at pinned versions, installed from conda-forge into the user's cache.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::error::Diagnostic;

const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];
const KUBERNETES: &str = "1.34.3";

/// A program, and the conda-forge package that has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tool {
    /// The name of the executable.
    pub program: &'static str,
    /// The package that holds it.
    pub package: &'static str,
    /// The package's exact version.
    pub version: &'static str,
}

impl Tool {
    /// The API server's store.
    pub const ETCD: Self = Self::new("etcd", "etcd", "3.4.16");
    /// The Kubernetes API server.
    pub const API_SERVER: Self = Self::new("kube-apiserver", "kubernetes-server", KUBERNETES);
    /// Kubernetes' built-in controllers.
    pub const CONTROLLERS: Self =
        Self::new("kube-controller-manager", "kubernetes-server", KUBERNETES);
    /// The kubectl that matches the API server.
    pub const KUBECTL: Self = Self::new("kubectl", "kubernetes-client", KUBERNETES);
    /// The Helm that the sandbox uses when there is none on `PATH`.
    pub const HELM_4: Self = Self::new("helm", "kubernetes-helm", "4.2.0");

    /// Names `program` in `package` at `version`.
    pub const fn new(program: &'static str, package: &'static str, version: &'static str) -> Self {
        Self {
            program,
            package,
            version,
        }
    }

    /// The program on `PATH` if there is one, and otherwise the pinned one.
    pub fn find(self) -> Result<PathBuf> {
        match which::which(self.program) {
            Ok(path) => Ok(std::path::absolute(path)?),
            Err(_) => self.pinned(),
        }
    }

    /// The pinned version, which is installed on first use. Safe to call from many processes.
    pub fn pinned(self) -> Result<PathBuf> {
        let tools = super::cache_folder("BCTL_TOOLS_DIR", "tools")?;
        let prefix = tools.join(format!("{}-{}", self.package, self.version));
        // A conda prefix cannot be moved into place, so a marker tells whole from interrupted.
        let complete = prefix.join(".complete");
        if !complete.exists() {
            // One lock for all packages, since the installer has one download cache.
            let _turn = super::state::lock(&tools.join("install.lock"))?;
            if !complete.exists() {
                self.install(&prefix)?;
                fs::write(complete, "")?;
            }
        }
        Ok(prefix.join("bin").join(self.program))
    }

    fn install(self, prefix: &Path) -> Result<()> {
        let Self {
            program,
            package,
            version,
        } = self;
        let Some(installer) = INSTALLERS.iter().find_map(|name| which::which(name).ok()) else {
            bail!(Diagnostic::new(format!("`{program}` is not on PATH, and there is no micromamba, mamba or conda to install it with")).hint(format!("get micromamba (`brew install micromamba`, or see \
                 https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html), \
                 or put `{program}` on PATH yourself")));
        };
        let _ = writeln!(
            std::io::stderr(),
            "installing {package} {version} from conda-forge"
        );
        if prefix.exists() {
            fs::remove_dir_all(prefix)?;
        }
        // These are self-contained Go programs; their dependencies would only add other programs.
        let output = Command::new(&installer)
            .args(["create", "--yes", "--quiet", "--no-deps"])
            .args([
                "--override-channels",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(prefix)
            .arg(format!("{package}=={version}"))
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot run {}", installer.display()))?;
        ensure!(
            output.status.success() && prefix.join("bin").join(program).exists(),
            Diagnostic::new(format!(
                "{} could not install {package} {version}:\n{}",
                installer.display(),
                String::from_utf8_lossy(&output.stderr).trim_end()
            ))
            .hint(format!("put `{program}` on PATH yourself"))
        );
        Ok(())
    }
}
