//! Helm 4 runs a post-renderer only as a plugin.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};

use super::home;

/// The plugin through which bctl's own runs of Helm call back.
pub const NAME: &str = "bctl-run";
/// The variable that tells that plugin where bctl is. Helm would cut a literal path at each space.
pub const EXE_VARIABLE: &str = "BCTL_EXE";
/// The plugin for plain Helm, named so that Helm 3's `--post-renderer bctl` works unchanged.
pub const PUBLIC_NAME: &str = "bctl";

/// Fills a folder for `HELM_PLUGINS` with [`NAME`] and a link to each of the user's plugins.
/// A list of two folders would hide the user's downloader plugins.
pub fn write(plugins_dir: &Path) -> Result<()> {
    write_manifest(plugins_dir, NAME, &format!("${{{EXE_VARIABLE}}}"))?;
    for folder in user_folders()? {
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            entries => entries
                .with_context(|| format!("cannot list Helm's plugins in {}", folder.display()))?,
        };
        for entry in entries {
            let entry = entry?;
            match symlink(
                path::absolute(entry.path())?,
                plugins_dir.join(entry.file_name()),
            ) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                linked => linked.with_context(|| {
                    format!("cannot link the Helm plugin {}", entry.path().display())
                })?,
            }
        }
    }
    Ok(())
}

/// Installs or refreshes [`PUBLIC_NAME`] among the user's plugins, and returns its folder.
pub fn install(program: &Path) -> Result<PathBuf> {
    let plugins_dir = user_folders()?
        .into_iter()
        .next()
        .context("HELM_PLUGINS names no folder")?;
    let folder = write_manifest(&plugins_dir, PUBLIC_NAME, "${HELM_PLUGIN_DIR}/bctl")?;
    let link = folder.join("bctl");
    if link.is_symlink() {
        fs::remove_file(&link)?;
    }
    symlink(program, &link).with_context(|| format!("cannot write {}", link.display()))?;
    Ok(folder)
}

/// Output that makes Helm 4 fail and quote `message`. It drops a failed plugin's stderr,
/// but repeats a malformed separator line in its own error.
pub fn relay(message: &str) -> String {
    let is_excerpt = |line: &&str| {
        line.trim_start_matches(|c: char| c.is_ascii_digit())
            .trim_start()
            .starts_with('|')
    };
    let lines: Vec<_> = message
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !is_excerpt(line))
        .collect();
    // No YAML starts with `@`, so no Helm can take this for a manifest.
    format!("\n--- @bctl: {}\n", lines.join("  "))
}

fn user_folders() -> Result<Vec<PathBuf>> {
    Ok(
        match std::env::var_os("HELM_PLUGINS").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => vec![home::data()?.join("plugins")],
        },
    )
}

fn write_manifest(plugins_dir: &Path, name: &str, command: &str) -> Result<PathBuf> {
    let folder = plugins_dir.join(name);
    let manifest = crate::yaml::to_string(&serde_json::json!({
        "apiVersion": "v1",
        "name": name,
        "version": env!("CARGO_PKG_VERSION"),
        "type": "postrenderer/v1",
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": command}]},
    }))?;
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(folder.join("plugin.yaml"), manifest))
        .with_context(|| format!("cannot write a Helm plugin in {}", folder.display()))?;
    Ok(folder)
}
