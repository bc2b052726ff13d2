//! `bctl review`

use std::process::ExitCode;

use anyhow::{Result, bail};

use super::global::Global;
use super::input::{BlueprintArgs, SelectionArgs};
use super::plan::ReportFlags;
use crate::chart::version::Version;
use crate::engine::{Compatibility, Environment, Review};
use crate::error::{Diagnostic, Diagnostics};
use crate::object::Apis;
use crate::plan::Intent;
use crate::report::Format;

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
    let printer = global.printer(args.output).summarizing(args.report.summary);
    let (mut has_changes, mut went_well, mut listed) = (false, true, Vec::new());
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
            args.input.file_on_disk("a review compares files in Git")?,
            [args.input.overrides()?, args.input.vars()?],
            base,
        )
        .await?;
        let intent = Intent {
            selection: args.pick.selection(),
            diffs: global.diffs(),
            is_review: true,
            ..Intent::default()
        };
        for entry in args.input.entries_or_all(&review.head.blueprint)? {
            let owner = review.head.owner(entry);
            listed.push(entry.name.clone());
            let mut fail = |error| {
                printer.failure(entry.listed.then_some(&owner), &with_stand_in_hints(error));
                went_well = false;
            };
            if base.is_some() {
                match review.compare(entry, &intent, &apis).await {
                    Ok(comparison) => {
                        has_changes |= comparison.has_changes();
                        printer.comparison(&comparison);
                    }
                    Err(error) => fail(error),
                }
            }
            if let Some(version) = &args.kube_version {
                match review
                    .compatibility(entry, &intent.selection, &apis, minor)
                    .await
                {
                    Ok(addons) => {
                        printer.compatibility(&owner, version, &addons);
                        went_well &= !addons.iter().any(Compatibility::breaks);
                    }
                    Err(error) => fail(error),
                }
            }
        }
        Ok(())
    };
    let has_failed = review_all
        .await
        .inspect_err(|error| printer.failure(None, error))
        .is_err();
    printer.finish(&listed)?;
    Ok(args.report.exit_code(
        if went_well && !has_failed {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        },
        has_changes,
    ))
}

fn with_stand_in_hints(error: anyhow::Error) -> anyhow::Error {
    let explain = |fault: Diagnostic| {
        let line = fault
            .span()
            .and_then(|it| it.source().text().lines().nth(it.line().saturating_sub(1)));
        match fault.message().contains(crate::confine::STAND_IN) || line.is_some_and(|it| it.contains("env(")) {
            true => fault.hint("a review has only a stand-in for this; give `env()` a default, or set a var with --var"),
            false => fault,
        }
    };
    Diagnostics(Diagnostics::of(&error).0.into_iter().map(explain).collect()).into()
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
