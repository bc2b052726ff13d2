//! Which live values are left as they are, although the manifest has others.

use json_patch::jsonptr::Pointer;
use serde_json::Value;

use super::live_diff::is_hollow;
use super::managed_fields::is_as_written;
use super::{Crd, Difference, Object, ObjectId, is_claim, quantity, set_at};

pub const REPLICAS: &Pointer = Pointer::from_static("/spec/replicas");
/// The groups and kinds that have a `scaleTargetRef`.
pub const AUTOSCALERS: [(&str, &str); 2] = [
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("keda.sh", "ScaledObject"),
];

/// Why a field keeps its live value.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exemption {
    /// By `ignoreDrift`.
    Ignored,
    /// A CA bundle, or the rules of an aggregated role.
    Injected,
    /// The manifest ships it empty.
    Filled,
    /// The size of a claim.
    Grown,
    Autoscaled,
    /// With its field manager.
    Controller(String),
    /// It has been so since Helm wrote it: an admission webhook did that, or the server.
    Admission,
}

impl Exemption {
    /// All but `Autoscaled`, which takes a look at other objects.
    pub fn of(
        object: &Object,
        live: &Value,
        difference: &Difference,
        ignored: &[&Pointer],
    ) -> Option<Self> {
        let Difference {
            place,
            wanted,
            writer,
            ..
        } = difference;
        let (path, found) = (place.as_str(), difference.live.as_ref());
        // Without its autoscaler, a workload goes back to the chart's replicas.
        let is_autoscalers = |manager: &str| {
            place == REPLICAS
                && (manager == "kube-controller-manager" || manager.starts_with("keda"))
        };
        let controller = writer
            .as_ref()
            .filter(|it| it.is_controller() && !is_autoscalers(&it.manager));
        // Stored objects depend on a CRD's schema, whoever replaced it.
        let controller =
            controller.filter(|_| !(Crd::is(&object.id) && path.starts_with("/spec/versions")));
        Some(if ignored.iter().any(|outer| place.starts_with(outer)) {
            Self::Ignored
        } else if (wanted == "" || is_hollow(wanted)) && found.is_some() && difference.is_foreign()
        {
            Self::Filled
        } else if (path.ends_with("/caBundle") && !path.starts_with("/data/"))
            || (path.starts_with("/rules") && object.value["aggregationRule"].is_object())
        {
            Self::Injected
        } else if is_claim(&object.id)
            && path == "/spec/resources/requests/storage"
            && found.is_some_and(|it| quantity::exceeds(it, wanted))
        {
            Self::Grown
        } else if let Some(controller) = controller {
            Self::Controller(controller.manager.clone())
        } else if is_as_written(live, difference) && !object.is_secret() {
            // Whoever applies a Secret's `stringData` does not become the manager of its `data`.
            Self::Admission
        } else {
            return None;
        })
    }
}

/// Whose values must give way to the manifest's, besides a person's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strictness {
    Lenient,
    /// Helm has just updated the object, so what looks like a webhook's doing may be Helm's omission.
    AfterUpdate,
    /// Also controllers'.
    Enforcing,
}

impl Strictness {
    pub fn allows(self, exemption: &Exemption) -> bool {
        match exemption {
            Exemption::Admission => self == Self::Lenient,
            Exemption::Controller(_) => self != Self::Enforcing,
            _ => true,
        }
    }
}

/// A line for each object and exemption: `ConfigMap/policy: data.mode is left to mode-controller`.
pub fn exemption_notes(id: &ObjectId, exempt: &[(Exemption, Difference)]) -> Vec<String> {
    let mut fields = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (
        exemption,
        Difference {
            field,
            wanted,
            live,
            ..
        },
    ) in exempt
    {
        // What the server drops or fills in is no news.
        if *exemption != Exemption::Admission || !(live.is_none() || wanted == "" || wanted == 0) {
            fields.entry(exemption).or_default().push(field.as_str());
        }
    }
    let note = |(exemption, fields): (&Exemption, Vec<&str>)| {
        let how = match exemption {
            Exemption::Ignored => "left as set, by `ignoreDrift`",
            Exemption::Injected | Exemption::Filled => "left as filled in",
            Exemption::Grown => "left as grown",
            Exemption::Autoscaled => "left to its autoscaler",
            Exemption::Controller(manager) => &format!("left to {manager}"),
            Exemption::Admission => "left as an admission webhook set it",
        };
        let verb = if fields.len() == 1 { "is" } else { "are" };
        format!("{id}: {} {verb} {how}", fields.join(", "))
    };
    fields.into_iter().map(note).collect()
}

impl Object {
    /// Takes on the live values of these differences from it. Leaving a field out would reset it.
    pub fn take_live_values<'a>(&mut self, differences: impl IntoIterator<Item = &'a Difference>) {
        let mut differences = Vec::from_iter(differences);
        // Removing an item moves those after it.
        differences.sort_by_key(|it| {
            (
                it.live.is_none(),
                std::cmp::Reverse((it.place.len(), &it.place)),
            )
        });
        for Difference { place, live, .. } in differences {
            set_at(self.value_mut(), place, live.clone());
        }
    }

    /// Whether it is an autoscaler of that workload.
    pub fn scales(&self, workload: &ObjectId) -> bool {
        let target = &self.value["spec"]["scaleTargetRef"];
        AUTOSCALERS.iter().any(|(group, kind)| self.is(group, kind))
            && self.id.namespace == workload.namespace
            && target["name"] == *workload.name
            && target["kind"].as_str().unwrap_or("Deployment") == workload.kind
    }
}
