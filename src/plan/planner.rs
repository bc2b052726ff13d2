//! Observes the cluster and assembles the plan.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::{Context, Result};
use futures::future::{join_all, try_join_all};

use super::check::Outlook;
use super::crds::LiveCrds;
use super::draft::{self, Draft};
use super::drift::Findings;
use super::pairing::{Pair, pair};
use super::{Action, Current, Intent, NamespaceChange, Plan, Reason, Removal, Site, Step, Subject};
use super::{decide, find_drift, guards, namespaces, removal};
use crate::blueprint::DriftPolicy;
use crate::cluster::{Apis, Cluster};
use crate::helm::ReleaseName;
use crate::release::{Milestone, Records, Release};
use crate::render::{Engine, Redaction};
use crate::resolve::{Addon, Desired};
use crate::yaml::{Diagnostic, Diagnostics};

/// Plans for one cluster.
pub struct Planner<'a> {
    pub site: Site,
    pub desired: &'a Desired,
    pub intent: &'a Intent,
    pub engine: &'a Engine,
    pub cluster: &'a Cluster,
    pub records: &'a Records,
}

/// The selected addons with their releases, and the selected releases that are no longer wanted.
#[derive(Default)]
pub(super) struct Sorted<'a> {
    pub addons: Vec<(&'a Addon, Pair)>,
    pub unwanted: Vec<(Release, Reason)>,
    /// The file has addons, and none of them is among the owner's releases.
    is_strange: bool,
}

pub(super) type Currents = HashMap<ReleaseName, Rc<Current>>;

