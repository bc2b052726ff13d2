//! The order that `dependsOn` asks for.

use std::collections::HashMap;

use crate::yaml::{Diagnostic, Spanned, nearest};

/// An addon's name and the names in its `dependsOn`.
pub type Vertex<'a> = (&'a str, &'a [Spanned<String>]);

/// How many names a message lists.
const MAX_SHOWN: usize = 12;

/// How many faults come with a "did you mean".
const MAX_SUGGESTIONS: usize = 50;

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    /// On the current path, at this depth.
    Open(usize),
    Done,
}

/// Returns the indexes of `addons`, each after its dependencies and otherwise in the given order.
/// Unknown names and cycles are added to `faults`.
pub fn order(addons: &[Vertex], faults: &mut Vec<Diagnostic>) -> Vec<usize> {
    let index: HashMap<&str, usize> = addons.iter().map(|addon| addon.0).zip(0..).collect();
    let mut visits = vec![Visit::New; addons.len()];
    let mut order = Vec::with_capacity(addons.len());
    // A stack of our own, as a chain of dependencies may be thousands long.
    let mut path = Vec::new();
    for start in 0..addons.len() {
        if visits[start] == Visit::New {
            visits[start] = Visit::Open(0);
            path.push((start, addons[start].1.iter()));
        }
        while let Some((current, pending)) = path.last_mut() {
            let Some(dependency) = pending.next() else {
                visits[*current] = Visit::Done;
                order.push(*current);
                path.pop();
                continue;
            };
            let Some(&next) = index.get(dependency.value.as_str()) else {
                // Each suggestion costs a pass over all the names.
                let candidates = if faults.len() < MAX_SUGGESTIONS {
                    addons
                } else {
                    &[]
                };
                let names = candidates.iter().map(|addon| addon.0);
                faults.push(unknown("addon", &dependency.value, names).at(&dependency.span));
                continue;
            };
            match visits[next] {
                Visit::Done => {}
                Visit::New => {
                    visits[next] = Visit::Open(path.len());
                    path.push((next, addons[next].1.iter()));
                }
                Visit::Open(depth) => {
                    let members = path[depth..].iter().map(|step| addons[step.0].0);
                    let mut names: Vec<_> = members.take(MAX_SHOWN).collect();
                    names.extend((path.len() - depth > MAX_SHOWN).then_some("…"));
                    names.push(addons[next].0);
                    let message = format!("`dependsOn` forms a cycle: {}", names.join(" → "));
                    let fault = Diagnostic::new(message).at(&dependency.span);
                    faults.push(fault.hint("remove one of these dependencies"));
                }
            }
        }
    }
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
    use crate::yaml::Span;

    /// Each item is a name and then its dependencies.
    fn ordered(items: &[String]) -> (Vec<&str>, Vec<String>) {
        let spanned = |name: &str| Spanned {
            value: name.to_owned(),
            span: Span::default(),
        };
        let names: Vec<_> = items
            .iter()
            .flat_map(|item| item.split(' ').next())
            .collect();
        let needs: Vec<Vec<_>> = items
            .iter()
            .map(|item| item.split(' ').skip(1).map(spanned).collect())
            .collect();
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
        assert_eq!(
            ordered(&items),
            (vec!["z", "db", "cache", "app", "a"], vec![])
        );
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
