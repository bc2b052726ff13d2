use std::env;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use crate::error::Diagnostic;
use crate::sandbox::{self, Tool};

/// Manage a throwaway local control plane
///
/// It is a real etcd, API server and controller manager, with a stand-in node that marks pods
/// ready. No container runs. `--sandbox` on any command starts it and uses it.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  bctl sandbox up\n  eval \"$(bctl sandbox env)\"\n  kubectl get namespaces\n  bctl sandbox down"
)]
pub struct SandboxArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Start the sandbox, unless it is running
    #[command(after_help = "Example:\n  bctl sandbox up")]
    Up,
    /// Stop the sandbox and delete all that it holds
    #[command(after_help = "Example:\n  bctl sandbox down")]
    Down,
    /// Print the shell commands that point kubectl and helm at the sandbox
    #[command(after_help = "Example:\n  eval \"$(bctl sandbox env)\"")]
    Env,
    /// Be the sandbox's background process
    #[command(hide = true)]
    Serve,
}

pub async fn run(args: SandboxArgs, global: &Global) -> Result<ExitCode> {
    let tell = |news: &str| {
        if !global.quiet {
            crate::report::notice(news);
        }
    };
    match args.action {
        Action::Up => {
            sandbox::up().await?;
            tell(&format!("The sandbox is up. {}", sandbox::CAVEAT));
            tell("For kubectl and helm, run: eval \"$(bctl sandbox env)\"");
        }
        Action::Down if sandbox::down().await? => tell("The sandbox is gone."),
        Action::Down => tell("No sandbox is running."),
        Action::Env => print_env()?,
        Action::Serve => sandbox::serve().await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_env() -> Result<()> {
    let sandbox = sandbox::running()?.ok_or_else(|| {
        Diagnostic::new("no sandbox is running").hint("`bctl sandbox up` starts one")
    })?;
    let mut lines = vec![format!(
        "export KUBECONFIG={}",
        quoted(sandbox.kubeconfig())
    )];
    // Helm prefers these to the kubeconfig, so they would lead it to another cluster.
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let overriding = names.filter(|name| name.starts_with("HELM_KUBE"));
    lines.extend(overriding.map(|name| format!("unset {}", quoted(name))));
    for tool in [Tool::KUBECTL, Tool::HELM_4] {
        if which::which(tool.program).is_err()
            && let Some(folder) = tool.pinned()?.parent()
        {
            lines.push(format!("export PATH={}:\"$PATH\"", quoted(folder)));
        }
    }
    Ok(writeln!(io::stdout(), "{}", lines.join("\n"))?)
}

fn quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    format!("'{}'", word.replace('\'', r"'\''"))
}
