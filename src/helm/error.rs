//! A failed Helm run.

use std::process::ExitStatus;

use crate::object::{Resource, split_api_version};

/// Helm gives no cause with this.
const NOT_DELETED: &str = "failed to delete release";

/// What Helm says when the fault is the moment's, not the chart's.
const TRANSIENT_FAULTS: &[&str] = &[
    ": EOF",
    // Its credentials ran out in mid-run, and a new process gets new ones.
    ": Unauthorized",
    "the server has asked for the client to provide credentials",
    "an error on the server",
    "apiserver is shutting down",
    "before all known HTTP paths have been installed",
    "broken pipe",
    "cluster unreachable",
    "connection refused",
    "connection reset by peer",
    "conversion webhook for",
    "ensure CRDs are installed first",
    "etcdserver:",
    "failed calling webhook",
    NOT_DELETED,
    "http2:",
    "i/o timeout",
    "request did not complete within",
    "server closed idle connection",
    "storage is (re)initializing",
    "the object has been modified",
    "the server could not find the requested resource",
    "the server has received too many requests",
    "the server is currently unable to handle the request",
    "the server was unable to return a response in the time allotted",
    "TLS handshake timeout",
    "Too many requests",
    "transport connection broken",
    "unexpected EOF",
    "use of closed network connection",
];

/// What Helm says when it has rendered a chart on the server, and then objects to the state of the cluster.
const CLUSTER_NOT_READY: [&str; 5] = [
    "ensure CRDs are installed first",
    "resource mapping not found",
    "invalid ownership metadata",
    "could not get information about the resource",
    "could not get apiVersions from Kubernetes",
];

/// What Helm says of a chart that no object or API in the cluster would make it render.
const BROKEN_CHART: [&str; 3] = [
    "parse error",
    "don't meet the specifications",
    "requires kubeVersion",
];

/// Helm ended badly. Holds what it said.
#[derive(Debug, thiserror::Error)]
#[error("helm {verb}: {message}")]
pub struct HelmError {
    verb: String,
    message: String,
}

impl HelmError {
    pub(super) fn new(verb: String, status: ExitStatus, stderr: &str) -> Self {
        // Warnings and log lines come first; the error runs from its marker to the end.
        let said = match stderr.split_once("\nError: ") {
            Some((_, error)) if !stderr.starts_with("Error: ") => error,
            _ => stderr.trim_start_matches("Error: "),
        };
        let said = said.replace("Use --debug flag to render out invalid YAML", "");
        let message = match said.trim() {
            "" => format!("ended with {status}"),
            said => said.to_owned(),
        };
        Self { verb, message }
    }

    /// Whether an error is Helm's, and of this kind.
    pub fn is(error: &anyhow::Error, kind: fn(&Self) -> bool) -> bool {
        error.downcast_ref().is_some_and(kind)
    }

    /// Whether trying again may work with nothing changed.
    pub fn is_transient(&self) -> bool {
        self.says_any(TRANSIENT_FAULTS)
    }

    /// Whether a kind is not served yet, or an object is another release's or may not be read.
    pub fn is_cluster_not_ready(&self) -> bool {
        self.says_any(&CLUSTER_NOT_READY)
    }

    /// The kinds that Helm rendered, and that the cluster does not serve.
    pub(super) fn unserved_kinds(&self) -> Vec<Resource> {
        let kind = |rest: &str| {
            let (kind, rest) = rest.split_once("\" in version \"")?;
            let (api_version, _) = rest.split_once('"')?;
            Some(Resource {
                group: split_api_version(api_version).0.into(),
                api_version: api_version.into(),
                kind: kind.into(),
                plural: kind.to_lowercase(),
                namespaced: true,
            })
        };
        self.message
            .split("no matches for kind \"")
            .skip(1)
            .filter_map(kind)
            .collect()
    }

    /// Whether an uninstall left objects.
    pub fn is_not_deleted(&self) -> bool {
        self.says_any(&[NOT_DELETED])
    }

    pub fn is_broken_chart(&self) -> bool {
        self.says_any(&BROKEN_CHART)
    }

    fn says_any(&self, wordings: &[&str]) -> bool {
        // A chart's own `fail` can quote any of these.
        !self.message.contains("execution error at")
            && wordings.iter().any(|it| self.message.contains(it))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(stderr: &str) -> HelmError {
        HelmError::new("upgrade".into(), ExitStatus::default(), stderr)
    }

    #[test]
    fn drops_the_warnings_before_the_error() {
        let said = failure("level=WARN msg=\"connection refused\"\nError: bad port\nsecond line\n");
        assert_eq!(said.to_string(), "helm upgrade: bad port\nsecond line");
        assert!(!said.is_transient());
    }

    #[test]
    fn an_unserved_webhook_passes() {
        assert!(
            failure("Error: Internal error occurred: failed calling webhook \"x\"").is_transient()
        );
    }
}
