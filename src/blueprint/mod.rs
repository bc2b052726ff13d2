//! The file format, `extends` and the dependency graph.
//!
//! Nothing here runs a template: a [`Blueprint`] is what the files say, for every cluster at once.

mod empty_file;
mod environment;
mod extends;
mod field;
mod file;
mod fingerprint;
pub mod format;
mod globs;
mod graph;
mod hooks;
mod mirantis;
mod name_clashes;
pub mod names;
mod options;
pub mod part;
mod place;
mod rollout;
mod schema;
pub mod source;
mod starter;
mod tree;
pub mod verify;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
pub use extends::git_path;
pub use field::Field;
pub use graph::{Vertex, order, unknown};
pub use hooks::{HookEvent, HookSpec};
pub use options::{
    CrdPolicy, DriftPolicy, IgnoreDrift, OnFailure, OnRemove, Options, WaitFor, exempt_places,
};
pub use rollout::{LONGEST_SOAK, Stage};
pub use schema::json_schema;
pub use starter::{name_for, starter};

use self::part::AddonPart;
use self::source::ValuesSources;
use crate::chart::{CommitId, GitRef, Supply};
use crate::error::{Diagnostic, Diagnostics, Span};
use crate::patch::ImageMirrors;
use crate::redact::Secrets;
use crate::values::InputMemo;
use crate::yaml::Node;

pub const DEFAULT_FILE: &str = "blueprint.yaml";

/// In place of a path. What is read counts as if it were the default file.
pub const STDIN: &str = "-";

pub const UNNAMED_CLUSTER: &str = "default";

/// The blueprint file that a path means: itself, or the default file if it is a folder.
pub fn file_at(path: &Path) -> PathBuf {
    if path.is_dir() {
        path.join(DEFAULT_FILE)
    } else {
        path.to_owned()
    }
}

/// Where a blueprint's bases in Git, and then its charts, come from.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sourcing<'a> {
    pub bundle: Option<&'a Path>,
    pub bases: BaseCommits,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum BaseCommits {
    /// If there is a lock, it is binding.
    #[default]
    Locked,
    /// Today's, for those that the lock lacks.
    LockedOrCurrent,
    Current,
}

/// A blueprint file, merged with those that it extends.
#[derive(Debug)]
pub struct Blueprint {
    pub path: PathBuf,
    /// The owner of the releases.
    pub name: String,
    /// The namespace that holds the run lock.
    pub lock_namespace: String,
    /// The only namespaces to look and act in. Empty means the whole cluster.
    pub scope: Vec<String>,
    /// Where its downloads come from.
    pub supply: Supply,
    /// The files and the outputs of commands that have been read, for all its clusters.
    pub inputs: InputMemo,
    /// Those of its bases that are in Git, each with the commit that was read.
    pub git_bases: Vec<(GitRef, CommitId)>,
    /// The clusters in the listed order. There is always at least one.
    pub clusters: Vec<ClusterEntry>,
    /// Those of `spec.rollout`, in order.
    pub stages: Vec<Stage>,
    /// Each file's variables, a base's first.
    pub vars: Vec<VarsLayer>,
    /// Each file's `namespaces`, a base's first. One name may occur more than once.
    pub namespaces: Vec<format::NamespaceSpec>,
    /// Each file's `defaults`, a base's first.
    pub defaults: Vec<Arc<AddonPart>>,
    /// The addons, in the order in which they are first named.
    pub addons: Vec<AddonEntry>,
    /// Whether it has none because it says `addons: []`, and no file ends before its list.
    pub says_no_addons: bool,
    /// The set that each secret joins as it is read or computed, so that output can hide it.
    pub secrets: Secrets,
}

