//! The same work for bctl and its rivals in turn.
//!
//! `helmfile apply` needs the helm-diff plugin, which conda-forge does not have. So `bctl apply` is
//! set against `helmfile sync`, and against `helmfile template`, whose work `apply` must also do.

use std::collections::BTreeMap;
use std::path::Path;

use clap::ValueEnum;

use crate::contender::{Contender, Program};
use crate::measure::{Sample, print_heading, print_row};
use crate::support::{HELM_4, World, widget_crd};
use crate::workload::Workload;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Case {
    ApisChanged,
    Unchanged,
    UnchangedVsTemplate,
    OneChanged,
    PlanAllChanged,
    AllChanged,
    FirstInstall,
    Template,
}

type Samples = BTreeMap<(Case, Program), Vec<Sample>>;

impl Case {
    fn title(self) -> &'static str {
        match self {
            Case::ApisChanged => {
                "Nothing changed but the cluster's CRDs, cold cache, against `sync`"
            }
            Case::Unchanged => "Nothing changed, cold cache, against `sync`",
            Case::UnchangedVsTemplate => "Nothing changed, cold cache, against `template`",
            Case::OneChanged => "One addon changed, warm cache, against `sync`",
            Case::PlanAllChanged => "`plan`, all changed, cold cache, against `template`",
            Case::AllChanged => "All changed, cold cache",
            Case::FirstInstall => "First install, cold cache",
            Case::Template => "`template`, warm cache",
        }
    }

    fn is_for(self, program: Program) -> bool {
        matches!(program, Program::Bctl | Program::Helmfile)
            || matches!(self, Case::FirstInstall | Case::AllChanged)
    }

    /// Measures on a cluster that already has the workload.
    fn measure(self, program: Program, contender: &mut Contender) -> Option<Sample> {
        match self {
            Case::FirstInstall => return None,
            // Fills the cache.
            Case::OneChanged | Case::Template => drop(contender.template()),
            _ => contender.empty_caches(),
        }
        Some(match (self, program) {
            (Case::Template, _)
            | (Case::UnchangedVsTemplate | Case::PlanAllChanged, Program::Helmfile) => {
                contender.template()
            }
            (Case::ApisChanged, _) => {
                let group = format!("g{}.test", fastrand::u32(..));
                contender
                    .world
                    .apply(&widget_crd(&[]).to_string().replace("<id>.test", &group));
                contender
                    .world
                    .wait_for(&format!("CRD/widgets.{group}"), |it| {
                        it["status"]["conditions"].is_array()
                    });
                contender.apply()
            }
            (Case::OneChanged, _) => {
                contender.change_one();
                contender.apply_and_settle()
            }
            (Case::AllChanged, _) => {
                contender.change_all();
                contender.apply_and_settle()
            }
            (Case::PlanAllChanged, _) => {
                let applied = contender.releases.clone();
                contender
                    .releases
                    .iter_mut()
                    .for_each(|it| it.annotate("planned", "only"));
                contender.write_file();
                let sample = contender.run("plan");
                contender.releases = applied;
                contender.write_file();
                sample
            }
            _ => contender.apply(),
        })
    }
}

/// Each first install needs a new control plane. The other cases can repeat on one.
fn measure(
    programs: &[Program],
    workload: &Workload,
    bctl: &Path,
    cases: &[Case],
    repeats: usize,
) -> Samples {
    let (planes, rounds) = match cases.contains(&Case::FirstInstall) {
        true => (repeats, 1),
        false => (1, repeats),
    };
    let mut samples = Samples::new();
    for program in programs.repeat(planes) {
        let cases = Vec::from_iter(cases.iter().copied().filter(|it| it.is_for(program)));
        if cases.is_empty() {
            continue;
        }
        let mut record = |case: Case, sample: Sample| {
            eprintln!("{program:?}, {case:?}: {}", sample.seconds());
            samples.entry((case, program)).or_default().push(sample);
        };
        let mut contender = Contender::new(World::private(HELM_4), program, bctl, workload);
        if cases != [Case::Template] {
            record(Case::FirstInstall, contender.apply_and_settle());
        }
        for case in cases.repeat(rounds) {
            if let Some(sample) = case.measure(program, &mut contender) {
                record(case, sample);
            }
        }
    }
    samples
}

/// Prints one table against helmfile, and one against bare Helm.
pub fn run(name: &str, workload: &Workload, bctl: &Path, cases: &[Case], repeats: usize) {
    let programs = [
        Program::Bctl,
        Program::Helmfile,
        Program::Helm,
        Program::TunedHelm,
    ];
    let samples = measure(&programs, workload, bctl, cases, repeats);
    let patched = workload
        .releases
        .iter()
        .filter(|release| release.patch.is_some());
    let title = format!(
        "{name}: {} releases, {} patched, a {} kB index; the one that changes is {}",
        workload.releases.len(),
        patched.count(),
        workload.index_size.div_ceil(1000),
        workload.releases[workload.changing].name,
    );
    print_heading(
        &title,
        &[
            "Case",
            "helmfile",
            "bctl",
            "Ratio",
            "helmfile's memory",
            "bctl's memory",
        ],
    );
    for &case in cases {
        let [theirs, ours] = [Program::Helmfile, Program::Bctl]
            .map(|it| Sample::summarize(samples[&(case, it)].iter().copied()));
        print_row(&[
            case.title().into(),
            theirs.seconds(),
            ours.seconds(),
            ours.speedup_over(theirs),
            theirs.memory(),
            ours.memory(),
        ]);
    }
    print_against_helm(&format!("{name}, against bare Helm"), &samples);
}

/// One run each, since it takes minutes.
pub fn against_bare_helm(workload: &Workload, bctl: &Path) {
    let programs = [Program::Bctl, Program::Helm];
    let samples = measure(
        &programs,
        workload,
        bctl,
        &[Case::FirstInstall, Case::AllChanged],
        1,
    );
    let (count, chart) = (workload.releases.len(), &workload.releases[0].chart);
    print_against_helm(
        &format!("{count} releases of {chart} in one namespace"),
        &samples,
    );
}

fn print_against_helm(title: &str, samples: &Samples) {
    print_heading(
        title,
        &["Case", "Against", "Its time", "bctl", "bctl's share"],
    );
    for (&(case, program), theirs) in samples {
        let rival = match program {
            Program::Helm => "Helm",
            Program::TunedHelm => "Tuned Helm",
            Program::Bctl | Program::Helmfile => continue,
        };
        let [theirs, ours] = [theirs, &samples[&(case, Program::Bctl)]]
            .map(|it| Sample::summarize(it.iter().copied()));
        let share = format!("{:.2}x", ours.time.div_duration_f64(theirs.time));
        print_row(&[
            case.title().into(),
            rival.into(),
            theirs.seconds(),
            ours.seconds(),
            share,
        ]);
    }
}
