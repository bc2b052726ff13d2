//! What the account must be allowed, so that no step fails midway for lack of it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::examiner::{Examination, Remedy};
use crate::error::Diagnostic;
use crate::object::{
    ApplyMethod, Crd, DeletePolicy, Object, ObjectId, Permission, Read, ReleaseName, Role, Write,
};
use crate::plan::crds::ComingCrd;
use crate::plan::{Effect, Facts, Step, all};

pub fn of_step(
    facts: &Facts<'_>,
    step: &Step,
    writes: &[(Examination, Role, Write)],
    crds: &[ComingCrd],
) -> Result<Vec<Permission>> {
    let mut needed = Vec::new();
    if !step.kind().is_change() {
        return Ok(needed);
    }
    let mut need = |verbs: &[&'static str], id: &ObjectId| {
        let coming = || {
            crds.iter()
                .find(|it| it.defines(id))
                .and_then(|it| Crd(&it.object.value).stored_kind())
        };
        if let Some(resource) = facts
            .apis
            .preferred(&id.group, &id.kind)
            .cloned()
            .or_else(coming)
        {
            needed.extend(verbs.iter().map(|verb| Permission {
                namespace: id.namespace.clone().filter(|_| resource.namespaced),
                group: resource.group.clone(),
                resource: resource.plural.clone(),
                verb,
                // A rule cannot limit a create to names.
                name: Some(id.name.clone()).filter(|it| *verb != "create" && !it.is_empty()),
            }));
        }
    };
    for (
        examination,
        role,
        Write {
            object,
            live,
            method,
            ..
        },
    ) in writes
    {
        let is_deleted = *role == Role::Hook
            && [DeletePolicy::BeforeCreation, DeletePolicy::Succeeded]
                .iter()
                .any(|it| it.is_on(object));
        let is_applied = *method == ApplyMethod::ServerSide
            || *role == Role::Crd
            || step
                .new_release()
                .is_none_or(|it| it.method == ApplyMethod::ServerSide);
        need(
            match live {
                None if is_applied => &["get", "create", "patch"],
                None => &["get", "create"],
                Some(_) if *method == ApplyMethod::Replace => &["update"],
                Some(_) => &["patch"],
            },
            &object.id,
        );
        need(if is_deleted { &["delete"] } else { &[] }, &object.id);
        if let Some(Remedy::Recreate(recreation)) = &examination.remedy {
            need(&["delete", "create"], &object.id);
            recreation
                .growing_claims
                .iter()
                .chain(&recreation.owned_claims)
                .for_each(|it| need(&["patch"], &it.id));
            recreation
                .successor
                .iter()
                .flat_map(Object::replaced_replica_sets)
                .for_each(|it| need(&["patch", "delete"], &it));
        }
    }
    step.repairs()
        .for_each(|it| need(&["patch"], &it.object.id));
    for change in step
        .changes
        .iter()
        .filter(|it| it.role != Role::Hook && matches!(it.effect, Effect::Deleted | Effect::Purged))
    {
        need(&["delete"], &change.id);
    }
    if step.new_release().is_some()
        && matches!(facts.namespace(&step.release.namespace)?, Read::Absent)
    {
        need(
            &["create"],
            &ObjectId::of_namespace(&step.release.namespace),
        );
    }
    let on_records = |verbs: &'static [&'static str], release: &ReleaseName| {
        let (namespace, resource) = (
            Some(release.namespace.clone()),
            facts.record_resource().to_owned(),
        );
        verbs.iter().map(move |verb| Permission {
            namespace: namespace.clone(),
            group: String::new(),
            resource: resource.clone(),
            verb,
            name: None,
        })
    };
    if step.new_release().is_some() {
        needed.extend(on_records(&["create", "update", "patch"], &step.release));
    }
    needed.extend(
        step.uninstalled()
            .flat_map(|it| on_records(&["update", "patch", "delete"], &it.release.name)),
    );
    Ok(needed)
}

/// One fault for all that the account lacks.
pub fn lacking(facts: &Facts<'_>, needed: Vec<Permission>) -> Result<Option<Diagnostic>> {
    let allowed = all(needed.iter().map(|it| facts.allows(it)))?;
    let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
    for (
        Permission {
            namespace,
            group,
            resource,
            verb,
            ..
        },
        _,
    ) in needed
        .into_iter()
        .zip(allowed)
        .filter(|(_, is_allowed)| !is_allowed)
    {
        let place = String::from_iter(namespace.map(|it| format!(" in {it}")));
        verbs
            .entry(format!(
                "{}{place}",
                [resource, group].join(".").trim_end_matches('.')
            ))
            .or_default()
            .insert(verb);
    }
    let lines = String::from_iter(
        verbs
            .into_iter()
            .map(|(what, verbs)| format!("\n  {} {what}", Vec::from_iter(verbs).join(", "))),
    );
    Ok((!lines.is_empty()).then(|| {
        Diagnostic::new(format!(
            "nothing was changed: this account is forbidden to{lines}"
        ))
        .hint("grant it that, or apply with another account")
    }))
}
