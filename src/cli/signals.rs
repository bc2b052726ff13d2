//! Ctrl-C and SIGTERM: the first asks the run to wind up, the second ends it. Ctrl-Z and a hangup do not stop it.

use anyhow::Result;
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::report::notice;

/// A token that the first signal cancels.
pub fn watch() -> Result<CancellationToken> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // A run that stood still would lose its lock, and one that died with its terminal could leave a move half done.
    let mut suspend = signal(SignalKind::from_raw(Signal::TSTP.as_raw()))?;
    drop(signal(SignalKind::hangup())?);
    tokio::spawn(async move {
        while suspend.recv().await.is_some() {
            notice("a run that holds the lock cannot be suspended; Ctrl-C stops it");
        }
    });
    let stop = CancellationToken::new();
    let token = stop.clone();
    tokio::spawn(async move {
        let mut next = async || {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        };
        next().await;
        stop.cancel();
        notice("stopping: nothing new starts, and Helm winds up; a second signal stops at once");
        next().await;
        notice("stopped at once; the next apply picks up from here");
        // The watchdog kills Helm, and the lock lapses.
        std::process::exit(1);
    });
    Ok(token)
}
