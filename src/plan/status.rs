//! How each addon is doing now. Nothing is fetched or rendered.

use std::rc::Rc;

use anyhow::Result;
use futures::future::{join_all, try_join_all};
use serde::Serialize;

use super::live_crds::LiveCrds;
use super::{
    Current, Diffs, Drift, Planner, Reason, Site, Subject, find_drift, learn_secrets, veil,
};
use crate::blueprint::DriftPolicy;
use crate::cluster::{Detail, Health, Live, Object, Snapshot};
use crate::helm::ReleaseName;
use crate::release::{KeptRecord, Milestone, Status};
use crate::resolve::Addon;

/// One cluster's addons.
pub struct Overview {
    pub site: Site,
    pub addons: Vec<AddonStatus>,
    /// What has outlived its release.
    pub kept: Vec<KeptRecord>,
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
        let (releases, mut kept, _) = tokio::try_join!(
            self.records.releases(),
            self.records.kept(&self.site.owner),
            self.cluster.apis()
        )?;
        let sorted = self.sort(releases.clone(), &kept)?;
        kept.retain(|record| self.is_selected(&record.addon));
        let (mut currents, live_crds) = self.open(&sorted, &releases).await?;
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
        for (release, reason) in &sorted.unwanted {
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
        self.add_deletions(&mut rows).await?;
        join_all(
            rows.iter_mut()
                .map(|(addon, row)| self.add_health(*addon, row, &snapshot)),
        )
        .await;
        Ok(Overview {
            site: self.site.clone(),
            addons: rows.into_iter().map(|(_, row)| row).collect(),
            kept: self.still_kept(kept, &releases).await?,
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
            Some(latest) if latest.status == Status::Uninstalled => (
                Condition::Pending,
                Some("its removal is not finished".to_owned()),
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
            if let Some(stamp) = current.release.latest.stamp() {
                row.has_touched_crds = live_crds.any_touched(&stamp, options.crds);
                row.troubles.extend(live_crds.unchecked(&stamp));
            }
        }
        Ok(())
    }

    /// An object that is being deleted makes its addon unhealthy, whatever `drift` says.
    async fn add_deletions(&self, rows: &mut [(Option<&Addon>, AddonStatus)]) -> Result<()> {
        // The search for drift has seen the others, and a workload's health covers it.
        let unseen = |row: &AddonStatus| {
            let current = row
                .current
                .as_ref()
                .filter(|_| row.drift.is_none() && row.condition != Condition::NotOwned);
            let objects = current.into_iter().flat_map(|it| &it.payload.objects);
            Vec::from_iter(
                objects
                    .filter(|it| !Health::applies_to(it))
                    .map(|it| Object::named(it.id.clone())),
            )
        };
        let objects = Vec::from_iter(rows.iter().map(|(_, row)| unseen(row)));
        let snapshot = self
            .cluster
            .read(objects.iter().flatten(), Detail::Metadata)
            .await?;
        for ((_, row), objects) in rows.iter_mut().zip(&objects) {
            let is_terminating = |it: &&Object| matches!(snapshot.get(&it.id), Live::Present(live) if Object::is_terminating(&live));
            let deleted = Vec::from_iter(
                objects
                    .iter()
                    .filter(is_terminating)
                    .map(|it| format!("{}: it is being deleted", it.id)),
            );
            let has_drifted_so = row.drift.iter().flatten().any(|it| it.is_terminating);
            if row.condition == Condition::Healthy && (has_drifted_so || !deleted.is_empty()) {
                row.condition = Condition::NotReady;
            }
            row.troubles.extend(deleted);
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
        let installed = || {
            self.current
                .iter()
                .filter(|it| !it.release.is_uninstalled())
        };
        let payloads = || installed().map(|current| &current.payload);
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
