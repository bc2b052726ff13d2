//! Why an addon's workloads are not ready.

use anyhow::Result;
use futures::future::join_all;

use super::{AddonHealth, AddonStatus, Overview};
use crate::cluster::{Cluster, Snapshot};
use crate::object::{Detail, Object};
use crate::observe::health::unmet;
use crate::redact::{DiffRedactor, Secrets};
use crate::release::{RevisionFlag, learn_secrets};

/// Also hides the secrets in the drift, unless `shows_secrets`.
pub async fn add_health(
    cluster: &Cluster,
    overview: &mut Overview,
    secrets: &Secrets,
    shows_secrets: bool,
) -> Result<()> {
    let snapshot = cluster
        .read(overview.addons.iter().flat_map(workloads), Detail::Whole)
        .await?;
    join_all(
        overview
            .addons
            .iter_mut()
            .map(|row| add_troubles(cluster, row, &snapshot)),
    )
    .await;
    for row in &mut overview.addons {
        let drift = row.drift.as_deref_mut().unwrap_or_default();
        let (Some(current), Some(base)) = (&row.current, &row.base) else {
            continue;
        };
        if row.troubles.is_empty() && drift.is_empty() {
            continue;
        }
        // An event may quote a value of either revision.
        let revisions = [
            (&current.release.latest, current),
            (base.release.base(), base),
        ];
        let old =
            &revisions.map(|(revision, it)| learn_secrets(revision, &it.payload, false, secrets));
        let redactor = DiffRedactor {
            new: &old[0],
            old,
            secrets,
        };
        for drift in drift.iter_mut().filter(|_| !shows_secrets) {
            redactor.drift(&drift.id, &mut drift.differences, true);
        }
    }
    Ok(())
}

async fn add_troubles(cluster: &Cluster, row: &mut AddonStatus, snapshot: &Snapshot) {
    let Some(current) = row
        .current
        .as_ref()
        .filter(|_| row.health != AddonHealth::NotOwned)
    else {
        return;
    };
    let mut troubles = cluster.troubles(workloads(row), snapshot).await;
    if let Some(options) = &row.options {
        for wanted in &options.wait_for {
            troubles.extend(
                unmet(
                    cluster,
                    wanted,
                    &current.payload.objects,
                    options,
                    &row.release.namespace,
                )
                .await,
            );
        }
    }
    let owes_hooks = [RevisionFlag::OwesPostInstall, RevisionFlag::OwesPostUpgrade]
        .map(|it| current.release.latest.has(it));
    if troubles.is_empty() && owes_hooks.contains(&true) {
        troubles.push("the hooks that follow its workloads have not all succeeded".into());
    }
    if troubles.is_empty() && current.release.latest.has(RevisionFlag::OwesPostApply) {
        troubles.push("its postApply hooks have not passed".into());
    }
    let is_tested = row.options.as_ref().is_some_and(|it| it.test);
    if troubles.is_empty() && is_tested && current.release.latest.has(RevisionFlag::Failed) {
        troubles.push("its last `helm test` did not pass".into());
    }
    if !troubles.is_empty() && row.health == AddonHealth::Healthy {
        row.health = AddonHealth::NotReady;
    }
    row.troubles.extend(troubles);
}

/// Hooks count only while they may be the reason that the release is stuck.
fn workloads(row: &AddonStatus) -> impl Iterator<Item = &Object> {
    let payloads = || {
        row.current
            .iter()
            .filter(|it| !it.release.is_uninstalled())
            .map(|it| &it.payload)
    };
    let is_stuck = matches!(row.health, AddonHealth::Pending | AddonHealth::Failed);
    let hooks = payloads()
        .flat_map(|it| &it.hooks)
        .filter(move |hook| is_stuck && hook.is("batch", "Job"));
    payloads()
        .flat_map(|it| &it.objects)
        .chain(hooks)
        .filter(|it| row.is_judged(it))
}
