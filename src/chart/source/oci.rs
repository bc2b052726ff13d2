//! Downloads that Helm makes, with its own logins and plugins: `oci://`, and the schemes of
//! plugins, such as `git+https://` and `s3://`.

use std::ffi::OsStr;
use std::fs;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::TryFutureExt;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use url::{Position, Url};

use crate::chart::package::archive::Budget;
use crate::chart::remote::{ChartRequest, LATEST, is_loopback, shown};
use crate::chart::retry::{DEADLINE, DownloadFault, retry};
use crate::error::Diagnostic;
use crate::helm::{Helm, HelmError};
use crate::redact::Secrets;

const AT_ONCE: usize = 8;

pub struct Puller {
    helm: Helm,
    slots: Semaphore,
}

#[derive(Clone, Copy)]
enum PullMethod<'a> {
    /// The chart and the flags for `helm pull`.
    Arguments(&'a str, &'a [String]),
    /// As the only entry in a private repository's index.
    Index,
    /// As the only dependency of a private chart, for which Helm also resolves a range of tags.
    Dependency(&'a ChartRequest),
}

/// Which file of a chart is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChartFile {
    Archive,
    Provenance,
}

impl Puller {
    pub fn new(helm: Helm) -> Self {
        Puller {
            helm,
            slots: Semaphore::new(AT_ONCE),
        }
    }

    /// Whether an address must stay out of Helm's arguments, which every user of the machine can read.
    pub fn is_private(&self, url: &Url) -> bool {
        let decoded = percent_decode_str(url.as_str()).decode_utf8_lossy();
        let is_secret = |text: &str| self.helm.secrets().is_in(text);
        has_login(url) || url.query().is_some() || is_secret(&decoded) || is_secret(url.as_str())
    }

    /// The archive of the newest version in range. `repo` is the request's, or its mirror.
    /// Only a registry's may be private.
    pub async fn chart(
        &self,
        repo: &Url,
        request: &ChartRequest,
        part: ChartFile,
    ) -> Result<Vec<u8>> {
        let (mut flags, pin) = (
            Vec::new(),
            String::from_iter(request.pinned_manifest().map(|it| format!("@{it}"))),
        );
        if !pin.is_empty() {
            ensure!(
                self.helm.version().await?.can_pull_by_digest(),
                Diagnostic::new("a version with a digest needs Helm 3.17 or later")
                    .hint("name another Helm with --helm, or pin it with `bctl lock`")
            );
        } else if request.version != LATEST {
            flags.push(format!("--version={}", request.version));
        }
        let chart = if repo.scheme() == "oci" {
            format!(
                "{}/{}{pin}",
                repo.as_str().trim_end_matches('/'),
                request.name
            )
        } else {
            flags.push(format!("--repo={repo}"));
            request.name.clone()
        };
        let method = match repo.scheme() == "oci" && self.is_private(&chart.parse()?) {
            true if !pin.is_empty() || part == ChartFile::Provenance => {
                bail!(Diagnostic::new("Helm takes a digest, or gives a provenance file, only for an address that is not secret").hint("mark the expression `| public`"))
            }
            true => PullMethod::Dependency(request),
            false => PullMethod::Arguments(&chart, &flags),
        };
        self.pull(repo, &chart, method, part).await
    }

    pub async fn file(&self, url: &Url, part: ChartFile) -> Result<Vec<u8>> {
        let method = match self.is_private(url) {
            true => PullMethod::Index,
            false => PullMethod::Arguments(url.as_str(), &[]),
        };
        self.pull(url, url.as_str(), method, part).await
    }

    async fn pull(
        &self,
        server: &Url,
        chart: &str,
        method: PullMethod<'_>,
        part: ChartFile,
    ) -> Result<Vec<u8>> {
        let _slot = self.slots.acquire().await?;
        let is_registry = server.scheme() == "oci";
        let host = &server[Position::BeforeHost..Position::AfterPort];
        let hint = format!("log in with `helm registry login {host}`");
        if is_registry && has_login(server) {
            let fault = Diagnostic::new("Helm takes no login from a registry's address");
            bail!(fault.hint(format!("take it out, and {hint}")));
        }
        let mut pulled = self.retrying(server, method, part, None).await;
        // Helm 3 speaks plain HTTP to a registry on this machine by itself; Helm 4 has to be told.
        if is_registry
            && is_loopback(server)
            && failed_with(&pulled, &["HTTP response to HTTPS client"])
        {
            pulled = self
                .retrying(server, method, part, Some("--plain-http"))
                .await;
        }
        if is_registry && failed_with(&pulled, &["unauthorized", "credential not found", "denied"])
        {
            pulled =
                pulled.map_err(|error| Diagnostic::new(format!("{error:#}")).hint(hint).into());
        }
        pulled
            .map_err(|error| without_tokens(error, server))
            .with_context(|| format!("cannot pull {}", shown(chart)))
    }

