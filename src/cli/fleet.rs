//! What the commands share that work on each cluster in turn, and report on them all.

use std::num::NonZero;
use std::process::ExitCode;

use anyhow::Result;

use super::Global;
use super::input::{BlueprintArgs, SelectionArgs};
use crate::blueprint::ClusterEntry;
use crate::engine::{AfterFailure, Missed, Session};
use crate::plan::{Intent, Removal};
use crate::report::{Format, Printer};
use crate::resolve::Demand;

/// Which addons on which clusters, and how to report on them.
#[derive(Debug, clap::Args)]
pub struct FleetArgs {
    #[command(flatten)]
    pub input: BlueprintArgs,
    #[command(flatten)]
    pub pick: SelectionArgs,
    /// Work on this many clusters at once
    #[arg(
        long,
        value_name = "N",
        default_value = "1",
        help_heading = "Blueprint"
    )]
    parallel_clusters: NonZero<usize>,
    /// The format of the result
    #[arg(short, long, value_enum, default_value_t, help_heading = "Options")]
    pub output: Format,
}

/// How a command goes through the clusters.
#[derive(Clone, Copy)]
pub struct Purpose {
    pub after_failure: AfterFailure,
    /// If not, it needs no secret of the addons'.
    pub renders: bool,
    pub is_summary: bool,
}

impl Purpose {
    pub fn of(intent: &Intent) -> Self {
        Self {
            after_failure: AfterFailure::Stop,
            renders: !matches!(intent.removal, Removal::Everything | Removal::Kept),
            is_summary: false,
        }
    }
}

impl FleetArgs {
    /// `work` returns whether all went well on its cluster.
    pub async fn each(
        &self,
        global: &Global,
        purpose: Purpose,
        work: impl AsyncFn(&Session, &Printer) -> Result<bool>,
    ) -> Result<ExitCode> {
        let printer = Printer::new(self.output, global.verbose, global.sanitizer())
            .summarizing(purpose.is_summary);
        let (mut listed, selection) = (Vec::new(), self.pick.selection());
        let (after_failure, needs) = (
            purpose.after_failure,
            if purpose.renders {
                Demand::ContentOf(&selection)
            } else {
                Demand::Settings
            },
        );
        let visit = async |session: &Session| {
            if let Some(warning) = self.pick.selection().idle_selector(&session.desired) {
                global.sanitizer().warn(warning);
            }
            work(session, &printer).await
        };
        let visit_all = async {
            let workspace = self.input.workspace(global).await?;
            let entries = self.input.entries(&workspace.blueprint)?;
            listed.extend(entries.iter().map(|entry| entry.name.clone()));
            let on_missed = |entry: &ClusterEntry, missed| match missed {
                Missed::NotReached => printer.not_reached(&workspace.owner(entry)),
                Missed::Failed(error) => {
                    printer.failure(entry.listed.then_some(&workspace.owner(entry)), &error)
                }
            };
            workspace
                .each(
                    &entries,
                    self.parallel_clusters,
                    after_failure,
                    needs,
                    visit,
                    on_missed,
                )
                .await
        };
        let went_well = visit_all
            .await
            .inspect_err(|error| printer.failure(None, error));
        printer.finish(&listed)?;
        Ok(if matches!(went_well, Ok(true)) {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}
