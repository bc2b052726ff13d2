//! Stands in for a scheduler, a kubelet, a storage driver and a load balancer. It only writes
//! the statuses that they would write: no container runs.

pub mod logs;
mod pod_status;
mod pods;
mod volumes;

use std::convert::Infallible;

use anyhow::Result;
use http::Method;
use serde_json::{Value, json};

use super::api::ApiClient;

const NODE: &str = "sandbox";

/// Creates the Node and the default StorageClass.
pub async fn register(api: &ApiClient) -> Result<()> {
    let capacity = json!({"cpu": "1000", "memory": "1000Gi", "pods": "10000"});
    let node = json!({
        "metadata": {"name": NODE, "labels": {
            "kubernetes.io/hostname": NODE,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
        }},
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [{"type": "Ready", "status": "True", "reason": "StandIn"}],
        },
    });
    api.write(Method::POST, "/api/v1/nodes", &node).await?;
    volumes::register(api).await
}

/// Reacts to changes for as long as it is polled.
pub async fn run(api: &ApiClient) -> Infallible {
    tokio::select! {
        never = api.watch("pods", pods::advance) => never,
        never = api.watch("persistentvolumeclaims", volumes::provision) => never,
        never = api.watch("persistentvolumes", volumes::reclaim) => never,
        never = api.watch("services", give_address) => never,
    }
}

/// Helm waits until a LoadBalancer has an address. This one resolves to nothing.
async fn give_address(api: &ApiClient, service: &Value) -> Result<()> {
    if service["spec"]["type"] == "LoadBalancer"
        && service["status"]["loadBalancer"]["ingress"].is_null()
    {
        let status = json!({"loadBalancer": {"ingress": [{"hostname": "sandbox.invalid"}]}});
        set_status(api, "services", service, status).await?;
    }
    Ok(())
}

/// Returns false if the object is no longer as it was seen.
async fn set_status(
    api: &ApiClient,
    resource: &str,
    object: &Value,
    status: Value,
) -> Result<bool> {
    let patch = json!({
        "metadata": {"resourceVersion": meta(object, "resourceVersion")},
        "status": status,
    });
    let path = format!("{}/status", path_of(resource, object));
    api.write(Method::PATCH, &path, &patch).await
}

/// Deletes this very object at once, and never a successor with its name.
async fn delete(api: &ApiClient, resource: &str, object: &Value) -> Result<bool> {
    let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": meta(object, "uid")}});
    api.write(Method::DELETE, &path_of(resource, object), &options)
        .await
}

fn path_of(resource: &str, object: &Value) -> String {
    let name = meta(object, "name");
    match meta(object, "namespace") {
        "" => format!("/api/v1/{resource}/{name}"),
        namespace => format!("/api/v1/namespaces/{namespace}/{resource}/{name}"),
    }
}

/// How an Event or a volume points at `object`.
fn reference_to(object: &Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": object["kind"],
        "namespace": meta(object, "namespace"),
        "name": meta(object, "name"),
        "uid": meta(object, "uid"),
    })
}

fn meta<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}
