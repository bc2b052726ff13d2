use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde::Serialize;

use super::Global;
use super::input::{Input, Pick};
use crate::chart::{Lock, Store, Versions};

/// List the charts that have newer versions
///
/// CURRENT is what apply would use, ALLOWED is the newest that the blueprint's `version` allows,
/// and LATEST is the newest that is not a pre-release.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl outdated\n  bctl outdated --cluster prod -o json")]
pub struct Args {
    /// How to print the list
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Exit with 2 if anything is outdated
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    pick: Pick,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(Serialize)]
struct Row<'a> {
    cluster: &'a str,
    addon: String,
    #[serde(flatten)]
    versions: Versions,
}

pub async fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let blueprint = args.input.blueprint()?;
    let (overrides, selection) = (args.input.overrides()?, args.pick.selection());
    let mut addons = Vec::new();
    let mut names = Vec::new();
    for entry in args.input.entries_or_all(&blueprint)? {
        let (desired, _) = global.desired(&blueprint, entry, &overrides).await?;
        names.extend(desired.disabled.into_iter().map(|addon| addon.name));
        for addon in desired.addons {
            names.push(addon.name.clone());
            if selection.includes(&addon.name, Some(&addon.labels)) {
                addons.push((entry, addon));
            }
        }
    }
    selection.check(names.iter().map(String::as_str))?;

    let lock = Lock::beside(&blueprint.path)?;
    let store = Store::new(global.helm().await?, blueprint.mirrors.clone(), lock)?;
    let surveys = addons.iter().map(async |(entry, addon)| {
        let found = store.versions(&addon.chart).await;
        let found = found.with_context(|| format!("addon {}", addon.name))?;
        anyhow::Ok(
            found
                .into_iter()
                .filter(Versions::is_outdated)
                .map(|versions| Row {
                    cluster: &entry.name,
                    addon: addon.name.clone(),
                    versions,
                }),
        )
    });
    let rows: Vec<Row> = try_join_all(surveys).await?.into_iter().flatten().collect();

    let text = match args.output {
        Format::Json => serde_json::to_string_pretty(&rows)?,
        _ if rows.is_empty() => "Every chart is up to date.".to_owned(),
        format => table(&rows, blueprint.clusters.len() > 1, format),
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::from(
        if args.detailed_exitcode && !rows.is_empty() {
            2
        } else {
            0
        },
    ))
}

fn table(rows: &[Row], with_cluster: bool, format: Format) -> String {
    let heading = ["CLUSTER", "ADDON", "CHART", "CURRENT", "ALLOWED", "LATEST"];
    let body = rows.iter().map(
        |Row {
             cluster,
             addon,
             versions: it,
         }| {
            [
                *cluster,
                addon,
                &it.chart,
                &it.current,
                &it.allowed,
                &it.latest,
            ]
        },
    );
    let mut lines: Vec<[&str; 6]> = [heading].into_iter().chain(body).collect();
    let first = usize::from(!with_cluster);
    if format == Format::Markdown {
        lines.insert(1, ["---"; 6]);
        let line = |cells: &[&str; 6]| format!("| {} |", cells[first..].join(" | "));
        return lines.iter().map(line).collect::<Vec<_>>().join("\n");
    }
    let widths: [usize; 6] = std::array::from_fn(|column| {
        lines
            .iter()
            .map(|cells| cells[column].len())
            .max()
            .unwrap_or(0)
    });
    let line = |cells: &[&str; 6]| {
        let padded = cells
            .iter()
            .zip(widths)
            .skip(first)
            .map(|(cell, width)| format!("{cell:width$}  "));
        padded.collect::<String>().trim_end().to_owned()
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}
