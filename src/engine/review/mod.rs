//! Compares a blueprint with itself at a commit, and holds it against a version of Kubernetes. It needs no cluster.

mod checkout;
mod released;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use checkout::{Checkout, Repository};
use futures::future::try_join_all;
use released::{BaseAddon, Released};

use super::session::{answer, finish};
use super::{Environment, Workspace};
use crate::blueprint::{Blueprint, ClusterEntry, CrdPolicy};
use crate::confine::Confinement;
use crate::error::{Diagnostic, Diagnostics};
use crate::object::{ApiState, Apis, Object, Obsolescence};
use crate::observe::Observed;
use crate::plan::{Goal, Intent, Plan, Site, decide};
use crate::release::Salt;
use crate::render::{
    Cached, ChartRenderer, Ensemble, Prerequisite, RenderError, RenderJob, Rendered, Renderings,
    render_together,
};
use crate::resolve::{Addon, Desired, Overrides, Selection};
use crate::values::Sealed;
use crate::{blueprint, resolve};

pub struct Review {
    pub head: Workspace,
    /// With no workspace if the blueprint is new.
    base: Option<(Checkout, Option<Workspace>)>,
}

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

/// By dotted paths.
#[derive(Debug, Clone, serde::Serialize)]
pub struct SopsChange {
    pub file: String,
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

/// How one addon fares on a version of Kubernetes.
pub struct Compatibility {
    pub addon: Addon,
    /// Each object that has a complaint against it, with its template.
    pub objects: Result<Vec<(Object, Option<String>, Obsolescence)>, RenderError>,
}

impl Compatibility {
    /// A chart that fails for lack of what only its cluster has is not blamed.
    pub fn breaks(&self) -> bool {
        match &self.objects {
            Ok(objects) => objects
                .iter()
                .any(|(.., it)| it.state != ApiState::Deprecated),
            Err(error) => {
                error.missing != Some(Prerequisite::Object)
                    && (!self.addon.has_opaque_source()
                        || error.faults.to_string().contains("kubeVersion"))
            }
        }
    }
}

impl Review {
    /// Confines the process before it reads the blueprint. `overrides` are for the working tree and for the base.
    pub async fn open(
        environment: Environment,
        file: &Path,
        [overrides, base_overrides]: [Overrides; 2],
        base: Option<&str>,
    ) -> Result<Self> {
        let (file, secrets) = (blueprint::file_at(file), environment.secrets.clone());
        let checkout = match (Repository::around(&file).await, base) {
            (Err(_), None) => Confinement {
                root: "/".into(),
                base: None,
                ignored: Vec::new(),
            }
            .begin()
            .map(|()| None)?,
            (repository, _) => {
                let repository = repository.context("a review compares with a commit")?;
                let checkout = try_join_all(base.map(|it| repository.check_out(it)))
                    .await?
                    .pop();
                repository.confinement(checkout.as_ref()).begin()?;
                checkout
            }
        };
        let head =
            Workspace::open(environment, Blueprint::load(&file, &secrets)?, overrides).await?;
        let Some(checkout) = checkout else {
            return Ok(Self { head, base: None });
        };
        let open = |file: PathBuf| head.beside(Blueprint::load(&file, &secrets)?, base_overrides);
        let base = checkout
            .twin_of(&file)
            .map(open)
            .transpose()
            .map_err(|it| in_base(&checkout, &it))?;
        Ok(Self {
            head,
            base: Some((checkout, base)),
        })
    }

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
        let (desired, renderer) = self.head.with_stand_ins(entry).await?;
        let site = Site {
            owner: self.head.owner(entry),
            context: None,
        };
        let (goal, mut cache) = (
            Goal {
                site: &site,
                desired: &desired,
                intent,
            },
            Renderings::new(),
        );
        renderer
            .run(
                &desired.addons,
                jobs(goal.selected(), || RenderJob::Inputs),
                apis,
                &mut cache,
            )
            .await;

