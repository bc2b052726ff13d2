//! The output of `helmfile build`, in which helmfile has already run its own templates.

mod addon;
mod environment;
mod release;
mod state;
mod values;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};

pub use state::USAGE;

use self::environment::Environments;
use self::release::HelmfileRelease;
use self::state::Helmfile;
use super::draft::{BlueprintDraft, Note};
use crate::chart::AddedRepositories;
use crate::error::{Diagnostic, Source};
use crate::yaml::{self, Duplicates};

/// Reads builds of one environment for a blueprint that will be saved in the folder `home`.
///
/// A plain build names the values and secrets files, and one with `--embed-values` has the
/// rendered templates. A release that is in both gets the best of each.
pub fn read(
    builds: &[Arc<Source>],
    environment: Option<&str>,
    home: &Path,
) -> Result<BlueprintDraft> {
    let mut states = Vec::new();
    for build in builds {
        for document in yaml::load(build, Duplicates::LastWins)? {
            if document.get("filepath").is_none() {
                let fault = Diagnostic::new("this is not the output of `helmfile build`");
                bail!(fault.at(&document.span).hint(format!("run `{USAGE}`")));
            }
            states.push(Helmfile::new(&document, home));
        }
    }

    let mut releases = IndexMap::<_, HelmfileRelease>::new();
    for state in &states {
        for node in state.fields.items("releases") {
            let release = HelmfileRelease::new(state, node)?;
            let key = (&state.file, release.id());
            match releases.get_mut(&key) {
                Some(first) => first.pair_with(release),
                None => drop(releases.insert(key, release)),
            }
        }
    }
    if releases.is_empty() {
        bail!(Diagnostic::new("found no release to import").hint(format!("run `{USAGE}`")));
    }

    let environments = Environments::new(&states, environment)?;
    let repositories = AddedRepositories::read()?;
    let addons = releases
        .values()
        .map(|release| release.addon(&environments, &repositories));
    let addons = addons.collect::<Result<_, _>>()?;
    let mut seen = IndexSet::new();
    let mut notes: Vec<_> = (states.iter().filter(|state| seen.insert(&state.file)))
        .flat_map(Helmfile::notes)
        .collect();
    if environment.is_none() {
        notes.extend(environments.assumption(&states));
    }
    if seen.len() > 1 {
        notes.push(Note::Remark(
            "helmfile applied its files one after another; bctl orders addons by `dependsOn` alone"
                .into(),
        ));
    }
    Ok(BlueprintDraft {
        origin: "helmfile",
        addons,
        notes,
    })
}
