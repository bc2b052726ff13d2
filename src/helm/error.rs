//! A failed Helm run.

use std::process::ExitStatus;

/// What Helm says when the fault is the moment's, not the chart's.
const PASSING_FAULTS: &[&str] = &[
    ": EOF",
    "an error on the server",
    "apiserver is shutting down",
    "before all known HTTP paths have been installed",
    "broken pipe",
    "cluster unreachable",
    "connection refused",
    "connection reset by peer",
    "ensure CRDs are installed first",
    "etcdserver:",
    "failed calling webhook",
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

/// Helm ended badly. Holds what it said.
#[derive(Debug, thiserror::Error)]
#[error("helm {verb}: {message}")]
pub struct Failure {
    verb: String,
    message: String,
}

impl Failure {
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

    /// Whether trying again may work with nothing changed.
    pub fn is_passing(&self) -> bool {
        // A chart's own `fail` can quote any of these.
        !self.message.contains("execution error at")
            && PASSING_FAULTS
                .iter()
                .any(|fault| self.message.contains(fault))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(stderr: &str) -> Failure {
        Failure::new("upgrade".into(), ExitStatus::default(), stderr)
    }

    #[test]
    fn drops_the_warnings_before_the_error() {
        let said = failure("level=WARN msg=\"connection refused\"\nError: bad port\nsecond line\n");
        assert_eq!(said.to_string(), "helm upgrade: bad port\nsecond line");
        assert!(!said.is_passing());
    }

    #[test]
    fn an_unserved_webhook_passes() {
        assert!(
            failure("Error: Internal error occurred: failed calling webhook \"x\"").is_passing()
        );
    }
}
