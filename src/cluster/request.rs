//! API requests, each with a deadline, and retried while the fault may pass.

use std::fmt::Display;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, DATE};
use http::{Method, StatusCode};
use hyper::body::Body;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Cluster;
use super::credentials::sign_in_fault;
use crate::error::{Diagnostic, certificate_remedy};
use crate::object::{Cause, Detail};
use crate::retry::{Failures, Retry, retry};

const DEADLINE: Duration = Duration::from_secs(60);
/// Long enough for an API server to restart.
const PATIENCE: Duration = Duration::from_secs(60);
/// For a server that has never answered, and for reads that the run can do without.
const SHORT_PATIENCE: Duration = Duration::from_secs(2);
const PAGE: usize = 1000;
/// In seconds.
const CLOCK_TOLERANCE: i64 = 2;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Refused {
        status: StatusCode,
        message: String,
        causes: Vec<Cause>,
    },
    #[error("cannot reach the cluster at {server}")]
    Unreachable { server: String, source: Diagnostic },
    #[error("cannot sign in to {server}")]
    Credentials { server: String, source: Diagnostic },
    #[error("the answer to {path} is not what Kubernetes sends: {cause}")]
    Garbled { path: String, cause: String },
}

impl ApiError {
    pub fn is_not_found(&self) -> bool {
        self.status() == Some(StatusCode::NOT_FOUND)
    }

    pub fn is_forbidden(&self) -> bool {
        self.status() == Some(StatusCode::FORBIDDEN)
    }

    /// The object exists already, or has changed since it was read.
    pub fn is_conflict(&self) -> bool {
        self.status() == Some(StatusCode::CONFLICT)
    }

    /// The object does not fit its schema, which the server may call its own fault.
    pub fn is_invalid(&self) -> bool {
        self.status() == Some(StatusCode::UNPROCESSABLE_ENTITY)
            || matches!(self, Self::Refused { message, .. } if ["failed to create typed", "invalid group/version"].iter().any(|it| message.contains(it)))
    }

    /// The update changes a field that is fixed once the object is created.
    pub fn is_immutable(&self) -> bool {
        self.is_invalid() && Cause::new("", self.to_string()).is_immutable()
    }

    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Refused { status, .. } => Some(*status),
            _ => None,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Request {
    method: Method,
    path: String,
    accept: &'static str,
    content_type: &'static str,
    body: Vec<u8>,
    deadline: Duration,
    server_fault_patience: Duration,
    queued: bool,
    /// Its answer has no end, so only the first piece is read.
    is_watch: bool,
}

impl Request {
    fn new(
        method: Method,
        path: impl Into<String>,
        content_type: &'static str,
        body: Option<&Value>,
    ) -> Self {
        Self {
            method,
            path: path.into(),
            accept: "application/json",
            content_type,
            body: body
                .map(|body| body.to_string().into_bytes())
                .unwrap_or_default(),
            deadline: DEADLINE,
            server_fault_patience: PATIENCE,
            queued: true,
            is_watch: false,
        }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path, "application/json", None)
    }

    pub fn create(path: impl Into<String>, object: &Value) -> Self {
        Self::create_as(path, object, "bctl")
    }

    pub fn create_as(path: impl Into<String>, object: &Value, manager: &str) -> Self {
        Self::new(Method::POST, path, "application/json", Some(object))
            .query("fieldManager", manager)
    }

    pub fn replace(path: impl Into<String>, object: &Value) -> Self {
        Self::new(Method::PUT, path, "application/json", Some(object))
    }

    /// A JSON merge patch, in which null deletes.
    pub fn merge(path: impl Into<String>, patch: &Value) -> Self {
        let content_type = "application/merge-patch+json";
        Self::new(Method::PATCH, path, content_type, Some(patch))
    }

    pub fn strategic(path: impl Into<String>, patch: &Value) -> Self {
        let content_type = "application/strategic-merge-patch+json";
        Self::new(Method::PATCH, path, content_type, Some(patch))
    }

    /// An RFC 6902 patch.
    pub fn patch(path: impl Into<String>, operations: &Value) -> Self {
        let content_type = "application/json-patch+json";
        Self::new(Method::PATCH, path, content_type, Some(operations))
    }

    /// A server-side apply that wins every conflict.
    pub fn apply(path: impl Into<String>, object: &Value, manager: &str) -> Self {
        let content_type = "application/apply-patch+yaml";
        let apply = Self::new(Method::PATCH, path, content_type, Some(object));
        apply.query("fieldManager", manager).query("force", "true")
    }

