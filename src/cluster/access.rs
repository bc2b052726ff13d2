//! Finds the cluster and the credentials, as kubectl and Helm do.

use std::env;
use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;

use super::credentials::kubeconfig_fault;
use crate::error::Diagnostic;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const IN_CLUSTER: &str = "in-cluster";
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Which cluster to use. What is left out comes from the environment.
#[derive(Debug, Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Access {
    /// The client's settings, and this access with its context settled.
    pub(super) async fn load(&self) -> Result<(Config, Self)> {
        let (mut config, context) = match self.read_kubeconfig()? {
            Some(kubeconfig) => {
                let context = self.choose_context(&kubeconfig)?;
                let options = KubeConfigOptions {
                    context: Some(context.clone()),
                    ..Default::default()
                };
                let names_proxy = names_proxy(&kubeconfig, &context);
                let mut config = Config::from_custom_kubeconfig(kubeconfig, &options)
                    .await
                    .with_context(|| format!("cannot use the context `{context}`"))?;
                // Like kubectl and Helm, never reach this machine through $HTTPS_PROXY.
                if is_loopback(&config) && !names_proxy {
                    config.proxy_url = None;
                }
                (config, Some(context))
            }
            None if self.context.is_none() && env::var_os("KUBERNETES_SERVICE_HOST").is_some() => (
                Config::incluster().context("cannot use this pod's service account")?,
                None,
            ),
            None => bail!(Diagnostic::new("no kubeconfig was found").hint(
                "set KUBECONFIG or pass --kubeconfig, or try a throwaway cluster with --sandbox"
            )),
        };
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.default_retry = false;
        // Compressing costs the server more than it saves on a link this short.
        config.disable_compression |= is_loopback(&config);
        let kubeconfig = self.kubeconfig.clone();
        let access = Self {
            kubeconfig,
            context,
        };
        Ok((config, access))
    }

    /// Writes a private kubeconfig that reaches this cluster and no other, with `namespace` as its default.
    pub fn write_kubeconfig(&self, path: &Path, namespace: &str) -> Result<()> {
        let (mut config, name) = match (&self.context, self.read_kubeconfig()?) {
            (Some(context), Some(config)) => (config, context.as_str()),
            (Some(_), None) => bail!("the kubeconfig is gone"),
            (None, _) => (in_cluster_kubeconfig()?, IN_CLUSTER),
        };
        config.contexts.retain(|it| it.name == name);
        let context = config
            .contexts
            .first_mut()
            .and_then(|it| it.context.as_mut());
        let context = context
            .with_context(|| format!("the kubeconfig no longer has the context `{name}`"))?;
        context.namespace = Some(namespace.into());
        config.clusters.retain(|it| it.name == context.cluster);
        config
            .auth_infos
            .retain(|it| Some(&it.name) == context.user.as_ref());
        config.current_context = Some(name.into());
        (config.api_version, config.kind) = (Some("v1".into()), Some("Config".into()));
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)?;
        Ok(file.write_all(crate::yaml::to_string(&serde_json::to_value(config)?)?.as_bytes())?)
    }

    fn read_kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        let mut merged: Option<Kubeconfig> = None;
        for file in self.files() {
            let cannot_read = || format!("cannot read the kubeconfig {}", file.display());
            // Its own paths are then absolute too, as a hook needs them.
            let next = Kubeconfig::read_from(std::path::absolute(&file)?).map_err(kubeconfig_fault);
            let next = next.with_context(cannot_read)?;
            let so_far = merged.unwrap_or_default();
            merged = Some(so_far.merge(next).with_context(cannot_read)?);
        }
        Ok(merged)
    }

    fn files(&self) -> Vec<PathBuf> {
        if let Some(named) = &self.kubeconfig {
            return vec![named.clone()];
        }
        let mut files: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => env::home_dir()
                .iter()
                .map(|home| home.join(".kube/config"))
                .collect(),
        };
        files.retain(|file| file.exists());
        files
    }

    fn choose_context(&self, kubeconfig: &Kubeconfig) -> Result<String> {
        let known = Vec::from_iter(kubeconfig.contexts.iter().map(|it| it.name.as_str()));
        let current = kubeconfig.current_context.as_deref();
        let wanted = self.context.as_deref().or(current);
        let problem = match wanted {
            Some(name) if known.contains(&name) => return Ok(name.to_owned()),
            None | Some("") => "the kubeconfig has no current context".to_owned(),
            Some(name) => format!("the kubeconfig has no context `{name}`"),
        };
        if known.is_empty() {
            bail!(Diagnostic::new(problem).hint("name another kubeconfig with --kubeconfig, or try a throwaway cluster with --sandbox"));
        }
        let hint = format!("pass --context with one of: {}", known.join(", "));
        bail!(Diagnostic::new(problem).hint(hint))
    }
}

/// What a pod's service account amounts to.
fn in_cluster_kubeconfig() -> Result<Kubeconfig> {
    let config = Config::incluster()?;
    let cluster = json!({"server": config.cluster_url.to_string().trim_end_matches('/'), "certificate-authority": format!("{SERVICE_ACCOUNT}/ca.crt")});
    Ok(serde_json::from_value(json!({
        "clusters": [{"name": IN_CLUSTER, "cluster": cluster}],
        "users": [{"name": IN_CLUSTER, "user": {"tokenFile": format!("{SERVICE_ACCOUNT}/token")}}],
        "contexts": [{"name": IN_CLUSTER, "context": {"cluster": IN_CLUSTER, "user": IN_CLUSTER}}],
    }))?)
}

fn is_loopback(config: &Config) -> bool {
    let host = config.cluster_url.host();
    matches!(host, Some("127.0.0.1" | "localhost" | "[::1]"))
}

/// Whether the context's cluster has a `proxy-url` of its own.
fn names_proxy(kubeconfig: &Kubeconfig, context: &str) -> bool {
    let proxy = || {
        let context = kubeconfig.contexts.iter().find(|it| it.name == context)?;
        let name = &context.context.as_ref()?.cluster;
        let cluster = kubeconfig.clusters.iter().find(|it| it.name == *name)?;
        cluster.cluster.as_ref()?.proxy_url.as_deref()
    };
    proxy().is_some_and(|url| !url.is_empty())
}
