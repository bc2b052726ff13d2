//! Guards what every CRD has stored.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

use crate::error::Diagnostic;
use crate::object::{Crd, Detail, Object, Role, some_of, split_api_version};
use crate::plan::{Facts, Risk, RiskKind, Step, all};

/// Refuses a change that drops a stored version, or without `purge` a field that is in use. Notes other dropped fields.
pub fn guard(facts: &Facts<'_>, step: &mut Step, purge: bool) -> Result<()> {
    let crds = step.changes.iter().filter(|it| Crd::is(&it.id));
    let changed = crds.filter(|it| it.role != Role::Hook);
    let changed = BTreeMap::from_iter(changed.filter_map(|it| Some((&it.id, it.after.as_ref()?))));
    let crds = facts.existing_by_id(changed.keys().copied(), Detail::Whole)?;
    let checks = crds.into_iter().map(|Object { id, value }| {
        let (live, wanted) = (Crd(&value), Crd(changed[&id]));
        if let versions @ [_, ..] = wanted.drops_stored_versions(live).as_slice() {
            let versions = versions.join(", ");
            bail!(Diagnostic::new(format!("{id} would drop the stored version {versions}, in which objects may still be kept"))
                .hint("rewrite those objects in a version that stays, then take it out of the CRD's status.storedVersions"));
        }
        let unserved = live.served().filter(|it| wanted.served().all(|other| other.api_version != it.api_version));
        let mut dropped = live.fields_not_in(wanted);
        dropped.extend(unserved.map(|it| split_api_version(&it.api_version).1.to_owned()));
        let dropped = Vec::from_iter(dropped);
        step.summary.risks.extend((!dropped.is_empty()).then(|| Risk { kind: RiskKind::DroppedFields, id: id.clone(), details: dropped }));
        if wanted.covers(live) && wanted.storage_version() == live.storage_version() {
            return Ok(());
        }
        let (mut fields, mut users) = (BTreeSet::new(), BTreeSet::new());
        for object in facts.custom_objects(live, Detail::Whole)? {
            let pruned = live.pruned_by(wanted, &object.value);
            users.extend((!pruned.is_empty()).then(|| object.id.clone()));
            fields.extend(pruned);
        }
        if !users.is_empty() {
            let loss = format!("{id} would erase {} from {}", Vec::from_iter(fields).join(", "), some_of(users.iter()));
            ensure!(purge, Diagnostic::new(loss).hint("take those fields off the objects first, or pass --purge to lose them"));
            step.notes.push(loss);
            step.losses.insert(id, users);
        }
        Ok(())
    });
    all(checks).map(drop)
}
