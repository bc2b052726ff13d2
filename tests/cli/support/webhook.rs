//! An admission or conversion webhook on loopback, which a real API server calls.

use std::io::{self, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use base64::prelude::*;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::server::parse_request;
use super::{ControlPlane, Tool, World, eventually};

impl World {
    /// A world whose API server calls admission webhooks.
    pub fn with_webhooks(helm: Tool) -> Self {
        Self::on(ControlPlane::calling_webhooks(), helm)
    }
}

pub struct Webhook {
    pub client_config: Value,
    is_down: Arc<AtomicBool>,
    calls: Arc<AtomicUsize>,
}

impl Webhook {
    /// `answer` turns a review's `request` into the fields of its `response`.
    pub fn start(answer: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivateKeyDer::try_from(identity.signing_key.serialize_der()).unwrap();
        let config = ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        );
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let config = Arc::new(
            config
                .with_single_cert(vec![identity.cert.der().clone()], key)
                .unwrap(),
        );
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let webhook = Self {
            client_config: json!({"url": url, "caBundle": BASE64_STANDARD.encode(identity.cert.pem())}),
            is_down: Arc::default(),
            calls: Arc::default(),
        };
        let (is_down, calls) = (webhook.is_down.clone(), webhook.calls.clone());
        let serve = Arc::new(move |client| -> io::Result<()> {
            let mut stream =
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), client);
            let mut review: Value =
                serde_json::from_slice(&parse_request(BufReader::new(&mut stream))?.body)?;
            calls.fetch_add(1, SeqCst);
            if is_down.load(SeqCst) {
                return Ok(());
            }
            let request = review["request"].take();
            review["response"] = answer(&request);
            review["response"]["uid"] = request["uid"].clone();
            let body = review.to_string();
            let head = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: application/json";
            write!(
                stream,
                "{head}\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            )?;
            stream.flush()
        });
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let serve = serve.clone();
                thread::spawn(move || serve(client));
            }
        });
        webhook
    }

    /// One that lets all pass, with this JSON patch.
    pub fn admitting(patch: impl Fn(&Value) -> Option<Value> + Send + Sync + 'static) -> Self {
        Self::start(move |request| match patch(&request["object"]) {
            Some(patch) => {
                json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())})
            }
            None => json!({"allowed": true}),
        })
    }

    /// While it is down, it hangs up on each call.
    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, SeqCst);
    }

    pub fn calls(&self) -> usize {
        self.calls.load(SeqCst)
    }

    /// The configuration `<id>` of a `Mutating` or `Validating` webhook `gate.<id>.test`, which acts in `<ns>` alone.
    pub fn configuration(&self, kind: &str, operation: &str, resource: &str) -> String {
        let rule = |operation, resource| json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": [resource]});
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{kind}WebhookConfiguration"),
            "metadata": {"name": "<id>"},
            "webhooks": [{
                "name": "gate.<id>.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "clientConfig": self.client_config,
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "<ns>"}},
                // The second is for `wait_until_called`.
                "rules": [rule(operation, resource), rule("CREATE", "limitranges")],
            }],
        });
        configuration.to_string()
    }

    /// The API server learns of a configuration a moment after it is stored.
    pub fn wait_until_called(&self, w: &World) {
        w.create_namespace("<ns>");
        let (before, probe) = (self.calls(), json!({"metadata": {"name": "probe"}}));
        eventually("the webhook is called", || {
            w.request(
                http::Method::POST,
                "/api/v1/namespaces/<ns>/limitranges?dryRun=All",
                Some(("application/json", &probe)),
            );
            self.calls() > before
        });
    }
}
