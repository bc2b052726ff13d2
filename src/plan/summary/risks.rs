//! What a change lets an addon do, or exposes, that it did not before.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::object::{Crd, ObjectId, items, str_of, walk};
use crate::plan::{Change, Effect};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RiskKind {
    Rbac,
    /// A privileged pod, or one that reaches into its node.
    HostAccess,
    Webhook,
    NetworkPolicy,
    PublicService,
    DroppedFields,
}

#[derive(Debug, Clone)]
pub struct Risk {
    pub kind: RiskKind,
    pub id: ObjectId,
    /// What is new, the gravest first.
    pub details: Vec<String>,
}

/// With these, an account can make itself more.
const SENSITIVE: [&str; 9] = [
    "*",
    "secrets",
    "pods/exec",
    "nodes/proxy",
    "serviceaccounts/token",
    "clusterrole",
    "role",
    "mutatingwebhook",
    "validatingwebhook",
];

pub fn of(changes: &[Change]) -> Vec<Risk> {
    let mut risks = Vec::new();
    for Change {
        id, before, after, ..
    } in changes.iter().filter(|it| !Crd::is(&it.id))
    {
        let Some(after) = after else { continue };
        // An object may have been renamed.
        let deleted = changes
            .iter()
            .filter(|it| it.effect == Effect::Deleted && it.id.kind == id.kind && before.is_none());
        let earlier = Vec::from_iter(
            before
                .iter()
                .chain(deleted.flat_map(|it| &it.before))
                .map(|it| &**it),
        );
        let is_role = id.group == "rbac.authorization.k8s.io" && id.kind.ends_with("Role");
        let mut found =
            BTreeMap::from_iter(is_role.then(|| (RiskKind::Rbac, new_rules(&earlier, after))));
        // The role speaks for a binding that comes with it.
        let has_new_role = changes.iter().any(|it| {
            it.effect == Effect::Created
                && after["roleRef"]["kind"] == *it.id.kind
                && after["roleRef"]["name"] == *it.id.name
        });
        let had = BTreeSet::from_iter(earlier.iter().flat_map(|it| exposures(id, it)));
        for (kind, detail) in exposures(id, after)
            .into_iter()
            .filter(|it| !had.contains(it) && !has_new_role)
        {
            found.entry(kind).or_default().push(detail);
        }
        risks.extend(
            found
                .into_iter()
                .filter(|(_, details)| !details.is_empty())
                .map(|(kind, details)| Risk {
                    kind,
                    id: id.clone(),
                    details,
                }),
        );
    }
    // What holds for the whole cluster comes first.
    risks.sort_by_key(|it| (it.kind, it.id.namespace.is_some()));
    risks
}

/// `secrets (get, list)`, for what no earlier rule allowed.
fn new_rules(earlier: &[&Value], role: &Value) -> Vec<String> {
    let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
    for rule in items(&role["rules"]) {
        let resources = items(&rule["apiGroups"]).flat_map(|group| {
            items(&rule["resources"]).map(move |it| (Some(group), "resources", it))
        });
        for (group, key, resource) in
            resources.chain(items(&rule["nonResourceURLs"]).map(|it| (None, "nonResourceURLs", it)))
        {
            let allows = |old: &Value, verb| {
                let lists =
                    |key: &str, word: &Value| items(&old[key]).any(|it| it == word || it == "*");
                let has_names = old["resourceNames"][0].is_null()
                    || (rule["resourceNames"][0].is_string()
                        && items(&rule["resourceNames"]).all(|it| lists("resourceNames", it)));
                group.is_none_or(|it| lists("apiGroups", it))
                    && lists(key, resource)
                    && lists("verbs", verb)
                    && has_names
            };
            let new = items(&rule["verbs"]).filter(|verb| {
                !earlier
                    .iter()
                    .flat_map(|it| items(&it["rules"]))
                    .any(|old| allows(old, verb))
            });
            let (resource, group) = (str_of(resource), group.map_or("", str_of));
            let name = match (resource, rule["resourceNames"][0].is_string()) {
                ("*", _) if group != "*" => format!(
                    "all of {}",
                    if group.is_empty() {
                        "the core group"
                    } else {
                        group
                    }
                ),
                (_, true) => format!("some {resource}"),
                _ => resource.to_owned(),
            };
            let rank = SENSITIVE
                .iter()
                .position(|it| name.starts_with(it))
                .unwrap_or(SENSITIVE.len());
            verbs
                .entry((rank, name))
                .or_default()
                .extend(new.map(str_of));
        }
    }
    verbs.retain(|_, verbs| !verbs.is_empty());
    // These come with their resource as a matter of course.
    let is_implied = |name: &str| {
        let parent = name
            .strip_suffix("/status")
            .or(name.strip_suffix("/finalizers"));
        verbs.keys().any(|(_, it)| Some(&**it) == parent)
    };
    let named = verbs.iter().filter(|((_, name), _)| !is_implied(name));
    named
        .map(|((_, name), verbs)| format!("{name} ({})", in_short(verbs.clone())))
        .collect()
}

