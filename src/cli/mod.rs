//! One file per command: arguments in, one library call, a report out.

mod apply;
mod completions;
mod destroy;
mod graph;
mod helm_plugin;
mod images;
mod import;
mod init;
mod input;
mod lock;
mod outdated;
mod plan;
mod post_render;
mod sandbox;
mod schema;
mod status;
mod template;
mod validate;
mod values;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// Keeps a Kubernetes cluster's Helm addons equal to one file.
#[derive(Debug, Parser)]
#[command(name = "bctl", version, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

/// Flags that every command accepts.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The kubeconfig to use [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// Use the throwaway local control plane, and start it if need be
    #[arg(long, global = true, conflicts_with_all = ["kubeconfig", "context"])]
    sandbox: bool,
    /// The Helm program to run [default: helm on PATH]
    #[arg(long, global = true, value_name = "PATH", env = "BCTL_HELM")]
    helm: Option<PathBuf>,
    /// Show secret values instead of hiding them
    #[arg(long, global = true)]
    show_secrets: bool,
    /// Show more: whole diffs, unchanged addons and each Helm command
    #[arg(short, long, global = true)]
    verbose: bool,
    /// Show no progress
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Apply(apply::Args),
    Plan(plan::Args),
    Status(status::Args),
    Destroy(destroy::Args),
    Template(template::Args),
    Values(values::Args),
    Validate(validate::Args),
    PostRender(post_render::Args),
    HelmPlugin(helm_plugin::Args),
    Lock(lock::Args),
    Outdated(outdated::Args),
    Import(import::Args),
    Sandbox(sandbox::Args),
    Init(init::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    Graph(graph::Args),
    Images(images::Args),
}

/// Runs the command line. Any failure is status 1, so that 2 only ever means "changes".
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(u8::from(usage.use_stderr()));
        }
    };
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(anyhow::Error::from)
        .and_then(|runtime| runtime.block_on(run(cli)));
    match outcome {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(Cli { command, global }: Cli) -> anyhow::Result<ExitCode> {
    match command {
        Command::Apply(args) => apply::run(args, &global).await,
        Command::Plan(args) => plan::run(args, &global).await,
        Command::Status(args) => status::run(args, &global).await,
        Command::Destroy(args) => destroy::run(args, &global).await,
        Command::Template(args) => template::run(args, &global).await,
        Command::Values(args) => values::run(args, &global).await,
        Command::Validate(args) => validate::run(args, &global).await,
        Command::PostRender(args) => post_render::run(args, &global).await,
        Command::HelmPlugin(args) => helm_plugin::run(args, &global).await,
        Command::Lock(args) => lock::run(args, &global).await,
        Command::Outdated(args) => outdated::run(args, &global).await,
        Command::Import(args) => import::run(args, &global).await,
        Command::Sandbox(args) => sandbox::run(args, &global).await,
        Command::Init(args) => init::run(args, &global).await,
        Command::Schema(args) => schema::run(args, &global).await,
        Command::Completions(args) => completions::run(args, &global).await,
        Command::Graph(args) => graph::run(args, &global).await,
        Command::Images(args) => images::run(args, &global).await,
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
