//! Ctrl-C and SIGTERM: the first asks the run to wind up, the second ends it.

use std::io::{self, Write};

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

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
        let _ = writeln!(
            io::stderr(),
            "stopping: nothing new starts, and Helm winds up; a second signal stops at once"
        );
        next().await;
        let _ = writeln!(
            io::stderr(),
            "stopped at once; the next apply picks up from here"
        );
        // The watchdog kills Helm, and the lock lapses.
        std::process::exit(1);
    });
    Ok(token)
}
