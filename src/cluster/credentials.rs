//! Why credentials could not be had. kube's own words for that would quote them.

use anyhow::{Error, anyhow};
use kube::client::AuthError;
use kube::config::KubeconfigError;

/// Why a kubeconfig cannot be read, with none of its text.
pub fn kubeconfig_fault(error: KubeconfigError) -> Error {
    match error {
        KubeconfigError::ReadConfig(cause, _) => cause.into(),
        KubeconfigError::Parse(cause) => anyhow!(
            "it is not valid at line {}\n\
             hint: a kubeconfig is plain YAML; one from a CI secret may still be in base64",
            cause.location().map_or(1, |place| place.line())
        ),
        other => other.into(),
    }
}

/// Why signing in failed, with a plugin's stderr but never its stdout.
pub fn sign_in_fault(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { cmd, out } => format!(
            "the credential plugin `{cmd}` ended with {}\n{}\
             hint: your login may have expired; check it with `kubectl auth whoami`",
            out.status,
            String::from_iter(
                String::from_utf8_lossy(&out.stderr)
                    .lines()
                    .flat_map(|line| [line, "\n"])
            )
        ),
        AuthError::AuthExecStart(cause) => format!(
            "cannot start the credential plugin: {cause}\n\
             hint: install the `exec.command` of the kubeconfig's user"
        ),
        AuthError::AuthExecParse(_) => {
            "the credential plugin printed no valid ExecCredential".into()
        }
        other => other.to_string(),
    }
}
