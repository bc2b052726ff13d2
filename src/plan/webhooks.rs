//! An addon waits for another whose webhook the server would call for one of its objects.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::crds::ComingCrd;
use super::ordering::Order;
use super::{ActionKind, Facts, NamespaceChange, Step};
use crate::error::Diagnostic;
use crate::object::{AdmissionWebhook, Api, Apis, Crd, Object, Read, Resource};

struct WebhookWait {
    user: usize,
    provider: usize,
    why: String,
    /// The object is of the provider's own kind, so it cannot simply go before the webhook is there.
    is_essential: bool,
    /// The webhook runs already, or may not be called at all.
    is_optional: bool,
}

/// Returns a fault for each cycle.
pub fn order(
    facts: &Facts<'_>,
    steps: &[Step],
    crds: &[ComingCrd],
    namespaces: &[NamespaceChange],
    order: &mut Order,
) -> Result<Vec<Diagnostic>> {
    let mut waits = admission_waits(facts, steps, crds, namespaces)?;
    waits.extend(conversion_waits(steps, crds));
    let (essential, others): (Vec<_>, Vec<_>) = waits.into_iter().partition(|it| it.is_essential);
    let mut faults = Vec::new();
    for waits in [essential, others] {
        let before = order.graph.clone();
        for WebhookWait {
            user,
            provider,
            why,
            is_essential,
            is_optional,
        } in waits
        {
            let goes_first = || !is_essential && before.upstream(provider).contains(&user);
            if !order.infer(user, provider, why.clone()) && !is_optional && !goes_first() {
                faults.push(cycle(steps, order, user, provider, &why));
            }
        }
    }
    Ok(faults)
}

fn cycle(steps: &[Step], order: &Order, user: usize, provider: usize, why: &str) -> Diagnostic {
    let cycle = order.graph.cycle_through(user, provider);
    let line = |(&at, &earlier): (&usize, &usize)| {
        let why = if at == user {
            why
        } else {
            order.reason(at, earlier).unwrap_or("`dependsOn` says so")
        };
        format!(
            "\n  `{}` waits for `{}`: {why}",
            steps[at].addon, steps[earlier].addon
        )
    };
    let lines = String::from_iter(cycle.iter().zip(cycle.iter().cycle().skip(1)).map(line));
    Diagnostic::new(format!("these addons wait for each other in a cycle:{lines}"))
        .hint("say with `dependsOn` which goes first, or move the objects that need a webhook to an addon of their own")
}

fn admission_waits(
    facts: &Facts<'_>,
    steps: &[Step],
    crds: &[ComingCrd],
    namespaces: &[NamespaceChange],
) -> Result<Vec<WebhookWait>> {
    let mut webhooks = Vec::new();
    for (provider, step) in steps
        .iter()
        .enumerate()
        .filter(|(_, it)| it.kind().is_busy())
    {
        let stored = step
            .old_releases()
            .into_iter()
            .flat_map(|it| &it.payload.objects)
            .filter(|_| step.new_release().is_none());
        let own = step
            .new_objects()
            .iter()
            .chain(stored)
            .flat_map(AdmissionWebhook::all_of);
        webhooks.extend(own.filter(|it| it.is_required()).map(|it| (provider, it)));
    }
    if webhooks.is_empty() {
        return Ok(Vec::new());
    }
    let apis = Apis::clone(&facts.apis).with(crds.iter().flat_map(|it| Api::added_by(&it.object)));
    let mut waits = Vec::new();
    for (user, step) in steps.iter().enumerate() {
        let hooks = step.running_hooks(&apis);
        for object in step.new_objects().iter().chain(&hooks) {
            let Some(resource) = apis.preferred(&object.id.group, &object.id.kind) else {
                continue;
            };
            let labels = namespace_labels(facts, object, resource, namespaces)?;
            let is_stored = step
                .old_releases()
                .iter()
                .any(|old| old.payload.objects.iter().any(|it| it.id == object.id));
            let operation = if is_stored { "UPDATE" } else { "CREATE" };
            for &(provider, webhook) in webhooks.iter().filter(|(provider, _)| *provider != user) {
                if webhook.matches(operation, resource, object, labels.as_ref()) {
                    let is_its_kind =
                        |it: &ComingCrd| it.provider == provider && it.defines(&object.id);
                    waits.push(WebhookWait {
                        user,
                        provider,
                        why: format!("its webhook {} checks {}", webhook.name(), object.id),
                        is_essential: crds.iter().any(is_its_kind),
                        is_optional: steps[provider].kind() != ActionKind::Install
                            || webhook.has_conditions(),
                    });
                }
            }
        }
    }
    let mut seen = BTreeSet::new();
    waits.retain(|it| seen.insert((it.user, it.provider, it.is_essential, it.is_optional)));
    Ok(waits)
}

/// As they will be when the object is written.
fn namespace_labels(
    facts: &Facts<'_>,
    object: &Object,
    resource: &Resource,
    changes: &[NamespaceChange],
) -> Result<Option<Value>> {
    let (name, mut labels) = match object
        .id
        .namespace
        .as_deref()
        .filter(|_| resource.namespaced)
    {
        Some(name) => match facts.namespace(name)? {
            Read::Present(live) => (name, live.value["metadata"]["labels"].clone()),
            _ => (name, Value::Null),
        },
        None if object.id.is_namespace() => {
            (&*object.id.name, object.value["metadata"]["labels"].clone())
        }
        None => return Ok(None),
    };
    for change in changes.iter().filter(|it| it.object.id.name == name) {
        json_patch::merge(&mut labels, &change.object.value["metadata"]["labels"]);
    }
    json_patch::merge(&mut labels, &json!({"kubernetes.io/metadata.name": name}));
    Ok(Some(labels))
}

/// An object in another version than the stored one is converted on its way in.
fn conversion_waits(steps: &[Step], crds: &[ComingCrd]) -> Vec<WebhookWait> {
    let mut waits = Vec::new();
    for crd @ ComingCrd {
        provider,
        object,
        is_new,
    } in crds
    {
        let stored = Crd(&object.value)
            .stored_kind()
            .filter(|_| object.value["spec"]["conversion"]["strategy"] == "Webhook");
        let is_converted = |it: &&Object| {
            crd.defines(&it.id)
                && stored
                    .as_ref()
                    .is_some_and(|stored| stored.api_version != it.api_version())
        };
        for (user, step) in steps
            .iter()
            .enumerate()
            .filter(|(user, _)| user != provider)
        {
            waits.extend(
                step.new_objects()
                    .iter()
                    .find(is_converted)
                    .map(|it| WebhookWait {
                        user,
                        provider: *provider,
                        why: format!("its webhook converts {}", it.id),
                        is_essential: true,
                        is_optional: !is_new,
                    }),
            );
        }
    }
    waits
}