    pub fn delete(path: impl Into<String>, options: &Value) -> Self {
        Self::new(Method::DELETE, path, "application/json", Some(options))
    }

    pub fn query(mut self, name: &str, value: impl Display) -> Self {
        self.path
            .push(if self.path.contains('?') { '&' } else { '?' });
        self.path.push_str(name);
        self.path.push('=');
        self.path.extend(url::form_urlencoded::byte_serialize(
            value.to_string().as_bytes(),
        ));
        self
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// For a request that answers with one object.
    pub fn detail(self, detail: Detail) -> Self {
        match detail {
            Detail::Whole => self,
            Detail::Metadata => self.accept(
                "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
            ),
        }
    }

    fn list_detail(self, detail: Detail) -> Self {
        match detail {
            Detail::Whole => self,
            Detail::Metadata => self.accept(
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
            ),
        }
    }

    /// Gives up soon on a 5xx, such as that of a webhook with no pod behind it.
    pub fn dispensable(self) -> Self {
        Self {
            server_fault_patience: SHORT_PATIENCE,
            ..self
        }
    }

    /// It takes no place in the queue, which it would hold for long.
    pub(super) fn watch(self) -> Self {
        Self {
            is_watch: true,
            queued: false,
            ..self.query("watch", true)
        }
    }

    /// Skips the queue, and tries again if one try takes longer than `deadline`.
    pub(super) fn urgent(self, deadline: Duration) -> Self {
        Self {
            deadline,
            queued: false,
            ..self
        }
    }
}

pub struct Reply {
    path: String,
    body: Vec<u8>,
    /// The server's clock.
    pub sent: Option<Timestamp>,
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        serde_json::from_slice(&self.body).map_err(|cause| ApiError::Garbled {
            path: self.path.clone(),
            cause: cause.to_string(),
        })
    }
}

pub(super) struct ListStart<T> {
    pub items: Vec<T>,
    pub is_whole: bool,
}

#[derive(Deserialize)]
struct Page<T> {
    // A list of metadata says `null` when it is empty. An answer with no `items` at all is no list.
    #[serde(
        deserialize_with = "Option::deserialize",
        bound = "T: Deserialize<'de>"
    )]
    items: Option<Vec<T>>,
    metadata: PageMetadata,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: Option<String>,
}

impl Cluster {
    /// Sends a request until it is answered for good.
    pub async fn send(&self, request: Request) -> Result<Reply, ApiError> {
        let policy = |error: &ApiError, failures: Failures| {
            let has_answered = self.shared.has_answered.load(Ordering::Relaxed);
            let patience = match error {
                ApiError::Unreachable { .. } if has_answered => PATIENCE,
                ApiError::Unreachable { .. } => SHORT_PATIENCE,
                _ if error.status() == Some(StatusCode::TOO_MANY_REQUESTS) => PATIENCE,
                ApiError::Refused { status, .. }
                    if status.is_server_error() && !error.is_invalid() =>
                {
                    request.server_fault_patience
                }
                _ => return Retry::No,
            };
            Retry::when(failures.elapsed <= patience)
        };
        retry(|| self.send_signed_in(&request), policy, None).await
    }

    /// Credentials may be revoked, or run out unannounced, so a refusal gets one more try with fresh ones.
    pub(super) async fn send_signed_in(&self, request: &Request) -> Result<Reply, ApiError> {
        let connection = &self.shared.connection;
        let failed = |error| ApiError::Credentials {
            server: connection.server.clone(),
            source: Diagnostic::from_error(error),
        };
        let signed_in = connection.current().await.map_err(failed)?;
        match self.send_once(&signed_in.client, request).await {
            Err(ApiError::Credentials { .. }) => {
                self.send_once(
                    &connection.renew(&signed_in).await.map_err(failed)?.client,
                    request,
                )
                .await
            }
            answer => answer,
        }
    }

