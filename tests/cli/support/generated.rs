//! Files in the repository that are made from something else.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// A path in this repository.
pub fn in_repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Asserts that a committed file holds `current`. With `BCTL_UPDATE` set, it is written first.
///
/// Each test that calls this ends in `is_current`, so that one command rewrites every such file.
#[track_caller]
pub fn assert_current(path: &str, current: &str) {
    if env::var_os("BCTL_UPDATE").is_some() {
        fs::write(in_repo(path), current).unwrap();
    }
    let stored = fs::read_to_string(in_repo(path)).unwrap_or_default();
    assert!(
        stored == current,
        "{path} is stale; `BCTL_UPDATE=1 cargo test --test cli is_current` rewrites it:\n{}",
        similar::TextDiff::from_lines(stored.as_str(), current).unified_diff()
    );
}
