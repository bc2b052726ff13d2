//! The few kinds of request that the supervisor and the node make.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{Method, Request};
use serde_json::Value;
use tokio::time::sleep;

const RECONNECT: Duration = Duration::from_millis(500);

/// The sandbox's API server, as its administrator.
pub struct ApiClient(pub kube::Client);

impl ApiClient {
    pub async fn get(&self, path: &str) -> Result<Value> {
        Ok(self.0.request(Request::get(path).body(Vec::new())?).await?)
    }

    /// Asks for `path` until the answer is a success.
    pub async fn wait_for(&self, path: &str, pause: Duration) {
        while self.send(Method::GET, path, Vec::new()).await.is_err() {
            sleep(pause).await;
        }
    }

    /// Creates (POST), merges (PATCH) or deletes. Returns false if the object has changed or gone
    /// meanwhile, which needs no retry, as the watch brings the newer state.
    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<bool> {
        let Err(error) = self.send(method, path, serde_json::to_vec(body)?).await else {
            return Ok(true);
        };
        match error.downcast_ref() {
            Some(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(false),
            _ => Err(error),
        }
    }

    async fn send(&self, method: Method, path: &str, body: Vec<u8>) -> Result<String> {
        let content_type = match method {
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = Request::builder().method(method).uri(path);
        let request = request.header(CONTENT_TYPE, content_type).body(body)?;
        Ok(self.0.request_text(request).await?)
    }

    /// Calls `react`, concurrently, for each object of a core `resource` and each change to one.
    pub async fn watch(
        &self,
        resource: &str,
        react: impl AsyncFn(&Self, &Value) -> Result<()>,
    ) -> Infallible {
        loop {
            if let Err(error) = self.watch_once(resource, &react).await {
                eprintln!("watching {resource}: {error:#}");
            }
            sleep(RECONNECT).await;
        }
    }

    /// Each watch begins with all current objects, so work that a broken one drops is taken up again.
    async fn watch_once(
        &self,
        resource: &str,
        react: &impl AsyncFn(&Self, &Value) -> Result<()>,
    ) -> Result<()> {
        let request = Request::get(format!("/api/v1/{resource}?watch=true&resourceVersion=0"));
        let body = self.0.request_stream(request.body(Vec::new())?).await?;
        let end = stream::iter([Err(anyhow!("the server ended the watch"))]);
        let lines = body.lines().err_into().chain(end);
        lines
            .try_for_each_concurrent(None, |line| async move {
                let event: Value = serde_json::from_str(&line)?;
                let object = &event["object"];
                if matches!(event["type"].as_str(), Some("ADDED" | "MODIFIED"))
                    && let Err(error) = react(self, object).await
                {
                    eprintln!("{resource} {}: {error:#}", object["metadata"]["name"]);
                }
                Ok(())
            })
            .await
    }
}
