//! The flags that say which blueprint, clusters and addons a command is about.

use std::path::PathBuf;

use anyhow::Result;

use super::global::Global;
use crate::blueprint::{self, BaseCommits, Blueprint, ClusterEntry, Sourcing};
use crate::engine::{Reach, Workspace};
use crate::error::Diagnostic;
use crate::object::Selector;
use crate::resolve::{Overrides, Selection};

/// The blueprint, its clusters, and what the command line overrides in it.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Blueprint")]
pub struct BlueprintArgs {
    /// The blueprint, a folder that holds blueprint.yaml, or `-` for stdin
    #[arg(short, long, visible_alias = "config", value_name = "FILE", default_value = blueprint::DEFAULT_FILE)]
    pub file: PathBuf,
    /// The entry of `spec.clusters` to use; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    cluster: Vec<String>,
    /// Use the clusters whose labels match, such as env=prod
    #[arg(long, value_name = "SELECTOR", value_parser = selector, conflicts_with = "cluster")]
    cluster_selector: Option<Selector>,
    /// Use the clusters of this stage of `spec.rollout`; apply needs the earlier stages to be done
    #[arg(long, value_name = "NAME", conflicts_with_all = ["cluster", "cluster_selector", "all_clusters"])]
    stage: Option<String>,
    /// Use every cluster; apply goes through them stage by stage, or in the listed order
    #[arg(long, conflicts_with_all = ["cluster", "cluster_selector"])]
    all_clusters: bool,
    /// Set a variable, over all that the blueprint says; may be repeated
    #[arg(long = "var", value_name = "NAME=VALUE")]
    vars: Vec<String>,
    /// Set one of an addon's values, over all that the blueprint says; may be repeated
    #[arg(long = "set", value_name = "ADDON.PATH=VALUE")]
    sets: Vec<String>,
}

impl BlueprintArgs {
    /// The file, for a command that cannot take it from stdin.
    pub fn file_on_disk(&self, why: &str) -> Result<&std::path::Path> {
        let fault = || {
            Diagnostic::new(format!("`--file -` cannot be used here: {why}")).hint("name a file")
        };
        anyhow::ensure!(self.file.as_os_str() != blueprint::STDIN, fault());
        Ok(&self.file)
    }

    pub fn blueprint(&self, global: &Global) -> Result<Blueprint> {
        Blueprint::load_from(&self.file, &global.secrets, global.environment().sourcing())
    }

    pub async fn workspace(&self, global: &Global) -> Result<Workspace> {
        self.workspace_with(global, BaseCommits::Locked).await
    }

    /// For a command that is about every cluster, whatever was chosen.
    pub async fn whole_workspace(
        &self,
        global: &Global,
        bases: BaseCommits,
        what: &str,
    ) -> Result<Workspace> {
        let workspace = self.workspace_with(global, bases).await?;
        if self.entries_or_all(&workspace.blueprint)?.len() < workspace.blueprint.clusters.len() {
            let fault = Diagnostic::new(format!("{what} covers every cluster of its blueprint"));
            anyhow::bail!(fault.hint("leave out `--cluster`, `--cluster-selector` and `--stage`"));
        }
        Ok(workspace)
    }

    async fn workspace_with(&self, global: &Global, bases: BaseCommits) -> Result<Workspace> {
        let sourcing = Sourcing {
            bundle: global.bundle.as_deref(),
            bases,
        };
        let (blueprint, overrides) = (
            Blueprint::load_from(&self.file, &global.secrets, sourcing)?,
            self.overrides()?,
        );
        overrides
            .misspelt_vars(&blueprint)
            .for_each(|it| global.sanitizer().warn(it));
        Workspace::open(global.environment(), blueprint, overrides).await
    }

    /// The chosen clusters, in the listed order. With several listed, the user must choose.
    pub fn entries<'a>(&self, blueprint: &'a Blueprint) -> Result<Vec<&'a ClusterEntry>> {
        let chose = self.all_clusters
            || !self.cluster.is_empty()
            || self.cluster_selector.is_some()
            || self.stage.is_some();
        if !chose && blueprint.clusters.len() > 1 {
            let names = Vec::from_iter(blueprint.clusters.iter().map(|it| &*it.name)).join(", ");
            let fault = Diagnostic::new(format!("the blueprint lists several clusters: {names}"));
            let hint = "choose with `--cluster NAME`, `--cluster-selector` or `--all-clusters`";
            return Err(fault.hint(hint).into());
        }
        self.entries_or_all(blueprint)
    }

    /// The chosen clusters, or all of them if the user made no choice.
    pub fn entries_or_all<'a>(&self, blueprint: &'a Blueprint) -> Result<Vec<&'a ClusterEntry>> {
        let names = blueprint.clusters.iter().map(|entry| entry.name.as_str());
        for wanted in &self.cluster {
            if !names.clone().any(|name| name == wanted) {
                return Err(blueprint::unknown("cluster", wanted, names).into());
            }
        }
        if let Some(wanted) = &self.stage {
            let stages = blueprint.stages.iter().map(|it| it.name.as_str());
            let at = stages
                .clone()
                .position(|it| it == wanted)
                .ok_or_else(|| blueprint::unknown("stage", wanted, stages))?;
            let entries =
                Vec::from_iter(blueprint.clusters.iter().filter(|it| it.stage == Some(at)));
            anyhow::ensure!(!entries.is_empty(), blueprint.stages[at].has_no_cluster());
            return Ok(entries);
        }
        let is_chosen = |entry: &&ClusterEntry| match &self.cluster_selector {
            Some(selector) => selector.matches(&entry.labels),
            None => self.cluster.is_empty() || self.cluster.contains(&entry.name),
        };
        let entries: Vec<_> = blueprint.clusters.iter().filter(is_chosen).collect();
        if entries.is_empty() {
            let fault = Diagnostic::new("`--cluster-selector` matches no cluster");
            let hint = "it is matched against the `labels` of each entry in `spec.clusters`";
            return Err(fault.hint(hint).into());
        }
        Ok(entries)
    }

    pub fn reach(&self) -> Reach {
        match self.stage {
            Some(_) => Reach::Stage,
            None if self.cluster.is_empty() && self.cluster_selector.is_none() => Reach::All,
            None => Reach::Chosen,
        }
    }

    /// Without `--set`, whose addon an earlier blueprint may lack.
    pub fn vars(&self) -> Result<Overrides> {
        Ok(Overrides::parse(&self.vars, &[])?)
    }

    pub fn overrides(&self) -> Result<Overrides> {
        Ok(Overrides::parse(&self.vars, &self.sets)?)
    }
}

/// The addons to act on.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Blueprint")]
pub struct SelectionArgs {
    /// Act on this addon alone; may be repeated
    #[arg(long, value_name = "ADDON", value_delimiter = ',')]
    only: Vec<String>,
    /// Act on the addons whose labels match, such as tier=observability
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = selector)]
    selector: Option<Selector>,
    /// Also act on all that the chosen addons depend on
    #[arg(long)]
    with_dependencies: bool,
}

impl SelectionArgs {
    pub fn selection(&self) -> Selection {
        Selection {
            only: self.only.clone(),
            selector: self.selector.clone(),
            with_dependencies: self.with_dependencies,
            ..Selection::default()
        }
    }
}

/// An empty selector matches everything, and on a command line it is most likely an unset variable.
fn selector(text: &str) -> Result<Selector, Diagnostic> {
    if text.trim().is_empty() {
        return Err(Diagnostic::new("an empty selector would choose everything"));
    }
    text.parse()
}
