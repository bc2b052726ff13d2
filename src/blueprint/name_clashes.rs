//! Finds addons that share a name by accident, which `extends` would merge into one release.

use std::collections::{BTreeSet, HashMap};

use super::AddonEntry;
use super::file::File;
use crate::error::Diagnostic;
use crate::yaml::Node;

/// A file and all that it builds on, by their places in the list of files.
pub type Lineage = BTreeSet<usize>;

/// A fault for each two files that say what one addon installs, where neither builds on the other.
/// Each file comes after those that it extends.
pub fn clashes(files: &[(File, Lineage)]) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    let mut latest = HashMap::new();
    for (place, (file, lineage)) in files.iter().enumerate() {
        for addon in &file.addons {
            let (name, Some(Node { span, .. })) = (&addon.name, source(addon)) else {
                continue;
            };
            if let Some((other_place, other)) = latest.insert(name, (place, span))
                && !lineage.contains(&other_place)
            {
                let (first, second) = (other.source().name(), span.source().name());
                faults.push(
                    Diagnostic::new(format!(
                        "{first} and {second} each say what the addon `{name}` installs, and neither extends the other"
                    ))
                    .at(span)
                    .label(format!("the other is at {other}"))
                    .hint("if they are two addons, rename one; as one, they would share their values")
                    .hint(format!("if this one is to change the other, have {second} extend {first}")),
                );
            }
        }
    }
    faults
}

/// Where an entry names a chart or manifests. A `repo` or `version` alone only adjusts another's.
fn source(addon: &AddonEntry) -> Option<&Node> {
    addon.all_parts().find_map(|part| {
        let chart = (part.chart.iter())
            .flat_map(|it| [it.name.node(), it.git.node(), it.path.node(), it.url.node()]);
        let manifest = (part.manifest.iter()).flat_map(|it| {
            [
                it.git.node(),
                it.path.node(),
                it.url.node(),
                it.objects.node(),
            ]
        });
        chart.chain(manifest).flatten().next()
    })
}
