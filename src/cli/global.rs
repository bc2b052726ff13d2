//! The flags that every command accepts, and the Helm and the cluster that they name.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::builder::NonEmptyStringValueParser;

use crate::blueprint::{Blueprint, ClusterEntry};
use crate::cluster::{Access, Cluster};
use crate::helm::Helm;
use crate::report::Progress;
use crate::resolve::{self, Desired, Overrides};
use crate::sandbox;
use crate::secret::Secrets;

/// Flags that every command accepts.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The kubeconfig to use [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use; that of another cluster entry is refused
    #[arg(long, global = true, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub context: Option<String>,
    /// Use the throwaway local control plane, and start it if need be
    #[arg(long, global = true, conflicts_with_all = ["kubeconfig", "context"])]
    pub sandbox: bool,
    /// The Helm program to run [default: helm on PATH]
    #[arg(long, global = true, value_name = "PATH", env = "BCTL_HELM")]
    pub helm: Option<PathBuf>,
    /// Show secret values instead of hiding them
    #[arg(long, global = true)]
    pub show_secrets: bool,
    /// Show more: whole diffs, unchanged addons and each Helm command
    #[arg(short, long, global = true)]
    pub verbose: bool,
    /// Show no progress
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
}

impl Global {
    /// Helm is not looked for until it is needed, except that the sandbox installs one.
    pub async fn helm(&self) -> Result<Helm> {
        let program = match &self.helm {
            None if self.sandbox => Some(sandbox::helm().await?),
            named => named.clone(),
        };
        Ok(Helm::new(program, Secrets::global()).echoing(self.verbose))
    }

    pub fn progress(&self) -> Progress {
        Progress::new(self.quiet, self.verbose, self.show_secrets)
    }

    /// The cluster that the flags name, for a command that has no blueprint.
    pub async fn access(&self) -> Result<Access> {
        if self.sandbox && !self.quiet && sandbox::running()?.is_none() {
            eprintln!("Starting the sandbox. {}", sandbox::CAVEAT);
        }
        Ok(match self.sandbox {
            true => Access {
                kubeconfig: Some(sandbox::up().await?.kubeconfig()),
                context: None,
            },
            false => Access {
                kubeconfig: self.kubeconfig.clone(),
                context: self.context.clone(),
            },
        })
    }

    /// Connects to an entry's cluster, and refuses any other.
    pub async fn connect(&self, blueprint: &Blueprint, entry: &ClusterEntry) -> Result<Cluster> {
        let mut access = self.access().await?;
        if !self.sandbox {
            self.require_explicit(entry)?;
            self.refuse_foreign_context(blueprint, entry)?;
            access.kubeconfig = access.kubeconfig.or_else(|| entry.kubeconfig.clone());
            access.context = access.context.or_else(|| entry.kube_context.clone());
        }
        let cluster = Cluster::connect(&access).await?.within(&blueprint.scope);
        if let Some(wanted) = entry.uid.as_deref().filter(|_| !self.sandbox) {
            let system = cluster
                .namespace("kube-system")
                .await
                .context("cannot check the cluster's `uid`")?
                .unwrap_or_default();
            let found = system["metadata"]["uid"].as_str().unwrap_or_default();
            if found != wanted {
                bail!(
                    "this is not the cluster `{}`: its kube-system has the uid {found}, not {wanted}\n\
                     hint: choose the right context with --context or `kubeContext`; if the cluster was rebuilt, update `uid`",
                    entry.name
                );
            }
        }
        Ok(cluster)
    }

    /// Evaluates the blueprint, and connects only if it reads Secrets or ConfigMaps.
    pub async fn desired(
        &self,
        blueprint: &Blueprint,
        entry: &ClusterEntry,
        overrides: &Overrides,
    ) -> Result<(Desired, Option<Cluster>)> {
        let cluster = match blueprint.reads_cluster() {
            true => Some(self.connect(blueprint, entry).await?),
            false => None,
        };
        Ok((
            resolve::desired(blueprint, entry, overrides, cluster.as_ref()).await?,
            cluster,
        ))
    }

    /// Entries may share a context, so an entry's own is never foreign.
    fn refuse_foreign_context(&self, blueprint: &Blueprint, entry: &ClusterEntry) -> Result<()> {
        let has = |entry: &ClusterEntry| entry.kube_context == self.context;
        if let Some(context) = self.context.as_ref().filter(|_| !has(entry))
            && let Some(other) = blueprint.clusters.iter().find(|other| has(other))
        {
            let (name, other) = (&entry.name, &other.name);
            bail!(
                "--context {context} is the context of the cluster entry `{other}`, not of `{name}`\n\
                 hint: to work on `{other}`, pass --cluster {other}; if `{name}` is reached by that name too, give it `kubeContext: {context}`"
            );
        }
        Ok(())
    }

    fn require_explicit(&self, entry: &ClusterEntry) -> Result<()> {
        if self.context.is_some() {
            return Ok(());
        }
        if entry.needs_explicit_access && self.kubeconfig.is_none() {
            bail!(
                "the blueprint describes a k0s cluster, and bctl creates no cluster\nhint: name the running one with --context or --kubeconfig"
            );
        }
        if entry.listed && entry.kube_context.is_none() && entry.uid.is_none() {
            bail!(
                "the cluster entry `{}` does not say which cluster it is\nhint: give it a `kubeContext` or a `uid`, or pass --context",
                entry.name
            );
        }
        Ok(())
    }
}
