use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use futures::future::try_join_all;

use super::Global;
use super::input::{Input, Pick};
use crate::chart::{Lock, Store, Versions};
use crate::report::{self, Format, Outdated};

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
                .map(|versions| Outdated {
                    cluster: &entry.name,
                    addon: addon.name.clone(),
                    versions,
                }),
        )
    });
    let rows: Vec<_> = try_join_all(surveys).await?.into_iter().flatten().collect();

    let text = report::outdated(&rows, blueprint.clusters.len() > 1, args.output)?;
    writeln!(io::stdout(), "{text}")?;
    let signals_change = args.detailed_exitcode && !rows.is_empty();
    Ok(if signals_change {
        ExitCode::from(2)
    } else {
        ExitCode::SUCCESS
    })
}
