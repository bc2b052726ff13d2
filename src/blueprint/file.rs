//! Reads one blueprint file strictly, and finds as many of its faults as it can.

use std::collections::HashMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::empty_file::{NO_ADDONS, empty_spec, stray_addons, stray_extends};
use super::format::{BlueprintFile, Metadata, Spec};
use super::part::AddonPart;
use super::place::{self, Place};
use super::{AddonEntry, ClusterEntry, Path, globs, mirantis, schema, tree};
use crate::error::{Diagnostic, Source, Span};
use crate::redact::Secrets;
use crate::yaml::{Duplicates, Node, from_node, load};

/// One file, apart from those that it extends.
pub struct File {
    pub metadata: Metadata,
    /// All of `spec` but what the fields below hold.
    pub spec: Spec,
    pub provider: Option<ClusterEntry>,
    pub defaults: Option<AddonPart>,
    pub addons: Vec<AddonEntry>,
    /// Whether its `components` has a list of addons. `None` if it has no such key.
    pub lists_addons: Option<bool>,
}

#[derive(Default)]
pub struct Faults {
    /// Those that could change the meaning of the whole blueprint.
    pub general: Vec<Diagnostic>,
    /// Those that spoil one addon only.
    pub in_addons: Vec<Diagnostic>,
}

/// Reads a file. With any fault added to `faults`, the result is only good for finding more.
pub fn read(source: &Arc<Source>, secrets: &Secrets, faults: &mut Faults) -> Option<File> {
    let general = &mut faults.general;
    let mut root = root(source).map_err(|fault| general.push(fault)).ok()?;
    let stray = stray_addons(&root).or_else(|| stray_extends(&root));
    let mut provider = None;
    if mirantis::is_mirantis(&root) {
        root.span
            .require_trust("be a Mirantis blueprint, which reads the environment")
            .map_err(|fault| general.push(fault))
            .ok()?;
        provider = mirantis::convert(&mut root, secrets, general);
    }
    let known = general.len();
    let fields = root.entries().iter();
    let fields = fields.filter(|(key, _)| !key.key().starts_with("x-"));
    let document = read_fully(&Node::map(fields.cloned(), &root.span), general);
    if general.len() == known {
        general.extend(empty_spec(&root).or(stray));
    }
    let BlueprintFile {
        metadata, mut spec, ..
    } = document?;
    if spec
        .mirrors
        .iter()
        .flatten()
        .any(|(_, to)| !crate::chart::is_on_the_web(to))
    {
        let place = root
            .get("spec")
            .and_then(|it| it.get("mirrors"))
            .unwrap_or(&root);
        place
            .span
            .require_trust("name a mirror that is not HTTP or OCI")
            .map_err(|fault| general.push(fault))
            .ok()?;
    }

    for item in spec.clusters_from.iter().flatten() {
        let paths = globs::expand(item, &item.span).map_err(|fault| general.push(fault));
        for path in paths.unwrap_or_default() {
            match cluster_nodes(&path) {
                Ok(nodes) => spec
                    .clusters
                    .get_or_insert_default()
                    .extend(nodes.iter().filter_map(|it| read_fully(it, general))),
                Err(fault) => general.push(fault.or_at(&item.span)),
            }
        }
    }
    let clusters = spec.clusters.iter().flatten();
    let names = clusters.map(|cluster| (cluster.name.to_string(), &cluster.name.span));
    general.extend(repeats("clusters", names));
    general.extend(spec.faults());
    let defaults = spec.defaults.take();
    let defaults = defaults.and_then(|part| read_part(&part.node, &place::DEFAULTS, general));

    let listed = spec.components.take().and_then(|parts| parts.addons);
    let addons: Vec<_> = (listed.iter().flatten())
        .filter_map(|addon| read_addon(&addon.node, &mut faults.in_addons))
        .collect();
    let names = addons.iter().map(|addon| (addon.name.clone(), &addon.span));
    faults.in_addons.extend(repeats("addons", names));
    let components = root.get("spec").and_then(|it| it.get("components"));
    Some(File {
        metadata,
        spec,
        provider,
        defaults,
        addons,
        lists_addons: components.map(|_| listed.is_some()),
    })
}

/// The file's one document.
fn root(source: &Arc<Source>) -> Result<Node, Diagnostic> {
    match load(source, Duplicates::Error)?.as_slice() {
        [] => Err(Diagnostic::new(format!("{} is empty", source.name())).hint(NO_ADDONS)),
        [root] if root.is_map() => Ok(root.clone()),
        [root] => Err(root.mismatch("a blueprint, which starts with `apiVersion: bctl/v1`")),
        [_, second, ..] => Err(Diagnostic::new("a blueprint is one YAML document")
            .at(&second.span)
            .label("a second one starts here")
            .hint("remove the `---` above, or join separate files with `spec.extends`")),
    }
}