impl<'a> Planner<'a> {
    /// Fails with every fault that it finds, so that a plan exists only if all of it can go ahead.
    pub async fn plan(&self) -> Result<Plan<'a>> {
        let owner = &self.site.owner;
        let chosen = self.wanted().iter().filter(|addon| {
            self.intent
                .selection
                .includes(&addon.name, Some(&addon.labels))
        });
        let (releases, apis, namespaces, recipes) = tokio::try_join!(
            self.records.releases(),
            self.cluster.apis(),
            self.namespaces(),
            async { Ok(join_all(chosen.map(|addon| self.engine.recipe(addon))).await) }
        )?;
        let sorted = self.sort(releases.clone())?;
        let mut faults = self.strangers(&sorted);
        if !faults.is_empty() {
            return Err(Diagnostics(faults).into());
        }
        let (currents, live_crds) = self.open(&sorted).await?;
        let current = |release: &Release| currents.get(&release.name).cloned();
        let apis_digest = decide::apis_digest(&apis);
        let mut drafts = Vec::new();
        for ((addon, Pair { here, elsewhere }), recipe) in sorted.addons.iter().zip(recipes) {
            let replaces = elsewhere.iter().filter_map(current).collect();
            drafts.push(self.draft(
                addon,
                recipe,
                here.as_ref().and_then(current),
                replaces,
                &apis_digest,
            )?);
        }
        let unwanted = sorted.unwanted.iter().filter_map(|(release, reason)| {
            Some(self.removal(current(release)?, reason.clone(), &live_crds))
        });
        let (mut removals, ()) = tokio::try_join!(
            try_join_all(unwanted),
            self.examine(&mut drafts, &apis, &live_crds)
        )?;
        self.foresee(&mut drafts, &apis, &live_crds).await;
        self.defer(&mut drafts).await;
        self.foresee_left_volumes(&mut drafts).await?;
        self.find_renames(&mut drafts, &mut removals, &live_crds)
            .await?;
        self.claim(&mut drafts, &removals).await?;
        removal::spare_what_is_still_used(&mut drafts, &mut removals, &releases);
        drafts.iter_mut().for_each(Draft::settle);
        let id = self.id(&drafts, &removals, &namespaces).await?;
        faults.extend(drafts.iter_mut().flat_map(|draft| diagnostics(draft)));
        guards::note_dependants(&mut removals, &releases, owner);
        let steps = self.finish(drafts, removal::order(removals));
        faults.extend(guards::protected(&steps, owner));
        if !faults.is_empty() {
            return Err(Diagnostics(faults).into());
        }
        Ok(Plan {
            site: self.site.clone(),
            id,
            namespaces,
            hazards: guards::hazards(&steps, sorted.is_strange),
            steps,
        })
    }

    /// Plans a step that was put off, now that its dependencies are applied.
    pub async fn complete(&self, step: &Step<'a>) -> Result<Step<'a>> {
        let addon = step.wanted.context("only an addon's step can be put off")?;
        let stamps = step
            .predecessors()
            .filter_map(|old| old.release.base().stamp());
        let (apis, releases, live_crds) = tokio::try_join!(
            self.cluster.refresh_apis(),
            self.records.releases(),
            LiveCrds::read(self.cluster, stamps)
        )?;
        let recipe = self.engine.recipe(addon).await;
        let mut drafts = [self.draft(
            addon,
            recipe,
            step.current.clone(),
            step.replaces.clone(),
            &decide::apis_digest(&apis),
        )?];
        self.examine(&mut drafts, &apis, &live_crds).await?;
        self.claim(&mut drafts, &[]).await?;
        removal::spare_what_is_still_used(&mut drafts, &mut [], &releases);
        let [mut draft] = drafts;
        draft.settle();
        match draft.fault.take() {
            Some(fault) => Err(fault.error),
            None => self
                .finish(vec![draft], Vec::new())
                .pop()
                .context("the step was lost"),
        }
    }

    fn wanted(&self) -> &'a [Addon] {
        if self.intent.removal == Removal::Everything {
            &[]
        } else {
            &self.desired.addons
        }
    }

    async fn namespaces(&self) -> Result<Vec<NamespaceChange>> {
        let (selection, manager) = (&self.intent.selection, self.site.owner.slug());
        let is_used = |name: &str| {
            self.wanted().iter().any(|addon| {
                addon.namespace == name && selection.includes(&addon.name, Some(&addon.labels))
            })
        };
        let is_whole = self.intent.removal != Removal::Everything
            && selection.only.is_empty()
            && selection.selector.is_none();
        let wanted = self
            .desired
            .namespaces
            .iter()
            .filter(|namespace| is_whole || is_used(&namespace.name));
        Ok(try_join_all(
            wanted.map(|namespace| namespaces::plan(self.cluster, namespace, &manager)),
        )
        .await?
        .into_iter()
        .flatten()
        .collect())
    }

    pub(super) fn sort(&self, releases: Vec<Release>) -> Result<Sorted<'a>> {
        let (owner, selection) = (&self.site.owner, &self.intent.selection);
        let owned: Vec<_> = releases
            .iter()
            .filter_map(|release| Some((release, release.marks_of(owner)?.addon)))
            .collect();
        owned
            .iter()
            .try_for_each(|(release, _)| release.check_format())?;
        selection.check(
            self.desired
                .names()
                .chain(owned.iter().map(|(_, addon)| addon.as_str())),
        )?;
        let enabled = self
            .desired
            .addons
            .iter()
            .map(|addon| (addon.name.as_str(), &addon.labels));
        let labels: BTreeMap<_, _> = enabled
            .chain(
                self.desired
                    .disabled
                    .iter()
                    .map(|addon| (addon.name.as_str(), &addon.labels)),
            )
            .collect();
        let is_strange = !labels.is_empty()
            && !owned
                .iter()
                .any(|(_, addon)| labels.contains_key(addon.as_str()));
        let wanted: Vec<_> = self
            .wanted()
            .iter()
            .map(|addon| (addon.name.as_str(), addon.release()))
            .collect();
        let (pairs, unwanted) = pair(owner, &wanted, releases);
        let mut sorted = Sorted {
            is_strange,
            ..Sorted::default()
        };
        for (addon, mut pair) in self
            .wanted()
            .iter()
            .zip(pairs)
            .filter(|(addon, _)| selection.includes(&addon.name, Some(&addon.labels)))
        {
            // A release that has been in service must not be uninstalled as the new half of a failed move.
            let is_established = |here: &Release| {
                !here.is_uninstalled()
                    && (here.marks_of(owner).is_none()
                        || here
                            .revisions()
                            .any(|revision| revision.has(Milestone::Ready)))
            };
            if pair.here.as_ref().is_some_and(is_established) {
                sorted.unwanted.extend(
                    pair.elsewhere
                        .drain(..)
                        .map(|release| (release, Reason::Leftover)),
                );
            }
            sorted.addons.push((addon, pair));
        }
        for (release, marks) in unwanted {
            let labels = labels.get(marks.addon.as_str()).copied();
            let reason = match labels {
                _ if self.intent.removal == Removal::Everything => Reason::Destroyed,
                Some(_) => Reason::Disabled,
                None => Reason::LeftTheFile,
            };
            sorted.unwanted.extend(
                selection
                    .includes(&marks.addon, labels)
                    .then_some((release, reason)),
            );
        }
        Ok(sorted)
    }

    fn strangers(&self, sorted: &Sorted<'_>) -> Vec<Diagnostic> {
        let occupied = sorted
            .addons
            .iter()
            .filter_map(|(addon, pair)| Some((addon, pair.here.as_ref()?)));
        // Another owner's uninstalled release may be the way back from its move.
        let is_free = |release: &Release| {
            release.marks().map_or(release.is_uninstalled(), |marks| {
                marks.owner == self.site.owner
            })
        };
        occupied
            .filter(|(_, release)| !self.intent.adopt && !is_free(release))
            .map(|(addon, release)| guards::not_ours(addon, release))
            .collect()
    }

    /// Downloads the payloads of all the releases concerned.
    pub(super) async fn open(&self, sorted: &Sorted<'_>) -> Result<(Currents, LiveCrds)> {
        let paired = sorted
            .addons
            .iter()
            .flat_map(|(_, pair)| pair.here.iter().chain(&pair.elsewhere));
        let releases: Vec<_> = paired
            .chain(sorted.unwanted.iter().map(|(release, _)| release))
            .collect();
        let stamps = releases.iter().filter_map(|release| release.base().stamp());
        let (payloads, live_crds) = tokio::try_join!(
            self.records.base_payloads(&self.site.owner, &releases),
            LiveCrds::read(self.cluster, stamps)
        )?;
        let current = |(release, payload): (&Release, _)| {
            (
                release.name.clone(),
                Rc::new(Current {
                    release: release.clone(),
                    payload,
                }),
            )
        };
        Ok((
            releases.into_iter().zip(payloads).map(current).collect(),
            live_crds,
        ))
    }

    /// Renders what has changed or is in doubt, while the rest is held against the live objects.
    async fn examine(
        &self,
        drafts: &mut [Draft<'a>],
        apis: &Apis,
        live_crds: &LiveCrds,
    ) -> Result<()> {
        let mut watched = Vec::new();
        for (index, draft) in drafts
            .iter_mut()
            .enumerate()
            .filter(|(_, draft)| draft.is_sound())
        {
            let options = &draft.addon.options;
            let current =
                draft.step.current.clone().filter(|current| {
                    current.release.latest.number == current.release.base().number
                });
            let Some(current) = current.filter(|it| {
                options.drift != DriftPolicy::Ignore && it.release.was_ever_deployed()
            }) else {
                continue;
            };
            if !draft.step.action.deploys()
                && draft
                    .stamp()
                    .is_some_and(|stamp| live_crds.any_touched(&stamp, options.crds))
            {
                draft.doubt.get_or_insert(Reason::CrdsTouched);
            }
            watched.push((index, current, options));
        }
        let subjects: Vec<_> = watched
            .iter()
            .map(|(_, current, options)| Subject::of(current, options))
            .collect();
        let checks = join_all(
            drafts
                .iter_mut()
                .map(|draft| self.check(draft, Outlook::Present(apis), live_crds)),
        );
        let (_, findings) = tokio::join!(checks, find_drift(self.cluster, &subjects));
        for (
            (index, _, options),
            Findings {
                drift,
                evidence,
                unchecked,
            },
        ) in watched.iter().zip(findings?)
        {
            drafts[*index].evidence.extend(evidence);
            let step = &mut drafts[*index].step;
            if !drift.is_empty()
                && options.drift == DriftPolicy::Repair
                && step.action == Action::Unchanged
            {
                (step.action, step.reasons) = (Action::Repair, vec![Reason::Drift]);
            }
            step.drift.extend(drift);
            step.notes.extend(unchecked);
        }
        Ok(())
    }

    fn finish(&self, drafts: Vec<Draft<'a>>, removals: Vec<Step<'a>>) -> Vec<Step<'a>> {
        let addons = drafts.into_iter().map(|draft| (draft.step, draft.hidden));
        let mut steps: Vec<_> = addons
            .chain(
                removals
                    .into_iter()
                    .map(|step| (step, Redaction::default())),
            )
            .collect();
        for (step, _) in steps.iter_mut().filter(|(step, _)| {
            step.reasons
                .iter()
                .any(|reason| matches!(reason, Reason::Adopted(_)))
        }) {
            step.notes.extend(guards::flux_note(step));
        }
        draft::conceal(&mut steps, self.intent.diffs);
        steps.into_iter().map(|(step, _)| step).collect()
    }
}

fn diagnostics(draft: &mut Draft<'_>) -> Vec<Diagnostic> {
    draft
        .fault
        .take()
        .map(|fault| draft.addon.blame(fault.error).0)
        .unwrap_or_default()
}
