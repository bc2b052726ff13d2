//! The Applications that an ApplicationSet makes.

use std::cell::RefCell;

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::destination::Destinations;
use super::{FROM_THE_CLUSTER, GROUP};
use crate::import::draft::{Note, quoted};
use crate::import::fields::TrackedFields;
use crate::import::go_template;
use crate::import::objects::InputObject;
use crate::object::text_of;
use crate::template::map_scalars;
use crate::yaml::Node;

pub(super) const WAVE: &str = "argocd.argoproj.io/sync-wave";
pub(super) const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

pub(super) fn applications(
    set: &InputObject,
    destinations: &Destinations,
    notes: &mut Vec<Note>,
) -> Result<Vec<InputObject>> {
    let (spec, whose) = (&set.spec, format!("of the ApplicationSet `{}`, ", set.name));
    let filler = Filler {
        is_go: spec.is_on("goTemplate"),
        unknown: RefCell::default(),
    };
    let mut all = Vec::new();
    for generator in spec.items("generators").iter().map(TrackedFields::new) {
        all.extend(generator.items("list.elements").iter().map(Node::to_value));
        if generator.peek("clusters").is_some() {
            if destinations.is_empty() {
                notes.push(Note::Todo(format!(
                    "{whose}no cluster is known but Argo CD's own; import again with `kubectl get secrets -n argocd -l argocd.argoproj.io/secret-type=cluster -o yaml`"
                )));
            }
            let values = generator.value("clusters.values");
            for mut cluster in destinations.matching(&generator.value("clusters.selector")) {
                let filled = |(key, value): (&String, &Value)| {
                    (
                        key.clone(),
                        filler.text(&text_of(value).unwrap_or_default(), &cluster),
                    )
                };
                cluster["values"] = values
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(filled)
                    .collect();
                all.push(cluster);
            }
        }
        let left_out = quoted(generator.unread());
        if !left_out.is_empty() {
            notes.push(Note::Todo(format!("{whose}this of a generator is not followed: {left_out}; to get what it made, run {FROM_THE_CLUSTER}")));
        }
    }
    let template = spec
        .get("template")
        .cloned()
        .unwrap_or_else(|| Node::map([], &set.node.span));
    let keeps_objects = spec.is_on("syncPolicy.preserveResourcesOnDeletion");
    spec.ignore(&["goTemplateOptions"]);
    let left_out = spec.left_out(
        &whose,
        &[
            "ignoreApplicationDifferences",
            "preservedFields",
            "syncPolicy.applicationsSync",
        ],
    );
    let mut applications = Vec::new();
    for parameters in all {
        let fill = |node: &Node| {
            Ok(node.as_str().map_or(node.clone(), |it| {
                Node::string(&filler.text(it, &parameters), &node.span)
            }))
        };
        let filled = map_scalars(&template, &fill)?;
        let mut head = json!({"apiVersion": format!("{GROUP}/v1alpha1"), "kind": "Application", "metadata": {"annotations": {}}});
        json_patch::merge(
            &mut head["metadata"],
            &filled.get("metadata").map_or(json!({}), Node::to_value),
        );
        if let Some(wave) = set.metadata("annotations").get(WAVE) {
            head["metadata"]["annotations"][WAVE] = wave.clone();
        }
        if !keeps_objects {
            head["metadata"]["finalizers"] = json!([FINALIZER]);
        }
        let head = Node::from_value(&head, &template.span);
        let node = Node::map(
            head.entries().iter().chain(filled.entry("spec")).cloned(),
            &template.span,
        );
        if let Some(mut application) = InputObject::new(&node, set.namespace.as_deref()) {
            let unknown = quoted(filler.unknown.take());
            application.notes.extend(left_out.iter().cloned());
            application.notes.extend((!unknown.is_empty()).then(|| {
                Note::Todo(format!("fill in what these tags of the ApplicationSet give, or run {FROM_THE_CLUSTER}: {unknown}"))
            }));
            applications.push(application);
        }
    }
    Ok(applications)
}

struct Filler {
    /// Otherwise a tag is a parameter's name, and any other is text.
    is_go: bool,
    unknown: RefCell<IndexSet<String>>,
}

impl Filler {
    fn text(&self, template: &str, parameters: &Value) -> String {
        go_template::fill(template, |tag| match self.is_go {
            true => go_template::field(tag, parameters).or_else(|| {
                self.unknown.borrow_mut().insert(tag.to_owned());
                None
            }),
            false => by_flat_name(tag, parameters),
        })
    }
}

/// A key may have dots of its own, as a label's does.
fn by_flat_name(name: &str, parameters: &Value) -> Option<String> {
    let below = |(at, _)| by_flat_name(&name[at + 1..], parameters.get(&name[..at])?);
    parameters
        .get(name)
        .and_then(text_of)
        .or_else(|| name.match_indices('.').find_map(below))
}
