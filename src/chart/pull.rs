//! Downloads that Helm makes, with its own logins and plugins: `oci://` and plugins' schemes.

use std::ffi::OsString;
use std::fs;

use anyhow::{Context, Result};
use futures::TryFutureExt;
use tokio::sync::Semaphore;
use url::{Position, Url};

use super::archive::Budget;
use super::remote::{LATEST, Request, is_loopback, shown};
use super::retry::{DEADLINE, Fault, retry};
use crate::helm::{Failure, Helm};
use crate::yaml::Diagnostic;

const AT_ONCE: usize = 8;

/// Runs `helm pull`.
pub struct Puller {
    helm: Helm,
    slots: Semaphore,
}

impl Puller {
    pub fn new(helm: Helm) -> Self {
        Puller {
            helm,
            slots: Semaphore::new(AT_ONCE),
        }
    }

    /// The archive of the newest version in range. `repo` is the request's, or its mirror.
    pub async fn chart(&self, repo: &Url, request: &Request) -> Result<Vec<u8>> {
        let mut flags = Vec::new();
        if request.version != LATEST {
            flags.push(format!("--version={}", request.version));
        }
        let chart = if repo.scheme() == "oci" {
            format!("{}/{}", repo.as_str().trim_end_matches('/'), request.name)
        } else {
            flags.push(format!("--repo={repo}"));
            request.name.clone()
        };
        self.pull(repo, &chart, flags).await
    }

    pub async fn file(&self, url: &Url) -> Result<Vec<u8>> {
        self.pull(url, url.as_str(), Vec::new()).await
    }

    async fn pull(&self, server: &Url, chart: &str, mut flags: Vec<String>) -> Result<Vec<u8>> {
        let _slot = self.slots.acquire().await?;
        let is_registry = server.scheme() == "oci";
        let mut pulled = self.persist(chart, &flags).await;
        // Helm 3 speaks plain HTTP to a registry on this machine by itself; Helm 4 has to be told.
        if is_registry
            && is_loopback(server)
            && failed_with(&pulled, &["HTTP response to HTTPS client"])
        {
            flags.push("--plain-http".to_owned());
            pulled = self.persist(chart, &flags).await;
        }
        if is_registry && failed_with(&pulled, &["unauthorized", "credential not found", "denied"])
        {
            pulled = pulled.map_err(|error| {
                let host = &server[Position::BeforeHost..Position::AfterPort];
                let hint = format!("log in with `helm registry login {host}`");
                Diagnostic::new(format!("{error:#}")).hint(hint).into()
            });
        }
        pulled.with_context(|| format!("cannot pull {}", shown(chart)))
    }

    async fn persist(&self, chart: &str, flags: &[String]) -> Result<Vec<u8>> {
        let classify = |error: anyhow::Error| match error.downcast_ref::<Failure>() {
            Some(failure) if failure.is_passing() => Fault::Passing(error, None),
            _ => Fault::Lasting(error),
        };
        retry(|| self.run(chart, flags).map_err(classify)).await
    }

    /// The result is the file that Helm leaves. What it prints (`Pulled: ...`) is of no use.
    async fn run(&self, chart: &str, flags: &[String]) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir_in(self.helm.scratch()?)?;
        let mut args: Vec<OsString> =
            vec!["pull".into(), "--destination".into(), folder.path().into()];
        args.extend(
            flags
                .iter()
                .map(String::as_str)
                .chain(["--", chart])
                .map(OsString::from),
        );
        (tokio::time::timeout(DEADLINE, self.helm.run(args)).await)
            .context("Helm took too long")??;

        let archive = fs::read_dir(folder.path())?
            .next()
            .context("Helm saved no archive")??;
        Budget::default().spend(archive.metadata()?.len())?;
        Ok(fs::read(archive.path())?)
    }
}

fn failed_with<T>(result: &Result<T>, phrases: &[&str]) -> bool {
    result.as_ref().is_err_and(|error| {
        let message = format!("{error:#}");
        phrases.iter().any(|phrase| message.contains(phrase))
    })
}
