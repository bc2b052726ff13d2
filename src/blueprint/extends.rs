//! Follows `extends`, and merges the files into one blueprint.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::file::{self, Faults, File};
use super::format::{BaseSpec, ClusterSpec, GitBaseSpec};
use super::name_clashes::{Lineage, clashes};
use super::names::strings;
use super::{
    AddonEntry, BaseCommits, Blueprint, ClusterEntry, DEFAULT_FILE, STDIN, Sourcing,
    UNNAMED_CLUSTER, VarsLayer, file_at, globs,
};
use crate::chart::{CommitId, GitPath, GitRef, Supply};
use crate::error::{Diagnostic, Source, Span};
use crate::patch::ImageMirrors;
use crate::redact::Secrets;
use crate::values::InputMemo;
use crate::yaml::Spanned;

const MAX_DEPTH: usize = 20;

/// Reads the blueprint at `path` and all that it extends.
pub fn read(
    named: &Path,
    secrets: &Secrets,
    sourcing: Sourcing<'_>,
    faults: &mut Faults,
) -> Option<Blueprint> {
    let path = if named == STDIN {
        Path::new(DEFAULT_FILE)
    } else {
        named
    };
    let supply = Supply::open(path, sourcing.bundle)
        .map_err(|error| faults.general.push(Diagnostic::from_error(error)))
        .ok()?;
    let mut walk = Walk {
        supply,
        base_commits: sourcing.bases,
        mirrors: BTreeMap::new(),
        git_bases: Vec::new(),
        open: Vec::new(),
        seen: HashMap::new(),
        files: Vec::new(),
        secrets,
        faults,
    };
    walk.visit(named, None);
    let Walk {
        files,
        supply,
        git_bases,
        ..
    } = walk;
    faults.general.extend(clashes(&files));
    let files = files.into_iter().map(|(file, _)| file).collect();
    let blueprint = faults
        .general
        .is_empty()
        .then(|| merge(path, files, secrets, supply, &mut faults.general))?;
    faults.general.is_empty().then_some(Blueprint {
        git_bases,
        ..blueprint?
    })
}

struct Walk<'a> {
    /// The files on the way to the current one: their real paths, and their names as shown.
    open: Vec<(PathBuf, String)>,
    seen: HashMap<PathBuf, Lineage>,
    /// Each file after those that it extends.
    files: Vec<(File, Lineage)>,
    supply: Supply,
    base_commits: BaseCommits,
    /// Those of the files that have been read so far, of which the first wins.
    mirrors: BTreeMap<String, String>,
    git_bases: Vec<(GitRef, CommitId)>,
    secrets: &'a Secrets,
    faults: &'a mut Faults,
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path, named_at: Option<&Span>) -> Lineage {
        self.try_visit(path).unwrap_or_else(|fault| {
            let yml = path.with_extension("yml");
            self.faults.general.push(match named_at {
                Some(span) => fault.at(span),
                None if path.exists() || path == STDIN => fault,
                None if yml.exists() => {
                    fault.hint(format!("did you mean `--file {}`?", yml.display()))
                }
                None => {
                    fault.hint("name the blueprint with `--file`, or write one with `bctl init`")
                }
            });
            Lineage::new()
        })
    }

    fn check_out(
        &mut self,
        Spanned { value: base, span }: &Spanned<GitBaseSpec>,
    ) -> anyhow::Result<PathBuf> {
        let wanted = git_path(
            &base.git,
            base.git_ref.as_deref(),
            base.path.as_deref(),
            span,
        )?;
        if base.trusted {
            span.require_trust("trust another")?;
        }
        let (supply, source) = (
            self.supply.clone().mirrored(self.mirrors.clone()),
            &wanted.source,
        );
        let known = self
            .git_bases
            .iter()
            .find(|(it, _)| it == source)
            .map(|(_, commit)| commit);
        let locked = supply
            .lock
            .as_ref()
            .and_then(|it| it.commit(source))
            .filter(|_| self.base_commits != BaseCommits::Current);
        let commit = match known.or(locked) {
            Some(commit) => commit.clone(),
            None if self.base_commits == BaseCommits::Locked => supply.commit(source)?,
            None => supply.current_commit(source)?,
        };
        let path = supply.check_out(&wanted, &commit, base.trusted)?;
        self.git_bases.push((wanted.source, commit));
        Ok(path)
    }

    fn try_visit(&mut self, path: &Path) -> Result<Lineage, Diagnostic> {
        // A pipe has no real path, and a missing file fails below.
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if let Some(start) = self.open.iter().position(|(open, _)| *open == real) {
            let cycle = self.open[start..].iter().chain([&self.open[start]]);
            let names: Vec<_> = cycle.map(|(_, name)| name.as_str()).collect();
            let message = format!("`extends` forms a cycle: {}", names.join(" → "));
            return Err(Diagnostic::new(message));
        }
        if self.open.len() > MAX_DEPTH {
            let message = format!("`extends` goes more than {MAX_DEPTH} levels deep");
            return Err(Diagnostic::new(message));
        }
        // A base that is reached twice counts once, or its patches would be applied twice.
        if let Some(lineage) = self.seen.get(&real) {
            return Ok(lineage.clone());
        }
        let mut lineage = Lineage::new();
        self.seen.insert(real.clone(), Lineage::new());
        let source = match self.open.is_empty() && path == STDIN {
            true => Source::read_from("stdin".into(), std::io::stdin()),
            false => Source::read(path),
        };
        let source = source.map_err(Diagnostic::from_error)?;
        if let Some(file) = file::read(&source, self.secrets, self.faults) {
            self.open.push((real.clone(), source.name().to_owned()));
            for (from, to) in file.spec.mirrors.iter().flatten() {
                self.mirrors
                    .entry(from.to_string())
                    .or_insert_with(|| to.to_string());
            }
            for base in file.spec.extends.iter().flatten() {
                let (paths, span) = match base {
                    BaseSpec::Path(written) => {
                        (globs::expand(written, &written.span), &written.span)
                    }
                    BaseSpec::Git(base) => (
                        self.check_out(base)
                            .map(|it| vec![it])
                            .map_err(|it| Diagnostic::from_error(it).or_at(&base.span)),
                        &base.span,
                    ),
                };
                for path in paths
                    .map_err(|fault| self.faults.general.push(fault))
                    .unwrap_or_default()
                {
                    lineage.extend(self.visit(&file_at(&path), Some(span)));
                }
            }
            self.open.pop();
            lineage.insert(self.files.len());
            self.seen.insert(real, lineage.clone());
            self.files.push((file, lineage.clone()));
        }
        Ok(lineage)
    }
}

