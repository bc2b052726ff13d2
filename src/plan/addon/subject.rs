//! What every decision about an addon starts from.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::Verdict;
use super::verdict::Wanted;
use crate::blueprint::DriftPolicy;
use crate::chart::Reference;
use crate::object::{Apis, Object};
use crate::observe::DriftFindings;
use crate::plan::{Action, Facts, Goal, LiveCrds, Predecessors, Reason, Step, all};
use crate::release::{
    CrdState, Digest, OwnerLabels, Payload, Release, RevisionLabels, Salt, StoredRelease,
};
use crate::render::{Cached, Inspection, RenderInputs, Rendered};
use crate::resolve::Addon;

/// What all the steps of one plan share.
pub struct PlanContext<'a> {
    pub goal: Goal<'a>,
    pub facts: &'a Facts<'a>,
    pub crds: LiveCrds<'a>,
    pub apis_digest: Digest,
}

impl<'a> PlanContext<'a> {
    pub fn new(goal: Goal<'a>, facts: &'a Facts<'a>) -> Result<Self> {
        Ok(Self {
            goal,
            facts,
            crds: LiveCrds::new(facts)?,
            apis_digest: Digest::of_apis(&facts.apis),
        })
    }
}

/// An addon with its inputs and its releases.
pub struct Subject<'a> {
    pub addon: &'a Addon,
    pub from: Predecessors,
    pub inputs: Cached<RenderInputs>,
    /// Those of the release's latest revision.
    pub stored_labels: Option<RevisionLabels>,
    pub salt: Salt,
    /// The CRDs of its `templates/` that another addon is about to create from `crds/`, as that one has them.
    pub shared_crds: Vec<Object>,
}

impl<'a> Subject<'a> {
    pub fn new(cx: &PlanContext<'_>, addon: &'a Addon, from: Predecessors) -> Result<Self> {
        let inputs = cx.facts.inputs(addon)?;
        let stored_labels = from
            .current
            .as_ref()
            .and_then(|it| it.release.latest.revision_labels());
        let salt = stored_labels
            .as_ref()
            .map(|it| &it.salt)
            .or(inputs.as_ref().ok().map(|it| &it.new_salt));
        Ok(Self {
            addon,
            from,
            salt: salt.cloned().unwrap_or_default(),
            inputs,
            stored_labels,
            shared_crds: Vec::new(),
        })
    }

    pub fn release(&self) -> Option<&Release> {
        self.from.current.as_ref().map(|it| &*it.release)
    }

    /// The state of what the chart looks up outside the release, as the release has it.
    pub fn stored_lookups(&self) -> Option<&Digest> {
        self.stored_labels.as_ref()?.lookups.as_ref()
    }

    pub fn is_upgrade(&self) -> bool {
        self.release().is_some_and(Release::was_ever_deployed)
    }

    pub fn step(&self, action: Action, reasons: Vec<Reason>) -> Step {
        Step::new(
            &self.addon.name,
            self.addon.release(),
            self.addon.options.clone(),
            action,
            reasons,
        )
    }

    /// The reasons to give for a new revision. A move has its own.
    pub fn deploy_reasons(&self, reasons: Vec<Reason>) -> Vec<Reason> {
        let moves = self
            .from
            .replaced
            .iter()
            .map(|old| Reason::MovedFrom(old.release.name.clone()));
        if self.from.replaced.is_empty() {
            reasons
        } else {
            moves.collect()
        }
    }

    pub fn verdict(&self, cx: &PlanContext<'_>) -> Result<Verdict> {
        let inputs = self.inputs.clone()?;
        // A new CRD is nothing to a chart that does not ask about its group.
        let apis = match &self.stored_labels {
            Some(RevisionLabels {
                apis: Some(all),
                asked_apis: asked @ Some(_),
                ..
            }) if *all != cx.apis_digest
                && cx.facts.chart(self.addon)??.digest_of_asked(&cx.facts.apis) == *asked =>
            {
                all
            }
            _ => &cx.apis_digest,
        };
        let wanted = Wanted {
            owner: &cx.goal.site.owner,
            inputs: inputs.digests(self.addon, &self.salt),
            options: &self.addon.options,
            secrecy: inputs.secrecy.as_ref(),
            apis,
            rerender: cx.goal.intent.rerender,
            is_manifests: matches!(self.addon.chart, Reference::Manifests(_)),
        };
        let mut verdict = wanted.verdict(self.release());
        if let Verdict::Trusted(labels) = &mut verdict
            && let Some(apis) = &mut labels.apis
        {
            *apis = cx.apis_digest.clone();
        }
        Ok(verdict)
    }

    /// The release, if it is to be held against the live objects.
    pub fn watched(&self) -> Option<&StoredRelease> {
        let is_settled = |it: &&StoredRelease| it.release.latest.number == it.release.base().number;
        let is_watched = self.addon.options.drift != DriftPolicy::Ignore
            && self.is_upgrade()
            && self.inputs.is_ok();
        self.from
            .current
            .as_ref()
            .filter(is_settled)
            .filter(|_| is_watched)
    }

    pub fn drift(&self, cx: &PlanContext<'_>) -> Result<DriftFindings> {
        let Some(current) = self.watched() else {
            return Ok(DriftFindings::default());
        };
        let unchecked = cx.crds.unchecked(&current.release);
        let mut findings = cx.facts.drift(current, &self.addon.options)?.clone();
        findings.unchecked.extend(unchecked?);
        Ok(findings)
    }

    /// The revision that Helm starts from and those that were tried since, and those of the releases that it replaces.
    pub fn standing_payloads(&self, facts: &Facts<'_>) -> Result<Vec<Arc<Payload>>> {
        let releases = self.from.standing().map(|it| &it.release);
        let revisions =
            releases.flat_map(|release| release.base_and_standing().map(move |it| (release, it)));
        all(revisions.map(|(release, revision)| facts.payload(release, revision)))
    }

    pub fn owner_labels(&self, cx: &PlanContext<'_>) -> OwnerLabels {
        self.addon.owner_labels(&cx.goal.site.owner)
    }

    /// For a revision that has this rendering.
    pub fn labels(
        &self,
        cx: &PlanContext<'_>,
        rendered: &Rendered,
        inspection: &Inspection,
        crds: BTreeMap<Digest, CrdState>,
    ) -> Result<RevisionLabels> {
        let future = (!rendered.options.pending.is_empty())
            .then(|| Apis::clone(&cx.facts.apis).with(rendered.options.pending.clone()));
        let apis = || {
            future
                .as_ref()
                .map_or_else(|| cx.apis_digest.clone(), Digest::of_apis)
        };
        Ok(RevisionLabels {
            salt: self.salt.clone(),
            inputs: self.inputs.clone()?.digests(self.addon, &self.salt),
            apis: rendered.chart.traits.reads_capabilities.then(apis),
            asked_apis: rendered
                .chart
                .digest_of_asked(future.as_ref().unwrap_or(&cx.facts.apis)),
            lookups: super::lookups::state(rendered, &self.from),
            timeout: self.addon.options.timeout,
            hooks: self.addon.options.chart_hooks,
            crds,
            secrets: inspection.secret_labels.clone(),
        })
    }
}
