//! The APIs that one addon's step adds, and that another's chart uses or asks about.

use std::collections::BTreeSet;

use anyhow::Result;

use super::addon::{Draft, PlanContext, deploy, is_alike};
use super::{ActionKind, Diffs, Reason, Step};
use crate::error::{Diagnostic, nearest};
use crate::graph::Graph;
use crate::object::{Api, Apis, Object};
use crate::release::Digest;
use crate::render::{Prerequisite, RenderOptions};

struct Pending {
    /// Its place among the drafts.
    provider: usize,
    api: Api,
    /// From `crds/`, so that even the provider's own chart sees it.
    is_early: bool,
}

/// Renders against the pending APIs the charts that ask about them, and orders addons after their providers.
pub fn resolve(cx: &PlanContext<'_>, drafts: &mut [Draft<'_>], order: &mut Graph) -> Result<()> {
    let pending = provided(drafts, &cx.facts.apis);
    if !pending.is_empty() {
        let future = Apis::clone(&cx.facts.apis).with(apis_of(&pending));
        let wanted_at = |(at, draft)| wanted_by(cx, at, draft, &pending, &future);
        let wanted = Vec::from_iter(drafts.iter_mut().enumerate().map(wanted_at));
        cx.facts.complete()?;
        let digest = Digest::of_apis(&future);
        for (at, wanted) in wanted.into_iter().enumerate() {
            match wanted {
                Ok(wanted) if wanted.is_empty() => {
                    // The chart renders the same with them, so that they need not make it render again.
                    let writes = drafts[at].step.iter_mut().filter_map(Step::writes);
                    let labels = writes.filter_map(|(labels, _)| labels.apis.as_mut());
                    labels.for_each(|apis| *apis = digest.clone());
                }
                Ok(wanted) => {
                    let can_see = |it: &&Pending| {
                        if it.provider == at {
                            it.is_early
                        } else {
                            order.order_after(at, it.provider)
                        }
                    };
                    let seen = Vec::from_iter(wanted.iter().copied().filter(can_see));
                    let Some(first) = seen.first() else { continue };
                    let reason =
                        Reason::PendingApis(drafts[first.provider].subject.addon.name.clone());
                    let apis = if seen.len() == wanted.len() {
                        apis_of(&pending)
                    } else {
                        apis_of(seen)
                    };
                    let draft = &mut drafts[at];
                    draft.step =
                        deploy::step(cx, &draft.subject, draft.deploy_reasons(cx, reason), apis);
                }
                Err(error) => drafts[at].step = Err(error),
            }
        }
        cx.facts.complete()?;
    }
    // A chart that has only now rendered may bring kinds of its own.
    let pending = provided(drafts, &cx.facts.apis);
    for (at, draft) in drafts.iter_mut().enumerate() {
        if let Ok(step) = &mut draft.step
            && let Err(fault) = await_kinds(step, &cx.facts.apis, &pending, |provider| {
                order.order_after(at, provider)
            })
        {
            draft.step = Err(fault.into());
        }
    }
    Ok(())
}

fn apis_of<'p>(pending: impl IntoIterator<Item = &'p Pending>) -> Vec<Api> {
    pending.into_iter().map(|it| it.api.clone()).collect()
}

fn provided(drafts: &mut [Draft<'_>], apis: &Apis) -> Vec<Pending> {
    let mut pending = Vec::new();
    for (provider, draft) in drafts.iter_mut().enumerate() {
        let Ok(step) = &mut draft.step else { continue };
        let mut add = |object: &Object, is_early| {
            let added = Api::added_by(object).filter(|api| !apis.has(api));
            pending.extend(added.map(|api| Pending {
                provider,
                api,
                is_early,
            }));
        };
        for copy in step.writes().into_iter().flat_map(|(_, crds)| crds) {
            add(&copy.object, true);
        }
        let repairs = step.drift.iter().filter_map(|it| it.repair.as_ref());
        let repairs = repairs.filter(|_| step.kind() == ActionKind::Repair);
        let repaired = repairs.map(|it| &it.object);
        for object in step.new_objects().iter().chain(repaired) {
            add(object, false);
        }
    }
    pending
}

/// The pending APIs that change what the chart renders.
fn wanted_by<'p>(
    cx: &PlanContext<'_>,
    at: usize,
    draft: &mut Draft<'_>,
    pending: &'p [Pending],
    future: &Apis,
) -> Result<Vec<&'p Pending>> {
    let missing = draft.missing();
    let is_stuck = matches!(missing, Some(Prerequisite::Api | Prerequisite::Object));
    let mut writes = draft.step.iter_mut().filter_map(Step::writes);
    let reads_capabilities = writes.any(|(labels, _)| labels.apis.is_some());
    if !is_stuck && !reads_capabilities {
        return Ok(Vec::new());
    }
    let (addon, facts) = (draft.subject.addon, cx.facts);
    let chart = facts.chart(addon)??;
    let mut groups = BTreeSet::from_iter(pending.iter().map(|it| it.api.group()));
    groups.retain(|group| chart.asks_about(group));
    let asked = Vec::from_iter(pending.iter().filter(|it| groups.contains(it.api.group())));
    // Helm's own run sees the chart's `crds/`, so only a diff needs them as pending.
    let sees_own = draft
        .step
        .as_ref()
        .is_ok_and(|it| it.new_release().is_some())
        && cx.goal.intent.diffs == Diffs::Omitted;
    if asked
        .iter()
        .all(|it| sees_own && it.is_early && it.provider == at)
    {
        return Ok(Vec::new());
    }
    let reacts = || {
        let mut options = RenderOptions {
            is_upgrade: draft.subject.is_upgrade(),
            ..RenderOptions::default()
        };
        let before = facts.rendered(addon, &options);
        options.pending = apis_of(pending);
        let after = facts.rendered(addon, &options);
        let (before, after) = (before??, after??);
        let rescope = |it: &Object| Object::new(it.value.clone(), &addon.namespace, future);
        let rescoped = before.objects.iter().filter_map(rescope);
        is_alike(facts, addon, &Vec::from_iter(rescoped), &after).map(|is_alike| !is_alike)
    };
    Ok(if is_stuck || reacts()? {
        asked
    } else {
        Vec::new()
    })
}

/// Orders the step after whoever provides the kinds that it uses, and notes those that nobody does.
fn await_kinds(
    step: &mut Step,
    apis: &Apis,
    pending: &[Pending],
    mut order_after: impl FnMut(usize) -> bool,
) -> Result<(), Diagnostic> {
    let unserved = step.new_objects().iter().filter(|it| !apis.serves(it));
    let kinds = unserved.map(|it| (it.api_version().to_owned(), it.id.kind.clone()));
    for (api_version, kind) in BTreeSet::from_iter(kinds) {
        let provides = |it: &&Pending| matches!(&it.api, Api::Kind(it) if it.api_version == api_version && it.kind == kind);
        let lack = format!("the cluster does not serve {kind} in {api_version}");
        match pending.iter().find(provides) {
            Some(pending) => drop(order_after(pending.provider)),
            // No CRD can add a kind to a group whose name has no dot.
            None if !api_version.contains('.') => {
                let nearest = nearest(&kind, apis.resources().map(|it| it.kind.as_str()));
                return Err(Diagnostic::new(lack).hint(match apis.named(&kind).or_else(|| apis.named(nearest?)) {
                    Some(served) => format!("it serves {} in {}", served.kind, served.api_version),
                    None => "the kind is misspelt, or the chart was made for another version of Kubernetes".to_owned(),
                }));
            }
            None => step.notes.push(format!("{lack} yet: apply waits for it")),
        }
    }
    Ok(())
}
