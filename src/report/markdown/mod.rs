//! Lays tables out as one comment for a pull request.

mod budget;
mod escape;

use console::truncate_str;
pub use escape::escape;

use self::budget::{Listing, Part, Rank};
use super::style::Phrase;
use super::table::{Row, Table};
use super::view::DocumentView;
use crate::report::table::{ObjectDiff, keep_within};

/// A table's cell holds this many facts. A listing under the table has them all.
const CELL_FACTS: usize = 6;
/// Outside listings, a piece of text is cut off at this width.
const TEXT_WIDTH: usize = 300;

pub fn lay_out(document: &DocumentView, clusters: usize, verbose: bool) -> String {
    let mut parts = Vec::new();
    if let Some(error) = &document.error {
        parts.push(Part::text(Rank::Outline, "### bctl failed\n\n"));
        parts.push(error_listing("Error", &error.phrases()));
    }
    let tables = Table::of_all(&document.clusters, clusters, verbose);
    let mut others = Vec::new();
    tables.iter().for_each(|it| add_table(it, &[], &mut others));
    let mut diffs = Vec::from_iter(tables.iter().flat_map(|it| &it.diffs));
    diffs.sort_by_key(|it| it.importance);
    let left_out = diffs.split_off(keep_within(&diffs, budget::room_beside(&others), |it| {
        it.text.len() + 1
    }));
    for table in &tables {
        add_table(
            table,
            &Vec::from_iter(
                table
                    .diffs
                    .iter()
                    .filter(|it| !left_out.iter().any(|other| std::ptr::eq(*it, *other))),
            ),
            &mut parts,
        );
    }
    budget::fit(&parts, left_out.is_empty())
}

fn add_table(table: &Table, diffs: &[&ObjectDiff], parts: &mut Vec<Part>) {
    let (title, summary) = (escape(&table.title), short(&table.summary.text));
    let mut head = format!("### {title}\n\n");
    head.extend((!summary.is_empty()).then(|| format!("**{summary}**\n\n")));
    head.extend(table.legend.iter().map(|it| format!("{}\n\n", escape(it))));
    for warning in &table.warnings {
        head += &format!("> **Warning:** {}\n\n", short(warning));
    }
    let context = table.context.as_deref().map(short);
    let context = context.map(|it| format!("Context: {it}"));
    let (own, of_clusters): (Vec<_>, Vec<_>) = table
        .plan_ids
        .iter()
        .partition(|(_, cluster)| cluster.is_none());
    let id = own
        .iter()
        .map(|(id, _)| format!("PLAN_ID: `{id}`"))
        .chain(table.run_id.iter().map(|id| format!("RUN_ID: `{id}`")));
    let particulars = Vec::from_iter(id.chain(context));
    if !particulars.is_empty() {
        head += &format!("{}\n\n", particulars.join(" · "));
    }
    if !of_clusters.is_empty() {
        // Each starts a line, where scripts look for it.
        let lines = of_clusters.iter().map(|(id, cluster)| {
            format!(
                "PLAN_ID: `{id}` · {}  \n",
                escape(cluster.as_deref().unwrap_or_default())
            )
        });
        head += &format!(
            "<details><summary>Plan ids</summary>\n\n{}\n</details>\n\n",
            String::from_iter(lines)
        );
    }
    parts.push(Part::text(Rank::Outline, head));
    if let Some(error) = &table.error {
        parts.push(error_listing("Error", &error.phrases()));
    }
    if !table.rows.is_empty() {
        let columns = Vec::from_iter(
            table
                .columns
                .iter()
                .map(|it| it.to_string())
                .chain(table.cluster_columns.iter().map(|it| escape(it))),
        );
        let rule = "|---".repeat(columns.len() + 1);
        let header = format!("| {} | Details |\n{rule}|\n", columns.join(" | "));
        parts.push(Part::text(Rank::Outline, header));
        parts.extend(table.rows.iter().map(table_row));
        parts.push(Part::text(Rank::Outline, "\n"));
    }
    parts.extend(table.rows.iter().filter_map(row_listing));
    let mut by_addon = indexmap::IndexMap::<_, Vec<_>>::new();
    for diff in diffs {
        by_addon
            .entry(&diff.addon)
            .or_default()
            .push(Vec::from_iter(diff.lines.iter().map(|it| it.text.clone())));
    }
    parts.extend(by_addon.into_iter().map(|(addon, diffs)| {
        let title = format!(
            "<b>{}</b>: {}",
            short(addon),
            super::count(diffs.len(), "diff")
        );
        Part::listing(
            Rank::Diffs,
            Listing {
                title,
                language: "diff",
                is_open: false,
                lines: diffs.join(&String::new()),
            },
        )
    }));
    let hints = table.hints.iter();
    parts.extend(hints.map(|it| Part::text(Rank::Rows, format!("Hint: {}\n\n", short(it)))));
}

fn table_row(row: &Row) -> Part {
    let cells = Vec::from_iter(row.cells.iter().map(|cell| short(&cell.text)));
    // With more, the cell leaves the details to the listing.
    let facts = row
        .facts
        .iter()
        .take(if row.facts.len() > CELL_FACTS {
            1
        } else {
            CELL_FACTS
        })
        .map(|fact| &fact.text);
    let details = [&row.remark].into_iter().chain(facts);
    let mut details = Vec::from_iter(details.filter(|it| !it.is_empty()).map(|it| short(it)));
    if row.facts.len() > CELL_FACTS {
        details.push("…".into());
    }
    let rank = if row.is_urgent {
        Rank::UrgentRows
    } else {
        Rank::Rows
    };
    let (cells, details) = (cells.join(" | "), details.join("<br>"));
    Part::text(rank, format!("| {cells} | {details} |\n"))
}

/// What the row's cell has no room for.
fn row_listing(row: &Row) -> Option<Part> {
    let title = Vec::from_iter(row.cells.iter().take(2).map(|cell| short(&cell.text))).join(" ");
    if !row.error.is_empty() {
        return Some(error_listing(&title, &row.error));
    }
    let facts = || row.facts.iter().map(|fact| &fact.text);
    let is_cut = row.facts.len() > CELL_FACTS || facts().any(|it| it.len() > TEXT_WIDTH);
    is_cut.then(|| {
        let lines = facts().flat_map(|fact| {
            let separator = if fact.len() > TEXT_WIDTH { ", " } else { "\n" };
            fact.split_inclusive(separator)
                .map(|it| format!("  {}", it.trim_end()))
        });
        let listing = Listing {
            title: format!("{title}: in full"),
            language: "text",
            is_open: true,
            lines: lines.collect(),
        };
        Part::listing(Rank::Facts, listing)
    })
}

fn error_listing(title: &str, error: &[Phrase]) -> Part {
    let listing = Listing {
        title: title.to_owned(),
        language: "text",
        is_open: true,
        // The margin keeps a line that starts with a slash from being a GitLab quick action.
        lines: error
            .iter()
            .map(|line| format!("  {}", line.text))
            .collect(),
    };
    Part::listing(Rank::Errors, listing)
}

fn short(text: &str) -> String {
    escape(&truncate_str(text, TEXT_WIDTH, "…"))
}
