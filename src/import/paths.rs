//! Paths as a blueprint writes them.

use std::path::{Component, Path, PathBuf};

/// The way from the folder `base` to `path`. Both are absolute.
pub(super) fn relative(path: &Path, base: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    let pairs = base.components().zip(&parts);
    let shared = pairs.take_while(|(a, b)| a == *b).count();
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(parts.into_iter().skip(shared)).collect();
    if way.as_os_str().is_empty() {
        ".".into()
    } else {
        way
    }
}

/// Where `path` leads from `folder`, as seen from the root of their repository.
pub(super) fn in_repository(folder: &str, path: &str) -> String {
    let root = Path::new("/");
    relative(&root.join(folder).join(path), root)
        .display()
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_start_from_the_blueprint() {
        for (path, expected) in [
            ("/repo/ops/./charts/a", "charts/a"),
            ("/repo/ops/helmfile.d/../v.yaml", "v.yaml"),
            ("/repo/charts/a", "../charts/a"),
            ("/repo/ops/.", "."),
        ] {
            assert_eq!(
                relative(Path::new(path), Path::new("/repo/ops")),
                Path::new(expected)
            );
        }
    }
}