fn in_short(mut verbs: BTreeSet<&str>) -> String {
    for (word, set) in [
        ("read", &["get", "list", "watch"][..]),
        ("write", &["create", "update", "patch", "delete"]),
    ] {
        if set.iter().all(|it| verbs.contains(it)) {
            verbs.retain(|it| !set.iter().any(|verb| it.starts_with(verb)));
            verbs.insert(word);
        }
    }
    Vec::from_iter(verbs).join(" ")
}

fn exposures(id: &ObjectId, object: &Value) -> indexmap::IndexSet<(RiskKind, String)> {
    let (mut found, spec) = (Vec::new(), &object["spec"]);
    walk(spec, &mut |place, node| {
        let is_on = |key: &&str| node[key] == true;
        found.extend(
            ["privileged", "hostNetwork", "hostPID", "hostIPC"]
                .into_iter()
                .filter(is_on)
                .map(|it| (RiskKind::HostAccess, it.to_owned())),
        );
        found.extend(
            node["hostPath"]["path"]
                .as_str()
                .map(|it| (RiskKind::HostAccess, format!("hostPath {it}"))),
        );
        found.extend(
            node["hostPort"]
                .as_u64()
                .filter(|it| *it > 0)
                .map(|it| (RiskKind::HostAccess, format!("hostPort {it}"))),
        );
        let added = items(&node["add"])
            .filter(|it| place.as_str().ends_with("/capabilities") && *it != "NET_BIND_SERVICE");
        found.extend(added.map(|it| (RiskKind::HostAccess, format!("capability {}", str_of(it)))));
    });
    found.sort_by_key(|(_, detail)| detail != "privileged");
    match &*id.kind {
        "RoleBinding" | "ClusterRoleBinding" => {
            found.extend(items(&object["subjects"]).map(|it| {
                (
                    RiskKind::Rbac,
                    format!(
                        "{} for {}/{}",
                        str_of(&object["roleRef"]["name"]),
                        str_of(&it["kind"]),
                        str_of(&it["name"])
                    ),
                )
            }))
        }
        "Service" if !id.is_custom() => {
            // Each cloud has an annotation of its own for a load balancer that stays inside.
            let mut annotations = object["metadata"]["annotations"]
                .as_object()
                .into_iter()
                .flatten();
            let is_internal = annotations.any(|(key, value)| {
                (key.contains("internal") && value != "false")
                    || str_of(value).eq_ignore_ascii_case("internal")
            });
            let is_open =
                spec["type"] == "NodePort" || (spec["type"] == "LoadBalancer" && !is_internal);
            found.extend(
                is_open.then(|| (RiskKind::PublicService, str_of(&spec["type"]).to_owned())),
            );
            found.extend(
                items(&spec["externalIPs"])
                    .map(|it| (RiskKind::PublicService, str_of(it).to_owned())),
            );
        }
        kind if kind.ends_with("NetworkPolicy") => {
            let limits = |way: &str| {
                items(&spec["policyTypes"]).any(|it| str_of(it).eq_ignore_ascii_case(way))
                    || !spec[way].is_null()
                    || (way == "ingress" && spec["policyTypes"].is_null())
            };
            found.extend(
                ["ingress", "egress"]
                    .into_iter()
                    .filter(|it| limits(it))
                    .map(|it| (RiskKind::NetworkPolicy, it.to_owned())),
            );
        }
        kind if kind.ends_with("WebhookConfiguration") => {
            found.extend(
                items(&object["webhooks"])
                    .map(|it| (RiskKind::Webhook, str_of(&it["name"]).to_owned())),
            );
        }
        _ => {}
    }
    found.into_iter().collect()
}
