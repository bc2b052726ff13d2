//! Finding and rewriting image references.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::spec::Image;
use crate::object::Head;

/// Every image that an object names, sorted and without repeats.
pub fn images_of(object: &Value) -> Vec<String> {
    if !may_name_images(object) {
        return Vec::new();
    }
    // Operators' resources, such as Prometheus, name theirs in `spec.image`.
    let mut images = Vec::from_iter(object["spec"]["image"].as_str().map(str::to_owned));
    each_mention(&mut object.clone(), &mut |image| images.push(image.clone()));
    images.retain(|image| !image.is_empty());
    images.sort();
    images.dedup();
    images
}

/// A CRD describes `containers`, and has none.
pub(super) fn may_name_images(object: &Value) -> bool {
    Head::of(object).kind != "CustomResourceDefinition"
}

/// Visits the images of containers and of image volumes, at any depth.
fn each_image(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_image(item, visit)),
        Value::Object(map) => {
            for (key, child) in map {
                each_image(child, visit);
                let pointer = match key.as_str() {
                    "containers" | "initContainers" => "/image",
                    "volumes" => "/image/reference",
                    _ => continue,
                };
                for item in child.as_array_mut().into_iter().flatten() {
                    if let Some(Value::String(image)) = item.pointer_mut(pointer) {
                        visit(image);
                    }
                }
            }
        }
        _ => {}
    }
}

/// Visits those, and the images that an operator is told of: in arguments, variables and its custom resources.
pub(super) fn each_mention(object: &mut Value, visit: &mut impl FnMut(&mut String)) {
    if Head::of(object).kind != "Secret" {
        visit_texts(object, "", visit);
    }
}

/// `name` is the key, the flag or the variable that the value goes by.
fn visit_texts(value: &mut Value, name: &str, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => {
            let (flag, given) = text
                .split_once('=')
                .filter(|_| text.starts_with('-'))
                .map_or((None, &**text), |(flag, given)| (Some(flag), given));
            if is_image(flag.unwrap_or(name), given) {
                let (mut image, start) = (given.to_owned(), text.len() - given.len());
                visit(&mut image);
                text.replace_range(start.., &image);
            }
        }
        Value::Array(items) => {
            let mut flag = None;
            for item in items {
                let is_container = matches!(
                    name,
                    "containers" | "initContainers" | "ephemeralContainers"
                );
                match item.get_mut("image") {
                    // Here even a bare name is an image, but for the one that Istio replaces.
                    Some(Value::String(image))
                        if is_container && image != "auto" && !is_image("image", image) =>
                    {
                        visit(image)
                    }
                    Some(source) if name == "volumes" => {
                        if let Some(Value::String(image)) = source.get_mut("reference") {
                            visit(image);
                        }
                        continue;
                    }
                    _ => {}
                }
                let next_flag = item
                    .as_str()
                    .filter(|it| it.starts_with('-') && !it.contains('='))
                    .map(String::from);
                visit_texts(item, flag.as_deref().unwrap_or(name), visit);
                flag = next_flag;
            }
        }
        Value::Object(fields) => {
            let variable = fields
                .get("name")
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_owned();
            for (key, field) in fields.iter_mut().filter(|(key, _)| *key != "metadata") {
                visit_texts(field, if key == "value" { &variable } else { key }, visit);
            }
        }
        _ => {}
    }
}

/// A registry with a version is an image under any name. Under a name that says so, less is enough.
fn is_image(name: &str, text: &str) -> bool {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?<host>(?:[a-z0-9-]+(?:\.[a-z0-9-]+)+|localhost)(?::[0-9]+)?/|[a-z0-9-]+:[0-9]+/)?[a-z0-9][a-z0-9._/-]*(?::(?<tag>[0-9A-Za-z_][0-9A-Za-z_.-]*))?(?<digest>@sha256:[0-9a-f]{64})?$")
            .expect("the pattern is fixed")
    });
    // `16:9` and `cdn.example.com/logo.png` have the shape too.
    let is_picture = || {
        [".png", ".jpg", ".jpeg", ".svg", ".gif", ".ico", ".webp"]
            .iter()
            .any(|it| text.ends_with(it))
    };
    let Some(found) =
        (text.contains([':', '/']) && text.contains(char::is_alphabetic) && !is_picture())
            .then(|| REFERENCE.captures(text))
            .flatten()
    else {
        return false;
    };
    let (has_host, has_digest, tag) = (
        found.name("host").is_some(),
        found.name("digest").is_some(),
        found.name("tag").map(|it| it.as_str()),
    );
    // A taint has the same shape: `example.com/key:NoSchedule`.
    let is_version = tag.is_some_and(|it| {
        it == "latest"
            || it
                .trim_start_matches('v')
                .starts_with(|it: char| it.is_ascii_digit())
    });
    let name = name.to_lowercase();
    let says_so = name.ends_with("image") || name.starts_with("related_image");
    (has_host && (has_digest || is_version))
        || (says_so && (has_host || has_digest || tag.is_some()))
}

