//! Work that is done once a run, however many addons ask for it at the same time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Error, Result};
use futures::TryFutureExt;
use tokio::sync::OnceCell;

use crate::error::Diagnostics;

/// A failure is kept too, so that a repository that is down is not tried again for each addon.
type Outcome<V> = Arc<OnceCell<Result<V, Diagnostics>>>;

pub struct Memo<K, V>(Mutex<HashMap<K, Outcome<V>>>);

/// Its values may be secret.
impl<K, V> std::fmt::Debug for Memo<K, V> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Memo")
    }
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// The value for `key`, if its work has already succeeded.
    pub fn peek(&self, key: &K) -> Option<V> {
        let cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        cells.get(key)?.get()?.clone().ok()
    }

    /// The outcome for `key`. Only the first caller's `work` runs; the others wait for it.
    pub fn get(
        &self,
        key: K,
        work: impl Future<Output = Result<V>>,
    ) -> impl Future<Output = Result<V>> {
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cell = Arc::clone(cells.entry(key).or_default());
        // Held inline, the work would be there several times over, and memos nest.
        let work = Box::pin(work).map_err(|error| Diagnostics::of(&error));
        async move { cell.get_or_init(|| work).await.clone().map_err(Error::from) }
    }
}
