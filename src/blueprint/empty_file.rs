//! Empty-file checks: YAML that reads as "no addons" by mistake, so that apply would remove all.

use crate::error::Diagnostic;
use crate::yaml::Node;

/// The hint for a user who did mean it.
pub const NO_ADDONS: &str =
    "a blueprint that is meant to have no addons says `components: {addons: []}` under `spec`";

/// A `spec` that says nothing, or whose `extends` does, as when the file was cut off there.
pub fn empty_spec(root: &Node) -> Option<Diagnostic> {
    let (key, spec) = root.entry("spec")?;
    let says_nothing = |(key, value): &(Node, Node)| value.is_null() && key.key() != "components";
    let empty = if spec.entries().iter().all(says_nothing) {
        key
    } else {
        &spec.entry("extends").filter(|entry| says_nothing(entry))?.0
    };
    let fault = Diagnostic::new(format!("`{}` is empty", empty.key())).at(&empty.span);
    Some(fault.hint(NO_ADDONS))
}

/// An `extends` that is misplaced under `vars`, where any key is allowed.
pub fn stray_extends(root: &Node) -> Option<Diagnostic> {
    let spec = root
        .get("spec")
        .filter(|spec| spec.get("extends").is_none())?;
    let names_files = |node: &Node| {
        let paths = node.get("extends").map(Node::items).unwrap_or_default();
        let mut named = paths.iter().flat_map(Node::text);
        named.any(|path| node.span.locate(path).exists())
    };
    let (key, _) = spec.get("vars")?.find(&names_files)?.entry("extends")?;
    let fault = Diagnostic::new("this `extends` is under `vars`, not `spec`").at(&key.span);
    Some(fault.hint("check its indentation, or rename the variable"))
}

/// Addons that are misplaced under `vars`, an `x-` key or a block of text.
pub fn stray_addons(root: &Node) -> Option<Diagnostic> {
    let addons_of = |node: &Node| node.get("components")?.entry("addons").cloned();
    let listed = root.get("spec").and_then(addons_of);
    if listed.is_some_and(|(_, addons)| addons.is_list()) {
        return None;
    }
    let is_addon = |item: &Node| {
        item.get("name").is_some() && item.get("chart").or(item.get("manifest")).is_some()
    };
    let holds_addons = |node: &Node| match node.text() {
        Some(text) => text.lines().map(str::trim).any(|line| line == "addons:"),
        None => node
            .get("addons")
            .is_some_and(|addons| addons.items().iter().any(is_addon)),
    };
    let stray = root.find(&holds_addons)?;
    let place = stray.entry("addons").map_or(stray, |(key, _)| key);
    let fault = Diagnostic::new("these addons are not under `spec.components`").at(&place.span);
    Some(fault.hint("check their indentation").hint(NO_ADDONS))
}