/// The name, the tag and the digest, of which the last two may be empty.
pub(super) fn parts(image: &str) -> (&str, &str, &str) {
    let (tagged, digest) = image.split_once('@').unwrap_or((image, ""));
    // A colon before a slash starts a registry's port.
    let (name, tag) = tagged
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .unwrap_or((tagged, ""));
    (name, tag, digest)
}

impl Image {
    /// Rewrites the images of this name, and says whether any changed.
    pub(super) fn apply(&self, object: &mut Value) -> bool {
        let mut changed = false;
        each_image(object, &mut |image| {
            if let Some(new) = self.rewrite(image).filter(|new| new != image) {
                *image = new;
                changed = true;
            }
        });
        changed
    }

    fn rewrite(&self, image: &str) -> Option<String> {
        let ((name, tag, digest), tagged) =
            (parts(image), image.split('@').next().unwrap_or(image));
        if ![name, tagged, image].iter().any(|it| self.name.matches(it)) {
            return None;
        }
        let (tag, digest) = match (self.new_tag.as_str(), self.digest.as_str()) {
            ("", "") => (tag, digest),
            new => new,
        };
        let mut new = if self.new_name.is_empty() {
            name
        } else {
            &self.new_name
        }
        .to_owned();
        for (separator, part) in [(':', tag), ('@', digest)] {
            if !part.is_empty() {
                new.push(separator);
                new.push_str(part);
            }
        }
        Some(new)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_part_is_replaced_as_in_kustomize() {
        for (rule, image, expected) in [
            (
                json!({"name": "a", "newName": "r.io/b"}),
                "a:1@sha256:0",
                Some("r.io/b:1@sha256:0"),
            ),
            (
                json!({"name": "a", "newTag": "2"}),
                "a:1@sha256:0",
                Some("a:2"),
            ),
            (
                json!({"name": "a", "digest": "sha256:1"}),
                "a:1",
                Some("a@sha256:1"),
            ),
            (
                json!({"name": "a", "newTag": "2", "digest": "sha256:1"}),
                "a",
                Some("a:2@sha256:1"),
            ),
            (
                json!({"name": "r:5000/a", "newTag": "2"}),
                "r:5000/a",
                Some("r:5000/a:2"),
            ),
            (
                json!({"name": ".*/a", "newTag": "2"}),
                "r.io/a:1",
                Some("r.io/a:2"),
            ),
            (json!({"name": "a:1", "newTag": "2"}), "a:1", Some("a:2")),
            (json!({"name": "a:1", "newTag": "2"}), "a:3", None),
            (json!({"name": "a", "newTag": "2"}), "r.io/a", None),
            (json!({"name": "a", "newTag": "2"}), "ab", None),
        ] {
            let rewritten = serde_json::from_value::<Image>(rule.clone())
                .unwrap()
                .rewrite(image);
            assert_eq!(rewritten.as_deref(), expected, "{rule} on {image}");
        }
    }

    #[test]
    fn images_are_listed_from_any_depth() {
        let mut object = json!({"kind": "Any", "spec": {"image": "d", "deep": [{
            "containers": [{"image": "b"}, {"image": "b"}, {"image": ""}],
            "initContainers": [{"image": "a"}],
            "volumes": [{"image": {"reference": "c"}}],
        }]}});
        assert_eq!(images_of(&object), ["a", "b", "c", "d"]);
        object["kind"] = json!("CustomResourceDefinition");
        assert!(images_of(&object).is_empty());
    }
}
