//! A client for one API server, which is made anew whenever its credentials run out.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use secrecy::ExposeSecret;

use super::Access;
use super::credentials::client_fault;
use super::plugin::{self, Credential};
use crate::error::Diagnostic;

pub struct Connection {
    /// With the context spelt out.
    pub access: Access,
    pub server: String,
    current: Mutex<Arc<SignedIn>>,
    renewing: tokio::sync::Mutex<()>,
}

pub struct SignedIn {
    pub client: kube::Client,
    /// If a plugin gave it.
    credential: Option<Arc<Credential>>,
    is_being_renewed: AtomicBool,
}

impl Connection {
    pub async fn open(access: &Access) -> Result<Arc<Self>> {
        let (config, access) = access.load()?;
        let server = address(&config);
        let signed_in = sign_in(config, None)
            .await
            .with_context(|| format!("cannot sign in to {server}"))?;
        Ok(Arc::new(Self {
            access,
            server,
            current: Mutex::new(signed_in.into()),
            renewing: tokio::sync::Mutex::default(),
        }))
    }

    pub async fn current(self: &Arc<Self>) -> Result<Arc<SignedIn>> {
        let current = self.latest();
        match &current.credential {
            Some(credential) if credential.has_expired() => return self.renew(&current).await,
            Some(credential)
                if credential.expires_soon()
                    && !current.is_being_renewed.swap(true, Ordering::Relaxed) =>
            {
                // If this fails, it is tried again on expiry, and that error is reported.
                tokio::spawn(self.clone().replace(current.clone()));
            }
            _ => {}
        }
        Ok(current)
    }

    /// Reads the kubeconfig again, and asks its plugin. That goes on even if the request that began it gives up.
    pub async fn renew(self: &Arc<Self>, stale: &Arc<SignedIn>) -> Result<Arc<SignedIn>> {
        tokio::spawn(self.clone().replace(stale.clone())).await?
    }

    async fn replace(self: Arc<Self>, stale: Arc<SignedIn>) -> Result<Arc<SignedIn>> {
        let _turn = self.renewing.lock().await;
        if Arc::ptr_eq(&self.latest(), &stale) {
            let (config, _) = self.access.load()?;
            ensure!(
                address(&config) == self.server,
                "the kubeconfig now names another server"
            );
            let fresh = sign_in(config, stale.credential.as_ref()).await?;
            *self.current.lock().unwrap_or_else(PoisonError::into_inner) = fresh.into();
        }
        Ok(self.latest())
    }

    fn latest(&self) -> Arc<SignedIn> {
        self.current
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

fn address(config: &Config) -> String {
    config
        .cluster_url
        .to_string()
        .trim_end_matches('/')
        .to_owned()
}

async fn sign_in(mut config: Config, stale: Option<&Arc<Credential>>) -> Result<SignedIn> {
    let (user, mut credential) = (&mut config.auth_info, None);
    if let Some(exec) = user.exec.take() {
        let given = credential.insert(plugin::credential(&exec, stale).await?);
        let encoded = |pem: &Option<String>| {
            pem.as_ref()
                .filter(|it| !it.is_empty())
                .map(|it| BASE64_STANDARD.encode(it))
        };
        user.token = given.token.clone().map(Into::into);
        user.client_certificate_data = encoded(&given.client_certificate_data);
        user.client_key_data = encoded(&given.client_key_data).map(Into::into);
    }
    let token = user
        .token
        .take()
        .map(|it| it.expose_secret().trim().to_owned())
        .filter(|it| !it.is_empty());
    // kube would panic.
    ensure!(
        token
            .iter()
            .all(|it| http::HeaderValue::from_str(it).is_ok()),
        Diagnostic::new("the token has a line break or a control character in it")
            .hint("give it on one line")
    );
    user.token = token.map(Into::into);
    Ok(SignedIn {
        client: kube::Client::try_from(config).map_err(client_fault)?,
        credential,
        is_being_renewed: false.into(),
    })
}
