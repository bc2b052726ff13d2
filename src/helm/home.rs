//! Helm's own folders, found as Helm finds them.

use std::env;
use std::path::PathBuf;

/// Holds `repositories.yaml` and registry logins.
pub fn config() -> PathBuf {
    folder("CONFIG", ".config", "Library/Preferences")
}

/// Holds the indexes of added repositories.
pub fn cache() -> PathBuf {
    folder("CACHE", ".cache", "Library/Caches")
}

/// Holds plugins.
pub fn data() -> PathBuf {
    folder("DATA", ".local/share", "Library")
}

fn folder(purpose: &str, on_linux: &str, on_macos: &str) -> PathBuf {
    let set = |prefix| {
        env::var_os(format!("{prefix}_{purpose}_HOME"))
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
    };
    if let Some(own) = set("HELM") {
        return own;
    }
    let base = match set("XDG") {
        Some(base) => base,
        // With no home folder, Helm too looks in the working one.
        None => env::home_dir()
            .unwrap_or_default()
            .join(if cfg!(target_os = "macos") {
                on_macos
            } else {
                on_linux
            }),
    };
    base.join("helm")
}