    /// Like `send`, where "not found" is an answer.
    pub async fn find<T: DeserializeOwned>(&self, request: Request) -> Result<Option<T>, ApiError> {
        match self.send(request).await {
            Ok(reply) => reply.json().map(Some),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Every page of a list.
    pub async fn list<T: DeserializeOwned>(
        &self,
        request: Request,
        detail: Detail,
    ) -> Result<Vec<T>, ApiError> {
        Ok(self.list_up_to(usize::MAX, request, detail).await?.items)
    }

    /// The start of a list: no further page is read once there are `most` items.
    pub(super) async fn list_up_to<T: DeserializeOwned>(
        &self,
        most: usize,
        request: Request,
        detail: Detail,
    ) -> Result<ListStart<T>, ApiError> {
        let first = request.list_detail(detail).query("limit", most.min(PAGE));
        let mut request = first.clone();
        let mut items = Vec::new();
        loop {
            let page: Page<T> = self.send(request).await?.json()?;
            items.extend(page.items.into_iter().flatten());
            match page.metadata.next.filter(|token| !token.is_empty()) {
                Some(token) if items.len() < most => {
                    request = first.clone().query("continue", token)
                }
                next => {
                    return Ok(ListStart {
                        items,
                        is_whole: next.is_none(),
                    });
                }
            }
        }
    }

    /// A list as the server's cache has it, which comes in one piece.
    pub(super) async fn list_cached<T: DeserializeOwned>(
        &self,
        request: Request,
        detail: Detail,
    ) -> Result<Vec<T>, ApiError> {
        let request = request.list_detail(detail).query("resourceVersion", 0);
        let page: Page<T> = self.send(request).await?.json()?;
        Ok(page.items.unwrap_or_default())
    }

    async fn send_once(&self, client: &kube::Client, request: &Request) -> Result<Reply, ApiError> {
        let _place = if request.queued {
            self.shared.in_flight.acquire().await.ok()
        } else {
            None
        };
        let server = || self.shared.connection.server.clone();
        let unreachable = |cause: String| ApiError::Unreachable {
            server: server(),
            source: Diagnostic::new(&cause).hint(
                certificate_remedy(&cause)
                    .unwrap_or("check the kubeconfig, the context, any proxy and the network"),
            ),
        };
        let exchange = async {
            let outgoing = http::Request::builder()
                .method(&request.method)
                .uri(&request.path)
                .header(ACCEPT, request.accept)
                .header(CONTENT_TYPE, request.content_type)
                .body(request.body.clone().into())
                .map_err(kube::Error::HttpError)?;
            let (head, mut body) = client.send(outgoing).await?.into_parts();
            if request.is_watch {
                let frame = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx))
                    .await
                    .transpose()?;
                return Ok((
                    head,
                    frame
                        .and_then(|it| it.into_data().ok())
                        .unwrap_or_default()
                        .into(),
                ));
            }
            Ok((head, Vec::from(body.collect_bytes().await?)))
        };
        let (head, body) = match tokio::time::timeout(request.deadline, exchange).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(kube::Error::Auth(cause))) => {
                return Err(ApiError::Credentials {
                    server: server(),
                    source: sign_in_fault(&cause),
                });
            }
            Ok(Err(cause)) => {
                return Err(unreachable(
                    anyhow::Error::from(cause).root_cause().to_string(),
                ));
            }
            Err(_) => {
                let deadline = humantime::format_duration(request.deadline);
                return Err(unreachable(format!("no answer in {deadline}")));
            }
        };
        self.shared.has_answered.store(true, Ordering::Relaxed);
        if head.status == StatusCode::UNAUTHORIZED {
            return Err(ApiError::Credentials {
                server: server(),
                source: Diagnostic::new("it refused the credentials")
                    .hint("sign in again, and check the context's user with `kubectl auth whoami`"),
            });
        }
        if !head.status.is_success() {
            let said = serde_json::from_slice::<Value>(&body).unwrap_or_default();
            let message = match said["message"].as_str() {
                Some(message) => message.to_owned(),
                None if body.starts_with(b"Client sent an HTTP request") => {
                    "the kubeconfig's `server` must start with https://".into()
                }
                None => format!(
                    "the cluster answered {} to {} {}",
                    head.status, request.method, request.path
                ),
            };
            let causes = Deserialize::deserialize(&said["details"]["causes"]).unwrap_or_default();
            return Err(ApiError::Refused {
                status: head.status,
                message,
                causes,
            });
        }
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        let date = head.headers.get(DATE);
        let sent = date.and_then(|date| parser.parse_timestamp(date.as_bytes()).ok());
        // The header has whole seconds, so a clock that nearly agrees is the better one.
        let skew = sent
            .map(|it| it.duration_since(Timestamp::now()).as_secs())
            .filter(|it| it.abs() > CLOCK_TOLERANCE);
        self.shared
            .clock_skew
            .store(skew.unwrap_or_default(), Ordering::Relaxed);
        let path = request.path.clone();
        Ok(Reply { path, body, sent })
    }
}