        let (mut released, mut failures) = (Released::new(apis.clone()), Vec::new());
        let mut warnings = self.warnings(entry, checkout, base.as_ref());
        let old_entry = base
            .iter()
            .flat_map(|base| base.blueprint.clusters.iter().map(move |it| (base, it)))
            .find(|(_, it)| it.name == entry.name);
        if let Some((base, old_entry)) = old_entry {
            let (old, old_renderer) = base
                .with_stand_ins(old_entry)
                .await
                .map_err(|it| in_base(checkout, &it))?;
            let has_other_sources = |new: &&Addon| {
                old.addons
                    .iter()
                    .any(|old| old.name == new.name && unseen(old) != unseen(new))
            };
            warnings.extend(goal.selected().filter(has_other_sources).map(|it| {
                format!(
                    "`{}` changes where it takes values from that a review cannot see",
                    it.name
                )
            }));
            let (owner, mut old_cache) = (base.owner(old_entry), Renderings::new());
            let selected = || old.addons.iter().filter(|it| goal.selects_name(&it.name));
            old_renderer
                .run(
                    &old.addons,
                    jobs(selected(), || RenderJob::Inputs),
                    apis,
                    &mut old_cache,
                )
                .await;

            let identity = |cache: &Renderings, addon: &Addon| {
                Some((
                    addon.name.clone(),
                    addon.release(),
                    cache
                        .get(&addon.name)?
                        .inputs
                        .as_ref()?
                        .as_ref()
                        .ok()?
                        .digests(addon, &Salt::default()),
                ))
            };
            let same = Vec::from_iter(
                selected()
                    .filter_map(|it| identity(&old_cache, it))
                    .filter(|old| {
                        goal.selected().any(|it| {
                            it.name == old.0 && identity(&cache, it).as_ref() == Some(old)
                        })
                    })
                    .map(|it| it.0),
            );
            let is_changed = |it: &&Addon| !same.contains(&it.name);
            renderer
                .run(
                    &desired.addons,
                    jobs(goal.selected().filter(is_changed), || RenderJob::Chart),
                    apis,
                    &mut cache,
                )
                .await;
            let (askers, chosen) = (
                Vec::from_iter(cache.values().filter_map(|it| it.chart.clone()?.ok())),
                Vec::from_iter(selected().filter(is_changed)),
            );
            let ensemble = Ensemble {
                addons: &old.addons,
                chosen: &chosen,
                apis,
                askers: &askers,
                are_installed: true,
            };
            let (outputs, brought) = render_together(&old_renderer, ensemble, &mut old_cache).await;
            let outputs: HashMap<_, _> = chosen.iter().map(|it| &it.name).zip(outputs).collect();
            let inspect = |(name, output): (&&String, &Cached<Rendered>)| {
                Some((
                    (*name).clone(),
                    vec![RenderJob::Inspect(output.clone().ok()?, Salt::default())],
                ))
            };
            old_renderer
                .run(
                    &old.addons,
                    outputs.iter().filter_map(inspect).collect(),
                    apis,
                    &mut old_cache,
                )
                .await;

            released = Released::new(apis.clone().with(brought));
            old.namespaces
                .iter()
                .for_each(|it| released.add_namespace(it, &owner));
            for addon in &old.addons {
                let (known, output) = (
                    old_cache.get(&addon.name),
                    outputs.get(&addon.name).cloned().transpose(),
                );
                let rendered = output
                    .inspect_err(|it| {
                        failures.push((addon.name.clone(), checkout.name_files(&it.faults)))
                    })
                    .ok()
                    .flatten();
                let inputs = known.and_then(|it| it.inputs.as_ref()?.as_deref().ok());
                let rendered =
                    rendered.and_then(|it| Some((it.clone(), known?.inspection(&it)?.ok()?)));
                released.add_release(
                    BaseAddon {
                        addon,
                        inputs,
                        rendered,
                    },
                    &owner,
                );
            }
        }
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
                .filter_map(|(_, faults)| faults.lines().next());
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

    /// For Kubernetes `1.minor`, which has these `apis`.
    pub async fn compatibility(
        &self,
        entry: &ClusterEntry,
        selection: &Selection,
        apis: &Apis,
        minor: u64,
    ) -> Result<Vec<Compatibility>> {
        let (desired, renderer) = self.head.with_stand_ins(entry).await?;
        selection.check(desired.names())?;
        let chosen = Vec::from_iter(
            desired
                .addons
                .iter()
                .filter(|it| selection.includes(&it.name, Some(&it.labels))),
        );
        let ensemble = Ensemble {
            addons: &desired.addons,
            chosen: &chosen,
            apis,
            askers: &[],
            are_installed: true,
        };
        let (outputs, _) = render_together(&renderer, ensemble, &mut Renderings::new()).await;
        let obsolete = |addon: &Addon, rendered: Arc<Rendered>| {
            let hooks = rendered.hooks.iter().filter(|_| addon.options.chart_hooks);
            let crds = rendered
                .crds
                .iter()
                .filter(|_| addon.options.crds != CrdPolicy::Skip);
            let complain = |it: &Object| {
                Some((
                    it.clone(),
                    rendered.template_of(&it.id).map(String::from),
                    it.obsolescence(minor)?,
                ))
            };
            crds.chain(&rendered.objects)
                .chain(hooks)
                .filter_map(complain)
                .collect()
        };
        Ok(Vec::from_iter(chosen.into_iter().zip(outputs).map(
            |(addon, output)| Compatibility {
                addon: addon.clone(),
                objects: output.map(|it| obsolete(addon, it)),
            },
        )))
    }
}

impl Workspace {
    async fn with_stand_ins(&self, entry: &ClusterEntry) -> Result<(Desired, ChartRenderer)> {
        let desired = resolve::desired(&self.blueprint, entry, &self.overrides, None).await?;
        Ok((
            desired,
            ChartRenderer::new(self.helm.clone(), self.store.clone(), None),
        ))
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

fn in_base(checkout: &Checkout, error: &anyhow::Error) -> anyhow::Error {
    let fault = Diagnostic::new(format!(
        "the blueprint at {} has a fault: {}",
        checkout.reference,
        checkout.name_files(Diagnostics::of(error))
    ));
    fault.hint("name an earlier commit with --base").into()
}

fn sops_change(checkout: &Checkout, file: &Path) -> Result<Option<SopsChange>> {
    let (old, new) = (
        checkout
            .twin_of(file)
            .map(|it| Sealed::read(&it))
            .transpose()?,
        Sealed::read(file)?,
    );
    let (old, new) = (
        old.as_ref().map(Sealed::values).unwrap_or_default(),
        new.values(),
    );
    let only_in = |one: &BTreeMap<String, _>, other: &BTreeMap<String, _>| {
        one.keys()
            .filter(|it| !other.contains_key(*it))
            .cloned()
            .collect()
    };
    let changed = new
        .iter()
        .filter(|(key, value)| old.get(*key).is_some_and(|it| it != *value))
        .map(|(key, _)| key.clone());
    Ok((old != new).then(|| SopsChange {
        file: file.display().to_string(),
        added: only_in(&new, &old),
        changed: changed.collect(),
        removed: only_in(&old, &new),
    }))
}
