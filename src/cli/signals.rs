//! Ctrl-C and SIGTERM: the first asks the run to wind up, the second ends it.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::report::notice;

/// A token that the first signal cancels.
pub fn watch() -> Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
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
