//! bctl and helmfile side by side, and bctl alone at scale. Prints Markdown tables.

mod commands;
mod compare;
mod contender;
mod crowd;
mod fleet;
mod measure;
mod scale;
#[path = "../../tests/cli/support/mod.rs"]
pub mod support;
mod workload;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use compare::Case;
use workload::Workload;

/// Times bctl against helmfile and bare Helm, with the same Helm, charts, patches and loopback repository.
#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Options {
    /// What to measure [default: all, and A only with --charts]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    workloads: Vec<Choice>,
    /// The cases of workloads A, B and C [default: all]
    #[arg(long, value_delimiter = ',')]
    cases: Vec<Case>,
    /// How many runs each median is taken over
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,
    /// Workload A: a folder of chart archives, with NAME.values.yaml beside any that needs values
    #[arg(long, value_name = "FOLDER", required_if_eq("workloads", "a"))]
    charts: Option<PathBuf>,
    /// Workload `many`: the chart's archive [default: a generated chart of four objects]
    #[arg(long, value_name = "FILE")]
    many_chart: Option<PathBuf>,
    /// The number of releases in the `many` workload
    #[arg(long, default_value = "500")]
    many_releases: usize,
    /// The number of unrelated objects in the `crowd` workload
    #[arg(long, default_value = "20000")]
    crowd: usize,
    /// The number of cluster entries in the `offline` workload
    #[arg(long, default_value = "20")]
    offline_clusters: usize,
    /// The binary to measure
    #[arg(long, value_name = "PATH", default_value = support::BCTL, hide_default_value = true)]
    bctl: PathBuf,
    /// The number of releases in workloads B and C
    #[arg(long, default_value = "30")]
    releases: NonZeroUsize,
    /// The numbers of unchanged addons in the `scale` workload
    #[arg(long, value_delimiter = ',', default_value = "50,500")]
    scale_sizes: Vec<usize>,
    /// The numbers of addons in the `validate` workload
    #[arg(long, value_delimiter = ',', default_value = "100,1000")]
    validate_sizes: Vec<usize>,
    /// The number of cluster entries in the `fleet` workload
    #[arg(long, default_value = "100")]
    clusters: usize,
    /// The number of control planes that those entries share
    #[arg(long, default_value = "4")]
    control_planes: NonZeroUsize,
    /// Passed by `cargo bench`, and not by `cargo test --all-targets`.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Choice {
    /// Real charts, three of them patched, behind a 5 MB index
    A,
    /// Small releases behind a 5 MB index
    B,
    /// Small releases behind a tiny index
    C,
    /// `template` and `review` of A's charts, or else C's, for many clusters
    Offline,
    /// Many releases of one chart in one namespace, against bare Helm
    Many,
    /// The bytes read beside many unrelated objects
    Crowd,
    /// Every command, on C and on A or many addons, also with 50 ms added to each API request
    Commands,
    /// Many unchanged addons, also with 50 ms added to each API request
    Scale,
    /// Many unchanged cluster entries, with 50 ms added to each API request
    Fleet,
    /// `bctl validate` on many addons
    Validate,
}

fn main() {
    let options = Options::parse();
    if !options.bench {
        return;
    }
    let bctl = options
        .bctl
        .canonicalize()
        .expect("--bctl must name a file");
    let wanted = |choice| options.workloads.is_empty() || options.workloads.contains(&choice);
    let (repeats, releases) = (options.repeats.get(), options.releases.get());
    let cases = match options.cases.as_slice() {
        [] => Case::value_variants(),
        cases => cases,
    };
    println!(
        "Helm {}, helmfile {}, Kubernetes {}, {} cores. Times are medians of {repeats}; memory is the peak of the largest process.",
        support::HELM_4.version,
        support::HELMFILE.version,
        support::Tool::API_SERVER.version,
        std::thread::available_parallelism().unwrap(),
    );

    let compare =
        |title: &str, workload: Workload| compare::run(title, &workload, &bctl, cases, repeats);
    if let Some(folder) = options.charts.as_deref().filter(|_| wanted(Choice::A)) {
        compare("A", Workload::real(folder).with_large_index());
    }
    if wanted(Choice::B) {
        compare("B", Workload::small(releases).with_large_index());
    }
    if wanted(Choice::C) {
        compare("C", Workload::small(releases));
    }
    let largest = |releases| {
        options
            .charts
            .as_deref()
            .map_or_else(|| Workload::small(releases), Workload::real)
    };
    if wanted(Choice::Offline) {
        fleet::offline(
            &bctl,
            &largest(releases).with_large_index(),
            options.offline_clusters,
            repeats,
        );
    }
    if wanted(Choice::Many) {
        let workload = Workload::copies(options.many_chart.as_deref(), options.many_releases);
        compare::against_bare_helm(&workload, &bctl);
    }
    if wanted(Choice::Crowd) {
        crowd::run(&bctl, options.crowd);
    }
    if wanted(Choice::Commands) {
        commands::run(
            &bctl,
            [&Workload::small(3), &largest(10 * releases)],
            repeats,
        );
    }
    if wanted(Choice::Scale) {
        scale::unchanged(&bctl, &options.scale_sizes, repeats);
    }
    if wanted(Choice::Fleet) {
        fleet::unchanged(
            &bctl,
            options.clusters,
            options.control_planes.get(),
            repeats,
        );
    }
    if wanted(Choice::Validate) {
        scale::validate(&bctl, &options.validate_sizes, repeats);
    }
}
