//! Observes the cluster and assembles the plan.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use futures::future::{join_all, try_join_all};

use super::check::Outlook;
use super::draft::{self, Draft};
use super::drift::Findings;
use super::guards::Overlap;
use super::live_crds::LiveCrds;
use super::pairing::{Pair, pair};
use super::{
    Action, Current, Effect, Intent, NamespaceChange, Plan, Reason, Removal, Site, Step, Subject,
};
use super::{crds, decide, find_drift, guards, kept, namespaces, removal};
use crate::blueprint::DriftPolicy;
use crate::cluster::{Apis, Cluster};
use crate::helm::ReleaseName;
use crate::patch::ObjectId;
use crate::release::{KeptRecord, Milestone, Records, Release};
use crate::render::{Engine, Redaction};
use crate::resolve::{Addon, Desired};
use crate::yaml::{Diagnostic, Diagnostics};

/// Plans for one cluster.
pub struct Planner<'a> {
    pub site: Site,
    pub desired: &'a Desired,
    pub intent: Intent,
    pub engine: &'a Engine,
    pub cluster: &'a Cluster,
    pub records: &'a Records,
}

/// The selected addons with their releases, and the selected releases that are no longer wanted.
#[derive(Default)]
pub(super) struct Sorted<'a> {
    pub addons: Vec<(&'a Addon, Pair)>,
    pub unwanted: Vec<(Release, Reason)>,
    overlap: Overlap,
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
        let purges_kept = self.intent.purge && self.wants_nothing();
        let kept = if purges_kept {
            self.records.kept(owner).await?
        } else {
            Vec::new()
        };
        let sorted = self.sort(releases.clone(), &kept)?;
        let mut faults = self.strangers(&sorted);
        if !faults.is_empty() {
            return Err(Diagnostics(faults).into());
        }
        let (currents, live_crds) = self.open(&sorted, &releases).await?;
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
        for record in self.still_kept(kept, &releases).await? {
            if self.is_selected(&record.addon) {
                kept::add_purge(&mut removals, &record, self.intent.removal == Removal::Kept);
            }
        }
        removal::spare_what_is_still_used(&mut drafts, &mut removals, &releases);
        self.conclude(&mut drafts, &removals, &releases).await?;
        let mut all = Vec::from_iter(
            drafts
                .iter_mut()
                .map(|it| &mut it.step)
                .chain(&mut removals),
        );
        crds::unite_copies(&mut all);
        faults.extend(self.complete_purges(&mut all, &releases).await?);
        self.find_finalized(&mut all, &apis).await?;
        let id = self.id(&drafts, &removals, &namespaces).await?;
        faults.extend(drafts.iter_mut().flat_map(|draft| diagnostics(draft)));
        guards::note_dependants(&mut removals, &releases, owner);
        let steps = self.finish(drafts, removal::order(removals, &apis, self.intent.purge));
        faults.extend(guards::protected(&steps, owner));
        if !faults.is_empty() {
            return Err(Diagnostics(faults).into());
        }
        Ok(Plan {
            site: self.site.clone(),
            id,
            namespaces,
            hazards: steps
                .iter()
                .filter_map(|step| step.hazard.clone())
                .chain(guards::mass_removal(&steps, sorted.overlap))
                .collect(),
            steps,
        })
    }

    /// Settles each addon's step, and says what it takes back and what it leaves behind.
    async fn conclude(
        &self,
        drafts: &mut [Draft<'a>],
        removals: &[Step<'a>],
        releases: &[Release],
    ) -> Result<()> {
        let mut kept = Vec::new();
        if drafts.iter().any(|draft| draft.step.deployment.is_some()) {
            kept = self
                .still_kept(self.records.kept(&self.site.owner).await?, releases)
                .await?;
        }
        for draft in drafts {
            draft.settle();
            draft.step.takes_back = kept::taken_back(&draft.step, &kept);
            draft.step.hazard = guards::abandoned_volumes(&draft.step, removals);
        }
        Ok(())
    }

    pub(super) async fn still_kept(
        &self,
        records: Vec<KeptRecord>,
        releases: &[Release],
    ) -> Result<Vec<KeptRecord>> {
        let reviews = records
            .into_iter()
            .map(|it| kept::review(self.cluster, self.records, releases, it));
        let records = try_join_all(reviews).await?.into_iter().map(|it| it.record);
        Ok(records.filter(|it| !it.objects.is_empty()).collect())
    }

    /// Plans a step that was put off, now that its dependencies are applied. It loses no more than was approved.
    pub async fn complete(&self, approved: &Step<'a>, removals: &[Step<'a>]) -> Result<Step<'a>> {
        let intent = Intent {
            purge: false,
            ..self.intent.clone()
        };
        let planner = Planner {
            intent,
            site: self.site.clone(),
            ..*self
        };
        let mut step = planner.plan_again(approved, removals).await?;
        for change in step
            .changes
            .iter_mut()
            .filter(|it| it.effect == Effect::Kept)
        {
            if approved.purged().any(|id| *id == change.id) {
                change.effect = Effect::Purged;
            }
        }
        match &step.hazard {
            Some(hazard) if approved.hazard.is_none() && !self.intent.accepts_hazards => {
                bail!("{hazard}\nhint: if that is what you want, pass --yes")
            }
            _ => Ok(step),
        }
    }

    async fn plan_again(&self, step: &Step<'a>, removals: &[Step<'a>]) -> Result<Step<'a>> {
        let addon = step.wanted.context("only an addon's step can be put off")?;
        let stamps = step
            .predecessors()
            .filter_map(|old| old.release.base().stamp());
        let (apis, releases) =
            tokio::try_join!(self.cluster.refresh_apis(), self.records.releases())?;
        let live_crds = LiveCrds::read(self.cluster, stamps, &releases).await?;
        let recipe = self.engine.recipe(addon).await;
        let mut drafts = [self.draft(
            addon,
            recipe,
            step.current.clone(),
            step.replaces.clone(),
            &decide::apis_digest(&apis),
        )?];
        self.examine(&mut drafts, &apis, &live_crds).await?;
        self.claim(&mut drafts, removals).await?;
        removal::spare_what_is_still_used(&mut drafts, &mut [], &releases);
        self.conclude(&mut drafts, removals, &releases).await?;
        let [mut draft] = drafts;
        match draft.fault.take() {
            Some(fault) => Err(fault.error),
            None => self
                .finish(vec![draft], Vec::new())
                .pop()
                .context("the step was lost"),
        }
    }

    fn wants_nothing(&self) -> bool {
        matches!(self.intent.removal, Removal::Everything | Removal::Kept)
    }

    /// For an addon that need not be in the file.
    pub(super) fn is_selected(&self, addon: &str) -> bool {
        let enabled = self.desired.addons.iter().map(|it| (&it.name, &it.labels));
        let mut all = enabled.chain(
            self.desired
                .disabled
                .iter()
                .map(|it| (&it.name, &it.labels)),
        );
        let labels = all
            .find(|(name, _)| *name == addon)
            .map(|(_, labels)| labels);
        self.intent.selection.includes(addon, labels)
    }

    fn wanted(&self) -> &'a [Addon] {
        if self.wants_nothing() {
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
        let is_whole =
            !self.wants_nothing() && selection.only.is_empty() && selection.selector.is_none();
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

    pub(super) fn sort(&self, releases: Vec<Release>, kept: &[KeptRecord]) -> Result<Sorted<'a>> {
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
                .chain(owned.iter().map(|(_, addon)| addon.as_str()))
                .chain(kept.iter().map(|it| it.addon.as_str())),
        )?;
        if self.intent.removal == Removal::Kept {
            return Ok(Sorted::default());
        }
        let owned_count = owned.len();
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
        let overlap = match unwanted.len() == owned_count {
            true if is_strange => Overlap::OtherAddons,
            true if !self.desired.says_no_addons && selection.only.is_empty() => {
                Overlap::NoneWanted
            }
            _ => Overlap::Deliberate,
        };
        let mut sorted = Sorted {
            overlap,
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
    pub(super) async fn open(
        &self,
        sorted: &Sorted<'_>,
        all: &[Release],
    ) -> Result<(Currents, LiveCrds)> {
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
            LiveCrds::read(self.cluster, stamps, all)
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
            (index, current, options),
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
            if step.action == Action::Repair {
                let remedies = Vec::from_iter(drift.iter().filter_map(|it| it.remedy.as_ref()));
                step.changes.extend(self.scaled_off(&[], &remedies).await?);
            }
            let is_written = |id: &&ObjectId| match &step.deployment {
                Some(deployment) => deployment.rendered.objects.iter().any(|it| it.id == **id),
                None => step.action == Action::Repair,
            };
            let terminating = drift.iter().filter(|it| it.is_terminating).map(|it| &it.id);
            let terminating = Vec::from_iter(terminating.filter(is_written).cloned());
            step.terminating.extend(terminating);
            step.drift.extend(drift);
            step.notes.extend(unchecked);
            let stamp = current.release.latest.stamp();
            step.notes
                .extend(stamp.and_then(|stamp| live_crds.unchecked(&stamp)));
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
