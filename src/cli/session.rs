//! What the commands that work on clusters share: the blueprint, its charts, and each cluster in turn.

use std::cell::Cell;
use std::num::NonZero;
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::{Result, bail};
use futures::{StreamExt, stream};

use super::Global;
use super::input::{Input, Pick};
use crate::blueprint::{Blueprint, ClusterEntry};
use crate::chart::{Lock, Store};
use crate::cluster::Cluster;
use crate::helm::{self, Helm};
use crate::plan::{Intent, Planner, Site};
use crate::release::{Owner, Records};
use crate::render::Engine;
use crate::report::{Format, Printer, warn};
use crate::resolve::{self, Desired, Overrides};

/// Which addons on which clusters, and how to report on them.
#[derive(Debug, clap::Args)]
pub struct Fleet {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub pick: Pick,
    /// Work on this many clusters at once
    #[arg(
        long,
        value_name = "N",
        default_value = "1",
        help_heading = "Blueprint"
    )]
    parallel_clusters: NonZero<usize>,
    /// The format of the result
    #[arg(short, long, value_enum, default_value_t, help_heading = "Options")]
    output: Format,
}

/// A blueprint with what all its clusters share.
pub struct Workspace<'a> {
    global: &'a Global,
    pub blueprint: Blueprint,
    overrides: Overrides,
    helm: Helm,
    store: Rc<Store>,
}

/// One cluster, and what it should have.
pub struct Session {
    pub site: Site,
    pub cluster: Cluster,
    pub records: Records,
    pub engine: Engine,
    desired: Desired,
}

impl<'a> Workspace<'a> {
    pub async fn open(input: &Input, global: &'a Global) -> Result<Self> {
        let (blueprint, overrides) = (input.blueprint()?, input.overrides()?);
        overrides.misspelt_vars(&blueprint).for_each(warn);
        let helm = global.helm().await?;
        let store = Store::new(
            helm.clone(),
            blueprint.mirrors.clone(),
            Lock::beside(&blueprint.path)?,
        )?;
        Ok(Self {
            global,
            blueprint,
            overrides,
            helm,
            store: Rc::new(store),
        })
    }

    /// The clusters to act on. One `--context` would send them all to the same place.
    pub fn entries(&self, input: &Input) -> Result<Vec<&ClusterEntry>> {
        let entries = input.entries(&self.blueprint)?;
        if entries.len() > 1 && self.global.context.is_some() {
            bail!(
                "--context names one cluster, and {} are chosen\nhint: give each entry a `kubeContext`, or choose one with --cluster",
                entries.len()
            );
        }
        Ok(entries)
    }

    /// For commands that render, and need a cluster only for values.
    pub async fn offline(&self, entry: &ClusterEntry) -> Result<(Desired, Engine)> {
        let (desired, cluster) = self
            .global
            .desired(&self.blueprint, entry, &self.overrides)
            .await?;
        Ok((
            desired,
            Engine::new(self.helm.clone(), self.store.clone(), cluster),
        ))
    }

    /// Connects without evaluating the addons, which an incident must not depend on.
    pub async fn connect(&self, entry: &ClusterEntry) -> Result<Session> {
        let cluster = self.global.connect(&self.blueprint, entry).await?;
        let access = cluster.access().clone();
        let helm = self.helm.aimed_at(helm::Target {
            kubeconfig: access.kubeconfig,
            context: access.context.clone(),
        });
        Ok(Session {
            site: Site {
                owner: self.owner(entry),
                context: access.context,
            },
            records: Records::new(&cluster)?,
            engine: Engine::new(helm, self.store.clone(), Some(cluster.clone())),
            desired: Desired::default(),
            cluster,
        })
    }

    async fn session(&self, entry: &ClusterEntry) -> Result<Session> {
        let session = self.connect(entry).await?;
        let desired = resolve::desired(
            &self.blueprint,
            entry,
            &self.overrides,
            Some(&session.cluster),
        )
        .await?;
        Ok(Session { desired, ..session })
    }

    fn owner(&self, entry: &ClusterEntry) -> Owner {
        Owner {
            blueprint: self.blueprint.name.clone(),
            cluster: entry.name.clone(),
        }
    }
}

impl Session {
    pub fn planner<'a>(&'a self, intent: &'a Intent) -> Planner<'a> {
        let Self {
            site,
            cluster,
            records,
            engine,
            desired,
        } = self;
        Planner {
            site: site.clone(),
            desired,
            intent: intent.clone(),
            engine,
            cluster,
            records,
        }
    }
}

/// What a failure on one cluster means for those after it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterFailure {
    Stop,
    GoOn,
}

impl Fleet {
    /// Runs `work` on each chosen cluster, in the listed order. It returns whether all went well there.
    pub async fn each(
        &self,
        global: &Global,
        after_failure: AfterFailure,
        work: impl AsyncFn(&Workspace<'_>, &Session, &Printer) -> Result<bool>,
    ) -> Result<ExitCode> {
        let printer = Printer::new(self.output, global.verbose, global.show_secrets);
        let has_failed = Cell::new(false);
        let mut listed = Vec::new();
        let visit_all = async {
            let workspace = Workspace::open(&self.input, global).await?;
            let entries = workspace.entries(&self.input)?;
            listed.extend(entries.iter().map(|entry| entry.name.clone()));
            let visit = async |entry| {
                if has_failed.get() && after_failure == AfterFailure::Stop {
                    return printer.not_reached(&workspace.owner(entry));
                }
                let went_well = async {
                    let session = workspace.session(entry).await?;
                    if let Some(warning) = self.pick.selection().idle_selector(&session.desired) {
                        warn(warning);
                    }
                    work(&workspace, &session, &printer).await
                }
                .await;
                if let Err(error) = &went_well {
                    printer.failure(
                        Some(&workspace.owner(entry)).filter(|_| entry.listed),
                        error,
                    );
                }
                has_failed.set(has_failed.get() || !matches!(went_well, Ok(true)));
            };
            stream::iter(entries)
                .for_each_concurrent(self.parallel_clusters.get(), visit)
                .await;
            Ok(())
        };
        if let Err(error) = visit_all.await {
            printer.failure(None, &error);
            has_failed.set(true);
        }
        printer.finish(&listed)?;
        Ok(if has_failed.get() {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}
