//! The list of charts that have newer versions.

use super::Format;
use super::markdown::escape;
use super::sanitize::printable;
use crate::chart::Versions;
use crate::engine::Outdated;

const HEADING: [&str; 6] = ["CLUSTER", "ADDON", "CHART", "CURRENT", "ALLOWED", "LATEST"];

/// The names and versions come from a repository's index, so they are escaped like any data.
pub fn outdated(
    rows: &[Outdated<'_>],
    with_cluster: bool,
    format: Format,
) -> serde_json::Result<String> {
    let body = rows.iter().map(|row| {
        let Versions {
            chart,
            current,
            allowed,
            latest,
            ..
        } = &row.versions;
        [row.cluster, &row.addon, chart, current, allowed, latest]
    });
    let skipped = usize::from(!with_cluster);
    let cells = |line: [&str; 6]| Vec::from_iter(line.into_iter().skip(skipped).map(printable));
    let lines: Vec<_> = [HEADING].into_iter().chain(body).map(cells).collect();
    Ok(match format {
        Format::Json => serde_json::to_string_pretty(rows)?,
        _ if rows.is_empty() => "Every chart is up to date.".to_owned(),
        Format::Markdown => markdown(&lines).join("\n"),
        Format::Text => text(&lines).join("\n"),
    })
}

fn markdown(lines: &[Vec<String>]) -> Vec<String> {
    let row = |cells: &Vec<String>| {
        let escaped = Vec::from_iter(cells.iter().map(|cell| escape(cell)));
        format!("| {} |", escaped.join(" | "))
    };
    let mut rows: Vec<_> = lines.iter().map(row).collect();
    rows.insert(1, "| --- ".repeat(lines[0].len()) + "|");
    rows
}

fn text(lines: &[Vec<String>]) -> Vec<String> {
    let widest = |column: usize| lines.iter().map(|cells| cells[column].len()).max();
    let widths = (0..lines[0].len()).map(|column| widest(column).unwrap_or_default());
    let widths: Vec<_> = widths.collect();
    let row = |cells: &Vec<String>| {
        let columns = cells.iter().zip(&widths);
        let padded = columns.map(|(cell, width)| format!("{cell:width$}  "));
        String::from_iter(padded).trim_end().to_owned()
    };
    lines.iter().map(row).collect()
}
