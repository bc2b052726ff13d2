//! Finds the cluster and the credentials, as kubectl and Helm do.

use std::env;
use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use kube::Config;
use kube::config::Kubeconfig;
use serde_json::json;

use super::kubeconfig;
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
    pub(super) fn load(&self) -> Result<(Config, Self)> {
        let (mut config, context) = match kubeconfig::read(&self.files())? {
            Some(all) => {
                let context = self.choose_context(&all)?;
                let config = kubeconfig::settings(kubeconfig::only(all, &context));
                (
                    config.with_context(|| format!("cannot use the context `{context}`"))?,
                    Some(context),
                )
            }
            None if self.context.as_deref().is_none_or(|it| it == IN_CLUSTER)
                && env::var_os("KUBERNETES_SERVICE_HOST").is_some() =>
            {
                (
                    Config::incluster().context("cannot use this pod's service account")?,
                    None,
                )
            }
            None => bail!(Diagnostic::new("no kubeconfig was found").hint(
                "set KUBECONFIG or pass --kubeconfig, or try a throwaway cluster with --sandbox"
            )),
        };
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.default_retry = false;
        // Compressing costs the server more than it saves on a link this short.
        config.disable_compression |= super::proxy::is_loopback(&config.cluster_url);
        Ok((
            config,
            Self {
                kubeconfig: self.kubeconfig.clone(),
                context,
            },
        ))
    }

    /// Writes a private kubeconfig that reaches this cluster and no other, with `namespace` as its default.
    pub fn write_kubeconfig(&self, path: &Path, namespace: &str) -> Result<()> {
        let mut config = match &self.context {
            Some(context) => kubeconfig::only(
                kubeconfig::read(&self.files())?.unwrap_or_default(),
                context,
            ),
            None => in_cluster_kubeconfig()?,
        };
        let context = config
            .contexts
            .first_mut()
            .and_then(|it| it.context.as_mut());
        context
            .context("the kubeconfig no longer has the context")?
            .namespace = Some(namespace.into());
        (config.api_version, config.kind) = (Some("v1".into()), Some("Config".into()));
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)?;
        Ok(file.write_all(crate::yaml::to_string(&serde_json::to_value(config)?)?.as_bytes())?)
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
        let problem = match self
            .context
            .as_deref()
            .or(kubeconfig.current_context.as_deref())
        {
            Some(name) if known.contains(&name) => return Ok(name.to_owned()),
            None => "the kubeconfig has no current context".to_owned(),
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
    let server = Config::incluster()?.cluster_url.to_string();
    let cluster = json!({"server": server.trim_end_matches('/'), "certificate-authority": format!("{SERVICE_ACCOUNT}/ca.crt")});
    Ok(serde_json::from_value(json!({
        "current-context": IN_CLUSTER,
        "clusters": [{"name": IN_CLUSTER, "cluster": cluster}],
        "users": [{"name": IN_CLUSTER, "user": {"tokenFile": format!("{SERVICE_ACCOUNT}/token")}}],
        "contexts": [{"name": IN_CLUSTER, "context": {"cluster": IN_CLUSTER, "user": IN_CLUSTER}}],
    }))?)
}
