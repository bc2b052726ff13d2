//! A throwaway local control plane: real etcd, API server and controllers, and a stand-in node.
//!
//! [`up`] starts `bctl sandbox serve` in the background, which is [`serve`]: it owns the three
//! programs and plays the node. The two sides share nothing but a folder.

mod api;
mod credentials;
mod node;
mod programs;
mod state;
mod supervisor;
mod tools;

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use etcetera::BaseStrategy;
use tokio::time::{sleep, timeout};

pub use supervisor::serve;
pub use tools::Tool;

use self::programs::Program;
use self::state::StateDir;
use crate::error::Diagnostic;

/// What to tell whoever starts a sandbox.
pub const CAVEAT: &str = "No container runs in it: pods are only marked ready.";

const POLL: Duration = Duration::from_millis(50);
/// Far above the usual few seconds, for a machine under heavy load.
const TIMEOUT: Duration = Duration::from_secs(120);

/// A control plane that is ready for requests.
#[derive(Debug)]
pub struct Sandbox {
    state: StateDir,
}

impl Sandbox {
    /// A kubeconfig with an administrator's rights, which only this user can read.
    pub fn kubeconfig(&self) -> PathBuf {
        self.state.kubeconfig()
    }
}

/// Starts the sandbox unless it is running, and waits until it is ready.
pub async fn up() -> Result<Sandbox> {
    let state = StateDir::locate()?;
    let _turn = state.take_turn()?;
    if !state.is_alive()? {
        launch(&state)?;
    }
    let ready = async {
        while state.is_alive()? {
            if state.kubeconfig().exists() {
                return Ok(());
            }
            sleep(POLL).await;
        }
        bail!("the sandbox did not start:\n{}", state.log_tail(state::LOG))
    };
    timeout(TIMEOUT, ready).await.map_err(|_| {
        let logs = state.dir().display();
        Diagnostic::new(format!(
            "the sandbox is still not ready; its logs are in {logs}"
        ))
        .hint("`bctl sandbox down` discards it")
    })??;
    Ok(Sandbox { state })
}

/// The sandbox, if it is running and ready.
pub fn running() -> Result<Option<Sandbox>> {
    let state = StateDir::locate()?;
    Ok((state.is_alive()? && state.kubeconfig().exists()).then_some(Sandbox { state }))
}

/// Stops the sandbox and deletes all that it held. Returns whether it was running.
pub async fn down() -> Result<bool> {
    let state = StateDir::locate()?;
    let _turn = state.take_turn()?;
    let was_alive = state.is_alive()?;
    if was_alive {
        let lifeline = state.cut_lifeline()?;
        let ended = async {
            while lifeline.is_held()? {
                sleep(POLL).await;
            }
            anyhow::Ok(())
        };
        timeout(TIMEOUT, ended)
            .await
            .context("the sandbox's programs did not end")??;
    }
    state.remove()?;
    Ok(was_alive)
}

/// Helm from `PATH`, or else the pinned one, installed if need be.
pub async fn helm() -> Result<PathBuf> {
    tokio::task::spawn_blocking(|| Tool::HELM_4.find()).await?
}

fn launch(state: &StateDir) -> Result<()> {
    // Installed here, where the user sees the progress and any error.
    for program in Program::ALL {
        program.tool().find()?;
    }
    let lifeline = state.reset()?;
    let log = state.append_to(state::LOG)?;
    Command::new(env::current_exe()?)
        .args(["sandbox", "serve"])
        .stdin(lifeline)
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
        .context("cannot start the sandbox")?;
    Ok(())
}

/// The folder that `variable` names, or else `name` in bctl's part of the user's cache.
fn cache_folder(variable: &str, name: &str) -> Result<PathBuf> {
    match env::var_os(variable).filter(|path| !path.is_empty()) {
        Some(path) => Ok(std::path::absolute(path)?),
        None => Ok(etcetera::choose_base_strategy()?
            .cache_dir()
            .join("bctl")
            .join(name)),
    }
}
