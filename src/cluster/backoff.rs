//! Pauses between tries.

use std::time::Duration;

/// A pause that grows by half each time, up to a ceiling.
#[derive(Debug)]
pub struct Backoff {
    next: Duration,
    ceiling: Duration,
}

impl Backoff {
    /// For watching something that is expected to happen soon.
    pub fn polling() -> Self {
        Self {
            next: Duration::from_millis(25),
            ceiling: Duration::from_secs(1),
        }
    }

    /// For trying again what has failed.
    pub fn retrying() -> Self {
        Self {
            next: Duration::from_millis(150),
            ceiling: Duration::from_secs(5),
        }
    }

    /// Sleeps, with jitter so that rivals do not wake together.
    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next.mul_f64(0.75 + fastrand::f64() / 2.0)).await;
        self.next = self.next.mul_f64(1.5).min(self.ceiling);
    }
}
