//! Which steps wait for which.

use std::collections::{BTreeMap, HashMap};

use super::addon::Draft;
use super::removal::brings_kind_of;
use super::{Action, NamespaceChange, Step};
use crate::graph::Graph;
use crate::object::Apis;

/// Which addons wait for which, by their places in the plan.
pub struct Order {
    pub graph: Graph,
    /// Why an addon waits for another, where `dependsOn` does not say so.
    inferred: BTreeMap<(usize, usize), String>,
}

impl Order {
    /// Makes an addon wait for an `earlier` one. False if that would make a cycle.
    pub fn infer(&mut self, addon: usize, earlier: usize, why: String) -> bool {
        if self.graph.upstream(addon).contains(&earlier) {
            return true;
        }
        let is_possible = self.graph.order_after(addon, earlier);
        self.inferred
            .extend(is_possible.then_some(((addon, earlier), why)));
        is_possible
    }

    pub fn reason(&self, addon: usize, earlier: usize) -> Option<&str> {
        self.inferred.get(&(addon, earlier)).map(String::as_str)
    }
}

/// The order that `dependsOn` asks for. A dependency that is not selected is not waited for.
pub fn of_addons(drafts: &[Draft<'_>]) -> Order {
    let addons = || drafts.iter().map(|draft| draft.subject.addon);
    let places: HashMap<_, _> = addons().map(|addon| &addon.name).zip(0..).collect();
    let place_of = |name: &String| places.get(name).copied();
    let places_of = |names: &[String]| names.iter().filter_map(place_of).collect();
    Order {
        graph: addons().map(|addon| places_of(&addon.depends_on)).collect(),
        inferred: BTreeMap::new(),
    }
}

/// Also finds the renderings that are not final, since what the chart reads may change before its turn.
pub fn order_addons(
    steps: &mut [Step],
    Order {
        graph: order,
        inferred,
    }: Order,
    namespaces: &[NamespaceChange],
) {
    for ((at, earlier), why) in inferred {
        let earlier = steps[earlier].addon.clone();
        steps[at].inferred_after.insert(earlier, why);
    }
    let busy = Vec::from_iter(steps.iter().map(|step| step.kind().is_busy()));
    for (at, step) in steps.iter_mut().enumerate() {
        step.after = order.before(at).to_vec();
        let is_disturbed = !step.terminating.is_empty()
            || !step.crds_from.is_empty()
            || namespaces
                .iter()
                .any(|it| it.object.id.name == step.release.namespace);
        if let Some(new) = step
            .new_release_mut()
            .filter(|it| it.is_final && it.rendered.chart.traits.reads_cluster())
        {
            new.is_final =
                !is_disturbed && !order.upstream(at).into_iter().any(|earlier| busy[earlier]);
        }
    }
}

/// Labels from different applies can form a cycle, so where rules clash, the earlier one wins.
pub fn order_removals(steps: Vec<Step>, apis: &Apis, purges: bool) -> Vec<Step> {
    let mut order = Graph::from_iter(steps.iter().map(|_| Vec::new()));
    let removed = Vec::from_iter(steps.iter().enumerate().filter_map(
        |(at, step)| match &step.action {
            Action::Remove { old, delete_first } => {
                Some((at, old, purges && !delete_first.is_empty()))
            }
            Action::RollBack { old, .. } => Some((at, old, false)),
            _ => None,
        },
    ));
    // Custom resources go before the addon that brought their CRD.
    for (user, old, _) in &removed {
        let ids = old.payload.objects.iter().map(|it| &it.id);
        let custom = ids.filter(|id| id.is_custom());
        let kinds = BTreeMap::from_iter(custom.map(|id| ((&id.group, &id.kind), id)));
        for (operator, ..) in removed
            .iter()
            .filter(|(_, it, _)| kinds.values().any(|id| brings_kind_of(it, id, apis)))
        {
            order.order_after(*operator, *user);
        }
    }
    // Dependants go first, by the `dependsOn` that each release recorded.
    for (dependant, old, _) in &removed {
        let labels = old.release.owner_labels();
        let needs = labels.map(|it| it.needs).unwrap_or_default();
        let is_needed = |at: usize| needs.contains(&steps[at].addon);
        for (needed, ..) in removed.iter().filter(|(at, ..)| is_needed(*at)) {
            order.order_after(*needed, *dependant);
        }
    }
    // A removal that begins the purge waits for all others that it can, since a failure must stop the purge.
    let (purging, others): (Vec<&_>, Vec<&_>) =
        removed.iter().partition(|(.., begins_purge)| *begins_purge);
    for (earlier, ..) in others.iter().chain(&purging) {
        for (at, ..) in &purging {
            order.order_after(*at, *earlier);
        }
    }
    let sorted = order.sorted(drop);
    let places: HashMap<_, _> = sorted.iter().zip(0..).collect();
    let renumber = |(at, mut step): (usize, Step)| {
        step.after = order.before(at).iter().map(|it| places[it]).collect();
        (places[&at], step)
    };
    let mut steps = Vec::from_iter(steps.into_iter().enumerate().map(renumber));
    steps.sort_by_key(|(place, _)| *place);
    steps.into_iter().map(|(_, step)| step).collect()
}