#[derive(Debug, Clone, Default)]
pub struct ClusterEntry {
    /// The entry's name, which is part of the owner of its releases.
    pub name: String,
    /// False for the entry that stands in when the blueprint lists no clusters.
    pub listed: bool,
    /// Its place in the blueprint's `stages`, if there are any.
    pub stage: Option<usize>,
    pub kube_context: Option<String>,
    /// The kubeconfig that a Mirantis blueprint names.
    pub kubeconfig: Option<PathBuf>,
    /// Whether `--context` or `--kubeconfig` is required, as for a k0s cluster.
    pub needs_explicit_access: bool,
    /// The UID that the cluster's `kube-system` namespace must have.
    pub uid: Option<String>,
    /// What selectors match, and templates see.
    pub labels: BTreeMap<String, String>,
    /// Free text that templates see.
    pub annotations: BTreeMap<String, String>,
    /// The blueprint's, with its own over them.
    pub image_mirrors: ImageMirrors,
    /// The entry's variables in each file, a base's first.
    pub vars: Vec<VarsLayer>,
}

#[derive(Debug, Clone)]
pub struct VarsLayer {
    /// Its `varsFrom`.
    pub from: Field<ValuesSources>,
    /// Its `vars`, which win.
    pub inline: Option<Node>,
}

#[derive(Debug)]
pub struct AddonEntry {
    pub name: String,
    /// Where the last file names it.
    pub span: Span,
    /// Its entry in each file, a base's first.
    pub definitions: Vec<Arc<AddonPart>>,
    /// The `overrides` of those entries, in the same order.
    pub overrides: Vec<Arc<AddonPart>>,
    /// Whether it was read with a fault, which only [`Blueprint::inspect`] lets pass.
    pub faulty: bool,
}

impl AddonEntry {
    /// Its parts on any cluster, apart from `defaults`.
    pub fn all_parts(&self) -> impl Iterator<Item = &Arc<AddonPart>> {
        self.definitions.iter().chain(&self.overrides)
    }

    /// The parts that make up the addon on one cluster, apart from `defaults`. The later wins.
    pub fn parts<'a>(&'a self, cluster: &ClusterEntry) -> impl Iterator<Item = &'a Arc<AddonPart>> {
        let applies = |part: &&Arc<AddonPart>| part.applies_to(&cluster.labels);
        (self.definitions.iter()).chain(self.overrides.iter().filter(applies))
    }
}

impl Blueprint {
    /// Reads the blueprint at `path` and those that it extends. The error holds every fault.
    pub fn load(path: &Path, secrets: &Secrets) -> Result<Self> {
        Self::load_from(path, secrets, Sourcing::default())
    }

    pub fn load_from(path: &Path, secrets: &Secrets, sourcing: Sourcing<'_>) -> Result<Self> {
        match Self::inspect(path, secrets, sourcing) {
            (Some(blueprint), faults) if faults.is_empty() => Ok(blueprint),
            (_, faults) => Err(Diagnostics::distinct(faults).into()),
        }
    }

    /// Like [`Self::load`], but if only some addons have faults, the rest can still be checked.
    pub fn inspect(
        path: &Path,
        secrets: &Secrets,
        sourcing: Sourcing<'_>,
    ) -> (Option<Self>, Vec<Diagnostic>) {
        let mut faults = file::Faults::default();
        let blueprint = extends::read(&file_at(path), secrets, sourcing, &mut faults);
        faults.general.append(&mut faults.in_addons);
        (blueprint, faults.general)
    }

    /// The layers of variables for one cluster. The later wins.
    pub fn vars_for<'a>(
        &'a self,
        cluster: &'a ClusterEntry,
    ) -> impl Iterator<Item = &'a VarsLayer> {
        self.vars.iter().chain(&cluster.vars)
    }

    /// Whether the variables of one cluster come from a Secret or a ConfigMap.
    pub fn vars_read_cluster(&self, cluster: &ClusterEntry) -> bool {
        self.vars_for(cluster)
            .any(|layer| names_object(&layer.from))
    }
}

fn names_object(sources: &Field<ValuesSources>) -> bool {
    let mut items = sources.node().into_iter().flat_map(Node::items);
    items.any(|item| item.get("secretKeyRef").is_some() || item.get("configMapKeyRef").is_some())
}
