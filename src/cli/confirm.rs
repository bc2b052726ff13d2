//! Asks before anything is uninstalled or purged.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};
use tokio::sync::Mutex;

use crate::plan::Plan;
use crate::report::Pause;

/// Clusters that are worked on in parallel take turns at the terminal.
static TERMINAL: Mutex<()> = Mutex::const_new(());

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// For a run without `--yes`. A pipeline goes ahead, unless the plan has hazards.
pub async fn removals(plan: &Plan<'_>) -> Result<()> {
    if !can_ask() {
        if plan.hazards.is_empty() {
            return Ok(());
        }
        bail!(
            "nothing was changed: {}\nhint: if that is what you want, pass --yes",
            plan.hazards.join("; ")
        );
    }
    if !plan.needs_confirmation() {
        return Ok(());
    }
    let _turn = TERMINAL.lock().await;
    let _pause = Pause::start();
    let releases: Vec<_> = plan
        .steps
        .iter()
        .flat_map(|step| step.uninstalled())
        .map(|old| old.release.name.to_string())
        .collect();
    let place = plan.site.context.as_deref().unwrap_or("this cluster");
    let question = match releases.as_slice() {
        [] => format!("Go ahead on {place}?"),
        releases => format!("Uninstall {} from {place}?", releases.join(", ")),
    };
    write!(io::stderr(), "{question} [y/N] ")?;
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose())
        .await??
        .unwrap_or_default();
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        bail!("nothing was changed");
    }
    Ok(())
}
