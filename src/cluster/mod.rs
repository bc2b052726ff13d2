//! The only place that talks to Kubernetes.

mod access;
mod connection;
mod credentials;
mod diagnose;
mod discovery;
mod dry_run;
mod kubeconfig;
mod lease;
mod live;
mod logs;
mod permissions;
mod plugin;
mod proxy;
mod request;
mod watch;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use std::time::Instant;

pub use access::Access;
use anyhow::{Context, Result};
use base64::prelude::*;
use jiff::{SignedDuration, Timestamp};
pub use lease::{Lease, LeaseHolder, local_user};
pub use live::Snapshot;
pub use request::{ApiError, Request};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Semaphore};

use crate::object::Apis;

/// Each request in flight takes a connection of its own.
const REQUESTS_IN_FLIGHT: usize = 48;

#[derive(Clone)]
pub struct Cluster {
    shared: Arc<Shared>,
    scope: Arc<[String]>,
}

struct Shared {
    connection: Arc<connection::Connection>,
    has_answered: AtomicBool,
    /// How many seconds the server's clock is ahead of this machine's.
    clock_skew: AtomicI64,
    in_flight: Semaphore,
    /// With the time at which they were asked for.
    apis: Mutex<Option<(Arc<Apis>, Instant)>>,
}

impl Cluster {
    /// Reads the kubeconfig. No request is sent yet.
    pub async fn connect(access: &Access) -> Result<Self> {
        Ok(Self {
            shared: Arc::new(Shared {
                connection: connection::Connection::open(access).await?,
                has_answered: AtomicBool::new(false),
                clock_skew: AtomicI64::new(0),
                in_flight: Semaphore::new(REQUESTS_IN_FLIGHT),
                apis: Mutex::new(None),
            }),
            scope: Arc::default(),
        })
    }

    /// Limits lists to these namespaces. None means the whole cluster.
    pub fn within(self, scope: &[String]) -> Self {
        Self {
            scope: scope.into(),
            ..self
        }
    }

    pub fn server(&self) -> &str {
        &self.shared.connection.server
    }

    pub fn scope(&self) -> &[String] {
        &self.scope
    }

    pub fn is_scoped(&self) -> bool {
        !self.scope.is_empty()
    }

    /// How this cluster was reached, with the context spelt out so that Helm cannot pick another.
    pub fn access(&self) -> &Access {
        &self.shared.connection.access
    }

    /// By the server's clock, so that runs on different machines agree.
    pub fn now(&self) -> Timestamp {
        Timestamp::now() + SignedDuration::from_secs(self.shared.clock_skew.load(Ordering::Relaxed))
    }

    /// The user that the server takes this account for, if it will say.
    pub async fn account(&self) -> Option<String> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let request = Request::create("/apis/authentication.k8s.io/v1/selfsubjectreviews", &review);
        let answer: Value = self.find(request.dispensable()).await.ok()??;
        answer["status"]["userInfo"]["username"]
            .as_str()
            .map(String::from)
    }

    pub async fn get(&self, path: &str) -> Result<Option<Value>> {
        Ok(self.find(Request::get(path)).await?)
    }

    /// A Secret's data, decoded.
    pub async fn secret(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<BTreeMap<String, Vec<u8>>>> {
        let path = format!("/api/v1/namespaces/{namespace}/secrets/{name}");
        let secret = self.get(&path).await?;
        secret.map(|it| decoded(&it["data"]).collect()).transpose()
    }

    /// A ConfigMap's text and binary data.
    pub async fn config_map(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<BTreeMap<String, Vec<u8>>>> {
        let map = self
            .get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}"))
            .await?;
        map.map(|map| {
            let text = strings(&map["data"]).map(|(key, text)| Ok((key.clone(), text.into())));
            text.chain(decoded(&map["binaryData"])).collect()
        })
        .transpose()
    }

    pub async fn namespace(&self, name: &str) -> Result<Option<Value>, ApiError> {
        self.find(Request::get(format!("/api/v1/namespaces/{name}")))
            .await
    }

    /// Creates a namespace unless it exists. An account that may not look is taken to have its namespace.
    pub async fn ensure_namespace(&self, name: &str) -> Result<()> {
        match self.namespace(name).await {
            Ok(None) => {}
            Err(error) if !error.is_forbidden() => return Err(error.into()),
            _ => return Ok(()),
        }
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let request = Request::create("/api/v1/namespaces", &namespace);
        match self.send(request).await {
            Err(error) if !error.is_conflict() => {
                Err(error).context(format!("cannot create namespace {name}"))
            }
            _ => Ok(()),
        }
    }
}

fn strings(map: &Value) -> impl Iterator<Item = (&String, &str)> {
    let entries = map.as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key, value.as_str()?)))
}

fn decoded(map: &Value) -> impl Iterator<Item = Result<(String, Vec<u8>)>> {
    strings(map).map(|(key, text)| Ok((key.clone(), BASE64_STANDARD.decode(text)?)))
}
