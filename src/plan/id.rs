//! The digest by which `apply --expect` knows a plan.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use serde_json::{Value, json};

use super::addon::{PlanContext, Subject};
use super::{Action, ActionKind, Facts, NamespaceChange, Step, all};
use crate::chart::Reference;
use crate::object::{Detail, ObjectId, Read};
use crate::release::{Digest, Salt, StoredRelease};

/// Changes whenever an input, a deployed revision or the drift to repair does.
///
/// It is shown in pull requests, so it must not serve to test guesses at a secret. The random salt
/// of any release in the plan sees to that. Before there is one, a UID from the cluster stands in.
#[derive(Debug)]
pub struct PlanId {
    plain: Digest,
    keyed: Option<Digest>,
}

impl PlanId {
    /// Whether this is the plan that was shown as `id`, to this account or to one that cannot read the UID.
    pub fn is(&self, id: &str) -> bool {
        self.keyed
            .iter()
            .chain([&self.plain])
            .any(|own| own.to_string() == id.trim())
    }
}

impl fmt::Display for PlanId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.keyed.as_ref().unwrap_or(&self.plain).fmt(f)
    }
}

pub fn of(
    cx: &PlanContext<'_>,
    subjects: &[Subject<'_>],
    addons: &[Step],
    removals: &[Step],
    namespaces: &[NamespaceChange],
) -> Result<PlanId> {
    let steps = || addons.iter().chain(removals);
    let mut parts = vec![json!([cx.goal.site.owner, cx.goal.intent.purge])];
    parts.extend(all(subjects
        .iter()
        .zip(addons)
        .map(|(subject, step)| wanted(cx.facts, subject, step)))?);
    parts.extend(steps().map(found));
    let hooks = subjects
        .iter()
        .flat_map(|it| it.addon.hooks.iter().map(|hook| (&it.addon.name, hook)));
    let hooks = Vec::from_iter(
        hooks.chain(
            removals
                .iter()
                .flat_map(|it| it.hooks.iter().map(|hook| (&it.addon, hook))),
        ),
    );
    parts.extend(
        hooks
            .iter()
            .map(|(addon, hook)| json!([addon, hook.identity()])),
    );
    parts.extend(
        namespaces
            .iter()
            .map(|it| json!([it.object.id, it.settings])),
    );
    let plain = Digest::of(&parts.into());
    let needs_key = !steps().any(|step| salts(step).next().is_some())
        && (!hooks.is_empty() || subjects.iter().any(may_hold_secrets));
    let key = if needs_key { key(cx.facts)? } else { None };
    Ok(PlanId {
        keyed: key.map(|key| key.digest(plain.to_string().into())),
        plain,
    })
}

fn key(facts: &Facts<'_>) -> Result<Option<Salt>> {
    let id = match facts.scope().first() {
        Some(namespace) => ObjectId::new("", "ServiceAccount", Some(namespace), "default"),
        None => ObjectId::of_namespace("default"),
    };
    let Read::Present(live) = facts.live_by_id(&id, Detail::Metadata)? else {
        return Ok(None);
    };
    Ok(Some(Salt::fixed(live.uid())))
}

fn may_hold_secrets(Subject { addon, inputs, .. }: &Subject<'_>) -> bool {
    !inputs.as_ref().is_ok_and(|it| it.secrecy.is_none())
        || matches!(addon.chart, Reference::Manifests(_))
}

/// What the blueprint asks of an addon.
fn wanted(
    facts: &Facts<'_>,
    Subject { addon, inputs, .. }: &Subject<'_>,
    step: &Step,
) -> Result<Value> {
    let inputs = match (&step.action, inputs) {
        (Action::Suspended(_), _) => return Ok(Value::Null),
        (_, Ok(inputs)) => inputs.clone(),
        (_, Err(_)) => facts.inputs_so_far(addon)??,
    };
    Ok(json!([
        // A new release's own salt is another on every run.
        inputs.digests(addon, &Salt::default()),
        inputs.secrecy,
        matches!(step.action, Action::Deferred { .. }).then(|| addon.cluster_routes()),
        addon.options.fingerprint(),
        addon.options.protect,
        addon.depends_on,
        addon.options.drift.repairs().then_some(&step.evidence),
        step.reasons.contains(&super::Reason::Regenerate),
    ]))
}

/// What the cluster has, and what becomes of it.
fn found(step: &Step) -> Value {
    let revision =
        |old: &StoredRelease| json!([old.release.latest.number, old.release.latest.status]);
    // Only an account that may write learns from the server whether a difference is drift.
    let is_certain = !matches!(
        step.kind(),
        ActionKind::Repair | ActionKind::Relabel | ActionKind::Wait | ActionKind::Unchanged
    );
    json!([
        step.addon,
        step.release.to_string(),
        is_certain.then_some(step.kind()),
        Value::from_iter(step.old_releases().into_iter().map(revision)),
        Vec::from_iter(salts(step)),
        BTreeSet::from_iter(step.purged()),
        Vec::from_iter(&step.losses),
    ])
}

fn salts(step: &Step) -> impl Iterator<Item = Digest> {
    let labels = step
        .old_releases()
        .into_iter()
        .filter_map(|old| old.release.latest.revision_labels());
    labels.map(|it| it.salt.digest(Value::Null))
}
