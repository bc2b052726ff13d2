//! Downloads over HTTP, with redirects, retries, deadlines and revalidation.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Error, Result, anyhow, ensure};
use flate2::read::MultiGzDecoder;
use reqwest::header::{self, HeaderName};
use reqwest::{Certificate, Client, Identity, Response, StatusCode, redirect};
use tokio::sync::Semaphore;
use url::Url;

use super::auth::Tls;
use super::repositories::AddedRepositories;
use crate::chart::cache::Cache;
use crate::chart::package::archive::{MAX_SIZE, MAX_SIZE_TEXT};
use crate::chart::remote::{is_loopback, shown};
use crate::chart::retry::{DEADLINE, DownloadFault, retry};
use crate::error::{Diagnostic, certificate_remedy};
use crate::memo::Memo;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const SILENCE_DEADLINE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;
const AT_ONCE: usize = 16;

pub struct Get<'a> {
    pub url: &'a Url,
    /// The repository on whose behalf it is downloaded.
    pub repo: &'a Url,
    pub kind: DownloadKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DownloadKind {
    /// May change, so it is revalidated by ETag, and may travel compressed.
    Index,
    /// May change, and is taken byte for byte, as it has a digest.
    File,
    /// A version of a chart, which is kept by its digest instead.
    Archive,
}

enum Reply {
    Unchanged,
    Body { etag: Option<String>, body: Vec<u8> },
}

impl From<reqwest::Error> for DownloadFault {
    fn from(error: reqwest::Error) -> Self {
        let error = Error::from(error.without_url());
        let message = format!("{error:#}");
        if !message.contains("certificate") {
            return DownloadFault::Transient(error, None);
        }
        let hint = certificate_remedy(&message)
            .unwrap_or("name a private authority with `helm repo add NAME URL --ca-file FILE`");
        DownloadFault::Permanent(Diagnostic::new(message).hint(hint).into())
    }
}

/// All that sets one client apart from another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    /// None for plain HTTP, which then works on a machine that has no root certificates.
    tls: Option<Tls>,
    direct: bool,
}

impl Route {
    fn to(url: &Url, tls: Tls) -> Self {
        let is_https = |variable| env::var(variable).is_ok_and(|proxy| proxy.starts_with("https:"));
        let secure_proxy = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"]
            .into_iter()
            .any(is_https);
        Route {
            tls: (url.scheme() == "https" || secure_proxy).then_some(tls),
            // Like Helm, never ask a proxy for this machine.
            direct: is_loopback(url),
        }
    }
}

/// HTTP clients, each set up only when it is first needed.
pub struct Http {
    cache: Cache,
    repositories: Memo<(), Arc<AddedRepositories>>,
    clients: Memo<Route, Client>,
    slots: Semaphore,
}

impl Http {
    pub fn new(cache: Cache) -> Self {
        Http {
            cache,
            repositories: Memo::default(),
            clients: Memo::default(),
            slots: Semaphore::new(AT_ONCE),
        }
    }

    pub async fn get(&self, get: Get<'_>) -> Result<Vec<u8>> {
        let _slot = self.slots.acquire().await?;
        let (key, revalidated) = (get.url.as_str(), get.kind != DownloadKind::Archive);
        let kept = revalidated.then(|| self.cache.response(key)).flatten();
        let etag = kept.as_ref().map(|kept| kept.etag.as_str());
        let reply = retry(|| self.follow(&get, etag)).await;
        match reply.with_context(|| format!("cannot download {}", shown(key)))? {
            Reply::Unchanged => Ok(kept.context("a needless 304 Not Modified")?.body),
            Reply::Body { etag, body } => {
                if let Some(etag) = etag.filter(|_| revalidated) {
                    self.cache.keep_response(key, &etag, &body)?;
                }
                Ok(body)
            }
        }
    }

