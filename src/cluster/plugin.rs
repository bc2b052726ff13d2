//! Runs a kubeconfig's credential plugin.
//!
//! kube would run it for every request in a token's last minute, on the thread that renews the lock, and never again
//! for a certificate or for a token with no expiry.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::process::Stdio;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use jiff::{SignedDuration, Timestamp};
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;
use tokio::sync::Mutex as Turn;

use crate::error::Diagnostic;

/// A credential is renewed this long before it expires, or halfway there, so that no request waits for a slow plugin.
const EARLY: SignedDuration = SignedDuration::from_mins(1);

type Latest = Arc<Turn<Option<Arc<Credential>>>>;

/// By all that a plugin is given, so that clusters with one user share one sign-in.
static LATEST: LazyLock<Mutex<HashMap<String, Latest>>> = LazyLock::new(Mutex::default);
/// Each first sign-in may ask the user. A renewal does not queue behind those, or its lock could lapse.
static FIRST_SIGN_IN: Turn<()> = Turn::const_new(());

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
    #[serde(skip)]
    renew_at: Option<Timestamp>,
}

impl Credential {
    pub fn has_expired(&self) -> bool {
        self.expiration_timestamp
            .is_some_and(|it| it <= Timestamp::now())
    }

    pub fn expires_soon(&self) -> bool {
        self.renew_at.is_some_and(|it| it <= Timestamp::now())
    }
}

/// The latest credential, unless that is the `stale` one or has expired.
pub async fn credential(
    plugin: &ExecConfig,
    stale: Option<&Arc<Credential>>,
) -> Result<Arc<Credential>, Diagnostic> {
    let key = json!([plugin, plugin.cluster]).to_string();
    let latest = Arc::clone(
        LATEST
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default(),
    );
    let mut latest = latest.lock().await;
    if let Some(known) = latest
        .as_ref()
        .filter(|it| !it.has_expired() && stale.is_none_or(|stale| !Arc::ptr_eq(it, stale)))
    {
        return Ok(known.clone());
    }
    let _turn = if stale.is_none() {
        Some(FIRST_SIGN_IN.lock().await)
    } else {
        None
    };
    let (mut fresh, now) = (run(plugin).await?, Timestamp::now());
    // By a wrong clock it would be asked for again with every request. The server will say.
    fresh.expiration_timestamp = fresh.expiration_timestamp.filter(|it| *it > now);
    // A plugin that hands out what it has cached gives no other before that expires.
    let is_news = |expiry: &Timestamp| {
        latest
            .as_ref()
            .is_none_or(|it| it.expiration_timestamp != Some(*expiry))
    };
    fresh.renew_at = fresh
        .expiration_timestamp
        .filter(is_news)
        .map(|it| it - EARLY.min(it.duration_since(now) / 2));
    Ok(latest.insert(fresh.into()).clone())
}

/// Its stdout is never quoted.
async fn run(plugin: &ExecConfig) -> Result<Credential, Diagnostic> {
    let program = plugin
        .command
        .as_deref()
        .ok_or_else(|| Diagnostic::new("the kubeconfig's `exec` has no `command`"))?;
    let is_interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive, "cluster": plugin.cluster}});
    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(
            plugin
                .env
                .iter()
                .flatten()
                .filter_map(|it| Some((it.get("name")?, it.get("value")?))),
        )
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if is_interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stdout(Stdio::piped())
        // It may show an address to visit, and wait.
        .stderr(if io::stderr().is_terminal() {
            Stdio::inherit()
        } else {
            Stdio::piped()
        })
        .kill_on_drop(true);
    let output = async { command.spawn()?.wait_with_output().await }
        .await
        .map_err(|cause| {
            let hint = plugin
                .install_hint
                .as_deref()
                .unwrap_or("install the `exec.command` of the kubeconfig's user");
            Diagnostic::new(format!(
                "cannot start the credential plugin `{program}`: {cause}"
            ))
            .hint(hint.trim())
        })?;
    if !output.status.success() {
        let said = format!(
            "the credential plugin `{program}` ended with {}\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        return Err(Diagnostic::new(said.trim_end())
            .hint("your login may have expired; check it with `kubectl auth whoami`"));
    }
    let documents =
        crate::yaml::parse_documents(&String::from_utf8_lossy(&output.stdout)).unwrap_or_default();
    let credential = documents
        .first()
        .and_then(|it| Credential::deserialize(&it["status"]).ok());
    credential
        .ok_or_else(|| Diagnostic::new("the credential plugin printed no valid ExecCredential"))
}
