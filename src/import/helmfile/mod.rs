//! The output of `helmfile build`, in which helmfile has already run its own templates.

mod addon;
mod build;
mod chart;
mod environment;
mod hooks;
mod release;
mod secrets;
mod state;
mod values;

use std::path::Path;

use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};

pub use self::build::Build;
use self::environment::Environments;
use self::release::HelmfileRelease;
use self::state::Helmfile;
use super::draft::BlueprintDraft;
use crate::chart::AddedRepositories;
use crate::error::Diagnostic;
use crate::yaml::{self, Duplicates};

pub const USAGE: &str = "bctl import helmfile --file helmfile.yaml";

/// Reads a build of each environment, for one blueprint that will be saved in the folder `home`.
pub fn read(builds: &[Build], home: &Path) -> Result<BlueprintDraft> {
    let mut draft = BlueprintDraft {
        origin: "helmfile",
        ..BlueprintDraft::default()
    };
    for build in builds {
        let known = draft.addons.len();
        add_environment(build, home, &mut draft)?;
        for addon in draft.addons[known..]
            .iter_mut()
            .filter(|_| builds.len() > 1)
        {
            addon.cluster.name = build.environment.clone();
        }
    }
    draft.secrets = IndexSet::<_>::from_iter(draft.secrets)
        .into_iter()
        .collect();
    draft.notes = IndexSet::<_>::from_iter(draft.notes).into_iter().collect();
    Ok(draft)
}

/// A release that is in both forms of the build gets the best of each.
fn add_environment(build: &Build, home: &Path, draft: &mut BlueprintDraft) -> Result<()> {
    let mut states = Vec::new();
    for output in &build.outputs {
        for document in yaml::load(output, Duplicates::LastWins)? {
            if document.get("filepath").is_none() {
                let fault = Diagnostic::new("this is not the output of `helmfile build`");
                bail!(fault.at(&document.span).hint(format!("run `{USAGE}`")));
            }
            states.push(Helmfile::new(&document, home));
        }
    }
    states.sort_by_cached_key(Helmfile::turn);

    let mut releases = IndexMap::<_, (i64, HelmfileRelease)>::new();
    for (wave, state) in (0..).zip(&states) {
        for node in state.fields.items("releases") {
            let release = HelmfileRelease::new(state, node)?;
            let key = (&state.file, release.id());
            match releases.get_mut(&key) {
                Some((_, first)) => first.pair_with(release),
                None => drop(releases.insert(key, (wave, release))),
            }
        }
    }
    if releases.is_empty() {
        bail!(Diagnostic::new("found no release to import").hint(format!("run `{USAGE}`")));
    }

    let environments = Environments::new(&states, build.environment.as_deref())?;
    let repositories = AddedRepositories::read()?;
    let mut first_states = IndexMap::new();
    for (wave, release) in releases.values() {
        let mut addon = release.addon(&environments, &repositories)?;
        addon.wave = *wave;
        draft.addons.push(addon);
        first_states
            .entry(&release.state.file)
            .or_insert(release.state);
    }
    for state in &states {
        first_states.entry(&state.file).or_insert(state);
    }
    secrets::find(&states, draft)?;
    draft
        .notes
        .extend(first_states.into_values().flat_map(Helmfile::notes));
    if build.environment.is_none() {
        draft.notes.extend(environments.assumption(&states));
    }
    Ok(())
}
