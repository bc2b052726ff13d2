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
use crate::import::helmfile::Build;
use crate::import::{self, BlueprintDraft, Imported, ObjectFiles, SecretValues, Variable};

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
    /// Import a helmfile, with several environments as the clusters of one blueprint
    #[command(after_help = format!("Example:\n  {} -e staging -e prod > blueprint.yaml", import::helmfile::USAGE))]
    Helmfile {
        /// Without --file: saved output of `helmfile build`, plain and with --embed-values [default: stdin]
        #[arg(value_name = "BUILD")]
        builds: Vec<PathBuf>,
        /// The helmfile, or a folder of them, to run `helmfile build` on
        #[arg(short, long, value_name = "FILE", conflicts_with = "builds")]
        file: Option<PathBuf>,
        /// An environment to import; with --file it may be repeated [default: default]
        #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
        environment: Vec<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Import Argo CD's Applications and ApplicationSets
    ///
    /// It fetches the Git repositories that they name. For a cluster generator, add Argo CD's cluster Secrets to the input.
    #[command(
        after_help = "Example:\n  bctl import argocd apps/ > blueprint.yaml\n  \
        kubectl get applications -A -o yaml | bctl import argocd > blueprint.yaml"
    )]
    Argocd {
        /// YAML files, or folders to search for them [default: stdin]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        output: Output,
    },
    /// Import HelmReleases, with their sources and the variables of their Kustomizations
    #[command(
        after_help = "Example:\n  bctl import flux infrastructure/ > blueprint.yaml\n  \
        kubectl get helmreleases,helmrepositories,ocirepositories,gitrepositories -A -o yaml | bctl import flux > blueprint.yaml"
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
            file,
            environment,
            output,
        } => (
            import::helmfile::read(&build(&builds, file.as_deref(), environment)?, &home)?,
            output,
        ),
        From::Argocd { paths, output } => {
            (import::argocd::read(&object_files(paths)?, &home)?, output)
        }
        From::Flux {
            paths,
            namespace,
            output,
        } => (
            import::flux::read(&object_files(paths)?, namespace.as_deref())?,
            output,
        ),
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

fn build(saved: &[PathBuf], file: Option<&Path>, environments: Vec<String>) -> Result<Vec<Build>> {
    let mut environments = indexmap::IndexSet::<_>::from_iter(environments);
    match (file, environments.len()) {
        (Some(file), 0) => Ok(vec![Build::run(file, "default")?]),
        (Some(file), _) => environments.iter().map(|it| Build::run(file, it)).collect(),
        (None, ..=1) => Ok(vec![Build {
            environment: environments.pop(),
            outputs: read(saved)?,
        }]),
        (None, _) => bail!(
            Diagnostic::new("a saved build is of one environment")
                .hint("name the helmfile with `--file`")
        ),
    }
}

fn object_files(paths: Vec<PathBuf>) -> Result<ObjectFiles> {
    let (folders, files): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_dir());
    let files = if files.is_empty() && !folders.is_empty() {
        Vec::new()
    } else {
        read(&files)?
    };
    Ok(ObjectFiles { files, folders })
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
    let todos = notes.filter(|note| note.is_todo()).count();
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
    let choice = if imported.clusters > 1 {
        " --all-clusters"
    } else {
        ""
    };
    writeln!(
        out,
        "Save the blueprint in this folder, then run `bctl validate` and `bctl plan --adopt{choice}`."
    )
}
