//! Registries that stand in for others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::images::{each_mention, parts};

const DOCKER_HUB: &str = "docker.io";

/// Prefixes of images, and what replaces each.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ImageMirrors(pub BTreeMap<String, String>);

impl ImageMirrors {
    /// The longest prefix that ends where a host or a path segment does is replaced.
    pub fn mirrored(&self, image: &str) -> Option<String> {
        let (name, ..) = parts(image);
        let (full, version) = (with_registry(name), &image[name.len()..]);
        let rests = self.0.iter().filter_map(|(from, to)| {
            let from = from.trim_end_matches('/');
            let prefix = if is_host(from) && !from.contains('/') {
                canonical_host(from).into()
            } else {
                with_host(from)
            };
            Some((
                to,
                full.strip_prefix(&prefix)
                    .filter(|rest| rest.is_empty() || rest.starts_with('/'))?,
            ))
        });
        let (to, rest) = rests.min_by_key(|(_, rest)| rest.len())?;
        Some(format!("{}{rest}{version}", to.trim_end_matches('/')))
    }

    /// Says whether any image changed.
    pub(super) fn apply(&self, object: &mut Value) -> bool {
        let mut has_changed = false;
        each_mention(object, &mut |image| {
            if let Some(mirrored) = self
                .mirrored(image)
                .filter(|it| !image.is_empty() && it != image)
            {
                (*image, has_changed) = (mirrored, true);
            }
        });
        has_changed
    }
}

/// As a container runtime reads it: `nginx` is `docker.io/library/nginx`.
fn with_registry(name: &str) -> String {
    let name = with_host(name);
    match name.strip_prefix("docker.io/") {
        Some(path) if !path.contains('/') => format!("{DOCKER_HUB}/library/{path}"),
        _ => name,
    }
}

fn with_host(name: &str) -> String {
    match name.split_once('/') {
        Some((host, path)) if is_host(host) => format!("{}/{path}", canonical_host(host)),
        _ => format!("{DOCKER_HUB}/{name}"),
    }
}

fn is_host(segment: &str) -> bool {
    segment.contains(['.', ':']) || segment == "localhost"
}

fn canonical_host(host: &str) -> &str {
    if matches!(host, "index.docker.io" | "registry-1.docker.io") {
        DOCKER_HUB
    } else {
        host
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_whole_prefix_is_replaced() {
        let pairs = [
            ("docker.io", "m.test/hub/"),
            ("docker.io/bitnami", "m.test/b"),
            ("quay.io/org/app", "m.test/app"),
            ("localhost:5000", "m.test/own"),
        ];
        let mirrors = ImageMirrors(pairs.map(|(from, to)| (from.into(), to.into())).into());
        for (image, expected) in [
            ("nginx", Some("m.test/hub/library/nginx")),
            ("nginx:1.27", Some("m.test/hub/library/nginx:1.27")),
            (
                "index.docker.io/nginx@sha256:ab",
                Some("m.test/hub/library/nginx@sha256:ab"),
            ),
            ("grafana/grafana:11", Some("m.test/hub/grafana/grafana:11")),
            ("bitnami/redis:7", Some("m.test/b/redis:7")),
            (
                "bitnamilegacy/redis",
                Some("m.test/hub/bitnamilegacy/redis"),
            ),
            (
                "quay.io/org/app:v1@sha256:ab",
                Some("m.test/app:v1@sha256:ab"),
            ),
            ("quay.io/org/application:v1", None),
            ("localhost:5000/app:1", Some("m.test/own/app:1")),
            ("localhost:50001/app", None),
            ("docker.io.example.test/app", None),
        ] {
            assert_eq!(mirrors.mirrored(image).as_deref(), expected, "{image}");
        }
    }
}
