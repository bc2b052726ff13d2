//! The status of several clusters, as a grid of addons by clusters.
//!
//! Clusters that are alike share a column. Columns that do not fit go to further grids, which have only the addons
//! that differ from the first column.

use std::cmp::Reverse;

use console::measure_text_width;
use indexmap::{IndexMap, IndexSet};

use super::fleet::set_of;
use super::{KEPT_HINT, Row, Table, count, status, title};
use crate::report::style::{Medium, Phrase, Tone};
use crate::report::view::{ClusterView, Finding, StatusView};
use crate::status::AddonHealth;

/// Off a terminal.
const WIDTH: usize = 120;
const GAP: usize = 2;
/// An addon's row gives this many of its troubles, and names this many clusters for each.
const TROUBLES: usize = 3;

type Statuses<'a> = Vec<(&'a str, &'a [StatusView])>;

struct Column<'a> {
    clusters: Vec<&'a str>,
    /// One for each addon.
    cells: Vec<Phrase>,
}

pub fn tables(all: &[ClusterView]) -> Vec<Table> {
    let (mut statuses, mut keeping, mut unread) = (Statuses::new(), Vec::new(), Vec::new());
    for ClusterView {
        cluster, finding, ..
    } in all
    {
        if let Finding::Status { addons, kept } = finding {
            statuses.push((cluster, addons));
            keeping.extend(kept.first().map(|_| cluster.as_str()));
        } else {
            unread.push(cluster.as_str());
        }
    }
    let addons = Vec::from_iter(IndexSet::<_>::from_iter(
        statuses
            .iter()
            .flat_map(|(_, addons)| *addons)
            .map(|it| it.name.as_str()),
    ));
    let versions = Vec::from_iter(addons.iter().map(|it| versions_of(it, &statuses)));
    let mut columns = Vec::<Column<'_>>::new();
    for (cluster, own) in &statuses {
        let cells = Vec::from_iter(
            addons
                .iter()
                .zip(&versions)
                .map(|(addon, versions)| cell(own.iter().find(|it| it.name == *addon), versions)),
        );
        match columns.iter_mut().find(|it| it.cells == cells) {
            Some(column) => column.clusters.push(cluster),
            None => columns.push(Column {
                clusters: vec![cluster],
                cells,
            }),
        }
    }
    let room = Medium::stdout()
        .width
        .unwrap_or(WIDTH)
        .saturating_sub(GAP + addons.iter().map(|it| it.len()).max().unwrap_or_default());
    if columns.iter().map(Column::width).sum::<usize>() > room {
        columns.sort_by_key(|it| Reverse(it.clusters.len()));
    }
    let mut tables = Vec::new();
    for band in bands(&columns, room) {
        let (is_first, usual) = (tables.is_empty(), &columns[0]);
        let shown = (0..addons.len())
            .filter(|at| is_first || band.iter().any(|it| it.cells[*at] != usual.cells[*at]));
        let row = |at: usize| {
            let facts = if is_first {
                facts(addons[at], &versions[at], &statuses)
            } else {
                Vec::new()
            };
            let cells = [Tone::Strong.of(addons[at])]
                .into_iter()
                .chain(band.iter().map(|it| it.cells[at].clone()))
                .collect();
            Row {
                cells,
                is_urgent: !facts.is_empty(),
                facts,
                ..Row::default()
            }
        };
        // The largest column of a large fleet is simply all the rest.
        let legend = |it: &Column<'_>| match it.clusters.len() {
            ..=1 => None,
            number if number == statuses.len() => None,
            number if number > 12 && number * 2 > statuses.len() => Some(format!(
                "{}: the {number} clusters that no other column has",
                it.heading()
            )),
            _ => Some(format!("{}: {}", it.heading(), it.clusters.join(", "))),
        };
        tables.push(Table {
            title: match is_first {
                true => title(
                    &all[0].blueprint,
                    &set_of(
                        &Vec::from_iter(all.iter().map(|it| &*it.cluster)),
                        all.len(),
                    ),
                ),
                false => format!("More clusters, where they differ from {}", usual.heading()),
            },
            legend: band.iter().filter_map(legend).collect(),
            columns: &["Addon"],
            cluster_columns: band.iter().map(Column::heading).collect(),
            needs_header: true,
            rows: shown.map(row).collect(),
            ..Table::default()
        });
    }
    if let Some(last) = tables.last_mut() {
        let skewed = versions.iter().filter(|it| it.len() > 1).count();
        last.summary = summary(&statuses, unread.len(), skewed);
        last.warnings
            .extend((!unread.is_empty()).then(|| format!("no status of {}", unread.join(", "))));
        last.hints.extend(
            (skewed > 0).then(|| "* marks a version that most clusters do not have".to_owned()),
        );
        last.hints.extend(
            (!keeping.is_empty())
                .then(|| format!("objects are kept on {}; {KEPT_HINT}", some(&keeping))),
        );
        last.hints.extend(
            (last.summary.tone != Tone::Strong)
                .then(|| "--cluster NAME shows one cluster in full, and -v each".to_owned()),
        );
    }
    tables
}

impl Column<'_> {
    fn heading(&self) -> String {
        match self.clusters.len() - 1 {
            0 => self.clusters[0].to_owned(),
            others => format!("{} +{others}", self.clusters[0]),
        }
    }

    fn width(&self) -> usize {
        GAP + self
            .cells
            .iter()
            .map(|it| measure_text_width(&it.text))
            .fold(self.heading().len(), usize::max)
    }
}

