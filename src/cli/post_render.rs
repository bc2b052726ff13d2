use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::Global;
use super::input::BlueprintArgs;
use crate::blueprint;
use crate::error::Diagnostic;
use crate::helm::{error_file, plugin};
use crate::patch::{Job, Renderer};
use crate::resolve::{Demand, Selection};

/// Patch the manifests on stdin: a post-renderer for plain Helm
///
/// The file holds `postRenderers:`, or is a Flux HelmRelease, or is a blueprint with --addon.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  helm template web ./chart | bctl post-render -f patches.yaml")]
pub struct PostRenderArgs {
    /// Use the post-renderers of this addon of the blueprint
    #[arg(long, value_name = "NAME")]
    addon: Option<String>,
    /// The release's namespace, which Helm does not pass on [default: the addon's, or `default`]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// A job that bctl prepared for its own run of Helm
    #[arg(long, hide = true, value_name = "FILE", conflicts_with_all = ["addon", "namespace"])]
    job: Option<PathBuf>,
    #[command(flatten)]
    input: BlueprintArgs,
}

pub async fn run(args: PostRenderArgs, global: &Global) -> Result<ExitCode> {
    let output = match filter(&args, global).await {
        Ok(output) => output,
        // Helm 4 drops a renderer's stderr, so the error needs another way out.
        Err(error) => {
            let message = global.sanitizer().data(&format!("{error:#}"));
            if let Some(job) = &args.job {
                let _ = fs::write(error_file(job), &message);
            }
            plugin::relay(&message).ok_or(error)?
        }
    };
    io::stdout().write_all(output.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

async fn filter(args: &PostRenderArgs, global: &Global) -> Result<String> {
    let namespace = args.namespace.as_deref();
    let file = args.input.file_on_disk("stdin has the manifests")?;
    let job = match (&args.job, &args.addon) {
        (Some(file), _) => read_job(file)?,
        (None, Some(addon)) => addon_job(addon, namespace, &args.input, global).await?,
        (None, None) => Job::new(Renderer::read_file(file)?, namespace.unwrap_or("default")),
    };
    if io::stdin().is_terminal() {
        let fault = Diagnostic::new("post-render reads manifests from stdin");
        bail!(fault.hint("pipe `helm template` into it"));
    }
    job.run(&io::read_to_string(io::stdin()).context("cannot read the manifests on stdin")?)
}

fn read_job(file: &Path) -> Result<Job> {
    let json = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(serde_json::from_slice(&json)?)
}

async fn addon_job(
    name: &str,
    namespace: Option<&str>,
    input: &BlueprintArgs,
    global: &Global,
) -> Result<Job> {
    let blueprint = input.blueprint(global)?;
    let [entry] = input.entries(&blueprint)?[..] else {
        let fault = Diagnostic::new("post-render is for one cluster");
        bail!(fault.hint("choose it with `--cluster NAME`"));
    };
    let (environment, overrides) = (global.environment(), input.overrides()?);
    let desired = environment
        .desired(
            &blueprint,
            entry,
            &overrides,
            Demand::ContentOf(&Selection::of(name)),
            &mut None,
        )
        .await?;
    let Some(addon) = desired.addons.iter().find(|addon| addon.name == name) else {
        let names = desired.addons.iter().map(|addon| addon.name.as_str());
        return Err(blueprint::unknown("enabled addon", name, names).into());
    };
    let namespace = namespace.unwrap_or(&addon.namespace);
    Ok(Job::new(addon.post_renderers.clone(), namespace))
}
