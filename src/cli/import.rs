use std::env;
use std::fs::OpenOptions;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::Global;
use crate::blueprint;
use crate::blueprint::names::{Identifier, NamespaceName, Rule, Valid};
use crate::cluster::Cluster;
use crate::error::{Diagnostic, Source};
use crate::import::{self, BlueprintDraft, Imported, Note, SecretValues, Variable};

/// Write a blueprint to stdout from what you have today, and list all that it leaves out
///
/// Values that look secret are not written: the blueprint reads them from the environment.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl import cluster > blueprint.yaml\n  bctl plan --adopt")]
pub struct ImportArgs {
    #[command(subcommand)]
    from: From,
}

#[derive(Debug, clap::Subcommand)]
enum From {
    /// Import the output of `helmfile build`
    ///
    /// A plain build names the values files, and one with --embed-values has the rendered templates. Give both.
    #[command(after_help = format!("Example:\n  {} > blueprint.yaml", import::helmfile::USAGE))]
    Helmfile {
        /// Saved output of `helmfile build` [default: stdin]
        #[arg(value_name = "BUILD")]
        builds: Vec<PathBuf>,
        /// The environment that was built, for its kubeContext; needed if the environments differ in that
        #[arg(short, long, value_name = "NAME")]
        environment: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Import HelmReleases, with their HelmRepositories and OCIRepositories
    #[command(
        after_help = "Example:\n  bctl import flux infrastructure/ > blueprint.yaml\n  \
        kubectl get helmreleases,helmrepositories,ocirepositories -A -o yaml | bctl import flux > blueprint.yaml"
    )]
    Flux {
        /// YAML files, or folders to search for them [default: stdin]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// The namespace of the objects that name none
        #[arg(short, long, value_name = "NAME", value_parser = valid::<NamespaceName>)]
        namespace: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Import the Helm releases that are installed in a cluster
    #[command(
        after_help = "Example:\n  bctl import cluster --context prod --secrets-file secrets.env > blueprint.yaml"
    )]
    Cluster {
        /// Look only in this namespace; may be repeated
        #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = valid::<NamespaceName>)]
        namespace: Vec<String>,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Debug, clap::Args)]
struct Output {
    /// The blueprint's name [default: the current folder's]
    #[arg(long, value_parser = valid::<Identifier>)]
    name: Option<String>,
    /// Save the values that look secret in this new, private file, for a shell to source
    #[arg(long, value_name = "FILE")]
    secrets_file: Option<PathBuf>,
}

fn valid<R: Rule>(text: &str) -> Result<String, String> {
    Valid::<R>::try_from(text.to_owned()).map(String::from)
}

pub async fn run(ImportArgs { from }: ImportArgs, global: &Global) -> Result<ExitCode> {
    let home = env::current_dir().context("cannot find the current folder")?;
    let (draft, output): (BlueprintDraft, _) = match from {
        From::Helmfile {
            builds,
            environment,
            output,
        } => (
            import::helmfile::read(&read(&builds)?, environment.as_deref(), &home)?,
            output,
        ),
        From::Flux {
            paths,
            namespace,
            output,
        } => {
            let (folders, files): (Vec<_>, Vec<_>) =
                paths.into_iter().partition(|path| path.is_dir());
            let files = if files.is_empty() && !folders.is_empty() {
                Vec::new()
            } else {
                read(&files)?
            };
            (
                import::flux::read(&files, &folders, namespace.as_deref())?,
                output,
            )
        }
        From::Cluster { namespace, output } => {
            let cluster = Cluster::connect(&global.environment().access().await?)
                .await?
                .within(&namespace);
            (
                import::cluster::read(&cluster, global.context.clone()).await?,
                output,
            )
        }
    };
    let name = output.name.unwrap_or_else(|| blueprint::name_for(&home));
    let secret_values = if global.show_secrets {
        SecretValues::Write
    } else {
        SecretValues::Withhold
    };
    let imported = draft.write(&name, secret_values);
    if let Some(path) = &output.secrets_file {
        save_secrets(path, &imported.variables)
            .with_context(|| format!("cannot create {}", path.display()))?;
    }
    write!(io::stdout(), "{}", imported.text)?;
    report(&imported, output.secrets_file.as_deref())?;
    Ok(ExitCode::SUCCESS)
}

/// The files, where `-` or none at all is stdin.
fn read(paths: &[PathBuf]) -> Result<Vec<Arc<Source>>> {
    if paths.is_empty() {
        return Ok(vec![stdin()?]);
    }
    let one = |path: &PathBuf| {
        if path == "-" {
            stdin()
        } else {
            Source::read(path)
        }
    };
    paths.iter().map(one).collect()
}

fn stdin() -> Result<Arc<Source>> {
    if io::stdin().is_terminal() {
        let fault = Diagnostic::new("there is nothing to import");
        bail!(fault.hint("name a file or pipe one in; `--help` has an example"));
    }
    // It may hold passwords, which no error should quote.
    let text = io::read_to_string(io::stdin()).context("cannot read stdin")?;
    Ok(Source::secret("stdin", text))
}

fn save_secrets(path: &Path, variables: &[Variable]) -> io::Result<()> {
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    variables
        .iter()
        .try_for_each(|variable| file.write_all(variable.export().as_bytes()))
}

fn report(imported: &Imported, secrets_file: Option<&Path>) -> io::Result<()> {
    let mut out = io::stderr();
    for (addon, note) in &imported.notes {
        match addon {
            Some(addon) => writeln!(out, "{addon}: {note}")?,
            None => writeln!(out, "{note}")?,
        }
    }
    let notes = imported.notes.iter().map(|(_, note)| note);
    let todos = notes.filter(|note| matches!(note, Note::Todo(_))).count();
    let (addons, variables) = (imported.addons, imported.variables.len());
    writeln!(
        out,
        "\nAddons: {addons}. TODOs: {todos}. Environment variables to set: {variables}."
    )?;
    match secrets_file {
        _ if variables == 0 => {}
        Some(path) => writeln!(
            out,
            "Source {} to set them, and keep it out of version control.",
            path.display()
        )?,
        None => writeln!(out, "`--secrets-file FILE` saves their values.")?,
    }
    writeln!(
        out,
        "Save the blueprint in this folder, then run `bctl validate` and `bctl plan --adopt`."
    )
}
