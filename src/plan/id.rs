//! The digest by which `apply --expect` knows a plan.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use serde_json::{Value, json};

use super::draft::Draft;
use super::{Action, NamespaceChange, Planner, Step, decide};
use crate::blueprint::DriftPolicy;
use crate::chart::Reference;
use crate::cluster::Request;
use crate::release::{Digest, Salt};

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

impl Planner<'_> {
    pub(super) async fn id(
        &self,
        drafts: &[Draft<'_>],
        removals: &[Step<'_>],
        namespaces: &[NamespaceChange],
    ) -> Result<PlanId> {
        let mut parts = vec![json!([self.site.owner, self.intent.purge])];
        for draft in drafts {
            parts.push(wishes(draft)?);
        }
        let steps = || drafts.iter().map(|draft| &draft.step).chain(removals);
        parts.extend(steps().map(facts));
        parts.extend(
            namespaces
                .iter()
                .map(|it| json!([it.object.id, it.settings])),
        );
        let plain = Digest::of(&parts.into());
        let has_salt = steps().any(|step| salts(step).next().is_some());
        let key = if !has_salt && drafts.iter().any(may_hold_secrets) {
            self.key().await?
        } else {
            None
        };
        let keyed = key.map(|key| key.digest(plain.to_string().into()));
        Ok(PlanId { plain, keyed })
    }

    async fn key(&self) -> Result<Option<Salt>> {
        let path = match self.cluster.scope().first() {
            Some(namespace) => format!("/api/v1/namespaces/{namespace}/serviceaccounts/default"),
            None => "/api/v1/namespaces/default".to_owned(),
        };
        let object: Option<Value> = match self.cluster.find(Request::get(path)).await {
            Err(error) if error.is_forbidden() => None,
            found => found?,
        };
        Ok(object.and_then(|it| it["metadata"]["uid"].as_str().map(Salt::fixed)))
    }
}

fn may_hold_secrets(draft: &Draft<'_>) -> bool {
    draft.secrecy.is_some()
        || draft.recipe_so_far.is_some()
        || matches!(draft.addon.chart, Reference::Manifests(_))
}

/// What the blueprint asks of an addon.
fn wishes(draft: &Draft<'_>) -> Result<Value> {
    let has_salt = draft
        .release()
        .is_some_and(|release| release.latest.stamp().is_some());
    // A new release's own salt is another on every run.
    let inputs = match draft.recipe.as_ref().or(draft.recipe_so_far.as_ref()) {
        Some(recipe) if !has_salt || draft.recipe.is_none() => {
            decide::inputs(recipe, &Salt::default())
        }
        _ => draft.inputs.clone(),
    };
    let addon = draft.addon;
    let repairs = addon.options.drift == DriftPolicy::Repair;
    Ok(json!([
        inputs,
        draft.secrecy,
        (!draft.step.known_after.is_empty()).then(|| addon.cluster_routes()),
        addon.options.protect,
        addon.depends_on,
        repairs.then_some(&draft.evidence),
    ]))
}

/// What the cluster has, and what becomes of it.
fn facts(step: &Step<'_>) -> Value {
    let revisions = step
        .current
        .iter()
        .chain(&step.replaces)
        .map(|old| json!([old.release.latest.number, old.release.latest.status]));
    // Only an account that may write learns from the server whether a difference is drift.
    let is_certain =
        step.action.is_change() && !matches!(step.action, Action::Repair | Action::Relabel);
    json!([
        step.addon,
        step.release.to_string(),
        is_certain.then_some(step.action),
        step.action == Action::Suspended,
        Value::from_iter(revisions),
        Vec::from_iter(salts(step)),
        BTreeSet::from_iter(step.purged()),
        Vec::from_iter(&step.losses),
    ])
}

fn salts<'s>(step: &'s Step<'_>) -> impl Iterator<Item = Digest> + 's {
    let stamps = step
        .predecessors()
        .filter_map(|old| old.release.latest.stamp());
    stamps.map(|stamp| stamp.salt.digest(Value::Null))
}
