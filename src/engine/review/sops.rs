//! Which keys of a sops file change.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::checkout::Checkout;
use crate::values::Sealed;

/// By dotted paths.
#[derive(Debug, Clone, serde::Serialize)]
pub struct SopsChange {
    pub file: String,
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

pub(super) fn sops_change(checkout: &Checkout, file: &Path) -> Result<Option<SopsChange>> {
    let (old, new) = (
        checkout
            .twin_of(file)
            .map(|it| Sealed::read(&it))
            .transpose()?,
        Sealed::read(file)?,
    );
    let (old, new) = (
        old.as_ref().map(Sealed::values).unwrap_or_default(),
        new.values(),
    );
    let only_in = |one: &BTreeMap<String, _>, other: &BTreeMap<String, _>| {
        one.keys()
            .filter(|it| !other.contains_key(*it))
            .cloned()
            .collect()
    };
    let changed = new
        .iter()
        .filter(|(key, value)| old.get(*key).is_some_and(|it| it != *value))
        .map(|(key, _)| key.clone());
    Ok((old != new).then(|| SopsChange {
        file: file.display().to_string(),
        added: only_in(&new, &old),
        changed: changed.collect(),
        removed: only_in(&old, &new),
    }))
}
