//! `bctl review`

use std::process::ExitCode;

use anyhow::{Result, bail};

use super::global::Global;
use super::input::{BlueprintArgs, SelectionArgs};
use super::plan::ReportFlags;
use crate::chart::version::Version;
use crate::engine::{Compatibility, Environment, Review};
use crate::error::Diagnostic;
use crate::object::Apis;
use crate::plan::Intent;
use crate::report::{Format, Printer};

/// What charts see unless the user names another.
const DEFAULT_KUBE_VERSION: &str = "1.36";

/// Show what the working tree changes for each cluster, or what a new Kubernetes breaks; needs no cluster and no keys
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  bctl review --base origin/main -o markdown\n  bctl review --kube-version 1.36"
)]
pub struct ReviewArgs {
    /// The Git commit to compare with [default: HEAD, or none with --kube-version]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Say what breaks on this version of Kubernetes, and exit with 1 if anything does
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// More API versions for charts to see, such as monitoring.coreos.com/v1
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    api_versions: Vec<String>,
    #[command(flatten)]
    report: ReportFlags,
    /// The format of the result
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    input: BlueprintArgs,
    #[command(flatten)]
    pick: SelectionArgs,
}

pub async fn run(args: ReviewArgs, global: &Global) -> Result<ExitCode> {
    let printer = Printer::new(args.output, global.verbose, global.sanitizer())
        .summarizing(args.report.summary);
    let (mut has_changes, mut went_well) = (false, true);
    let base = args
        .base
        .as_deref()
        .or(args.kube_version.is_none().then_some("HEAD"));
    let review_all = async {
        let (apis, minor) = apis(
            args.kube_version.as_deref().unwrap_or(DEFAULT_KUBE_VERSION),
            &args.api_versions,
        )?;
        let environment = Environment {
            sandbox: false,
            ..global.environment()
        };
        let review = Review::open(
            environment,
            &args.input.file,
            [args.input.overrides()?, args.input.vars()?],
            base,
        )
        .await?;
        for name in review.dropped_clusters() {
            global.sanitizer().warn(format!(
                "the cluster `{name}` is no longer listed, and its releases stay as they are"
            ));
        }
        let intent = Intent {
            selection: args.pick.selection(),
            diffs: global.diffs(),
            is_review: true,
            ..Intent::default()
        };
        for entry in args.input.entries_or_all(&review.head.blueprint)? {
            let owner = review.head.owner(entry);
            let review_one = async {
                if base.is_some() {
                    let comparison = review.compare(entry, &intent, &apis).await?;
                    has_changes |=
                        comparison.plan.has_changes() || !comparison.sops_files.is_empty();
                    printer.comparison(&comparison);
                }
                let Some(version) = &args.kube_version else {
                    return Ok(true);
                };
                let addons = review
                    .compatibility(entry, &intent.selection, &apis, minor)
                    .await?;
                printer.compatibility(&owner, version, &addons);
                Ok(!addons.iter().any(Compatibility::breaks))
            };
            went_well &= review_one
                .await
                .inspect_err(|error| printer.failure(entry.listed.then_some(&owner), error))
                .unwrap_or(false);
        }
        Ok(())
    };
    let has_failed = review_all
        .await
        .inspect_err(|error| printer.failure(None, error))
        .is_err();
    printer.finish(&[])?;
    Ok(args.report.exit_code(
        if went_well && !has_failed {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        },
        has_changes,
    ))
}

/// Also gives the minor version.
fn apis(text: &str, more: &[String]) -> Result<(Apis, u64)> {
    let Some(Version { minor, patch, .. }) = text
        .parse::<Version>()
        .ok()
        .filter(|it| it.major == 1 && it.minor > 0)
    else {
        bail!(
            Diagnostic::new(format!("`{text}` is not a version of Kubernetes"))
                .hint("write one such as 1.36")
        );
    };
    let suffix = text.find(['-', '+']).map_or("", |at| &text[at..]);
    Ok((
        Apis::assumed(format!("v1.{minor}.{patch}{suffix}"), more.to_vec()).with_built_in(minor),
        minor,
    ))
}
