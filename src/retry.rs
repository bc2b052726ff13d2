//! Pauses between tries, and the one loop that tries again after a transient fault.

use std::time::{Duration, Instant};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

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

    /// Sleeps, with jitter so that rivals do not wake together.
    pub async fn pause(&mut self) {
        sleep(self.next.mul_f64(0.75 + fastrand::f64() / 2.0)).await;
        self.next = self.next.mul_f64(1.5).min(self.ceiling);
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Failures {
    pub count: u32,
    /// Since the first.
    pub elapsed: Duration,
}

/// Whether to try again.
#[derive(Debug, Clone, Copy)]
pub enum Retry {
    No,
    /// After the usual pause, or the one that the server asked for.
    After(Option<Duration>),
}

impl Retry {
    pub fn when(is_worthwhile: bool) -> Self {
        if is_worthwhile {
            Self::After(None)
        } else {
            Self::No
        }
    }
}

/// Repeats `attempt` for as long as `policy` says. Once `stop` is cancelled, the last error stands.
pub async fn retry<T, E, F: Future<Output = Result<T, E>>>(
    attempt: impl Fn() -> F,
    policy: impl Fn(&E, Failures) -> Retry,
    stop: Option<&CancellationToken>,
) -> Result<T, E> {
    let mut backoff = Backoff {
        next: Duration::from_millis(150),
        ceiling: Duration::from_secs(5),
    };
    let (mut count, mut first) = (0, None);
    loop {
        let error = match attempt().await {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        count += 1;
        let elapsed = first.get_or_insert_with(Instant::now).elapsed();
        let Retry::After(asked) = policy(&error, Failures { count, elapsed }) else {
            return Err(error);
        };
        let pause = async {
            match asked {
                Some(asked) => sleep(asked).await,
                None => backoff.pause().await,
            }
        };
        let stop = stop.cloned().unwrap_or_default();
        if stop.run_until_cancelled(pause).await.is_none() {
            return Err(error);
        }
    }
}
