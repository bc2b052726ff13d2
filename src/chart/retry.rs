//! Which failed downloads are tried again.

use std::time::Duration;

use anyhow::{Error, Result};

use crate::retry::{Failures, Retry};

/// How long one attempt may take in all.
pub const DEADLINE: Duration = Duration::from_secs(300);
const ATTEMPTS: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

pub enum DownloadFault {
    /// Worth another try, after the pause that the server asked for, if it did.
    Transient(Error, Option<Duration>),
    Permanent(Error),
}

impl From<Error> for DownloadFault {
    fn from(error: Error) -> Self {
        Self::Permanent(error)
    }
}

pub async fn retry<T, F: Future<Output = Result<T, DownloadFault>>>(
    attempt: impl Fn() -> F,
) -> Result<T> {
    let policy = |fault: &DownloadFault, failures: Failures| match fault {
        DownloadFault::Transient(_, asked) if failures.count < ATTEMPTS => {
            Retry::After(asked.map(|it| it.min(LONGEST_PAUSE)))
        }
        _ => Retry::No,
    };
    let result = crate::retry::retry(attempt, policy, None).await;
    result.map_err(|(DownloadFault::Transient(error, _) | DownloadFault::Permanent(error))| error)
}
