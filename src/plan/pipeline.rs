//! The stages of a plan, in order.

use anyhow::{Context, Result, bail};

use super::addon::{Draft, PlanContext, Subject};
use super::check::{self, Surroundings};
use super::{
    Facts, Goal, Intent, NamespaceChange, PlanId, Predecessors, Removal, Site, Step, adoption, all,
    crds, deferral, guards, hooks, id, kept, namespaces, ordering, pairing, pending_apis, purge,
    removal, webhooks,
};
use crate::error::Diagnostics;

#[derive(Debug)]
pub struct Plan {
    pub site: Site,
    pub id: PlanId,
    pub namespaces: Vec<NamespaceChange>,
    /// The blueprint's addons, in its order.
    pub addons: Vec<Step>,
    /// They come after the addons.
    pub removals: Vec<Step>,
    /// Why this plan needs `--yes` even in a pipeline.
    pub hazards: Vec<String>,
    /// What must not be overlooked, and belongs to no step.
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.addons.iter().chain(&self.removals)
    }

    pub fn steps_mut(&mut self) -> impl Iterator<Item = &mut Step> {
        self.addons.iter_mut().chain(&mut self.removals)
    }

    pub fn has_changes(&self) -> bool {
        !self.namespaces.is_empty() || self.steps().any(|step| step.kind().is_change())
    }

    /// Whether the cluster differs from the blueprint, even if only by drift that is reported and not repaired.
    pub fn finds_differences(&self) -> bool {
        self.has_changes() || self.steps().any(|step| !step.drift.is_empty())
    }

    /// Whether apply would uninstall a release, as a move does too, or give up data.
    pub fn needs_confirmation(&self) -> bool {
        let is_drastic = |step: &Step| {
            step.uninstalled().next().is_some()
                || step.purged().next().is_some()
                || !step.losses.is_empty()
        };
        !self.hazards.is_empty() || self.steps().any(is_drastic)
    }
}

/// Fails with every fault that it finds, so that a plan exists only if all of it can go ahead.
pub fn decide(goal: Goal<'_>, facts: &Facts<'_>) -> Result<Plan> {
    let owner = &goal.site.owner;

    // Which release is whose. The inputs and the namespaces are asked for in the same round.
    let inputs = all(goal.selected().map(|addon| facts.inputs(addon)));
    let namespaces = namespaces::changes(goal, facts);
    let kept = if goal.intent.purge && goal.wants_nothing() {
        facts.kept()
    } else {
        Ok(&[][..])
    };
    let (releases, kept) = (facts.releases()?, kept?);
    let (pairing, namespaces, _) = (pairing::pair(goal, releases, kept)?, namespaces?, inputs?);
    Diagnostics::check(guards::not_ours(goal, &pairing))?;
    Diagnostics::check(guards::unknown_regenerations(goal))?;
    let cx = &PlanContext::new(goal, facts)?;

    // Each release's step, as if it were alone.
    let drafts = all(pairing.addons.iter().map(|(addon, pair)| {
        Ok(Draft::new(
            cx,
            Subject::new(cx, addon, pair.stored(facts)?)?,
        ))
    }));
    let removals = all(pairing
        .unwanted
        .iter()
        .map(|(release, reason)| removal::step(cx, release, reason)));
    let (mut drafts, mut removals) = (drafts?, removals?);
    facts.complete()?;

    // The steps that another makes otherwise are decided anew. Deferral is for what the APIs could not explain,
    // and only a step that has objects can turn out to be a rename.
    let mut order = ordering::of_addons(&drafts);
    crds::share_templated(cx, &mut drafts)?;
    pending_apis::resolve(cx, &mut drafts, &mut order)?;
    deferral::defer(cx, &mut drafts, &order.graph)?;
    adoption::find_renames(cx, &mut drafts, &mut removals)?;

    // From here on no action changes. What is left is the objects that pass between releases.
    let faults = adoption::adopt(cx, &mut drafts, &removals)?;
    let (subjects, mut addons) = match faults.is_empty() {
        true => Draft::finish_all(drafts),
        false => {
            let faults = faults.into_iter().flat_map(|(addon, it)| addon.blame(it));
            let refusals = guards::protected(&removals, owner);
            bail!(Diagnostics(faults.chain(refusals).collect()))
        }
    };
    let records = kept::still_kept(facts, kept)?;
    for record in records.iter().filter(|it| goal.selects_name(&it.addon)) {
        kept::add_purge(&mut removals, record, goal.intent.removal == Removal::Kept);
    }
    removal::spare_what_is_still_used(&mut addons, &mut removals, releases);
    note_volumes(facts, &mut addons, &removals)?;
    let mut steps = Vec::from_iter(addons.iter_mut().chain(&mut removals));
    crds::unite_copies(&mut steps);
    let mut refusals = purge::complete(facts, &mut steps)?;

    // Who needs whose webhooks and CRDs, and what the cluster says to it all.
    let coming = crds::coming(&addons);
    refusals.extend(webhooks::order(
        facts,
        &addons,
        &coming,
        &namespaces,
        &mut order,
    )?);
    let around = Surroundings {
        order: &order.graph,
        crds: &coming,
        namespaces: &namespaces,
    };
    let unread = all(subjects
        .iter()
        .zip(&addons)
        .filter(|_| !goal.intent.applies)
        .map(|(it, step)| super::unread::values(facts, it.addon, step)));
    refusals.extend(check::check(cx, &subjects, &mut addons, &removals, around)?);
    addons
        .iter_mut()
        .zip(unread?)
        .for_each(|(step, values)| step.summary.unread_values = values);
    crds::send_ahead(&mut addons, &coming);
    addons
        .iter_mut()
        .zip(&subjects)
        .for_each(|(step, it)| hooks::add_to_addon(step, it.addon));

    // What is refused, in which order the rest goes, and by which id it is known.
    let protected = guards::protected(addons.iter().chain(&removals), owner);
    Diagnostics::check(refusals.into_iter().chain(protected).collect())?;
    guards::note_dependants(&mut removals, releases, owner);
    ordering::order_addons(&mut addons, order, &namespaces);
    let removals = ordering::order_removals(removals, &facts.apis, goal.intent.purge);
    let hazards = addons.iter().filter_map(|step| step.hazard.clone());
    Ok(Plan {
        site: goal.site.clone(),
        id: id::of(cx, &subjects, &addons, &removals, &namespaces)?,
        hazards: hazards
            .chain(guards::mass_removal(&removals, pairing.overlap))
            .collect(),
        warnings: Vec::new(),
        namespaces,
        addons,
        removals,
    })
}

