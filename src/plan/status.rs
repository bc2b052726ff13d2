//! How each addon is doing now. Nothing is fetched or rendered.

use std::rc::Rc;

use anyhow::Result;
use futures::future::{join_all, try_join_all};
use serde::Serialize;

use super::crds::LiveCrds;
use super::{
    Current, Diffs, Drift, Planner, Reason, Site, Subject, find_drift, learn_secrets, veil,
};
use crate::blueprint::DriftPolicy;
use crate::cluster::{Detail, Health, Object, Snapshot};
use crate::helm::ReleaseName;
use crate::release::{Milestone, Status};
use crate::resolve::Addon;

/// One cluster's addons.
pub struct Overview {
    pub site: Site,
    pub addons: Vec<AddonStatus>,
}

pub struct AddonStatus {
    pub addon: String,
    pub release: ReleaseName,
    /// `None` if it is not installed.
    pub current: Option<Rc<Current>>,
    pub condition: Condition,
    /// Why it is not healthy, and what could not be checked for drift.
    pub troubles: Vec<String>,
    /// `None` if drift was not looked for.
    pub drift: Option<Vec<Drift>>,
    /// Whether a CRD from `crds/` is gone or was written to by someone else.
    pub has_touched_crds: bool,
    pub is_suspended: bool,
    pub is_protected: bool,
    /// Why the next apply would remove it.
    pub unwanted: Option<Reason>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    Healthy,
    NotReady,
    /// Helm is at work on it, or died at work.
    Pending,
    Failed,
    NotInstalled,
    /// The release in its place is someone else's.
    NotOwned,
}

impl Overview {
    pub fn is_healthy(&self) -> bool {
        self.addons
            .iter()
            .all(|addon| addon.condition == Condition::Healthy)
    }
}

