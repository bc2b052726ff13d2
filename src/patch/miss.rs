//! The error for a patch that matched nothing.

use serde_json::Value;

use super::Hooks;
use super::step::{Aim, PatchStep};
use crate::error::Diagnostic;
use crate::object::{Head, Role};

const SHOWN: usize = 3;

pub(super) fn explain(
    step: &PatchStep,
    objects: &[(&Value, Role)],
    namespace: &str,
    hooks: Hooks,
) -> Diagnostic {
    let aim = &step.aim;
    let selected = objects
        .iter()
        .find(|(object, _)| aim.selects(object, Head::of(object), Role::Resource, namespace));
    let error = match selected.map(|(object, role)| (Head::of(object), role)) {
        Some((hook, Role::Hook)) if hooks == Hooks::Unpatchable => Diagnostic::new(format!(
            "the patch matches only the hook {hook}, and Helm 3 gives no hooks to a post-renderer"
        ))
        .hint("use Helm 4, or change the hook through the chart's values"),
        Some((crd, Role::Crd)) if aim.kind_and_name().0.is_empty() => Diagnostic::new(format!(
            "the patch matches only {crd}, which is in the chart's crds/ folder"
        ))
        .hint(format!(
            "to patch it, add `kind: {}` to the target",
            crd.kind
        )),
        Some((gone, _)) => Diagnostic::new(format!(
            "the patch matches nothing: an earlier patch changed or deleted {gone}"
        )),
        None => Diagnostic::new(format!(
            "the patch matches nothing: the chart renders no object for {aim}"
        ))
        .hint(nearest(aim, objects, namespace)),
    };
    error.hint("if that is expected, give the patch `optional: true`, under `patches`")
}

fn nearest(aim: &Aim, objects: &[(&Value, Role)], namespace: &str) -> String {
    let (kind, name) = aim.kind_and_name();
    let likeness = |wanted: &str, found: &str| {
        strsim::jaro_winkler(&wanted.to_lowercase(), &found.to_lowercase())
    };
    let mut ranked: Vec<_> = objects
        .iter()
        .map(|(object, _)| {
            let head = Head::of(object);
            // Charts put the release's name before their own.
            let contained = f64::from(u8::from(head.name.contains(name))) / 2.0;
            let score = 2.0 * likeness(kind, head.kind) + likeness(name, head.name) + contained;
            (score, object)
        })
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest = ranked.iter().take(SHOWN).map(|(_, object)| object);
    let shown = Vec::from_iter(nearest.map(|object| describe(aim, object, namespace)));
    if shown.is_empty() {
        "it renders no objects at all".to_owned()
    } else {
        format!("the nearest: {}", shown.join("; "))
    }
}

fn describe(aim: &Aim, object: &Value, namespace: &str) -> String {
    let head = Head::of(object);
    let mut facts = vec![head.api_version.to_owned()];
    facts.extend(head.lives_in(namespace).map(|home| format!("in {home}")));
    if let Aim::Target(target) = aim {
        for (selector, map) in [
            (&target.label_selector, "labels"),
            (&target.annotation_selector, "annotations"),
        ] {
            if !selector.matches_map(&object["metadata"][map]) {
                facts.push(format!("its {map} do not match"));
            }
        }
    }
    format!("{head} ({})", facts.join(", "))
}
