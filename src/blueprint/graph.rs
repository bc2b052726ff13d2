//! The order that `dependsOn` asks for.

use std::collections::HashMap;

use crate::error::{Diagnostic, nearest};
use crate::graph::Graph;
use crate::yaml::Spanned;

/// An addon's name and the names in its `dependsOn`.
pub type Vertex<'a> = (&'a str, &'a [Spanned<String>]);

const MAX_SHOWN: usize = 12;

const MAX_SUGGESTIONS: usize = 50;

/// Returns the indexes of `addons`, each after its dependencies and otherwise in the given order.
/// Unknown names and cycles are added to `faults`.
pub fn order(addons: &[Vertex], faults: &mut Vec<Diagnostic>) -> Vec<usize> {
    let index: HashMap<&str, usize> = addons.iter().map(|addon| addon.0).zip(0..).collect();
    let mut unknowns = Vec::new();
    let mut known = |dependency: &Spanned<String>| {
        let found = index.get(dependency.value.as_str()).copied();
        if found.is_none() {
            // Each suggestion costs a pass over all the names.
            let has_room = unknowns.len() < MAX_SUGGESTIONS;
            let candidates = if has_room { addons } else { &[] };
            let fault = unknown("addon", &dependency.value, candidates.iter().map(|it| it.0));
            unknowns.push(fault.at(&dependency.span));
        }
        found
    };
    let dependencies = addons.iter().map(|(_, names)| names);
    let graph = Graph::from_iter(dependencies.map(|it| it.iter().filter_map(&mut known).collect()));
    let order = graph.sorted(|members| {
        let mut names = Vec::from_iter(members.iter().take(MAX_SHOWN).map(|at| addons[*at].0));
        names.extend((members.len() > MAX_SHOWN).then_some("…"));
        names.push(names[0]);
        let (_, needs) = addons[members[members.len() - 1]];
        let closing = needs.iter().filter(|it| it.value == names[0]);
        let fault = Diagnostic::new(format!("`dependsOn` forms a cycle: {}", names.join(" → ")));
        let fault = closing.fold(fault, |fault, it| fault.or_at(&it.span));
        faults.push(fault.hint("remove one of these dependencies"));
    });
    faults.extend(unknowns);
    order
}

/// The error for a name that the blueprint does not have, with the nearest one that it does.
pub fn unknown<'a>(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Diagnostic {
    let fault = Diagnostic::new(format!("the blueprint has no {what} named `{name}`"));
    if nearest(name, known.clone()).is_some() {
        return fault.suggest(name, known);
    }
    let known: Vec<_> = known.take(MAX_SHOWN + 1).collect();
    match known.len() {
        1..=MAX_SHOWN => fault.hint(format!("it has: {}", known.join(", "))),
        _ => fault,
    }
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::error::Span;

    /// Each item is a name and then its dependencies.
    fn ordered(items: &[String]) -> (Vec<&str>, Vec<String>) {
        let spanned = |name: &str| Spanned {
            value: name.to_owned(),
            span: Span::default(),
        };
        let words = || items.iter().map(|item| item.split(' '));
        let names: Vec<_> = words().flat_map(|mut it| it.next()).collect();
        let needs = Vec::from_iter(words().map(|it| Vec::from_iter(it.skip(1).map(spanned))));
        let vertices: Vec<Vertex> = (0..items.len())
            .map(|at| (names[at], &*needs[at]))
            .collect();
        let mut faults = Vec::new();
        let order = order(&vertices, &mut faults);
        let faults = faults.iter().map(ToString::to_string).collect();
        (order.into_iter().map(|at| names[at]).collect(), faults)
    }

    #[test]
    fn dependencies_come_first_and_the_rest_keep_their_order() {
        let items = ["z", "app db cache", "cache", "db", "a"].map(String::from);
        let expected = vec!["z", "db", "cache", "app", "a"];
        assert_eq!(ordered(&items), (expected, vec![]));
    }

    #[test]
    fn every_cycle_and_unknown_name_is_reported() {
        let items = ["in a", "a b", "b a", "own own", "typo ingres", "ingress"].map(String::from);
        let (order, faults) = ordered(&items);
        assert_eq!((order.len(), faults.len()), (6, 3));
        assert!(faults[0].contains("cycle: a → b → a"), "{faults:?}");
        assert!(faults[1].contains("cycle: own → own"), "{faults:?}");
        assert!(faults[2].contains("did you mean `ingress`?"), "{faults:?}");
    }

    #[test]
    fn a_long_chain_needs_no_deep_stack() {
        let mut items: Vec<_> = (0..30_000).map(|at| format!("a{at} a{}", at + 1)).collect();
        items.push("a30000".to_owned());
        let (order, faults) = ordered(&items);
        assert_eq!((order[0], order[30_000], faults.len()), ("a30000", "a0", 0));
    }
}
