//! Asks before anything is uninstalled or purged.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use tokio::sync::Mutex;

use super::Global;
use crate::engine::Consent;
use crate::plan::{Plan, Step};
use crate::report::{Pause, Progress, Sanitizer};

/// Clusters that are worked on in parallel take turns at the terminal.
static TERMINAL: Mutex<()> = Mutex::const_new(());

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Shows a plan that is about to be applied, and asks if it calls for that.
pub async fn review(
    plan: &Plan,
    yes: bool,
    progress: &Progress,
    global: &Global,
) -> Result<Consent> {
    let asks = !yes && can_ask() && plan.needs_confirmation();
    progress.plan(plan, asks);
    if asks {
        ask(plan, &global.sanitizer()).await
    } else {
        Ok(Consent::NotAsked)
    }
}

async fn ask(plan: &Plan, sanitizer: &Sanitizer) -> Result<Consent> {
    let _turn = TERMINAL.lock().await;
    let _pause = Pause::start();
    let uninstalled = plan.steps().flat_map(Step::uninstalled);
    let releases = sanitizer.lines(uninstalled.map(|old| &old.release.name));
    let place = plan.site.context.as_deref().unwrap_or("this cluster");
    let question = match releases.as_slice() {
        [] => format!("Go ahead on {place}?"),
        releases => format!("Uninstall {} from {place}?", releases.join(", ")),
    };
    write!(io::stderr(), "{question} [y/N] ")?;
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose())
        .await??
        .unwrap_or_default();
    let is_yes = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    Ok(if is_yes {
        Consent::Given
    } else {
        Consent::Refused
    })
}
