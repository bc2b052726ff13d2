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

/// Why no client could be made of a kubeconfig.
pub fn client_fault(error: kube::Error) -> Error {
    match error {
        kube::Error::Auth(cause) => sign_in_fault(&cause).into(),
        other if format!("{other:?}").contains("UnsupportedCertVersion") => {
            let fault = Diagnostic::new(
                "the client certificate is X.509 version 1, which bctl's TLS library refuses",
            );
            fault.hint("reissue it as version 3: give `openssl x509 -req` an extension, as with `-extfile <(echo extendedKeyUsage=clientAuth)`").into()
        }
        other => other.into(),
    }
}

/// Why an `auth-provider` failed, with its command's stderr but never its stdout.
pub fn sign_in_fault(error: &AuthError) -> Diagnostic {
    match error {
        AuthError::AuthExecRun { cmd, out } => Diagnostic::new(
            format!(
                "`{cmd}` ended with {}\n{}",
                out.status,
                String::from_utf8_lossy(&out.stderr)
            )
            .trim_end(),
        ),
        other => Diagnostic::new(other.to_string()),
    }
}
