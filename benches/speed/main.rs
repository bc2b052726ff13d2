//! bctl and helmfile side by side, and bctl alone at scale. Prints Markdown tables.

mod compare;
mod contender;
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

/// Times bctl against helmfile, with the same Helm, charts, patches and loopback repository.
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
    if wanted(Choice::Scale) {
        scale::unchanged(&bctl, &options.scale_sizes, repeats);
    }
    if wanted(Choice::Fleet) {
        scale::fleet(&bctl, options.clusters, repeats);
    }
    if wanted(Choice::Validate) {
        scale::validate(&bctl, &options.validate_sizes, repeats);
    }
}
