//! Words for a review, in which what several clusters share stands once.

use std::collections::BTreeSet;

use super::{Row, Table, count};
use crate::engine::SopsChange;
use crate::object::ApiState;
use crate::report::table::{Phrase, Tone};
use crate::report::view::{CompatibilityView, ReviewView};

pub fn comparison(review: &ReviewView, verbose: bool) -> Table {
    let mut table = super::plan::planned(&review.plan, verbose);
    table.warnings.extend(review.warnings.iter().cloned());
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

/// One table for each set of clusters that share some rows. Each table comes with its cluster's name.
pub fn group(blueprint: &str, tables: Vec<(&str, Table)>) -> Vec<Table> {
    // The lines around a change may differ.
    let key = |table: &Table, row: &Row| {
        let lines = table
            .diffs
            .iter()
            .filter(|it| it.addon == row.cells[1].text)
            .flat_map(|it| &it.lines);
        format!(
            "{row:?} {:?}",
            Vec::from_iter(lines.filter(|it| !it.text.starts_with([' ', '@'])))
        )
    };
    let keys = Vec::from_iter(
        tables
            .iter()
            .map(|(_, table)| Vec::from_iter(table.rows.iter().map(|row| key(table, row)))),
    );
    let sharers = |is_shared: &dyn Fn(usize) -> bool| {
        Vec::from_iter((0..tables.len()).filter(|at| is_shared(*at)))
    };
    let mut sections = indexmap::IndexMap::<Vec<usize>, Vec<usize>>::new();
    for (at, own) in keys.iter().enumerate() {
        if own.is_empty() {
            sections
                .entry(sharers(&|other| keys[other].is_empty()))
                .or_default();
        }
        for (row, key) in own.iter().enumerate() {
            let clusters = sharers(&|other| keys[other].contains(key));
            if clusters[0] == at {
                sections.entry(clusters).or_default().push(row);
            }
        }
    }
    sections.sort_by(|a, a_rows, b, b_rows| {
        (a_rows.is_empty(), b.len()).cmp(&(b_rows.is_empty(), a.len()))
    });
    let mut warned = BTreeSet::new();
    Vec::from_iter(sections.into_iter().map(|(clusters, rows)| {
        let first = &tables[clusters[0]].1;
        let rows = Vec::from_iter(rows.into_iter().map(|at| first.rows[at].clone()));
        let is_all = clusters
            .iter()
            .all(|at| keys[*at].len() == rows.len() && tables[*at].1.summary == first.summary);
        let warnings = clusters
            .iter()
            .flat_map(|at| &tables[*at].1.warnings)
            .filter(|it| warned.insert(*it))
            .cloned()
            .collect();
        Table {
            title: super::title(
                blueprint,
                &Vec::from_iter(clusters.iter().map(|at| tables[*at].0)).join(", "),
            ),
            columns: first.columns,
            diffs: first
                .diffs
                .iter()
                .filter(|diff| rows.iter().any(|it| it.cells[1].text == diff.addon))
                .cloned()
                .collect(),
            is_whole: first.is_whole,
            warnings,
            summary: if is_all {
                first.summary.clone()
            } else {
                Tone::Strong.of(format!(
                    "{} on {}",
                    count(rows.len(), "addon"),
                    count(clusters.len(), "cluster")
                ))
            },
            rows,
            ..Table::default()
        }
    }))
}