/// The entries in a file of `clustersFrom`.
fn cluster_nodes(path: &Path) -> Result<Vec<Node>, Diagnostic> {
    let source = Source::read(path).map_err(Diagnostic::from_error)?;
    let documents = load(&source, Duplicates::Error)?
        .into_iter()
        .filter(|it| !it.is_null());
    let nodes = Vec::from_iter(documents.flat_map(|it| {
        if it.is_list() {
            it.items().to_vec()
        } else {
            vec![it]
        }
    }));
    if nodes.is_empty() {
        return Err(Diagnostic::new(format!("{} has no cluster", source.name()))
            .hint("give it an entry with a `name`, or delete it"));
    }
    Ok(nodes)
}

pub fn repeats<'a>(what: &str, names: impl Iterator<Item = (String, &'a Span)>) -> Vec<Diagnostic> {
    let mut seen = HashMap::new();
    names
        .filter_map(|(name, span)| {
            let earlier = seen.insert(name.clone(), span)?;
            let fault = Diagnostic::new(format!("two {what} are named `{name}`")).at(span);
            Some(fault.label(format!("the other is at {earlier}")))
        })
        .collect()
}

fn read_addon(node: &Node, faults: &mut Vec<Diagnostic>) -> Option<AddonEntry> {
    let known = faults.len();
    let mut part = read_part(node, &place::ADDON, faults)?;

    let overrides = (part.overrides.take().iter().flatten())
        .filter_map(|part| read_part(&part.node, &place::OVERRIDE, faults))
        .map(Arc::new)
        .collect();
    let name = part.name.take()?;
    Some(AddonEntry {
        name: name.value.into(),
        span: name.span,
        definitions: vec![Arc::new(part)],
        overrides,
        faulty: faults.len() > known,
    })
}

fn read_part(node: &Node, place: &Place, faults: &mut Vec<Diagnostic>) -> Option<AddonPart> {
    let known = faults.len();
    let part = read_fully::<AddonPart>(node, faults)?;
    let what = place.name;
    if let Some(key) = place.required
        && node.get(key).is_none_or(Node::is_null)
        && faults.len() == known
    {
        faults.push(Diagnostic::new(format!("{what} needs a `{key}`")).at(&node.span));
    }
    let in_part = place.forbidden.iter().map(|key| node.entry(key));
    let in_chart = place.forbidden_in_chart.iter();
    let in_chart = in_chart.map(|key| node.get("chart")?.entry(key));
    faults.extend(in_part.chain(in_chart).flatten().map(|(key, _)| {
        Diagnostic::new(format!("`{}` cannot be set in {what}", key.key())).at(&key.span)
    }));
    faults.extend(part.faults());
    Some(part)
}

/// An unknown key is often a right one at the wrong depth, so say where it belongs.
fn with_hint(fault: Diagnostic) -> Diagnostic {
    let key = fault.span().map(Span::text).unwrap_or_default();
    if !fault.message().starts_with("unknown field") {
        return fault;
    }
    let hint = match (schema::location_of(key), counterpart(key)) {
        (Some(location), _) => format!("`{key}` belongs {location}; check its indentation"),
        (None, Some(ours)) => format!("for helmfile's `{key}`, bctl has `{ours}`"),
        (None, None) => return fault,
    };
    fault.hint(hint)
}

/// Our name for a key that users bring from helmfile.
fn counterpart(key: &str) -> Option<&'static str> {
    match key {
        "releases" => Some("spec.components.addons"),
        "environments" => Some("spec.clusters"),
        "needs" => Some("dependsOn"),
        "installed" => Some("enabled"),
        "atomic" => Some("onFailure"),
        "secrets" => Some("chart.valuesFrom"),
        _ => None,
    }
}

/// Serde stops at its first fault, so this cuts each one out and reads again.
fn read_fully<T: DeserializeOwned>(node: &Node, faults: &mut Vec<Diagnostic>) -> Option<T> {
    const MAX_FAULTS: usize = 10;
    let mut node = node.clone();
    for round in 0..MAX_FAULTS {
        let fault = match from_node(&node) {
            Ok(value) => return Some(value),
            Err(fault) => fault,
        };
        let pruned = fault.span().and_then(|span| tree::prune(&node, span));
        // A field that goes missing in a later round is one that was cut out, or misspelt.
        if round == 0 || !fault.message().starts_with("missing field") {
            faults.push(with_hint(fault));
        }
        node = pruned?;
    }
    None
}
