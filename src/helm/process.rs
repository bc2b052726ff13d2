//! Starts one Helm process and collects its result.

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::requests::{LOG_FLAG, RequestLog};
use super::warnings::server_warnings;
use super::{Helm, HelmError};
use crate::redact::{Name, Secrets};

/// How long Helm may finish by itself once bctl is asked to stop.
const WIND_UP: Duration = Duration::from_secs(3);

/// Collecting garbage less often saves Helm a tenth to a quarter of its CPU time.
const GO_TUNING: [(&str, &str); 2] = [("GOGC", "400"), ("GOMEMLIMIT", "768MiB")];

#[derive(Default, Clone)]
pub struct Invocation<'a> {
    args: Vec<OsString>,
    pub env: Vec<(&'static str, OsString)>,
    pub stdin: &'a str,
    /// Once cancelled, Helm is told to record the release as failed and end.
    pub stop: Option<&'a CancellationToken>,
    /// Whether it changes the cluster, which it may only do while bctl holds the run lock.
    pub writes: bool,
    pub requests: Option<&'a RequestLog>,
}

impl Invocation<'_> {
    pub fn new(args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        let args = args.into_iter().map(|arg| arg.as_ref().to_owned());
        Self {
            args: args.collect(),
            ..Self::default()
        }
    }

    pub fn arg(&mut self, arg: impl Into<OsString>) -> &mut Self {
        self.args.push(arg.into());
        self
    }

    pub fn arg_if(&mut self, wanted: bool, arg: &str) -> &mut Self {
        if wanted { self.arg(arg) } else { self }
    }

    /// Adds `--name=value` as one word, so that no value can be read as a flag.
    pub fn flag(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        let mut word = OsString::from(format!("--{name}="));
        word.push(value);
        self.arg(word)
    }

    /// Returns what Helm printed.
    pub async fn run(&self, helm: &Helm) -> Result<String> {
        String::from_utf8(self.output(helm).await?.stdout).context("Helm's output is not UTF-8")
    }

    /// Returns the API server's warnings.
    pub async fn run_for_warnings(&self, helm: &Helm) -> Result<Vec<String>> {
        let output = self.output(helm).await?;
        Ok(server_warnings(&String::from_utf8_lossy(&output.stderr)))
    }

    fn echo(&self, secrets: &Secrets) -> String {
        let word = |(index, arg): (usize, &OsString)| {
            let arg = arg.to_string_lossy();
            let word = match arg.split_once('=') {
                Some((flag @ "--namespace", name)) => {
                    format!("{flag}={}", secrets.scrub_name(Name::namespace(name)))
                }
                None if index == 1 => secrets.scrub_name(Name::release(&arg)),
                _ => secrets.redact(&arg),
            };
            // The lists of API versions and labels run to pages.
            console::truncate_str(&word, 200, "…").into_owned()
        };
        Vec::from_iter(self.args.iter().enumerate().map(word)).join(" ")
    }

    async fn output(&self, helm: &Helm) -> Result<Output> {
        if let Some(echo) = helm.echo {
            echo(&format!("$ helm {}", self.echo(&helm.secrets)));
        }
        let mut child = self.command(helm)?.spawn().context("cannot start Helm")?;
        let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let stdin = child.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // Helm may fail before it reads; its own error then says why.
                let _ = stdin.write_all(self.stdin.as_bytes()).await;
            }
        };
        let finish = async { tokio::join!(feed, child.wait_with_output()).1 };
        let scratch = helm.guarded()?;
        let output = tokio::select! {
            output = finish => output?,
            never = scratch.heartbeat(), if self.writes => match never {},
            never = self.terminate_when_stopped(pid) => match never {},
        };
        let mut stderr = String::from_utf8_lossy(&output.stderr);
        if let Some(requests) = self.requests {
            stderr = requests.take_from(&stderr).into();
        }
        if output.status.success() {
            return Ok(output);
        }
        let verb = self.args.first().map(|verb| verb.display().to_string());
        Err(HelmError::new(verb.unwrap_or_default(), output.status, &stderr).into())
    }

    async fn terminate_when_stopped(&self, pid: Option<Pid>) -> std::convert::Infallible {
        if let (Some(stop), Some(pid)) = (self.stop, pid) {
            stop.cancelled().await;
            tokio::time::sleep(WIND_UP).await;
            // It can only fail if Helm has just ended.
            let _ = kill_process(pid, Signal::TERM);
        }
        std::future::pending().await
    }

    fn command(&self, helm: &Helm) -> Result<Command> {
        let mut command = Command::new(helm.program()?);
        command
            .args(&self.args)
            .args(self.requests.map(|_| LOG_FLAG))
            .process_group(helm.guarded()?.process_group())
            .kill_on_drop(true)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        withhold_overrides(&mut command);
        let is_unset = |(name, _): &(&str, &str)| env::var_os(name).is_none();
        command.envs(GO_TUNING.into_iter().filter(is_unset));
        if let Some(file) = &helm.target.kubeconfig {
            command.env("KUBECONFIG", file);
        }
        if let Some(context) = &helm.target.context {
            command.env("HELM_KUBECONTEXT", context);
        }
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        Ok(command)
    }
}

/// Takes away the variables that would send Helm to another cluster than bctl's, or make it print values.
pub fn withhold_overrides(command: &mut Command) {
    for (variable, _) in env::vars_os() {
        let name = variable.to_str().unwrap_or_default();
        if name.starts_with("HELM_KUBE")
            || matches!(name, "HELM_NAMESPACE" | "HELM_DEBUG" | "KUBERNETES_MASTER")
        {
            command.env_remove(name);
        }
    }
}
