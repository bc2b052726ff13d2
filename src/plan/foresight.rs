//! Plans for what one addon's step does to another's: the APIs that it adds.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use futures::future::join_all;

use super::check::Outlook;
use super::decide::apis_digest;
use super::draft::{Cure, Draft};
use super::live_crds::LiveCrds;
use super::{Action, Diffs, Planner, Reason};
use crate::cluster::{Apis, Crd, Object, Resource};
use crate::release::Stamp;
use crate::render::{Kit, Setting};
use crate::yaml::nearest;

/// An API that an addon in the plan is about to add.
#[derive(Clone)]
struct Coming {
    provider: String,
    api: Api,
    /// From `crds/`, so that even the provider's own chart sees it.
    is_early: bool,
}

#[derive(Clone)]
enum Api {
    Kind(Resource),
    Aggregated { group: String, version: String },
}

/// What each addon waits for, directly.
type Graph = BTreeMap<String, BTreeSet<String>>;

impl<'a> Planner<'a> {
    /// Renders against the coming APIs the charts that ask about them, and orders addons after their providers.
    pub(super) async fn foresee(
        &self,
        drafts: &mut [Draft<'a>],
        apis: &Apis,
        live_crds: &LiveCrds,
    ) {
        let coming = all_provided(drafts, apis);
        let mut graph = graph(drafts);
        if !coming.is_empty() {
            let future = with(apis, &coming);
            let wanted = join_all(
                drafts
                    .iter_mut()
                    .map(|draft| self.reactions(draft, apis, &future, &coming)),
            )
            .await;
            let mut rechecks = Vec::new();
            for (draft, wanted) in drafts.iter_mut().zip(wanted) {
                match wanted {
                    Ok(wanted) if wanted.is_empty() => {}
                    Ok(wanted) => rechecks.extend(
                        await_providers(draft, &wanted, &mut graph)
                            .map(|seen| (draft, seen.len() == wanted.len(), with(apis, seen))),
                    ),
                    Err(error) => draft.fault = Some(error.into()),
                }
            }
            let future = &future;
            join_all(
                rechecks
                    .into_iter()
                    .map(|(draft, sees_all, apis)| async move {
                        self.check(
                            draft,
                            Outlook::Foreseen(if sees_all { future } else { &apis }),
                            live_crds,
                        )
                        .await;
                    }),
            )
            .await;
        }
        // A chart that has only now rendered may bring kinds of its own.
        let coming = all_provided(drafts, apis);
        for draft in drafts {
            await_kinds(draft, apis, &coming, &mut graph);
        }
    }

    /// The coming APIs that change what the chart renders. If none does, its stamp vouches for the future list.
    async fn reactions<'c>(
        &self,
        draft: &mut Draft<'a>,
        now: &Apis,
        future: &Apis,
        coming: &'c [Coming],
    ) -> Result<Vec<&'c Coming>> {
        let stamp = draft
            .stamp()
            .filter(|stamp| stamp.apis.is_some() && draft.is_sound());
        let is_stuck = matches!(draft.cure(), Cure::Api | Cure::Object);
        let Some(recipe) = draft
            .recipe
            .as_ref()
            .filter(|_| is_stuck || stamp.is_some())
        else {
            return Ok(Vec::new());
        };
        let fetched;
        let kit = match &draft.step.deployment {
            Some(deployment) => &deployment.kit,
            None => {
                fetched = self.engine.kit(recipe).await?;
                &fetched
            }
        };
        let groups: BTreeSet<_> = coming.iter().map(|coming| coming.api.group()).collect();
        let groups: BTreeSet<_> = groups
            .into_iter()
            .filter(|group| kit.asks_about(group))
            .collect();
        let asked: Vec<_> = coming
            .iter()
            .filter(|coming| groups.contains(coming.api.group()))
            .collect();
        // Helm's own run sees the chart's `crds/`, so only a diff needs to foresee them.
        let is_moot = |coming: &&Coming| {
            coming.is_early
                && coming.provider == draft.addon.name
                && draft.step.deployment.is_some()
                && self.intent.diffs == Diffs::Omitted
        };
        if !asked.iter().all(is_moot) && (is_stuck || self.reacts(draft, kit, now, future).await?) {
            return Ok(asked);
        }
        let apis = Some(apis_digest(future));
        draft.step.stamp = stamp.map(|stamp| Stamp { apis, ..stamp });
        Ok(Vec::new())
    }

    async fn reacts(
        &self,
        draft: &Draft<'a>,
        kit: &Kit<'a>,
        now: &Apis,
        future: &Apis,
    ) -> Result<bool> {
        let is_upgrade = draft
            .release()
            .is_some_and(|release| release.was_ever_deployed());
        let setting = |apis| Setting {
            apis: Some(apis),
            is_upgrade,
            on_server: false,
        };
        let again;
        let before = match draft
            .step
            .deployment
            .as_ref()
            .filter(|deployment| !deployment.rendered.on_server)
        {
            Some(deployment) => &deployment.rendered,
            None => {
                again = self.engine.render(kit, setting(now)).await?;
                &again
            }
        };
        let after = self.engine.render(kit, setting(future)).await?;
        let rescoped = before
            .objects
            .iter()
            .filter_map(|object| Object::new(object.value.clone(), &draft.addon.namespace, future));
        Ok(!self
            .are_alike(&Vec::from_iter(rescoped), kit, setting(future), &after)
            .await?)
    }
}

impl Api {
    fn group(&self) -> &str {
        match self {
            Self::Kind(Resource { group, .. }) | Self::Aggregated { group, .. } => group,
        }
    }
}

