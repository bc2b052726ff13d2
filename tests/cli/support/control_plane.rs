//! Sandboxes for tests, started by the binary itself, and a direct line to their API servers.

use std::sync::{Arc, LazyLock};
use std::{fs, future, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::runtime::{Builder, Handle};

use super::{Tool, World, eventually};

/// Runs a future from a test's thread.
pub(super) fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let handle = runtime.handle().clone();
        thread::spawn(move || runtime.block_on(future::pending::<()>()));
        handle
    });
    RUNTIME.block_on(future)
}

/// The oldest Kubernetes that bctl is tested on.
pub const OLDEST_KUBERNETES: &str = "1.29.4";

/// The version of every control plane: `BCTL_TEST_KUBERNETES`, or the sandbox's own.
pub fn kubernetes_version() -> &'static str {
    static CHOSEN: LazyLock<Option<String>> =
        LazyLock::new(|| std::env::var("BCTL_TEST_KUBERNETES").ok());
    CHOSEN.as_deref().unwrap_or(Tool::API_SERVER.version)
}

impl World {
    /// Lets `bctl sandbox up` and `--sandbox` work in this world without installing anything.
    pub fn provide_control_plane_programs(&self) {
        self.provide_kubernetes(kubernetes_version());
    }

    fn provide_kubernetes(&self, version: &'static str) {
        self.provide(Tool::ETCD);
        for tool in [Tool::API_SERVER, Tool::CONTROLLERS] {
            self.provide(Tool { version, ..tool });
        }
    }

    /// A file in the private folder of the sandbox that was started in this world.
    pub fn sandbox_file(&self, name: &str) -> std::path::PathBuf {
        let folder = self.root.join("home/.cache/bctl/sandbox/control-plane");
        folder.join(name)
    }
}

/// A running sandbox. It ends when dropped, or with the test process.
pub struct ControlPlane {
    host: World,
    config: Value,
    client: reqwest::Client,
}

impl ControlPlane {
    /// The one that most tests share.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<ControlPlane>> = LazyLock::new(ControlPlane::start);
        Arc::clone(&SHARED)
    }

    /// One that calls admission webhooks, shared by the tests that have any.
    pub fn calling_webhooks() -> Arc<Self> {
        static SHARED: LazyLock<Arc<ControlPlane>> = LazyLock::new(|| {
            ControlPlane::with_flags(r#"$(echo "$@" | sed 's/[A-Za-z]*AdmissionWebhook,//g')"#)
        });
        Arc::clone(&SHARED)
    }

    /// A new one, whose API server gets these shell words. `"$@"` is the usual flags.
    pub fn with_flags(words: &str) -> Arc<Self> {
        let host = World::bare();
        host.provide_control_plane_programs();
        let program = Tool {
            version: kubernetes_version(),
            ..Tool::API_SERVER
        }
        .pinned()
        .unwrap();
        host.script(
            "kube-apiserver",
            &format!("exec '{}' {words}", program.display()),
        );
        Self::start_in(host)
    }

    /// A new and empty one.
    pub fn start() -> Arc<Self> {
        Self::of_version(kubernetes_version())
    }

    pub fn of_version(version: &'static str) -> Arc<Self> {
        let host = World::bare();
        host.provide_kubernetes(version);
        Self::start_in(host)
    }

    fn start_in(host: World) -> Arc<Self> {
        host.bctl("sandbox up").ok();
        let config = fs::read(host.sandbox_file("kubeconfig")).unwrap();
        let config: Value = serde_json::from_slice(&config).unwrap();
        let authority = config["clusters"][0]["cluster"]["certificate-authority-data"].as_str();
        let authority = BASE64_STANDARD.decode(authority.unwrap()).unwrap();
        let client = reqwest::Client::builder()
            .tls_certs_only([reqwest::Certificate::from_pem(&authority).unwrap()])
            .no_proxy()
            .no_gzip()
            .build()
            .unwrap();
        Arc::new(Self {
            host,
            config,
            client,
        })
    }

    /// An administrator's kubeconfig, with one cluster, user and context, all named `bctl-sandbox`.
    pub fn kubeconfig(&self) -> Value {
        self.config.clone()
    }

    pub fn url(&self) -> &str {
        let url = &self.config["clusters"][0]["cluster"]["server"];
        url.as_str().unwrap()
    }

    /// Kills the API server, and returns once a new one is ready. Not for the shared plane.
    pub fn restart_api_server(&self) {
        let pid = || fs::read_to_string(self.host.sandbox_file("kube-apiserver.pid")).unwrap();
        let old = pid();
        kill_process(Pid::from_raw(old.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
        eventually("the API server is back", || {
            pid() != old
                && block_on(self.prepare(Method::GET, "/readyz").send())
                    .is_ok_and(|response| response.status().is_success())
        });
    }

    /// Makes a request as the administrator. `body` has its content type. Returns status and JSON.
    pub fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> (u16, Value) {
        let mut request = self.prepare(method, path);
        if let Some((content_type, body)) = body {
            request = request.header("content-type", content_type);
            request = request.body(body.to_string());
        }
        block_on(async {
            let response = request.send().await.unwrap();
            let status = response.status().as_u16();
            let text = response.text().await.unwrap();
            (status, serde_json::from_str(&text).unwrap_or(text.into()))
        })
    }

    pub(super) fn prepare(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let token = self.config["users"][0]["user"]["token"].as_str().unwrap();
        let url = format!("{}{path}", self.url());
        self.client.request(method, url).bearer_auth(token)
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        self.host.bctl("sandbox down").run();
    }
}