/// As many columns as fit, and at least one.
fn bands<'c, 'a>(mut columns: &'c [Column<'a>], room: usize) -> Vec<&'c [Column<'a>]> {
    let mut bands = Vec::new();
    while !columns.is_empty() {
        let used = columns.iter().scan(0, |used, it| {
            *used += it.width();
            Some(*used)
        });
        let (band, rest) = columns.split_at(used.take_while(|it| *it <= room).count().max(1));
        bands.push(band);
        columns = rest;
    }
    bands
}

/// Each with the number of clusters that have it, the most common first.
fn versions_of<'a>(addon: &str, statuses: &Statuses<'a>) -> IndexMap<&'a str, usize> {
    let mut versions = IndexMap::new();
    for status in statuses
        .iter()
        .flat_map(|(_, addons)| *addons)
        .filter(|it| it.name == addon)
    {
        status
            .version
            .iter()
            .for_each(|it| *versions.entry(it.as_str()).or_default() += 1);
    }
    versions.sort_by_cached_key(|_, number| Reverse(*number));
    versions
}

fn cell(status: Option<&StatusView>, versions: &IndexMap<&str, usize>) -> Phrase {
    let Some(status) = status else {
        return Tone::Faint.of("-");
    };
    let is_skewed = status
        .version
        .as_deref()
        .is_some_and(|it| versions.get_index_of(it) != Some(0));
    let (tone, health) = status::health(status.health);
    let marks = [
        (
            status.health != AddonHealth::Healthy,
            tone,
            format!("✗ {health}"),
        ),
        (has_drifted(status), Tone::Warning, "! drift".into()),
        (status.suspended, Tone::Changed, "suspended".into()),
        (status.unwanted.is_some(), Tone::Changed, "unwanted".into()),
    ];
    let marks = Vec::from_iter(marks.into_iter().filter(|(holds, ..)| *holds));
    let tone = marks.first().map_or(
        if is_skewed { Tone::Changed } else { Tone::Good },
        |(_, tone, _)| *tone,
    );
    let version = status
        .version
        .as_ref()
        .map(|it| format!("{it}{}", if is_skewed { "*" } else { "" }));
    let words = Vec::from_iter(
        version
            .into_iter()
            .chain(marks.into_iter().map(|(.., word)| word)),
    );
    tone.of(if words.is_empty() {
        "healthy".into()
    } else {
        words.join(" ")
    })
}

fn has_drifted(status: &StatusView) -> bool {
    status.crds_touched || status.drift.as_ref().is_some_and(|it| !it.is_empty())
}

fn facts(addon: &str, versions: &IndexMap<&str, usize>, statuses: &Statuses<'_>) -> Vec<Phrase> {
    let mut troubles = IndexMap::<_, (Tone, Vec<&str>)>::new();
    for (cluster, addons) in statuses {
        let troubled = addons
            .iter()
            .filter(|it| it.name == addon && (!it.troubles.is_empty() || has_drifted(it)));
        for Phrase { tone, text } in
            troubled.filter_map(|it| status::facts(it, false).into_iter().next())
        {
            troubles
                .entry(text)
                .or_insert((tone, Vec::new()))
                .1
                .push(cluster);
        }
    }
    // With few clusters, the row shows that by itself.
    let spread = Vec::from_iter(
        versions
            .iter()
            .map(|(version, number)| format!("{version} on {number}")),
    );
    let mut facts = Vec::from_iter(
        (versions.len() > 1 && statuses.len() > 6).then(|| Tone::Changed.of(some(&spread))),
    );
    facts.extend(
        troubles
            .iter()
            .take(TROUBLES)
            .map(|(text, (tone, on))| tone.of(format!("{}: {text}", some(on)))),
    );
    facts.extend(
        (troubles.len() > TROUBLES)
            .then(|| Tone::Faint.of(format!("and {} more", troubles.len() - TROUBLES))),
    );
    facts
}

fn some(items: &[impl std::borrow::Borrow<str>]) -> String {
    match items.split_at_checked(TROUBLES) {
        Some((first, rest @ [_, _, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

fn summary(statuses: &Statuses<'_>, unread: usize, skewed: usize) -> Phrase {
    let with = |holds: fn(&StatusView) -> bool| {
        statuses
            .iter()
            .filter(|(_, addons)| addons.iter().any(holds))
            .count()
    };
    let (unhealthy, drifted) = (
        with(|it| it.health != AddonHealth::Healthy),
        with(has_drifted),
    );
    let numbers = [
        (statuses.len() - unhealthy, "healthy"),
        (unhealthy, "not healthy"),
        (unread, "not read"),
        (drifted, "drifted"),
    ];
    let parts = Vec::from_iter(
        numbers
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, word)| format!("{number} {word}")),
    );
    let skew = String::from_iter(
        (skewed > 0).then(|| format!("; {} in several versions", count(skewed, "addon"))),
    );
    let tone = match (unhealthy + unread, drifted) {
        (0, 0) => Tone::Strong,
        (0, _) => Tone::Warning,
        _ => Tone::Alarm,
    };
    tone.of(format!(
        "{}: {}{skew}",
        count(statuses.len() + unread, "cluster"),
        parts.join(", ")
    ))
}
