use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::Global;
use super::input::Input;
use crate::blueprint;
use crate::chart::{Lock, Store, Update};
use crate::secret::Secrets;
use crate::yaml::Diagnostic;

/// Pin each chart's version and digest in blueprint.lock
///
/// Adds what the blueprint downloads for any of its clusters, and drops what it no longer does.
/// What is already locked stays as it is. Once the file exists, every command keeps to it.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl lock\n  bctl lock --update ingress")]
pub struct Args {
    /// Move these addons, or all if none is named, to the newest versions that the blueprint allows
    #[arg(long, value_name = "ADDON", num_args = 0.., value_delimiter = ',')]
    update: Option<Vec<String>>,
    #[command(flatten)]
    input: Input,
}

pub async fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let blueprint = args.input.blueprint()?;
    if args.input.entries_or_all(&blueprint)?.len() < blueprint.clusters.len() {
        bail!(
            Diagnostic::new("a lock file covers every cluster of its blueprint")
                .hint("leave out `--cluster` and `--cluster-selector`")
        );
    }
    let overrides = args.input.overrides()?;
    let mut addons = Vec::new();
    for entry in &blueprint.clusters {
        let (desired, _) = global.desired(&blueprint, entry, &overrides).await?;
        addons.extend(
            desired
                .addons
                .into_iter()
                .map(|addon| (addon.name, addon.chart)),
        );
    }

    let named = args.update.as_deref().unwrap_or_default();
    let names = addons.iter().map(|(name, _)| name.as_str());
    if let Some(unknown) = named
        .iter()
        .find(|wanted| !names.clone().any(|name| name == *wanted))
    {
        bail!(blueprint::unknown("enabled addon", unknown, names));
    }
    let update = match args.update.as_deref() {
        Some([]) => Update::All,
        _ => Update::Only(named),
    };

    let existing = Lock::beside(&blueprint.path)?;
    let old = existing
        .clone()
        .unwrap_or_else(|| Lock::empty(&blueprint.path));
    let store = Store::new(global.helm().await?, blueprint.mirrors.clone(), None)?;
    let (lock, changes) = store.relock(&old, &addons, update).await?;
    let path = lock.path().display();
    if Secrets::global().is_in(&lock.to_text()?) {
        bail!(
            Diagnostic::new(format!("{path} would hold a secret, from a chart's address or version"))
                .hint("mark the expression `| public` if it is no secret; a login belongs in `helm repo add`")
        );
    }
    if existing.is_some() && changes.is_empty() {
        writeln!(io::stdout(), "{path} is up to date")?;
        return Ok(ExitCode::SUCCESS);
    }
    lock.save()?;
    for change in changes {
        writeln!(io::stdout(), "{change}")?;
    }
    writeln!(io::stdout(), "wrote {path}")?;
    Ok(ExitCode::SUCCESS)
}
