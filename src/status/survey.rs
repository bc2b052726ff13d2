//! What Helm's records and the objects' metadata say of each addon.

use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use crate::blueprint::{DriftPolicy, Options};
use crate::object::{Detail, Health, Object, Read, ReleaseName};
use crate::observe::Drift;
use crate::plan::kept::still_kept;
use crate::plan::{Facts, Goal, LiveCrds, Reason, Site, all, is_disowned, pairing};
use crate::release::{KeptRecord, OwnerLabels, Release, Status, StoredRelease};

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
    /// `None` if the addon is not wanted.
    pub(super) options: Option<Options>,
    /// With the latest revision's payload, in which an unfinished revision's trouble is. `None` if it is not installed.
    pub current: Option<StoredRelease>,
    /// With the payload of the revision that Helm would upgrade from.
    pub(super) base: Option<StoredRelease>,
    pub health: AddonHealth,
    /// Why it is not healthy, and what could not be checked for drift.
    pub troubles: Vec<String>,
    /// `None` if drift was not looked for.
    pub drift: Option<Vec<Drift>>,
    /// Whether a CRD from `crds/` is gone or was written to by someone else.
    pub has_touched_crds: bool,
    /// `None` unless it is the blueprint's.
    pub labels: Option<OwnerLabels>,
    /// Why the next apply would remove it.
    pub unwanted: Option<Reason>,
    /// Whether that apply would leave it installed.
    pub is_disowned_next: bool,
    pub is_suspended: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AddonHealth {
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
            .all(|addon| addon.health == AddonHealth::Healthy)
    }
}

pub fn survey(goal: Goal<'_>, facts: &Facts<'_>) -> Result<Overview> {
    let (releases, kept) = (facts.releases(), facts.kept());
    let (pairing, crds) = (
        pairing::pair(goal, releases?, kept?)?,
        LiveCrds::new(facts)?,
    );
    let wanted = pairing.addons.iter().map(|(addon, pair)| {
        let release = pair
            .here
            .iter()
            .chain(&pair.elsewhere)
            .find(|it| !it.is_uninstalled());
        let row = AddonStatus::new(goal, facts, &addon.name, addon.release(), release)?;
        let is_suspended = pair
            .here
            .iter()
            .chain(&pair.elsewhere)
            .any(|it| it.is_suspended());
        AddonStatus {
            options: Some(addon.options.clone()),
            is_suspended,
            ..row
        }
        .with_drift(facts, &crds)
    });
    let unwanted = pairing.unwanted.iter().map(|(release, reason)| {
        let addon = release
            .owner_labels()
            .map(|it| it.addon)
            .unwrap_or_default();
        let row = AddonStatus::new(goal, facts, &addon, release.name.clone(), Some(release))?;
        Ok(AddonStatus {
            unwanted: Some(reason.clone()),
            is_disowned_next: is_disowned(goal, release, reason),
            is_suspended: release.is_suspended() && !release.is_uninstalled(),
            ..row
        })
    });
    let addons = all(wanted.chain(unwanted).map(|row| row?.with_deletions(facts)));
    let kept = Vec::from_iter(
        facts
            .kept()?
            .iter()
            .filter(|it| goal.selects_name(&it.addon))
            .cloned(),
    );
    Ok(Overview {
        site: goal.site.clone(),
        kept: still_kept(facts, &kept)?,
        addons: addons?,
    })
}

impl AddonStatus {
    fn new(
        goal: Goal<'_>,
        facts: &Facts<'_>,
        addon: &str,
        place: ReleaseName,
        release: Option<&Arc<Release>>,
    ) -> Result<Self> {
        let labels = release.and_then(|it| it.owner_labels_of(&goal.site.owner));
        let (health, trouble) = match release.map(|it| (it.latest.number, it.latest.status)) {
            None => (AddonHealth::NotInstalled, None),
            Some(_) if labels.is_none() => (
                AddonHealth::NotOwned,
                Some("`bctl apply --adopt` takes it over".to_owned()),
            ),
            Some((_, Status::Deployed)) => (AddonHealth::Healthy, None),
            Some((_, Status::Uninstalled)) => (
                AddonHealth::Pending,
                Some("its removal is not finished".to_owned()),
            ),
            Some((number, status)) => {
                let health = if status.is_in_flight() {
                    AddonHealth::Pending
                } else {
                    AddonHealth::Failed
                };
                (health, Some(format!("revision {number} is {status}")))
            }
        };
        let latest = |it: &Arc<Release>| {
            anyhow::Ok(StoredRelease {
                release: it.clone(),
                payload: facts.payload(it, &it.latest)?,
            })
        };
        let (current, base) = (
            release.map(latest).transpose(),
            release.map(|it| facts.stored(it)).transpose(),
        );
        Ok(Self {
            addon: addon.to_owned(),
            release: release.map_or(place, |it| it.name.clone()),
            options: None,
            current: current?,
            base: base?,
            health,
            troubles: Vec::from_iter(trouble),
            drift: None,
            has_touched_crds: false,
            labels,
            unwanted: None,
            is_disowned_next: false,
            is_suspended: false,
        })
    }

    pub(super) fn is_judged(&self, object: &Object) -> bool {
        let is_exempt = |it: &Options| !it.judges_health_of(object, &self.release.namespace);
        Health::applies_to(object) && !self.options.as_ref().is_some_and(is_exempt)
    }

    fn with_drift(mut self, facts: &Facts<'_>, crds: &LiveCrds<'_>) -> Result<Self> {
        if let (Some(options), Some(current), AddonHealth::Healthy) =
            (&self.options, &self.current, self.health)
            && options.drift != DriftPolicy::Ignore
        {
            let found = facts.drift(current, options);
            self.has_touched_crds = crds.any_touched(&current.release, options.crds)?;
            let found = found?.clone();
            self.troubles.extend(
                found
                    .unchecked
                    .into_iter()
                    .chain(crds.unchecked(&current.release)?),
            );
            self.drift = Some(found.drift);
        }
        Ok(self)
    }

    /// An object that is being deleted makes its addon unhealthy, whatever `drift` says.
    fn with_deletions(mut self, facts: &Facts<'_>) -> Result<Self> {
        // The search for drift has seen the others, and a workload's health covers it.
        let unseen = self
            .current
            .iter()
            .filter(|_| self.drift.is_none() && self.health != AddonHealth::NotOwned);
        let unseen = unseen
            .flat_map(|it| &it.payload.objects)
            .filter(|it| !self.is_judged(it));
        let mut is_terminating = self.drift.iter().flatten().any(|it| it.is_terminating);
        for live in all(unseen.map(|it| facts.live(it, Detail::Metadata)))? {
            if let Read::Present(Object { id, value }) = live
                && Object::is_terminating(value)
            {
                self.troubles.push(format!("{id}: it is being deleted"));
                is_terminating = true;
            }
        }
        if is_terminating && self.health == AddonHealth::Healthy {
            self.health = AddonHealth::NotReady;
        }
        Ok(self)
    }
}
