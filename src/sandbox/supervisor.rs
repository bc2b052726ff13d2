//! The background process that owns the control plane's programs and plays its node.

use std::cell::Cell;
use std::convert::Infallible;
use std::env;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio::process::{Child, Command};
use tokio::time::sleep;

use super::api::ApiClient;
use super::credentials::Credentials;
use super::programs::Program;
use super::state::{Lifeline, StateDir};
use super::{POLL, node};

const LIFELINE_POLL: Duration = Duration::from_millis(250);
/// A program that ends sooner than this after a restart would only end again.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

/// Runs the sandbox that [`up`](super::up) has prepared, until its lifeline is cut.
pub async fn serve() -> Result<()> {
    let state = StateDir::locate()?;
    ensure!(
        state.is_alive()? && !state.kubeconfig().exists(),
        "only `bctl sandbox up` runs this command"
    );
    // Away from the terminal, so that neither Ctrl-C nor closing it ends the sandbox.
    rustix::process::setsid()?;
    let lifeline = Lifeline::inherited()?;
    state.write("sandbox.pid", &std::process::id().to_string())?;
    let supervisor = Supervisor {
        credentials: Credentials::create(&state)?,
        state,
        reaper: reaper()?,
        ready: Cell::new(false),
    };
    let cut = async {
        while !lifeline.is_cut()? {
            sleep(LIFELINE_POLL).await;
        }
        Ok(())
    };
    tokio::select! {
        result = cut => result,
        Err(error) = supervisor.run() => Err(error),
    }
}

/// Leads the programs' process group, and kills that group when its stdin closes. That happens
/// however the supervisor ends, SIGKILL included.
fn reaper() -> Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", "read -r _; kill -s KILL 0"])
        .stdin(Stdio::piped())
        .process_group(0)
        .spawn()
        .context("cannot run /bin/sh")
}

struct Supervisor {
    state: StateDir,
    credentials: Credentials,
    reaper: Child,
    ready: Cell<bool>,
}

impl Supervisor {
    async fn run(&self) -> Result<Infallible> {
        let api = ApiClient(self.credentials.client()?);
        let rest = async {
            api.wait_for("/readyz", POLL).await;
            node::register(&api).await?;
            tokio::select! {
                result = self.keep_running(Program::Controllers) => result,
                Err(error) = self.announce(&api) => Err(error),
                never = node::run(&api) => Ok(never),
                result = node::logs::serve(&api, self.credentials.acceptor()?) => result,
            }
        };
        tokio::select! {
            result = self.keep_running(Program::Etcd) => result,
            result = self.keep_running(Program::ApiServer) => result,
            result = rest => result,
        }
    }

    /// Publishes the kubeconfig once the controllers show signs of work.
    async fn announce(&self, api: &ApiClient) -> Result<()> {
        let account = "/api/v1/namespaces/default/serviceaccounts/default";
        api.wait_for(account, POLL).await;
        self.ready.set(true);
        self.state
            .write(self.state.kubeconfig(), &self.credentials.kubeconfig())
    }

    /// Runs a program, and runs it again when it ends, as a kubelet would.
    async fn keep_running(&self, program: Program) -> Result<Infallible> {
        let name = program.tool().program;
        let log = format!("{name}.log");
        loop {
            let started = Instant::now();
            let mut child = self.spawn(program, &log)?;
            let pid = child.id().unwrap_or_default();
            self.state.write(format!("{name}.pid"), &pid.to_string())?;
            let status = child.wait().await?;
            if !self.ready.get() || started.elapsed() < SHORTEST_LIFE {
                bail!("{name} ended ({status}):\n{}", self.state.log_tail(&log));
            }
            eprintln!("{name} ended ({status}); starting it again");
        }
    }

    fn spawn(&self, program: Program, log: &str) -> Result<Child> {
        let path = program.tool().find()?;
        let group = self.reaper.id().context("the reaper has ended")?;
        let mut command = Command::new(&path);
        // etcd reads its settings from these too, and they may be meant for a real one.
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"ETCD_") {
                command.env_remove(name);
            }
        }
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        // They are Go programs, and this trades memory for less time in the collector, up to a point.
        command.env("GOGC", "400").env("GOMEMLIMIT", "4GiB");
        // It inherits stdin, the lifeline, so the sandbox counts as alive until it has ended too.
        command
            .args(program.args(self.credentials.port))
            .current_dir(self.state.dir())
            .stderr(self.state.append_to(log)?)
            .process_group(group.try_into()?)
            .spawn()
            .with_context(|| format!("cannot run {}", path.display()))
    }
}
