//! One change, and the objects that it is aimed at.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::edit::MergeEdit;
use super::manifest::Manifest;
use super::spec::Image;
use super::{ImageMirrors, Target, images, json, merge};
use crate::error::Span;
use crate::object::{Head, Role};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct PatchStep {
    pub aim: Aim,
    pub change: PatchChange,
    pub optional: bool,
    #[serde(skip)]
    pub span: Option<Span>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Aim {
    Target(Box<Target>),
    /// The one object that a strategic merge patch names.
    Named(NameMatch),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct NameMatch {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum PatchChange {
    Merge(MergeEdit),
    Json(Vec<json::Operation>),
    Image(Image),
    Mirror(ImageMirrors),
}

impl Aim {
    /// Whether this is aimed at an object, which was `first` before the renderer began.
    pub fn selects(&self, object: &Value, first: Head, role: Role, namespace: &str) -> bool {
        match self {
            Self::Target(target) if role == Role::Crd && target.kind.is_empty() => false,
            Self::Target(target) => target.selects(object, first, namespace),
            Self::Named(name) => name.is(Head::of(object), namespace) || name.is(first, namespace),
        }
    }

    /// The kind and the name that it asks for. Either may be empty.
    pub fn kind_and_name(&self) -> (&str, &str) {
        match self {
            Self::Target(target) => (target.kind.as_str(), target.name.as_str()),
            Self::Named(name) => (&name.kind, &name.name),
        }
    }
}

impl NameMatch {
    fn is(&self, head: Head, release_namespace: &str) -> bool {
        let namespace = self.namespace.as_deref().unwrap_or(release_namespace);
        self.name == head.name
            && self.kind == head.kind
            && self.api_version == head.api_version
            && head
                .lives_in(release_namespace)
                .is_none_or(|home| home == namespace)
    }
}

impl fmt::Display for Aim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Target(target) => write!(f, "the target {target}"),
            Self::Named(NameMatch {
                api_version,
                kind,
                namespace,
                name,
            }) => {
                write!(f, "{kind}/{name} ({api_version}")?;
                if let Some(namespace) = namespace {
                    write!(f, ", in {namespace}")?;
                }
                f.write_str(")")
            }
        }
    }
}

impl PatchChange {
    pub fn apply(&self, manifest: &mut Manifest) -> Result<()> {
        match self {
            Self::Merge(patch) => {
                manifest.edit(|object| merge::apply(object, patch).map(|()| true))
            }
            Self::Json(operations) => {
                manifest.edit(|object| json::apply(object, operations).map(|()| true))
            }
            Self::Image(image)
                if images::may_name_images(manifest.head()) && manifest.may_mention("image") =>
            {
                manifest.edit(|object| Ok(image.apply(object)))
            }
            Self::Mirror(mirrors) if images::may_name_images(manifest.head()) => {
                manifest.edit(|object| Ok(mirrors.apply(object)))
            }
            Self::Image(_) | Self::Mirror(_) => Ok(()),
        }
    }
}
