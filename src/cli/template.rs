//! `bctl template`

use std::fs::{self, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};

use super::Global;
use super::input::{BlueprintArgs, SelectionArgs};
use crate::blueprint::{ClusterEntry, CrdPolicy};
use crate::engine::Workspace;
use crate::object::{Apis, Role};
use crate::render::{Rendered, processes_at_once};
use crate::resolve::{Addon, Desired, Selection};

/// Print the final manifests, with real secrets
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl template --only ingress --kube-version 1.34.0")]
pub struct TemplateArgs {
    /// Write ADDON.yaml files here, in a folder for each cluster if the blueprint lists clusters
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    #[command(flatten)]
    offline: OfflineArgs,
}

/// What to render with no cluster to ask.
#[derive(Debug, clap::Args)]
pub struct OfflineArgs {
    #[command(flatten)]
    capabilities: CapabilityArgs,
    #[command(flatten)]
    input: BlueprintArgs,
    #[command(flatten)]
    pick: SelectionArgs,
}

/// What charts take the cluster for.
#[derive(Debug, clap::Args)]
pub struct CapabilityArgs {
    /// The Kubernetes version that charts see [default: Helm's own]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// More API versions for charts to see, such as monitoring.coreos.com/v1
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    api_versions: Vec<String>,
}

impl CapabilityArgs {
    pub fn apis(&self) -> Apis {
        Apis::assumed(
            self.kube_version.clone().unwrap_or_default(),
            self.api_versions.clone(),
        )
    }
}

impl OfflineArgs {
    /// Hands over what `render` makes of each cluster, in their order.
    pub async fn each<T>(
        &self,
        global: &Global,
        render: impl AsyncFn(&Workspace, &ClusterEntry, &Selection, &Apis) -> Result<(Desired, Vec<T>)>,
        mut take: impl FnMut(&ClusterEntry, T) -> Result<()>,
    ) -> Result<()> {
        let workspace = self.input.workspace(global).await?;
        let (apis, selection) = (self.capabilities.apis(), self.pick.selection());
        let entries = self.input.entries(&workspace.blueprint)?;
        let mut results = stream::iter(&entries)
            .map(|entry| {
                Box::pin(async { (*entry, render(&workspace, entry, &selection, &apis).await) })
            })
            .buffered(processes_at_once());
        while let Some((entry, result)) = results.next().await {
            let (desired, all) = result?;
            selection
                .idle_selector(&desired)
                .into_iter()
                .for_each(|it| global.sanitizer().warn(it));
            all.into_iter().try_for_each(|it| take(entry, it))?;
        }
        Ok(())
    }
}

pub async fn run(
    TemplateArgs {
        output_dir,
        offline,
    }: TemplateArgs,
    global: &Global,
) -> Result<ExitCode> {
    let each =
        offline.each(
            global,
            Workspace::template,
            |entry, (addon, rendered)| match &output_dir {
                None => Ok(write(io::stdout().lock(), &addon, &rendered)?),
                Some(folder) => {
                    let folder = if entry.listed {
                        folder.join(&entry.name)
                    } else {
                        folder.clone()
                    };
                    save(&folder, &addon, &rendered)
                        .with_context(|| format!("cannot write in {}", folder.display()))
                }
            },
        );
    each.await.map(|()| ExitCode::SUCCESS)
}

fn save(folder: &Path, addon: &Addon, rendered: &Rendered) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    // Manifests hold secrets.
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(true).mode(0o600);
    let file = options.open(folder.join(format!("{}.yaml", addon.name)))?;
    write(file, addon, rendered)
}

fn write(out: impl Write, addon: &Addon, rendered: &Rendered) -> io::Result<()> {
    let is_applied = |role| match role {
        Role::Crd => addon.options.crds != CrdPolicy::Skip,
        Role::Hook => addon.options.chart_hooks,
        Role::Resource => true,
    };
    let mut out = BufWriter::new(out);
    for document in rendered.documents.iter().filter(|it| is_applied(it.role)) {
        write!(out, "---\n{}", document.text)?;
    }
    out.flush()
}
