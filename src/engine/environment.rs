//! The Helm and the cluster that a run is to use, and the guards against the wrong cluster.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::blueprint::{Blueprint, ClusterEntry, Sourcing};
use crate::cluster::{Access, Cluster};
use crate::error::Diagnostic;
use crate::helm::Helm;
use crate::redact::Secrets;
use crate::resolve::{self, Demand, Desired, Overrides};
use crate::sandbox;

/// What holds for a whole run. The default uses the kubeconfig's current context and the Helm on PATH.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub sandbox: bool,
    pub helm: Option<PathBuf>,
    /// The folder that all downloads are to come from.
    pub bundle: Option<PathBuf>,
    /// Gains each secret that the run meets.
    pub secrets: Secrets,
    /// Is told of slow work that belongs to no cluster.
    pub notice: Option<fn(&str)>,
    /// Is told each Helm command.
    pub echo: Option<fn(&str)>,
}

impl Environment {
    pub fn sourcing(&self) -> Sourcing<'_> {
        Sourcing {
            bundle: self.bundle.as_deref(),
            ..Sourcing::default()
        }
    }

    /// Helm is not looked for until it is needed, except that the sandbox installs one.
    pub async fn helm(&self) -> Result<Helm> {
        let program = match &self.helm {
            None if self.sandbox => Some(sandbox::helm().await?),
            named => named.clone(),
        };
        Ok(Helm::new(program, &self.secrets).echoing(self.echo))
    }

    /// The cluster that it names, for a command that has no blueprint.
    pub async fn access(&self) -> Result<Access> {
        if let Some(notice) = self.notice
            && self.sandbox
            && sandbox::running()?.is_none()
        {
            notice(&format!("Starting the sandbox. {}", sandbox::CAVEAT));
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
                bail!(Diagnostic::new(format!("this is not the cluster `{}`: its kube-system has the uid {found}, not {wanted}", entry.name)).hint("choose the right context with --context or `kubeContext`; if the cluster was rebuilt, update `uid`"));
            }
        }
        Ok(cluster)
    }

    /// Evaluates the blueprint. It decrypts, and connects unless it has a `cluster`, only if the `demand` calls for that.
    pub async fn desired(
        &self,
        blueprint: &Blueprint,
        entry: &ClusterEntry,
        overrides: &Overrides,
        demand: Demand<'_>,
        cluster: &mut Option<Cluster>,
    ) -> Result<Desired> {
        if !self.sandbox {
            self.refuse_foreign_context(blueprint, entry)?;
        }
        if let Some(desired) =
            resolve::desired_without_secrets(blueprint, entry, overrides, demand).await?
        {
            return Ok(desired);
        } else if cluster.is_none() && blueprint.vars_read_cluster(entry) {
            *cluster = Some(self.connect(blueprint, entry).await?);
        }
        resolve::desired_with_secrets(blueprint, entry, overrides, demand, cluster.as_ref()).await
    }

    /// Entries may share a context, so an entry's own is never foreign.
    fn refuse_foreign_context(&self, blueprint: &Blueprint, entry: &ClusterEntry) -> Result<()> {
        let has = |entry: &ClusterEntry| entry.kube_context == self.context;
        if let Some(context) = self.context.as_ref().filter(|_| !has(entry))
            && let Some(other) = blueprint.clusters.iter().find(|other| has(other))
        {
            let (name, other) = (&entry.name, &other.name);
            bail!(Diagnostic::new(format!("--context {context} is the context of the cluster entry `{other}`, not of `{name}`")).hint(format!("to work on `{other}`, pass --cluster {other}; if `{name}` is reached by that name too, give it `kubeContext: {context}`")));
        }
        Ok(())
    }

    fn require_explicit(&self, entry: &ClusterEntry) -> Result<()> {
        if self.context.is_some() {
            return Ok(());
        }
        if entry.needs_explicit_access && self.kubeconfig.is_none() {
            let message = "the blueprint describes a k0s cluster, and bctl creates no cluster";
            let hint = "name the running one with --context or --kubeconfig";
            bail!(Diagnostic::new(message).hint(hint));
        }
        if entry.listed && entry.kube_context.is_none() && entry.uid.is_none() {
            let name = &entry.name;
            let message = format!("the cluster entry `{name}` does not say which cluster it is");
            let hint = "give it a `kubeContext` or a `uid`, or pass --context";
            bail!(Diagnostic::new(message).hint(hint));
        }
        Ok(())
    }
}
