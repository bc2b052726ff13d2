//! Which writes an admission webhook is called for.

use serde_json::Value;

use super::{Object, Resource, str_of};

/// One item of a webhook configuration.
#[derive(Debug, Clone, Copy)]
pub struct AdmissionWebhook<'a>(&'a Value);

impl<'a> AdmissionWebhook<'a> {
    /// None unless the object is a webhook configuration.
    pub fn all_of(object: &'a Object) -> impl Iterator<Item = Self> {
        let has_any = object.id.group == "admissionregistration.k8s.io";
        object.value["webhooks"]
            .as_array()
            .filter(|_| has_any)
            .into_iter()
            .flatten()
            .map(Self)
    }

    pub fn name(self) -> &'a str {
        str_of(&self.0["name"])
    }

    /// Whether a write fails while its server does not answer.
    pub fn is_required(self) -> bool {
        self.0["failurePolicy"] != "Ignore"
    }

    /// Whether it has conditions in CEL, so that it may be called less often than its rules say.
    pub fn has_conditions(self) -> bool {
        self.0["matchConditions"][0].is_object()
    }

    /// `operation` is `CREATE` or `UPDATE`. `namespace_labels` is `None` for an object that is in no namespace.
    pub fn matches(
        self,
        operation: &str,
        resource: &Resource,
        object: &Object,
        namespace_labels: Option<&Value>,
    ) -> bool {
        let lists = |list: &Value, word: &str| {
            list.as_array()
                .is_some_and(|all| all.iter().any(|it| it == word || it == "*" || it == "*/*"))
        };
        let other_scope = if resource.namespaced {
            "Cluster"
        } else {
            "Namespaced"
        };
        let is_for_it = |rule: &Value| {
            lists(&rule["operations"], operation)
                && lists(&rule["apiGroups"], &resource.group)
                && lists(&rule["resources"], &resource.plural)
                && rule["scope"] != other_scope
        };
        let labels = &object.value["metadata"]["labels"];
        // No webhook is called for a webhook configuration.
        AdmissionWebhook::all_of(object).next().is_none()
            && self.0["rules"]
                .as_array()
                .is_some_and(|rules| rules.iter().any(is_for_it))
            && selects(&self.0["objectSelector"], labels)
            && namespace_labels.is_none_or(|labels| selects(&self.0["namespaceSelector"], labels))
    }
}

/// For a selector as objects have it, with `matchLabels` and `matchExpressions`.
pub fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let label = labels.get(str_of(&expression["key"]));
        let is_listed = expression["values"]
            .as_array()
            .zip(label)
            .is_some_and(|(values, label)| values.contains(label));
        match str_of(&expression["operator"]) {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => label.is_some(),
            _ => label.is_none(),
        }
    };
    selector["matchLabels"]
        .as_object()
        .into_iter()
        .flatten()
        .all(|(key, value)| labels[key] == *value)
        && selector["matchExpressions"]
            .as_array()
            .into_iter()
            .flatten()
            .all(holds)
}
