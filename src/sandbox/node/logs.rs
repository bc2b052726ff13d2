//! Serves each container's log to the API server, as a kubelet does.

use std::convert::Infallible;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use http::{Method, Request, Response, StatusCode, Uri};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::{ApiClient, NODE, annotation, meta};

const LOG: &str = "sandbox.bctl.io/log";

/// Listens on a port of 127.0.0.1, and says so in the Node's status.
pub async fn serve(api: &ApiClient, tls: TlsAcceptor) -> Result<Infallible> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let status = json!({"status": {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.local_addr()?.port()}},
    }});
    api.write(
        Method::PATCH,
        &format!("/api/v1/nodes/{NODE}/status"),
        &status,
    )
    .await?;
    let converse = async |client: TcpStream| {
        let answer = service_fn(|request: Request<_>| async move {
            match log(api, request.uri()).await {
                Ok(text) => Response::builder().body(text),
                Err(error) => Response::builder()
                    .status(StatusCode::NOT_FOUND)
                    .body(error.to_string()),
            }
        });
        let client = TokioIo::new(tls.accept(client).await?);
        anyhow::Ok(
            http1::Builder::new()
                .serve_connection(client, answer)
                .await?,
        )
    };
    let clients = stream::unfold((), async |()| Some((listener.accept().await, ())));
    let serve_one = async |client: std::io::Result<(TcpStream, _)>| {
        if let Err(error) = async { converse(client?.0).await }.await {
            eprintln!("serving logs: {error:#}");
        }
    };
    clients.for_each_concurrent(None, serve_one).await;
    std::future::pending().await
}

async fn log(api: &ApiClient, uri: &Uri) -> Result<String> {
    let ["", "containerLogs", namespace, name, container] =
        Vec::from_iter(uri.path().split('/'))[..]
    else {
        anyhow::bail!("the sandbox's node serves only logs");
    };
    let pod = api
        .get(&format!("/api/v1/namespaces/{namespace}/pods/{name}"))
        .await?;
    let lines = lines(&pod, container).context("the container has not started")?;
    let mut query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let tail = query.find_map(|(key, value)| value.parse().ok().filter(|_| key == "tailLines"));
    let skipped = lines.len().saturating_sub(tail.unwrap_or(usize::MAX));
    Ok(lines[skipped..]
        .iter()
        .map(|line| format!("{line}\n"))
        .collect())
}

fn lines(pod: &Value, container: &str) -> Option<Vec<String>> {
    let lists =
        ["initContainerStatuses", "containerStatuses"].map(|it| pod["status"][it].as_array());
    let status = lists
        .into_iter()
        .flatten()
        .flatten()
        .find(|it| it["name"] == container)?;
    let has_failed = match status["state"]["waiting"]["reason"].as_str() {
        Some("CrashLoopBackOff") => true,
        Some(_) => return None,
        None => status["state"]["terminated"]["exitCode"] == 1,
    };
    let mut lines = vec![format!(
        "{container} of {} started, but no container runs in the sandbox",
        meta(pod, "name")
    )];
    lines.extend(
        annotation(pod, LOG)
            .unwrap_or_default()
            .lines()
            .map(String::from),
    );
    lines.extend(
        has_failed.then(|| format!("{container} exits with status 1, as it was marked to")),
    );
    Some(lines)
}