/// Plans a deferred step, now that its dependencies are applied. It may lose no more than was approved.
pub fn decide_deferred(
    goal: Goal<'_>,
    facts: &Facts<'_>,
    approved: &Step,
    from: &Predecessors,
    removals: &[Step],
) -> Result<Step> {
    let intent = &Intent {
        purge: false,
        ..goal.intent.clone()
    };
    let addon = goal.wanted().iter().find(|it| it.name == approved.addon);
    let addon = addon.context("the addon is not in the blueprint")?;
    let cx = &PlanContext::new(Goal { intent, ..goal }, facts)?;
    let mut drafts = vec![Draft::new(cx, Subject::new(cx, addon, from.clone())?)];
    facts.complete()?;
    let mut order = ordering::of_addons(&drafts);
    pending_apis::resolve(cx, &mut drafts, &mut order)?;
    if let Some((_, faults)) = adoption::adopt(cx, &mut drafts, removals)?.pop() {
        bail!(faults);
    }
    let (subjects, mut steps) = Draft::finish_all(drafts);
    removal::spare_what_is_still_used(&mut steps, &mut [], facts.releases()?);
    note_volumes(facts, &mut steps, removals)?;
    let coming = crds::coming(&steps);
    let around = Surroundings {
        order: &order.graph,
        crds: &coming,
        namespaces: &[],
    };
    Diagnostics::check(check::check(cx, &subjects, &mut steps, &[], around)?)?;
    crds::send_ahead(&mut steps, &coming);
    let mut step = steps.pop().context("the addon has no step")?;
    hooks::add_to_addon(&mut step, addon);
    guards::within_approval(step, approved, intent)
}

/// Says what each step takes back of what was kept, and whether it leaves volumes behind.
fn note_volumes(facts: &Facts<'_>, addons: &mut [Step], removals: &[Step]) -> Result<()> {
    let kept = match addons.iter().any(|step| step.new_release().is_some()) {
        true => kept::still_kept(facts, facts.kept()?)?,
        false => Vec::new(),
    };
    for step in addons {
        step.hazard = guards::abandoned_volumes(step, removals);
        if let Some(new) = step.new_release_mut() {
            new.takes_back = kept::taken_back(&new.rendered, &kept);
        }
    }
    Ok(())
}
