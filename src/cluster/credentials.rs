//! Why credentials could not be had. kube's own words for that would quote them.

use anyhow::{Error, anyhow};
use kube::client::AuthError;
use kube::config::KubeconfigError;

use crate::error::Diagnostic;

/// Why a kubeconfig cannot be read, with none of its text.
pub fn kubeconfig_fault(error: KubeconfigError) -> Error {
    match error {
        KubeconfigError::ReadConfig(cause, _) => cause.into(),
        KubeconfigError::Parse(cause) => anyhow!(
            Diagnostic::new(format!(
                "it is not valid at line {}",
                cause.location().map_or(1, |place| place.line())
            ))
            .hint("a kubeconfig is plain YAML; one from a CI secret may still be in base64")
        ),
        other => other.into(),
    }
}

/// Why signing in failed, with a plugin's stderr but never its stdout.
pub fn sign_in_fault(error: &AuthError) -> Diagnostic {
    match error {
        AuthError::AuthExecRun { cmd, out } => {
            let (status, stderr) = (out.status, String::from_utf8_lossy(&out.stderr));
            let said = format!("the credential plugin `{cmd}` ended with {status}\n{stderr}");
            Diagnostic::new(said.trim_end())
                .hint("your login may have expired; check it with `kubectl auth whoami`")
        }
        AuthError::AuthExecStart(cause) => {
            Diagnostic::new(format!("cannot start the credential plugin: {cause}"))
                .hint("install the `exec.command` of the kubeconfig's user")
        }
        AuthError::AuthExecParse(_) => {
            Diagnostic::new("the credential plugin printed no valid ExecCredential")
        }
        other => Diagnostic::new(other.to_string()),
    }
}
