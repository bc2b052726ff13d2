//! Helm's own folders, found as Helm finds them.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// Holds `repositories.yaml` and registry logins.
pub fn config() -> Result<PathBuf> {
    folder("CONFIG", ".config", "Library/Preferences")
}

/// Holds the indexes of added repositories.
pub fn cache() -> Result<PathBuf> {
    folder("CACHE", ".cache", "Library/Caches")
}

/// Holds plugins.
pub fn data() -> Result<PathBuf> {
    folder("DATA", ".local/share", "Library")
}

fn folder(purpose: &str, on_linux: &str, on_macos: &str) -> Result<PathBuf> {
    let set = |prefix| {
        env::var_os(format!("{prefix}_{purpose}_HOME"))
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
    };
    if let Some(own) = set("HELM") {
        return Ok(own);
    }
    let base = match set("XDG") {
        Some(base) => base,
        None => env::home_dir()
            .context("cannot find Helm's folders: HOME is not set")?
            .join(if cfg!(target_os = "macos") {
                on_macos
            } else {
                on_linux
            }),
    };
    Ok(base.join("helm"))
}