/// The keys `git`, `ref` and `path`, as they are written at `span`.
pub fn git_path(
    url: &str,
    name: Option<&String>,
    path: Option<&String>,
    span: &Span,
) -> Result<GitPath, Diagnostic> {
    let wanted = GitPath::new(url, name.map(String::as_str), path.map(String::as_str))
        .map_err(|fault| fault.at(span))?;
    wanted
        .source
        .local_path()
        .map(|_| span.require_trust("read a repository on this machine"))
        .transpose()?;
    Ok(wanted)
}

/// Merges files, of which the later wins. The last one gives the blueprint its identity.
fn merge(
    path: &Path,
    files: Vec<File>,
    secrets: &Secrets,
    supply: Supply,
    faults: &mut Vec<Diagnostic>,
) -> Option<Blueprint> {
    let mut image_mirrors = BTreeMap::new();
    let (mut metadata, mut provider, mut scope) = (None, None, Vec::new());
    let (mut vars, mut namespaces, mut defaults) = (Vec::new(), Vec::new(), Vec::new());
    let (mut mirrors, mut rollout) = (BTreeMap::new(), None);
    let mut clusters = IndexMap::<String, ClusterEntry>::new();
    let mut addons = IndexMap::<String, AddonEntry>::new();
    let lists = Vec::from_iter(files.iter().filter_map(|file| file.lists_addons));
    for file in files {
        let spec = file.spec;
        metadata = Some(file.metadata);
        provider = file.provider.or(provider);
        rollout = spec.rollout.or(rollout);
        if let Some(namespaces) = spec.scope {
            scope = namespaces.into_iter().map(String::from).collect();
        }
        mirrors.extend(strings(spec.mirrors.unwrap_or_default()));
        image_mirrors.extend(strings(spec.image_mirrors.unwrap_or_default()));
        vars.push(VarsLayer {
            from: spec.vars_from,
            inline: spec.vars.map(|vars| vars.node),
        });
        namespaces.extend(spec.namespaces.unwrap_or_default());
        defaults.extend(file.defaults.map(Arc::new));
        for cluster in spec.clusters.unwrap_or_default() {
            let entry = clusters.entry(cluster.name.to_string()).or_default();
            merge_cluster(entry, cluster);
        }
        for addon in file.addons {
            match addons.entry(addon.name.clone()) {
                Entry::Occupied(base) => merge_addon(base.into_mut(), addon),
                Entry::Vacant(place) => _ = place.insert(addon),
            }
        }
    }
    let metadata = metadata?;
    let mut clusters: Vec<_> = clusters.into_values().collect();
    if clusters.is_empty() {
        clusters.push(ClusterEntry {
            name: UNNAMED_CLUSTER.to_owned(),
            ..provider.unwrap_or_default()
        });
    }
    for ClusterEntry {
        image_mirrors: ImageMirrors(own),
        ..
    } in &mut clusters
    {
        *own = image_mirrors
            .clone()
            .into_iter()
            .chain(std::mem::take(own))
            .collect();
    }
    faults.extend(rollout.iter().flat_map(|it| it.assign(&mut clusters)));
    let lock_namespace = (metadata.namespace.map(String::from))
        .or_else(|| scope.first().cloned())
        .unwrap_or_else(|| "bctl-system".to_owned());
    Some(Blueprint {
        path: path.to_owned(),
        name: metadata.name.into(),
        lock_namespace,
        scope,
        supply: supply.mirrored(mirrors),
        inputs: InputMemo::default(),
        git_bases: Vec::new(),
        clusters,
        stages: rollout.map(|it| it.stages.value).unwrap_or_default(),
        vars,
        namespaces,
        defaults,
        says_no_addons: addons.is_empty() && !lists.is_empty() && !lists.contains(&false),
        addons: addons.into_values().collect(),
        secrets: secrets.clone(),
    })
}

fn merge_cluster(entry: &mut ClusterEntry, later: ClusterSpec) {
    entry.name = later.name.value.into();
    entry.listed = true;
    entry.kube_context = (later.kube_context.map(String::from)).or(entry.kube_context.take());
    entry.uid = later.uid.map(String::from).or(entry.uid.take());
    entry
        .labels
        .extend(strings(later.labels.unwrap_or_default()));
    let annotations = strings(later.annotations.unwrap_or_default());
    entry.annotations.extend(annotations);
    entry
        .image_mirrors
        .0
        .extend(strings(later.image_mirrors.unwrap_or_default()));
    entry.vars.push(VarsLayer {
        from: later.vars_from,
        inline: later.vars.map(|vars| vars.node),
    });
}

fn merge_addon(base: &mut AddonEntry, later: AddonEntry) {
    base.span = later.span;
    base.definitions.extend(later.definitions);
    base.overrides.extend(later.overrides);
    base.faulty |= later.faulty;
}
