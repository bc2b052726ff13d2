//! Puts a view into words, once for both text and Markdown.

mod diffs;
mod fleet;
mod grid;
mod history;
mod objects;
mod plan;
mod review;
mod status;
mod summary;
mod wording;

use std::mem::discriminant;

pub use diffs::{ObjectDiff, keep_within};
use indexmap::IndexMap;
pub use wording::Wording;

use super::ErrorText;
use super::style::{Phrase, Tone};
use super::view::{ClusterView, Finding};
use crate::blueprint::UNNAMED_CLUSTER;

const KEPT_HINT: &str =
    "what is kept stays until an install takes it back, or `bctl purge ADDON` deletes it";

#[derive(Debug, Default)]
pub struct Table {
    pub title: String,
    pub context: Option<String>,
    /// Lines that say which clusters a title or a column stands for.
    pub legend: Vec<String>,
    pub columns: &'static [&'static str],
    /// More columns, which are named after clusters.
    pub cluster_columns: Vec<String>,
    /// Whether the cells would be unclear without the columns' names.
    pub needs_header: bool,
    /// The column to leave out on a terminal that is too narrow for them all.
    pub spare_column: Option<usize>,
    pub rows: Vec<Row>,
    /// The most important first.
    pub diffs: Vec<ObjectDiff>,
    /// Whether all was asked for, so that no diff is cut unless it must be.
    pub is_whole: bool,
    pub warnings: Vec<String>,
    pub summary: Phrase,
    pub error: Option<ErrorText>,
    /// Where there are several, each has its cluster.
    pub plan_ids: Vec<(String, Option<String>)>,
    pub run_id: Option<String>,
    /// What to do next.
    pub hints: Vec<String>,
}

#[derive(Debug, Default, Clone)]
pub struct Row {
    /// One for each column.
    pub cells: Vec<Phrase>,
    /// The gist, in a few words.
    pub remark: String,
    /// Each gets a line of its own.
    pub facts: Vec<Phrase>,
    pub error: Vec<Phrase>,
    /// It failed or destroys something, so it is the last to be left out.
    pub is_urgent: bool,
}

impl Table {
    /// `verbose` also lists the addons of which there is nothing to say.
    pub fn of(cluster: &ClusterView, verbose: bool) -> Self {
        let table = match &cluster.finding {
            Finding::Plan(plan) => plan::planned(plan, verbose),
            Finding::Apply(plan) => plan::applied(plan, verbose),
            Finding::Review(it) => review::comparison(it, verbose),
            Finding::KubeVersion {
                kube_version,
                addons,
            } => review::compatibility(kube_version, addons, verbose),
            Finding::Status { addons, kept } => status::table(addons, kept, verbose),
            Finding::History { runs } => history::table(runs, verbose),
            Finding::Error { error } => Self {
                summary: Tone::Alarm.of("Failed"),
                error: Some(error.clone()),
                ..Self::default()
            },
            Finding::NotReached => Self {
                summary: Tone::Warning.of("Not reached, because the run stopped earlier"),
                ..Self::default()
            },
        };
        Self {
            title: title(&cluster.blueprint, &cluster.cluster),
            context: cluster.context.clone(),
            ..table
        }
    }

    /// Those of one cluster. After a failed atomic run, the way back has its own.
    pub fn with_undo(cluster: &ClusterView, verbose: bool) -> Vec<Self> {
        let table = Self::of(cluster, verbose);
        let undo = match &cluster.finding {
            Finding::Apply(plan) => plan.undo.as_ref().map(|it| Self {
                title: format!("{}, going back", table.title),
                ..plan::applied(it, verbose)
            }),
            _ => None,
        };
        [table].into_iter().chain(undo).collect()
    }

    /// What several clusters share stands once, after all that is one cluster's own.
    pub fn of_all(clusters: &[ClusterView], all: usize, verbose: bool) -> Vec<Self> {
        let has_grid = !verbose
            && clusters
                .iter()
                .any(|it| matches!(it.finding, Finding::Status { .. }));
        let (mut tables, mut alike) = (Vec::new(), IndexMap::<_, Vec<_>>::new());
        for cluster in clusters {
            match cluster.finding {
                Finding::Review(_) | Finding::KubeVersion { .. } => alike
                    .entry(discriminant(&cluster.finding))
                    .or_default()
                    .push(cluster),
                _ if all == 1 || cluster.finding.stands_alone() => {
                    tables.extend(Self::with_undo(cluster, verbose))
                }
                Finding::Status { .. } if has_grid => {}
                Finding::Status { .. } | Finding::History { .. } => {
                    tables.push(Self::of(cluster, verbose))
                }
                _ => alike
                    .entry(discriminant(&cluster.finding))
                    .or_default()
                    .push(cluster),
            }
        }
        if all > 1 {
            tables.extend(fleet::overview(clusters));
            tables.extend(if has_grid {
                grid::tables(clusters)
            } else {
                Vec::new()
            });
        }
        tables.extend(alike.values().flat_map(|it| fleet::group(it, all, verbose)));
        tables
    }

    /// The changes of several clusters, before they are applied.
    pub fn preview(clusters: &[ClusterView], all: usize) -> Vec<Self> {
        fleet::group(&Vec::from_iter(clusters), all, false)
    }
}

fn title(blueprint: &str, clusters: &str) -> String {
    match clusters {
        UNNAMED_CLUSTER => blueprint.to_owned(),
        names => format!("{blueprint} → {names}"),
    }
}

/// `1 hook`, `2 hooks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `2 installed, 1 failed`, from one word for each addon. Each word comes with its rank.
fn tally<R: Ord>(words: impl IntoIterator<Item = (R, &'static str)>) -> Vec<String> {
    let mut numbers = std::collections::BTreeMap::<_, usize>::new();
    for word in words {
        *numbers.entry(word).or_default() += 1;
    }
    Vec::from_iter(
        numbers
            .iter()
            .map(|((_, word), number)| format!("{number} {word}")),
    )
}
