//! Words for an addon's objects: how many change, which leave, and how they have drifted.

use std::collections::BTreeMap;

use serde_json::Value;

use super::count;
use crate::report::diff::excerpt;
use crate::report::sanitize::printable;
use crate::report::style::{Phrase, Tone};
use crate::report::view::{ChangeView, DriftView, EffectView, RoleView, StepView};

/// Unless all is asked for, a drifted value is cut off at this width.
const VALUE_WIDTH: usize = 80;
/// Unless all is asked for, this many drifted fields of one object are named.
const NAMED_FIELDS: usize = 10;

/// Unless all is asked for, more unchecked objects than this are only counted.
const NAMED_OBJECTS: usize = 3;

/// `2 objects, 1 CRD`: what is written or deleted.
pub fn counts(changes: &[ChangeView]) -> String {
    let acts =
        |change: &&ChangeView| !matches!(change.effect, EffectView::Keep | EffectView::Leave);
    let nouns = [
        (RoleView::Object, "object"),
        (RoleView::Crd, "CRD"),
        (RoleView::Hook, "hook"),
    ];
    let counts = nouns.into_iter().filter_map(|(role, noun)| {
        let number = changes
            .iter()
            .filter(acts)
            .filter(|it| it.role == role)
            .count();
        (number > 0).then(|| count(number, noun))
    });
    Vec::from_iter(counts).join(", ")
}

/// Names the objects that are recreated, and those that are taken over.
pub fn arrivals(step: &StepView) -> Vec<Phrase> {
    let [recreates, takes] = if step.outcome.is_some() {
        ["recreated", "took"]
    } else {
        ["recreates", "takes"]
    };
    let name = |it: &ChangeView| it.name.seen_from(&step.namespace);
    let recreated = step.changes.iter().filter_map(|it| {
        Some(Tone::Warning.of(format!("{recreates} {}: {}", name(it), it.why.as_ref()?)))
    });
    let adopted = step
        .changes
        .iter()
        .filter(|it| it.effect == EffectView::Adopt && !step.takes_back.contains(&it.name));
    let adopted = Vec::from_iter(adopted.map(name)).join(", ");
    recreated
        .chain((!adopted.is_empty()).then(|| Tone::Guide.of(format!("{takes} over {adopted}"))))
        .collect()
}

/// What a plan has inferred about the order, and what it could not check.
pub fn prospects(step: &StepView, verbose: bool) -> Vec<Phrase> {
    let crds = (!step.crds_from.is_empty())
        .then(|| format!("after the CRDs of {}", step.crds_from.join(", ")));
    let order = step
        .inferred_after
        .iter()
        .map(|(addon, why)| format!("after {addon}: {why}"));
    let unchecked = step.unchecked.iter().map(|it| {
        let objects = match it.objects.len() {
            number if number > NAMED_OBJECTS && !verbose => count(number, "object"),
            _ => {
                Vec::from_iter(it.objects.iter().map(|it| it.seen_from(&step.namespace))).join(", ")
            }
        };
        format!("{objects} not checked in full: {}", it.why)
    });
    crds.into_iter()
        .chain(order)
        .map(|it| Tone::Guide.of(it))
        .chain(unchecked.map(|it| Tone::Faint.of(it)))
        .collect()
}

/// Names every object that leaves the release, by what becomes of it.
pub fn departures(step: &StepView) -> Vec<Phrase> {
    let effects = [
        (EffectView::Purge, Tone::Alarm, "purges", "purged"),
        (EffectView::Delete, Tone::Bad, "deletes", "deleted"),
        (EffectView::Keep, Tone::Guide, "keeps", "kept"),
        (EffectView::Leave, Tone::Guide, "leaves", "left"),
    ];
    let mut facts = Vec::new();
    for (effect, tone, present, past) in effects {
        let mut by_heir = BTreeMap::<_, Vec<_>>::new();
        let changes = step.changes.iter();
        for change in changes.filter(|it| it.effect == effect && it.role != RoleView::Hook) {
            let names = by_heir.entry(&change.left_to).or_default();
            names.push(change.name.seen_from(&step.namespace));
        }
        let verb = if step.outcome.is_some() {
            past
        } else {
            present
        };
        facts.extend(by_heir.into_iter().map(|(heir, names)| {
            let heir = heir.as_ref().map(|release| format!(" to {release}"));
            tone.of(format!(
                "{verb} {}{}",
                names.join(", "),
                heir.unwrap_or_default()
            ))
        }));
    }
    if !step.takes_back.is_empty() {
        let verb = if step.outcome.is_some() {
            "took"
        } else {
            "takes"
        };
        let names = Vec::from_iter(
            step.takes_back
                .iter()
                .map(|it| it.seen_from(&step.namespace)),
        );
        facts.push(Tone::Guide.of(format!("{verb} back {}", names.join(", "))));
    }
    facts
}

/// How drift is told.
#[derive(Clone, Copy)]
pub struct DriftWording<'a> {
    /// The addon's namespace.
    pub home: &'a str,
    pub is_repaired: bool,
    pub verbose: bool,
}

impl DriftWording<'_> {
    /// A line for each field.
    pub fn tell(self, drift: &[DriftView]) -> Vec<Phrase> {
        let is = if self.is_repaired { "was" } else { "is" };
        let most = if self.verbose {
            usize::MAX
        } else {
            NAMED_FIELDS
        };
        let mut lines = Vec::new();
        for object in drift {
            let name = object.name.seen_from(self.home);
            if object.missing {
                let state = if object.terminating {
                    "being deleted"
                } else {
                    "missing"
                };
                lines.push(format!("{name} {is} {state}"));
            }
            lines.extend(object.fields.iter().take(most).map(|field| {
                let live = field
                    .live
                    .as_ref()
                    .map(|live| self.value(live, &field.wanted));
                let (live, wanted) = (
                    live.as_deref().unwrap_or("unset"),
                    self.value(&field.wanted, field.live.as_ref().unwrap_or(&Value::Null)),
                );
                let when = String::from_iter(field.time.iter().map(|it| format!(" at {it}")));
                let who = String::from_iter(
                    field
                        .manager
                        .iter()
                        .map(|it| format!(" (set by {it}{when})")),
                );
                format!("{name}: {} {is} {live}, not {wanted}{who}", field.path)
            }));
            if object.fields.len() > most {
                let more = count(object.fields.len() - most, "more field");
                lines.push(format!("{name}: {more} (-v shows them)"));
            }
        }
        Vec::from_iter(lines.into_iter().map(|line| Tone::Warning.of(line)))
    }

    /// A long one is shown from the item, or the word, at which it parts from the `other`.
    fn value(self, value: &Value, other: &Value) -> String {
        let width = if self.verbose {
            usize::MAX
        } else {
            VALUE_WIDTH
        };
        printable(&excerpt(&value.to_string(), &other.to_string(), width))
    }
}
