//! Trying a download again.

use std::time::Duration;

use anyhow::{Error, Result};

/// How long one attempt may take in all.
pub const DEADLINE: Duration = Duration::from_secs(300);
const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// Why an attempt failed.
pub enum Fault {
    /// Worth another try, after the pause that the server asked for, if it did.
    Passing(Error, Option<Duration>),
    Lasting(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Fault::Lasting(error)
    }
}

/// Repeats `attempt` after a passing fault, with pauses that double.
pub async fn retry<T, F: Future<Output = Result<T, Fault>>>(attempt: impl Fn() -> F) -> Result<T> {
    let (mut left, mut backoff) = (ATTEMPTS, FIRST_PAUSE);
    loop {
        left -= 1;
        let asked = match attempt().await {
            Ok(result) => return Ok(result),
            Err(Fault::Passing(_, asked)) if left > 0 => asked,
            Err(Fault::Passing(error, _) | Fault::Lasting(error)) => return Err(error),
        };
        let jittered = backoff.mul_f64(1.0 + fastrand::f64() / 2.0);
        tokio::time::sleep(asked.unwrap_or(jittered).min(LONGEST_PAUSE)).await;
        backoff *= 2;
    }
}
