//! `bctl template`

use std::fs::{self, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::Global;
use super::input::{Input, Pick};
use super::session::Workspace;
use crate::blueprint::{ClusterEntry, CrdPolicy};
use crate::cluster::Apis;
use crate::patch::Role;
use crate::render::Rendered;
use crate::report::warn;
use crate::resolve::Addon;

/// Print the final manifests, with real secrets
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl template --only ingress --kube-version 1.34.0")]
pub struct Args {
    /// Write ADDON.yaml files here, in a folder for each cluster if the blueprint lists clusters
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    #[command(flatten)]
    offline: Offline,
}

/// What to render with no cluster to ask.
#[derive(Debug, clap::Args)]
pub struct Offline {
    /// The Kubernetes version that charts see [default: Helm's own]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// More API versions for charts to see, such as monitoring.coreos.com/v1
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    api_versions: Vec<String>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    pick: Pick,
}

impl Offline {
    /// Renders the chosen addons for each chosen cluster.
    pub async fn each(
        &self,
        global: &Global,
        mut take: impl FnMut(&ClusterEntry, &Addon, &Rendered) -> Result<()>,
    ) -> Result<()> {
        let workspace = Workspace::open(&self.input, global).await?;
        let apis = Apis::assumed(
            self.kube_version.clone().unwrap_or_default(),
            self.api_versions.clone(),
        );
        let selection = self.pick.selection();
        for entry in self.input.entries(&workspace.blueprint)? {
            let (desired, engine) = workspace.offline(entry).await?;
            engine.helm.program()?;
            selection.check(desired.names())?;
            if let Some(warning) = selection.idle_selector(&desired) {
                warn(warning);
            }
            let chosen = desired
                .addons
                .iter()
                .filter(|addon| selection.includes(&addon.name, Some(&addon.labels)));
            engine
                .render_all(chosen, &apis)
                .await?
                .iter()
                .try_for_each(|(addon, rendered)| take(entry, addon, rendered))?;
        }
        Ok(())
    }
}

pub async fn run(
    Args {
        output_dir,
        offline,
    }: Args,
    global: &Global,
) -> Result<ExitCode> {
    let each = offline.each(global, |entry, addon, rendered| match &output_dir {
        None => Ok(write(io::stdout().lock(), addon, rendered)?),
        Some(folder) => {
            let folder = if entry.listed {
                folder.join(&entry.name)
            } else {
                folder.clone()
            };
            save(&folder, addon, rendered)
                .with_context(|| format!("cannot write in {}", folder.display()))
        }
    });
    each.await.map(|()| ExitCode::SUCCESS)
}

fn save(folder: &Path, addon: &Addon, rendered: &Rendered) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    // Manifests hold secrets.
    let file = OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(folder.join(format!("{}.yaml", addon.name)))?;
    write(file, addon, rendered)
}

fn write(out: impl Write, addon: &Addon, rendered: &Rendered) -> io::Result<()> {
    let is_applied = |role| match role {
        Role::Crd => addon.options.crds != CrdPolicy::Skip,
        Role::Hook => addon.options.chart_hooks,
        Role::Resource => true,
    };
    let mut out = BufWriter::new(out);
    rendered
        .texts
        .iter()
        .filter(|(role, _)| is_applied(*role))
        .try_for_each(|(_, text)| write!(out, "---\n{text}"))?;
    out.flush()
}
