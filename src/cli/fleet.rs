//! What the commands share that work on several clusters, and report on them all.

use std::num::NonZero;
use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::input::{BlueprintArgs, SelectionArgs};
use crate::blueprint::ClusterEntry;
use crate::engine::{READS_AT_ONCE, Session, Workspace};
use crate::report::{Format, Printer};
use crate::resolve::{Demand, Desired};

/// Which addons on which clusters, and how to report on them.
#[derive(Debug, clap::Args)]
pub struct FleetArgs {
    #[command(flatten)]
    pub input: BlueprintArgs,
    #[command(flatten)]
    pub pick: SelectionArgs,
    /// Work on this many clusters at once [default: 16 to read; to change, the stage's `parallel` or 1]
    #[arg(long, value_name = "N", help_heading = "Blueprint")]
    pub parallel_clusters: Option<NonZero<usize>>,
    /// The format of the result
    #[arg(short, long, value_enum, default_value_t, help_heading = "Options")]
    pub output: Format,
}

/// The chosen clusters, and where their results go.
pub struct Fleet<'a> {
    pub workspace: &'a Workspace,
    pub entries: &'a [&'a ClusterEntry],
    pub printer: &'a Printer,
}

impl Fleet<'_> {
    /// Opens the blueprint, has `work` say whether all went well, and writes the result even if it fails.
    pub async fn report(
        input: &BlueprintArgs,
        global: &Global,
        printer: Printer,
        work: impl AsyncFnOnce(&Fleet<'_>) -> Result<bool>,
    ) -> Result<ExitCode> {
        let mut listed = Vec::new();
        let open_and_work = async {
            let workspace = &input.workspace(global).await?;
            let entries = &input.entries(&workspace.blueprint)?;
            listed.extend(entries.iter().map(|entry| entry.name.clone()));
            work(&Fleet {
                workspace,
                entries,
                printer: &printer,
            })
            .await
        };
        let went_well = open_and_work
            .await
            .inspect_err(|error| printer.failure(None, error));
        printer.finish(&listed)?;
        Ok(if matches!(went_well, Ok(true)) {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    /// `work` returns whether all went well on its cluster. An error there stops no other.
    pub async fn each(
        &self,
        at_once: NonZero<usize>,
        work: impl AsyncFn(&ClusterEntry) -> Result<bool>,
    ) -> Result<bool> {
        let visit = async |entry: &ClusterEntry| {
            work(entry)
                .await
                .inspect_err(|error| self.failure(entry, error))
                .unwrap_or(false)
        };
        self.workspace.each(self.entries, at_once, visit).await
    }

    pub fn failure(&self, entry: &ClusterEntry, error: &anyhow::Error) {
        self.printer
            .failure(entry.listed.then_some(&self.workspace.owner(entry)), error);
    }
}

impl FleetArgs {
    /// For a command that changes nothing.
    pub async fn read_each(
        &self,
        global: &Global,
        printer: Printer,
        demand: Demand<'_>,
        work: impl AsyncFn(&Session, &Printer) -> Result<bool>,
    ) -> Result<ExitCode> {
        let read_all = async |fleet: &Fleet<'_>| {
            let read = async |entry: &ClusterEntry| {
                let session = fleet.workspace.session(entry, demand).await?;
                self.warn_of_idle_selector(&session.desired, global);
                work(&session, fleet.printer).await
            };
            fleet
                .each(self.parallel_clusters.unwrap_or(READS_AT_ONCE), read)
                .await
        };
        Fleet::report(&self.input, global, printer, read_all).await
    }

    pub fn warn_of_idle_selector(&self, desired: &Desired, global: &Global) {
        if let Some(warning) = self.pick.selection().idle_selector(desired) {
            global.sanitizer().warn(warning);
        }
    }
}
