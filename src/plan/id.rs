//! The digest by which `apply --expect` knows a plan.

use anyhow::Result;
use serde_json::{Value, json};

use super::draft::Draft;
use super::{Intent, NamespaceChange, Step, decide};
use crate::cluster::Cluster;
use crate::release::{Digest, Owner, Salt};

/// The id is shown in pull requests, so it is salted with a UID that only the cluster's users can read.
pub async fn salt(cluster: &Cluster) -> Salt {
    let path = match cluster.scope().first() {
        Some(namespace) => format!("/api/v1/namespaces/{namespace}/serviceaccounts/default"),
        None => "/api/v1/namespaces/default".to_owned(),
    };
    let object = cluster.get(&path).await.ok().flatten().unwrap_or_default();
    Salt::fixed(object["metadata"]["uid"].as_str().unwrap_or_default())
}

pub fn of(
    salt: &Salt,
    owner: &Owner,
    intent: &Intent,
    drafts: &[Draft<'_>],
    removals: &[Step<'_>],
    namespaces: &[NamespaceChange],
) -> Result<Digest> {
    let mut parts = vec![json!([owner, intent.purge])];
    for draft in drafts {
        // A new release's own salt is random.
        let has_salt = draft
            .release()
            .is_some_and(|release| release.latest.stamp().is_some());
        let inputs = match &draft.recipe {
            Some(recipe) if !has_salt => decide::inputs(recipe, salt)?,
            _ => draft.inputs.clone(),
        };
        let unread = draft.recipe.is_none().then(|| {
            json!([
                draft.addon.options,
                draft.addon.post_renderers,
                draft.addon.span.text()
            ])
        });
        parts.push(json!([
            inputs,
            unread,
            draft.addon.options.protect,
            draft.addon.depends_on,
            facts(&draft.step)
        ]));
    }
    parts.extend(removals.iter().map(facts));
    parts.extend(
        namespaces
            .iter()
            .map(|change| json!([change.object.id, change.settings])),
    );
    Ok(salt.digest(parts.into()))
}

fn facts(step: &Step<'_>) -> Value {
    let revisions = step
        .current
        .iter()
        .chain(&step.replaces)
        .map(|old| json!([old.release.latest.number, old.release.latest.status]));
    let drift = step.drift.iter().map(|drift| {
        json!([
            drift.id,
            Value::from_iter(
                drift
                    .differences
                    .iter()
                    .map(|it| json!([it.field, it.live]))
            )
        ])
    });
    let action = step.action.is_change().then_some(step.action);
    json!([
        step.addon,
        step.release.to_string(),
        action,
        Value::from_iter(revisions),
        Value::from_iter(drift)
    ])
}
