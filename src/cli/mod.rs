//! One file per command: arguments in, one library call, a report out.

mod apply;
mod bundle;
mod completions;
mod confirm;
mod destroy;
mod fleet;
mod global;
mod graph;
mod helm_plugin;
mod history;
mod images;
mod import;
mod incident;
mod init;
mod input;
mod lock;
mod outdated;
mod plan;
mod post_render;
mod purge;
mod review;
mod rollback;
mod sandbox;
mod schema;
mod signals;
mod status;
mod template;
mod validate;
mod values;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::global::Global;
use crate::engine::Intervention;
use crate::error::Diagnostics;

/// Keeps a Kubernetes cluster's Helm addons equal to one file.
#[derive(Debug, Parser)]
#[command(name = "bctl", version, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Apply(apply::ApplyArgs),
    Plan(plan::PlanArgs),
    Review(review::ReviewArgs),
    Status(status::StatusArgs),
    History(history::HistoryArgs),
    Destroy(destroy::DestroyArgs),
    Purge(purge::PurgeArgs),
    /// Have apply leave an addon alone until it is resumed
    #[command(after_help = "Example:\n  bctl suspend ingress --cluster prod")]
    Suspend(incident::IncidentArgs),
    /// Have apply look after a suspended addon again
    #[command(after_help = "Example:\n  bctl resume ingress --cluster prod")]
    Resume(incident::IncidentArgs),
    Rollback(rollback::RollbackArgs),
    /// Let go of an addon's release without uninstalling it
    #[command(after_help = "Example:\n  bctl disown ingress --cluster prod")]
    Disown(incident::IncidentArgs),
    Template(template::TemplateArgs),
    Values(values::ValuesArgs),
    Validate(validate::ValidateArgs),
    PostRender(post_render::PostRenderArgs),
    HelmPlugin(helm_plugin::HelmPluginArgs),
    Lock(lock::LockArgs),
    Outdated(outdated::OutdatedArgs),
    Bundle(bundle::BundleArgs),
    Import(import::ImportArgs),
    Sandbox(sandbox::SandboxArgs),
    Init(init::InitArgs),
    Schema(schema::SchemaArgs),
    Completions(completions::CompletionsArgs),
    Graph(graph::GraphArgs),
    Images(images::ImagesArgs),
}

/// Runs the command line. Any failure is status 1, so that 2 only ever means "changes".
pub fn main() -> ExitCode {
    completions::answer_if_asked();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(u8::from(usage.use_stderr()));
        }
    };
    raise_limit_on_files();
    let sanitizer = cli.global.sanitizer();
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(anyhow::Error::from)
        .and_then(|runtime| {
            let outcome = runtime.block_on(Box::pin(run(cli)));
            // An unanswered prompt would hold up an orderly shutdown.
            runtime.shutdown_background();
            outcome
        });
    match outcome {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            sanitizer.error(&Diagnostics::of(&error)).print();
            ExitCode::FAILURE
        }
    }
}

async fn run(Cli { command, global }: Cli) -> anyhow::Result<ExitCode> {
    match command {
        Command::Apply(args) => apply::run(args, &global).await,
        Command::Plan(args) => plan::run(args, &global).await,
        Command::Review(args) => review::run(args, &global).await,
        Command::Status(args) => status::run(args, &global).await,
        Command::Destroy(args) => destroy::run(args, &global).await,
        Command::Purge(args) => purge::run(args, &global).await,
        Command::Suspend(args) => incident::run(args, Intervention::Suspend, &global).await,
        Command::Resume(args) => incident::run(args, Intervention::Resume, &global).await,
        Command::Rollback(args) => rollback::run(args, &global).await,
        Command::History(args) => history::run(args, &global).await,
        Command::Disown(args) => incident::run(args, Intervention::Disown, &global).await,
        Command::Template(args) => template::run(args, &global).await,
        Command::Values(args) => values::run(args, &global).await,
        Command::Validate(args) => validate::run(args, &global).await,
        Command::PostRender(args) => post_render::run(args, &global).await,
        Command::HelmPlugin(args) => helm_plugin::run(args, &global).await,
        Command::Lock(args) => lock::run(args, &global).await,
        Command::Bundle(args) => bundle::run(args, &global).await,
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

/// Each cluster takes some connections, and the usual soft limit is 1024, or 256 on macOS.
fn raise_limit_on_files() {
    const WANTED: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    let current = limit
        .current
        .map(|it| it.max(limit.maximum.unwrap_or(WANTED).min(WANTED)));
    // Most runs need no more than they have.
    let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
