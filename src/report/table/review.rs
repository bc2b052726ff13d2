//! Words for a review.

use super::{Row, Table, count};
use crate::engine::SopsChange;
use crate::object::ApiState;
use crate::report::table::{Phrase, Tone};
use crate::report::view::{CompatibilityView, ReviewView};

pub fn comparison(review: &ReviewView, verbose: bool) -> Table {
    let mut table = super::plan::planned(&review.plan, verbose);

    table.rows.extend(review.sops_files.iter().map(
        |SopsChange {
             file,
             added,
             changed,
             removed,
         }| {
            let keys = [("adds", added), ("changes", changed), ("removes", removed)]
                .into_iter()
                .filter(|(_, keys)| !keys.is_empty());
            Row {
                cells: vec![
                    Tone::Changed.of("~ change"),
                    Tone::Faint.of("(sops)"),
                    Phrase::default(),
                    Phrase::default(),
                ],
                remark: file.clone(),
                facts: keys
                    .map(|(verb, keys)| Tone::Plain.of(format!("{verb} {}", keys.join(", "))))
                    .collect(),
                ..Row::default()
            }
        },
    ));
    table
}

pub fn compatibility(kube_version: &str, addons: &[CompatibilityView], verbose: bool) -> Table {
    let row = |addon: &CompatibilityView| {
        let verdict = match (addon.breaks, &addon.error, addon.objects.is_empty()) {
            (true, ..) => Tone::Alarm.of("✗ breaks"),
            (_, Some(_), _) => Tone::Warning.of("? unknown"),
            (_, _, false) => Tone::Warning.of("! deprecated"),
            _ => Tone::Faint.of("= works"),
        };
        let facts = addon.objects.iter().map(|it| {
            let state = match it.state {
                ApiState::Removed => "is removed in",
                ApiState::NotYetServed => "comes only with",
                ApiState::Deprecated => "is deprecated since",
            };
            let template = String::from_iter(it.template.iter().map(|it| format!(" ({it})")));
            let successor = String::from_iter(it.successor.map(|it| format!("; use {it}")));
            Tone::Plain.of(format!(
                "{}{template}: {} {state} {}{successor}",
                it.name.seen_from(&addon.namespace),
                it.api_version,
                it.since
            ))
        });
        Row {
            cells: vec![
                verdict,
                Tone::Strong.of(&addon.name),
                Tone::Plain.of(&addon.namespace),
            ],
            remark: String::from_iter(addon.error.as_ref().map(|_| {
                if addon.breaks {
                    "does not render"
                } else {
                    "does not render without its cluster"
                }
            })),
            facts: facts.collect(),
            error: addon.error.iter().flat_map(|it| it.phrases()).collect(),
            is_urgent: addon.breaks,
        }
    };
    let summary = match addons.iter().filter(|it| it.breaks).count() {
        0 => Tone::Strong.of(format!("Nothing breaks on Kubernetes {kube_version}")),
        broken => Tone::Alarm.of(format!(
            "{broken} of {} would break on Kubernetes {kube_version}",
            count(addons.len(), "addon")
        )),
    };
    let notable = addons
        .iter()
        .filter(|it| verbose || it.error.is_some() || !it.objects.is_empty());
    Table {
        columns: &["Verdict", "Addon", "Namespace"],
        rows: notable.map(row).collect(),
        summary,
        ..Table::default()
    }
}