fn all_provided(drafts: &[Draft<'_>], apis: &Apis) -> Vec<Coming> {
    drafts
        .iter()
        .flat_map(|draft| provided(draft, apis))
        .collect()
}

fn provided(draft: &Draft<'_>, apis: &Apis) -> Vec<Coming> {
    let step = &draft.step;
    let rendered = step
        .deployment
        .iter()
        .flat_map(|deployment| &deployment.rendered.objects);
    let repaired = step
        .drift
        .iter()
        .filter_map(|drift| drift.remedy.as_ref())
        .filter(|_| step.action == Action::Repair);
    let objects = step
        .crds
        .iter()
        .map(|crd| (crd, true))
        .chain(rendered.chain(repaired).map(|object| (object, false)));
    let mut coming = Vec::new();
    for (object, is_early) in objects {
        let kinds = Crd::of(object)
            .into_iter()
            .flat_map(Crd::served)
            .filter(|kind| apis.exact(&kind.api_version, &kind.kind).is_none());
        let spec = |key: &str| {
            object.value["spec"][key]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        let aggregated = object
            .is("apiregistration.k8s.io", "APIService")
            .then(|| (spec("group"), spec("version")));
        let aggregated = aggregated.filter(|(group, version)| {
            !apis.capabilities().contains(&format!("{group}/{version}"))
        });
        let new = kinds
            .map(Api::Kind)
            .chain(aggregated.map(|(group, version)| Api::Aggregated { group, version }));
        coming.extend(new.map(|api| Coming {
            provider: step.addon.clone(),
            api,
            is_early,
        }));
    }
    coming
}

fn with<'c>(apis: &Apis, coming: impl IntoIterator<Item = &'c Coming>) -> Apis {
    let mut apis = apis.clone();
    for Coming { api, .. } in coming {
        match api {
            Api::Kind(resource) => apis.expect_kind(resource.clone()),
            Api::Aggregated { group, version } => {
                apis.expect_aggregated(format!("{group}/{version}"))
            }
        }
    }
    apis
}

/// Orders the addon after the providers that it can wait for, and returns the APIs that it will then see.
fn await_providers<'c>(
    draft: &mut Draft<'_>,
    wanted: &[&'c Coming],
    graph: &mut Graph,
) -> Option<Vec<&'c Coming>> {
    let addon = draft.addon;
    let can_see = |coming: &&Coming| {
        if coming.provider == addon.name {
            coming.is_early
        } else {
            order_after(draft, &coming.provider, graph)
        }
    };
    let seen: Vec<_> = wanted.iter().copied().filter(can_see).collect();
    let provider = seen.first()?.provider.clone();
    draft.fault = None;
    if !draft.step.action.deploys() {
        draft.deploy(vec![Reason::ApisComing(provider)]);
    }
    Some(seen)
}

/// Orders the addon after whoever provides the kinds that it uses, and notes those that nobody does.
fn await_kinds(draft: &mut Draft<'_>, apis: &Apis, coming: &[Coming], graph: &mut Graph) {
    let objects = draft
        .step
        .deployment
        .iter()
        .flat_map(|deployment| &deployment.rendered.objects);
    let unserved =
        objects.filter(|object| apis.exact(object.api_version(), &object.id.kind).is_none());
    let unserved: BTreeSet<_> = unserved
        .map(|object| (object.api_version().to_owned(), object.id.kind.clone()))
        .collect();
    for (api_version, kind) in unserved {
        let provides = |coming: &&Coming| matches!(&coming.api, Api::Kind(it) if it.api_version == api_version && it.kind == kind);
        match coming.iter().find(provides) {
            Some(coming) => drop(order_after(draft, &coming.provider, graph)),
            None if is_built_in(&api_version) => {
                draft.fault = Some(never_served(apis, &api_version, &kind).into())
            }
            None => draft.step.notes.push(format!(
                "the cluster does not serve {kind} in {api_version} yet: apply waits for it"
            )),
        }
    }
}

/// No CRD can add a kind to a group whose name has no dot.
fn is_built_in(api_version: &str) -> bool {
    !api_version.contains('.')
}

fn never_served(apis: &Apis, api_version: &str, kind: &str) -> anyhow::Error {
    let nearest = nearest(
        kind,
        apis.resources().map(|resource| resource.kind.as_str()),
    );
    let hint = match apis.named(kind).or_else(|| apis.named(nearest?)) {
        Some(served) => format!("it serves {} in {}", served.kind, served.api_version),
        None => "the kind is misspelt, or the chart was made for another version of Kubernetes"
            .to_owned(),
    };
    anyhow!("the cluster does not serve {kind} in {api_version}\nhint: {hint}")
}

/// False if that would make a cycle.
fn order_after(draft: &mut Draft<'_>, provider: &str, graph: &mut Graph) -> bool {
    let addon = &draft.addon.name;
    let is_possible = provider != addon && !upstream(graph, provider).contains(addon.as_str());
    if is_possible {
        draft.step.after.insert(provider.to_owned());
        graph.insert(addon.clone(), draft.step.after.clone());
    }
    is_possible
}

pub(super) fn graph(drafts: &[Draft<'_>]) -> Graph {
    drafts
        .iter()
        .map(|draft| (draft.step.addon.clone(), draft.step.after.clone()))
        .collect()
}

pub(super) fn upstream<'g>(graph: &'g Graph, addon: &str) -> BTreeSet<&'g str> {
    let (mut found, mut unvisited) = (BTreeSet::new(), Vec::from_iter(graph.get(addon)));
    while let Some(next) = unvisited.pop() {
        unvisited.extend(
            next.iter()
                .filter(|name| found.insert(name.as_str()))
                .filter_map(|name| graph.get(name)),
        );
    }
    found
}
