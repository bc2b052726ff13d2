//! The APIs that one addon's step adds, and that another's chart uses or asks about.

use std::collections::BTreeSet;

use anyhow::Result;

use super::addon::{Draft, PlanContext, deploy, is_alike};
use super::ordering::Order;
use super::{Diffs, Reason, Step};
use crate::error::{Diagnostic, nearest};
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

/// Renders against the pending APIs the charts that ask about them. Only an aggregated API makes an addon wait for
/// its provider, since it needs the provider's pods.
pub fn resolve(cx: &PlanContext<'_>, drafts: &mut [Draft<'_>], order: &mut Order) -> Result<()> {
    let mut pending = Vec::new();
    // A chart that has only now rendered may bring kinds of its own.
    loop {
        let known = pending.len();
        pending = provided(drafts, &cx.facts.apis);
        if pending.len() <= known {
            break;
        }
        render_with(cx, drafts, &pending, order)?;
    }
    for (at, draft) in drafts.iter_mut().enumerate() {
        if let Ok(step) = &mut draft.step
            && let Err(fault) =
                note_unserved(cx, step, &pending, |it| _ = it.is_there_for(at, order))
        {
            draft.step = Err(fault.into());
        }
    }
    Ok(())
}

impl Pending {
    /// Whether it can be served by the time that the addon at `user` is applied. If so, it will be.
    fn is_there_for(&self, user: usize, order: &mut Order) -> bool {
        match &self.api {
            _ if self.provider == user => self.is_early,
            Api::Aggregated { group, version } => {
                order.infer(user, self.provider, format!("it serves {group}/{version}"))
            }
            _ => true,
        }
    }
}

fn render_with(
    cx: &PlanContext<'_>,
    drafts: &mut [Draft<'_>],
    pending: &[Pending],
    order: &mut Order,
) -> Result<()> {
    let future = Apis::clone(&cx.facts.apis).with(apis_of(pending));
    let wanted_at = |(at, draft)| wanted_by(cx, at, draft, pending, &future);
    let wanted = Vec::from_iter(drafts.iter_mut().enumerate().map(wanted_at));
    cx.facts.complete()?;
    let digest = Digest::of_apis(&future);
    for (at, wanted) in wanted.into_iter().enumerate() {
        match wanted {
            Ok(wanted) if wanted.is_empty() => {
                // The chart renders the same with them, so that they need not make it render again.
                let Draft { subject, step } = &mut drafts[at];
                for (labels, _) in step
                    .iter_mut()
                    .filter_map(Step::writes)
                    .filter(|(it, _)| it.apis.is_some())
                {
                    labels.apis = Some(digest.clone());
                    labels.asked_apis = cx.facts.chart(subject.addon)??.digest_of_asked(&future);
                }
            }
            Ok(wanted) => {
                let seen = Vec::from_iter(
                    wanted
                        .iter()
                        .copied()
                        .filter(|it| it.is_there_for(at, order)),
                );
                let Some(first) = seen.first() else { continue };
                let reason = Reason::PendingApis(drafts[first.provider].subject.addon.name.clone());
                let apis = if seen.len() == wanted.len() {
                    apis_of(pending)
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
    cx.facts.complete()
}

fn apis_of<'p>(pending: impl IntoIterator<Item = &'p Pending>) -> Vec<Api> {
    pending.into_iter().map(|it| it.api.clone()).collect()
}

fn provided(drafts: &[Draft<'_>], apis: &Apis) -> Vec<Pending> {
    let mut pending = Vec::new();
    for (provider, draft) in drafts.iter().enumerate() {
        let Ok(step) = &draft.step else { continue };
        let mut add = |object: &Object, is_early| {
            let added = Api::added_by(object).filter(|api| !apis.has(api));
            pending.extend(added.map(|api| Pending {
                provider,
                api,
                is_early,
            }));
        };
        for copy in step.crd_copies() {
            add(&copy.object, true);
        }
        for object in step
            .new_objects()
            .iter()
            .chain(step.repairs().map(|it| &it.object))
        {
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
        let (Ok(before), after) = (before?, after??) else {
            return Ok(true);
        };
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

/// Tells `uses` of the pending APIs that the step's objects are in, and notes the kinds that nobody provides.
fn note_unserved(
    cx: &PlanContext<'_>,
    step: &mut Step,
    pending: &[Pending],
    mut uses: impl FnMut(&Pending),
) -> Result<(), Diagnostic> {
    let apis = &cx.facts.apis;
    let unserved = step.new_objects().iter().filter(|it| !apis.serves(it));
    let kinds = unserved.map(|it| (it.api_version().to_owned(), it.id.kind.clone()));
    for (api_version, kind) in BTreeSet::from_iter(kinds) {
        let provides = |it: &&Pending| match &it.api {
            Api::Kind(it) => it.api_version == api_version && it.kind == kind,
            Api::Aggregated { group, version } => api_version == format!("{group}/{version}"),
            Api::Stale(_) => false,
        };
        let lack = format!("the cluster does not serve {kind} in {api_version}");
        match pending.iter().find(provides) {
            Some(pending) => uses(pending),
            None if cx.goal.intent.is_review && api_version.contains('.') => {}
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
