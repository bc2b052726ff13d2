//! A dry run sees the cluster as it is now. By the time of the write, the plan may have changed what it depends on.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Surroundings;
use super::examiner::{Examination, Unchecked};
use crate::object::{AdmissionWebhook, Cause, Object, ObjectId, hook_events};
use crate::plan::{ActionKind, Change, Step};

/// The kinds that admission looks at, each with the words of its refusal, and whether that names the object.
const GATES: [(&str, &str, bool); 11] = [
    ("ServiceAccount", "service account", true),
    ("PriorityClass", "PriorityClass", true),
    ("RuntimeClass", "RuntimeClass", true),
    ("ResourceQuota", "quota", true),
    ("Role", "not found", true),
    ("ClusterRole", "not found", true),
    ("LimitRange", " per ", false),
    ("StorageClass", "storageclass", false),
    ("Namespace", "PodSecurity", false),
    ("ValidatingAdmissionPolicy", POLICY, true),
    ("ValidatingAdmissionPolicyBinding", POLICY, true),
];

const POLICY: &str = "ValidatingAdmissionPolicy";

/// For a write of the step at `at`.
pub fn reconsider(
    mut examination: Examination,
    object: &Object,
    steps: &mut [Step],
    at: usize,
    around: Surroundings<'_>,
) -> Examination {
    if let Some(refusal) = examination.refusal.take_if(|it| {
        it.is_circumstantial
            && it
                .causes
                .iter()
                .all(|it| is_overtaken(&it.message, object, steps, at, around))
    }) {
        examination.unchecked = Some(Unchecked::Overtaken(
            Vec::from_iter(refusal.causes.iter().map(ToString::to_string)).join("; "),
        ));
    }
    match &examination.unchecked {
        Some(Unchecked::NewNamespace(name)) if !will_exist(name, steps, at, around) => {
            Examination::refused(
                vec![Cause::new(
                    "metadata.namespace",
                    format!("the namespace {name} does not exist, and no addon creates it"),
                )],
                "list it in `spec.namespaces`",
            )
        }
        _ => examination,
    }
}

fn is_overtaken(
    message: &str,
    object: &Object,
    steps: &[Step],
    at: usize,
    around: Surroundings<'_>,
) -> bool {
    let opens = |change: &Change, is_own: bool| {
        let body = |side: &Option<Arc<Value>>| {
            side.as_ref().map(|it| {
                Object::with_id(change.id.clone(), Value::clone(it))
                    .merged(&json!({"metadata": null}))
                    .value
            })
        };
        GATES.iter().any(|(kind, words, is_named)| {
            // Helm applies a policy after the objects of its own chart.
            change.id.kind == *kind
                && message.contains(words)
                && !(is_own && *words == POLICY)
                && (!is_named || message.contains(&change.id.name))
                && (change.id.is_namespace() || body(&change.before) != body(&change.after))
        })
    };
    let has_its_webhook = |step: &Step| {
        let stored = step
            .old_releases()
            .into_iter()
            .flat_map(|it| &it.payload.objects);
        step.new_release().is_some()
            && stored
                .flat_map(AdmissionWebhook::all_of)
                .any(|it| message.contains(&format!("\"{}\"", it.name())))
    };
    let mut upstream = around.order.upstream(at).into_iter().map(|it| &steps[it]);
    // What a move replaces is gone by then, with its ports, hosts and share of a quota.
    (steps[at].kind() == ActionKind::Move && !message.contains(POLICY))
        || (message.contains("exceeded quota") && hook_events(object).any(|it| !it.is_empty()))
        || (message.contains("being terminated")
            && steps[at].terminating.iter().any(ObjectId::is_namespace))
        || around
            .namespaces
            .iter()
            .any(|it| Some(&it.object.id.name) == object.id.namespace.as_ref())
        || steps[at].changes.iter().any(|it| opens(it, true))
        || upstream
            .any(|step| has_its_webhook(step) || step.changes.iter().any(|it| opens(it, false)))
}

/// Where another addon would create the namespace in its own time, this one is told to see to it as well.
fn will_exist(name: &str, steps: &mut [Step], at: usize, around: Surroundings<'_>) -> bool {
    let id = ObjectId::of_namespace(name);
    let creates = |step: &Step| {
        let rendered = step
            .new_release()
            .into_iter()
            .flat_map(|it| it.rendered.all());
        (step.release.namespace == name && step.kind().is_change())
            || rendered
                .chain(step.repairs().map(|it| &it.object))
                .any(|it| it.id == id)
    };
    if creates(&steps[at]) || around.namespaces.iter().any(|it| it.object.id == id) {
        return true;
    } else if steps.iter().any(creates)
        && let Some(new) = steps[at].new_release_mut()
    {
        new.namespaces.insert(name.into());
        return true;
    }
    // An operator or a hook may.
    let has_jobs = steps[at]
        .new_release()
        .is_some_and(|it| it.rendered.hooks.iter().any(Object::runs_to_completion));
    has_jobs
        || around
            .order
            .upstream(at)
            .into_iter()
            .any(|it| steps[it].kind().is_busy())
}