    async fn retrying(
        &self,
        url: &Url,
        method: PullMethod<'_>,
        part: ChartFile,
        flag: Option<&str>,
    ) -> Result<Vec<u8>> {
        let classify = |error: anyhow::Error| match error.downcast_ref::<HelmError>() {
            Some(failure) if failure.is_transient() => DownloadFault::Transient(error, None),
            _ => DownloadFault::Permanent(error),
        };
        retry(|| self.run(url, method, part, flag).map_err(classify)).await
    }

    /// The result is the file that Helm leaves. What it prints (`Pulled: ...`) is of no use.
    async fn run(
        &self,
        url: &Url,
        method: PullMethod<'_>,
        part: ChartFile,
        flag: Option<&str>,
    ) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir_in(self.helm.scratch()?)?;
        let (folder, saved) = (folder.path(), folder.path().join("charts"));
        fs::create_dir(&saved)?;
        let write = |name: &str, content: Value| fs::write(folder.join(name), content.to_string());
        let mut args = vec![OsStr::new("pull"), "--destination".as_ref(), saved.as_ref()];
        args.extend((part == ChartFile::Provenance).then_some(OsStr::new("--prov")));
        let flag = flag.map(OsStr::new);
        let helm = async {
            match method {
                PullMethod::Arguments(chart, flags) => {
                    args.extend(flags.iter().map(OsStr::new).chain(flag));
                    args.extend(["--", chart].map(OsStr::new));
                    return self.helm.run(args).await;
                }
                PullMethod::Index => {
                    let repository = json!({"name": "private", "url": url.as_str()});
                    write("repositories.yaml", json!({"repositories": [repository]}))?;
                    let entry = json!({"apiVersion": "v2", "name": "file", "version": "1.0.0", "urls": [url.as_str()]});
                    let index = json!({"apiVersion": "v1", "entries": {"file": [entry]}});
                    write("private-index.yaml", index)?;
                    args.push("private/file".as_ref());
                }
                PullMethod::Dependency(ChartRequest { name, version, .. }) => {
                    let version = if version == LATEST { "*" } else { version };
                    let repository = url.as_str().trim_end_matches('/');
                    let wanted =
                        json!({"name": name, "version": version, "repository": repository});
                    let chart = json!({"apiVersion": "v2", "name": "private", "version": "1.0.0", "dependencies": [wanted]});
                    write("Chart.yaml", chart)?;
                    args = vec!["dependency".as_ref(), "update".as_ref(), folder.as_ref()];
                }
            }
            args.extend(flag);
            self.helm.run_with_repositories(folder, args).await
        };
        (tokio::time::timeout(DEADLINE, helm).await).context("Helm took too long")??;

        let is_wanted = |it: &fs::DirEntry| {
            it.path().extension().is_some_and(|it| it == "prov") == (part == ChartFile::Provenance)
        };
        let missing = if part == ChartFile::Provenance {
            "it has no provenance file"
        } else {
            "Helm saved no archive"
        };
        let archive = fs::read_dir(&saved)?
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .find(is_wanted)
            .context(missing)?;
        Budget::default().spend(archive.metadata()?.len())?;
        Ok(fs::read(archive.path())?)
    }
}

fn has_login(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Helm's errors quote the address, whose password or query need not be among the run's secrets.
fn without_tokens(error: anyhow::Error, url: &Url) -> anyhow::Error {
    let (tokens, said) = (Secrets::default(), format!("{error:#}"));
    (url.password().into_iter().chain(url.query())).for_each(|token| tokens.add(token));
    match tokens.is_in(&said) {
        true => anyhow!(tokens.scrub(&said)),
        false => error,
    }
}

fn failed_with<T>(result: &Result<T>, phrases: &[&str]) -> bool {
    result.as_ref().is_err_and(|error| {
        let message = format!("{error:#}");
        phrases.iter().any(|phrase| message.contains(phrase))
    })
}
