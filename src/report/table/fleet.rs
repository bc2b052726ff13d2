//! Tables for several clusters, in which what they share stands once.

use indexmap::IndexMap;

use super::{Row, Table, count, title};
use crate::report::style::Tone;
use crate::report::view::ClusterView;

/// A title names up to this many clusters.
const NAMED: usize = 6;

/// One table for each set of clusters that share some rows, the largest set first. `all` is the number of clusters.
pub fn group(clusters: &[&ClusterView], all: usize, verbose: bool) -> Vec<Table> {
    let tables = Vec::from_iter(clusters.iter().map(|it| Table::of(it, verbose)));
    // For each row: its place in the first table that has it, and all that have it.
    let mut sharers = IndexMap::<String, (Option<usize>, Vec<usize>)>::new();
    for (at, table) in tables.iter().enumerate() {
        let rows = table
            .rows
            .iter()
            .enumerate()
            .map(|(place, row)| (key(table, row), Some(place)));
        for (key, place) in rows.chain(table.rows.is_empty().then(|| (String::new(), None))) {
            sharers.entry(key).or_insert((place, Vec::new())).1.push(at);
        }
    }
    let mut sections = IndexMap::<Vec<usize>, Vec<usize>>::new();
    for (place, members) in sharers.into_values() {
        sections.entry(members).or_default().extend(place);
    }
    sections.sort_by(|a, a_rows, b, b_rows| {
        (a_rows.is_empty(), b.len()).cmp(&(b_rows.is_empty(), a.len()))
    });
    let mut warned = IndexMap::<&String, Vec<&str>>::new();
    for (table, cluster) in tables.iter().zip(clusters) {
        table
            .warnings
            .iter()
            .for_each(|it| warned.entry(it).or_default().push(&cluster.cluster));
    }
    let section = |(members, places): (Vec<usize>, Vec<usize>)| {
        let (first, names) = (
            &tables[members[0]],
            Vec::from_iter(members.iter().map(|at| &*clusters[*at].cluster)),
        );
        let rows = Vec::from_iter(places.into_iter().map(|at| first.rows[at].clone()));
        let is_all_they_have = members
            .iter()
            .all(|at| tables[*at].rows.len() == rows.len() && tables[*at].summary == first.summary);
        let own_warnings = warned.extract_if(.., |_, on| on.iter().any(|it| names.contains(it)));
        Table {
            title: title(&clusters[0].blueprint, &set_of(&names, all)),
            context: first.context.clone().filter(|_| names.len() == 1),
            legend: Vec::from_iter(
                (names.len() > NAMED && names.len() < all).then(|| names.join(", ")),
            ),
            columns: first.columns,
            diffs: first
                .diffs
                .iter()
                .filter(|diff| rows.iter().any(|it| it.cells[1].text == diff.addon))
                .cloned()
                .collect(),
            is_whole: first.is_whole,
            warnings: own_warnings
                .map(|(it, on)| {
                    if on == names {
                        it.clone()
                    } else {
                        format!("{it} (on {})", set_of(&on, all))
                    }
                })
                .collect(),
            summary: match is_all_they_have {
                true => first.summary.clone(),
                false if rows.is_empty() => Tone::Strong.of("No changes"),
                false => Tone::Strong.of(format!(
                    "{} on {}",
                    count(rows.len(), "addon"),
                    count(names.len(), "cluster")
                )),
            },
            rows,
            ..Table::default()
        }
    };
    sections.into_iter().map(section).collect()
}

/// Equal for rows that say the same. The lines around a change may differ.
fn key(table: &Table, row: &Row) -> String {
    let lines = table
        .diffs
        .iter()
        .filter(|it| it.addon == row.cells[1].text)
        .flat_map(|it| &it.lines);
    format!(
        "{row:?} {:?}",
        Vec::from_iter(lines.filter(|it| !it.text.starts_with([' ', '@'])))
    )
}

pub fn set_of(names: &[&str], all: usize) -> String {
    match names.len() {
        ..=NAMED => names.join(", "),
        number if number == all => format!("all {all} clusters"),
        number => count(number, "cluster"),
    }
}

/// How many clusters have changes, and the id of each one's plan.
pub fn overview(clusters: &[ClusterView]) -> Option<Table> {
    let plans = Vec::from_iter(
        clusters
            .iter()
            .filter_map(|it| Some((it, it.finding.plan()?))),
    );
    let changing = plans.iter().filter(|(_, plan)| plan.has_changes).count();
    let mut summary = format!(
        "{} planned, {changing} with changes",
        count(plans.len(), "cluster")
    );
    if plans.len() < clusters.len() {
        summary += &format!("; {} could not be planned", clusters.len() - plans.len());
    }
    Some(Table {
        title: plans.first()?.0.blueprint.clone(),
        summary: if plans.len() < clusters.len() {
            Tone::Alarm
        } else {
            Tone::Strong
        }
        .of(summary),
        plan_ids: plans
            .iter()
            .filter_map(|(it, plan)| Some((plan.plan_id.clone()?, Some(it.cluster.clone()))))
            .collect(),
        ..Table::default()
    })
}
