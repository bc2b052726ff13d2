//! The five cases, for bctl and helmfile in turn.
//!
//! `helmfile apply` needs the helm-diff plugin, which conda-forge does not have. So `bctl apply` is
//! set against `helmfile sync`, and against `helmfile template`, whose work `apply` must also do.

use std::collections::BTreeMap;
use std::path::Path;

use clap::ValueEnum;

use crate::contender::{Contender, Program};
use crate::measure::{Sample, print_heading, print_row};
use crate::support::{HELM_4, World};
use crate::workload::Workload;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Case {
    Unchanged,
    UnchangedVsTemplate,
    OneChanged,
    FirstInstall,
    Template,
}

impl Case {
    fn title(self) -> &'static str {
        match self {
            Case::Unchanged => "Nothing changed, cold cache, against `sync`",
            Case::UnchangedVsTemplate => "Nothing changed, cold cache, against `template`",
            Case::OneChanged => "One addon changed, warm cache, against `sync`",
            Case::FirstInstall => "First install, cold cache",
            Case::Template => "`template`, warm cache",
        }
    }

    /// Measures on a cluster that already has the workload.
    fn measure(self, program: Program, contender: &mut Contender) -> Option<Sample> {
        match self {
            Case::Unchanged | Case::UnchangedVsTemplate => contender.empty_caches(),
            // Fills the cache.
            Case::OneChanged | Case::Template => drop(contender.template()),
            Case::FirstInstall => return None,
        }
        Some(match (self, program) {
            (Case::Template, _) | (Case::UnchangedVsTemplate, Program::Helmfile) => {
                contender.template()
            }
            (Case::OneChanged, _) => {
                contender.change_one();
                contender.apply_and_settle()
            }
            _ => contender.apply(),
        })
    }
}

/// Prints one table for the workload.
pub fn run(name: &str, workload: &Workload, bctl: &Path, cases: &[Case], repeats: usize) {
    // Each first install needs a new control plane. The other cases can repeat on one.
    let (planes, rounds) = match cases.contains(&Case::FirstInstall) {
        true => (repeats, 1),
        false => (1, repeats),
    };
    let mut samples: BTreeMap<(Case, Program), Vec<Sample>> = BTreeMap::new();
    for program in [Program::Bctl, Program::Helmfile].repeat(planes) {
        let mut record = |case: Case, sample: Sample| {
            eprintln!("{name}: {program:?}, {case:?}: {}", sample.seconds());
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
            .map(|program| Sample::summarize(samples[&(case, program)].iter().copied()));
        let ratio = format!("{:.1}x", theirs.time.div_duration_f64(ours.time));
        print_row(&[
            case.title().into(),
            theirs.seconds(),
            ours.seconds(),
            ratio,
            theirs.memory(),
            ours.memory(),
        ]);
    }
}
