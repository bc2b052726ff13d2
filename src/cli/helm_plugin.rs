use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::Global;
use crate::helm::plugin;

/// Let plain Helm 4 use `bctl post-render`, with Helm 3's command line
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  bctl helm-plugin install
  helm upgrade --install web ./chart --post-renderer bctl \\
    --post-renderer-args post-render --post-renderer-args --file=patches.yaml")]
pub struct HelmPluginArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Add the plugin `bctl` to Helm 4's plugins. Helm 3 needs none
    #[command(after_help = "Example:\n  bctl helm-plugin install")]
    Install,
    /// Remove that plugin
    #[command(after_help = "Example:\n  bctl helm-plugin uninstall")]
    Uninstall,
}

pub async fn run(args: HelmPluginArgs, global: &Global) -> Result<ExitCode> {
    let outcome = match args.action {
        // Helm 3 loads no plugins at all from a folder that has one of Helm 4's.
        Action::Install
            if !global
                .environment()
                .helm()
                .await?
                .version()
                .await?
                .needs_plugin() =>
        {
            "Helm 3 needs no plugin: `--post-renderer bctl` finds bctl on PATH".to_owned()
        }
        Action::Install => format!(
            "installed the Helm plugin in {}",
            plugin::install(&lasting_path()?)?.display()
        ),
        Action::Uninstall => match plugin::uninstall()? {
            Some(folder) => format!("removed {}", folder.display()),
            None => "the Helm plugin is not installed".to_owned(),
        },
    };
    writeln!(io::stdout(), "{outcome}")?;
    Ok(ExitCode::SUCCESS)
}

/// This program, by its name on PATH if it has one: a package manager's link outlasts an upgrade.
fn lasting_path() -> Result<PathBuf> {
    let program = env::current_exe()
        .and_then(|path| path.canonicalize())
        .context("cannot find bctl's own program")?;
    let on_path = which::which("bctl")
        .ok()
        .filter(|found| found.canonicalize().is_ok_and(|real| real == program));
    Ok(on_path.unwrap_or(program))
}
