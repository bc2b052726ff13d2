//! Turns a Mirantis blueprint into one of ours. Keys that are not Mirantis's pass through, to be
//! read as strictly as in any other file.

use serde::Deserialize;
use serde_json::{Value, json};

use super::field::AnyMap;
use super::tree::{put, take};
use super::{ClusterEntry, environment};
use crate::error::Diagnostic;
use crate::patch::unfold;
use crate::redact::Secrets;
use crate::yaml::{Duplicates, Node, from_node, load_embedded, to_readable};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Kubernetes {
    provider: Option<ProviderKind>,
    #[serde(alias = "kubeConfig")]
    kubeconfig: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum ProviderKind {
    Existing,
    Kind,
    K0s,
}

/// Whether the document's `apiVersion` is `*.mirantis.com/*`.
pub fn is_mirantis(root: &Node) -> bool {
    let version = root.get("apiVersion").and_then(Node::text);
    let group = version.and_then(|version| version.split_once('/'));
    group.is_some_and(|(group, _)| group.ends_with(".mirantis.com"))
}

/// Rewrites the document in place. Positions are kept, so later faults point into the real file.
/// Returns how `spec.kubernetes` says the cluster is reached, for which our format has no key.
pub fn convert(
    root: &mut Node,
    secrets: &Secrets,
    faults: &mut Vec<Diagnostic>,
) -> Option<ClusterEntry> {
    put(root, "apiVersion", Node::string("bctl/v1", &root.span));
    edit(root, "metadata", |metadata| {
        // The namespace of the operator's own object is no place for the run lock.
        for key in ["namespace", "labels", "annotations"] {
            take(metadata, key);
        }
        *metadata = environment::expand(metadata, None, faults);
    });
    let name = root.get("metadata").and_then(|it| it.get("name")).cloned();
    let mut provider = None;
    edit(root, "spec", |spec| {
        let kubernetes = take(spec, "kubernetes").filter(|section| !section.is_null());
        if let Some(resources) = take(spec, "resources") {
            let groups = resources.entries().iter().flat_map(|(_, it)| it.entries());
            faults.extend(refuse_certificates("resources", &resources, groups));
        }
        take(spec, "version");
        edit(spec, "components", |components| {
            if let Some(section) = take(components, "certificateAuthorities") {
                faults.extend(refuse_certificates(
                    "components.certificateAuthorities",
                    &section,
                    section.entries().iter(),
                ));
            }
            if let Some(core) = take(components, "core") {
                faults.extend(from_node::<AnyMap>(&core).err());
                faults.extend(core.entries().iter().filter_map(refuse_core));
            }
            if let Some(addons) = components.get("addons").filter(|addons| addons.is_list()) {
                let converted = addons
                    .items()
                    .iter()
                    .map(|it| addon(it.clone(), secrets, faults));
                put(components, "addons", Node::list(converted, &addons.span));
            }
        });
        if let Some(kubernetes) = kubernetes {
            let read = read_provider(kubernetes, name.as_ref(), faults);
            provider = read.map_err(|fault| faults.push(fault)).ok();
            // A blueprint may hold nothing but its cluster, and that is not an empty `spec`.
            if spec.entries().is_empty() {
                put(spec, "components", Node::map([], &spec.span));
            }
        }
    });
    provider
}

/// Edits the map under a key. Anything else there is left for the strict reading to report.
fn edit(parent: &mut Node, key: &str, change: impl FnOnce(&mut Node)) {
    if let Some(mut child) = parent.get(key).filter(|child| child.is_map()).cloned() {
        change(&mut child);
        put(parent, key, child);
    }
}

fn read_provider(
    mut section: Node,
    name: Option<&Node>,
    faults: &mut Vec<Diagnostic>,
) -> Result<ClusterEntry, Diagnostic> {
    // These describe a cluster to create, and often hold `${...}` for other tools.
    for key in ["version", "config", "configPath", "infra"] {
        take(&mut section, key);
    }
    let read: Kubernetes = from_node(&environment::expand(&section, None, faults))?;
    let name = name.and_then(Node::text).unwrap_or_default();
    let kubeconfig = read.kubeconfig.filter(|path| !path.is_empty());
    Ok(ClusterEntry {
        kube_context: (read.provider == Some(ProviderKind::Kind)).then(|| format!("kind-{name}")),
        needs_explicit_access: read.provider == Some(ProviderKind::K0s) && kubeconfig.is_none(),
        kubeconfig: kubeconfig.map(|path| section.span.locate(path)),
        ..ClusterEntry::default()
    })
}

fn addon(mut addon: Node, secrets: &Secrets, faults: &mut Vec<Diagnostic>) -> Node {
    let mut moved = Vec::new();
    let (mut values, mut set) = (None, None);
    edit(&mut addon, "chart", |chart| {
        moved.extend(take(chart, "dependsOn").map(|names| ("dependsOn", names)));
        (values, set) = (take(chart, "values"), take(chart, "set"));
    });
    edit(&mut addon, "manifest", |manifest| {
        // bctl reports a failure, and the next apply tries again, whatever this says.
        take(manifest, "failurePolicy");
        moved.extend(take(manifest, "timeout").map(|timeout| ("timeout", timeout)));
        if let Some(kustomize) = take(manifest, "values").filter(|values| !values.is_null()) {
            let span = kustomize.span.clone();
            let renderer = Node::map([(Node::string("kustomize", &span), kustomize)], &span);
            moved.push(("postRenderers", Node::list([renderer], &span)));
        }
    });
    for (key, value) in moved {
        match addon.get(key).cloned() {
            None => put(&mut addon, key, value),
            Some(own) if own.is_list() && value.is_list() => {
                let both = value.items().iter().chain(own.items()).cloned();
                put(&mut addon, key, Node::list(both, &own.span));
            }
            Some(own) => {
                faults.push(Diagnostic::new(format!("`{key}` is set twice")).at(&own.span))
            }
        }
    }

    let patches = take(&mut addon, "postRenderers");
    let mut addon = environment::expand(&addon, None, faults);
    // YAML in strings is parsed before variables expand, so that none can change its structure.
    let mut expand = |parsed: Result<Node, Diagnostic>| {
        let parsed = parsed.map_err(|fault| faults.push(fault)).ok()?;
        Some(environment::expand(&parsed, Some(secrets), faults))
    };
    if let Some(patches) = patches.and_then(|it| expand(parse_patches(&it))) {
        put(&mut addon, "postRenderers", patches);
    }
    if let Some(values) = values.and_then(|it| expand(parse_values(&it))) {
        edit(&mut addon, "chart", |chart| put(chart, "values", values));
    }
    if let Some(set) = set.and_then(|it| expand(Ok(it))) {
        edit(&mut addon, "chart", |chart| put(chart, "set", set));
    }
    if let Some(dry_run) = take(&mut addon, "dryRun")
        && dry_run.to_value() != false
    {
        let fault = Diagnostic::new("`dryRun` can only be false").at(&dry_run.span);
        faults.push(fault.hint("`bctl plan` shows what would change, and changes nothing"));
    }
    addon
}

fn parse_patches(renderers: &Node) -> Result<Node, Diagnostic> {
    let items: Vec<Node> = from_node(renderers)?;
    let items: Vec<_> = items.iter().map(unfold).collect::<Result<_, _>>()?;
    Ok(Node::list(items, &renderers.span))
}

fn parse_values(values: &Node) -> Result<Node, Diagnostic> {
    if values.as_str().is_none() {
        return Ok(values.clone());
    }
    match load_embedded(values, Duplicates::LastWins)?.as_slice() {
        [] => Ok(Node::map([], &values.span)),
        [only] => Ok(only.clone()),
        [_, second, ..] => Err(Diagnostic::new("`values` is one YAML document").at(&second.span)),
    }
}

fn refuse_core((name, component): &(Node, Node)) -> Option<Diagnostic> {
    let enabled = component.get("enabled");
    if component.is_null() || enabled.is_some_and(|it| it.to_value() == false) {
        return None;
    }
    let provider = component.get("provider").and_then(Node::text);
    let (chart, repo) = match provider {
        Some(chart @ "ingress-nginx") => (chart, "https://kubernetes.github.io/ingress-nginx"),
        Some(chart @ "kong") => (chart, "https://charts.konghq.com"),
        other => (other.unwrap_or("CHART_NAME"), "REPOSITORY_URL"),
    };
    let values = component.get("config").map_or(json!({}), Node::to_value);
    let addon = json!({
        "name": name.key(),
        "namespace": provider.unwrap_or("default"),
        "chart": {"name": chart, "repo": repo, "values": values},
    });
    Some(refuse("components.core", name, &addon))
}

/// `groups` are the section's lists of cert-manager's objects, by kind.
fn refuse_certificates<'a>(
    name: &str,
    section: &Node,
    groups: impl Iterator<Item = &'a (Node, Node)>,
) -> Option<Diagnostic> {
    if is_blank(section) {
        return None;
    }
    let mut objects = Vec::new();
    for (group, items) in groups {
        let kind = match &*group.key() {
            "issuers" => "Issuer",
            "clusterIssuers" => "ClusterIssuer",
            "certificates" => "Certificate",
            _ => "KIND",
        };
        objects.extend(items.items().iter().map(|item| {
            let mut metadata = item.clone();
            let spec = take(&mut metadata, "spec");
            json!({"apiVersion": "cert-manager.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
        }));
    }
    let addon = json!({"name": "certificates", "manifest": {"objects": objects}});
    Some(refuse(name, section, &addon))
}

/// Whether it holds only empty maps and lists, as the Mirantis tools write an unused section.
fn is_blank(node: &Node) -> bool {
    let values = node.entries().iter().map(|(_, value)| value);
    node.is_null() || (node.text().is_none() && values.chain(node.items()).all(is_blank))
}

fn refuse(section: &str, at: &Node, addon: &Value) -> Diagnostic {
    let instead = to_readable(&json!([addon]));
    let instead = instead.trim_end();
    let hint = format!("write this under `spec.components.addons` instead:\n{instead}");
    let fault = Diagnostic::new(format!("bctl does not install `{section}`"));
    fault.at(&at.span).hint(hint)
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::error::Source;
    use crate::yaml::load;

    fn converted(spec: &str) -> (Value, Option<ClusterEntry>) {
        let text = format!("apiVersion: a.mirantis.com/v1\nmetadata: {{name: edge}}\nspec: {spec}");
        let source = Source::new("site/blueprint.yaml", text);
        let mut root = load(&source, Duplicates::Error).unwrap().remove(0);
        let mut faults = Vec::new();
        let converted = convert(&mut root, &Secrets::default(), &mut faults);
        assert!(faults.is_empty(), "{faults:?}");
        (root.to_value(), converted)
    }

    #[test]
    fn the_provider_says_how_the_cluster_is_reached() {
        let reach = |section: &str| {
            let spec = format!("{{kubernetes: {section}}}");
            let it = converted(&spec).1.unwrap();
            json!([it.kube_context, it.kubeconfig, it.needs_explicit_access])
        };
        assert_eq!(reach("{provider: kind}"), json!(["kind-edge", null, false]));
        assert_eq!(reach("{provider: k0s}"), json!([null, null, true]));
        let existing = reach("{provider: existing, kubeConfig: a}");
        assert_eq!(existing, json!([null, "site/a", false]));
    }

    #[test]
    fn a_manifests_values_become_a_post_renderer() {
        let manifest =
            "{url: u, failurePolicy: retry, timeout: 1m, values: {patches: [{patch: 'a: $$b'}]}}";
        let (root, _) = converted(&format!(
            "{{components: {{addons: [{{manifest: {manifest}}}]}}}}"
        ));
        let expected = json!({
            "manifest": {"url": "u"},
            "timeout": "1m",
            "postRenderers": [{"kustomize": {"patches": [{"patch": {"a": "$b"}}]}}],
        });
        assert_eq!(root["spec"]["components"]["addons"][0], expected);
    }
}
