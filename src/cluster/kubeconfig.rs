//! What kubeconfig files say, read as kubectl reads them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kube::Config;
use kube::config::{AuthInfo, ExecAuthCluster, Kubeconfig};
use serde_json::Value;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use super::credentials::kubeconfig_fault;
use super::proxy::ProxySettings;

/// The files merged, of which the earlier wins. `None` if there are none.
pub fn read(files: &[PathBuf]) -> Result<Option<Kubeconfig>> {
    let mut merged: Option<Kubeconfig> = None;
    for file in files {
        let add = |so_far: Kubeconfig| {
            // Its own paths are then absolute too, as a hook needs them.
            let file = std::path::absolute(file)?;
            let mut written =
                serde_json::to_value(Kubeconfig::read_from(&file).map_err(kubeconfig_fault)?)?;
            tidy(&mut written, file.parent().unwrap_or(&file));
            anyhow::Ok(so_far.merge(serde_json::from_value(written)?)?)
        };
        merged = Some(
            add(merged.unwrap_or_default())
                .with_context(|| format!("cannot read the kubeconfig {}", file.display()))?,
        );
    }
    Ok(merged)
}

/// For Go an empty text is none, and base64 may have line breaks. kube has made `folder` of each empty path.
fn tidy(value: &mut Value, folder: &Path) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| tidy(it, folder)),
        Value::Object(fields) => fields.retain(|key, field| match field {
            _ if matches!(key.as_str(), "env" | "name" | "extension" | "config") => true,
            Value::String(text) => {
                text.retain(|it| !(key.ends_with("-data") && it.is_whitespace()));
                key == "cluster" || (!text.is_empty() && Path::new(text) != folder)
            }
            _ => {
                tidy(field, folder);
                true
            }
        }),
        _ => {}
    }
}

/// One context, with its cluster and its user.
pub fn only(mut config: Kubeconfig, context: &str) -> Kubeconfig {
    config.contexts.retain(|it| it.name == context);
    let chosen = config
        .contexts
        .first()
        .and_then(|it| it.context.clone())
        .unwrap_or_default();
    config.clusters.retain(|it| it.name == chosen.cluster);
    config
        .auth_infos
        .retain(|it| Some(&it.name) == chosen.user.as_ref());
    config.current_context = Some(context.into());
    config
}

/// For the result of [`only`]. kube's own way there fails on a `NO_PROXY` that kubectl takes.
pub fn settings(config: Kubeconfig) -> Result<Config> {
    let cluster = config
        .clusters
        .into_iter()
        .find_map(|it| it.cluster)
        .context("it names no cluster that the kubeconfig has")?;
    let mut user = config
        .auth_infos
        .into_iter()
        .find_map(|it| it.auth_info)
        .unwrap_or_default();
    let for_plugin = ExecAuthCluster::try_from(&cluster)?;
    let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
    let has_certificate =
        user.client_certificate.is_some() || user.client_certificate_data.is_some();
    let server = match cluster.server.context("its cluster has no `server`")? {
        server if server.contains("://") => server,
        // kubectl and Helm then speak plain HTTP, and send no credentials.
        server => {
            user = AuthInfo::default();
            format!("http://{server}")
        }
    };
    let mut settings = Config::new(server.trim().parse().context("its `server` is not a URL")?);
    if let Some(pem) = &for_plugin.certificate_authority_data {
        let certificates = CertificateDer::pem_slice_iter(pem).map(|it| it.map(|der| der.to_vec()));
        settings.root_cert = Some(
            certificates
                .collect::<Result<_, _>>()
                .context("its certificate authority is not PEM")?,
        );
    }
    settings.proxy_url = ProxySettings::from_environment()
        .choose(&settings.cluster_url, cluster.proxy_url.as_deref())?;
    settings.accept_invalid_certs = is_insecure;
    settings.disable_compression = cluster.disable_compression == Some(true);
    settings.tls_server_name = cluster.tls_server_name;
    // kube would send the file's last line break along.
    if let Some(file) = user.token_file.take() {
        match std::fs::read_to_string(&file) {
            Ok(token) => user.token = Some(token.into()),
            Err(error) if user.token.is_none() => {
                return Err(error).context(format!("cannot read its tokenFile {file}"));
            }
            Err(_) => {}
        }
    }
    // As for kubectl, a plugin is not asked for what is there.
    user.exec = user
        .exec
        .filter(|_| user.token.is_none() && user.password.is_none() && !has_certificate);
    if let Some(exec) = user.exec.as_mut().filter(|it| it.provide_cluster_info) {
        exec.cluster = Some(for_plugin);
    }
    settings.auth_info = user;
    Ok(settings)
}
