//! Keeps what comes from a Git repository to its checkout.
//!
//! A path that is written in a checkout's file starts with that checkout's root, so the path itself says whose it is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// Each root, which is a real path, and whether it is trusted.
static ROOTS: Mutex<BTreeMap<PathBuf, bool>> = Mutex::new(BTreeMap::new());

/// The places in checkouts that only point to their content, and what each is.
static POINTERS: Mutex<BTreeMap<PathBuf, &str>> = Mutex::new(BTreeMap::new());

pub fn add_pointer(real: PathBuf, what: &'static str) {
    POINTERS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .insert(real, what);
}

/// The pointer that a real path is, or lies in.
pub(super) fn pointer_at(real: &Path) -> Option<(&Path, &'static str)> {
    let pointers = POINTERS.lock().unwrap_or_else(PoisonError::into_inner);
    real.ancestors()
        .find_map(|it| Some((it, *pointers.get(it)?)))
}

pub fn add_checkout(root: &Path, is_trusted: bool) {
    *ROOTS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(root.into())
        .or_default() |= is_trusted;
}

/// The root of the checkout that a path starts in, wherever it leads, and whether that is trusted.
pub(super) fn checkout_of(path: &Path) -> Option<(PathBuf, bool)> {
    let roots = ROOTS.lock().unwrap_or_else(PoisonError::into_inner);
    roots
        .iter()
        .find(|(root, _)| path.starts_with(root))
        .map(|(root, is_trusted)| (root.clone(), *is_trusted))
}

/// Whether files in this folder may use what is on the machine.
pub fn is_trusted(folder: &Path) -> bool {
    checkout_of(folder).is_none_or(|(_, is_trusted)| is_trusted)
}
