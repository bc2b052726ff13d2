//! Finding and rewriting image references.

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
    each_image(&mut object.clone(), &mut |image| images.push(image.clone()));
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
        let (tagged, digest) = image.split_once('@').unwrap_or((image, ""));
        // A colon before a slash starts a registry's port.
        let split = tagged
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'));
        let (name, tag) = split.unwrap_or((tagged, ""));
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
