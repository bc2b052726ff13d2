//! One sandbox's address, keys and token, all made afresh.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{Certificate, CertificateParams, KeyPair};
use serde_json::json;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use super::state::StateDir;

pub const CERTIFICATE: &str = "server.crt";
pub const SERVER_KEY: &str = "server.key";
pub const SIGNING_KEY: &str = "accounts.key";
pub const VERIFYING_KEY: &str = "accounts.pub";
pub const TOKENS: &str = "tokens.csv";
pub const CONTROLLERS_KUBECONFIG: &str = "controllers.kubeconfig";
const NAME: &str = "bctl-sandbox";

/// Where the API server listens, and how an administrator gets in.
pub struct Credentials {
    pub port: u16,
    certificate: Certificate,
    key: KeyPair,
    token: String,
}

impl Credentials {
    /// Makes the credentials, and writes the files that the programs read.
    pub fn create(state: &StateDir) -> Result<Self> {
        // A handshake with the default, P-384, costs several times as much.
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let certificate =
            CertificateParams::new([Ipv4Addr::LOCALHOST.to_string()])?.self_signed(&key)?;
        let accounts = KeyPair::generate()?;
        let mut token = [0; 32];
        getrandom::fill(&mut token)?;
        let this = Self {
            port: free_port()?,
            certificate,
            key,
            token: hex::encode(token),
        };
        let user = format!("{},admin,admin,system:masters\n", this.token);
        state.write(TOKENS, &user)?;
        state.write(CERTIFICATE, &this.certificate.pem())?;
        state.write(SERVER_KEY, &this.key.serialize_pem())?;
        state.write(SIGNING_KEY, &accounts.serialize_pem())?;
        state.write(VERIFYING_KEY, &accounts.public_key_pem())?;
        state.write(CONTROLLERS_KUBECONFIG, &this.kubeconfig())?;
        Ok(this)
    }

    pub fn kubeconfig(&self) -> String {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": NAME,
            "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
            "clusters": [{"name": NAME, "cluster": {
                "server": self.url(),
                "certificate-authority-data": BASE64_STANDARD.encode(self.certificate.pem()),
            }}],
            "users": [{"name": NAME, "user": {"token": self.token}}],
        });
        format!("{config:#}\n")
    }

    /// A client that no proxy setting in the environment can divert.
    pub fn client(&self) -> Result<kube::Client> {
        let mut config = kube::Config::new(self.url().parse()?);
        config.root_cert = Some(vec![self.certificate.der().to_vec()]);
        config.auth_info.token = Some(self.token.clone().into());
        config.disable_compression = true;
        Ok(config.try_into()?)
    }

    /// For the node, which lets in only the API server. Both show the one certificate.
    pub fn acceptor(&self) -> Result<TlsAcceptor> {
        let (certificate, mut roots) = (self.certificate.der(), RootCertStore::empty());
        roots.add(certificate.clone())?;
        let key = PrivatePkcs8KeyDer::from(self.key.serialize_der());
        let provider = Arc::new(aws_lc_rs::default_provider());
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients.build()?)
            .with_single_cert(vec![certificate.clone()], key.into())?;
        Ok(Arc::new(config).into())
    }

    fn url(&self) -> String {
        format!("https://{}:{}", Ipv4Addr::LOCALHOST, self.port)
    }
}

/// Below the ephemeral range, where an outgoing connection could take the port before the server.
fn free_port() -> Result<u16> {
    std::iter::repeat_with(|| fastrand::u16(20_000..30_000))
        .take(100)
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .context("cannot find a free port on 127.0.0.1")
}