    /// Follows redirects here, not in the client, so that each server gets only its own settings.
    async fn follow(&self, get: &Get<'_>, etag: Option<&str>) -> Result<Reply, DownloadFault> {
        let mut url = get.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(&url, get, etag).await?;
            let status = response.status();
            if status == StatusCode::NOT_MODIFIED && etag.is_some() {
                return Ok(Reply::Unchanged);
            }
            if status.is_success() {
                return read_body(response, get.kind).await;
            }
            let location = header_text(&response, header::LOCATION);
            let Some(location) = location.filter(|_| status.is_redirection()) else {
                return Err(refusal(&response));
            };
            url = url
                .join(location)
                .context("the server redirected to an invalid address")?;
        }
        Err(anyhow!("it is redirected more than {MAX_REDIRECTS} times").into())
    }

    async fn send(
        &self,
        url: &Url,
        get: &Get<'_>,
        etag: Option<&str>,
    ) -> Result<Response, DownloadFault> {
        let saved = self
            .repositories
            .get((), async { AddedRepositories::read().map(Arc::new) });
        let auth = saved.await?.auth(url, get.repo);
        let route = Route::to(url, auth.tls);
        let build = async { build_client(&route) };
        let client = self.clients.get(route.clone(), build).await?;

        let mut bare = url.clone();
        let _ = (bare.set_username(""), bare.set_password(None));
        let mut request = client.get(bare);
        if let Some((user, password)) = &auth.login {
            request = request.basic_auth(user, Some(password));
        }
        if let Some(etag) = etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        if get.kind == DownloadKind::Index {
            request = request.header(header::ACCEPT_ENCODING, "gzip");
        }
        Ok(request.send().await?)
    }
}

fn build_client(route: &Route) -> Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("bctl/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        // Some servers label every .tgz as gzip-encoded, and unpacking one would change its digest.
        .no_gzip()
        .connect_timeout(CONNECT_DEADLINE)
        .read_timeout(SILENCE_DEADLINE)
        .timeout(DEADLINE);
    if route.direct {
        builder = builder.no_proxy();
    }
    let Some(tls) = &route.tls else {
        return Ok(builder.tls_certs_only([]).build()?);
    };
    let read = |path: &Path| {
        let failure = || {
            format!(
                "cannot read {}, named in Helm's repositories.yaml",
                path.display()
            )
        };
        fs::read(path).with_context(failure)
    };
    if let Some(authority) = &tls.authority {
        builder = builder.tls_certs_merge(Certificate::from_pem_bundle(&read(authority)?)?);
    }
    if let Some((certificate, key)) = &tls.identity {
        let pem = [read(certificate)?, read(key)?].join(&b'\n');
        builder = builder.identity(Identity::from_pem(&pem)?);
    }
    Ok(builder
        .tls_danger_accept_invalid_certs(tls.insecure)
        .build()?)
}

fn header_text(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn refusal(response: &Response) -> DownloadFault {
    let status = response.status();
    let answer = Diagnostic::new(format!("the server answered {status}"));
    match status.as_u16() {
        408 | 429 | 500..=599 => {
            let seconds =
                header_text(response, header::RETRY_AFTER).and_then(|text| text.parse().ok());
            DownloadFault::Transient(answer.into(), seconds.map(Duration::from_secs))
        }
        401 | 403 => {
            let server = response.url().origin().ascii_serialization();
            let hint =
                format!("save a login for {server} with `helm repo add NAME URL --username USER`");
            DownloadFault::Permanent(answer.hint(hint).into())
        }
        _ => DownloadFault::Permanent(answer.into()),
    }
}

async fn read_body(mut response: Response, kind: DownloadKind) -> Result<Reply, DownloadFault> {
    let etag = header_text(&response, header::ETAG).map(str::to_owned);
    let compressed = header_text(&response, header::CONTENT_ENCODING) == Some("gzip");
    check_size(response.content_length().unwrap_or_default())?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        check_size((body.len() + chunk.len()) as u64)?;
        body.extend_from_slice(&chunk);
    }
    if compressed && kind == DownloadKind::Index {
        let mut plain = Vec::new();
        let mut decoder = MultiGzDecoder::new(body.as_slice()).take(MAX_SIZE + 1);
        decoder
            .read_to_end(&mut plain)
            .context("its compression is damaged")?;
        check_size(plain.len() as u64)?;
        body = plain;
    }
    Ok(Reply::Body { etag, body })
}

fn check_size(size: u64) -> Result<()> {
    ensure!(
        size <= MAX_SIZE,
        "it is larger than the limit of {MAX_SIZE_TEXT}"
    );
    Ok(())
}
