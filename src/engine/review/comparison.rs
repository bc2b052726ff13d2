//! Plans the working tree against the base.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use super::checkout::Checkout;
use super::released::Released;
use super::side::Side;
use super::sops::{SopsChange, sops_change};
use super::{Review, in_base};
use crate::blueprint::ClusterEntry;
use crate::engine::Workspace;
use crate::engine::session::{answer, finish};
use crate::object::Apis;
use crate::observe::Observed;
use crate::plan::{Goal, Intent, Plan, Site, decide};
use crate::render::RenderJob;
use crate::resolve::{Addon, CommandHook, Desired};

/// What one cluster's blueprint changes.
pub struct BaseComparison {
    pub plan: Plan,
    pub sops_files: Vec<SopsChange>,
    /// Changes that no step shows.
    pub warnings: Vec<String>,
}

impl BaseComparison {
    pub fn has_changes(&self) -> bool {
        self.plan.has_changes() || !self.sops_files.is_empty() || !self.warnings.is_empty()
    }
}

impl Review {
    fn warnings(
        &self,
        entry: &ClusterEntry,
        checkout: &Checkout,
        base: Option<&Workspace>,
    ) -> Vec<String> {
        let Some(base) = base else {
            return vec![format!(
                "{} is not there at {}, so all counts as new",
                self.head.blueprint.path.display(),
                checkout.reference
            )];
        };
        let warning = |old: &ClusterEntry| {
            if old.listed
                && self
                    .head
                    .blueprint
                    .clusters
                    .iter()
                    .all(|it| it.name != old.name)
            {
                return Some(format!(
                    "the cluster `{}` is no longer listed, and its releases stay as they are",
                    old.name
                ));
            }
            let is_another = old.name == entry.name
                && (&old.kube_context, &old.uid) != (&entry.kube_context, &entry.uid);
            is_another.then(|| {
                format!(
                    "the cluster `{}` has another `kubeContext` or `uid`",
                    old.name
                )
            })
        };
        base.blueprint.clusters.iter().filter_map(warning).collect()
    }

    /// The plan that would take a cluster with these `apis` from the base to the working tree.
    pub async fn compare(
        &self,
        entry: &ClusterEntry,
        intent: &Intent,
        apis: &Apis,
    ) -> Result<BaseComparison> {
        let (checkout, base) = self
            .base
            .as_ref()
            .context("there is no base to compare with")?;
        let mut head = Side::open(&self.head, entry).await?;
        let (site, desired) = (
            Site {
                owner: head.owner.clone(),
                context: None,
            },
            head.desired.clone(),
        );
        let intent = &intent.on(&desired);
        let goal = Goal {
            site: &site,
            desired: &desired,
            intent,
        };
        head.run(jobs(goal.selected(), || RenderJob::Inputs), apis)
            .await;

        let (mut released, mut failures) = (Released::new(apis.clone()), Vec::new());
        let mut warnings = self.warnings(entry, checkout, base.as_ref());
        if let Some(base) = base
            && let Some(old_entry) = base
                .blueprint
                .clusters
                .iter()
                .find(|it| it.name == entry.name)
        {
            let mut base = Side::open(base, old_entry)
                .await
                .map_err(|it| in_base(checkout, &it))?;
            let old = base.desired.clone();
            let has_other_sources = |new: &&Addon| {
                old.addons
                    .iter()
                    .any(|old| old.name == new.name && unseen(old) != unseen(new))
            };
            let others = goal.selected().filter(has_other_sources);
            warnings.extend(others.map(|it| {
                format!(
                    "`{}` changes where it takes values from that a review cannot see",
                    it.name
                )
            }));

            let hooks = |it: &Desired, addon: &str| {
                let on_apply = it
                    .addons
                    .iter()
                    .filter(|it| it.name == addon)
                    .flat_map(|it| &it.hooks);
                let on_removal = it
                    .removal_of(addon)
                    .into_iter()
                    .flat_map(|it| it.hooks.iter().flatten());
                json!(Vec::from_iter(
                    on_apply.chain(on_removal).map(CommandHook::identity)
                ))
            };
            let rehooked = desired.names().filter(|it| {
                goal.selects_name(it)
                    && old.removal_of(it).is_some()
                    && hooks(&old, it) != hooks(&desired, it)
            });
            warnings.extend(rehooked.map(|it| {
                format!("`{it}` changes its hooks, which run when an apply next changes it")
            }));
            let selected = || old.addons.iter().filter(|it| goal.selects_name(&it.name));
            base.run(jobs(selected(), || RenderJob::Inputs), apis).await;
            let new = Vec::from_iter(goal.selected().filter_map(|it| head.identity(it)));
            let same = Vec::from_iter(
                selected()
                    .filter(|it| base.identity(it).is_some_and(|old| new.contains(&old)))
                    .map(|it| &it.name),
            );
            let is_changed = |it: &&Addon| !same.contains(&&it.name);
            head.run(
                jobs(goal.selected().filter(is_changed), || RenderJob::Chart),
                apis,
            )
            .await;
            (released, failures) = base
                .release(&Vec::from_iter(selected().filter(is_changed)), &head, apis)
                .await;
        }
        let Side {
            renderer, cache, ..
        } = head;
        let observe = async |queries, observed: &mut Observed| {
            released.observe(queries, observed);
            Ok(())
        };
        let mut plan = answer(&renderer, &desired.addons, cache, observe, |facts| {
            decide(goal, facts)
        })
        .await?;
        for step in plan.steps_mut() {
            step.unchecked.clear();
            let addon = desired
                .addons
                .iter()
                .filter(|it| it.name == step.addon && step.kind().is_change());
            let sources = Vec::from_iter(addon.flat_map(Addon::opaque_sources));
            step.notes.extend(
                sources
                    .iter()
                    .map(|it| format!("it is reviewed without the values that {} names", it.span)),
            );
            let faults = failures
                .iter()
                .filter(|(addon, _)| *addon == step.addon)
                .filter_map(|(_, error)| {
                    checkout
                        .name_files(&error.faults)
                        .lines()
                        .next()
                        .map(String::from)
                });
            step.notes.extend(faults.map(|it| {
                format!(
                    "all of it counts as new, since it does not render at {}: {it}",
                    checkout.reference
                )
            }));
        }
        finish(&mut plan, goal, &renderer).await;
        let files = BTreeSet::from_iter(
            desired
                .sops_files
                .iter()
                .map(PathBuf::as_path)
                .chain(goal.selected().flat_map(Addon::sops_files)),
        );
        let changes = files
            .into_iter()
            .filter(|it| it.exists() && !crate::confine::withholds(it))
            .filter_map(|it| sops_change(checkout, it).transpose());
        Ok(BaseComparison {
            plan,
            sops_files: changes.collect::<Result<_>>()?,
            warnings,
        })
    }
}

fn jobs<'a>(
    addons: impl Iterator<Item = &'a Addon>,
    job: impl Fn() -> RenderJob,
) -> HashMap<String, Vec<RenderJob>> {
    addons.map(|it| (it.name.clone(), vec![job()])).collect()
}

fn unseen(addon: &Addon) -> Vec<Option<String>> {
    addon.opaque_sources().map(|it| it.route()).collect()
}
