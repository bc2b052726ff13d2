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
const PUBLIC_NAME: &str = "bctl";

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
            let link = plugins_dir.join(entry.file_name());
            match symlink(path::absolute(entry.path())?, link) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                linked => linked.with_context(|| {
                    format!("cannot link the Helm plugin {}", entry.path().display())
                })?,
            }
        }
    }
    Ok(())
}

/// Installs or refreshes the plugin for plain Helm among the user's plugins, and returns its folder.
pub fn install(program: &Path) -> Result<PathBuf> {
    let first = user_folders()?.into_iter().next();
    let plugins_dir = first.context("HELM_PLUGINS names no folder")?;
    let folder = write_manifest(&plugins_dir, PUBLIC_NAME, "${HELM_PLUGIN_DIR}/bctl")?;
    let link = folder.join("bctl");
    if link.is_symlink() {
        fs::remove_file(&link)?;
    }
    symlink(program, &link).with_context(|| format!("cannot write {}", link.display()))?;
    Ok(folder)
}

/// Removes the plugin for plain Helm, and returns its folder if it was there.
pub fn uninstall() -> Result<Option<PathBuf>> {
    let mut candidates = user_folders()?.into_iter().map(|it| it.join(PUBLIC_NAME));
    let installed = candidates.find(|folder| folder.exists());
    if let Some(folder) = &installed {
        fs::remove_dir_all(folder)
            .with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(installed)
}

/// If plain Helm 4 started this process: output that makes it fail and quote `message`.
/// It drops a failed plugin's stderr, but repeats a malformed separator line in its own error.
pub fn relay(message: &str) -> Option<String> {
    std::env::var_os("HELM_PLUGIN_NAME").filter(|name| name == PUBLIC_NAME)?;
    // All must fit on one line, so an excerpt gives only its label.
    let gist = |line: &str| -> Option<String> {
        let line = line.trim();
        let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
        let text = match unnumbered.strip_prefix('|') {
            Some(excerpt) => excerpt
                .trim_start()
                .strip_prefix('^')?
                .trim_start_matches(['^', ' ']),
            None => line,
        };
        (!text.is_empty()).then(|| text.to_owned())
    };
    let parts: Vec<_> = message.lines().filter_map(gist).collect();
    // No YAML starts with `@`, so no Helm can take this for a manifest.
    Some(format!("\n--- @bctl: {}\n", parts.join("  ")))
}

fn user_folders() -> Result<Vec<PathBuf>> {
    Ok(
        match std::env::var_os("HELM_PLUGINS").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => vec![home::data().join("plugins")],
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
