//! Puts a view into words, once for both text and Markdown.

mod diffs;
mod objects;
mod plan;
mod review;
mod status;
mod summary;
mod wording;

pub use diffs::{ObjectDiff, keep_within};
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
    pub columns: &'static [&'static str],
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
    pub plan_id: Option<String>,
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
            Finding::Error { error } => Self {
                summary: Tone::Alarm.of("Failed"),
                error: Some(error.clone()),
                ..Self::default()
            },
            Finding::NotReached => Self {
                summary: Tone::Warning.of("Not reached, because an earlier cluster failed"),
                ..Self::default()
            },
        };
        Self {
            title: title(&cluster.blueprint, &cluster.cluster),
            context: cluster.context.clone(),
            ..table
        }
    }

    /// In their order, except that reviews come last, and show once what their clusters share.
    pub fn of_all(clusters: &[ClusterView], verbose: bool) -> Vec<Self> {
        let mut tables = Vec::from_iter(
            clusters
                .iter()
                .filter(|it| !it.finding.is_grouped())
                .map(|it| Self::of(it, verbose)),
        );
        for is_comparison in [true, false] {
            let alike = Vec::from_iter(clusters.iter().filter(|it| {
                it.finding.is_grouped() && matches!(it.finding, Finding::Review(_)) == is_comparison
            }));
            if let Some(first) = alike.first() {
                tables.extend(review::group(
                    &first.blueprint,
                    alike
                        .iter()
                        .map(|it| (&*it.cluster, Self::of(it, verbose)))
                        .collect(),
                ));
            }
        }
        tables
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
