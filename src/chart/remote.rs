//! What a blueprint asks of a server, and what that turns out to mean.

use std::fmt;
use std::net::IpAddr;

use anyhow::{Result, bail, ensure};
use url::{Host, Url};

use super::digest::ContentDigest;
use super::reference::{Manifests, Reference};
use super::version::{self, Range};
use crate::error::Diagnostic;

/// The version that means the newest one that is not a pre-release.
pub const LATEST: &str = "latest";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Remote {
    Chart(ChartRequest),
    /// A chart's archive or a file of manifests, by its address.
    File(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChartRequest {
    pub repo: String,
    pub name: String,
    /// An exact version, a range or [`LATEST`].
    pub version: String,
}

/// What a [`Remote`] means today, or meant when it was locked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resolved {
    /// A file has none.
    pub version: Option<String>,
    /// Unknown while no one has been asked, and for an index that gives none.
    pub digest: Option<ContentDigest>,
}

impl ChartRequest {
    pub fn new(repo: &str, name: &str, version: Option<&str>) -> Result<Self> {
        check_address(repo)?;
        let version = version.map(str::trim).filter(|text| !text.is_empty());
        let request = ChartRequest {
            repo: repo.trim_end_matches('/').to_owned(),
            name: name.to_owned(),
            version: version.unwrap_or(LATEST).to_owned(),
        };
        request.range()?;
        if let Some((version, digest)) = request.version.split_once('@') {
            let is_valid = version::is_exact(version)
                && digest.starts_with("sha256:")
                && request.pinned_manifest().is_some();
            ensure!(
                is_valid,
                Diagnostic::new(format!("`{}` is not a pinned version", request.version)).hint(
                    "write an exact version, `@sha256:` and the 64 digits that `helm push` prints"
                )
            );
            ensure!(
                repo.starts_with("oci://"),
                Diagnostic::new("only a chart in an OCI registry can be pinned in `version`")
                    .hint("`bctl lock` pins the digest of any chart")
            );
        }
        Ok(request)
    }

    /// The digest in `1.2.3@sha256:...`, which is that of the registry's manifest.
    pub fn pinned_manifest(&self) -> Option<ContentDigest> {
        ContentDigest::parse(self.version.split_once('@')?.1)
    }

    /// Without that digest.
    pub fn bare_version(&self) -> &str {
        self.version.split('@').next().unwrap_or_default()
    }

    /// The same chart at another version.
    pub fn at(&self, version: &str) -> Self {
        ChartRequest {
            version: version.to_owned(),
            ..self.clone()
        }
    }

    pub fn range(&self) -> Result<Range> {
        let text = match self.bare_version() {
            LATEST => "*",
            text => text,
        };
        let hint = "write a version such as 1.2.3, a range such as ~1.2 or >=1.2 <2, or latest";
        let fault = |invalid: version::Invalid| Diagnostic::new(invalid.to_string()).hint(hint);
        Ok(text.parse().map_err(fault)?)
    }
}

impl Remote {
    /// What `reference` itself downloads. A local chart's dependencies are not included.
    pub fn of(reference: &Reference) -> Result<Option<Self>> {
        Ok(match reference {
            Reference::Repository {
                repo,
                name,
                version,
            } => {
                let request = ChartRequest::new(repo, name, version.as_deref())?;
                Some(Remote::Chart(request))
            }
            Reference::Url(url) | Reference::Manifests(Manifests::Url(url)) => {
                check_address(url)?;
                Some(Remote::File(url.clone()))
            }
            Reference::Path(_) | Reference::Git(_) | Reference::Manifests(_) => None,
        })
    }

    pub fn exact_version(&self) -> Option<&str> {
        match self {
            Remote::Chart(request) => {
                Some(request.bare_version()).filter(|it| version::is_exact(it))
            }
            Remote::File(_) => None,
        }
    }

    /// The request for exactly what this one was resolved to.
    pub fn exactly(&self, resolved: &Resolved) -> Self {
        match (self, &resolved.version) {
            (Remote::Chart(request), Some(version)) if request.pinned_manifest().is_none() => {
                Remote::Chart(request.at(version))
            }
            _ => self.clone(),
        }
    }

    /// The same with no user name or password in its address, fit to be written down.
    pub fn anonymous(&self) -> Self {
        match self {
            Remote::Chart(request) => Remote::Chart(ChartRequest {
                repo: anonymous(&request.repo),
                ..request.clone()
            }),
            Remote::File(url) => Remote::File(anonymous(url)),
        }
    }

    /// Names what was resolved, in the same way whether a lock, an index or no one was asked.
    pub fn identity(&self, resolved: &Resolved) -> String {
        match self {
            Remote::Chart(request @ ChartRequest { repo, name, .. }) => {
                let pin = String::from_iter(request.pinned_manifest().map(|it| format!("@{it}")));
                let version = self.exact_version().or(resolved.version.as_deref());
                let version = version.unwrap_or_default().trim_start_matches('v');
                format!("{}/{name}@{version}{pin}", anonymous(repo))
            }
            Remote::File(_) => resolved.digest.map(String::from).unwrap_or_default(),
        }
    }
}

/// Whether an address can be read with no plugin of Helm's, and is no file on this machine.
pub fn is_on_the_web(url: &str) -> bool {
    matches!(url.split_once("://"), Some(("http" | "https" | "oci", _)))
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Remote::Chart(it) => write!(f, "{} {} from {}", it.name, it.version, shown(&it.repo)),
            Remote::File(url) => f.write_str(&shown(url)),
        }
    }
}

fn check_address(address: &str) -> Result<()> {
    if !Url::parse(address).is_ok_and(|url| url.has_host()) {
        let fault = Diagnostic::new(format!("`{}` is not a URL", shown(address)));
        bail!(fault.hint("write the whole address, such as https://HOST/PATH or oci://HOST/PATH"));
    }
    Ok(())
}

pub fn anonymous(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else {
        return address.to_owned();
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}

/// An address for messages: with no login and no query, where a token may be.
pub fn shown(address: &str) -> String {
    anonymous(address.split('?').next().unwrap_or(address))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        // An address is left as text in a URL whose scheme is not a web one.
        Some(Host::Domain(name)) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(repo: &str, asked: &str, found: &str, digest: Option<ContentDigest>) -> String {
        let version = Some(found.to_owned());
        Remote::Chart(ChartRequest::new(repo, "web", Some(asked)).unwrap())
            .identity(&Resolved { version, digest })
    }

    #[test]
    fn identity_does_not_depend_on_how_the_version_was_found() {
        let plain = identity("https://a.example", "1.2.3", "1.2.3", None);
        let digest = Some(ContentDigest::of("x"));
        let by_range = identity("https://a.example/", "~1", "v1.2.3", digest);
        assert_eq!(by_range, plain);
        let with_login = identity("https://u:p@a.example", "1.2.3", "1.2.3+b", digest);
        assert_eq!(with_login, plain);
        assert_ne!(identity("https://a.example", "~1", "1.2.4", None), plain);
    }

    #[test]
    fn messages_hold_no_login_or_token() {
        let address = "https://u:p@ss@a.example/x@1?sig=s";
        assert_eq!(shown(address), "https://a.example/x@1");
    }

    #[test]
    fn loopback_is_told_by_the_host_alone() {
        for (url, expected) in [
            ("oci://127.0.0.1:5000/x", true),
            ("oci://localhost/x", true),
            ("http://[::1]/", true),
            ("oci://127.0.0.1.example/x", false),
        ] {
            assert_eq!(is_loopback(&url.parse().unwrap()), expected, "{url}");
        }
    }
}
