//! Marks that stop Helm from deleting what holds data.

use anyhow::Result;

use super::annotations::annotation;
use super::manifest::Manifest;
use crate::object::{KEEP, ObjectId, holds_data};

/// Marks the object if it holds data, and says whether it does.
pub(super) fn mark(manifest: &mut Manifest) -> Result<bool> {
    let is_stateful = ObjectId::of(manifest.head()).is_some_and(|id| holds_data(&id));
    if is_stateful && annotation(manifest.head(), KEEP).is_none_or(|policy| policy != "keep") {
        manifest.annotate(KEEP, "keep")?;
    }
    Ok(is_stateful)
}
