//! Large documents, each held once. A run meets the same CRDs in stored manifests, in renderings and on every cluster.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use serde_json::Value;
use sha2::{Digest, Sha256};

const LARGE: usize = 8 << 10;

type Slot = Arc<Mutex<Weak<Value>>>;

static IN_USE: LazyLock<Mutex<HashMap<[u8; 32], Slot>>> = LazyLock::new(Mutex::default);

/// What a document means, which `parse` says unless that is in use already.
pub fn interned<E>(
    document: &str,
    parse: impl FnOnce() -> Result<Value, E>,
) -> Result<Arc<Value>, E> {
    if document.len() < LARGE {
        return parse().map(Arc::new);
    }
    let digest = Sha256::digest(document).into();
    let slot = Arc::clone(
        IN_USE
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(digest)
            .or_default(),
    );
    let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = slot.upgrade() {
        return Ok(known);
    }
    let value = Arc::new(parse()?);
    *slot = Arc::downgrade(&value);
    Ok(value)
}