impl Planner<'_> {
    pub async fn overview(&self) -> Result<Overview> {
        let (releases, _) = tokio::try_join!(self.records.releases(), self.cluster.apis())?;
        let sorted = self.sort(releases)?;
        let (mut currents, live_crds) = self.open(&sorted).await?;
        try_join_all(currents.values_mut().map(|it| self.turn_to_latest(it))).await?;
        let mut rows = Vec::new();
        for (addon, pair) in &sorted.addons {
            let release = pair
                .here
                .iter()
                .chain(&pair.elsewhere)
                .find(|release| !release.is_uninstalled());
            let current = release.and_then(|release| currents.get(&release.name).cloned());
            rows.push((
                Some(*addon),
                self.row(&addon.name, addon.release(), current, None),
            ));
        }
        for (release, reason) in sorted
            .unwanted
            .iter()
            .filter(|(release, _)| !release.is_uninstalled())
        {
            let addon = release.marks().map(|marks| marks.addon).unwrap_or_default();
            rows.push((
                None,
                self.row(
                    &addon,
                    release.name.clone(),
                    currents.get(&release.name).cloned(),
                    Some(reason.clone()),
                ),
            ));
        }
        let watched = rows.iter().flat_map(|(_, row)| row.workloads());
        let snapshot = self.cluster.read(watched, Detail::Whole).await?;
        self.add_drift(&mut rows, &live_crds).await?;
        join_all(
            rows.iter_mut()
                .map(|(addon, row)| self.add_health(*addon, row, &snapshot)),
        )
        .await;
        Ok(Overview {
            site: self.site.clone(),
            addons: rows.into_iter().map(|(_, row)| row).collect(),
        })
    }

    /// What is wrong with an unfinished revision is in its own objects, and its own secrets may be quoted.
    async fn turn_to_latest(&self, current: &mut Rc<Current>) -> Result<()> {
        let release = &current.release;
        if release.latest.number != release.base().number {
            let payload = self
                .records
                .payload(&release.name, release.latest.number)
                .await?;
            learn_secrets(release.base(), &current.payload);
            *current = Rc::new(Current {
                release: release.clone(),
                payload,
            });
        }
        Ok(())
    }

    fn row(
        &self,
        addon: &str,
        place: ReleaseName,
        current: Option<Rc<Current>>,
        unwanted: Option<Reason>,
    ) -> AddonStatus {
        let release = current.as_ref().map(|current| &current.release);
        let marks = release.and_then(|release| release.marks_of(&self.site.owner));
        let (condition, trouble) = match release.map(|release| &release.latest) {
            None => (Condition::NotInstalled, None),
            Some(_) if marks.is_none() => (
                Condition::NotOwned,
                Some("`bctl apply --adopt` takes it over".to_owned()),
            ),
            Some(latest) if latest.status != Status::Deployed => {
                let condition = if latest.status.is_in_flight() {
                    Condition::Pending
                } else {
                    Condition::Failed
                };
                (
                    condition,
                    Some(format!("revision {} is {}", latest.number, latest.status)),
                )
            }
            Some(_) => (Condition::Healthy, None),
        };
        AddonStatus {
            addon: addon.to_owned(),
            release: release.map_or(place, |release| release.name.clone()),
            condition,
            troubles: Vec::from_iter(trouble),
            drift: None,
            has_touched_crds: false,
            is_protected: marks.as_ref().is_some_and(|marks| marks.protect),
            is_suspended: marks.is_some_and(|marks| marks.suspended),
            unwanted,
            current,
        }
    }

    async fn add_drift(
        &self,
        rows: &mut [(Option<&Addon>, AddonStatus)],
        live_crds: &LiveCrds,
    ) -> Result<()> {
        let mut watched: Vec<_> = rows
            .iter_mut()
            .filter_map(|(addon, row)| Some((&(*addon)?.options, row.current.clone()?, row)))
            .filter(|(options, _, row)| {
                options.drift != DriftPolicy::Ignore && row.condition == Condition::Healthy
            })
            .collect();
        let subjects: Vec<_> = watched
            .iter()
            .map(|(options, current, _)| Subject::of(current, options))
            .collect();
        let findings = find_drift(self.cluster, &subjects).await?;
        for ((options, current, row), mut found) in watched.iter_mut().zip(findings) {
            if self.intent.diffs != Diffs::SecretsShown && !found.drift.is_empty() {
                let old = [learn_secrets(current.release.base(), &current.payload)];
                found.drift.iter_mut().for_each(|drift| {
                    veil::hide_drift(drift, &old[0], &old, self.engine.helm.secrets())
                });
            }
            row.drift = Some(found.drift);
            row.troubles.extend(found.unchecked);
            row.has_touched_crds = current
                .release
                .latest
                .stamp()
                .is_some_and(|stamp| live_crds.any_touched(&stamp, options.crds));
        }
        Ok(())
    }

    async fn add_health(&self, addon: Option<&Addon>, row: &mut AddonStatus, snapshot: &Snapshot) {
        let Some(current) = row
            .current
            .clone()
            .filter(|_| row.condition != Condition::NotOwned)
        else {
            return;
        };
        let mut troubles = self.cluster.troubles(row.workloads(), snapshot).await;
        for wanted in addon.iter().flat_map(|addon| &addon.options.wait_for) {
            let namespace = wanted
                .namespace
                .as_deref()
                .unwrap_or(&row.release.namespace);
            troubles.extend(
                self.cluster
                    .unmet(
                        &wanted.kind,
                        namespace,
                        &wanted.name,
                        wanted.condition.as_deref(),
                    )
                    .await,
            );
        }
        let is_tested = addon.is_some_and(|addon| addon.options.test);
        if troubles.is_empty() && is_tested && current.release.latest.has(Milestone::Failed) {
            troubles.push("its last `helm test` did not pass".into());
        }
        if !troubles.is_empty() {
            // An event may quote a value.
            learn_secrets(&current.release.latest, &current.payload);
            if row.condition == Condition::Healthy {
                row.condition = Condition::NotReady;
            }
        }
        row.troubles.extend(troubles);
    }
}

impl AddonStatus {
    /// Hooks count only while they may be the reason that the release is stuck.
    fn workloads(&self) -> impl Iterator<Item = &Object> {
        let payloads = || self.current.iter().map(|current| &current.payload);
        let is_stuck = matches!(self.condition, Condition::Pending | Condition::Failed);
        let hooks = payloads()
            .flat_map(|payload| &payload.hooks)
            .filter(move |hook| is_stuck && hook.is("batch", "Job"));
        payloads()
            .flat_map(|payload| &payload.objects)
            .chain(hooks)
            .filter(|object| Health::applies_to(object))
    }
}
